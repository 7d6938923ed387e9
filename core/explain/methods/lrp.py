"""Layer-wise relevance propagation (Bach et al. 2015), by the epsilon rule."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from hookecho.core.explain.methods.protocol import Explained, UnsuitedError
from hookecho.core.model.engine import Autograd, Engine

_WEIGHTED = (nn.Linear, nn.Conv1d, nn.Conv2d, nn.Conv3d)
_NORMS = (nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d)
_CURVED = (nn.Tanh, nn.GELU, nn.SiLU, nn.ELU, nn.SELU, nn.Softplus, nn.Mish, nn.LayerNorm)


def lrp(engine: Engine, inputs: Sequence[Tensor], epsilon: float) -> Explained:
    """Return the relevance of each value, in units of the logit.

    Between piecewise-linear activations the rule is the gradient times the input, with the
    gradient damped by |z| / (|z| + epsilon) at each layer's output z (Ancona et al. 2018). Unlike
    Captum's, this form passes through leaky ReLUs, joins and residual sums.
    """
    module = engine.module()
    layers = list(module.modules())
    is_weighted = any(isinstance(layer, _WEIGHTED) for layer in layers)
    if not is_weighted or any(isinstance(layer, _CURVED) for layer in layers):
        raise UnsuitedError

    def damp(layer: nn.Module, arguments: Any, output: Tensor) -> None:
        size = output.detach().abs()
        output.register_hook(lambda gradient: gradient * size / (size + epsilon))

    for layer in layers:
        if isinstance(layer, _WEIGHTED + _NORMS):
            layer.register_forward_hook(damp)
    _, gradients = Autograd(module).gradient(inputs)
    return engine.logit(inputs), list(map(torch.mul, gradients, inputs))
