"""Layer-wise relevance propagation (Bach et al. 2015), by the epsilon rule."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor, nn

from hookecho.core.explain.methods.private import arguments, hooked_copy
from hookecho.core.explain.methods.protocol import Explained, UnsuitedError
from hookecho.core.model.adapter import Adapter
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

_epsilon: ContextVar[float] = ContextVar("epsilon")
_outputs: ContextVar[list[Tensor]] = ContextVar("outputs")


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
        elif isinstance(layer, Adapter):
            layer.output = _noted(layer.output)  # type: ignore[method-assign]


def _noted(output: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Return an adapter's `output`, made to note its result: the rule ends there."""

    def noting(*inputs: Tensor) -> Tensor:
        _outputs.get().append(output(*inputs))
        return _outputs.get()[-1]

    return noting


def _steps(output: Tensor) -> Iterator[Any]:
    """Yield each step of the graph between the inputs and an output."""
    waiting: list[Any] = [output.grad_fn]
    seen = {None}
    while waiting:
        if (step := waiting.pop()) not in seen:
            seen.add(step)
            waiting += [earlier for earlier, _ in step.next_functions]
            yield step


def _require_piecewise_linear(output: Tensor) -> None:
    is_weighted = False
    for step in _steps(output):
        name = re.sub(r".*::|Backward.*", "", step.name())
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
    outputs: list[Tensor] = []
    _epsilon.set(epsilon)
    _outputs.set(outputs)
    leaves = [x.detach().requires_grad_() for x in inputs]
    logit = hooked_copy(engine, _hook)(*arguments(engine, leaves))
    _require_piecewise_linear(outputs.pop() if outputs else logit)
    outputs.clear()
    gradients = torch.autograd.grad(logit.sum(), leaves, materialize_grads=True)
    return engine.logit(inputs), list(map(torch.mul, gradients, inputs))
