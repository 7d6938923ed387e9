"""ODIM HDF5 and CfRadial 1, the formats in which other radars are exchanged, read by Py-ART."""

import re
from pathlib import Path
from typing import Any

import h5py
import netCDF4
import numpy as np
import pandas as pd
import pyart

from hookecho.core.errors import HookechoError
from hookecho.data.radar.sites import guess_site
from hookecho.data.radar.sweeps import Moment, Scan, Site, Sweep

# Each moment's usual names, best first, and then its CF standard name.
_NAMES = {
    "reflectivity": "DBZH corrected_reflectivity reflectivity DBZ reflectivity_horizontal REF DZ "
    "TH equivalent_reflectivity_factor",
    "velocity": "VRADH VRAD corrected_velocity velocity VEL mean_doppler_velocity VR "
    "radial_velocity_of_scatterers_away_from_instrument",
    "spectrum_width": "WRADH WRAD spectrum_width WIDTH spectral_width SW doppler_spectrum_width",
    "correlation": "RHOHV cross_correlation_ratio RHO cross_correlation_ratio_hv",
}


def _choose(standard_names: dict[str, str]) -> dict[str, str]:
    """Which of the file's fields serves as each moment."""
    known = {standard: name for name, standard in standard_names.items()}
    known |= {name: name for name in standard_names}
    found = {
        moment: [known[name] for name in names.split() if name in known]
        for moment, names in _NAMES.items()
    }
    return {moment: names[0] for moment, names in found.items() if names}


def _scan(radar: Any, fields: dict[str, str], nyquist: np.ndarray, label: str, hints: str) -> Scan:
    if radar.scan_type not in ("ppi", "sector"):
        raise HookechoError(f"is a {radar.scan_type} scan; give a volume of PPI sweeps")
    place = [float(part["data"][0]) for part in (radar.latitude, radar.longitude, radar.altitude)]
    if np.isfinite(place).all() and any(place[:2]):
        site = Site(re.sub(r"\W+", "", label) or f"{place[0]:.2f},{place[1]:.2f}", *place)
    else:
        site = guess_site(label, hints)
    ranges = np.asarray(radar.range["data"], float)
    sweeps = []
    for rays in radar.iter_slice():
        moments = {}
        for moment, name in fields.items():
            values = np.ma.asarray(radar.fields[name]["data"][rays], np.float32)
            if moment == "reflectivity":
                moments[moment] = Moment(values.filled(0), ranges)
            elif np.isfinite(measured := values.filled(np.nan)).any():
                moments[moment] = Moment(measured, ranges)
        elevation = float(np.ma.median(radar.elevation["data"][rays]))
        azimuth = np.asarray(radar.azimuth["data"][rays], float)
        sweeps.append(Sweep(elevation, azimuth, nyquist[rays], moments))
    time = pd.Timestamp(pyart.util.datetime_from_radar(radar).isoformat()).floor("s")
    return Scan(site, time, sweeps)


def read_odim(path: Path, site: str | None) -> Scan:
    """An ODIM polar volume."""
    with h5py.File(path) as file:
        how = dict(file["how"].attrs) if "how" in file else {}
        names = sorted(
            (name for name in file if name.startswith("dataset")), key=lambda n: int(n[7:])
        )
        # Py-ART leaves out the Nyquist velocity.
        nyquist = [
            getattr(file[name].get("how"), "attrs", {}).get("NI", how.get("NI", 0))
            for name in names
        ]
        held = [part for name, part in file["dataset1"].items() if name.startswith("data")]
        fields = _choose({np.asarray(p["what"].attrs["quantity"], str).item(): "" for p in held})
    radar = pyart.aux_io.read_odim_h5(
        str(path), file_field_names=True, include_fields=list(fields.values())
    )
    source = dict(re.findall(r"(\w+):([^,;]+)", radar.metadata["source"]))
    label = next((source[key] for key in ("NOD", "RAD", "WMO", "PLC") if key in source), "")
    by_ray = np.repeat(np.ravel(nyquist), radar.rays_per_sweep["data"])
    scan = _scan(radar, fields, by_ray, label, f"{site} {path.name}")
    return scan._replace(beam_width=float(how.get("beamwV", how.get("beamwidth", 1.0))))


def read_cfradial(path: Path, site: str | None) -> Scan:
    """A CfRadial 1 volume."""
    with netCDF4.Dataset(path) as file:
        fields = _choose({n: getattr(v, "standard_name", "") for n, v in file.variables.items()})
    radar = pyart.io.read_cfradial(str(path), include_fields=list(fields.values()))
    stated = (radar.instrument_parameters or {}).get("nyquist_velocity", {"data": 0.0})
    nyquist = np.broadcast_to(np.ma.filled(stated["data"], 0), radar.nrays)
    label = str(radar.metadata.get("instrument_name", ""))
    return _scan(radar, fields, nyquist, label, f"{site} {path.name}")
