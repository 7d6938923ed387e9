"""NEXRAD Level II of any era, decoded by Py-ART a sweep at a time.

A file is a header and then messages, which newer files pack into bzip2 records. The real-time feed
sends the same bytes in chunks, of which only the first has the header.
"""

import bz2
import io
from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd
from pyart.io.nexrad_level2 import NEXRADLevel2File

from hookecho.core.support.errors import HookechoError
from hookecho.data.radar.sweeps import LARGEST_VOLUME, USUAL_MOMENTS, Scan, Site, Sweep
from hookecho.data.unpack import require_within

SIGNATURES = (b"AR2V", b"ARCHIVE2")
_MOMENTS = {
    "REF": "reflectivity",
    "VEL": "velocity",
    "SW": "spectrum_width",
    "RHO": "correlation",
    "ZDR": "differential_reflectivity",
    "PHI": "differential_phase",
}
_FARTHEST = 330_000.0  # m: the farthest storm, and the corner of a wide window around it
_CUT_SHORT = "is cut short in the middle of a record; download it again"

# Sizes in bytes.
_HEADER = 24
_CONTROL_WORD = 4
_PADDING = 12
_MESSAGE_HEADER = 16
_FIXED_MESSAGE = 2432

# Codes in the file.
_NO_ECHO = 0
_RANGE_FOLDED = 1
_END_OF_VOLUME = 4
_MODEL_MESSAGE = 29
_RAY_MESSAGE = 31


def is_later_chunk(start: bytes) -> bool:
    """Return whether a file that starts with these bytes is a real-time chunk after the first."""
    return start.startswith(b"BZh", _CONTROL_WORD) and start.startswith(b"1AY&SY", 8)


def _inflated(content: bytes) -> bytes:
    """Return the file with its bzip2 records unpacked, which Py-ART would do without a limit."""
    records = bytearray()
    position = _HEADER
    while position + _CONTROL_WORD < len(content):
        start = position + _CONTROL_WORD
        size = abs(int.from_bytes(content[position:start], signed=True))
        position = start + size
        unpacker = bz2.BZ2Decompressor()
        records += unpacker.decompress(content[start:position], LARGEST_VOLUME + 1 - len(records))
        require_within(len(records), LARGEST_VOLUME)
        if size and not unpacker.eof:
            raise HookechoError(_CUT_SHORT)
    return b"".join((content[:_HEADER], bytes(_PADDING), memoryview(records)[_PADDING:]))


def _message_size(header: bytes) -> int:
    """Return the bytes that a message takes up, as Py-ART steps over it."""
    if len(header) < _MESSAGE_HEADER or header[3] not in (_RAY_MESSAGE, _MODEL_MESSAGE):
        return _FIXED_MESSAGE
    size = int.from_bytes(header[:2])
    if header[3] == _RAY_MESSAGE:
        return _PADDING + 2 * size
    return _MESSAGE_HEADER + (int.from_bytes(header[12:]) if size == 0xFFFF else size)


def _whole_length(content: bytes) -> int:
    """Return how many bytes of an unpacked file are its header and whole messages."""
    position = _HEADER
    while True:
        start = position + _PADDING
        end = position + _message_size(content[start : start + _MESSAGE_HEADER])
        if end > len(content):
            return position
        position = end


def _is_short(file: NEXRADLevel2File) -> bool:
    """Return whether the volume stops before its last ray, or lacks a chunk before that."""
    rays = [record["msg_header"] for record in file.radial_records]
    # Py-ART gives the status of a ray in newer files the name "radial_spacing".
    statuses = {ray.get("radial_status", ray.get("radial_spacing")) & 0xF for ray in rays}
    numbered = sum(rays[sweep[-1]]["azimuth_number"] for sweep in file.scan_msgs if len(sweep))
    whole_sweeps = [len(sweep) >= 300 for sweep in file.scan_msgs]
    return _END_OF_VOLUME not in statuses or numbered - len(rays) >= 100 or not all(whole_sweeps)


def _sweeps(
    file: NEXRADLevel2File, scan: int, moments: Collection[str], for_sectors: bool
) -> Iterator[Sweep]:
    first = file.radial_records[file.scan_msgs[scan][0]]
    start = pd.Timestamp(file.get_times([scan])[0])
    elevation = (float(np.median(file.get_elevation_angles([scan]))) + 180) % 360 - 180
    azimuth = file.get_azimuth_angles([scan])
    nyquist = file.get_nyquist_vel([scan])
    for code, moment in _MOMENTS.items():
        if moment not in moments or code not in first or first[code]["ngates"] <= 1:
            continue
        ranges = file.get_range(scan, code).astype(float)
        ranges = ranges[ranges < _FARTHEST]
        raw = file.get_data(code, len(ranges), [scan], raw_data=True)
        values = (raw.astype(np.float32) - first[code]["offset"]) / first[code]["scale"]
        values[raw <= _RANGE_FOLDED] = np.nan
        if moment == "reflectivity" and not for_sectors:
            values[raw == _NO_ECHO] = 0
        yield Sweep(moment, start, elevation, azimuth, ranges, values, nyquist)
        if moment == "velocity" and for_sectors:
            is_folded = (raw == _RANGE_FOLDED).astype(np.float32)
            yield Sweep("range_folded", start, elevation, azimuth, ranges, is_folded, nyquist)


def read_level2(
    content: bytes, moments: Collection[str] = USUAL_MOMENTS, for_sectors: bool = False
) -> Scan:
    """Return the volume in a file's bytes, with its site as the file states it.

    A volume that ends between records, as one still being scanned does, is marked as short. One
    that ends inside a record is a broken copy, and is refused.

    `for_sectors` leaves reflectivity NaN where there is no echo, and adds the moment "range_folded".
    """
    if content.startswith(b"BZ", _HEADER + _CONTROL_WORD):
        content = _inflated(content)
        whole = len(content)
    else:
        whole = _whole_length(content)
    is_torn = whole < len(content)
    if whole < _HEADER + _PADDING:
        raise HookechoError(_CUT_SHORT)
    try:
        file = NEXRADLevel2File(io.BytesIO(content[:whole]))
    except ValueError as error:
        if "No MSG31" not in str(error):
            raise
        problem = "holds no rays yet; if it is a real-time chunk, give the later ones with it"
        raise HookechoError(_CUT_SHORT if is_torn else problem) from error
    is_short = _is_short(file)
    if is_short and is_torn:
        raise HookechoError(_CUT_SHORT)
    name = file.volume_header["icao"].decode("ascii", "ignore").strip("\0 ")
    scans = [scan for scan in range(file.nscans) if file.get_nrays(scan) > 2]
    sweeps = [sweep for scan in scans for sweep in _sweeps(file, scan, moments, for_sectors)]
    return Scan(Site(name or "NEXRAD", *file.location()), sweeps, is_short=is_short)
