"""Layer-wise relevance propagation (Bach et al. 2015), by the epsilon rule."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor, nn

from hookecho.core.explain.methods.private import arguments, hooked_copy
from hookecho.core.explain.methods.protocol import Explained, UnsuitedError
from hookecho.core.model.engine import Engine
from hookecho.core.model.probe import parts

_DAMPED = (nn.Linear, nn.modules.conv._ConvNd, nn.modules.batchnorm._BatchNorm)

# These are the names of the steps in autograd's graph.
_WEIGHTED = re.compile("Convolution|Addmm|Mm|Bmm|Mv|Addmv|Dot")
_PRODUCTS = re.compile(f"{_WEIGHTED.pattern}|Mul")
_PIECEWISE_LINEAR = re.compile(
    f"{_PRODUCTS.pattern}|Div|Add|Sub|Rsub|Neg|Sum|Mean|Cumsum|NativeBatchNorm|"
    "Relu|LeakyRelu|Prelu.*|Threshold|Hardtanh|Clamp.*|Abs|Where|MaskedFill|NanToNum|"
    "A?[Mm](ax|in)(imum)?|.*Pool.*|MaxUnpool.*|Upsample.*|GridSampler.*|.*Pad.*|Pixel.*|"
    "Cat|Stack|Split.*|Unbind|Select|Slice|Index.*|Gather|Flip|Roll|Rot90|Repeat|Expand|Unfold|"
    ".*View|Reshape.*|Permute|Transpose|T|Squeeze|Unsqueeze|AsStrided|Alias|Clone|.*Copy.*|"
    "AccumulateGrad"
)
_READINGS = ("Log", "LogSigmoid", "LogSoftmax", "Logsumexp")

_epsilon: ContextVar[float] = ContextVar("epsilon")


def _damped(output: Tensor) -> Tensor:
    if output.requires_grad:
        size = output.detach().abs()
        share = size / (size + _epsilon.get())
        output.register_hook(lambda gradient: gradient * share)
    return output


def _after_damping(activation: Callable[[Tensor], Tensor]) -> Callable[[Tensor], Tensor]:
    return lambda output: activation(_damped(output))


def _hook(module: nn.Module) -> None:
    for layer in parts(module).values():
        if hasattr(layer, "kernel_initializer") and getattr(layer, "activation", None):
            # A Keras layer applies its own activation, and the rule is for what goes into that.
            layer.activation = _after_damping(layer.activation)
        elif isinstance(layer, _DAMPED) or hasattr(layer, "moving_mean"):
            layer.register_forward_hook(lambda _layer, _inputs, output: _damped(output))


def _name(step: Any) -> str:
    return re.sub(r".*::|Backward.*", "", step.name())


def _steps(logit: Tensor) -> Iterator[Any]:
    """Yield each step between the inputs and a logit, but for the final reading of the classes."""
    waiting: list[tuple[Any, bool]] = [(logit.grad_fn, True)]
    seen = set()
    while waiting:
        step, is_final = entry = waiting.pop()
        if step is None or entry in seen:
            continue
        seen.add(entry)
        is_final = is_final and not _WEIGHTED.fullmatch(_name(step))
        waiting += [(earlier, is_final) for earlier, _ in step.next_functions]
        if not (is_final and _name(step) in _READINGS):
            yield step


def _require_piecewise_linear(logit: Tensor) -> None:
    is_weighted = False
    for step in _steps(logit):
        name = _name(step)
        varies = [earlier is not None for earlier, _ in step.next_functions]
        factors = varies[1:] if name.startswith("Add") else varies[:2]
        if not _PIECEWISE_LINEAR.fullmatch(name):
            raise UnsuitedError(f"runs {name.removeprefix('Native').lower()}")
        if (_PRODUCTS.fullmatch(name) and sum(factors) > 1) or (name == "Div" and any(varies[1:])):
            raise UnsuitedError("multiplies or divides one of its values by another")
        if name == "NativeBatchNorm" and step._saved_training:
            raise UnsuitedError("normalises each storm by its own statistics")
        is_weighted |= bool(_WEIGHTED.fullmatch(name))
    if not is_weighted:
        raise UnsuitedError


@torch.enable_grad()
def lrp(engine: Engine, inputs: Sequence[Tensor], epsilon: float) -> Explained:
    """Return the relevance of each value, in units of the logit.

    Between piecewise-linear activations the rule is the gradient times the input, with the
    gradient damped by |z| / (|z| + epsilon) at each layer's output z (Ancona et al. 2018). Unlike
    Captum's, this form passes through leaky ReLUs, joins and residual sums. A network is refused
    if its graph has any other kind of step.
    """
    _epsilon.set(epsilon)
    leaves = [x.detach().requires_grad_() for x in inputs]
    logit = hooked_copy(engine, _hook)(*arguments(engine, [x.clone() for x in leaves]))
    _require_piecewise_linear(logit)
    gradients = torch.autograd.grad(logit.sum(), leaves, materialize_grads=True)
    return engine.logit(inputs), list(map(torch.mul, gradients, inputs))
