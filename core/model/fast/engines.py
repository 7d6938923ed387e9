"""The engine of every model: it chooses the fastest way to run a network that agrees with autograd."""

import threading
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from hookecho.core.model.engine import Autograd, Engine
from hookecho.core.model.fast.runners import OnGpu, Traced
from hookecho.core.model.fast.trace import Shapes, UntraceableError, noise

_CACHE_VALUES = 1_600_000
"""The values in the widest tensor of a block of storms: 6 MB, so that it stays in the CPU's cache."""
_UNTRACED_BLOCK = 4
_LARGEST_BLOCK = 8
_GPU_BLOCKS = 8
"""How many of the CPU's blocks a GPU takes at once."""
_CHECKED_STORMS = 3


class Plan(NamedTuple):
    """How inputs of one shape are run."""

    one: Engine
    """The engine for a single storm."""
    many: Engine
    block: int
    summary: str


def _checked(make: Callable[[], Engine], plain: Engine, shapes: Shapes) -> Engine | str:
    """Return a new engine if its results for made-up storms are autograd's, or else the reason."""
    try:
        engine = make()
        inputs = noise(shapes, _CHECKED_STORMS)
        if not _agree(engine.gradient(inputs), plain.gradient(inputs)):
            raise UntraceableError("its results differed from autograd's")
    except Exception as error:  # A user's code may raise anything. A true fault shows again in use.
        return " ".join(str(error).split())[:200] or type(error).__name__
    return engine


def _agree(found: tuple[Tensor, list[Tensor]], expected: tuple[Tensor, list[Tensor]]) -> bool:
    tolerance = 1e-4 * (1 + expected[0].abs().max())
    if found[0].shape != expected[0].shape or not (found[0] - expected[0]).abs().max() <= tolerance:
        return False
    for gradient, wanted in zip(found[1], expected[1], strict=True):
        sizes = wanted.reshape(len(wanted), -1).norm(dim=1).clamp_min(1e-30)
        errors = (gradient - wanted).reshape(len(wanted), -1).norm(dim=1) / sizes
        # Rounding can hand a near tie to another cell, so only one storm has to agree closely.
        if not (errors.min() < 1e-3 and errors.max() < 0.1):
            return False
    return True


def _gpu() -> str | None:
    return "cuda" if torch.cuda.is_available() else None


@torch.inference_mode(False)
def _plan(module: nn.Module, shapes: Shapes) -> Plan:
    plain = Autograd(module)
    traced = _checked(lambda: Traced(module, shapes), plain, shapes)
    if isinstance(traced, Traced):
        block = max(1, min(_CACHE_VALUES // traced.widest, _LARGEST_BLOCK))
        plan = Plan(traced, traced, block, "a traced graph")
    else:
        plan = Plan(plain, plain, _UNTRACED_BLOCK, f"autograd, as it can't be traced: {traced}")
    device = _gpu()
    if device is None:
        return plan
    gpu = _checked(lambda: OnGpu(plain.module().to(device)), plain, shapes)
    if isinstance(gpu, str):
        return plan._replace(summary=f"{plan.summary}; not on the GPU: {gpu}")
    return Plan(plan.one, gpu, _GPU_BLOCKS * plan.block, f"{plan.summary}; many storms on the GPU")


class FastEngine:
    """Gives a module's logits and gradients. Threads may share one.

    The module is traced and checked when inputs of a new shape first come.

    Parameters
    ----------
    module : torch.nn.Module
        A module on the CPU, from tensors of (storm, ...) to a logit for each storm. It is frozen and
        put in evaluation mode, so give a copy of one that is still in use.
    """

    def __init__(self, module: nn.Module) -> None:
        self._module = module
        self._plain = Autograd(module)
        self._plans: dict[Shapes, Plan] = {}
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[type, tuple[nn.Module]]:
        return type(self), (self._module,)

    def plan(self, inputs: Sequence[Tensor]) -> Plan:
        """Return how inputs like these are run."""
        shapes = tuple(x.shape[1:] for x in inputs)
        with self._lock:
            if shapes not in self._plans:
                self._plans[shapes] = _plan(self._module, shapes)
            return self._plans[shapes]

    def block(self, inputs: Sequence[Tensor]) -> int:
        """Return how many storms like these are best given to the engine at once."""
        return self.plan(inputs).block

    def _engine(self, inputs: Sequence[Tensor]) -> Engine:
        if not len(inputs[0]) or any(x.dtype != torch.float32 for x in inputs):
            return self._plain
        plan = self.plan(inputs)
        return plan.one if len(inputs[0]) == 1 else plan.many

    def module(self) -> nn.Module:
        """Return a private copy of the plain module."""
        return self._plain.module()

    def logit(self, inputs: Sequence[Tensor]) -> Tensor:
        """Return one logit for each storm."""
        return self._engine(inputs).logit(inputs)

    def gradient(self, inputs: Sequence[Tensor]) -> tuple[Tensor, list[Tensor]]:
        """Return the logits, and for each input the gradient of its own storm's logit."""
        return self._engine(inputs).gradient(inputs)
