"""NEXRAD Level II of any era, decoded by Py-ART a sweep at a time."""

import bz2
import io
from typing import Any

import numpy as np
import pandas as pd
from pyart.io.nexrad_level2 import NEXRADLevel2File

from hookecho.core.support.errors import HookechoError
from hookecho.data.radar.sites import guess_site
from hookecho.data.radar.sweeps import LARGEST_VOLUME, Moment, Scan, Site, Sweep
from hookecho.data.unpack import require_within

SIGNATURES = (b"AR2V", b"ARCHIVE2")
_MOMENTS = {"REF": "reflectivity", "VEL": "velocity", "SW": "spectrum_width", "RHO": "correlation"}
_HEADER, _CONTROL_WORD, _PADDING = 24, 4, 12
_NO_ECHO, _RANGE_FOLDED = 0, 1
_FARTHEST = 330_000.0  # m: the farthest storm, and the corner of a wide window around it


def _inflated(content: bytes) -> bytes:
    """The file with its bzip2 records unpacked, which Py-ART would do without a limit."""
    if not content.startswith(b"BZ", _HEADER + _CONTROL_WORD):
        return content
    records, at = bytearray(), _HEADER
    while at + _CONTROL_WORD < len(content):
        size = abs(int.from_bytes(content[at : at + _CONTROL_WORD], signed=True))
        at += _CONTROL_WORD + size
        unpacker = bz2.BZ2Decompressor()
        records += unpacker.decompress(content[at - size : at], LARGEST_VOLUME + 1 - len(records))
        require_within(len(records), LARGEST_VOLUME)
        if size and not unpacker.eof:
            raise HookechoError("is cut short; download it again")
    return b"".join((content[:_HEADER], bytes(_PADDING), memoryview(records)[_PADDING:]))


def _moment(file: Any, scan: int, code: str) -> Moment:
    block = file.radial_records[file.scan_msgs[scan][0]][code]
    ranges = file.get_range(scan, code).astype(float)
    ranges = ranges[ranges < _FARTHEST]
    raw = file.get_data(code, len(ranges), [scan], raw_data=True)
    values = (raw.astype(np.float32) - block["offset"]) / block["scale"]
    values[raw <= _RANGE_FOLDED] = np.nan
    if code == "REF":
        values[raw == _NO_ECHO] = 0
    return Moment(values, ranges)


def _sweep(file: Any, scan: int) -> Sweep:
    first = file.radial_records[file.scan_msgs[scan][0]]
    held = [code for code in _MOMENTS if code in first and first[code]["ngates"] > 1]
    elevation = float(np.median(file.get_elevation_angles([scan])))
    return Sweep(
        (elevation + 180) % 360 - 180,
        file.get_azimuth_angles([scan]),
        file.get_nyquist_vel([scan]),
        {_MOMENTS[code]: _moment(file, scan, code) for code in held},
    )


def read_level2(content: bytes, name: str, site: str | None) -> Scan:
    """A volume. One without a position is placed by `site`, its header or its file's `name`."""
    file = NEXRADLevel2File(io.BytesIO(_inflated(content)))
    stated = file.volume_header["icao"].decode("ascii", "ignore").strip("\0 ")
    latitude, longitude, altitude = file.location()
    # Terminal Doppler radars write their position in other units.
    if (latitude or longitude) and abs(latitude) <= 90:
        place = Site(stated or "NEXRAD", latitude, longitude, altitude)
    else:
        place = guess_site(stated, site, name)
    scans = [scan for scan in range(file.nscans) if file.get_nrays(scan) > 2]
    time = pd.Timestamp(file.get_times(scans[:1])[0])
    return Scan(place, time, [_sweep(file, scan) for scan in scans])
