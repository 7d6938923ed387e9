"""A user's network, made to take hookecho's tensors and to give one logit a storm."""

import copy
import inspect
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from hookecho.core.model.feed import Feed
from hookecho.core.model.probe import tapped
from hookecho.core.model.resample import to_store
from hookecho.core.model.squash import Squashes
from hookecho.core.model.wrapping import Reading
from hookecho.core.support.errors import HookechoError

_TINY = 1e-37


def _member(output: Any, key: int | str | None) -> Tensor:
    """Return the forecast among what a network returns."""
    if isinstance(output, tuple) and hasattr(output, "_asdict") and isinstance(key, str):
        output = output._asdict()
    if isinstance(output, Mapping | tuple | list):
        members = dict(output if isinstance(output, Mapping) else enumerate(output))
        if key is None and len(members) == 1:
            (key,) = members
        if key not in members:
            raise HookechoError(
                f"it gives several outputs; set `key` under [output] to one of {list(members)}"
            )
        output = members[key]
    elif key is not None:
        raise HookechoError("it gives one output; leave out `key` under [output]")
    if not (isinstance(output, Tensor) and output.is_floating_point()):
        kind = output.dtype if isinstance(output, Tensor) else type(output).__name__
        raise HookechoError(f"its output is {kind}; make it return a tensor of floats")
    return output


def _takes_one_dict(network: nn.Module, feed: Feed) -> bool:
    """Return whether named inputs go in one dict, because `forward` has one parameter for them."""
    names = [argument.name for argument in feed.arguments]
    if None in names or isinstance(network, torch.jit.ScriptModule):
        return False
    signature = inspect.signature(network.forward)
    required = [each for each in signature.parameters.values() if each.default is each.empty]
    return len(required) == 1 and required[0].name not in names


def _stretched(logits: Tensor, size: Sequence[int]) -> Tensor:
    """Return (storm, 1, row, column) with the nearest pixel's value in each cell of a grid.

    A map that is only a little smaller has lost its border to unpadded convolutions, so it is
    centred. Any other is taken to cover the grid evenly.
    """
    margins = []
    for pixels, cells in zip(logits.shape[:1:-1], size[::-1], strict=True):
        lost = cells - pixels if cells + 1 < 2 * pixels < 2 * cells else 0
        margins += [lost // 2, lost - lost // 2]
    padded = functional.pad(logits, margins, mode="replicate")
    return functional.interpolate(padded, tuple(size), mode="nearest-exact")


def kept_results(network: nn.Module) -> dict[int, Any]:
    """Return a memo for `copy.deepcopy`, which can't copy a result that a layer keeps from a run."""
    kept = [value for layer in network.modules() for value in vars(layer).values()]
    return {id(x): x.detach().clone() for x in kept if isinstance(x, Tensor) and not x.is_leaf}


class Adapter(nn.Module):
    """A user's network between its `Feed` and the reading of its output.

    `code_version` identifies the source code that the network was built from. The trial at load
    sets the last three attributes, so that no step here depends on the values of a tensor.

    Attributes
    ----------
    output_shape
        The shape of one storm's output, which a final `squeeze` would hide.
    needs_two
        Whether the network fails on one storm, which is then given to it twice.
    skipped
        The number of the final sigmoid or softmax, which gives its logit instead.
    """

    def __init__(
        self, wrapped: nn.Module, feed: Feed, reading: Reading, code_version: str = ""
    ) -> None:
        super().__init__()
        self.wrapped = wrapped
        self.feed = feed
        self.reading = reading
        self.code_version = code_version
        self.as_dict = _takes_one_dict(wrapped, feed)
        self.output_shape: tuple[int, ...] | None = None
        self.needs_two = False
        self.skipped: int | None = None

    def __deepcopy__(self, memo: dict[int, Any]) -> "Adapter":
        memo.update(kept_results(self))
        twin = object.__new__(Adapter)
        twin.__setstate__(copy.deepcopy(vars(self), memo))
        return twin

    def output(self, *inputs: Tensor) -> Tensor:
        """Return the tensor that the spec reads, with a storm axis."""
        count = len(inputs[0])
        if self.needs_two and count == 1:
            return self.output(*(torch.cat([x, x]) for x in inputs))[:1]
        positional, named = self.feed(*inputs)
        if self.as_dict:
            positional = [named]
            named = {}
        with nullcontext() if self.skipped is None else Squashes(self.skipped):
            if self.reading.layer:
                output = tapped(self.wrapped, self.reading.layer, *positional, **named)
            else:
                output = self.wrapped(*positional, **named)
        output = _member(output, self.reading.key)
        return output if self.output_shape is None else output.reshape(count, *self.output_shape)

    def logits(self, *inputs: Tensor) -> Tensor:
        """Return the logit of the event at each of the output's pixels, if it has any.

        The work is done in logarithms throughout, so that a confident class keeps its gradient.
        """
        reading = self.reading
        output = self.output(*inputs)
        is_probability = reading.kind == "probability" and self.skipped is None
        if is_probability and ((output < 0) | (output > 1.0001)).any():
            raise HookechoError(
                "its output leaves 0 to 1, so it is no probability; set kind = 'logit'"
            )
        if reading.class_axis is not None:
            if self.skipped is None and not reading.independent:
                classes = output.clamp_min(_TINY).log() if is_probability else output
                others = list(classes.unbind(reading.class_axis))
                return others.pop(reading.class_index) - torch.stack(others).logsumexp(dim=0)
            output = output.select(reading.class_axis, reading.class_index)
        if is_probability:
            return output.clamp_min(_TINY).log() - (1 - output).clamp_min(1e-7).log()
        return output

    def _reduced(self, logits: Tensor, counted: Tensor | None = None) -> Tensor:
        """Return the logit of the greatest or the mean probability along the last axis."""

        def kept(values: Tensor) -> Tensor:
            return values if counted is None else torch.where(counted, values, -torch.inf)

        if self.reading.reduce != "mean":
            return kept(logits).max(dim=-1).values
        log_event = kept(functional.logsigmoid(logits)).logsumexp(dim=-1)
        log_no_event = kept(functional.logsigmoid(-logits)).logsumexp(dim=-1)
        return log_event - log_no_event

    def logit_map(self, *inputs: Tensor) -> Tensor:
        """Return the logit at each cell of the input's horizontal grid."""
        arrangement = self.feed.arguments[0].arrangement
        logits = self.logits(*inputs)
        axes = arrangement.map_axes(logits.shape[1:])
        logits = logits.reshape(len(logits), *(size for size in logits.shape[1:] if size > 1))
        horizontal = arrangement.names[-2:]
        logits = logits.movedim([1 + axes.index(name) for name in horizontal], [1, 2])
        if logits.ndim > 3:
            logits = self._reduced(logits)
        logits = _stretched(logits[:, None], [arrangement.sizes[name] for name in horizontal])
        logits = logits.flip([2 + k for k in (0, 1) if horizontal[k] in arrangement.descending])
        if self.feed.resampler:
            placement = inputs[self.feed.count - 1].detach()
            logits = to_store(logits, placement, inputs[0].shape[-2:], "nearest")
        return logits[:, 0]

    def forward(self, *inputs: Tensor) -> Tensor:
        if len(inputs) > self.feed.count:
            return self._reduced(self.logit_map(*inputs).flatten(1), inputs[-1].flatten(1) > 0.5)
        return self._reduced(self.logits(*inputs).reshape(len(inputs[0]), -1))
