"""Building the network that a spec names: a Keras file, or a PyTorch class with its weights."""

import os
import pkgutil
import runpy
import site
import sys
import sysconfig
import warnings
from collections.abc import Callable
from pathlib import Path

import safetensors.torch
from dask.base import tokenize
from torch import nn

from hookecho.core.model.wrapping import Wrapping
from hookecho.core.support.errors import HookechoError
from hookecho.core.support.fingerprint import stamp

Locate = Callable[[Path], Path]
"""Turns a path in a spec into the path of the file."""


def load_keras(path: Path) -> nn.Module:
    """Return the network in a .keras or .h5 file, as a PyTorch module."""
    if not path.exists():
        raise HookechoError(f"there is no file {path}; check `keras`")
    os.environ["KERAS_BACKEND"] = "torch"
    try:
        import keras
    except ImportError as error:
        raise HookechoError(
            "Keras models need the extra: pip install '.[keras]' in hookecho's folder"
        ) from error
    if keras.backend.backend() != "torch":
        raise HookechoError("Keras is running on another backend; set KERAS_BACKEND=torch first")
    try:
        # Old files use arguments that the user can't change.
        warnings.filterwarnings("ignore", "Argument .* is deprecated", module="keras")
        return keras.saving.load_model(path, compile=False, safe_mode=True)
    except Exception as error:  # A damaged file gives errors of every kind.
        reason = str(error).strip().partition("\n")[0]
        raise HookechoError(f"{path.name} can't be loaded: {reason}") from error


def source_file(wrapping: Wrapping, locate: Locate) -> Path | None:
    """Return the Python file that a spec names, or None if it names a package or a Keras file."""
    source = wrapping.module.rpartition(":")[0]
    return locate(Path(source)) if source.endswith(".py") else None


def load_torch(wrapping: Wrapping, locate: Locate) -> nn.Module:
    """Return the module that a spec names, with its weights. This runs the user's code."""
    if not (wrapping.module and wrapping.weights):
        raise HookechoError("give either `keras`, or both `module` and `weights`")
    file = source_file(wrapping, locate)
    weights = locate(wrapping.weights)
    if not weights.is_file():
        raise HookechoError(f"there is no file {weights}; check `weights`")
    try:
        if file:
            build = runpy.run_path(str(file))[wrapping.module.rpartition(":")[2]]
        else:
            build = pkgutil.resolve_name(wrapping.module)
        network = build(**wrapping.arguments)
    except Exception as error:  # The user's own code may raise anything.
        raise HookechoError(f"{wrapping.module} can't be built: {error!r}") from error
    if not isinstance(network, nn.Module):
        raise HookechoError(f"{wrapping.module} must give a torch.nn.Module")
    try:
        safetensors.torch.load_model(network, weights)
    except safetensors.SafetensorError as error:
        raise HookechoError(
            f"{wrapping.weights} is not safetensors, and pickles are never opened; "
            "save it with safetensors.torch.save_model"
        ) from error
    except RuntimeError as error:
        reason = " ".join(str(error).split())[:200]
        raise HookechoError(f"{wrapping.weights} doesn't fit: {reason}") from error
    return network


def code_version(wrapping: Wrapping, network: nn.Module) -> str:
    """Return text that changes whenever a source file that the network may rely on is edited.

    Those are the imported files of the packages that its layers come from, and every imported file
    that belongs neither to an installed library nor to hookecho.
    """
    named = [wrapping.module.partition(":")[0]]
    named += [type(layer).__module__ for layer in network.modules()]
    packages = {name.partition(".")[0] for name in named} - {"torch", "keras"}
    libraries = (sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())
    files = set()
    for name, module in sys.modules.copy().items():
        # Asking a lazy module for an attribute could import it, so its dictionary is read.
        file = getattr(module, "__dict__", {}).get("__file__")
        package = name.partition(".")[0]
        if not isinstance(file, str) or package in ("hookecho", "__main__", "__mp_main__"):
            continue
        if package in packages or not file.startswith(libraries):
            files.add(Path(file))
    return tokenize([(str(file), stamp(file)) for file in sorted(files) if file.is_file()])
