"""One radar's volume: its tilts, cleaned, and sampled at any place and altitude."""

import itertools

import numpy as np

from hookecho.core.dataset.fields import RADAR_FIELDS
from hookecho.core.support.errors import HookechoError
from hookecho.core.weather import geo
from hookecho.data.radar import clutter, doppler
from hookecho.data.radar.centres import CORE, find_centres
from hookecho.data.radar.kernels import BIN, interpolate, regrid
from hookecho.data.radar.sweeps import Moment, Scan, Sweep

FARTHEST_STORM = 230_000.0  # m: the reach of NEXRAD's velocities
_BINS = 330
_BENT_RADIUS = 4 / 3 * geo.EARTH_RADIUS  # over which a beam runs straight
_SAME_TILT = 0.2  # degrees
_WIDEST_GAP = 6.0  # degrees between tilts that may be interpolated across
_DETAIL = 1000.0  # m over which reflectivity and spectrum width are averaged
_SEARCH_CELL = 2000.0  # m
_SEARCH_ALTITUDES = np.arange(2000.0, 20_001.0, 250.0)
_RANGES = (np.arange(_BINS) + 0.5) * BIN


def _tilts(sweeps: list[Sweep]) -> list[tuple[Sweep, Sweep | None]]:
    """At each elevation, upward: the first sweep with reflectivity and the first with velocity."""
    tilts: list[tuple[Sweep, Sweep | None]] = []
    for sweep in sweeps:
        if "reflectivity" not in sweep.moments or len(sweep.azimuth) < 3:
            continue
        if all(abs(sweep.elevation - other.elevation) > _SAME_TILT for other, _ in tilts):
            level = [s for s in sweeps if abs(s.elevation - sweep.elevation) <= _SAME_TILT]
            tilts.append((sweep, next((s for s in level if "velocity" in s.moments), None)))
    if not tilts:
        raise HookechoError("holds no sweep of reflectivity; give a full volume scan")
    return sorted(tilts, key=lambda tilt: tilt[0].elevation)


def _beam(elevation: float) -> tuple[np.ndarray, np.ndarray]:
    """The distance along the ground, and the height above the antenna, of each range bin."""
    out = _RANGES * np.cos(np.radians(elevation))
    up = _RANGES * np.sin(np.radians(elevation)) + _BENT_RADIUS
    return _BENT_RADIUS * np.arctan2(out, up), np.hypot(out, up) - _BENT_RADIUS


def _under(east: np.ndarray, north: np.ndarray) -> np.ndarray:
    """The cells of a polar grid on the ground that (storm, y, x) places draw on."""
    angle = np.radians(np.arange(360))
    under = np.zeros((360, _BINS), bool)
    for x, y in zip(east, north, strict=True):
        reach = np.hypot(x - x.mean(), y - y.mean()).max() + doppler.RADIUS
        along = x.mean() * np.sin(angle) + y.mean() * np.cos(angle)
        chord = np.sqrt(np.maximum(reach**2 + along**2 - x.mean() ** 2 - y.mean() ** 2, 0))
        under |= ((along - chord)[:, None] < _RANGES) & ((along + chord)[:, None] > _RANGES)
    return under


def _on_grid(sweep: Sweep, moment: Moment) -> np.ndarray:
    return regrid(moment.values, sweep.azimuth.astype(float) % 360, moment.ranges, _DETAIL, _BINS)


def _at_gates(cells: np.ndarray, azimuth: np.ndarray, ranges: np.ndarray) -> np.ndarray:
    """The polar grid's nearest cell to each gate."""
    bins = (ranges // BIN).astype(int).clip(0, _BINS - 1)
    return cells[np.rint(azimuth).astype(int) % 360][:, bins]


class PolarVolume:
    """Reflectivity is cleaned at once; velocities only when, and where, they are sampled."""

    def __init__(self, scan: Scan) -> None:
        self.site, self.time = scan.site.name, scan.time
        self._radar, self._half_beam = scan.site, scan.beam_width / 2
        surveillance, self._doppler = zip(*_tilts(scan.sweeps), strict=True)
        self._elevations = np.array([sweep.elevation for sweep in surveillance])
        self._reflectivity = np.stack([self._cleaned(sweep) for sweep in surveillance])

    def _cleaned(self, sweep: Sweep) -> np.ndarray:
        values, ranges = sweep.moments["reflectivity"]
        grid = _on_grid(sweep, Moment(np.maximum(values, 0), ranges))
        altitude = _beam(sweep.elevation)[1] + self._radar.altitude
        if "correlation" in sweep.moments:
            correlation = _on_grid(sweep, sweep.moments["correlation"])
            grid[clutter.is_incoherent(grid, correlation, altitude)] = 0
        grid[clutter.is_weak_and_low(grid, altitude)] = 0
        grid[clutter.is_speckle(grid > 0) & (grid > 0)] = 0
        return grid

    def _kinematics(self, tilt: int, wanted: np.ndarray) -> np.ndarray:
        """Spectrum width, shear and divergence in the `wanted` cells of one tilt."""
        grids = np.full((3, 360, _BINS), np.nan, np.float32)
        if (sweep := self._doppler[tilt]) is None:
            return grids
        sweep, reflectivity = sweep.in_order(), self._reflectivity[tilt]
        usable = wanted & (reflectivity >= clutter.WEAK)
        reach = _RANGES[usable.any(axis=0)].max(initial=0) + BIN

        def within(name: str) -> Moment:
            values, ranges = sweep.moments[name]
            gates = max(int(np.searchsorted(ranges, reach)), 3)
            keep = _at_gates(usable, sweep.azimuth, ranges[:gates])
            return Moment(np.where(keep, values[:, :gates], np.float32(np.nan)), ranges[:gates])

        velocity, ranges = within("velocity")
        velocity = doppler.dealias(velocity, sweep.nyquist)
        grids[1:] = doppler.derivatives(velocity, sweep.azimuth, ranges, _BINS)
        np.copyto(grids[1:], 0, where=reflectivity < clutter.WEAK)
        if "spectrum_width" in sweep.moments:
            grids[0] = _on_grid(sweep, within("spectrum_width")).clip(min=0)
            grids[0, reflectivity < clutter.WEAK] = 0
        unseen = np.isnan(reflectivity) | (sweep.moments["velocity"].ranges[-1] < _RANGES)
        return np.where(unseen, np.nan, grids)

    def _indices(
        self, east: np.ndarray, north: np.ndarray, altitude: np.ndarray
    ) -> list[np.ndarray]:
        """Fractional tilt, ray and bin. The tilt is NaN where no beam comes near."""
        arc = np.hypot(east, north) / _BENT_RADIUS
        radius = _BENT_RADIUS + altitude - self._radar.altitude
        out = (radius * np.sin(arc)).astype(np.float32)
        up = (radius * np.cos(arc) - _BENT_RADIUS).astype(np.float32)
        angles, half = self._elevations, self._half_beam
        knots = [(angles[0] - half, 0.0)]
        for tilt, (angle, gap) in enumerate(
            zip(angles, np.diff(angles, append=np.inf), strict=True)
        ):
            knots.append((angle, tilt))
            if gap > _WIDEST_GAP:
                knots += [(angle + half, tilt), (angle + half + 1e-6, np.nan)]
                knots += [(angle + gap - half, tilt + 1)] if np.isfinite(gap) else []
        known, tilts = np.transpose(knots)
        level = np.interp(np.degrees(np.arctan2(up, out)), known, tilts, left=np.nan)
        return [level, np.degrees(np.arctan2(east, north)) % 360, np.hypot(out, up) / BIN - 0.5]

    def _offsets(
        self, latitude: np.ndarray, longitude: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        return geo.offset(self._radar.latitude, self._radar.longitude, latitude, longitude)

    def covers(self, latitude: np.ndarray, longitude: np.ndarray) -> np.ndarray:
        """Whether storms at these places are near enough to import."""
        return np.hypot(*self._offsets(latitude, longitude)) <= FARTHEST_STORM

    def centres(self) -> tuple[np.ndarray, np.ndarray]:
        """The latitudes and longitudes of the storms."""
        cells = int(FARTHEST_STORM / _SEARCH_CELL) + 10
        east, north = np.meshgrid(*2 * [np.arange(-cells, cells + 1) * _SEARCH_CELL])
        # Only columns under some strong gate can have an echo top.
        strong = np.zeros((360, _BINS), bool)
        for elevation, grid in zip(self._elevations, self._reflectivity, strict=True):
            above = np.searchsorted(_beam(elevation)[0], _RANGES).clip(max=_BINS - 1)
            strong |= grid[:, above] >= CORE - 5
        rays = np.rint(np.degrees(np.arctan2(east, north))).astype(int) % 360
        search = strong[rays, (np.hypot(east, north) // BIN).astype(int).clip(max=_BINS - 1)]
        at = self._indices(east[search, None], north[search, None], _SEARCH_ALTITUDES)
        columns = interpolate(self._reflectivity[None, :, np.arange(361) % 360], *at)[0]
        top = np.zeros(east.shape)
        top[search] = np.where(columns >= CORE, _SEARCH_ALTITUDES, 0).max(axis=1)
        found = (find_centres(top, (_SEARCH_CELL, _SEARCH_CELL)) - cells) * _SEARCH_CELL
        return geo.displace(self._radar.latitude, self._radar.longitude, found[:, 1], found[:, 0])

    def sample(
        self, latitude: np.ndarray, longitude: np.ndarray, altitude: np.ndarray
    ) -> dict[str, np.ndarray]:
        """Fields over (storm, height, y, x), at places (storm, y, x) and (storm, height)."""
        east, north = self._offsets(latitude, longitude)
        near = _under(east, north)
        grids = np.empty((4, len(self._elevations), 361, _BINS), np.float32)
        grids[0, :, :360] = self._reflectivity
        for tilt, elevation in enumerate(self._elevations):
            below = np.searchsorted(_RANGES, _beam(elevation)[0]).clip(max=_BINS - 1)
            grids[1:, tilt, :360] = self._kinematics(tilt, near[:, below])
        grids[:, :, 360] = grids[:, :, 0]
        values = np.stack(
            [
                interpolate(grids, *self._indices(x, y, z[:, None, None])).astype(np.float16)
                for x, y, z in zip(east, north, altitude, strict=True)
            ],
            axis=1,
        )
        measured = {name for sweep in filter(None, self._doppler) for name in sweep.moments}
        held = True, "spectrum_width" in measured, "velocity" in measured, "velocity" in measured
        return dict(itertools.compress(zip(RADAR_FIELDS, values, strict=True), held))
