"""Grad-CAM (Selvaraju et al. 2017), without the final ReLU, so that it keeps its sign."""

from collections.abc import Sequence

import torch
from captum.attr import LayerGradCam
from torch import Tensor, nn
from torch.nn import functional

from hookecho.core.explain.methods.protocol import Explained, UnsuitedError
from hookecho.core.model.adapter import Adapter
from hookecho.core.model.engine import Engine

_BY_AXES = {1: (nn.Conv1d, "linear"), 2: (nn.Conv2d, "bilinear"), 3: (nn.Conv3d, "trilinear")}


def grad_cam(engine: Engine, inputs: Sequence[Tensor]) -> Explained:
    """Return the map at the last convolution over each input, stretched to the input's grid.

    A convolution mixes the fields, so all of them get the same map. An input after the first that
    meets no convolution gets zeros.
    """
    module = engine.module()
    adapter = next((part for part in module.modules() if isinstance(part, Adapter)), None)
    if adapter is None:
        return engine.logit(inputs), _maps(module, inputs)
    # A user's convolutions run over their own tensors, so the maps are made there and turned back.
    pairs = list(zip(adapter.arrangements, inputs, strict=True))
    adapter.arrangements = [lambda x: x] * len(pairs)  # type: ignore[list-item]
    own = _maps(module, [arrange(x) for arrange, x in pairs])
    maps = [arrange.undo(found, x) for (arrange, x), found in zip(pairs, own, strict=True)]
    return engine.logit(inputs), maps


def _maps(module: nn.Module, inputs: Sequence[Tensor]) -> list[Tensor]:
    maps: list[Tensor] = []
    leaves = tuple(x.detach().requires_grad_() for x in inputs)
    for x in inputs:
        kind, stretch = _BY_AXES.get(x.ndim - 2, ((), ""))
        layers = [layer for layer in module.modules() if isinstance(layer, kind)]
        if not (layers or maps):
            raise UnsuitedError
        if layers:
            coarse = LayerGradCam(module, layers[-1]).attribute(leaves)
            maps.append(
                functional.interpolate(coarse.detach(), x.shape[2:], mode=stretch).expand_as(x)
            )
        else:
            maps.append(torch.zeros_like(x))
    return maps
