"""Reading a PyTorch network's weights: safetensors, a state dict or a training checkpoint."""

import pickle
import re
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn

from hookecho.core.support.errors import HookechoError, decoding

_BYSTANDERS = (
    "argparse.Namespace",
    *(f"{module}.{kind}Path" for module in ("pathlib", "pathlib._local") for kind in ("Posix", "Windows")),
    *(f"numpy.{core}.multiarray.{name}" for core in ("core", "_core") for name in ("scalar", "_reconstruct")),
    "numpy.dtype",
    "numpy.ndarray",
)  # fmt: skip
"""What checkpoints often hold beside the weights, such as a run's options or its best score."""


class _Skipped:
    """Stands in for one of the `_BYSTANDERS`, so that none of them is built."""

    def __init__(self, *arguments: Any) -> None:
        pass

    def __setstate__(self, state: Any) -> None:
        pass


def _is_safetensors(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(9)[8:] == b"{"


def _read_checkpoint(path: Path) -> Any:
    unreadable = f"{path.name} is damaged, or is neither safetensors nor a PyTorch checkpoint"
    stand_ins: list[Any] = [(_Skipped, name) for name in _BYSTANDERS]
    with (
        decoding(unreadable),
        torch.serialization.safe_globals(stand_ins),
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("ignore")  # PyTorch warns of a file just before it refuses it.
        try:
            return torch.load(path, map_location="cpu", weights_only=True)
        except pickle.UnpicklingError as error:
            if not (code := re.search(r"GLOBAL (\S+)", str(error))):
                raise
            raise HookechoError(
                f"{path.name} holds the Python object {code[1]}, and pickles are never opened; "
                "save the weights alone, with torch.save(network.state_dict(), path)"
            ) from error


def _tensors(saved: Any, prefix: str = "") -> dict[str, Tensor]:
    """Return every tensor of nested dicts, with the keys that lead to it joined by dots."""
    if isinstance(saved, Tensor):
        return {prefix.removesuffix("."): saved}
    found: dict[str, Tensor] = {}
    for key, value in saved.items() if isinstance(saved, Mapping) else ():
        found |= _tensors(value, f"{prefix}{key}.")
    return found


def _prefix(saved: Mapping[str, Tensor], wanted: list[str], stated: str | None) -> str:
    """Return what a file has before each of the network's keys, such as "state_dict.model."."""
    endings = [key.removesuffix(wanted[0]) for key in saved if f".{key}".endswith(f".{wanted[0]}")]
    whole = [each for each in endings if all(each + key in saved for key in wanted)]
    if stated is not None:
        if stated not in endings:
            raise HookechoError(f"`weights_prefix` must be one of {endings}")
        return stated
    if len(whole) > 1 and "" not in whole:
        raise HookechoError(
            f"the weights are there {len(whole)} times; set `weights_prefix` to one of {whole}"
        )
    return min(whole or endings or [""], key=len)


def load_weights(network: nn.Module, path: Path, prefix: str | None = None) -> None:
    """Give a network the weights in a file. Nothing in the file is run."""
    if not path.is_file():
        raise HookechoError(f"there is no file {path}; check `weights`")
    wanted = list(network.state_dict())
    if _is_safetensors(path):
        with decoding(f"{path.name} is damaged; restore it from a copy"):
            saved = safetensors.torch.load_file(path)
    else:
        saved = _tensors(_read_checkpoint(path))
    prefix = _prefix(saved, wanted, prefix) if wanted else ""
    state = {key.removeprefix(prefix): x for key, x in saved.items() if key.startswith(prefix)}
    try:
        if _is_safetensors(path) and not prefix:
            # This also restores weights that layers share, which such a file holds only once.
            safetensors.torch.load_model(network, path)
        else:
            network.load_state_dict(state)
    except RuntimeError as error:
        reason = " ".join(str(error).split())[:200]
        raise HookechoError(f"{path.name} doesn't fit: {reason}") from error
