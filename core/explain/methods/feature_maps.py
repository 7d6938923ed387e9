"""Finding a network's feature maps by watching it run.

A feature map is a tensor that has been through a convolution and still lies over an input's grid,
in whichever order of axes. The *last* one is what the network's last weighted layer reads, taken
before any pooling. So it comes after the activation, and after any residual sum or gate.
"""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.autograd.graph import GradientEdge, get_gradient_edge
from torch.overrides import TorchFunctionMode
from torch.utils.weak import WeakTensorKeyDictionary

from hookecho.core.explain.methods.grid_axes import Axes, Axis, follow, is_view
from hookecho.core.model.adapter import Adapter
from hookecho.core.model.keras_network import KerasNetwork
from hookecho.core.model.probe import parts
from hookecho.core.model.resample import Resampler

_WEIGHTED = ("conv", "linear", "matmul", "addmm", "einsum")
_COPIES = ("contiguous", "clone", "to", "reshape", "flatten", "pad")


@dataclass
class Feature:
    """One feature map. Its first name is its operation's, and the rest are of layers that give it."""

    order: int
    source: int
    names: list[str]
    is_convolution: bool


class _State(NamedTuple):
    """What is known of a tensor that depends on an input."""

    axes: Axes
    feature: Feature | None
    """The feature map that it is, or is a rearrangement of."""
    latest: dict[int, Feature]
    """For each input, the newest feature map behind it that had not been pooled."""
    read: dict[int, Feature]
    """The same, as they stood at the newest weighted layer."""


class Caught(NamedTuple):
    """A feature map's values and axes, and its place in autograd's graph."""

    values: Tensor
    axes: Axes
    edge: GradientEdge


def _newest(*choices: dict[int, Feature]) -> dict[int, Feature]:
    features = [feature for choice in choices for feature in choice.values()]
    return {feature.source: feature for feature in sorted(features, key=lambda each: each.order)}


def _tensors(values: Any) -> list[Tensor]:
    if isinstance(values, list | tuple):
        return [tensor for each in values for tensor in _tensors(each)]
    return [values] if isinstance(values, Tensor) else []


def _cells(x: Tensor, axes: Axes) -> dict[int, int]:
    return {axis.position: x.shape[dimension] for dimension, axis in axes.items()}


_watch: ContextVar["Watch"] = ContextVar("watch")


class Watch(TorchFunctionMode):
    """Follows one run of a `hook`ed network, and catches the feature maps with the `wanted` names.

    Attributes
    ----------
    features
        Every feature map, in the order in which they were made.
    grids
        The shape of each input, as the network has it after any resampling.
    placement
        That of the resampling, if there was any.
    """

    def __init__(self, wanted: Collection[str] = ()) -> None:
        super().__init__()
        self.wanted = wanted
        self.features: list[Feature] = []
        self.caught: dict[str, Caught] = {}
        self.grids: dict[int, torch.Size] = {}
        self.placement: Tensor | None = None
        self._states = WeakTensorKeyDictionary()
        self._uses: Counter[str] = Counter()
        self._entered: list[int] = []
        self._last_layer = "the input"
        self._is_paused = False

    def run(self, module: nn.Module, inputs: Sequence[Tensor], predictors: int) -> Tensor:
        """Return the module's output. The first `predictors` of the inputs are followed."""
        # A network may work in place, even on its inputs.
        inputs = [x.detach().clone() for x in inputs]
        for source, x in enumerate(inputs[:predictors]):
            self._start(x, source)
        token = _watch.set(self)
        try:
            with self:
                return module(*inputs)
        finally:
            _watch.reset(token)

    def last(self, output: Tensor) -> dict[int, Feature]:
        """Return the last feature map behind the output, for each input that has one."""
        state = self._states.get(output)
        return state.latest | state.read if state else {}

    def _start(self, x: Tensor, source: int) -> None:
        axes = {k: Axis(source, k) for k in range(2, x.ndim) if x.shape[k] > 1}
        self._states[x] = _State(axes, None, {}, {})
        self.grids[source] = x.shape

    def _covered(self, axes: Axes) -> int | None:
        """Return the input whose horizontal axes, or whose only axis, are all among these."""
        for source, shape in self.grids.items():
            needed = {k for k in range(2, len(shape))[-2:] if shape[k] > 1}
            if needed and needed <= {
                each.position for each in axes.values() if each.source == source
            }:
                return source
        return None

    def _name(self, feature: Feature, name: str, x: Tensor, axes: Axes) -> None:
        self._uses[name] += 1
        name = name if self._uses[name] == 1 else f"{name} #{self._uses[name]}"
        feature.names.append(name)
        if name in self.wanted:
            if not x.requires_grad:
                # The graph starts here, so that the layers before this one cost no gradients.
                x.add_(torch.zeros_like(x, requires_grad=True))
            self.caught[name] = Caught(x.detach().clone(), axes, get_gradient_edge(x))

    def _note(self, name: str, args: Any, kwargs: dict[str, Any], result: Tensor) -> None:
        given = _tensors([*args, *kwargs.values()])
        sources = [(x, self._states[x]) for x in given if x in self._states]
        if not sources:
            return
        followed = [follow(name, args, kwargs, x, state.axes, result) for x, state in sources]
        axes = max(followed, key=len)
        latest = _newest(*(state.latest for _, state in sources))
        read = _newest(*(state.read for _, state in sources))
        if name.startswith(_WEIGHTED):
            read = _newest(read, latest)

        first, first_state = sources[0]
        source = self._covered(axes)
        # A linear layer that leaves the grid alone is a convolution of one cell.
        is_convolution = name.startswith(("conv", "linear", "matmul"))
        is_rearranged = name in _COPIES or (result is not first and is_view(result, first))
        is_unchanged = result is first and name.startswith(("dropout", "float", "type", "cpu"))
        # Coordinates or a mask that are joined to a feature map make no new one.
        is_joined = name.startswith(("cat", "concat")) and sum(
            bool(state.latest) for _, state in sources
        ) < len(given)
        feature = None
        if source is None or is_joined:
            pass
        elif is_rearranged or is_unchanged:
            feature = first_state.feature if result.numel() == first.numel() else None
        elif is_convolution or source in latest:
            feature = Feature(len(self.features), source, [], is_convolution)
            self.features.append(feature)
            keeps_grid = any(
                state.feature is state.latest.get(source, False)
                and _cells(x, state.axes) == _cells(result, axes)
                for x, state in sources
            )
            if is_convolution or keeps_grid:
                latest = latest | {source: feature}
            self._name(feature, f"{name.strip('_')} after {self._last_layer}", result, axes)
        self._states[result] = _State(axes, feature, latest, read)

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        results = func(*args, **kwargs)
        if not self._is_paused:
            for result in _tensors(results):
                if result.is_floating_point():
                    self._note(getattr(func, "__name__", ""), args, kwargs, result)
        return results

    def enter(self) -> None:
        """Note that a layer has begun."""
        self._entered.append(len(self.features))

    def leave(self, name: str, output: Any) -> None:
        """Give a layer's name to its first output, if that is a feature map that it made."""
        first_made = self._entered.pop()
        self._last_layer = name
        for x in _tensors(output)[:1]:
            state = self._states.get(x)
            if state and state.feature and state.feature.order >= first_made:
                self._is_paused = True
                self._name(state.feature, name, x, state.axes)
                self._is_paused = False

    def resampled(self, x: Tensor, placement: Tensor, output: Tensor) -> None:
        """Start again from the network's own grid."""
        if x in self._states:
            self._start(output, 0)
            self.placement = placement


def _left(name: str, layer: nn.Module, inputs: Any, output: Any) -> None:
    _watch.get().leave(name, output)


def hook(module: nn.Module) -> None:
    """Make a module's layers report to whichever `Watch` runs it."""
    adapters = [part for part in module.modules() if isinstance(part, Adapter)]
    layers = parts(adapters[0].wrapped if adapters else getattr(module, "network", module))
    keras = {
        path.removeprefix("keras/"): x for path, x in layers.items() if path.startswith("keras/")
    }
    # The whole network is no layer of its own. Keras lists it first.
    whole = next(iter(keras.values())) if isinstance(layers[""], KerasNetwork) else layers[""]
    for name, layer in (keras or layers).items():
        if layer is not whole and not isinstance(layer, torch.jit.ScriptModule):
            layer.register_forward_pre_hook(lambda *_: _watch.get().enter())
            layer.register_forward_hook(partial(_left, name))
    for part in module.modules():
        if isinstance(part, Resampler):
            part.register_forward_hook(
                lambda _, given, x: _watch.get().resampled(given[0], given[1], x)
            )
