"""Training from start to finish: splitting, fitting, calibrating and scoring."""

import hashlib
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
import xarray as xr

from hookecho.core.dataset.conform import conform
from hookecho.core.dataset.schema import scan_marks
from hookecho.core.model.inputs import LEAST_OBSERVED, model_window
from hookecho.core.model.native import NativeModel
from hookecho.core.model.spec import Spec
from hookecho.core.support.blocks import Progress, silent
from hookecho.core.support.errors import HookechoError
from hookecho.core.training import assess
from hookecho.core.training.checkpoint import Run
from hookecho.core.training.describe import (
    describe,
    has_sounding,
    require_usable_fields,
    unused_variables,
)
from hookecho.core.training.epochs import start_run, train_epoch
from hookecho.core.training.recipe import Recipe
from hookecho.core.training.splits import Splits, split


def _device(name: str | None) -> torch.device:
    try:
        device = torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))
    except RuntimeError as error:
        raise HookechoError(f"there is no device {name!r}; use 'cpu' or 'cuda'") from error
    if device.type == "cuda" and not torch.cuda.is_available():
        raise HookechoError("PyTorch finds no CUDA device here; train on the cpu")
    return device


def splits_of(storms: xr.Dataset, recipe: Recipe) -> Splits:
    """Return the splits that `train` makes of a conformed store.

    They leave out the scans that are known to be unusable before any gridded field is read.
    """
    usable = np.ones(storms.sizes["storm"], bool)
    if not recipe.withhold_sounding:
        sounded = has_sounding(storms)
        usable = sounded if sounded.any() else usable
    if "observed" in storms:
        usable &= ~(storms["observed"].values < LEAST_OBSERVED)
    return split(storms, recipe, usable)


def _job(spec: Spec, recipe: Recipe, storms: xr.Dataset) -> str:
    """Return the text by which a checkpoint is known to belong to this run."""
    settings = spec.model_dump_json(exclude={"name"}) + recipe.model_dump_json()
    scans = "".join(storms["storm"].values).encode() + storms["label"].values.tobytes()
    return hashlib.sha256(settings.encode() + scans).hexdigest()


def _best_epoch(run: Run) -> int:
    return int(np.argmin([epoch["validation_loss"] for epoch in run.history]))


def _finished(run: Run, recipe: Recipe) -> bool:
    done = len(run.history)
    return done >= recipe.epochs or (done > 0 and done - 1 - _best_epoch(run) >= recipe.patience)


def _validate(run: Run, spec: Spec, storms: xr.Dataset, scans: assess.Sample, loss: float) -> None:
    """Add the epoch that has just ended to the history, and keep its weights if it is the best."""
    weights = {name: weight.clone() for name, weight in run.network.state_dict().items()}
    logit, scans = assess.observed_logits(NativeModel.from_weights(spec, weights), storms, scans)
    scores = {"epoch": len(run.history) + 1, "training_loss": loss}
    run.history.append(scores | assess.validation_scores(logit[0], scans))
    if _best_epoch(run) == len(run.history) - 1:
        run.best = weights


def _calibrated_and_scored(
    model: NativeModel, storms: xr.Dataset, splits: Splits, recipe: Recipe
) -> NativeModel:
    labels = storms["label"].values
    radar_only = model.spec.sounding is not None and model.spec.sounding_optional
    if recipe.calibrate:
        scans = assess.sample(labels, splits.validation, 4 * recipe.check_size)
        fitted = assess.calibration(*assess.observed_logits(model, storms, scans, radar_only))
        model = model.revised(output=fitted.model_copy(update={"event": model.spec.output.event}))
    if len(np.unique(labels[splits.test])) == 2:
        scans = assess.sample(labels, splits.test, 4 * recipe.check_size)
        scores = assess.held_out_scores(*assess.observed_logits(model, storms, scans, radar_only))
        model = model.revised(scores=scores)
    return model


def train(
    storms: xr.Dataset,
    recipe: Recipe | None = None,
    *,
    name: str = "trained network",
    checkpoint: Path | None = None,
    device: str | None = None,
    progress: Progress = silent,
    on_epoch: Callable[[dict[str, float]], None] = lambda scores: None,
) -> NativeModel:
    """Fit, calibrate and score the paper's network, reading the store a few batches at a time.

    The network takes every field of the store. It is two-dimensional if they have no vertical axis,
    and has a second branch if there are soundings. Scans too poorly observed for a forecast are
    left out. Scans whose `split` is "test", as in TorNet, are the test set. PyTorch's global random
    generator is neither used nor changed.

    Parameters
    ----------
    storms : xarray.Dataset
        Storms whose `label` is 1 for the event, 0 for none, or -1 if unknown.
    recipe : Recipe, optional
        The settings. The defaults are the paper's.
    name : str
        The model's name, for pages and results.
    checkpoint : pathlib.Path, optional
        A file in which the run is saved after every epoch. If it exists, the run resumes from it.
    device : str, optional
        "cpu" or "cuda". The default is CUDA where there is one.
    progress : callable
        Called with the number of steps taken and the most that there can be. It cancels by raising.
    on_epoch : callable
        Called after each epoch with its number, its losses and its validation AUC.

    Returns
    -------
    Model
        The model of the best epoch. `spec.training` records the run, `spec.scores` has its skill on
        the test storms, and `save(folder)` writes it.

    Raises
    ------
    HookechoError
        If a field can't be used, a scan has an impossible value, there are too few labelled tracks,
        or the checkpoint belongs to another run.

    References
    ----------
    McGovern, Lagerquist and Gagne (2020), "Using machine learning and model interpretation and
    visualization techniques to gain physical insights in atmospheric science".

    Examples
    --------
    >>> wind = np.random.default_rng(0).normal(size=(60, 8, 8))
    >>> storms = xr.Dataset({"u10": (("storm", "y", "x"), wind, {"units": "m/s"})})
    >>> storms["label"] = storms["u10"].mean(["y", "x"]) > 0
    >>> train(storms, Recipe(epochs=1, epoch_size=16, event="a gust")).spec.output.event
    'a gust'
    """
    recipe = recipe or Recipe()
    target = _device(device)
    storms = conform(storms)
    require_usable_fields(storms)
    splits = splits_of(storms, recipe)
    spec = describe(storms, splits.training, has_sounding(storms), recipe, name)
    storms = model_window(spec, storms)
    validation = assess.sample(storms["label"].values, splits.validation, recipe.check_size)

    run = start_run(spec, recipe, _job(spec, recipe, storms), target)
    if checkpoint and Path(checkpoint).exists():
        run.resume(Path(checkpoint))
    while not _finished(run, recipe):
        loss = train_epoch(run, spec, storms, splits.training, recipe, progress)
        _validate(run, spec, storms, validation, loss)
        if checkpoint:
            run.save(Path(checkpoint))
        on_epoch(run.history[-1])

    marks = np.unique(scan_marks(storms)[splits.training])
    model = NativeModel.from_weights(spec, run.best, marks)
    record = {
        "recipe": recipe.model_dump(mode="json"),
        "data": str(storms.attrs.get("source", "unnamed storms")),
        "split": splits.method,
        "scans": {part: len(getattr(splits, part)) for part in ("training", "validation", "test")},
        "device": target.type,
        "best_epoch": _best_epoch(run) + 1,
        "history": run.history,
    }
    if unused := unused_variables(storms, spec):
        record["unused"] = unused
    return _calibrated_and_scored(model, storms, splits, recipe).revised(training=record)
