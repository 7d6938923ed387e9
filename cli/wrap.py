"""The command that drafts a spec for a user's own network."""

from __future__ import annotations

import os
import tomllib
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from hookecho import core, data
from hookecho.cli.console import say
from hookecho.cli.options import Overwrite, only_given

_REPEATED = Parameter(negative="", show_default=False)


def _from(folder: Path, name: str | Path) -> str:
    """Return the path of a file as a spec in `folder` must give it."""
    return Path(os.path.relpath(Path(name).resolve(), folder.resolve())).as_posix()


def _code(folder: Path, name: str) -> str:
    """Return "file.py" or "file.py:Class" likewise. A package's name is left as it is."""
    file, ending, rest = name.rpartition(".py")
    return _from(folder, file + ending) + rest if ending and rest[:1] in ("", ":") else name


def wrap(
    network: str,
    storms: Path,
    /,
    *,
    out: Path,
    weights: Path | None = None,
    arguments: str | None = None,
    custom_layers: str | None = None,
    field: Annotated[tuple[str, ...], _REPEATED] = (),
    height: Annotated[tuple[float, ...], _REPEATED] = (),
    size: int | None = None,
    overwrite: Overwrite = False,
) -> None:
    """Draft the spec of your own network, with the scaling and the grid of a store.

    Parameters
    ----------
    network
        A Keras file, or a PyTorch class as net.py:Net or package.module:Net. Its code is run.
    storms
        A store such as the network was trained on.
    out
        The .toml file to write.
    weights
        A PyTorch network's safetensors, state dict or Lightning checkpoint.
    arguments
        The class's arguments, such as "width = 32, bias = false".
    custom_layers
        The module or .py file that has a Keras network's own layers.
    field
        A field that the network takes. Repeat it, in order. The default is all of the store's.
    height
        A height that it takes, in metres. Repeat it. The default is all of the store's.
    size
        The cells on a side of its grid, if not the store's.
    """
    from hookecho.core.model.draft import draft_spec
    from hookecho.core.support.errors import decoding, naming
    from hookecho.core.support.files import require_free, writing
    from hookecho.data.locations import locate

    require_free(out, overwrite)
    if out.suffix != ".toml":
        raise core.HookechoError(f"{out}: a spec is TOML; end its name in .toml")
    keys: dict[str, Any] = {"name": out.stem}
    if network.endswith((".keras", ".h5", ".hdf5")):
        if weights or arguments:
            raise core.HookechoError(f"{network}: a Keras file takes no --weights or --arguments")
        keys["keras"] = _from(out.parent, network)
    elif ":" in network and weights:
        keys |= {"module": _code(out.parent, network), "weights": _from(out.parent, weights)}
    else:
        raise core.HookechoError(
            f"{network}: give a .keras or .h5 file, or a class such as net.py:Net with --weights"
        )
    if arguments:
        with decoding("--arguments can't be read; write it like \"width = 32, act = 'relu'\""):
            keys |= tomllib.loads(f"arguments = {{ {arguments} }}")
    if custom_layers:
        keys["custom_layers"] = _code(out.parent, custom_layers)
    keys["radar"] = only_given(fields=list(field) or None, heights=list(height) or None, size=size)
    opened = data.open_storms(storms)
    with naming(network):
        text = draft_spec(keys, opened, partial(locate, out.parent))
    with writing(out, overwrite) as draft:
        draft.write_text(text, "utf-8")
    say(f"Wrote {out}. Check what its first lines list, and then use it with --model {out}.")
