"""Each scan's sounding: one profile for all, or the model's column where the storm is heading."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from hookecho.core.dataset.fields import SOUNDING_VARIABLES
from hookecho.core.dataset.schema import LEVELS
from hookecho.core.support.errors import HookechoError, naming
from hookecho.core.support.files import PathOrText
from hookecho.core.weather import geo
from hookecho.core.weather.indices import right_mover
from hookecho.core.weather.profile import mirror, predictors, with_sounding
from hookecho.data.radar.terrain import ground_height
from hookecho.data.soundings.gridded import is_model_output, open_model_output
from hookecho.data.soundings.read import read_sounding

AHEAD = pd.Timedelta(minutes=30)
STALEST_MODEL = pd.Timedelta(hours=3)
STALEST_SOUNDING = pd.Timedelta(hours=12)


def bunkers(profile: xr.Dataset, southern: bool) -> np.ndarray:
    """The motion of the cyclonic supercell: the right mover, or south of the equator the left."""
    if southern:
        return right_mover(mirror(profile)) * [1, -1]
    return right_mover(profile)


class OneSounding:
    """The same profile for every storm."""

    def __init__(self, profile: xr.Dataset) -> None:
        self._profile = profile
        self._storm = with_sounding(xr.Dataset(coords={"storm": ["any"]}), profile)
        self.attrs = {"sounding_source": self._storm.attrs["sounding_source"]}

    def motion(self, scans: pd.DataFrame) -> np.ndarray:
        """Bunkers' motion for each scan."""
        southern = scans["latitude"].to_numpy()[:, None] < 0
        return np.where(southern, bunkers(self._profile, True), bunkers(self._profile, False))

    def soundings(self, scans: pd.DataFrame) -> tuple[dict[str, np.ndarray], str]:
        """The sounding variables over (scan, level), and anything that the user should know."""
        columns = {n: self._storm[n].values.repeat(len(scans), axis=0) for n in SOUNDING_VARIABLES}
        made = pd.Timestamp(self._profile.attrs.get("time", "NaT")).tz_localize(None)
        stale = ((scans["time"] - made).abs() > STALEST_SOUNDING).sum() if pd.notna(made) else 0
        return columns, f"The sounding is over 12 hours from {stale:,} of the scans." * bool(stale)


class ModelSoundings:
    """Columns from files of model output, which are open one at a time."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self.attrs: dict[str, str] = {}
        self._times = {}
        for path in paths:
            with open_model_output(path) as model:
                self._times[path] = model.times.to_numpy()

    def _profiles(self, scans: pd.DataFrame) -> Iterator[tuple[int, xr.Dataset]]:
        motion = np.nan_to_num(scans[["motion_u", "motion_v"]].to_numpy(float))
        start = scans["latitude"].to_numpy(), scans["longitude"].to_numpy()
        latitude, longitude = geo.displace(*start, *motion.T * AHEAD.total_seconds())
        places = np.array([latitude, longitude, ground_height(latitude, longitude)])
        when = (scans["time"] + AHEAD).to_numpy()
        volumes, volume = np.unique(when, return_inverse=True)
        lag = np.array([np.abs(volumes[:, None] - at).min(axis=1) for at in self._times.values()])
        wanting = np.ones(len(scans), bool)
        # Files are tried nearest in time first, since one may not cover the storm.
        for choice in np.argsort(lag, axis=0, kind="stable"):
            fresh = lag[choice, np.arange(len(volumes))] <= STALEST_MODEL.to_timedelta64()
            rows = np.flatnonzero(wanting & fresh[volume])
            for file, its in pd.Series(rows).groupby(choice[volume[rows]]):
                with open_model_output(list(self._times)[file]) as model:
                    for time, group in its.groupby(when[its]):
                        for k, profile in model.profiles(time, *places[:, group]):
                            wanting[group.iloc[k]] = False
                            yield group.iloc[k], profile

    def motion(self, scans: pd.DataFrame) -> np.ndarray:
        """Bunkers' motion for each scan, from the column over it; NaN where there is none."""
        motion = np.full((len(scans), 2), np.nan)
        for row, profile in self._profiles(scans):
            motion[row] = bunkers(profile, scans["latitude"].iloc[row] < 0)
        return motion

    def soundings(self, scans: pd.DataFrame) -> tuple[dict[str, np.ndarray], str]:
        """The sounding variables over (scan, level), and anything that the user should know."""
        shape = len(scans), len(LEVELS)
        columns = {name: np.full(shape, np.nan, np.float32) for name in SOUNDING_VARIABLES}
        for row, profile in self._profiles(scans):
            with naming(profile.attrs["source"]):
                for name, values in predictors(profile).items():
                    columns[name][row] = values
        missed = np.isnan(columns["pressure"][:, 0]).sum()
        if missed == len(scans):
            first = scans.iloc[0]
            raise HookechoError(
                f"{next(iter(self._times))}: the model output covers none of the storms, the first "
                f"of which is at {first['latitude']:.1f}, {first['longitude']:.1f} on "
                f"{first['time']:%Y-%m-%d %H:%MZ}; give output for there, within 3 hours"
            )
        note = f"{missed:,} scans have no sounding: the model output misses their time or place."
        return columns, note * bool(missed)


Environment = OneSounding | ModelSoundings


def open_environment(sounding: xr.Dataset | Sequence[PathOrText], time: str | None) -> Environment:
    """From a profile, one sounding file, or any number of files of model output."""
    if isinstance(sounding, xr.Dataset):
        return OneSounding(sounding)
    paths = [Path(path) for path in sounding]
    texts = [path for path in paths if not is_model_output(path)]
    if not texts:
        return ModelSoundings(paths)
    if len(paths) > 1:
        raise HookechoError(
            f"{texts[0]}: isn't model output; give one sounding, or only model output"
        )
    return OneSounding(read_sounding(texts[0], time))
