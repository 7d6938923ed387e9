"""Validation, calibration and scores, on samples that keep every rare tornado they can."""

from typing import NamedTuple

import numpy as np
import torch
import xarray as xr
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, log_loss, roc_auc_score

from hookecho.core.model.inputs import Batch, over_batches
from hookecho.core.model.model import Model
from hookecho.core.model.spec import Output


class Sample(NamedTuple):
    """Scans, each weighted by the number of its class that it stands for."""

    rows: np.ndarray
    label: np.ndarray
    weight: np.ndarray


def sample(labels: np.ndarray, rows: np.ndarray, most: int) -> Sample:
    """At most `most` of each class among `rows`."""
    rng = np.random.default_rng(0)
    classes = [rows[labels[rows] == label] for label in (0, 1)]
    kept = [rng.permutation(members)[:most] for members in classes]
    stands_for = np.array([len(a) / len(b) for a, b in zip(classes, kept, strict=True)])
    chosen = np.sort(np.concatenate(kept))
    label = labels[chosen].astype(int)
    return Sample(chosen, label, stands_for[label])


def logits(model: Model, storms: xr.Dataset, scans: Sample, radar_only: bool = False) -> np.ndarray:
    """Logits as (use, scan): with the sounding and then, if `radar_only`, without it."""
    result = np.empty((1 + radar_only, len(scans.rows)))

    def work(rows: slice, batch: Batch) -> None:
        result[0, rows] = model.engine.logit(batch.tensors).numpy()
        if radar_only:
            radar, sounding = batch.tensors
            result[1, rows] = model.engine.logit([radar, torch.zeros_like(sounding)]).numpy()

    over_batches(model.spec, storms.isel(storm=scans.rows), work)
    return result


def validation_scores(logit: np.ndarray, scans: Sample) -> dict[str, float]:
    """The loss gives both classes equal weight, as the training batches do."""
    balance = 1 / np.bincount(scans.label)[scans.label]
    return {
        "validation_loss": float(log_loss(scans.label, expit(logit), sample_weight=balance)),
        "validation_auc": float(roc_auc_score(scans.label, logit)),
    }


def calibration(logit: np.ndarray, scans: Sample) -> Output:
    """The affine map of the logit that best fits the outcomes, over all the uses in `logit`."""
    label, weight = (np.tile(values, len(logit)) for values in (scans.label, scans.weight))
    fit = LogisticRegression().fit(logit.reshape(-1, 1), label, sample_weight=weight)
    return Output(slope=float(fit.coef_[0, 0]), intercept=float(fit.intercept_[0]))


def held_out_scores(logit: np.ndarray, scans: Sample) -> dict[str, float]:
    """Scores at the real frequency of tornadoes."""
    scores = {"base_rate": float(np.average(scans.label, weights=scans.weight))}
    for prefix, values in zip(("", "radar_only_"), logit, strict=False):
        scores[f"{prefix}auc"] = float(roc_auc_score(scans.label, values))
        brier = brier_score_loss(scans.label, expit(values), sample_weight=scans.weight)
        scores[f"{prefix}brier"] = float(brier)
    return scores
