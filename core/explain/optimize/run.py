"""Backward optimisation: the least change to a storm that brings its forecast to a target."""

import threading
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
import xarray as xr

from hookecho.core.dataset.polar import is_measurement, is_polar
from hookecho.core.dataset.schema import UNKNOWN, scan_marks
from hookecho.core.explain.optimize.descent import Predictors, Step, descend
from hookecho.core.explain.optimize.held import movable
from hookecho.core.explain.optimize.physical import COUPLED, PhysicalSounding
from hookecho.core.explain.optimize.seeds import as_variables
from hookecho.core.explain.optimize.seeds import seeded as seeded
from hookecho.core.explain.optimize.settings import Settings, checked_settings
from hookecho.core.explain.optimize.similar import SimilarStorms
from hookecho.core.explain.optimize.storm_like import StormLike
from hookecho.core.model.held import Holding
from hookecho.core.model.inputs import CACHE_BLOCK, model_window, read_input
from hookecho.core.model.model import Model
from hookecho.core.model.spec import Input
from hookecho.core.model.withholding import read_judged, why_unobserved
from hookecho.core.support.blocks import Progress, silent, spans
from hookecho.core.support.errors import HookechoError
from hookecho.core.support.threads import in_threads


def _mask(movable: np.ndarray) -> torch.Tensor | None:
    """Return 1 for each value that may move and 0 for the rest, or None if all of them may."""
    return None if movable.all() else torch.from_numpy(movable.astype(np.float32))


class Optimisation:
    """A run over a few storms. Iterate to take the steps, and ask for `result` at any point.

    A storm that gets no forecast is left as it is. If none gets one, the run is refused, unless it
    is `part_of_more` storms. With `like`, a run is of one storm.
    """

    def __init__(
        self,
        model: Model,
        storms: xr.Dataset,
        settings: Settings,
        like: SimilarStorms | None = None,
        part_of_more: bool = False,
    ) -> None:
        self.like = like
        self.model = model
        self.settings = settings
        self.start = seeded(model, storms, settings)
        spec = model.spec.on_grid_of(self.start)
        batch = read_judged(model, self.start, slice(None))
        if not (batch.readable.any() or part_of_more):
            raise HookechoError(why_unobserved(model, self.start))
        self._seeds = [read_input(source, self.start, slice(None)) for source in spec.inputs]
        self._has_sounding = batch.has_sounding
        self._rows = np.flatnonzero(batch.readable)
        tensors = batch.part(self._rows).tensors
        self._engine = Holding(model.engine, tensors[len(spec.inputs) :])

        self._movable = movable(spec, settings)
        # What was not observed stays so.
        observed = np.isfinite(self._seeds[0][self._rows])
        if is_polar(spec.radar.axes):
            observed = is_measurement(spec.radar.names, self._seeds[0][self._rows])
        self._inputs = [Predictors(spec.radar, tensors[0], _mask(observed & self._movable[0]))]
        if spec.sounding:
            self._inputs.append(self._sounding(spec.sounding, tensors[1]))
        self._history: list[Step] = []
        self._best = [x.now.clone() for x in self._inputs]
        self._best_step = np.zeros(len(self._rows), int)
        self._best_loss = np.full(len(self._rows), np.inf)
        self._storm_like = None
        if like and len(self._rows):
            like.require_grid(spec)
            self._mark = scan_marks(self.start).item()
            ensemble = like.ensemble(like.ranked(tensors[0][0], self._mark))
            self._storm_like = StormLike(self._engine, spec.radar, self._inputs, ensemble)

    def _sounding(self, source: Input, scores: torch.Tensor) -> Predictors:
        used = self._has_sounding[self._rows]
        free = _mask(used[:, None, None] & self._movable[1])
        is_physical = self.settings.physical and PhysicalSounding.applies_to(source)
        if not (is_physical and used.any() and self._movable[1][source.names.index(COUPLED[0])]):
            return Predictors(source, scores, free)
        pressure = self.start["pressure"].values[self._rows[used]].astype(float)
        physical = PhysicalSounding(source, scores.numpy()[used], pressure)

        def constrain(values: np.ndarray) -> None:
            sounded = values[used]
            physical.project(sounded)
            values[used] = sounded

        return Predictors(source, scores, free, constrain)

    def __iter__(self) -> Iterator[Step]:
        if self._storm_like:
            steps = self._storm_like.descend(self.settings)
        elif len(self._rows):
            steps = descend(self._engine, self._inputs, self.settings)
        else:
            nothing = np.empty(0)
            steps = (Step(k, nothing, nothing, False) for k in range(self.settings.steps + 1))
        for step in steps:
            self._history.append(step)
            if step.admissible:
                self._keep_if_best(step)
            yield step

    def _keep_if_best(self, step: Step) -> None:
        """Remember each storm that has its lowest loss yet. The authors keep the last step."""
        better = (step.loss < self._best_loss) | self.settings.authors_descent
        for storm in np.flatnonzero(better):
            self._best_loss[storm] = step.loss[storm]
            self._best_step[storm] = step.number
            for best, x in zip(self._best, self._inputs, strict=True):
                best[storm] = x.now[storm]

    def _fields(self, finished: bool) -> dict[str, xr.Variable]:
        """Return the changed fields, in their own units."""
        fields: dict[str, xr.Variable] = {}
        for k, source in enumerate(self.model.spec.inputs):
            scores = self._best[k] if finished else self._inputs[k].now
            change = (scores - self._inputs[k].start).numpy() * source.column("deviation")
            changed = self._seeds[k][self._rows] + change
            if finished and self.settings.has_exact_bounds:
                # Rounding on the way back from z-scores may have crossed a bound.
                low = source.column("minimum", -np.inf)
                changed = changed.clip(low, source.column("maximum", np.inf))
            values = self._seeds[k].copy()
            values[self._rows] = np.where(self._movable[k], changed, values[self._rows])
            if source.names[0] in self.start:
                fields |= as_variables(source, values, self.start)
        return fields

    def _likeness(self, like: SimilarStorms, finished: bool) -> dict[str, Any]:
        """Return the size of a storm-like change, and the actual storm that is nearest the result."""
        ids = like.storms["storm"].values.astype(str)
        size = np.full(1, np.nan)
        nearest = np.full(1, "", ids.dtype)  # Text of one width can be written a block at a time.
        if self._storm_like:
            size[0] = self._storm_like.lengths[self._best_step[0] if finished else -1]
            scores = self._best[0] if finished else self._inputs[0].now
            nearest[0] = ids[like.ranked(scores[0], self._mark)[0]]
        return {"change_size": ("storm", size), "nearest_storm": ("storm", nearest)}

    def result(self) -> xr.Dataset:
        """Return the storms as they stand or, after the last step, at their lowest loss."""
        count = self.start.sizes["storm"]
        steps_run = len(self._history) - 1
        finished = steps_run == self.settings.steps
        chosen = np.full(count, steps_run)
        if finished:
            chosen[self._rows] = self._best_step
        changed: dict[str, Any] = self._fields(finished)
        changed["label"] = "storm", np.full(count, UNKNOWN, np.int8)
        for name in ("probability", "loss"):
            history = np.full((count, steps_run + 1), np.nan)
            history[self._rows] = np.array([getattr(step, name) for step in self._history]).T
            changed[f"{name}_history"] = ("storm", "step"), history
            changed[name] = "storm", history[np.arange(count), chosen]
        if self.like:
            changed |= self._likeness(self.like, finished)

        result = self.start.assign(changed).assign_coords(
            step=np.arange(steps_run + 1), sounding_used=("storm", self._has_sounding)
        )
        about = self.settings.as_attributes()
        about |= {"optimised": 1, "steps_run": steps_run, "finished": int(finished)}
        if self.like:
            about |= {"like": self.like.name, "like_simulated": int(self.like.is_simulated)}
        return _with_provenance(self.model, result.assign_attrs(about))


def drawn_from(result: xr.Dataset) -> str:
    """Return the words for the storms that a storm-like result's changes were drawn from."""
    name = result.attrs["like"]
    is_unsaid = result.attrs["like_simulated"] and "simulat" not in name
    return f"storms in “{name}”" + (", which are simulated" if is_unsaid else "")


def how_made(result: xr.Dataset) -> str:
    """Return the sentence with which a result's caveat ends."""
    if "like" in result.attrs:
        return f"Optimised, not observed, with changes drawn from the {drawn_from(result)}."
    return "Optimised, not observed."


def _with_provenance(model: Model, result: xr.Dataset) -> xr.Dataset:
    attrs = model.provenance(result, "optimize", result)
    return result.assign_attrs(attrs, caveat=f"{attrs['caveat']} {how_made(result)}".strip())


def optimize_part(
    model: Model,
    storms: xr.Dataset,
    settings: Settings,
    like: SimilarStorms | None = None,
    progress: Progress = silent,
) -> xr.Dataset:
    """Return what `optimize` does for some storms of a store, even if none gets a forecast."""
    window = model_window(model.spec, storms)
    count = window.sizes["storm"]
    if not count:
        raise HookechoError("there are no storms to optimise")
    taken: dict[int, int] = {}
    stop = threading.Event()

    def work(rows: slice) -> xr.Dataset:
        run = Optimisation(model, window.isel(storm=rows), settings, like, part_of_more=True)
        for step in run:
            if stop.is_set():
                break
            taken[rows.start] = step.number * (rows.stop - rows.start)
            progress(sum(list(taken.values())), count * settings.steps)
        return run.result()

    # A step has overheads that a larger block shares, once there are enough storms for two.
    block = 2 * CACHE_BLOCK if count >= 4 * CACHE_BLOCK else CACHE_BLOCK
    results = list(in_threads(work, list(spans(count, 1 if like else block)), stop))
    if len(results) == 1:
        return results[0]
    return _with_provenance(model, xr.concat(results, "storm", join="override"))


def optimize(
    model: Model,
    storms: xr.Dataset,
    target: float = 0.0,
    l2: float = 1.0,
    minmax: float = 10.0,
    *,
    like: xr.Dataset | SimilarStorms | None = None,
    progress: Progress = silent,
    **others: Any,
) -> xr.Dataset:
    """Change each storm as little as possible, until its forecast nears a target.

    Penalties are means over z-scores. `PRESETS` has ready sets of them.

    Parameters
    ----------
    model
        The model whose forecast is changed.
    storms
        Storms, or one scan, that have the model's fields.
    target
        The probability to aim for, from 0 to 1.
    l2
        The weight on the size of the change.
    minmax
        The weight on values outside their physical bounds. Above 0, the result has none.
    like
        A store of actual storms. With it the change is storm-like: a blend of the ways in which
        the 200 most similar of them differ, kept near the storm's echo. `l2` then weighs the size
        of that blend, there are 30 `steps`, and `minmax`, `roughness`, `rate` and `seed` don't apply.
    progress
        Called with the steps done and the steps in all, over every storm. It cancels by raising.
    **others
        `roughness` (0.3) is the weight on differences between neighbouring points of the change.
        `physical` (True) keeps the sounding consistent and stable. There are `steps` (200) of
        `rate` (0.001) standard deviations. `seed` is where to start: "storm", "zeros",
        "climatology", or "noise", which `noise_seed` draws. `authors_descent` (False) descends
        just as the paper's authors do. `hold` names fields, or "sounding", that stay as they are,
        and `hold_heights` names heights in metres, or tilts in degrees.

    Returns
    -------
    xarray.Dataset
        A storm dataset on the model's grid, with unknown labels, since these storms never
        happened. It adds `probability` and `loss`, and their histories over `step`. A storm too
        poorly observed for a forecast is unchanged, and has NaN for these. The attributes hold
        every setting, `steps_run` and `finished`. A storm-like result adds `change_size`, in
        standard deviations of the similar storms, and the id of the `nearest_storm` among them.
        Its attribute `like` names their store.

    Raises
    ------
    HookechoError
        If a setting is unknown, out of range or of no effect, or if no storm gets a forecast.

    References
    ----------
    .. [1] McGovern, Lagerquist and Gagne (2020), equation 3 and Appendix B.2.

    Examples
    --------
    >>> from hookecho import data
    >>> storm = data.simulate_storms(1, seed=1)
    >>> stronger = optimize(data.teaching_model(), storm, target=1.0, steps=10)
    >>> bool(stronger["probability"] > stronger["probability_history"][:, 0])
    True
    """
    given = {"target": target, "l2": l2, "minmax": minmax, **others}
    settings = checked_settings(given, is_storm_like=like is not None)
    if isinstance(like, xr.Dataset):
        like = SimilarStorms(model, like)
    elif not isinstance(like, SimilarStorms | None):
        raise HookechoError("`like` must be a store of storms; open one with `data.open_storms`")
    result = optimize_part(model, storms, settings, like, progress)
    if result["probability"].isnull().all():
        raise HookechoError(why_unobserved(model, storms))
    return result
