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
from hookecho.data.soundings.grib import crash_guard
from hookecho.data.soundings.gridded import open_model_output
from hookecho.data.soundings.kinds import is_model_output
from hookecho.data.soundings.read import read_sounding

AHEAD = pd.Timedelta(minutes=30)
STALEST_MODEL = pd.Timedelta(hours=3)
STALEST_SOUNDING = pd.Timedelta(hours=12)
# The indexes that NOAA, NCEI, ECMWF, cfgrib and netCDF-Java keep beside GRIB files.
_INDEX_SUFFIXES = (".idx", ".inv", ".index", ".gbx9", ".ncx4")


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
        note = f"The sounding is over 12 hours from {stale:,} of the scans."
        return columns, note if stale else ""


def _valid_times(path: Path) -> np.ndarray:
    with open_model_output(path) as model:
        return model.times.to_numpy()


def _read_profiles(path: Path, targets: pd.DataFrame) -> dict[int, xr.Dataset]:
    """A file's profile for each row of `targets` that it covers, by the row's index."""
    profiles = {}
    with open_model_output(path) as model:
        for time, group in targets.groupby("time"):
            places = group[["latitude", "longitude", "ground"]].to_numpy().T
            for place, profile in model.profiles(time, *places):
                profiles[group.index[place]] = profile
    return profiles


def _targets(scans: pd.DataFrame) -> pd.DataFrame:
    """When and where each storm will be in 30 minutes, indexed by the scan's position."""
    east, north = np.nan_to_num(scans[["motion_u", "motion_v"]].to_numpy(float)).T
    seconds = AHEAD.total_seconds()
    latitude, longitude = geo.displace(
        scans["latitude"].to_numpy(), scans["longitude"].to_numpy(), east * seconds, north * seconds
    )
    targets = pd.DataFrame({"latitude": latitude, "longitude": longitude})
    time = (scans["time"] + AHEAD).to_numpy()
    return targets.assign(time=time, ground=ground_height(latitude, longitude))


class ModelSoundings:
    """Columns from files of model output, which are open one at a time."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self.attrs: dict[str, str] = {}
        with crash_guard() as run:
            self._times = {path: run(_valid_times, path) for path in paths}

    def _profiles(self, scans: pd.DataFrame) -> Iterator[tuple[int, xr.Dataset]]:
        """The position and the profile of each scan that some file covers."""
        targets = _targets(scans)
        paths = list(self._times)
        times, time_of_scan = np.unique(targets["time"].to_numpy(), return_inverse=True)
        lag = np.array([np.abs(times[:, None] - at).min(axis=1) for at in self._times.values()])
        wanting = np.ones(len(scans), bool)
        with crash_guard() as run:
            # Files are tried nearest in time first, since one may not cover the storm.
            for file_of_time in np.argsort(lag, axis=0, kind="stable"):
                fresh = lag[file_of_time, np.arange(len(times))] <= STALEST_MODEL.to_timedelta64()
                rows = np.flatnonzero(wanting & fresh[time_of_scan])
                for file, group in targets.iloc[rows].groupby(file_of_time[time_of_scan[rows]]):
                    profiles = run(_read_profiles, paths[file], group)
                    wanting[list(profiles)] = False
                    yield from profiles.items()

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
        return columns, note if missed else ""


Environment = OneSounding | ModelSoundings


def open_environment(sounding: xr.Dataset | Sequence[PathOrText], time: str | None) -> Environment:
    """The environment from a profile, one sounding file, or any number of files of model output."""
    if isinstance(sounding, xr.Dataset):
        if time is not None:
            raise HookechoError("a profile has only one time; give the time to read_sounding")
        return OneSounding(sounding)
    given = [Path(path) for path in sounding]
    paths = [path for path in given if path.suffix.lower() not in _INDEX_SUFFIXES]
    if not paths:
        raise HookechoError(f"{given[0]}: is only an index; give the GRIB file that it describes")
    others = [path for path in paths if not is_model_output(path)]
    if not others:
        if time is not None:
            raise HookechoError(
                f"{paths[0]}: model output is read at each scan's time; leave out --sounding-time"
            )
        return ModelSoundings(paths)
    # Reading comes first, so that a file that is no sounding at all is refused as such.
    profile = read_sounding(others[0], time)
    if len(paths) > 1:
        raise HookechoError(
            f"{others[0]}: is one of {len(paths)} files; give one sounding, or only model output"
        )
    return OneSounding(profile)
