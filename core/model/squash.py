"""Stepping round a network's final sigmoid or softmax.

A probability rounds to 1 at a logit of 17, and then has no gradient. What went in still has one.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

_SIGMOIDS = ("sigmoid", "sigmoid_", "special_expit")
_SOFTMAXES = ("softmax", "special_softmax")


def _log_odds(scores: Tensor, axis: int) -> Tensor:
    """Return the logit of each class's softmax probability."""
    classes = scores.unbind(axis)
    rivals = [
        torch.stack(classes[:k] + classes[k + 1 :]).logsumexp(dim=0) for k in range(len(classes))
    ]
    return scores - torch.stack(rivals, axis)


class Squashes(TorchFunctionMode):
    """Lists the sigmoids and softmaxes that this thread runs in the block, and may replace one.

    The one numbered `replaced` gives the logit of its usual result, or else `constant` throughout.
    """

    def __init__(self, replaced: int | None = None, constant: float | None = None) -> None:
        super().__init__()
        self.replaced = replaced
        self.constant = constant
        self.ran: list[str] = []

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        name = getattr(func, "__name__", "")
        if name not in _SIGMOIDS + _SOFTMAXES:
            return func(*args, **kwargs)
        self.ran.append("sigmoid" if name in _SIGMOIDS else "softmax")
        if len(self.ran) - 1 != self.replaced:
            return func(*args, **kwargs)
        scores = args[0] if args else kwargs["input"]
        if self.constant is not None:
            return torch.full_like(scores, self.constant)
        if name in _SIGMOIDS:
            return scores
        axis = args[1] if len(args) > 1 else kwargs.get("dim", kwargs.get("axis"))
        if axis is None:  # This is PyTorch's own rule for a softmax without a `dim`.
            axis = 0 if scores.ndim in (0, 1, 3) else 1
        return _log_odds(scores, axis)
