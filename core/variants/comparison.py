"""A finished study's masks, for any threshold, eps and tolerance."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import xarray as xr

from hookecho.core.support.errors import HookechoError
from hookecho.core.variants.basin import borne_out
from hookecho.core.variants.distance import (
    EPS,
    THRESHOLD,
    UNORDERED,
    Distance,
    least_distance,
    relative,
    require_settings,
    scaled,
)

TRUTHS = ("leak", "cause")
"""The variables in which a study with a planted leak marks the leak, and the true causes."""


class Verdict(NamedTuple):
    """At each point, the greatest distance among some variants, and which variant gave it."""

    distance: np.ndarray
    """NaN where none of them covers the point."""
    variant: np.ndarray

    def share(self, threshold: float) -> float:
        """The share flagged of the points compared."""
        compared = np.isfinite(self.distance).sum()
        return float((self.distance > threshold).sum() / compared) if compared else np.nan


class Comparison:
    """One method's descriptions, scaled and ready to compare.

    A variant whose model doesn't beat its baseline has learned nothing to compare, and is left out.
    """

    def __init__(self, study: xr.Dataset, method: str | None = None) -> None:
        methods = study["attribution"].values.tolist()
        if method and method not in methods:
            raise HookechoError(f"this study has no {method}; it has {', '.join(methods)}")
        self.method = method or methods[0]
        descriptions = study["description"].sel(attribution=self.method).load()
        self.names = study["variant"].values
        self.kind = study["kind"].values
        self.kinds: list[str] = list(dict.fromkeys(self.kind[1:]))
        self.failed = study["failed"].values.astype(bool)
        self.all = descriptions.values.astype(np.float32)
        self.dims = descriptions.dims[1:]
        covered = np.nonzero(np.isfinite(self.all[0]))
        if not covered[0].size:
            raise HookechoError("the original model has no description, so nothing can be compared")
        # This is the original's own extent, within the grid that holds all the variants.
        self.extent = tuple(slice(at.min(), at.max() + 1) for at in covered)
        self.original = descriptions[0][self.extent].drop_vars(
            ["variant", "kind", "attribution"], errors="ignore"
        )
        self._pairs = [scaled(self.all[0], variant) for variant in self.all]
        self._counterparts = study["counterpart"].values if "counterpart" in study else None
        self.truth = {
            name: study[name].broadcast_like(descriptions[0]).values[self.extent]
            for name in TRUTHS
            if name in study
        }

    @property
    def nbytes(self) -> int:
        """The memory that this holds."""
        return 3 * self.all.nbytes

    def verdict(
        self,
        kinds: Iterable[str],
        eps: float = EPS,
        tolerance: int = 0,
        at: tuple[int, ...] = (),
        distance: Distance = relative,
    ) -> Verdict:
        """For the variants of these types together. `at` picks along the leading dimensions."""
        require_settings(eps, tolerance)
        axes = tuple(k for k, dim in enumerate(self.dims[len(at) :]) if dim not in UNORDERED)
        extent = self.extent[len(at) :]
        worst = np.full(self.all[0][at][extent].shape, np.nan, np.float32)
        which = np.zeros(worst.shape, np.int16)
        for k in np.flatnonzero(np.isin(self.kind, list(kinds)) & ~self.failed):
            if self._counterparts is None:
                first, second = (values[at] for values in self._pairs[k])
                found = least_distance(first, second, eps, tolerance, axes, distance)[extent]
            else:
                river = self._counterparts[k], self.original["downstream"].values, int(tolerance)
                found = distance(*borne_out(self.all[0], self.all[k], *river), eps)
            further = (found > worst) | (np.isnan(worst) & ~np.isnan(found))
            np.copyto(worst, found, where=further)
            np.copyto(which, k, where=further, casting="unsafe")
        return Verdict(worst, which)

    def truth_flagged(self, verdict: Verdict, threshold: float) -> dict[str, float]:
        """For each of `TRUTHS` that the study marks, the share of its importance that is flagged."""
        importance = np.nan_to_num(self.original.values)
        flagged = importance * (verdict.distance > threshold)
        return {
            name: float(flagged[where].sum() / (importance[where].sum() or np.nan))
            for name, where in self.truth.items()
        }


def variant_masks(
    study: xr.Dataset,
    threshold: float = THRESHOLD,
    eps: float = EPS,
    tolerance: int = 0,
    method: str | None = None,
    distance: Distance = relative,
) -> xr.Dataset:
    """Flag the parts of a study's description that its variants don't bear out.

    Flagged means probably spurious. Unflagged doesn't mean causal. A variant whose model is no
    better than its baseline flags nothing.

    Parameters
    ----------
    study : xarray.Dataset
        A finished study, from `run_study` or `load_study`.
    threshold : float
        A point is flagged where any variant of a kind is further than this from the original.
    eps, tolerance, distance
        As in `variant_distance`. The tolerance is in cells, or on a river in gauges.
    method : str, optional
        Which of the study's methods of attribution to compare. The default is its first.

    Returns
    -------
    xarray.Dataset
        The original's ``description`` and, for each ``kind`` of variant, the greatest ``distance``
        (NaN where nothing was compared), the points ``flagged``, and their ``share`` of the points
        compared. A study with a planted leak adds where the ``leak`` and the true ``cause`` are, and
        the shares of their importance that are flagged, as ``leak_flagged`` and ``cause_flagged``.
        The attributes are the study's, with these settings.

    Raises
    ------
    HookechoError
        If the study lacks the method, or a setting is out of range.

    References
    ----------
    Tesch, Kollet and Garcke (2021), "Variant approach for identifying spurious relations that deep
    learning models learn".

    Examples
    --------
    >>> from hookecho.data.bundled import bundled_study
    >>> masks = variant_masks(bundled_study("river-linear"))
    >>> float(masks["share"].sel(kind="location"))
    0.5
    """
    if not threshold >= 0:
        raise HookechoError(f"the threshold is {threshold}; give a distance of 0 or more")
    comparison = Comparison(study, method)
    original = comparison.original
    verdicts = [comparison.verdict([k], eps, tolerance, (), distance) for k in comparison.kinds]
    dims = ("kind", *original.dims)
    distances = np.reshape([each.distance for each in verdicts], (-1, *original.shape))
    masks = xr.Dataset(
        {
            "description": original,
            "distance": (dims, distances),
            "flagged": (dims, distances > threshold),
            "share": ("kind", [each.share(threshold) for each in verdicts]),
        },
        {"kind": comparison.kinds},
        study.attrs
        | {"method": comparison.method, "threshold": threshold, "eps": eps, "tolerance": tolerance},
    )
    scores = [comparison.truth_flagged(each, threshold) for each in verdicts]
    for name, where in comparison.truth.items():
        masks[name] = (original.dims, where)
        masks[f"{name}_flagged"] = ("kind", [each[name] for each in scores])
    return masks
