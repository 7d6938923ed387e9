"""Validation, calibration and scores, on samples that keep as many of the rare events as they can."""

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
from hookecho.core.support.errors import HookechoError


class Sample(NamedTuple):
    """Scans, each weighted by the number of its class that it stands for."""

    rows: np.ndarray
    label: np.ndarray
    weight: np.ndarray


def sample(labels: np.ndarray, rows: np.ndarray, most: int) -> Sample:
    """Return at most `most` of each class among `rows`."""
    rng = np.random.default_rng(0)
    classes = [rows[labels[rows] == label] for label in (0, 1)]
    kept = [rng.permutation(members)[:most] for members in classes]
    stands_for = np.array([len(a) / len(b) for a, b in zip(classes, kept, strict=True)])
    chosen = np.sort(np.concatenate(kept))
    label = labels[chosen].astype(int)
    return Sample(chosen, label, stands_for[label])


def _logits(
    model: Model, storms: xr.Dataset, scans: Sample, radar_only: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return `logits`, and whether each scan was observed well enough for a forecast."""
    result = np.empty((2 if radar_only else 1, len(scans.rows)))
    readable = np.empty(len(scans.rows), bool)

    def work(rows: slice, batch: Batch) -> None:
        readable[rows] = batch.readable
        result[0, rows] = model.engine.logit(batch.tensors).numpy()
        if radar_only:
            radar, sounding = batch.tensors
            result[1, rows] = model.engine.logit([radar, torch.zeros_like(sounding)]).numpy()

    over_batches(model.spec, storms.isel(storm=scans.rows), work)
    return result, readable


def logits(model: Model, storms: xr.Dataset, scans: Sample, radar_only: bool = False) -> np.ndarray:
    """Return logits as (use, scan): with the sounding and then, if `radar_only`, without it."""
    return _logits(model, storms, scans, radar_only)[0]


def observed_logits(
    model: Model, storms: xr.Dataset, scans: Sample, radar_only: bool = False
) -> tuple[np.ndarray, Sample]:
    """Return `logits` and their sample, without the scans that are too poorly observed."""
    logit, readable = _logits(model, storms, scans, radar_only)
    kept = Sample(*(values[readable] for values in scans))
    if lost := set(scans.label) - set(kept.label):
        raise HookechoError(
            f"every held-out scan with label {min(lost)} is mostly missing (NaN); store a number "
            "where there is nothing, or add storms"
        )
    if np.isnan(logit[:, readable]).any():
        raise HookechoError("training diverged; lower the learning rate")
    return logit[:, readable], kept


def validation_scores(logit: np.ndarray, scans: Sample) -> dict[str, float]:
    """Return the AUC, and a loss that weights both classes equally, as the training batches do."""
    balance = 1 / np.bincount(scans.label)[scans.label]
    return {
        "validation_loss": float(log_loss(scans.label, expit(logit), sample_weight=balance)),
        "validation_auc": float(roc_auc_score(scans.label, logit)),
    }


def calibration(logit: np.ndarray, scans: Sample) -> Output:
    """Return the affine map of the logit that best fits the outcomes, over all the uses in `logit`."""
    label = np.tile(scans.label, len(logit))
    weight = np.tile(scans.weight, len(logit))
    fit = LogisticRegression().fit(logit.reshape(-1, 1), label, sample_weight=weight)
    return Output(slope=float(fit.coef_[0, 0]), intercept=float(fit.intercept_[0]))


def held_out_scores(logit: np.ndarray, scans: Sample) -> dict[str, float]:
    """Return the AUC and the Brier score of each use, at the real frequency of the event."""
    scores = {"base_rate": float(np.average(scans.label, weights=scans.weight))}
    for prefix, values in zip(("", "radar_only_"), logit, strict=False):
        scores[f"{prefix}auc"] = float(roc_auc_score(scans.label, values))
        brier = brier_score_loss(scans.label, expit(values), sample_weight=scans.weight)
        scores[f"{prefix}brier"] = float(brier)
    return scores
