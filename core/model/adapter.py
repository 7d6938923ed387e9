"""A user's network, made to take hookecho's tensors and to give one logit a storm."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from hookecho.core.model.wrapping import Layout, Reading
from hookecho.core.support.errors import HookechoError

_TINY = 1e-37
_SIGMOIDS = (torch.sigmoid, Tensor.sigmoid, torch.special.expit, nn.functional.sigmoid)


class Arrangement:
    """Turns (storm, field, *axes) into the order, direction and folding that a layout states."""

    def __init__(self, layout: Layout, sizes: dict[str, int]) -> None:
        self.names = list(sizes)
        self.groups = [axis.split("*") for axis in layout.axes]
        self.flattened = bool(getattr(layout, "column_maximum", False))
        self.sizes = sizes | ({"height": 1} if self.flattened else {})
        listed = [name for group in self.groups for name in group]
        if odd := {*listed, *layout.descending} - sizes.keys():
            raise HookechoError(f"there is no axis {odd.pop()!r}; use {', '.join(sizes)}")
        unlisted = [name for name in sizes if name not in listed]
        if len(set(listed)) < len(listed) or any(self.sizes[name] > 1 for name in unlisted):
            needed = [name for name, size in self.sizes.items() if size > 1]
            raise HookechoError(f"`axes` must name each of {', '.join(needed)} once")
        self.order = [1 + self.names.index(name) for name in listed + unlisted]
        self.flips = [1 + self.names.index(name) for name in layout.descending]

    def __call__(self, x: Tensor) -> Tensor:
        x = x.amax(dim=2, keepdim=True) if self.flattened else x
        shape = [math.prod(self.sizes[name] for name in group) for group in self.groups]
        return x.flip(self.flips).permute(0, *self.order).reshape(len(x), *shape)

    def undo(self, arranged: Tensor, like: Tensor) -> Tensor:
        """Return a map over the network's own tensor in the layout of hookecho's tensor `like`."""
        sizes = [self.sizes[self.names[axis - 1]] for axis in self.order]
        back = arranged.reshape(len(arranged), *sizes).movedim(
            list(range(1, like.ndim)), self.order
        )
        return back.flip(self.flips).expand_as(like)


class _LastSigmoid(TorchFunctionMode):
    """Notes what goes into and comes out of the last sigmoid that this thread runs in the block.

    A probability rounds to 1 at a logit of 17, and then has no gradient. What went into the sigmoid
    still has one.
    """

    logit = torch.empty(0, 0)
    probability = torch.empty(0, 0)

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        if args and func in _SIGMOIDS and result.ndim:
            self.logit = args[0].reshape(len(result), -1)
            self.probability = result.detach().reshape(len(result), -1).clone()
        return result

    def logit_of(self, output: Tensor) -> Tensor | None:
        """Return the logit of an output that is that sigmoid's result or its maximum, else None."""
        flat = output.reshape(len(output), -1)
        if len(flat) != len(self.probability):
            return None
        if torch.equal(flat, self.probability):
            return self.logit
        if torch.equal(flat, self.probability.amax(dim=1, keepdim=True)):
            return self.logit.max(dim=1).values
        return None


def one_logit(output: Tensor, reading: Reading) -> Tensor:
    """Return the logit of the event, given whatever a network puts out.

    The work is done in logarithms throughout, so that a confident class keeps its gradient.
    """
    if reading.kind == "probability" and not ((output >= 0) & (output <= 1.0001)).all():
        raise HookechoError("its output leaves 0 to 1, so it is no probability; set kind = 'logit'")
    if reading.class_axis is None:
        if reading.kind == "probability":
            output = output.clamp_min(_TINY).log() - (1 - output).clamp_min(1e-7).log()
    else:
        classes = output.clamp_min(_TINY).log() if reading.kind == "probability" else output
        others = list(classes.unbind(reading.class_axis))
        output = others.pop(reading.class_index) - torch.stack(others).logsumexp(dim=0)
    output = output.reshape(len(output), -1)
    if output.shape[1] > 1 and not reading.reduce:
        raise HookechoError(
            f"it gives {output.shape[1]} numbers a storm; set `class_axis` or `reduce` under [output]"
        )
    if reading.reduce == "mean":
        log_event = nn.functional.logsigmoid(output).logsumexp(dim=1)
        log_no_event = nn.functional.logsigmoid(-output).logsumexp(dim=1)
        return log_event - log_no_event
    return output.max(dim=1).values


class Adapter(nn.Module):
    """A user's network between its arrangements and the reading of its output.

    Keras takes several inputs `as_list`, and PyTorch takes them as arguments. `code_version`
    identifies the source code that the network was built from.
    """

    def __init__(
        self,
        wrapped: nn.Module,
        reading: Reading,
        as_list: bool,
        arrangements: Sequence[Arrangement],
        code_version: str = "",
    ) -> None:
        super().__init__()
        self.wrapped = wrapped
        self.reading = reading
        self.arrangements = arrangements
        self.code_version = code_version
        self.as_list = as_list and len(arrangements) > 1

    def forward(self, *inputs: Tensor) -> Tensor:
        own = [arrange(x) for arrange, x in zip(self.arrangements, inputs, strict=True)]
        arguments = [own] if self.as_list else own
        if self.reading.kind == "logit" or self.reading.class_axis is not None:
            return one_logit(self.wrapped(*arguments), self.reading)
        with _LastSigmoid() as sigmoid:
            output = self.wrapped(*arguments)
        logit = sigmoid.logit_of(output)
        if logit is None:
            return one_logit(output, self.reading)
        return one_logit(logit, self.reading.model_copy(update={"kind": "logit"}))
