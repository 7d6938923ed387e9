"""A finished study's masks, for any threshold, eps and tolerance."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import xarray as xr

from hookecho.core.support.errors import HookechoError
from hookecho.core.variants.distance import (
    EPS,
    THRESHOLD,
    UNORDERED,
    Distance,
    least_distance,
    relative,
    scaled,
)


class Verdict(NamedTuple):
    """At each point, the greatest distance among some variants, and which variant gave it."""

    distance: np.ndarray
    """NaN where none of them covers the point."""
    variant: np.ndarray

    def share(self, threshold: float, weights: np.ndarray | None = None) -> float:
        """The share flagged of the points compared, or of their weight."""
        weights = np.isfinite(self.distance) * (1.0 if weights is None else np.nan_to_num(weights))
        return (
            float(weights[self.distance > threshold].sum() / weights.sum())
            if weights.any()
            else np.nan
        )


class Comparison:
    """One method's descriptions, scaled and ready to compare.

    A variant whose model doesn't beat its baseline has learned nothing to compare, and is left out.
    """

    def __init__(self, study: xr.Dataset, method: str | None = None) -> None:
        methods = study["attribution"].values.tolist()
        if method and method not in methods:
            raise HookechoError(f"this study has no {method}; it has {', '.join(methods)}")
        descriptions = study["description"].sel(attribution=method or methods[0]).load()
        self.method = method or methods[0]
        self.names, self.kind = study["variant"].values, study["kind"].values
        self.kinds: list[str] = list(dict.fromkeys(self.kind[1:]))
        self.failed = study["failed"].values.astype(bool)
        self.all = descriptions.values.astype(np.float32)
        self.dims = descriptions.dims[1:]
        # The original's own extent, within the grid that holds all the variants.
        covered = np.nonzero(np.isfinite(self.all[0]))
        self.extent = tuple(slice(at.min(), at.max() + 1) for at in covered)
        self.original = descriptions[0][self.extent].drop_vars(
            ["variant", "kind", "attribution"], errors="ignore"
        )
        self._pairs = [scaled(self.all[0], variant) for variant in self.all]

    @property
    def nbytes(self) -> int:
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
        axes = tuple(k for k, dim in enumerate(self.dims[len(at) :]) if dim not in UNORDERED)
        extent = self.extent[len(at) :]
        worst = np.full(self.all[0][at][extent].shape, np.nan, np.float32)
        which = np.zeros(worst.shape, np.int16)
        for k in np.flatnonzero(np.isin(self.kind, list(kinds)) & ~self.failed):
            first, second = (values[at] for values in self._pairs[k])
            found = least_distance(first, second, eps, tolerance, axes, distance)[extent]
            further = (found > worst) | (np.isnan(worst) & ~np.isnan(found))
            np.copyto(worst, found, where=further)
            np.copyto(which, k, where=further, casting="unsafe")
        return Verdict(worst, which)


def variant_masks(
    study: xr.Dataset,
    threshold: float = THRESHOLD,
    eps: float = EPS,
    tolerance: int = 0,
    method: str | None = None,
    distance: Distance = relative,
) -> xr.Dataset:
    """For each `kind` of variant: the greatest `distance`, `flagged`, and the `share` flagged.

    Flagged means probably spurious. Unflagged doesn't mean causal, and where the distance is NaN
    nothing was compared.
    """
    comparison = Comparison(study, method)
    original = comparison.original
    verdicts = [comparison.verdict([k], eps, tolerance, (), distance) for k in comparison.kinds]
    dims, distances = ("kind", *original.dims), np.array([each.distance for each in verdicts])
    return xr.Dataset(
        {
            "description": original,
            "distance": (dims, distances),
            "flagged": (dims, distances > threshold),
            "share": ("kind", [each.share(threshold) for each in verdicts]),
        },
        {"kind": comparison.kinds},
        study.attrs | {"threshold": threshold, "eps": eps, "tolerance": tolerance},
    )
