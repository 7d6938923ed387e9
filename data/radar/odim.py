"""ODIM HDF5, in which European and Australian radars are exchanged.

A volume may be one file, or a file for each sweep or quantity. The files are read with h5py,
because xradar ignores `astart`, which turns Australian sweeps by half a ray, and takes as long
to open a volume as the whole import does. The tests hold the values against xradar's.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd

from hookecho.core.support.errors import HookechoError
from hookecho.data.radar.sweeps import USUAL_MOMENTS, Header, Scan, Site, Sweep, best_names

_POLAR_OBJECTS = ("PVOL", "SCAN", "AZIM")
_OTHER_OBJECTS = {
    "COMP": "a composite",
    "IMAGE": "a Cartesian image",
    "CVOL": "a Cartesian volume",
    "VP": "a vertical profile",
    "XSEC": "a cross-section",
    "ELEV": "an RHI scan",
}


def _attribute(key: str, *groups: h5py.Group, default: Any = None) -> Any:
    """Return an attribute such as "what/gain", from the first of the groups that has it.

    Some services write each value as an array of one element, which is unwrapped here.
    """
    kind, _, name = key.rpartition("/")
    for group in groups:
        holder = group.get(kind) if kind else group
        if holder is not None and name in holder.attrs:
            value = np.asarray(holder.attrs[name])
            if value.size != 1:
                return value
            item = value.item()
            return item.decode("latin-1").strip("\0 ") if isinstance(item, bytes) else item
    if default is None:
        raise HookechoError(f"lacks the ODIM attribute {key}; give a file that has it")
    return default


def _numbered(group: h5py.Group, prefix: str) -> list[h5py.Group]:
    """Return the subgroups such as dataset1 and dataset2, in the order of their numbers."""
    names = [name for name in group if re.fullmatch(rf"{prefix}\d+", name)]
    return [group[name] for name in sorted(names, key=lambda name: int(name[len(prefix) :]))]


def _time(date: Any, time: Any) -> pd.Timestamp:
    return pd.to_datetime(f"{date}{time:0>6}", format="%Y%m%d%H%M%S")


def _nominal_time(file: h5py.File) -> pd.Timestamp:
    return _time(_attribute("what/date", file), _attribute("what/time", file))


def _start(dataset: h5py.Group) -> pd.Timestamp:
    date = _attribute("what/startdate", dataset, default="")
    if not date:
        return _nominal_time(dataset.file)
    return _time(date, _attribute("what/starttime", dataset))


def _datasets(file: h5py.File) -> list[h5py.Group]:
    kind = _attribute("what/object", file, default="PVOL")
    if kind not in _POLAR_OBJECTS:
        what = _OTHER_OBJECTS.get(kind, f"a product of the kind {kind}")
        raise HookechoError(f"is {what}, not a radar's sweeps; give the polar volume (PVOL)")
    return _numbered(file, "dataset")


def _site(file: h5py.File) -> Site:
    source = dict(re.findall(r"(\w+):([^,;]+)", _attribute("what/source", file, default="")))
    names = [source.get(key, "") for key in ("NOD", "RAD", "WMO", "PLC")]
    # A radar that has no WMO number is given zeros.
    name = next((name for name in names if name.strip("0")), "")
    place = [_attribute(f"where/{key}", file, default=np.nan) for key in ("lat", "lon", "height")]
    return Site(name, *map(float, place))


def _elevation(dataset: h5py.Group) -> float:
    return float(_attribute("where/elangle", dataset))


def _azimuth(dataset: h5py.Group, rays: int) -> np.ndarray:
    """Return the middle of each ray."""
    starts = _attribute("how/startazA", dataset, default=np.nan)
    if np.size(starts) == rays:
        stops = _attribute("how/stopazA", dataset, default=np.roll(starts, -1))
        widths = (stops - starts + 180) % 360 - 180
        return (starts + widths / 2) % 360
    first = _attribute("how/astart", dataset, dataset.file, default=0.0)
    span = 360.0
    if _attribute("what/object", dataset.file, default="PVOL") == "AZIM":
        first = _attribute("where/startaz", dataset)
        span = (_attribute("where/stopaz", dataset) - first) % 360 or 360.0
    return (first + (np.arange(rays) + 0.5) * span / rays) % 360


def _ranges(dataset: h5py.Group, gates: int) -> np.ndarray:
    """Return the middle of each gate. `rstart` is in km up to version 2.3, and then in metres."""
    stated = _attribute("Conventions", dataset.file, default="")
    stated += " " + _attribute("what/version", dataset.file, default="")
    version = re.search(r"(\d+)[._](\d+)", stated)
    in_metres = version is not None and (int(version[1]), int(version[2])) >= (2, 4)
    first = _attribute("where/rstart", dataset, default=0.0) * (1 if in_metres else 1000)
    return first + (np.arange(gates) + 0.5) * _attribute("where/rscale", dataset)


def _sweep(data: h5py.Group, moment: str) -> Sweep:
    dataset = data.parent
    raw = data["data"][:]
    values = raw.astype(np.float32) * np.float32(_attribute("what/gain", data, dataset, default=1))
    values += np.float32(_attribute("what/offset", data, dataset, default=0))
    values[raw == _attribute("what/nodata", data, dataset, default=np.nan)] = np.nan
    no_echo = raw == _attribute("what/undetect", data, dataset, default=np.nan)
    values[no_echo] = 0 if moment == "reflectivity" else np.nan
    rays, gates = raw.shape
    nyquist = _attribute("how/NI", data, dataset, dataset.file, default=0.0)
    return Sweep(
        moment,
        _start(dataset),
        _elevation(dataset),
        _azimuth(dataset, rays),
        _ranges(dataset, gates),
        values,
        np.full(rays, nyquist, float),
    )


def _sweeps(datasets: list[h5py.Group], moments: Collection[str]) -> Iterator[Sweep]:
    """Yield the best quantity for each moment at each elevation, whichever file it is in."""
    found: dict[float, dict[str, list[h5py.Group]]] = defaultdict(lambda: defaultdict(list))
    for dataset in datasets:
        quantities = found[round(_elevation(dataset), 1)]
        for data in _numbered(dataset, "data"):
            quantities[_attribute("what/quantity", data, dataset, default="")].append(data)
    for quantities in found.values():
        for name, moment in best_names(quantities, moments).items():
            yield from (_sweep(data, moment) for data in quantities[name])


def read_header(path: Path) -> Header:
    """Return the radar, the nominal time and the elevations of an ODIM file."""
    with h5py.File(path) as file:
        elevations = frozenset(map(_elevation, _datasets(file)))
        return Header(f"ODIM {_site(file)[:3]}", _nominal_time(file), elevations)


def read_odim(paths: Sequence[Path], moments: Collection[str] = USUAL_MOMENTS) -> Scan:
    """Return the volume that one or more ODIM files hold, with its site as they state it."""
    files = [h5py.File(path) for path in paths]
    try:
        datasets = [dataset for file in files for dataset in _datasets(file)]
        sweeps = sorted(_sweeps(datasets, moments), key=lambda sweep: sweep.start)
        beam_width = _attribute("how/beamwidth", *files, default=1.0)
        beam_width = _attribute("how/beamwV", *files, default=beam_width)
        planned = _attribute("how/scan_count", *datasets, *files, default=0)
        held = len({(_start(dataset), _elevation(dataset)) for dataset in datasets})
        return Scan(_site(files[0]), sweeps, float(beam_width), held < planned)
    finally:
        for file in files:
            file.close()
