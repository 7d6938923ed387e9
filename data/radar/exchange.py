"""ODIM HDF5 and CfRadial 1, the formats in which other radars are exchanged, read by Py-ART."""

import re
from collections import ChainMap, defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import h5py
import netCDF4
import numpy as np
import pandas as pd
import pyart

from hookecho.core.support.errors import HookechoError
from hookecho.data.radar.sites import guess_site
from hookecho.data.radar.sweeps import Moment, Scan, Site, Sweep

Field = TypeVar("Field")

# Each moment's usual names, best first, and then its CF standard name.
_NAMES = {
    "reflectivity": "DBZH corrected_reflectivity reflectivity DBZ reflectivity_horizontal REF DZ "
    "TH equivalent_reflectivity_factor",
    "velocity": "VRADH VRAD corrected_velocity velocity VEL mean_doppler_velocity VR "
    "radial_velocity_of_scatterers_away_from_instrument",
    "spectrum_width": "WRADH WRAD spectrum_width WIDTH spectral_width SW doppler_spectrum_width",
    "correlation": "RHOHV cross_correlation_ratio RHO cross_correlation_ratio_hv",
}


def _choose(held: Mapping[str, Field]) -> dict[str, Field]:
    """Which of a file's named fields serves as each moment."""
    found = {m: [held[n] for n in names.split() if n in held] for m, names in _NAMES.items()}
    return {moment: fields[0] for moment, fields in found.items() if fields}


def _sweep(radar: Any, rays: slice, fields: dict[str, np.ndarray], nyquist: Any) -> Sweep:
    if radar.scan_type not in ("ppi", "sector"):
        raise HookechoError(f"is a {radar.scan_type} scan; give a volume of PPI sweeps")
    ranges = np.asarray(radar.range["data"], float)
    moments = {
        moment: Moment(values, ranges[: values.shape[1]])
        for moment, values in fields.items()
        if np.isfinite(values).any()
    }
    azimuth = np.asarray(radar.azimuth["data"][rays], float)
    elevation = float(np.median(np.asarray(radar.elevation["data"][rays])))
    return Sweep(elevation, azimuth, np.broadcast_to(nyquist, len(azimuth)), moments)


def _site(radar: Any, label: str, *hints: str | None) -> Site:
    parts = radar.latitude, radar.longitude, radar.altitude
    place = [float(np.ma.filled(part["data"], np.nan).flat[0]) for part in parts]
    if np.isfinite(place).all() and any(place[:2]):
        return Site(re.sub(r"\W+", "", label) or f"{place[0]:.2f},{place[1]:.2f}", *place)
    return guess_site(label, *hints)


def _start(radar: Any) -> pd.Timestamp:
    return pd.Timestamp(pyart.util.datetime_from_radar(radar).isoformat()).floor("s")


def _attributes(kind: str, *groups: h5py.Group) -> Mapping[str, Any]:
    """ODIM's `what` or `how`, in which a group inherits from those above it."""
    return ChainMap(*(group[kind].attrs for group in groups if kind in group))


def _odim_fields(dataset: h5py.Group) -> dict[str, np.ndarray]:
    """Py-ART would merge "no echo" with "no data", and take every sweep to be like the first."""
    parts = [dataset[name] for name in dataset if name.startswith("data")]
    named = {np.asarray(_attributes("what", p, dataset)["quantity"], str).item(): p for p in parts}
    fields = {}
    for moment, part in _choose(named).items():
        what, raw = _attributes("what", part, dataset), part["data"][:]
        values = raw.astype(np.float32) * np.float32(what.get("gain", 1))
        values += np.float32(what.get("offset", 0))
        values[raw == what.get("nodata")] = np.nan
        values[raw == what.get("undetect")] = 0 if moment == "reflectivity" else np.nan
        fields[moment] = values
    return fields


def read_odim(path: Path, site: str | None) -> Scan:
    """An ODIM polar volume. Py-ART gives the rays, for each set of sweeps with the same gates."""
    sweeps, radars, alike = {}, [], defaultdict(list)
    with h5py.File(path) as file:
        for number in sorted(int(name[7:]) for name in file if name.startswith("dataset")):
            where = file[f"dataset{number}/where"].attrs
            alike[str((where["rstart"], where["rscale"]))].append(number)
        for numbers in alike.values():
            names = [f"dataset{number}" for number in numbers]
            radar = pyart.aux_io.read_odim_h5(str(path), include_fields=[], include_datasets=names)
            for number, name, rays in zip(numbers, names, radar.iter_slice(), strict=True):
                nyquist = _attributes("how", file[name], file).get("NI", 0)
                sweeps[number] = _sweep(radar, rays, _odim_fields(file[name]), nyquist)
            radars.append(radar)
        how = _attributes("how", file)
        beam_width = np.asarray(how.get("beamwV", how.get("beamwidth", 1.0)), float).item()
    source = dict(re.findall(r"(\w+):([^,;]+)", radar.metadata["source"]))
    label = next((source[key] for key in ("NOD", "RAD", "WMO", "PLC") if key in source), "")
    place, in_order = _site(radar, label, site, path.name), [sweeps[k] for k in sorted(sweeps)]
    return Scan(place, min(map(_start, radars)), in_order, beam_width)


def read_cfradial(path: Path, site: str | None) -> Scan:
    """A CfRadial 1 volume. A gate without reflectivity is taken to be without echo."""
    with netCDF4.Dataset(path) as file:
        held = {getattr(field, "standard_name", ""): name for name, field in file.variables.items()}
        names = _choose(held | {name: name for name in file.variables})
    radar = pyart.io.read_cfradial(str(path), include_fields=list(names.values()))
    stated = (radar.instrument_parameters or {}).get("nyquist_velocity", {"data": 0.0})
    nyquist = np.broadcast_to(np.ma.filled(stated["data"], 0), radar.nrays)
    sweeps = []
    for rays in radar.iter_slice():
        fields = {
            moment: np.ma.filled(radar.fields[name]["data"][rays].astype(np.float32), np.nan)
            for moment, name in names.items()
        }
        if "reflectivity" in fields:
            fields["reflectivity"] = np.nan_to_num(fields["reflectivity"])
        sweeps.append(_sweep(radar, rays, fields, nyquist[rays]))
    label = str(radar.metadata.get("instrument_name", ""))
    return Scan(_site(radar, label, site, path.name), _start(radar), sweeps)
