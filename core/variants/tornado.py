"""The tornado task: a model's own recipe, trained again on other tracks and other windows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import xarray as xr
from sklearn.metrics import roc_auc_score

from hookecho.core.dataset.fields import RADAR_FIELDS
from hookecho.core.dataset.schema import is_simulated
from hookecho.core.explain.attribution import baselines
from hookecho.core.model.inputs import CACHE_BLOCK, model_window, read_batch
from hookecho.core.model.model import Model
from hookecho.core.support.errors import HookechoError
from hookecho.core.support.fingerprint import fingerprint
from hookecho.core.training import assess
from hookecho.core.training.recipe import Recipe
from hookecho.core.training.splits import Splits, split
from hookecho.core.training.train import train
from hookecho.core.variants.learners import mean_attribution
from hookecho.core.variants.study import COMPASS, Skill, Study, Variant, sampling_variants

_SIDES = {"N": "left", "S": "right", "E": "ahead", "W": "behind"}


@dataclass(frozen=True, eq=False)
class Archive:
    """The storms that all the members share."""

    storms: xr.Dataset

    @cached_property
    def _key(self) -> str:
        return fingerprint(self.storms)

    def __dask_tokenize__(self) -> str:
        return self._key


@dataclass(frozen=True)
class TornadoTask:
    archive: Archive
    recipe: Recipe
    y: range
    x: range
    """The window's rows and columns in the store."""
    trained: Model | None = None
    """The original is the user's own model, not a copy trained again."""
    methods: Sequence[str] = ("saliency",)
    described: int = 1024
    """Training scans, half of them tornadic, that describe a model."""

    @property
    def storms(self) -> xr.Dataset:
        cut = {"y": slice(self.y.start, self.y.stop), "x": slice(self.x.start, self.x.stop)}
        return self.archive.storms.isel(cut)

    @property
    def splits(self) -> Splits:
        """With every training track, so that the same scans describe all the members."""
        return split(self.archive.storms, self.recipe.model_copy(update={"training_share": 1.0}))


def fit(task: TornadoTask) -> Model:
    return task.trained or train(task.storms, task.recipe)


def describe(model: Model, task: TornadoTask) -> xr.DataArray:
    """The radar's mean absolute attribution, by field and height, in storm coordinates."""
    spec, storms = model.spec, model_window(model.spec, task.storms)
    scans = assess.sample(storms["label"].values, task.splits.training, task.described // 2)
    inputs, nothing = read_batch(spec, storms, scans.rows).tensors, baselines(spec, "no-echo")
    maps = [mean_attribution(model.engine, inputs, nothing, m, CACHE_BLOCK) for m in task.methods]
    coords = {"attribution": list(task.methods), "field": spec.radar.names, **spec.radar.axes}
    return xr.DataArray(maps, coords, list(coords))


def score(model: Model, task: TornadoTask) -> Skill:
    """AUC on the test period, against a forecast that never changes."""
    storms, splits = model_window(model.spec, task.storms), task.splits
    held_out = splits.test if len(splits.test) else splits.validation
    scans = assess.sample(storms["label"].values, held_out, task.recipe.check_size)
    return Skill(float(roc_auc_score(scans.label, assess.logits(model, storms, scans)[0])), 0.5)


def tornado_study(
    model: Model,
    storms: xr.Dataset,
    methods: Sequence[str] = ("saliency",),
    draws: int = 10,
    share: float = 0.7,
    margin: int = 4,
    shift: int = 3,
    described: int = 1024,
) -> Study:
    """The size variant is `margin` cells wider on each side or, where the store isn't, narrower.

    A window that a location variant moves past the store's edge is cut off there.
    """
    if "recipe" not in model.spec.training:
        raise HookechoError(
            f"{model.spec.name} has no training recipe to repeat; "
            "variants need a model from `hookecho train`"
        )
    window = model_window(model.spec, storms)
    unused = RADAR_FIELDS.keys() - model.spec.radar.names
    storms = storms.drop_vars(unused, errors="ignore").sel(height=window["height"])
    if not model.spec.sounding:
        storms = storms.drop_dims("level", errors="ignore")
    rows, columns = (storms.indexes[axis].get_indexer(window.indexes[axis]) for axis in ("y", "x"))
    recipe = Recipe.model_validate(model.spec.training["recipe"])
    y, x = range(rows[0], rows[-1] + 1), range(columns[0], columns[-1] + 1)
    task = TornadoTask(Archive(storms), recipe, y, x, model, tuple(methods), described)

    def fresh(seed: int, dy: int = 0, dx: int = 0, grow: int = 0, part: float = 1.0) -> TornadoTask:
        spans = {
            axis: range(max(at.start + by - grow, 0), min(at.stop + by + grow, storms.sizes[axis]))
            for axis, at, by in (("y", y, dy), ("x", x, dx))
        }
        if min(map(len, spans.values())) < 2:
            raise HookechoError("a variant's window is under 2 cells wide; lower margin or shift")
        changes = {"seed": recipe.seed + seed, "training_share": part * recipe.training_share}
        return replace(
            task, recipe=recipe.model_copy(update=changes), trained=None, y=spans["y"], x=spans["x"]
        )

    variants = sampling_variants(lambda seed: fresh(seed, part=share), draws)
    if margin:
        room = min(y.start, x.start, storms.sizes["y"] - y.stop, storms.sizes["x"] - x.stop)
        resized = fresh(100, grow=margin if room >= margin else -margin)
        variants.append(Variant("size", f"{len(resized.y)} by {len(resized.x)}", resized))
    for k, (point, (dy, dx)) in enumerate(COMPASS.items() if shift else ()):
        name = "-".join(_SIDES[letter] for letter in point[::-1])
        variants.append(Variant("location", name, fresh(101 + k, dy * shift, dx * shift)))
    attrs = {
        "task": "tornado",
        "model": model.spec.name,
        "model_hash": model.hash,
        "simulated": int(is_simulated(storms)),
        "source": str(storms.attrs.get("source", "")),
        "training_samples": len(task.splits.training),
        "validation_samples": len(task.splits.test),
    }
    return Study(f"Tornado, {model.spec.name}", task, fit, describe, score, variants, attrs)
