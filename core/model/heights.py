"""The names of a model's heights, and the words for those that weren't observed."""

from itertools import groupby

import numpy as np

from hookecho.core.model.spec import Input

_DEGREES = {"": 0.05, "most of ": 0.5, "part of ": 0.95}
"""The words for a height, by the observed share that it falls short of."""


def _numbers(source: Input) -> tuple[list[str], str]:
    """Return the heights in kilometres, or the tilts in degrees, and those units."""
    if source.vertical is None:
        return [""], ""
    values = source.axes[source.vertical]
    if source.vertical == "tilt":
        return [f"{value:g}" for value in values], "deg"
    return [f"{value / 1000:g}" for value in values], "km"


def coverage_names(source: Input) -> list[str]:
    """Return a name for each height's coverage, such as "coverage_1km".

    Without a vertical axis there is the one name "coverage".
    """
    numbers, units = _numbers(source)
    return [f"coverage_{number}{units}".rstrip("_") for number in numbers]


def missing_heights(source: Input, shares: np.ndarray) -> str:
    """Return what one storm lacks, as in "1-2 km and part of 3 km", or "" if it lacks nothing.

    `shares` has the observed share of each height.
    """
    if (shares == 1).all():
        return ""
    degrees = np.searchsorted(list(_DEGREES.values()), shares, "right")
    if (degrees == len(_DEGREES)).all():
        return "a few cells"
    if source.vertical is None:
        return f"{1 - shares[0]:.0%} of the grid"
    numbers, units = _numbers(source)
    parts = []
    for degree, run in groupby(range(len(numbers)), degrees.__getitem__):
        first, *others = (numbers[level] for level in run)
        if degree < len(_DEGREES):
            span = "-".join([first, *others[-1:]])
            parts.append(f"{list(_DEGREES)[degree]}{span} {units}")
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
