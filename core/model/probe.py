"""Reading a layer of any module, from any thread."""

import copy
import threading
from typing import Any

from torch import Tensor, nn

_seen = threading.local()


def parts(network: nn.Module) -> dict[str, Any]:
    """Every layer by its path. Keras doesn't tell PyTorch of its layers, so it is asked too."""
    found = {path.removeprefix("wrapped."): part for path, part in network.named_modules()}
    for part in list(found.values()):
        if hasattr(part, "_flatten_layers"):
            found |= {f"keras/{layer.name}": layer for layer in part._flatten_layers()}
    return found


def _remember(layer: nn.Module, arguments: Any, output: Tensor) -> None:
    _seen.output = output.clone()  # the next layer may work in place


class Probe(nn.Module):
    """Gives a layer's flattened output in place of the network's. It keeps a hook on `network`."""

    def __init__(self, network: nn.Module, path: str) -> None:
        super().__init__()
        self.network, self.path = network, path
        if _remember not in (layer := parts(network)[path])._forward_hooks.values():
            layer.register_forward_hook(_remember)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Probe":
        return Probe(
            copy.deepcopy(self.network, memo), self.path
        )  # Keras's copies lose their hooks

    def forward(self, *inputs: Tensor) -> Tensor:
        self.network(*inputs)
        output, _seen.output = _seen.output, None
        return output.flatten(1)


class Neuron(nn.Module):
    """One value of a probe."""

    def __init__(self, probe: Probe, index: int) -> None:
        super().__init__()
        self.probe, self.index = probe, index

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.probe(*inputs)[:, self.index]
