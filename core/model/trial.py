"""The trial at load: it learns how a network's output must be read, and refuses what would mislead."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from hookecho.core.model.adapter import Adapter
from hookecho.core.model.feed import Feed
from hookecho.core.model.held import trial_inputs
from hookecho.core.model.spec import Spec
from hookecho.core.model.squash import Squashes
from hookecho.core.support.errors import HookechoError

_MOST_SQUASHES = 8
"""How many of the last sigmoids and softmaxes may be the one that the output comes from."""


def agree(first: Tensor, second: Tensor) -> bool:
    """Return whether two outputs differ by no more than rounding."""
    tolerance = 1e-5 + 1e-3 * first.nan_to_num().abs().max().item()
    return torch.allclose(first, second, rtol=0, atol=tolerance, equal_nan=True)


def _output(adapter: Adapter, inputs: Sequence[Tensor]) -> Tensor:
    """Return the output for copies of the inputs, since a network may work in place."""
    return adapter.output(*(x.clone() for x in inputs))


def _require_repeatable(adapter: Adapter, inputs: Sequence[Tensor]) -> Tensor:
    """Return the output, unless it depends on chance or on the other storms of the batch."""
    state = torch.get_rng_state()
    output = _output(adapter, inputs)
    if not output.ndim or len(output) != 2:
        raise HookechoError(
            f"it gives the shape {tuple(output.shape)} for 2 storms; put the storms on the first axis"
        )
    adapter.output_shape = tuple(output.shape[1:])
    drew = not torch.equal(state, torch.get_rng_state())
    again = _output(adapter, inputs)
    # Another thread may have drawn the numbers, so a draw only makes the comparison exact.
    if not agree(output, again) or (
        drew and not torch.equal(output.nan_to_num(), again.nan_to_num())
    ):
        raise HookechoError(
            "it gives two answers for one storm, so dropout or noise is still on; "
            "write F.dropout(x, training=self.training), or in Keras drop training=True"
        )
    try:
        alone = _output(adapter, [x[:1] for x in inputs])
    except Exception:  # The user's own code may raise anything, often after a `squeeze`.
        adapter.needs_two = True
        alone = _output(adapter, [x[:1] for x in inputs])
    if not agree(output[:1], alone):
        raise HookechoError(
            "its answer for a storm depends on the others in the batch; give its batch norms "
            "running statistics, and check the `dim` of any softmax or mean"
        )
    return output


def _final_squash(
    adapter: Adapter, inputs: Sequence[Tensor], output: Tensor
) -> tuple[int, str] | None:
    """Return the number and kind of the sigmoid or softmax that the output picks or averages."""
    if output.min() < 0 or output.max() > 1.0001:
        return None
    with Squashes() as squashes:
        _output(adapter, inputs)
    for number, kind in reversed(list(enumerate(squashes.ran))[-_MOST_SQUASHES:]):
        # If the output has whichever value this one is made to give, it comes straight from there.
        for constant in (0.37, 0.81):
            with Squashes(number, constant):
                if not agree(torch.full_like(output, constant), _output(adapter, inputs)):
                    break
        else:
            return number, kind
    return None


def _require_probability(adapter: Adapter, squash: str) -> None:
    if adapter.reading.kind == "logit":
        raise HookechoError(
            f"it ends in a {squash}, so its output is no logit; set kind = 'probability'"
        )


def _step_round_squash(adapter: Adapter, inputs: Sequence[Tensor], output: Tensor) -> None:
    if not (squash := _final_squash(adapter, inputs, output)):
        return
    number, kind = squash
    _require_probability(adapter, kind)
    adapter.skipped = number
    # A mean or a clamp after the sigmoid doesn't carry over to the logit.
    if not torch.allclose(_output(adapter, inputs).sigmoid(), output, rtol=1e-4, atol=1e-6):
        adapter.skipped = None


def _require_no_hidden_squash(adapter: Adapter, output: Tensor) -> None:
    """Refuse a declared logit that autograd traces to a squash, which TorchScript hides otherwise."""
    step: Any = output.grad_fn
    while step is not None and re.match("View|Reshape|Squeeze|Select|Slice|Max|Amax", step.name()):
        step = step.next_functions[0][0]
    if step is not None and (found := re.match("Sigmoid|Softmax", step.name())):
        _require_probability(adapter, found[0].lower())


def _require_classes(adapter: Adapter, output: Tensor) -> None:
    axis = adapter.reading.class_axis
    if axis is None:
        return
    if not 0 < abs(axis) < output.ndim or output.shape[axis] < 2:
        raise HookechoError(
            f"it gives the shape {tuple(output.shape)} for 2 storms, which has no classes on axis "
            f"{axis}; correct `class_axis`, or leave it out"
        )
    if not -output.shape[axis] <= adapter.reading.class_index < output.shape[axis]:
        raise HookechoError(f"it gives {output.shape[axis]} classes; count `class_index` from 0")


def _require_no_classes_left(adapter: Adapter, output: Tensor) -> None:
    """Refuse to take the greatest or the mean of probabilities that add up to 1."""
    if adapter.reading.kind == "probability" and adapter.reading.class_axis is None:
        for axis in range(1, output.ndim):
            total = output.sum(dim=axis)
            if 1 < output.shape[axis] <= 20 and torch.allclose(total, torch.ones_like(total)):
                raise HookechoError(
                    f"its output adds up to 1 along axis {axis}; set `class_axis` under [output]"
                )


def _try(adapter: Adapter, spec: Spec) -> bool:
    inputs = trial_inputs(spec)
    with torch.no_grad():
        output = _require_repeatable(adapter, inputs)
        if output.isnan().any():
            raise HookechoError(
                "it gives NaN for ordinary values; check its weights and `deviation`"
            )
        _require_classes(adapter, output)
        _require_no_classes_left(adapter, output)
        _step_round_squash(adapter, inputs, output)
        if spec.missing == "nan":
            inputs[len(spec.inputs)][..., ::2] = 1
    with torch.enable_grad():
        leaves = [x.requires_grad_() for x in inputs[: len(spec.inputs)]]
        if isinstance(adapter.wrapped, torch.jit.ScriptModule):
            _require_no_hidden_squash(adapter, _output(adapter, inputs))
        logits = adapter.logits(*(x.clone() for x in inputs))
        if not logits.requires_grad:
            raise HookechoError("it has no gradient; remove `no_grad` or `detach` from its forward")
        gradients = torch.autograd.grad(logits.sum(), leaves, materialize_grads=True)
    if spec.missing == "nan" and (logits.isnan().any() or gradients[0].isnan().any()):
        raise HookechoError(
            "it passes NaN on; set `missing` to the number that it was trained with"
        )
    if logits[0].numel() > 1 and not adapter.reading.reduce:
        raise HookechoError(
            f"it gives {logits[0].numel()} numbers a storm; set `class_axis` or `reduce` under [output]"
        )
    return bool(adapter.feed.arguments[0].arrangement.map_axes(logits.shape[1:]))


class MisfitError(HookechoError):
    """The network's own code fails on the tensors that its spec describes."""


@contextmanager
def running(feed: Feed, spec: Spec) -> Iterator[None]:
    """Report a failure of the user's code in the block, with the shapes that it was given."""
    try:
        yield
    except HookechoError:
        raise
    except Exception as error:  # The user's own code may raise anything.
        positional, named = feed(*trial_inputs(spec))
        shapes = [str(tuple(x.shape)) for x in positional]
        shapes += [f"{name}={tuple(x.shape)}" for name, x in named.items()]
        # Keras colours its messages.
        reason = " ".join(re.sub(r"\x1b\[\d+m", "", str(error)).split())[:200]
        raise MisfitError(
            f"the network fails on {' and '.join(shapes)}; check `axes` and `size`: {reason}"
        ) from error


def try_out(adapter: Adapter, spec: Spec) -> bool:
    """Try a network on noise, set how the adapter reads it, and return whether it gives a map."""
    with running(adapter.feed, spec):
        return _try(adapter, spec)


@torch.no_grad()
def require_same(copy: Adapter, original: Adapter, spec: Spec) -> None:
    """Refuse a Keras network that its own description doesn't rebuild."""
    inputs = trial_inputs(spec)
    found = _output(copy, inputs)
    expected = _output(original, inputs)
    if not agree(expected, found if copy.skipped is None else found.sigmoid()):
        raise HookechoError(
            "a copy of it gives other answers; make each custom layer's get_config return all of "
            "its arguments"
        )
