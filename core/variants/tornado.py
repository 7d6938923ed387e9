"""The task of a model of storms: its own recipe, trained again on other tracks and other windows.

Study files call this task "tornado", but the model may take any fields and forecast any event.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
import xarray as xr
from sklearn.metrics import roc_auc_score

from hookecho.core.dataset.conform import conform
from hookecho.core.dataset.fields import grid_axes
from hookecho.core.dataset.schema import is_radar_volume, is_simulated
from hookecho.core.explain.method import baselines
from hookecho.core.model.inputs import CACHE_BLOCK, model_window, read_batch
from hookecho.core.model.model import Model
from hookecho.core.model.spec import Spec
from hookecho.core.support.errors import HookechoError
from hookecho.core.support.fingerprint import fingerprint
from hookecho.core.training import assess
from hookecho.core.training.describe import unused_variables
from hookecho.core.training.recipe import Recipe
from hookecho.core.training.splits import Splits
from hookecho.core.training.train import splits_of, train
from hookecho.core.variants.learners import mean_attribution
from hookecho.core.variants.study import COMPASS, Skill, Study, Variant, sampling_variants

_SIDES = {"N": "left", "S": "right", "E": "ahead", "W": "behind"}


@dataclass(frozen=True, eq=False)
class Archive:
    """The storms that all the members share."""

    storms: xr.Dataset

    @property
    def shape(self) -> list[int]:
        """The number of rows and of columns."""
        return [self.storms.sizes[axis] for axis in grid_axes(self.storms)[-2:]]

    @cached_property
    def _key(self) -> str:
        return fingerprint(self.storms)

    def __dask_tokenize__(self) -> str:
        return self._key


@dataclass(frozen=True)
class TornadoTask:
    """One model to train: by a recipe, on the rows `y` and the columns `x` of the store."""

    archive: Archive
    recipe: Recipe
    y: range
    x: range
    trained: Model | None = None
    """The original is the user's own model, not a copy trained again."""
    methods: Sequence[str] = ("saliency",)
    described: int = 1024
    """Training scans, half of them with the event, that describe a model."""

    @property
    def storms(self) -> xr.Dataset:
        """The storms, cut to this task's window."""
        storms = self.archive.storms
        cuts = [slice(span.start, span.stop) for span in (self.y, self.x)]
        return storms.isel(dict(zip(grid_axes(storms)[-2:], cuts, strict=True)))

    @property
    def splits(self) -> Splits:
        """The splits with every training track, so that the same scans describe all the members."""
        return splits_of(
            self.archive.storms, self.recipe.model_copy(update={"training_share": 1.0})
        )

    def within(self, span: range, size: int) -> range:
        """Return some rows or columns, cut off at the edges of a store that has `size` of them."""
        return range(max(span.start, 0), min(span.stop, size))

    def fit(self) -> Model:
        """Train a new model."""
        return train(self.storms, self.recipe)

    def placed(self, description: xr.DataArray) -> xr.DataArray:
        """Return a description of this task's window on the store's coordinates."""
        return description


def fit(task: TornadoTask) -> Model:
    """Train the task's model, unless it is the user's own."""
    return task.trained or task.fit()


def describe(model: Model, task: TornadoTask) -> xr.DataArray:
    """The gridded fields' mean absolute attribution, on the store's coordinates."""
    storms = model_window(model.spec, task.storms)
    spec = model.spec.on_grid_of(storms)
    scans = assess.sample(storms["label"].values, task.splits.training, task.described // 2)
    batch = read_batch(spec, storms, scans.rows)
    if not batch.readable.any():
        raise HookechoError(
            "no storm that describes the model is observed enough; raise `described`"
        )
    inputs = [tensor[torch.from_numpy(batch.readable)] for tensor in batch.tensors]
    nothing = baselines(spec, "no-echo")
    maps = [mean_attribution(model.engine, inputs, nothing, m, CACHE_BLOCK) for m in task.methods]
    coords = {"attribution": list(task.methods), "field": spec.radar.names}
    axes = {axis: storms.variables[axis] for axis in spec.radar.axes}
    return task.placed(xr.DataArray(maps, coords | axes, [*coords, *axes]))


def score(model: Model, task: TornadoTask) -> Skill:
    """AUC on the test period, against a forecast that never changes."""
    storms = model_window(model.spec, task.storms)
    splits = task.splits
    held_out = splits.test if len(splits.test) else splits.validation
    scans = assess.sample(storms["label"].values, held_out, task.recipe.check_size)
    logits, scans = assess.observed_logits(model, storms, scans)
    return Skill(float(roc_auc_score(scans.label, logits[0])), 0.5)


def in_store(spec: Spec, storms: xr.Dataset) -> tuple[Archive, range, range]:
    """The storms at only the model's levels and spacing, and its window's rows and columns there."""
    if not spec.sounding:
        storms = storms.drop_dims("level", errors="ignore")
    window = model_window(spec, storms)
    horizontal = list(spec.radar.axes)[-2:]
    levels = window.indexes.keys() - {"storm", *horizontal}
    storms = storms.sel({axis: window.indexes[axis] for axis in levels})
    spans = []
    for axis in horizontal:
        cells = storms.indexes[axis].get_indexer(window.indexes[axis])
        step = int(cells[1] - cells[0]) if len(cells) > 1 else 1
        if step < 1 or (np.diff(cells) != step).any():
            raise HookechoError(
                f"the model's {axis} is not evenly spaced among the store's; "
                "use the store that it was trained on"
            )
        first, offset = divmod(int(cells[0]), step)
        storms = storms.isel({axis: slice(offset, None, step)})
        spans.append(range(first, first + len(cells)))
    return Archive(storms), spans[0], spans[1]


def _changed(
    task: TornadoTask, seed: int, move: tuple[int, int] = (0, 0), grow: int = 0, share: float = 1.0
) -> TornadoTask:
    """A task to train afresh, with its window moved or grown by whole cells, or on fewer tracks."""
    spans = []
    for span, by, size in zip((task.y, task.x), move, task.archive.shape, strict=True):
        spans.append(task.within(range(span.start + by - grow, span.stop + by + grow), size))
        if min(spans[-1].stop, size) - max(spans[-1].start, 0) < 2:
            raise HookechoError("a variant's window is under 2 cells wide; lower margin or shift")
    y, x = spans
    recipe = task.recipe
    changes = {"seed": recipe.seed + seed, "training_share": share * recipe.training_share}
    return replace(task, recipe=recipe.model_copy(update=changes), trained=None, y=y, x=x)


def _move_name(spec: Spec, point: str, move: tuple[int, int]) -> str:
    """Radar storms are turned to move along x, so their sides have names. Other grids' don't."""
    if is_radar_volume(spec.radar.names, spec.radar.axes):
        return "-".join(_SIDES[letter] for letter in reversed(point))
    axes = list(spec.radar.axes)[-2:]
    return ", ".join(f"{axis} {by:+d}" for axis, by in zip(axes, move, strict=True) if by)


def stored_recipe(spec: Spec) -> Recipe:
    """Return the recipe that trains a model from `train` again."""
    if "recipe" not in spec.training:
        raise HookechoError(
            f"{spec.name} has no training recipe to repeat; "
            "variants need a model from `hookecho train`"
        )
    # A stored recipe that doesn't mention the observation step was followed without it.
    return Recipe.model_validate({"observe": False} | spec.training["recipe"])


def recipe_task(
    model: Model, storms: xr.Dataset, methods: Sequence[str], described: int
) -> TornadoTask:
    """Return the task of a model from `train`. Its windows are cut off at the store's edge."""
    spec = model.spec
    recipe = stored_recipe(spec).model_copy(update={"event": spec.output.event})
    storms = conform(storms)
    archive, y, x = in_store(spec, storms.drop_vars(unused_variables(storms, spec)))
    return TornadoTask(archive, recipe, y, x, model, tuple(methods), described)


def study_of(
    task: TornadoTask, model: Model, draws: int, share: float, margin: int, shift: int
) -> Study:
    """Sampling variants, a size variant and eight location variants of a model's task."""
    spec = model.spec
    storms = task.archive.storms
    variants = sampling_variants(lambda seed: _changed(task, seed, share=share), draws)
    if margin:
        spans = zip((task.y, task.x), task.archive.shape, strict=True)
        has_room = all(margin <= span.start and span.stop + margin <= size for span, size in spans)
        resized = _changed(task, 100, grow=margin if has_room else -margin)
        variants.append(Variant("size", f"{len(resized.y)} by {len(resized.x)}", resized))
    for seed, (point, (dy, dx)) in enumerate(COMPASS.items() if shift else (), 101):
        move = (dy * shift, dx * shift)
        name = _move_name(spec, point, move)
        variants.append(Variant("location", name, _changed(task, seed, move)))
    splits = task.splits
    event = spec.output.event
    attrs = {
        "task": "tornado",
        "event": event,
        "model": spec.name,
        "model_hash": model.hash,
        "simulated": int(is_simulated(storms)),
        "source": str(storms.attrs.get("source", "")),
        "training_samples": len(splits.training),
        "validation_samples": len(splits.test) or len(splits.validation),
    }
    title = f"{event[:1].upper()}{event[1:]}, {spec.name}"
    return Study(title, task, fit, describe, score, variants, attrs)
