"""Grad-CAM (Selvaraju et al. 2017), without the final ReLU, so that it keeps its sign."""

from collections.abc import Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn
from torch.nn import functional

from hookecho.core.explain.methods.feature_maps import Caught, Watch, hook
from hookecho.core.explain.methods.private import arguments, hooked_copy
from hookecho.core.explain.methods.protocol import Explained, UnsuitedError
from hookecho.core.model.adapter import Adapter
from hookecho.core.model.engine import Engine
from hookecho.core.model.resample import in_window, to_store

_STRETCHES = {1: "linear", 2: "bilinear", 3: "trilinear"}


class Layers(NamedTuple):
    """The layers that Grad-CAM can use."""

    sources: dict[str, int]
    """The input that each lies over, by name, in the order in which they run."""
    defaults: dict[int, str]
    """The one that is used for each input unless another is named."""


_found: WeakKeyDictionary[nn.Module, Layers] = WeakKeyDictionary()


@torch.no_grad()
def find_layers(engine: Engine, inputs: Sequence[Tensor]) -> Layers:
    """Return a network's layers. The first call runs it on one storm.

    The default is the last feature map of a user's network, and the last convolution of one that
    hookecho trained.
    """
    module = hooked_copy(engine, hook)
    if module in _found:
        return _found[module]
    watch = Watch()
    output = watch.run(module, [x[:1] for x in arguments(engine, inputs)], len(inputs))
    if any(isinstance(part, Adapter) for part in module.modules()):
        last = watch.last(output)
        defaults = {source: feature.names[-1] for source, feature in last.items()}
    else:
        convolutions = [feature for feature in watch.features if feature.is_convolution]
        defaults = {feature.source: feature.names[:2][-1] for feature in convolutions}
    sources = {
        name: feature.source
        for feature in watch.features
        for name in feature.names
        if name != feature.names[0] or name in defaults.values()
    }
    return _found.setdefault(module, Layers(sources, defaults))


def _map(caught: Caught, gradient: Tensor, grid: Sequence[int]) -> Tensor:
    """Return the weighted sum of a layer's channels as (storm, 1, *axes), stretched to a grid."""
    along = sorted(caught.axes, key=lambda dimension: caught.axes[dimension].position)
    weighted = gradient.mean(along, keepdim=True) * caught.values
    weighted = weighted.flip([dimension for dimension in along if caught.axes[dimension].flipped])
    sizes = {axis.position: weighted.shape[dimension] for dimension, axis in caught.axes.items()}
    shape = [sizes.get(position, 1) for position in range(2, len(grid))]
    in_order = weighted.movedim(along, list(range(-len(along), 0)))
    coarse = in_order.reshape(len(weighted), -1, *shape).sum(dim=1, keepdim=True)
    return functional.interpolate(coarse, tuple(grid[2:]), mode=_STRETCHES[len(shape)])


def _on_store(found: Tensor, placement: Tensor, size: tuple[int, ...]) -> Tensor:
    stretched = to_store(found.flatten(1, -3), placement, size, "bilinear")
    return (stretched * in_window(placement, size)[:, None]).reshape(*found.shape[:-2], *size)


@torch.enable_grad()
def grad_cam(engine: Engine, inputs: Sequence[Tensor], layer: str = "") -> Explained:
    """Return the map at one layer over each input, stretched to the input's grid.

    A convolution mixes the fields, so all of them get the same map. An input after the first that
    meets no convolution gets zeros. `layer` replaces the default of the input that it lies over.
    """
    sources, chosen = find_layers(engine, inputs)
    if 0 not in chosen or (layer and layer not in sources):
        raise UnsuitedError
    if layer:
        chosen = chosen | {sources[layer]: layer}
    watch = Watch(chosen.values())
    logit = watch.run(hooked_copy(engine, hook), arguments(engine, inputs), len(inputs))
    if not logit.requires_grad:
        raise UnsuitedError(f"makes no use of {chosen[0]}")
    caught = {source: watch.caught[name] for source, name in chosen.items()}
    edges = [each.edge for each in caught.values()]
    gradients = torch.autograd.grad(logit.sum(), edges, allow_unused=True)

    maps = [torch.zeros_like(x) for x in inputs]
    for (source, each), gradient in zip(caught.items(), gradients, strict=True):
        if gradient is None:
            continue
        # A network that fails on a lone storm is given it twice, and only the first counts.
        if len(each.values) not in (len(logit), max(len(logit), 2)):
            raise UnsuitedError("folds another axis into the storms")
        found = _map(each, gradient, watch.grids[source])[: len(logit)]
        if source == 0 and watch.placement is not None:
            found = _on_store(found, watch.placement[: len(logit)], inputs[0].shape[-2:])
        maps[source] = found.expand_as(inputs[source])
    return logit.detach(), maps
