"""What a method's function returns, and what it raises for a network that it doesn't suit."""

from torch import Tensor

Explained = tuple[Tensor, list[Tensor]]
"""The logit of each storm, and a map of the same shape as each input."""


class UnsuitedError(Exception):
    """The network lacks what the method's record says that it needs.

    Any message says what the network does instead, such as "runs gelu".
    """
