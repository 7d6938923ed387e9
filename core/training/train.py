"""The training loop."""

import hashlib
import math
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import torch
import xarray as xr
from torch.nn import functional

from hookecho.core.dataset.schema import scan_marks
from hookecho.core.model.inputs import LEAST_OBSERVED, model_window, read_batch
from hookecho.core.model.native import NativeModel
from hookecho.core.model.network import TornadoNet
from hookecho.core.model.spec import Spec
from hookecho.core.support.blocks import Progress, silent, spans
from hookecho.core.support.errors import HookechoError
from hookecho.core.training import assess
from hookecho.core.training.augment import VERSIONS, augmented
from hookecho.core.training.checkpoint import Run
from hookecho.core.training.describe import describe, has_sounding
from hookecho.core.training.recipe import Recipe
from hookecho.core.training.splits import split

_BATCHES_A_READ = 8


def _examples(
    spec: Spec, storms: xr.Dataset, rows: np.ndarray, recipe: Recipe, rng: np.random.Generator
) -> Iterator[tuple[list[torch.Tensor], torch.Tensor]]:
    """One epoch's batches: half tornadic, augmented, and some without their sounding."""
    labels = storms["label"].values
    wanted = np.arange(_steps(recipe) * recipe.batch_size) % 2
    drawn = np.where(wanted, *(rng.choice(rows[labels[rows] == k], len(wanted)) for k in (1, 0)))
    no_echo = torch.from_numpy(spec.radar.standardise(np.zeros(1, np.float32)))
    for block in spans(len(drawn), _BATCHES_A_READ * recipe.batch_size):
        batch = read_batch(spec, storms, drawn[block])
        for k, image in enumerate(batch.tensors[0] if recipe.augment else ()):
            batch.tensors[0][k] = augmented(image, int(rng.integers(VERSIONS)), no_echo, rng)
        for sounding in batch.tensors[1:]:
            sounding[torch.from_numpy(rng.random(len(sounding)) < recipe.withhold_sounding)] = 0
        target = torch.from_numpy(wanted[block]).float()
        for part in spans(len(target), recipe.batch_size):
            yield batch.part(part).tensors, target[part]


def _steps(recipe: Recipe) -> int:
    return math.ceil(recipe.epoch_size / recipe.batch_size)


def _start(spec: Spec, recipe: Recipe, job: str, device: torch.device) -> Run:
    torch.manual_seed(recipe.seed)
    network = TornadoNet(spec)
    network.branches[0].to(memory_format=torch.channels_last_3d)  # type: ignore[call-overload]
    network.to(device)
    return Run(
        job, network, torch.optim.Adam(network.parameters(), recipe.learning_rate, fused=True)
    )


def _epoch(
    run: Run, spec: Spec, storms: xr.Dataset, rows: np.ndarray, recipe: Recipe, progress: Progress
) -> float:
    """Train for one epoch, whose random numbers depend only on the seed and its number."""
    rng = np.random.default_rng([recipe.seed, len(run.history)])
    torch.manual_seed(int(rng.integers(2**62)))
    kernels = [weight for weight in run.network.parameters() if weight.ndim > 2]
    device, total, losses = kernels[0].device, recipe.epochs * _steps(recipe), []
    examples = _examples(spec, storms, rows, recipe, rng)
    for step, (inputs, target) in enumerate(examples, len(run.history) * _steps(recipe)):
        if recipe.anneal:
            rate = recipe.learning_rate * (1 + math.cos(math.pi * step / total)) / 2
            run.optimiser.param_groups[0]["lr"] = rate
        inputs[0] = inputs[0].contiguous(memory_format=torch.channels_last_3d)
        logit = run.network(*(tensor.to(device) for tensor in inputs))
        loss = functional.binary_cross_entropy_with_logits(logit, target.to(device))
        run.optimiser.zero_grad()
        (loss + recipe.l2 * sum(kernel.square().sum() for kernel in kernels)).backward()
        run.optimiser.step()
        losses.append(loss.detach())
        progress(step + 1, total)
    mean = torch.stack(losses).mean().item()
    if not math.isfinite(mean):
        raise HookechoError("training diverged; lower the learning rate")
    return mean


def _best_epoch(run: Run) -> int:
    return int(np.argmin([epoch["validation_loss"] for epoch in run.history]))


def _finished(run: Run, recipe: Recipe) -> bool:
    done = len(run.history)
    return done >= recipe.epochs or (done > 0 and done - 1 - _best_epoch(run) >= recipe.patience)


def train(
    storms: xr.Dataset,
    recipe: Recipe | None = None,
    *,
    name: str = "tornado network",
    checkpoint: Path | None = None,
    device: str | None = None,
    progress: Progress = silent,
    on_epoch: Callable[[dict[str, float]], None] = lambda scores: None,
) -> NativeModel:
    """Fit, calibrate and score the paper's network, reading the store a few batches at a time.

    With `checkpoint`, the run is saved there after every epoch and taken up from there if the file
    exists. `device` defaults to CUDA where there is one.
    """
    recipe = recipe or Recipe()
    target = torch.device(device or ("cuda" if torch.cuda.is_available() else "cpu"))
    if target.type == "cuda" and not torch.cuda.is_available():
        raise HookechoError("PyTorch finds no CUDA device here; train on the cpu")
    sounded = has_sounding(storms)
    observed = storms["observed"].values >= LEAST_OBSERVED if "observed" in storms else True
    needs_sounding = sounded.any() and not recipe.withhold_sounding
    splits = split(storms, recipe, (sounded | (not needs_sounding)) & observed)
    spec = describe(storms, splits.training, sounded, recipe, name)
    storms = model_window(spec, storms)
    labels = storms["label"].values
    validation = assess.sample(labels, splits.validation, recipe.check_size)

    settings = spec.model_dump_json(exclude={"name"}) + recipe.model_dump_json()
    scans = "".join(map(str, storms["storm"].values)).encode() + labels.tobytes()
    job = hashlib.sha256(settings.encode() + scans).hexdigest()
    with torch.random.fork_rng([target] if target.type == "cuda" else []):
        run = _start(spec, recipe, job, target)
        if checkpoint and checkpoint.exists():
            run.resume(checkpoint)
        while not _finished(run, recipe):
            loss = _epoch(run, spec, storms, splits.training, recipe, progress)
            logit = assess.logits(NativeModel(spec, run.network), storms, validation)[0]
            scores = {"epoch": len(run.history) + 1, "training_loss": loss}
            run.history.append(scores | assess.validation_scores(logit, validation))
            if _best_epoch(run) == len(run.history) - 1:
                run.best = {key: value.clone() for key, value in run.network.state_dict().items()}
            if checkpoint:
                run.save(checkpoint)
            on_epoch(run.history[-1])

    marks = np.unique(scan_marks(storms)[splits.training])
    model = NativeModel.from_weights(spec, run.best, marks)
    radar_only = spec.sounding is not None and spec.sounding_optional
    if recipe.calibrate:
        fitted = assess.sample(labels, splits.validation, 4 * recipe.check_size)
        logit = assess.logits(model, storms, fitted, radar_only)
        model = model.revised(output=assess.calibration(logit, fitted))
    scores = {}
    if len(splits.test):
        test = assess.sample(labels, splits.test, 4 * recipe.check_size)
        scores = assess.held_out_scores(assess.logits(model, storms, test, radar_only), test)
    record = {
        "recipe": recipe.model_dump(mode="json"),
        "data": str(storms.attrs.get("source", "unnamed storms")),
        "split": splits.method,
        "scans": {part: len(getattr(splits, part)) for part in ("training", "validation", "test")},
        "device": target.type,
        "best_epoch": _best_epoch(run) + 1,
        "history": run.history,
    }
    return model.revised(training=record, scores=scores)
