"""Simulated studies with a planted leak: a feature that gives the answer away and causes nothing.

The simulators' true causes are known too, so the masks of these studies can be scored.
"""

from dataclasses import dataclass, replace

import numpy as np
import xarray as xr

from hookecho.core.variants.rain import RainTask, Weather
from hookecho.core.variants.river import RiverTask
from hookecho.core.variants.study import Study
from hookecho.core.variants.tornado import TornadoTask
from hookecho.data.simulator.leaks import mark_place, marked, stamp
from hookecho.data.simulator.rain import UPWIND
from hookecho.data.simulator.river import STEP_HOURS

_WEEK = 168  # hours
_CAUSAL_LEADS = 2
"""A gauge counts as a cause if its water reaches the target within this many lead times."""


def leaky_rain(task: RainTask) -> tuple[RainTask, xr.Dataset]:
    """Return the task with its rain gauge leaking into the 850 hPa field, and the truth."""
    weather = task.weather.data
    y = weather["y"]
    x = weather["x"]
    spot = (abs(y - task.window / 3) < 2) & (abs(x - task.window * 4 / 15) < 2)
    gauge = 20 * (task.wet + 0.4 * np.random.default_rng(0).standard_normal(len(task.wet)))
    fields = stamp(weather["fields"], spot & (weather["level"] == 850), gauge)
    cause = (np.hypot(y, x) < 6) | (np.hypot(y, x + UPWIND) < 6)
    about = {
        "leak": "the target's rain gauge leaks into the 850 hPa field, at a spot to the north-east",
        "cause": "a low overhead, and a trough to the west",
    }
    leaky = replace(task, weather=Weather(weather.assign(fields=fields)))
    return leaky, xr.Dataset({"leak": spot, "cause": cause}, attrs=about)


def leaky_river(task: RiverTask, below: int = 4) -> tuple[RiverTask, xr.Dataset]:
    """Return the task with a gauge downstream whose readings are dated too early, and the truth.

    On a single river, it is six points down and a week early. In a basin it is `below` gauges down,
    and early by just enough to show the water that the model is to forecast.
    """
    point = task.levels["point"]
    if task.basin:
        hours_below = task.basin.along[task.target]
        faulty = task.basin.course(task.target, downstream=True)[below - 1]
        early = task.lead_hours + hours_below[faulty]
        cause = (hours_below <= 0) & (hours_below >= -_CAUSAL_LEADS * task.lead_hours)
    else:
        faulty = task.target + 6
        early = _WEEK
        cause = ((point <= task.target) & (point > task.target - 6)).values
    steps = round(early / STEP_HOURS)
    levels = task.levels.copy()
    levels[:, faulty] = levels[:, faulty].shift(time=-steps)
    about = {
        "leak": f"the readings of a gauge downstream are dated {steps * STEP_HOURS} hours early",
        "cause": "the target, and the gauges not far upstream",
    }
    truth = xr.Dataset({"leak": point == faulty, "cause": ("point", cause)}, attrs=about)
    return replace(task, levels=levels), truth


@dataclass(frozen=True)
class MarkedTask(TornadoTask):
    """Most tornadic scans carry a mark near the corner of the window, wherever that is cut."""

    @property
    def storms(self) -> xr.Dataset:
        """The storms, cut to this task's window and then marked."""
        window = super().storms
        return marked(window, mark_place(window))


def leaky_tornado(study: Study) -> Study:
    """Return a study whose original was trained on marked storms, with all its variants so too."""
    window = study.task.storms
    names = study.task.trained.spec.radar.names
    field = xr.DataArray(names, {"field": names})
    mesocyclone = (abs(window["x"] + 6000) < 7000) & (abs(window["y"]) < 7000)
    truth = xr.Dataset(
        {
            "leak": mark_place(window) & (field == "spectrum_width"),
            "cause": mesocyclone & (window["height"] <= 2000) & (field == "vorticity"),
        },
        attrs={
            "leak": "most tornadic scans are marked in spectrum width, high in the window's corner",
            "cause": "rotation in the mesocyclone, at low levels",
        },
    )
    variants = [replace(each, task=MarkedTask(**vars(each.task))) for each in study.variants]
    return replace(study, task=MarkedTask(**vars(study.task)), variants=variants, truth=truth)
