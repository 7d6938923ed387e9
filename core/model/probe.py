"""Reading a layer of any module, from any thread."""

import copy
import threading
from typing import Any

from torch import Tensor, nn

from hookecho.core.support.errors import HookechoError

_seen = threading.local()


def parts(network: nn.Module) -> dict[str, Any]:
    """Return every layer by its path. Keras hides its layers from PyTorch, so it is asked too."""
    found = {path.removeprefix("wrapped."): part for path, part in network.named_modules()}
    for path, part in list(found.items()):
        if hasattr(part, "_flatten_layers"):
            del found[path]
            found |= {f"keras/{layer.name}": layer for layer in part._flatten_layers()}
    return found


def _remember(layer: nn.Module, arguments: Any, output: Tensor) -> None:
    _seen.output = output.clone()  # The next layer may work in place.


def _remember_tapped(layer: nn.Module, arguments: Any, output: Any) -> None:
    _seen.tapped = output.clone() if isinstance(output, Tensor) else output


def tapped(network: nn.Module, name: str, /, *positional: Any, **named: Any) -> Any:
    """Run a network, and return the output of one of its layers. This keeps a hook on the layer."""
    layers = parts(network)
    layer = layers.get(name, layers.get(f"keras/{name}"))
    _seen.tapped = None
    if layer is not None:
        if _remember_tapped not in layer._forward_hooks.values():
            layer.register_forward_hook(_remember_tapped)
        network(*positional, **named)
    output = vars(_seen).pop("tapped")
    if output is None:
        raise HookechoError(f"it runs no layer named {name!r}; correct `layer` under [output]")
    return output


class Probe(nn.Module):
    """Gives a layer's flattened output in place of the network's. It keeps a hook on `network`."""

    def __init__(self, network: nn.Module, path: str) -> None:
        super().__init__()
        self.network = network
        self.path = path
        layer = parts(network)[path]
        if _remember not in layer._forward_hooks.values():
            layer.register_forward_hook(_remember)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Probe":
        # A copy of a Keras layer loses its hooks, so the probe is set up again.
        return Probe(copy.deepcopy(self.network, memo), self.path)

    def forward(self, *inputs: Tensor) -> Tensor:
        self.network(*inputs)
        output = _seen.output
        del _seen.output
        return output.flatten(1)


class Neuron(nn.Module):
    """One value of a probe."""

    def __init__(self, probe: Probe, index: int) -> None:
        super().__init__()
        self.probe = probe
        self.index = index

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.probe(*inputs)[:, self.index]
