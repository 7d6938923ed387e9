"""A river with tributaries and uneven gauges, and what should move when its target does."""

from functools import cached_property

import numpy as np


class Basin:
    """Gauges that each flow to one other, or to none.

    Parameters
    ----------
    downstream : numpy.ndarray
        For each gauge, the position of the next one downstream, or -1. The links make no loop.
    reach : numpy.ndarray
        The distance or the travel time from each gauge to that one, in any one unit.

    Examples
    --------
    >>> basin = Basin(np.array([2, 2, 3, -1]), np.array([10.0, 30.0, 5.0, np.nan]))
    >>> basin.along[1]
    array([nan,  0., 30., 35.])
    """

    def __init__(self, downstream: np.ndarray, reach: np.ndarray) -> None:
        self.downstream = downstream
        self.reach = np.where(downstream < 0, 0.0, reach)

    @cached_property
    def along(self) -> np.ndarray:
        """As (from, to), how far one gauge lies downstream of another.

        It is negative for a gauge upstream, and NaN where the water of neither passes the other.
        """
        below = np.full((len(self.reach),) * 2, np.nan)
        for start, row in enumerate(below):
            gauge = start
            travelled = 0.0
            while gauge >= 0:
                row[gauge] = travelled
                travelled += self.reach[gauge]
                gauge = self.downstream[gauge]
        return np.where(np.isnan(below), -below.T, below)

    def course(self, gauge: int, downstream: bool) -> list[int]:
        """Return the gauges below or above one, nearest first.

        At a confluence, the way up is the branch with the most gauges, and then the longest.
        """
        if downstream:
            below = np.flatnonzero(self.along[gauge] > 0)
            return below[self.along[gauge, below].argsort()].tolist()
        course = []
        while branches := np.flatnonzero(self.downstream == gauge).tolist():
            gauge = max(branches, key=self._catchment)
            course.append(gauge)
        return course

    def _catchment(self, gauge: int) -> tuple[int, float]:
        above = self.along[gauge] <= 0
        return int(above.sum()), float(self.reach[above].sum())

    def counterparts(self, target: int, moved: int) -> np.ndarray:
        """Return, as (gauge, gauge), where each gauge's importance should go if the target moves.

        A gauge stands for the river halfway to its neighbours, and the highest gauge of a branch for
        all the river above it too. That stretch moves as far as the target did, up every branch if
        it moves upstream. The gauge's counterparts are those whose stretches it then overlaps.

        A gauge above the target may stay a cause wherever the target goes, since a flood wave
        spreads out and has no one speed. So every gauge on its way counts too, and so does itself.

        A tributary that joins between the two targets is a cause for one and not for the other, so
        its gauges have no counterparts, and are no other gauge's.
        """
        below = self.reach / 2
        feeds = self.downstream == np.arange(len(below))[:, None]
        above = np.where(feeds.any(axis=1), (feeds * below).max(axis=1), np.inf)
        move = self.along[target, moved]
        ahead = self.along - move
        margin = 1e-6 * below.max()  # Stretches that only touch don't overlap.
        overlaps = ahead - above < below[:, None] - margin
        overlaps &= ahead + below > margin - above[:, None]
        on_the_way = (self.along >= min(move, 0)) & (self.along <= max(move, 0))
        overlaps |= on_the_way & (self.along[target] <= 0)[:, None]
        upper, lower = (target, moved) if move > 0 else (moved, target)
        joins_between = (self.along[lower] < 0) & np.isnan(self.along[upper])
        return overlaps & ~joins_between & ~joins_between[:, None]


def borne_out(
    original: np.ndarray,
    variant: np.ndarray,
    counterparts: np.ndarray,
    downstream: np.ndarray,
    tolerance: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Return each gauge's scaled importance, and how much of it a variant bears out.

    That is the importance of its strongest counterpart, or of a gauge within `tolerance` links of
    one, up to its own. More is no evidence against it, since a counterpart below a confluence may
    stand for several gauges. It is NaN for a gauge without counterparts.
    """
    involved = counterparts.any(axis=0) | counterparts.any(axis=1)
    if not involved.any():
        return original, np.full_like(variant, np.nan)
    original = original / (original[involved].mean() or 1)
    variant = variant / (variant[involved].mean() or 1)
    feeds = downstream == np.arange(len(downstream))[:, None]
    near = feeds | feeds.T | np.eye(len(feeds), dtype=bool)
    for _ in range(tolerance):
        variant = (near * variant).max(axis=1)
    strongest = (counterparts * variant).max(axis=1)
    return original, np.where(counterparts.any(axis=1), np.minimum(strongest, original), np.nan)
