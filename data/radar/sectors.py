"""Samples like TorNet's, cut from the two lowest tilts of a Level II volume.

Each gate of a sample is one gate of the radar, unsmoothed and unfiltered. Where a tilt is scanned
twice, velocity and spectrum width come from the Doppler cut and the rest from the surveillance cut.
"""

from functools import partial

import numpy as np
import pandas as pd
import xarray as xr
from scipy import ndimage

from hookecho.core.dataset import polar
from hookecho.core.dataset.polar import SECTOR_DETAILS
from hookecho.core.weather import geo
from hookecho.data.radar import doppler
from hookecho.data.radar.centres import CORE
from hookecho.data.radar.phase import with_specific_phase
from hookecho.data.radar.polar import PolarVolume, Tilt
from hookecho.data.radar.sweeps import Sweep
from hookecho.data.store.lazy import on_demand

SECTOR_FIELDS = {
    "reflectivity": "reflectivity",
    "radial_velocity": "velocity",
    "spectrum_width": "spectrum_width",
    "correlation_coefficient": "correlation",
    "differential_reflectivity": "differential_reflectivity",
    "specific_differential_phase": "specific_differential_phase",
    "range_folded": "range_folded",
}
"""Each field of a sample, and the moment that it is."""

_BACKGROUNDS = {"differential_reflectivity": polar.ZDR_BACKGROUND, "range_folded": 0}
_SAME_TILT = 0.2  # degrees
_HEAVY = 45.0  # dBZ
_NEAREST = 10_000.0  # m from the radar
_MIDDLE = 2 / 3  # of a sector's width and depth


def _is_in_middle(place: complex, centres: np.ndarray) -> np.ndarray:
    """Return whether a place is well inside each sector. Both are metres north + 1j * east."""
    turn = np.abs(np.angle(place * centres.conj(), deg=True))
    beyond = np.abs(abs(place) - np.abs(centres))
    return (turn <= _MIDDLE * polar.AZIMUTHS[-1]) & (beyond <= _MIDDLE * polar.RANGES[-1])


def _dealiased(sweep: Sweep) -> Sweep:
    sweep = sweep.in_order()
    return sweep._replace(values=doppler.dealias(sweep.values, sweep.nyquist))


class SectorVolume(PolarVolume):
    """The two tilts of a volume that are nearest to TorNet's."""

    def lowest_tilt(self) -> bytes:
        """Return the lowest tilt, packed for the map. On this grid NaN stands for no echo."""
        sweep = self._tilts[0]["reflectivity"]
        filled = sweep._replace(values=np.nan_to_num(sweep.values))
        return self._packed(self._tilts[0] | {"reflectivity": filled})

    def _chosen(self, tilts: list[Tilt]) -> list[Tilt]:
        # Some radars on hills scan below 0.5°.
        elevations = np.array([tilt["reflectivity"].elevation for tilt in tilts])
        lower = int(np.abs(elevations[:-1] - polar.TILTS[0]).argmin())
        return tilts[lower : lower + 2]

    def centres(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the latitudes and the longitudes of the peaks of strong low-level echo.

        Near the radar a sector is narrower than a storm, and would cut off its hook. So any core
        that is in the middle of no sector then gets one of its own, the strongest first.
        """
        east, north = self._search_grid()
        strongest = np.nan_to_num(self._reflectivity).max(axis=0)[self._nearest_cells(east, north)]
        peak_east, peak_north = self._offsets(*self._peaks(strongest, CORE))
        centres = list(peak_north + 1j * peak_east)
        smooth = ndimage.uniform_filter(strongest, 3)
        is_core = (smooth >= _HEAVY) & (np.hypot(east, north) >= _NEAREST)
        for core in (north + 1j * east)[is_core][np.argsort(-smooth[is_core], kind="stable")]:
            if not _is_in_middle(core, np.array(centres, complex)).any():
                centres.append(core)
        places = np.array(centres, complex)
        return geo.displace(self._radar.latitude, self._radar.longitude, places.imag, places.real)

    def remark(self) -> str:
        """Say how the samples depart from TorNet's, or return "" if they don't."""
        remarks = []
        if np.abs(self._elevations - polar.TILTS).max() > _SAME_TILT:
            used = " and ".join(f"{elevation:.1f}°" for elevation in self._elevations)
            remarks.append(f"its tilts at {used} stand in for 0.5° and 0.9°")
        for moment, words in (("velocity", "velocity"), ("correlation", "dual polarisation")):
            lacking = [tilt["reflectivity"].elevation for tilt in self._tilts if moment not in tilt]
            if lacking:
                where = " or ".join(f"{elevation:.1f}°" for elevation in lacking)
                remarks.append(f"it has no {words} at {where}, which a network takes for no echo")
        return "; ".join(remarks)

    def sectors(self, latitude: np.ndarray, longitude: np.ndarray) -> dict[str, np.ndarray]:
        """Return fields over (storm, tilt, azimuth, range), and each storm's `SECTOR_DETAILS`."""
        east, north = self._offsets(latitude, longitude)
        # A sector's edges fall between rays and between gates.
        azimuth = np.rint(np.degrees(np.arctan2(east, north)) / polar.RAY) * polar.RAY % 360
        distance = np.rint(np.hypot(east, north) / polar.GATE) * polar.GATE
        lower, upper = np.tile(self._elevations[:, None], len(east))
        found = dict(zip(SECTOR_DETAILS, (azimuth, distance, lower, upper), strict=True))
        for level, tilt in enumerate(map(with_specific_phase, self._tilts)):
            for name, moment in SECTOR_FIELDS.items():
                if moment not in tilt:
                    continue
                sweep = _dealiased(tilt[moment]) if moment == "velocity" else tilt[moment]
                field = found.setdefault(name, _blank(name, len(east)))
                for sector, bearing, away in zip(field, azimuth, distance, strict=True):
                    values = sweep.at(bearing + polar.AZIMUTHS, away + polar.RANGES)
                    np.copyto(sector[level], values, where=np.isfinite(values))
        return found


def _blank(field: str, count: int) -> np.ndarray:
    return np.full((count, *polar.POLAR_SHAPE), _BACKGROUNDS.get(field, np.nan), np.float32)


def _read(scans: pd.DataFrame, field: str, rows: np.ndarray) -> np.ndarray:
    """Return one field of some scans, from their surveys."""
    values = _blank(field, len(rows))
    for path, group in scans.iloc[rows].reset_index(drop=True).groupby("survey"):
        with np.load(str(path)) as file:
            if field in file:
                values[group.index] = file[field][group["patch"]]
    return values


def sectors(scans: pd.DataFrame, fields: list[str]) -> xr.Dataset:
    """Return the scans' samples, whose fields are read only when they are indexed."""
    sizes = dict(zip(polar.POLAR_AXES, polar.POLAR_SHAPE, strict=True))
    lazy = {name: on_demand(partial(_read, scans, name), len(scans), sizes) for name in fields}
    details = scans.reindex(columns=list(SECTOR_DETAILS))
    return polar.as_polar(lazy).assign(
        {
            name: ("storm", details[name].to_numpy(float), {"units": units})
            for name, units in SECTOR_DETAILS.items()
        }
    )
