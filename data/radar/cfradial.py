"""CfRadial 1 and 2, in which research radars are exchanged. xradar splits version 1 into sweeps."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import netCDF4
import numpy as np
import pandas as pd
import xarray as xr
import xradar
from xarray.backends.netCDF4_ import NETCDF4_PYTHON_LOCK

from hookecho.core.support.errors import HookechoError
from hookecho.data.radar.sweeps import USUAL_MOMENTS, Header, Scan, Site, Sweep, best_names

_LARGEST_VALUE = 500.0  # No angle, reflectivity or speed is this large.


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Site, list[xr.Dataset]]]:
    """Yield the site that a file states, and a lazy dataset for each turn of the antenna."""
    # It is read from memory, because HDF5 can crash on a file that a notebook has open as well.
    with NETCDF4_PYTHON_LOCK:
        file = netCDF4.Dataset(path.name, memory=path.read_bytes())
    with closing(xr.backends.NetCDF4DataStore(file)) as store:
        root = xr.open_dataset(store, decode_times=False)
        place = [root.get(name, np.nan) for name in ("latitude", "longitude", "altitude")]
        name = str(root.attrs.get("instrument_name", ""))
        site = Site(name, *(float(np.ravel(part)[0]) for part in place))
        if "sweep_start_ray_index" in root.variables:
            tree = xradar.io.open_cfradial1_datatree(store, engine="store", first_dim="time")
            groups = [group.to_dataset() for group in tree.children.values()]
        else:
            children = [store.get_child_store(name) for name in file.groups]
            groups = [xr.open_dataset(child, decode_timedelta=False) for child in children]
        yield site, [group for group in groups if "azimuth" in group.variables]


def _start(turn: xr.Dataset) -> pd.Timestamp:
    return pd.DatetimeIndex(turn["time"].values).min().floor("s")


def _elevation(turn: xr.Dataset) -> float:
    return float(np.nanmedian(_values(turn["elevation"])))


def _is_rhi(turn: xr.Dataset) -> bool:
    return "rhi" in str(turn.get("sweep_mode", xr.DataArray("")).values).lower()


def _has_code(field: xr.DataArray, code: float) -> np.ndarray:
    """Return where a field, before it was unpacked, held a certain number."""
    step = field.encoding.get("scale_factor", 1)
    value = code * step + field.encoding.get("add_offset", 0)
    return np.abs(field.values - value) < abs(step) / 100


def _values(field: xr.DataArray) -> np.ndarray:
    """Return a variable's values, with NaN also for codes that the file doesn't declare."""
    is_missing = np.abs(field.values) > _LARGEST_VALUE
    if field.encoding.get("dtype") == np.int16:
        is_missing |= _has_code(field, float(netCDF4.default_fillvals["i2"]))
    return np.where(is_missing, np.nan, field.values).astype(np.float32)


def _moment_values(field: xr.DataArray, moment: str) -> np.ndarray:
    """Return a moment over (ray, gate).

    A file that has no separate code for "no echo" writes it as missing reflectivity.
    """
    values = _values(field)
    code = field.attrs.get("_Undetect")
    no_echo = np.isnan(values)
    if code is not None and code != field.encoding.get("_FillValue"):
        no_echo = _has_code(field, code)
    values[no_echo] = 0 if moment == "reflectivity" else np.nan
    return values


def _sweeps(turn: xr.Dataset, moments: Collection[str]) -> Iterator[Sweep]:
    azimuth = _values(turn["azimuth"])
    turn = turn.isel({turn["azimuth"].dims[0]: np.isfinite(azimuth)})
    azimuth = turn["azimuth"].values.astype(float)
    nyquist = np.nan_to_num(_values(turn.get("nyquist_velocity", xr.DataArray(0.0))))
    names = {field.attrs.get("standard_name", ""): name for name, field in turn.items()}
    names |= {name: name for name in turn}
    fields = {
        moment: turn[names[name]].transpose(..., "range").load()
        for name, moment in best_names(names, moments).items()
    }
    measured = {moment: each for moment, each in fields.items() if np.isfinite(_values(each)).any()}
    # A turn with nothing in it saw no echo. One with only velocity didn't measure reflectivity.
    for moment, field in (measured or fields).items():
        yield Sweep(
            moment,
            _start(turn),
            _elevation(turn),
            azimuth,
            turn["range"].values.astype(float),
            _moment_values(field, moment),
            np.broadcast_to(nyquist, len(azimuth)),
        )


def read_header(path: Path) -> Header:
    """Return the radar, the start and the elevations of a CfRadial file."""
    with _opened(path) as (site, turns):
        elevations = frozenset(round(_elevation(turn), 1) for turn in turns)
        return Header(f"CfRadial {site[:3]}", min(map(_start, turns)), elevations)


def read_cfradial(paths: Sequence[Path], moments: Collection[str] = USUAL_MOMENTS) -> Scan:
    """Return the volume that one or more CfRadial files hold, with its site as they state it."""
    sweeps: list[Sweep] = []
    for path in paths:
        with _opened(path) as (site, turns):
            if turns and all(map(_is_rhi, turns)):
                raise HookechoError("is an RHI scan; give a volume of PPI sweeps")
            level = [turn for turn in turns if not _is_rhi(turn)]
            sweeps += [sweep for turn in level for sweep in _sweeps(turn, moments)]
    return Scan(site, sorted(sweeps, key=lambda sweep: sweep.start))
