"""Whether two sets of maps have different composites (McGovern et al. 2020, Appendix B.1)."""

from collections.abc import Iterator
from numbers import Integral

import numpy as np
import xarray as xr
from scipy.stats import false_discovery_control

from hookecho.core.explain.composites import (
    AUTHORS_PERCENTILE,
    FIELD_DIMS,
    Preset,
    require_percentile,
    require_preset,
)
from hookecho.core.explain.sanity import shuffles
from hookecho.core.support.blocks import Progress, silent, spans
from hookecho.core.support.errors import HookechoError
from hookecho.core.support.threads import in_threads

MOST_ITERATIONS = 1_000_000
_SHUFFLES_A_JOB = 250
_SHUFFLES_AT_ONCE = 25
_MOST_VALUES = 2**30  # In one field's maps, so that sums of doubled ranks fit in 32 bits.


def require_seed(seed: int) -> None:
    """Refuse a seed that NumPy or PyTorch would not take whole."""
    if not (isinstance(seed, Integral) and 0 <= seed < 2**32):
        raise HookechoError(f"seed must be a whole number from 0 to {2**32 - 1:,}, not {seed}")


def require_shuffles(iterations: int, preset: str) -> None:
    """Refuse a number of shuffles or a preset that the test can't run with."""
    require_preset(preset)
    if not (isinstance(iterations, Integral) and 1 <= iterations <= MOST_ITERATIONS):
        raise HookechoError(
            f"iterations must be a whole number from 1 to {MOST_ITERATIONS:,}, not {iterations}"
        )


def shuffled(storms: int, paired: bool, seed: int, span: slice) -> np.ndarray:
    """Return which maps each shuffle takes: a flag a storm if `paired`, or else a flag a map."""
    rng = np.random.default_rng([seed, span.start])
    count = span.stop - span.start
    if paired:
        return rng.random((count, storms)) < 0.5
    return rng.permuted(np.tile(np.arange(2 * storms) < storms, (count, 1)), axis=1)


def _tails(
    first: np.ndarray, second: np.ndarray, iterations: int, seed: int, paired: bool, top: float
) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Yield the shuffles done, the observed difference and the tail counts, for one field.

    Its maps are (storm, point), and `top` is the percentile at which the pool is trimmed.
    """
    storms = len(first)
    rows, values = shuffles.summaries(np.concatenate([first, second]))
    whole = rows.sum(axis=0, dtype=np.int32)
    actual = rows[:storms].sum(axis=0, dtype=np.int32)
    observed = shuffles.difference(actual, whole, values, top)
    base = np.zeros_like(whole)
    if paired:  # A shuffle starts from the dummies, and swaps some for their actual maps.
        base = whole - actual
        rows = rows[:storms] - rows[storms:]
    if np.abs(rows).max() < 2**15:
        rows = rows.astype(np.int16)  # This halves the memory that each shuffle reads.

    def job(span: slice) -> tuple[int, np.ndarray]:
        chosen = shuffled(storms, paired, seed, span)
        counts = np.zeros((2, len(observed)), np.int64)
        for part in spans(len(chosen), _SHUFFLES_AT_ONCE):
            sums = shuffles.add_rows(base, rows, chosen[part])
            for one in sums:
                shuffles.tally(shuffles.difference(one, whole, values, top), observed, counts)
        return span.stop, counts

    total = np.zeros((2, len(observed)), np.int64)
    for done, counts in in_threads(job, list(spans(iterations, _SHUFFLES_A_JOB))):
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
    max_percentile: float = AUTHORS_PERCENTILE,
    dim: str = "storm",
    progress: Progress = silent,
) -> xr.Dataset:
    """Test, at each point, whether two sets of maps have different probability-matched means.

    Maps are first turned into percentiles, within each storm and field. The test is two-tailed. A
    point that is NaN in any map isn't tested.

    Parameters
    ----------
    actual, dummy
        Maps of the same storms on the same grid. A dimension named `field` or `variable` is
        tested an entry at a time.
    iterations
        The number of shuffles, up to a million.
    seed
        Decides the shuffles. The result is the same on any number of threads.
    preset
        By default a shuffle swaps within storms' pairs, the p-value counts the observed
        arrangement too, and the false-discovery rate is controlled. "as-published" does none of
        these.
    level
        The false-discovery rate or, as published, each point's level of significance.
    max_percentile
        The trim of the composites, as in `pmm`.
    dim
        The dimension of the storms.
    progress
        Called with the shuffles done and the shuffles in all, over every field.

    Returns
    -------
    xarray.Dataset
        `difference` in percentiles, `p_value` and `significant`, over the other dimensions. The
        attribute `share_significant` is a fraction of the points tested.

    Raises
    ------
    HookechoError
        If the two sets don't match, or a setting is out of range.

    References
    ----------
    .. [1] McGovern, Lagerquist and Gagne (2020), Appendix B.1.
    .. [2] Benjamini and Hochberg (1995), Journal of the Royal Statistical Society B 57, 289-300.
    """
    require_shuffles(iterations, preset)
    require_seed(seed)
    require_percentile(max_percentile)
    if not 0 < level < 1:
        raise HookechoError(f"level must be between 0 and 1, not {level}")
    if not actual.sizes.get(dim):
        raise HookechoError(f"there are no maps along {dim!r} to test")
    fields = [name for name in FIELD_DIMS if name in actual.dims]
    try:
        aligned = xr.align(actual, dummy.transpose(*actual.dims), join="exact")
    except ValueError as error:
        raise HookechoError(f"both sets need the same {dim}s and the same grid") from error
    pair = [each.transpose(*fields, dim, ...) for each in aligned]
    frame = pair[0].isel({dim: 0}, drop=True)
    count = int(np.prod(frame.shape[: len(fields)]))
    first, second = (each.values.reshape(count, actual.sizes[dim], -1) for each in pair)
    if 2 * first[0].size > _MOST_VALUES or first.shape[2] >= 2**shuffles.INDEX_BITS:
        raise HookechoError("these maps are too many to test at once; use fewer storms")

    paired = preset == "default"
    observed_too = 1 if paired else 0
    difference, p_value = np.full((2, count, first.shape[2]), np.nan)
    for field in range(count):
        known = ~(np.isnan(first[field]) | np.isnan(second[field])).any(axis=0)
        if not known.any():
            continue
        maps = (first[field][:, known], second[field][:, known])
        for done, observed, tails in _tails(*maps, iterations, seed, paired, float(max_percentile)):
            one_tail = (tails.min(axis=0) + observed_too) / (done + observed_too)
            difference[field, known] = observed
            p_value[field, known] = np.minimum(2 * one_tail, 1)
            progress(field * iterations + done, count * iterations)

    tested = ~np.isnan(p_value)
    adjusted = p_value.copy()
    if paired and tested.any():
        adjusted[tested] = false_discovery_control(p_value[tested])
    found = {"difference": difference, "p_value": p_value, "significant": adjusted < level}
    variables = {name: (frame.dims, values.reshape(frame.shape)) for name, values in found.items()}
    result = xr.Dataset(variables, frame.coords)
    share = float(found["significant"][tested].mean()) if tested.any() else np.nan
    return result.transpose(*[name for name in actual.dims if name != dim]).assign_attrs(
        iterations=iterations, seed=seed, preset=preset, level=level, share_significant=share
    )
