"""Building the network that a spec names: a Keras file, or a PyTorch class with its weights."""

import pkgutil
import runpy
import site
import sys
import sysconfig
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from types import FunctionType
from typing import Any

import numpy as np
from dask.base import tokenize
from torch import nn

from hookecho.core.model.keras_network import import_keras, load_keras
from hookecho.core.model.weights import load_weights
from hookecho.core.model.wrapping import Wrapping
from hookecho.core.support.errors import HookechoError, decoding
from hookecho.core.support.fingerprint import stamp

Locate = Callable[[Path], Path]
"""Turns a path in a spec into the path of the file."""


def _source(wrapping: Wrapping) -> str:
    """Return the module or file that has the user's code, or "" if there is none."""
    return wrapping.custom_layers or wrapping.module.rpartition(":")[0]


def source_file(wrapping: Wrapping, locate: Locate) -> Path | None:
    """Return the Python file that a spec names, or None if it names a package or no code."""
    source = _source(wrapping)
    return locate(Path(source)) if source.endswith(".py") else None


def _custom_objects(wrapping: Wrapping, locate: Locate) -> dict[str, Any]:
    """Return the classes and functions in the spec's `custom_layers`. This runs the user's code."""
    if not wrapping.custom_layers:
        return {}
    import_keras()
    file = source_file(wrapping, locate)
    try:
        names = runpy.run_path(str(file)) if file else vars(import_module(wrapping.custom_layers))
    except Exception as error:  # The user's own code may raise anything.
        raise HookechoError(f"{wrapping.custom_layers} can't be imported: {error!r}") from error
    return {name: each for name, each in names.items() if isinstance(each, type | FunctionType)}


def named_object(name: str, locate: Locate) -> Any:
    """Return what "package.module:name" or "file.py:name" stands for. This runs the user's code."""
    source, _, attribute = name.rpartition(":")
    if source.endswith(".py"):
        file = locate(Path(source)).absolute()
        if str(file.parent) not in sys.path:
            sys.path.append(str(file.parent))  # As a script may, it can import the files beside it.
        return runpy.run_path(str(file))[attribute]
    return pkgutil.resolve_name(name)


def _load_torch(wrapping: Wrapping, locate: Locate) -> nn.Module:
    if not (wrapping.module and wrapping.weights) or wrapping.custom_layers:
        raise HookechoError(
            "give either `keras`, with any `custom_layers`, or both `module` and `weights`"
        )
    weights = locate(wrapping.weights)
    try:
        network = named_object(wrapping.module, locate)(**wrapping.arguments)
    except Exception as error:  # The user's own code may raise anything.
        raise HookechoError(f"{wrapping.module} can't be built: {error!r}") from error
    if not isinstance(network, nn.Module):
        raise HookechoError(f"{wrapping.module} must give a torch.nn.Module")
    load_weights(network, weights, wrapping.weights_prefix)
    return network


def load_network(wrapping: Wrapping, locate: Locate) -> nn.Module:
    """Return the network that a spec names, with its weights. This runs the user's code."""
    if wrapping.keras:
        return load_keras(locate(wrapping.keras), _custom_objects(wrapping, locate))
    return _load_torch(wrapping, locate)


def fixed_arrays(wrapping: Wrapping, locate: Locate) -> dict[str, np.ndarray]:
    """Return the extra inputs that are the same for every storm, by name."""
    arrays = {}
    for name, extra in wrapping.extra.items():
        if extra.file and not locate(extra.file).is_file():
            raise HookechoError(f"there is no file {locate(extra.file)}; check extra.{name}")
        if extra.is_fixed:
            with decoding(f"extra.{name}: {extra.file or 'its value'} is no array of numbers"):
                values = np.load(locate(extra.file)) if extra.file else extra.value
                arrays[name] = np.array(values, np.float32)
    return arrays


def code_version(wrapping: Wrapping, network: nn.Module) -> str:
    """Return text that changes whenever a source file that the network may rely on is edited.

    Those are the imported files of the packages that its layers come from, and every imported file
    that belongs neither to an installed library nor to hookecho.
    """
    named = [_source(wrapping)]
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
