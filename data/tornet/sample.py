"""One TorNet file, which has a few frames of one storm.

h5py reads the files, because it opens them several times faster than the NetCDF library does.
"""

import hashlib
import re
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np
from xarray.coding.times import decode_cf_datetime

from hookecho.core.dataset.polar import AZIMUTHS, RANGES, TILTS
from hookecho.core.support.errors import HookechoError, naming
from hookecho.data.unpack import HDF5, signature

FIELDS = {
    "reflectivity": "DBZ",
    "radial_velocity": "VEL",
    "spectrum_width": "WIDTH",
    "correlation_coefficient": "RHOHV",
    "differential_reflectivity": "ZDR",
    "specific_differential_phase": "KDP",
    "range_folded": "range_folded_mask",
}
"""Each field of a store, and its name in TorNet."""
MARK = "frame_labels"
"""A variable by which a file is known to be TorNet's."""
FILE_NAME = re.compile(r"(TOR|WRN|NUL)_\d{6}_\d{6}_.*\.nc")

_FILL = -999.0
_FRAME_SHAPE = (len(AZIMUTHS), len(RANGES), len(TILTS))
_MOST_FRAMES = 100
_UNIX_SECONDS = "seconds since 1970-01-01 00:00:00"
_FIX = "use the file as TorNet published it"


class Header(NamedTuple):
    """All that a file holds but its fields.

    `volume` is the same for every copy of a sample. `times` are seconds from 1970, and they and
    `labels` have one value for each frame. The centre is in degrees and metres from the radar.
    """

    volume: str
    times: list[int]
    labels: list[int]
    site: str
    site_latitude: float
    site_longitude: float
    centre_azimuth: float
    centre_range: float
    category: str
    ef_number: int
    event_id: str
    episode_id: str


def _attribute(holder: h5py.HLObject, name: str, default: Any = None) -> Any:
    """Return an attribute as one number or as text. Without a `default` it must be there."""
    value = holder.attrs.get(name, default)
    if value is None:
        raise HookechoError(f"has no attribute {name}; {_FIX}")
    value = "" if isinstance(value, h5py.Empty) else np.ravel(value)[0]
    return value.decode() if isinstance(value, bytes) else value


def _require_layout(file: h5py.File) -> None:
    for name in (*FIELDS.values(), MARK, "time", "azimuth", "range"):
        if name not in file:
            raise HookechoError(f"is not a whole TorNet file, since it has no {name}; {_FIX}")
    frames = file[MARK].shape
    for name in FIELDS.values():
        shape = file[name].shape
        if shape != (*frames, *_FRAME_SHAPE) or len(frames) != 1:
            raise HookechoError(
                f"its {name} has the shape {shape}, and TorNet's is (time, 120, 240, 2); {_FIX}"
            )
    if not 0 < frames[0] <= _MOST_FRAMES:
        raise HookechoError(f"has {frames[0]:,} frames, and 1 to {_MOST_FRAMES} are read; {_FIX}")


def _centre(file: h5py.File, axis: str, offsets: np.ndarray) -> float:
    """Return the middle of an axis, whose values must lie at `offsets` from it."""
    values = file[axis][:].astype(float)
    centre = values.mean()
    if not np.allclose(values - centre, offsets, rtol=0, atol=(offsets[1] - offsets[0]) / 2):
        raise HookechoError(f"its {axis} doesn't rise in TorNet's even steps; {_FIX}")
    return float(centre)


def _seconds(time: h5py.Dataset) -> list[int]:
    units = _attribute(time, "units", _UNIX_SECONDS)
    values = time[:]
    if not np.isfinite(values).all():
        raise HookechoError(f"has a frame without a time; {_FIX}")
    if units != _UNIX_SECONDS:
        values = decode_cf_datetime(values, units).astype("datetime64[s]")
    return values.astype(np.int64).tolist()


def read_header(path: Path) -> Header:
    """Return what a file says of its storm, and check that its fields have TorNet's shape."""
    if not signature(path).startswith(HDF5):
        raise HookechoError("is not NetCDF-4, as TorNet's files are; download it again")
    with h5py.File(path) as file:
        _require_layout(file)
        times = _seconds(file["time"])
        labels = file[MARK][:]
        if not np.isin(labels, (0, 1)).all() or len(labels) != len(times):
            raise HookechoError(f"its {MARK} aren't 0 or 1 for each frame; {_FIX}")
        site = str(_attribute(file, "site_name"))
        azimuth = _centre(file, "azimuth", AZIMUTHS) % 360
        distance = _centre(file, "range", RANGES)
        category = str(_attribute(file, "category"))
        event = str(_attribute(file, "event_id", ""))
        cell = str(_attribute(file, "scit_id", ""))
        identity = repr((site, times, azimuth, distance, category, event, cell))
        return Header(
            volume=hashlib.sha256(identity.encode()).hexdigest()[:20],
            times=times,
            labels=labels.astype(int).tolist(),
            site=site,
            site_latitude=float(_attribute(file, "site_lat")),
            site_longitude=float(_attribute(file, "site_lon")),
            centre_azimuth=azimuth,
            centre_range=distance,
            category=category,
            ef_number=int(np.nan_to_num(float(_attribute(file, "ef_number")), nan=-1)),
            event_id=event,
            episode_id=str(_attribute(file, "episode_id", "")),
        )


def _decoded(array: h5py.Dataset) -> np.ndarray:
    """Return a field over (frame, tilt, azimuth, range), with NaN for its fill value."""
    values = np.ascontiguousarray(array[:].transpose(0, 3, 1, 2), np.float32)
    values[values == _attribute(array, "_FillValue", _FILL)] = np.nan
    if "scale_factor" in array.attrs or "add_offset" in array.attrs:
        values *= _attribute(array, "scale_factor", 1)
        values += _attribute(array, "add_offset", 0)
    return values


def read_frames(path: Path) -> dict[str, np.ndarray]:
    """Return each field of a file over (frame, tilt, azimuth, range)."""
    with naming(path), h5py.File(path) as file:
        return {name: _decoded(file[theirs]) for name, theirs in FIELDS.items()}
