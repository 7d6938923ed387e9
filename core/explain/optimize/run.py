"""Backward optimisation: the least change to a storm that brings its forecast to a target."""

import threading
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
import xarray as xr

from hookecho.core.dataset.polar import is_measurement, is_polar
from hookecho.core.dataset.schema import UNKNOWN
from hookecho.core.explain.optimize.descent import Predictors, Step, descend
from hookecho.core.explain.optimize.physical import PhysicalSounding
from hookecho.core.explain.optimize.seeds import as_variables
from hookecho.core.explain.optimize.seeds import seeded as seeded
from hookecho.core.explain.optimize.settings import Settings
from hookecho.core.model.held import Holding
from hookecho.core.model.inputs import (
    CACHE_BLOCK,
    model_window,
    read_batch,
    read_input,
    why_unobserved,
)
from hookecho.core.model.model import Model
from hookecho.core.model.spec import Input
from hookecho.core.support.blocks import Progress, silent, spans
from hookecho.core.support.errors import HookechoError, checked
from hookecho.core.support.threads import in_threads


def _mask(movable: np.ndarray) -> torch.Tensor | None:
    """Return 1 for each value that may move and 0 for the rest, or None if all of them may."""
    return None if movable.all() else torch.from_numpy(movable.astype(np.float32))


class Optimisation:
    """A run over a few storms. Iterate to take the steps, and ask for `result` at any point.

    A storm that gets no forecast is left as it is. If none gets one, the run is refused, unless it
    is `part_of_more` storms.
    """

    def __init__(
        self, model: Model, storms: xr.Dataset, settings: Settings, part_of_more: bool = False
    ) -> None:
        self.model = model
        self.settings = settings
        self.start = seeded(model, storms, settings)
        spec = model.spec.on_grid_of(self.start)
        batch = read_batch(spec, self.start, slice(None))
        if not (batch.readable.any() or part_of_more):
            raise HookechoError(why_unobserved(spec, self.start))
        self._seeds = [read_input(source, self.start, slice(None)) for source in spec.inputs]
        self._has_sounding = batch.has_sounding
        self._rows = np.flatnonzero(batch.readable)
        tensors = batch.part(self._rows).tensors
        self._engine = Holding(model.engine, tensors[len(spec.inputs) :])

        # What was not observed stays so.
        observed = np.isfinite(self._seeds[0][self._rows])
        if is_polar(spec.radar.axes):
            observed = is_measurement(spec.radar.names, self._seeds[0][self._rows])
        self._inputs = [Predictors(spec.radar, tensors[0], _mask(observed))]
        if spec.sounding:
            self._inputs.append(self._sounding(spec.sounding, tensors[1]))
        self._history: list[Step] = []
        self._best = [x.now.clone() for x in self._inputs]
        self._best_step = np.zeros(len(self._rows), int)
        self._best_loss = np.full(len(self._rows), np.inf)

    def _sounding(self, source: Input, scores: torch.Tensor) -> Predictors:
        used = self._has_sounding[self._rows]
        free = _mask(used[:, None, None])
        if not (self.settings.physical and used.any() and PhysicalSounding.applies_to(source)):
            return Predictors(source, scores, free)
        pressure = self.start["pressure"].values[self._rows[used]].astype(float)
        physical = PhysicalSounding(source, scores.numpy()[used], pressure)

        def constrain(values: np.ndarray) -> None:
            sounded = values[used]
            physical.project(sounded)
            values[used] = sounded

        return Predictors(source, scores, free, constrain)

    def __iter__(self) -> Iterator[Step]:
        if len(self._rows):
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
            values[self._rows] = changed
            if source.names[0] in self.start:
                fields |= as_variables(source, values, self.start)
        return fields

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

        result = self.start.assign(changed).assign_coords(
            step=np.arange(steps_run + 1), sounding_used=("storm", self._has_sounding)
        )
        about = dict(self.settings) | {"optimised": 1, "steps_run": steps_run, "finished": finished}
        # NetCDF has no Boolean attributes.
        about = {key: int(each) if isinstance(each, bool) else each for key, each in about.items()}
        return result.assign_attrs(self.model.provenance(self.start, "optimize", result) | about)


def optimize_part(
    model: Model, storms: xr.Dataset, settings: Settings, progress: Progress = silent
) -> xr.Dataset:
    """Return what `optimize` does for some storms of a store, even if none gets a forecast."""
    window = model_window(model.spec, storms)
    count = window.sizes["storm"]
    if not count:
        raise HookechoError("there are no storms to optimise")
    taken: dict[int, int] = {}
    stop = threading.Event()

    def work(rows: slice) -> xr.Dataset:
        run = Optimisation(model, window.isel(storm=rows), settings, part_of_more=True)
        for step in run:
            if stop.is_set():
                break
            taken[rows.start] = step.number * (rows.stop - rows.start)
            progress(sum(list(taken.values())), count * settings.steps)
        return run.result()

    # A step has overheads that a larger block shares, once there are enough storms for two.
    block = 2 * CACHE_BLOCK if count >= 4 * CACHE_BLOCK else CACHE_BLOCK
    results = list(in_threads(work, list(spans(count, block)), stop))
    if len(results) == 1:
        return results[0]
    whole = xr.concat(results, "storm", join="override")
    return whole.assign_attrs(model.provenance(whole, "optimize", whole))


def optimize(
    model: Model,
    storms: xr.Dataset,
    target: float = 0.0,
    l2: float = 1.0,
    minmax: float = 10.0,
    *,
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
    progress
        Called with the steps done and the steps in all, over every storm. It cancels by raising.
    **others
        `roughness` (0.3) is the weight on differences between neighbouring points of the change.
        `physical` (True) keeps the sounding consistent and stable. There are `steps` (200) of
        `rate` (0.001) standard deviations. `seed` is where to start: "storm", "zeros",
        "climatology", or "noise", which `noise_seed` draws. `authors_descent` (False) descends
        just as the paper's authors do.

    Returns
    -------
    xarray.Dataset
        A storm dataset on the model's grid, with unknown labels, since these storms never
        happened. It adds `probability` and `loss`, and their histories over `step`. A storm too
        poorly observed for a forecast is unchanged, and has NaN for these. The attributes hold
        every setting, `steps_run` and `finished`.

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
    settings = checked(Settings, {"target": target, "l2": l2, "minmax": minmax, **others})
    result = optimize_part(model, storms, settings, progress)
    if result["probability"].isnull().all():
        raise HookechoError(why_unobserved(model.spec, storms))
    return result
