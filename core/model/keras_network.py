"""A Keras network as a PyTorch module that can be copied, custom layers and all."""

import os
import re
import warnings
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from hookecho.core.model.keras_copy import described, rebuilt
from hookecho.core.support.errors import HookechoError

_OTHER_BACKEND = "Keras is running on another backend; set KERAS_BACKEND=torch before importing it"


def is_keras(network: object) -> bool:
    """Return whether this is a Keras model or layer, without importing Keras."""
    return any(kind.__module__.startswith("keras.") for kind in type(network).__mro__)


def import_keras() -> Any:
    """Return the `keras` package, running on PyTorch."""
    os.environ["KERAS_BACKEND"] = "torch"
    try:
        import keras
    except ImportError as error:
        raise HookechoError(
            "Keras models need the extra: pip install '.[keras]' in hookecho's folder"
        ) from error
    if keras.backend.backend() != "torch":
        raise HookechoError(_OTHER_BACKEND)
    return keras


def _rebuilt(description: Any, custom: dict[str, Any]) -> "KerasNetwork":
    return KerasNetwork(rebuilt(import_keras(), description, custom), custom)


class KerasNetwork(nn.Module):
    """Takes its inputs as PyTorch's modules do. `custom` has the user's own objects, by name."""

    def __init__(self, network: Any, custom: dict[str, Any] | None = None) -> None:
        super().__init__()
        if not isinstance(network, nn.Module):
            raise HookechoError(_OTHER_BACKEND)
        if not network.built:
            raise HookechoError("the Keras model has no weights yet; build or train it first")
        self.network: Any = network
        layers = network._flatten_layers()  # type: ignore[operator]
        used = [type(layer) for layer in layers] + [getattr(x, "activation", None) for x in layers]
        own: list[Any] = [each for each in used if hasattr(each, "__name__")]
        self.custom = {x.__name__: x for x in own if not x.__module__.startswith("keras.")}
        self.custom |= custom or {}

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuilt, (described(import_keras(), self.network), self.custom)

    def forward(self, *positional: Tensor, **named: Tensor) -> Any:
        if positional:
            inputs = [*positional, *named.values()]
        elif isinstance(getattr(self.network, "input", {}), dict):
            return self.network(named)
        else:
            inputs = [named[each.name] for each in self.network.inputs]
        return self.network(inputs if len(inputs) > 1 else inputs[0])


def load_keras(path: Path, custom: dict[str, Any]) -> KerasNetwork:
    """Return the network in a .keras or .h5 file, which may use the `custom` objects."""
    if not path.exists():
        raise HookechoError(f"there is no file {path}; check `keras`")
    keras = import_keras()
    try:
        # Old files use arguments that the user can't change.
        warnings.filterwarnings("ignore", "Argument .* is deprecated", module="keras")
        network = keras.saving.load_model(path, custom, compile=False, safe_mode=True)
    except Exception as error:  # A damaged file gives errors of every kind.
        if unknown := re.search(r"(?:Could not locate \w+|Unknown layer:) '(.+?)'", str(error)):
            raise HookechoError(
                f"{path.name} uses {unknown[1]}, which Keras doesn't know; "
                "name the module or .py file that has it as `custom_layers`"
            ) from error
        reason = str(error).strip().partition("\n")[0][:200]
        raise HookechoError(f"{path.name} can't be loaded: {reason}") from error
    return KerasNetwork(network, custom)
