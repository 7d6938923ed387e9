"""Whether two sets of maps have different composites (McGovern et al. 2020, Appendix B.1)."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
import xarray as xr
from scipy.stats import false_discovery_control

from hookecho.core.explain.composites import FIELD_DIMS
from hookecho.core.explain.sanity import shuffles
from hookecho.core.support.blocks import Progress, silent, spans
from hookecho.core.support.errors import HookechoError
from hookecho.core.support.threads import in_threads

Preset = Literal["default", "as-published"]
_JOB, _AT_ONCE = 250, 25  # shuffles
_MOST_VALUES = 2**30  # in a field's maps, so that sums of doubled ranks fit 32 bits


def shuffled(storms: int, paired: bool, seed: int, span: slice) -> np.ndarray:
    """Which maps each shuffle takes. Paired, one flag a storm; otherwise one for each of the maps."""
    rng, count = np.random.default_rng([seed, span.start]), span.stop - span.start
    if paired:
        return rng.random((count, storms)) < 0.5
    return rng.permuted(np.tile(np.arange(2 * storms) < storms, (count, 1)), axis=1)


def _tails(
    first: np.ndarray, second: np.ndarray, iterations: int, seed: int, paired: bool, top: float
) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """For one field as (storm, point): shuffles done, the observed difference and the tail counts."""
    storms = len(first)
    rows, values = shuffles.summaries(np.concatenate([first, second]))
    whole = rows.sum(axis=0, dtype=np.int32)
    actual = rows[:storms].sum(axis=0, dtype=np.int32)
    observed = shuffles.difference(actual, whole, values, top)
    base, rows = (whole - actual, rows[:storms] - rows[storms:]) if paired else (0 * whole, rows)
    if np.abs(rows).max() < 2**15:
        rows = rows.astype(np.int16)  # half as much to read

    def job(span: slice) -> tuple[int, np.ndarray]:
        chosen = shuffled(storms, paired, seed, span)
        counts = np.zeros((2, len(observed)), np.int64)
        for part in spans(len(chosen), _AT_ONCE):
            sums = shuffles.add_rows(base, rows, chosen[part])
            for one in sums:
                shuffles.tally(shuffles.difference(one, whole, values, top), observed, counts)
        return span.stop, counts

    total = np.zeros((2, len(observed)), np.int64)
    for done, counts in in_threads(job, list(spans(iterations, _JOB))):
        total += counts
        yield done, observed, total


def monte_carlo_test(
    actual: xr.DataArray,
    dummy: xr.DataArray,
    iterations: int = 10_000,
    seed: int = 0,
    *,
    preset: Preset = "default",
    level: float = 0.05,
    max_percentile: float = 99,
    dim: str = "storm",
    progress: Progress = silent,
) -> xr.Dataset:
    """A two-tailed test, at each point, of the difference between two probability-matched means.

    Maps are first turned into percentiles, within each storm and field. By default a shuffle swaps
    within storms' pairs, the p-value counts the observed arrangement too, and `significant`
    controls the false-discovery rate at `level`. "as-published" does none of these. A point that
    is NaN in any map isn't tested.
    """
    if iterations < 1 or preset not in ("default", "as-published"):
        raise HookechoError(
            "the test needs a shuffle or more, and the preset default or as-published"
        )
    fields = [name for name in FIELD_DIMS if name in actual.dims]
    try:
        pair = [
            a.transpose(*fields, dim, ...)
            for a in xr.align(actual, dummy.transpose(*actual.dims), join="exact")
        ]
    except ValueError as error:
        raise HookechoError(f"both sets need the same {dim}s and the same grid") from error
    frame, storms = pair[0].isel({dim: 0}, drop=True), actual.sizes[dim]
    count = int(np.prod(frame.shape[: len(fields)]))
    first, second = (each.values.reshape(count, storms, -1) for each in pair)
    if 2 * first[0].size > _MOST_VALUES or first.shape[2] >= 2**24:
        raise HookechoError("these maps are too many to test at once; use fewer storms")

    paired = preset == "default"
    difference, p_value = np.full((2, count, first.shape[2]), np.nan)
    for field in range(count):
        known = ~(np.isnan(first[field]) | np.isnan(second[field])).any(axis=0)
        if not known.any():
            continue
        maps = first[field][:, known], second[field][:, known]
        for done, observed, tails in _tails(*maps, iterations, seed, paired, float(max_percentile)):
            difference[field, known] = observed
            p_value[field, known] = np.minimum(
                2 * (tails.min(axis=0) + paired) / (done + paired), 1
            )
            progress(field * iterations + done, count * iterations)

    adjusted, tested = p_value.copy(), ~np.isnan(p_value)
    if paired and tested.any():
        adjusted[tested] = false_discovery_control(p_value[tested])
    found = {"difference": difference, "p_value": p_value, "significant": adjusted < level}
    settings = {"iterations": iterations, "seed": seed, "preset": preset, "level": level}
    result = xr.Dataset(
        {k: (frame.dims, v.reshape(frame.shape)) for k, v in found.items()}, frame.coords
    )
    share = float(found["significant"][tested].mean()) if tested.any() else np.nan
    ordered = result.transpose(*[name for name in actual.dims if name != dim])
    return ordered.assign_attrs(settings, share_significant=share)
