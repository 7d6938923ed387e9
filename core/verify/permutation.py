"""Permutation importance: the skill that is lost when a predictor is shuffled among the storms."""

import math
from typing import Literal

import numpy as np
import xarray as xr

from hookecho.core.dataset.cases import sample_rows
from hookecho.core.dataset.schema import TORNADIC, UNKNOWN, as_batch, labels_of, track_numbers
from hookecho.core.model.model import Model
from hookecho.core.support.blocks import Progress, silent
from hookecho.core.support.errors import HookechoError
from hookecho.core.verify.counting import Scans, count
from hookecho.core.verify.shuffling import Shuffler
from hookecho.core.verify.skill import MOST_DRAWS, require_both_outcomes

_MOST_VALUES = 400_000_000
"""The sample is held in memory, in at most 1.6 GB."""
_USUAL_VALUES = 50_000_000
_USUAL_SCANS = 1000


def usual_scans(model: Model) -> int:
    """Return the default size of the sample: 1,000 scans, or as many as fit in 200 MB."""
    return int(np.clip(_USUAL_VALUES // math.prod(model.spec.radar.shape), 100, _USUAL_SCANS))


class _Scorer:
    """Gives the AUC of logits on the sample itself, and then on each resample of its tracks."""

    def __init__(self, storms: xr.Dataset, draws: int, seed: int) -> None:
        self.label = labels_of(storms).astype(np.uint32)
        tracks, track = np.unique(track_numbers(storms), return_inverse=True)
        self.track = track.astype(np.uint32)
        self.tracks = len(tracks)
        even = np.full(self.tracks, 1 / self.tracks)
        resamples = np.random.default_rng(seed).multinomial(self.tracks, even, draws)
        self.weights = np.vstack([np.ones(self.tracks), resamples]).astype(np.int32)

    def __call__(self, logit: np.ndarray) -> np.ndarray:
        order = np.argsort(logit, kind="stable")
        unused = np.zeros(len(order), np.uint32)
        scans = Scans(
            logit[order].astype(float), self.label[order], self.track[order], unused, unused
        )
        return count(self.weights, scans, 0).auc

    def band(self, values: np.ndarray) -> np.ndarray:
        """Return the middle 95% of the resamples on the last axis that have both outcomes."""
        resamples = values[..., 1:]
        resamples = resamples[..., np.isfinite(resamples).reshape(-1, len(self.weights) - 1)[0]]
        if self.tracks < 2 or not resamples.size:
            return np.full((*values.shape[:-1], 2), np.nan)
        return np.moveaxis(np.quantile(resamples, [0.025, 0.975], axis=-1), 0, -1)


def _sample(model: Model, storms: xr.Dataset, scans: int, seed: int) -> tuple[xr.Dataset, float]:
    """Return the labelled scans to use, and the share of all labelled scans that had the event."""
    labels = labels_of(storms)
    require_both_outcomes(labels)
    labelled = storms.isel(storm=np.flatnonzero(labels != UNKNOWN))
    sample = labelled.isel(storm=sample_rows(labelled, scans, seed))
    most = _MOST_VALUES // math.prod(model.spec.radar.shape)
    if sample.sizes["storm"] > most:
        raise HookechoError(f"at most {most:,} scans of this size fit in memory; ask for fewer")
    return sample, float(np.mean(labels[labels != UNKNOWN] == TORNADIC))


def permutation_importance(
    model: Model,
    storms: xr.Dataset,
    by: Literal["field", "height"] = "field",
    *,
    multi_pass: bool = True,
    scans: int | None = None,
    draws: int = 1000,
    seed: int = 0,
    progress: Progress = silent,
) -> xr.Dataset:
    """Rank the predictors by how far the AUC falls when each is shuffled among the storms.

    A single pass shuffles one predictor at a time, so two that carry the same information both look
    unimportant. The multi-pass test leaves the most important one shuffled, finds the most
    important of the rest, and so on.

    Parameters
    ----------
    model : Model
        The model to test.
    storms : xarray.Dataset
        Storms with a `label`. Those without one, or without a forecast, are left out.
    by : {"field", "height"}
        Whether a predictor is one whole field, or all the gridded fields at one height or tilt.
    multi_pass : bool
        Whether to go on after the single pass.
    scans : int, optional
        The most scans to use. The default is 1,000, or as many as fit in 200 MB. They are from as
        many tracks as possible, and up to half had the event. What is shuffled into them is drawn
        so as to have the whole store's rate of the event.
    draws : int
        The number of resamples of whole tracks, from 1 to 10,000.
    seed : int
        Seeds the sample, the shuffles and the resamples.
    progress : callable
        Called with the shuffles done and the shuffles in all. It cancels by raising.

    Returns
    -------
    xarray.Dataset
        `auc` is the skill with nothing shuffled. Over `predictor`, `single_pass` is the AUC with
        that one shuffled, and `importance` is its fall from `auc`. `multi_pass` is the AUC with that
        one and all of lower `rank` shuffled; the most important has rank 1. Each `*_band` is a 95%
        interval, which is NaN if there is only one track.

    Raises
    ------
    HookechoError
        If an argument is out of range, either outcome is missing, or there are no heights to rank.

    References
    ----------
    Breiman (2001), Random forests. Lakshmanan et al. (2015), Which polarimetric variables are
    important for weather/no-weather discrimination?

    Examples
    --------
    >>> from hookecho import core, data
    >>> storms = data.simulate_storms(2000, seed=1)
    >>> found = core.permutation_importance(data.teaching_model(), storms, scans=20, draws=10)
    >>> found.sizes["predictor"]
    9
    """
    scans = usual_scans(model) if scans is None else scans
    if by not in ("field", "height"):
        raise HookechoError(f"can't shuffle by {by!r}; choose field or height")
    if by == "height" and not model.spec.radar.vertical:
        raise HookechoError("the model's fields have no heights; shuffle by field")
    if not 1 <= draws <= MOST_DRAWS:
        raise HookechoError(f"draws must be from 1 to {MOST_DRAWS:,}, not {draws:,}")
    if scans < 4 or seed < 0:
        raise HookechoError("scans must be 4 or more, and the seed 0 or more")
    sample, base_rate = _sample(model, as_batch(storms), scans, seed)
    shuffler = Shuffler(model, sample, by, base_rate, seed)
    score = _Scorer(shuffler.storms, draws, seed)
    groups = shuffler.groups
    total = len(groups) * (len(groups) + 1) // 2 if multi_pass else len(groups)

    intact = score(shuffler.logit([]))
    chosen: list[int] = []
    passes: list[dict[int, np.ndarray]] = []
    for _ in groups if multi_pass else groups[:1]:
        passes.append({})
        for k in sorted({*range(len(groups))} - {*chosen}):
            passes[-1][k] = score(shuffler.logit([*chosen, k]))
            progress(sum(map(len, passes)), total)
        chosen.append(min(passes[-1], key=lambda k: passes[-1][k][0]))

    single = np.array(list(passes[0].values()))
    scores = {"auc": intact, "single_pass": single, "importance": intact - single}
    result = xr.Dataset(
        coords={
            "predictor": [group.name for group in groups],
            "title": ("predictor", [group.title for group in groups]),
            "bound": [0.025, 0.975],
        }
    )
    if multi_pass:
        ranks = np.argsort(chosen)
        result["rank"] = "predictor", ranks + 1
        scores["multi_pass"] = np.array([passes[rank][k] for k, rank in enumerate(ranks)])
    for name, values in scores.items():
        dims = ("predictor",)[: values.ndim - 1]
        result[name] = dims, values[..., 0]
        result[f"{name}_band"] = (*dims, "bound"), score.band(values)
    about = {"by": by, "scans": len(score.label), "tracks": score.tracks, "draws": draws}
    about |= {"seed": seed, "trained_on": int(model.has_seen(shuffler.storms).sum())}
    forecasts = {"probability": score.label, "sounding_used": shuffler.has_sounding}
    return result.assign_attrs(model.provenance(sample, "permutation", forecasts) | about)
