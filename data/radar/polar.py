"""One radar's volume: its tilts, cleaned, and sampled at any place and altitude."""

import numpy as np
from pyart.core import antenna_to_cartesian

from hookecho.core.dataset.fields import KNOWN_FIELDS, WEAK_ECHO
from hookecho.core.support.errors import HookechoError
from hookecho.core.weather import geo
from hookecho.data.radar import clutter, doppler
from hookecho.data.radar.centres import CORE, LOWEST_TOP, find_centres
from hookecho.data.radar.kernels import BIN, interpolate, regrid
from hookecho.data.radar.phase import with_specific_phase
from hookecho.data.radar.picture import packed_tilt
from hookecho.data.radar.sweeps import LONGEST_VOLUME, USUAL_MOMENTS, Scan, Sweep

Tilt = dict[str, Sweep]
"""The sweep that is used for each moment at one elevation."""

FARTHEST_STORM = 230_000.0  # m: the reach of NEXRAD's velocities
_BINS = 330
_RANGES = (np.arange(_BINS) + 0.5) * BIN
_SAME_TILT = 0.2  # degrees
_WIDEST_GAP = 6.0  # degrees between tilts that may be interpolated across
_DETAIL = 1000.0  # m over which reflectivity and spectrum width are averaged
_SEARCH_CELL = 2000.0  # m
_SEARCH_REACH = int(FARTHEST_STORM / _SEARCH_CELL) + 10  # cells
_SEARCH_ALTITUDES = np.arange(2000.0, 20_001.0, 250.0)

# Each field that a radar gives, and the moment that it is made from.
_SOURCES = {
    "reflectivity": "reflectivity",
    "spectrum_width": "spectrum_width",
    "vorticity": "velocity",
    "divergence": "velocity",
}
DUAL_POL_SOURCES = {
    "correlation_coefficient": "correlation",
    "differential_reflectivity": "differential_reflectivity",
    "specific_differential_phase": "specific_differential_phase",
}


def _tilts(scan: Scan) -> list[Tilt]:
    """Return the first sweep of each moment at each elevation that has reflectivity, upward."""
    sweeps = [
        sweep for sweep in scan.sweeps if len(sweep.azimuth) > 2 and np.isfinite(sweep.values).any()
    ]
    elevations: list[float] = []
    for sweep in sweeps:
        is_new = all(abs(sweep.elevation - other) > _SAME_TILT for other in elevations)
        if is_new and sweep.moment == "reflectivity":
            elevations.append(sweep.elevation)
    if not elevations:
        raise HookechoError(
            "holds no reflectivity; if the volume has a file for each quantity, give them together"
        )
    if len(elevations) == 1 and scan.is_short:
        raise HookechoError("is cut short after one sweep; give the whole volume")
    if len(elevations) == 1:
        raise HookechoError(
            f"holds one sweep, at {elevations[0]:.1f}°, and storms need a volume; "
            "if it has a file for each sweep, give them together"
        )
    return [
        {
            sweep.moment: sweep
            for sweep in reversed(sweeps)
            if abs(sweep.elevation - elevation) <= _SAME_TILT
        }
        for elevation in sorted(elevations)
    ]


def _beam(elevation: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the distance along the ground, and the height above the antenna, of each range bin."""
    _, distance, height = antenna_to_cartesian(_RANGES / 1000, 0.0, elevation)
    return distance, height


def _cells_under(east: np.ndarray, north: np.ndarray) -> np.ndarray:
    """Return the cells of a polar grid on the ground that (storm, y, x) places draw on."""
    angle = np.radians(np.arange(360))
    under = np.zeros((360, _BINS), bool)
    for x, y in zip(east, north, strict=True):
        reach = np.hypot(x - x.mean(), y - y.mean()).max() + doppler.RADIUS
        along = x.mean() * np.sin(angle) + y.mean() * np.cos(angle)
        chord = np.sqrt(np.maximum(reach**2 + along**2 - x.mean() ** 2 - y.mean() ** 2, 0))
        under |= ((along - chord)[:, None] < _RANGES) & ((along + chord)[:, None] > _RANGES)
    return under


def _on_grid(sweep: Sweep) -> np.ndarray:
    """Return a sweep's values on the common polar grid."""
    return regrid(sweep.values, sweep.azimuth.astype(float) % 360, sweep.ranges, _DETAIL, _BINS)


def _within(sweep: Sweep, cells: np.ndarray) -> Sweep:
    """Return a sweep in order, with only the gates that are nearest to these polar cells."""
    sweep = sweep.in_order()
    reach = _RANGES[cells.any(axis=0)].max(initial=0) + BIN
    ranges = sweep.ranges[: max(int(np.searchsorted(sweep.ranges, reach)), 3)]
    bins = (ranges // BIN).astype(int).clip(0, _BINS - 1)
    keep = cells[np.rint(sweep.azimuth).astype(int) % 360][:, bins]
    values = np.where(keep, sweep.values[:, : len(ranges)], np.float32(np.nan))
    return sweep._replace(ranges=ranges, values=values)


def _finished(
    grid: np.ndarray, sweep: Sweep, reflectivity: np.ndarray, nothing: float | None = 0
) -> np.ndarray:
    """Return a grid with `nothing` where the echo is weak, and NaN where the sweep didn't look."""
    unseen = np.isnan(reflectivity) | (sweep.ranges[-1] < _RANGES)
    return np.where(unseen, np.nan, np.where(reflectivity < WEAK_ECHO, nothing or 0, grid))


def _dual_pol(tilt: Tilt, reflectivity: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Return the fields of `DUAL_POL_SOURCES` in the `wanted` cells of one tilt."""
    grids = np.full((len(DUAL_POL_SOURCES), 360, _BINS), np.nan, np.float32)
    usable = wanted & (reflectivity >= WEAK_ECHO)
    for grid, (name, moment) in zip(grids, DUAL_POL_SOURCES.items(), strict=True):
        if moment in tilt:
            values = _on_grid(_within(tilt[moment], usable))
            grid[:] = _finished(values, tilt[moment], reflectivity, KNOWN_FIELDS[name].nothing)
    return grids


def _kinematics(tilt: Tilt, reflectivity: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Return spectrum width, shear and divergence in the `wanted` cells of one tilt."""
    grids = np.full((3, 360, _BINS), np.nan, np.float32)
    usable = wanted & (reflectivity >= WEAK_ECHO)
    if "spectrum_width" in tilt:
        width = _on_grid(_within(tilt["spectrum_width"], usable)).clip(min=0)
        grids[0] = _finished(width, tilt["spectrum_width"], reflectivity)
    if "velocity" in tilt:
        sweep = _within(tilt["velocity"], usable)
        velocity = doppler.dealias(sweep.values, sweep.nyquist)
        derivatives = doppler.derivatives(velocity, sweep.azimuth, sweep.ranges, _BINS)
        grids[1:] = _finished(np.stack(derivatives), tilt["velocity"], reflectivity)
    return grids


class PolarVolume:
    """A single radar's volume.

    Reflectivity is cleaned at once. Velocities are worked on only when and where they are sampled.

    Attributes
    ----------
    site, time
        The radar's name, and the start of the first sweep.
    duration
        The seconds from then to the start of the last sweep.
    rays
        The rays that are used, counted once for each moment. A fuller copy has more.
    is_short
        Whether the files show that some sweeps are missing.
    """

    def __init__(self, scan: Scan, dual_pol: bool = False) -> None:
        self._sources = _SOURCES | DUAL_POL_SOURCES if dual_pol else _SOURCES
        self._radar = scan.site
        self._half_beam = scan.beam_width / 2
        self._tilts = self._chosen(_tilts(scan))
        self._elevations = np.array([tilt["reflectivity"].elevation for tilt in self._tilts])
        self._reflectivity = np.stack([self._cleaned(tilt) for tilt in self._tilts])
        self.site = scan.site.name
        self.time = scan.sweeps[0].start
        duration = scan.sweeps[-1].start - self.time
        # A clock that jumps mustn't make later volumes look like parts of this one.
        self.duration = max(duration.total_seconds(), 0) if duration <= LONGEST_VOLUME else 0
        counted = [
            tilt[moment] for tilt in self._tilts for moment in tilt if moment in USUAL_MOMENTS
        ]
        self.rays = sum(len(sweep.azimuth) for sweep in counted)
        self.is_short = scan.is_short

    def _chosen(self, tilts: list[Tilt]) -> list[Tilt]:
        """Return the tilts that are used."""
        return tilts

    def lowest_tilt(self) -> bytes:
        """Return the lowest tilt, packed for the map."""
        return self._packed(self._tilts[0])

    def _packed(self, tilt: Tilt) -> bytes:
        return packed_tilt(self._radar, tilt, self._reflectivity[0] >= WEAK_ECHO)

    def _cleaned(self, tilt: Tilt) -> np.ndarray:
        sweep = tilt["reflectivity"]
        grid = _on_grid(sweep._replace(values=np.maximum(sweep.values, 0)))
        altitude = _beam(sweep.elevation)[1] + self._radar.altitude
        if "correlation" in tilt:
            grid[clutter.is_incoherent(grid, _on_grid(tilt["correlation"]), altitude)] = 0
        grid[clutter.is_weak_and_low(grid, altitude)] = 0
        grid[clutter.is_speckle(grid > 0) & (grid > 0)] = 0
        return grid

    def _fractional_tilt(self, elevation: np.ndarray) -> np.ndarray:
        """Return where elevations lie among the tilts, or NaN where no beam comes near."""
        half = self._half_beam
        gaps = np.diff(self._elevations, append=np.inf)
        knots = [(self._elevations[0] - half, 0.0)]
        for tilt, (angle, gap) in enumerate(zip(self._elevations, gaps, strict=True)):
            knots.append((angle, tilt))
            if gap > _WIDEST_GAP:
                knots += [(angle + half, tilt), (angle + half + 1e-6, np.nan)]
            if _WIDEST_GAP < gap < np.inf:
                knots.append((angle + gap - half, tilt + 1))
        angles, tilts = np.transpose(knots)
        return np.interp(elevation, angles, tilts, left=np.nan)

    def _indices(
        self, east: np.ndarray, north: np.ndarray, altitude: np.ndarray
    ) -> list[np.ndarray]:
        """Return the fractional tilt, ray and bin of places that are given from the radar."""
        arc = np.hypot(east, north) / geo.BENT_RADIUS
        radius = geo.BENT_RADIUS + altitude - self._radar.altitude
        out = (radius * np.sin(arc)).astype(np.float32)
        up = (radius * np.cos(arc) - geo.BENT_RADIUS).astype(np.float32)
        return [
            self._fractional_tilt(np.degrees(np.arctan2(up, out))),
            np.degrees(np.arctan2(east, north)) % 360,
            np.hypot(out, up) / BIN - 0.5,
        ]

    def _offsets(
        self, latitude: np.ndarray, longitude: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        return geo.offset(self._radar.latitude, self._radar.longitude, latitude, longitude)

    def covers(self, latitude: np.ndarray, longitude: np.ndarray) -> np.ndarray:
        """Return whether storms at these places are near enough to import."""
        return np.hypot(*self._offsets(latitude, longitude)) <= FARTHEST_STORM

    def _search_grid(self) -> list[np.ndarray]:
        """Return the metres east and north of each cell of the map that is searched for storms."""
        axis = np.arange(-_SEARCH_REACH, _SEARCH_REACH + 1) * _SEARCH_CELL
        return list(np.meshgrid(axis, axis))

    def _nearest_cells(self, east: np.ndarray, north: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the ray and the bin of the common polar grid at places on the ground."""
        rays = np.rint(np.degrees(np.arctan2(east, north))).astype(int) % 360
        return rays, (np.hypot(east, north) // BIN).astype(int).clip(max=_BINS - 1)

    def _peaks(self, values: np.ndarray, least: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the latitudes and the longitudes of the peaks of a map on the `_search_grid`."""
        cells = find_centres(values, (_SEARCH_CELL, _SEARCH_CELL), least)
        north, east = (cells.T - _SEARCH_REACH) * _SEARCH_CELL
        return geo.displace(self._radar.latitude, self._radar.longitude, east, north)

    def centres(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the latitudes and the longitudes of the storms."""
        east, north = self._search_grid()
        # Only columns under some strong gate can have an echo top.
        strong = np.zeros((360, _BINS), bool)
        for elevation, grid in zip(self._elevations, self._reflectivity, strict=True):
            above = np.searchsorted(_beam(elevation)[0], _RANGES).clip(max=_BINS - 1)
            strong |= grid[:, above] >= CORE - 5
        search = strong[self._nearest_cells(east, north)]
        indices = self._indices(east[search, None], north[search, None], _SEARCH_ALTITUDES)
        columns = interpolate(self._reflectivity[None, :, np.arange(361) % 360], *indices)[0]
        top = np.zeros(east.shape)
        top[search] = np.where(columns >= CORE, _SEARCH_ALTITUDES, 0).max(axis=1)
        return self._peaks(top, LOWEST_TOP)

    def sample(
        self, latitude: np.ndarray, longitude: np.ndarray, altitude: np.ndarray
    ) -> dict[str, np.ndarray]:
        """Return fields over (storm, height, y, x), at places (storm, y, x) and (storm, height)."""
        east, north = self._offsets(latitude, longitude)
        near = _cells_under(east, north)
        # The first ray is repeated at the end, so that north can be interpolated across.
        grids = np.empty((len(self._sources), len(self._tilts), 361, _BINS), np.float32)
        grids[0, :, :360] = self._reflectivity
        tilts = [with_specific_phase(tilt) for tilt in self._tilts]
        for level, tilt in enumerate(tilts):
            below = np.searchsorted(_RANGES, _beam(self._elevations[level])[0]).clip(max=_BINS - 1)
            where = self._reflectivity[level], near[:, below]
            grids[1:4, level, :360] = _kinematics(tilt, *where)
            if len(self._sources) > len(_SOURCES):
                grids[4:, level, :360] = _dual_pol(tilt, *where)
        grids[:, :, 360] = grids[:, :, 0]
        patches = [
            interpolate(grids, *self._indices(x, y, z[:, None, None])).astype(np.float16)
            for x, y, z in zip(east, north, altitude, strict=True)
        ]
        fields = zip(self._sources, np.stack(patches, axis=1), strict=True)
        measured = {moment for tilt in tilts for moment in tilt}
        return {name: values for name, values in fields if self._sources[name] in measured}
