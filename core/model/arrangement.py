"""The order, direction and folding of the axes of a user's tensor."""

import math
from collections.abc import Sequence

from torch import Tensor

from hookecho.core.support.errors import HookechoError


class Arrangement:
    """Turns (storm, field, *axes) into the order, direction and folding that a layout states.

    `sizes` has the length of `field` and of each axis, in hookecho's order.
    """

    def __init__(
        self,
        axes: Sequence[str],
        descending: Sequence[str],
        sizes: dict[str, int],
        column_maximum: bool = False,
    ) -> None:
        self.names = list(sizes)
        self.groups = [axis.split("*") for axis in axes]
        self.column_maximum = column_maximum
        self.sizes = sizes | ({"height": 1} if column_maximum else {})
        listed = [name for group in self.groups for name in group]
        if odd := {*listed, *descending} - sizes.keys():
            raise HookechoError(f"there is no axis {odd.pop()!r}; use {', '.join(sizes)}")
        unlisted = [name for name in sizes if name not in listed]
        if len(set(listed)) < len(listed) or any(self.sizes[name] > 1 for name in unlisted):
            needed = [name for name, size in self.sizes.items() if size > 1]
            raise HookechoError(f"`axes` must name each of {', '.join(needed)} once")
        self.order = [1 + self.names.index(name) for name in listed + unlisted]
        self.descending = list(descending)
        self.shape = [math.prod(self.sizes[name] for name in group) for group in self.groups]

    def __call__(self, x: Tensor) -> Tensor:
        if self.column_maximum:
            x = x.amax(dim=2, keepdim=True)
        if self.descending:
            x = x.flip([1 + self.names.index(name) for name in self.descending])
        return x.permute(0, *self.order).reshape(len(x), *self.shape)

    def map_axes(self, shape: Sequence[int]) -> list[str]:
        """Return the axes that an output of this shape runs along, or none if it is no map.

        A map is taken to have the order and direction of the input. Lengths of 1 don't count.
        """
        alone = [group[0] for group in self.groups if len(group) == 1 and group != ["field"]]
        horizontal = [name for name in alone if name in self.names[-2:]]
        count = sum(size > 1 for size in shape)
        if len(horizontal) == 2 and count in (2, len(alone)):
            return horizontal if count == 2 else alone
        return []
