"""Backward optimisation: the least change to a storm that brings its forecast to a target."""

import threading
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
import xarray as xr

from hookecho.core.dataset.schema import DETAILS, UNKNOWN, complete
from hookecho.core.explain.optimize.descent import Predictors, Step, descend
from hookecho.core.explain.optimize.physical import PhysicalSounding
from hookecho.core.explain.optimize.settings import Settings
from hookecho.core.model.inputs import CACHE_BLOCK, model_window, read_batch, read_input, refusal
from hookecho.core.model.model import Model
from hookecho.core.model.spec import Input
from hookecho.core.support.blocks import Progress, silent, spans
from hookecho.core.support.errors import HookechoError, checked
from hookecho.core.support.threads import in_threads
from hookecho.core.weather.profile import column_pressure


def _synthetic_seed(source: Input, settings: Settings, ids: np.ndarray) -> np.ndarray:
    """The physical values of a seed other than the storm itself."""
    scores = np.zeros((len(ids), *source.shape), np.float32)
    if settings.seed == "climatology":
        return scores + source.climatology()
    if settings.seed == "noise":
        for values, storm in zip(scores, ids, strict=True):
            rng = np.random.default_rng([settings.noise_seed, zlib.crc32(str(storm).encode())])
            rng.standard_normal(dtype=np.float32, out=values)
    return source.physical(scores)


def _within_bounds(source: Input, values: np.ndarray) -> np.ndarray:
    return values.clip(source.column("minimum", -np.inf), source.column("maximum", np.inf))


def seeded(model: Model, storms: xr.Dataset, settings: Settings) -> xr.Dataset:
    """The storms as an optimisation starts from them: on the model's grid, and in memory."""
    window = model_window(model.spec, storms)
    start = window[[name for name in (*DETAILS, "mirrored") if name in window] or ["storm"]]
    for source in model.spec.inputs:
        if settings.seed != "storm":
            values = _synthetic_seed(source, settings, window["storm"].values)
        elif set(source.names) <= window.variables.keys():
            values = read_input(source, window, slice(None))
        else:
            continue
        fields = zip(source.names, values.swapaxes(0, 1), strict=True)
        start = start.assign_coords(source.axes).assign(
            {name: (("storm", *source.axes), field) for name, field in fields}
        )
    if "virtual_potential_temperature" in start:
        pressure = column_pressure(window if settings.seed == "storm" else start)
        start["pressure"] = ("storm", "level"), pressure.astype(np.float32)
    if settings.seed != "storm":
        start.attrs.pop("sounding_source", None)
    return complete(start.load())


class Optimisation:
    """A run over a few storms. Iterate to take the steps, and ask for `result` at any point."""

    def __init__(self, model: Model, storms: xr.Dataset, settings: Settings) -> None:
        self.model, self.settings = model, settings
        self.start = seeded(model, storms, settings)
        spec, everything = model.spec, slice(None)
        batch = read_batch(spec, self.start, everything)
        self._seeds = [read_input(source, self.start, everything) for source in spec.inputs]
        self._used = batch.has_sounding
        if reason := refusal(batch.observed.min()):
            raise HookechoError(f"{self.start['storm'].values[batch.observed.argmin()]}: {reason}")

        # What was not observed stays so.
        observed = np.isfinite(self._seeds[0])
        free = None if observed.all() else torch.from_numpy(observed.astype(np.float32))
        self._inputs = [Predictors(spec.radar, batch.tensors[0], free)]
        if spec.sounding:
            self._inputs.append(self._sounding(spec.sounding, batch.tensors[1]))
        self._history: list[Step] = []
        self._best = [x.now.clone() for x in self._inputs]
        self._best_step = np.zeros(len(self._used), int)
        self._best_loss = np.full(len(self._used), np.inf)

    def _sounding(self, source: Input, scores: torch.Tensor) -> Predictors:
        used = self._used
        free = None if used.all() else torch.from_numpy(used.astype(np.float32))[:, None, None]
        if not (self.settings.physical and used.any() and PhysicalSounding.applies_to(source)):
            return Predictors(source, scores, free)
        pressure = self.start["pressure"].values[used].astype(float)
        physical = PhysicalSounding(source, scores.numpy()[used], pressure)

        def constrain(values: np.ndarray) -> None:
            sounded = values[used]
            physical.project(sounded)
            values[used] = sounded

        return Predictors(source, scores, free, constrain)

    def __iter__(self) -> Iterator[Step]:
        for step in descend(self.model, self._inputs, self.settings):
            self._history.append(step)
            if step.admissible:
                better = (step.loss < self._best_loss) | self.settings.authors_descent
                for storm in np.flatnonzero(better):
                    self._best_loss[storm], self._best_step[storm] = step.loss[storm], step.number
                    for best, x in zip(self._best, self._inputs, strict=True):
                        best[storm] = x.now[storm]
            yield step

    def result(self) -> xr.Dataset:
        """The storms as they stand or, after the last step, at the lowest loss that they reached."""
        finished = len(self._history) > self.settings.steps
        chosen = self._best_step if finished else np.full(len(self._used), len(self._history) - 1)
        changed: dict[str, Any] = {"label": ("storm", np.full(len(chosen), UNKNOWN, np.int8))}
        for source, x, best, seed in zip(
            self.model.spec.inputs, self._inputs, self._best, self._seeds, strict=True
        ):
            change = ((best if finished else x.now) - x.start).numpy()
            values = seed + change * source.column("deviation")
            if finished and self.settings.minmax and not self.settings.authors_descent:
                values = _within_bounds(source, values)  # against rounding on the way back
            for name, field in zip(source.names, values.swapaxes(0, 1), strict=True):
                if name in self.start:
                    changed[name] = self.start[name].variable.copy(data=field)
        for name in ("probability", "loss"):
            history = np.array([getattr(step, name) for step in self._history]).T
            changed[f"{name}_history"] = ("storm", "step"), history
            changed[name] = "storm", history[np.arange(len(chosen)), chosen]

        settings = {k: int(v) if isinstance(v, bool) else v for k, v in self.settings}
        steps = {"step": np.arange(len(self._history)), "sounding_used": ("storm", self._used)}
        result = self.start.assign(changed).assign_coords(steps)
        return result.assign_attrs(self.model.provenance(self.start, "optimize") | settings)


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
    """Change each storm until its forecast nears `target`. `Settings` lists the other options.

    The result is a storm dataset on the model's grid, with unknown labels, since these storms
    never happened. It adds `probability` and `loss`, and their histories over `step`. Progress is
    counted in steps.
    """
    settings = checked(Settings, {"target": target, "l2": l2, "minmax": minmax, **others})
    window = model_window(model.spec, storms)
    count = window.sizes["storm"]
    if not count:
        raise HookechoError("there are no storms to optimise")
    taken: dict[int, int] = {}
    stop = threading.Event()

    def work(rows: slice) -> xr.Dataset:
        run = Optimisation(model, window.isel(storm=rows), settings)
        for step in run:
            if stop.is_set():
                break
            taken[rows.start] = step.number * (rows.stop - rows.start)
            progress(sum(list(taken.values())), count * settings.steps)
        return run.result()

    # A step has overheads that a larger block shares, once there are enough storms for two.
    block = 2 * CACHE_BLOCK if count >= 4 * CACHE_BLOCK else CACHE_BLOCK
    results = list(in_threads(work, list(spans(count, block)), stop))
    return results[0] if len(results) == 1 else xr.concat(results, "storm", join="override")
