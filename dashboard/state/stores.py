"""A store as the dashboard has it, and the stores that are opened only on request."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from hookecho import core, data
from hookecho.core.dataset.conform import conform
from hookecho.core.support.blocks import Progress, silent
from hookecho.dashboard.runtime.scheduler import Scheduler
from hookecho.dashboard.state.workspace import Workspace
from hookecho.data.bundled import archive_forecasts, leaky_archive, leaky_model, teaching_model
from hookecho.data.events.kept import Kept

SIMULATED = "simulated storms"
TEACHING = "teaching model"
LEAKY_STORMS = "storms with a planted leak"


class Store(NamedTuple):
    """Storms, and the profile that stands in for their own soundings, if one was given."""

    storms: xr.Dataset
    profile: xr.Dataset | None = None
    forecasts: xr.DataArray | None = None
    """Ready-made, by the model whose hash they carry."""
    reports: pd.DataFrame | None = None
    """Tornado reports, for the map. The default is any that the importer kept."""
    kept: Kept | None = None
    """Radar pictures. The default is any that the importer kept."""
    remark: str = ""
    """What to say of a store that is still being imported."""

    def placed(self, model: core.Model) -> xr.Dataset:
        """Return the storms, in the given environment if there is one."""
        storms = conform(self.storms)
        if self.profile is None:
            return storms
        return core.with_sounding(storms, self.profile, model.levels)

    def workspace(self, model: core.Model, scheduler: Scheduler) -> Workspace:
        """Open the storms under a model, and begin to score them."""
        ready = self.forecasts is not None and self.forecasts.attrs["model_hash"] == model.hash
        known = np.array(self.forecasts) if ready and self.profile is None else None
        kept = self.kept or Kept.of(self.storms)
        reports = kept.reports() if self.reports is None else self.reports
        storms = self.placed(model)
        return Workspace(storms, model, scheduler, self.profile, known, reports, kept, self.remark)


def simulated(progress: Progress = silent) -> Store:
    """Return the default archive, with the teaching model's forecasts."""
    return Store(data.default_archive(), forecasts=archive_forecasts())


def _hook_echo(progress: Progress) -> Store:
    return Store(data.open_storms(data.fetch_sample("storm")).load())


def _third_of_may(progress: Progress) -> Store:
    volume, sounding, table = map(data.fetch_sample, ("ktlx", "okc-sounding", "spc-reports"))
    reports = data.read_reports(table)
    storms = data.import_radar(volume, sounding=sounding, reports=reports, progress=progress)
    return Store(storms, reports=reports[reports["start_time"].dt.year == 1999])


def _australia(progress: Progress) -> Store:
    volumes = [data.fetch_sample(f"australia-{k}") for k in (1, 2)]
    return Store(data.import_radar(volumes, progress=progress))


SAMPLES: dict[str, Callable[[Progress], Store]] = {
    "A hook echo, from GridRad": _hook_echo,
    "Oklahoma, 3 May 1999": _third_of_may,
    "South-east Australia, 20 December 2018": _australia,
}
"""Real cases, which are downloaded on first use."""
ON_REQUEST = {
    SIMULATED: simulated,
    LEAKY_STORMS: lambda progress: Store(leaky_archive()),
    **SAMPLES,
}
"""What a link or a lesson can name, though the server wasn't started with it."""
MODELS_ON_REQUEST = {TEACHING: teaching_model, "leaky model": leaky_model}
"""Likewise, the bundled models."""
