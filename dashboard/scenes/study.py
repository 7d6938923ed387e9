"""The scene of a study: a description under its mask, the shares flagged, and every member."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import cycle
from typing import NamedTuple

import numpy as np
import xarray as xr

from hookecho.core.support.errors import HookechoError
from hookecho.core.variants.comparison import Comparison
from hookecho.core.variants.distance import EPS, THRESHOLD
from hookecho.dashboard.scenes.scales import (
    BLUE,
    GREEN,
    NEUTRAL,
    ORANGE,
    PURPLE,
    RED,
    Scale,
    colours,
    largest,
)
from hookecho.dashboard.scenes.scene import Axis, Chart, Panel, Series
from hookecho.dashboard.scenes.study_map import StudyMap
from hookecho.dashboard.scenes.words import percent

_KIND_COLOURS = {"sampling": BLUE, "size": ORANGE, "location": GREEN}
TRUTH_COLOURS = {"leak": "#e0199b", "cause": "#e8710a"}
_DISTANCE = Scale("Distance", "", "to the furthest variant", colours("magma", 40), 0, 1)
_THRESHOLDS = np.linspace(0, 1, 51)
_REMEMBERED = 8


class Gallery(NamedTuple):
    """Every member's own description over its mean, before any lining up, on one colour scale."""

    images: list[np.ndarray]
    names: list[str]
    failed: np.ndarray
    scale: Scale

    def mosaic(self, columns: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the images as one, the first at the top left, and the middle of each one's foot."""
        # Small images are enlarged, so that the gaps can be narrower than one of their cells.
        zoom = -(-32 // self.images[0].shape[1])
        high, wide = zoom * np.array(self.images[0].shape)
        row, column = np.divmod(np.arange(len(self.images)), columns)
        name_room = round(0.22 * wide)
        lefts = column * round(1.08 * wide)
        bottoms = (row[-1] - row) * (high + name_room) + name_room
        whole = np.full((bottoms[0] + high, lefts.max() + wide), np.nan, np.float32)
        for image, left, bottom in zip(self.images, lefts, bottoms, strict=True):
            enlarged = image.repeat(zoom, 0).repeat(zoom, 1)
            whole[bottom : bottom + high, left : left + wide] = enlarged
        return whole, np.c_[lefts + wide / 2, bottoms - 0.01 * wide]


class StudyScene(NamedTuple):
    """A whole view of a study. Arrays are images on `map`, which are NaN off a river's course."""

    title: str
    map: StudyMap
    importance: Panel
    """The original's description over its mean, hatched where the chosen variants flag it."""
    distance: Panel
    """It is NaN wherever nothing was compared."""
    verdict: np.ndarray
    """For each point, a position in `verdicts`."""
    verdicts: list[str]
    """"Not compared", "Not flagged", and then a line for each variant that could flag a point."""
    shares: Chart
    flagged: dict[str, float]
    """The share of the whole description that each type of variant flags."""
    gallery: Gallery
    notes: list[str]
    truth: dict[str, np.ndarray]
    """If the truth is on show, the lines round the planted "leak" and round the true "cause"."""
    truth_flagged: dict[str, float]
    """Likewise, the share of the importance of each that is hatched."""


class CachedComparison(Comparison):
    """A comparison that keeps, for its last few settings, the slow parts that no threshold changes."""

    def __init__(self, study: xr.Dataset, method: str | None = None) -> None:
        super().__init__(study, method)
        self.map = StudyMap(study, self.original)
        shift = study.get(f"shift_{self.dims[-1]}")
        self._shifts = np.zeros(len(self.names), int) if shift is None else shift.values
        self.cached_verdict = lru_cache(_REMEMBERED)(self.verdict)
        self.distances = lru_cache(_REMEMBERED)(self._distances)
        self.gallery = lru_cache(_REMEMBERED)(self._gallery)

    def map_of(self, truth: str) -> tuple[int, ...]:
        """Return the place of the map that has the most importance of the "leak" or the "cause"."""
        return _position(self.original * self.truth[truth], None)

    def _distances(self, eps: float, tolerance: int) -> dict[str, np.ndarray]:
        """Return the sorted distances of all the points that each type of variant covers."""
        found = {str(k): self.verdict([k], eps, tolerance).distance for k in self.kinds}
        return {kind: np.sort(each[np.isfinite(each)]) for kind, each in found.items()}

    def _gallery(self, at: tuple[int, ...], scale: Scale) -> Gallery:
        images = []
        for whole, shift in zip(self.all, self._shifts, strict=True):
            values = whole[at] / (np.nanmean(whole) or 1)
            if values.ndim == 1:
                values = self.map.image(np.roll(values, int(shift))[self.extent[-1]])
            images.append(values)
        names = [
            f"{name} (failed)" if failed else str(name)
            for name, failed in zip(self.names, self.failed, strict=True)
        ]
        return Gallery(images, names, self.failed, scale)


def map_title(panel: Panel) -> str:
    """Write what one of a study's maps shows, as in "Importance over its mean: vorticity, 2 km"."""
    return ": ".join(filter(None, [f"{panel.scale.title} {panel.scale.units}", panel.label]))


def _share_above(distances: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """Return the share of some sorted distances that exceed each threshold, or NaN if there are none."""
    below = distances.searchsorted(thresholds.astype(distances.dtype), "right")
    return 1 - below / (len(distances) or np.nan)


def _shares_chart(
    distances: dict[str, np.ndarray], flagged: dict[str, float], threshold: float
) -> Chart:
    series = [Series(np.full(2, threshold), np.array([0, 1.02]), kind="guide", colour=NEUTRAL)]
    spare = cycle((PURPLE, RED, NEUTRAL))
    for kind, known in distances.items():
        label = f"{kind} {percent(flagged[kind]) if flagged[kind] else '0%'}"
        colour = _KIND_COLOURS.get(kind) or next(spare)
        series.append(Series(_THRESHOLDS, _share_above(known, _THRESHOLDS), label, colour=colour))
    share = Axis("", (0, 1.02), percent=True)
    return Chart("Share flagged", Axis("Threshold", (0, 1)), share, tuple(series))


def _position(original: xr.DataArray, at: Sequence[int] | None) -> tuple[int, ...]:
    """Return a place along the leading dimensions, which by default is the most important one."""
    strength = original.sum(original.dims[-2:])
    if at is None:
        return tuple(map(int, np.unravel_index(strength.values.argmax(), strength.shape)))
    if tuple(at) not in np.ndindex(strength.shape):
        sizes = ", ".join(f"{size} of {dim}" for dim, size in strength.sizes.items())
        advice = f"give a position from 0 in each of {sizes}" if sizes else "leave it out"
        raise HookechoError(f"this study has no map at {tuple(at)}; {advice}")
    return tuple(at)


def _slice_name(original: xr.DataArray, at: tuple[int, ...]) -> str:
    """Write a place along the leading dimensions, as in "reflectivity, 2 km"."""
    words = []
    for dim, k in zip(original.dims, at, strict=False):
        value = original[dim].values[k]
        if dim == "height":
            words.append(f"{value / 1000:g} km")
        else:
            words.append(value.replace("_", " ") if isinstance(value, str) else f"{dim} {value}")
    return ", ".join(words)


def _caveats(study: xr.Dataset, comparison: Comparison) -> list[str]:
    baseline = study.attrs.get("baseline_name", "its baseline")
    notes = []
    if comparison.failed[0]:
        notes.append(f"The original is no better than {baseline}, so its description means little.")
    if comparison.failed[1:].any():
        notes.append(f"Failed variants are no better than {baseline}, and flag nothing.")
    if study.attrs.get("simulated"):
        notes.append("Simulated data.")
    if "credit" in study.attrs:
        notes.append(f"Data: {study.attrs['credit']}.")
    return notes


def study_scene(
    study: xr.Dataset,
    kinds: Sequence[str] | None = None,
    threshold: float = THRESHOLD,
    eps: float = EPS,
    tolerance: int = 0,
    method: str | None = None,
    at: Sequence[int] | None = None,
    comparison: Comparison | None = None,
    truth: bool = True,
) -> StudyScene:
    """Return the scene of a study.

    Parameters
    ----------
    study, threshold, eps, tolerance, method
        As for `core.variant_masks`.
    kinds
        The types of variant whose flags are hatched. None means all of them. If the study has none
        of those given, nothing is hatched, and the distance is to the furthest of all the variants.
    at
        A position along each dimension before the map's, such as field and height. The default is
        the map of a planted leak, or else the most important one.
    comparison
        The study's comparison, which then decides the method. While the same `CachedComparison` is
        given, only what depends on the threshold is worked out again.
    truth
        Whether to outline a planted leak and the true causes, in a study that has them.
    """
    if not isinstance(comparison, CachedComparison):
        comparison = CachedComparison(study, comparison.method if comparison else method)
    original = comparison.original
    at = comparison.map_of("leak") if at is None and comparison.truth else _position(original, at)
    chosen = tuple(kind for kind in comparison.kinds if kinds is None or kind in kinds)
    verdict = comparison.cached_verdict(chosen or tuple(comparison.kinds), eps, tolerance, at)
    is_flagged = verdict.distance > threshold
    image = comparison.map.image

    values = original.values[at] / (np.nanmean(original.values) or 1)
    scale = Scale(
        "Importance", "", "over its mean", colours("viridis", 40), 0, largest(values) or 1
    )
    hatched = image(is_flagged, False) if chosen else None
    flaggers = zip(comparison.kind, comparison.names, strict=True)
    distances = comparison.distances(eps, tolerance)
    flagged = {k: _share_above(v, np.array(threshold)).item() for k, v in distances.items()}

    notes = [f"Described by {comparison.method}."]
    if chosen:
        listed = " or ".join(filter(None, [", ".join(chosen[:-1]), chosen[-1]]))
        notes.append(f"Hatched: flagged by {listed} variants, so probably spurious.")
    notes.append(f"Threshold {threshold:g}, eps {eps:g}, tolerance {tolerance}.")
    if np.isnan(verdict.distance).any():
        notes.append("Grey: not compared.")
    outlines = {}
    truth_flagged = {}
    if truth and comparison.truth:
        whole = comparison.cached_verdict(chosen, eps, tolerance, ())
        truth_flagged = comparison.truth_flagged(whole, threshold)
        for name, where in comparison.truth.items():
            outlines[name] = comparison.map.outline(image(where[at], False))
        notes.append(
            f"Pink: the planted leak, {truth_flagged['leak']:.0%} of whose importance is flagged. "
            f"Orange: the true causes, {truth_flagged['cause']:.0%}."
        )
    return StudyScene(
        title=str(study.attrs.get("title", "")),
        map=comparison.map,
        importance=Panel(image(values), scale, _slice_name(original, at), hatched=hatched),
        distance=Panel(image(verdict.distance), _DISTANCE),
        verdict=image(np.where(is_flagged, verdict.variant + 2, np.isfinite(verdict.distance))),
        verdicts=["Not compared", "Not flagged", *(f"Flagged by {k}: {n}" for k, n in flaggers)],
        shares=_shares_chart(distances, flagged, threshold),
        flagged=flagged,
        gallery=comparison.gallery(at, scale),
        notes=[*notes, *comparison.map.notes, *_caveats(study, comparison)],
        truth=outlines,
        truth_flagged=truth_flagged,
    )
