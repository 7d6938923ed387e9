"""Following storms from volume to volume, and their motion along the way.

The public functions take one radar's scans: a table of time, latitude, longitude and track.
"""

import numpy as np
import pandas as pd
import scipy

from hookecho.core.weather import geo

FASTEST = 38.0  # m/s
LONGEST_GAP = 720.0  # s
BASELINE = 900.0  # s over which motion is measured
_JITTER = 3000.0  # m that a centre may shift however short the gap
_OFF_COURSE = 10_000.0  # m from where its own motion would have taken a storm
_NEIGHBOURHOOD = 150_000.0  # m


def seconds(times: pd.Series) -> np.ndarray:
    """Return times as seconds since 1970."""
    return (times - pd.Timestamp(0)).dt.total_seconds().to_numpy()


def _velocity(first: np.ndarray, last: np.ndarray) -> np.ndarray:
    """Return the velocity between two rows of seconds, latitude and longitude, or NaN for one."""
    return np.array(geo.offset(*first[1:], *last[1:])) / ((last[0] - first[0]) or np.nan)


def _baseline(path: np.ndarray, at: int) -> np.ndarray:
    """Return a track's motion over the 15 minutes up to a scan or, early on, over its first 15."""
    first = min(int(np.searchsorted(path[:, 0], path[at, 0] - BASELINE)), max(at - 1, 0))
    last = at
    if first == 0:
        opening = int(np.searchsorted(path[:, 0], path[0, 0] + BASELINE, "right")) - 1
        last = min(max(at, opening, 1), len(path) - 1)
    return _velocity(path[first], path[last])


def _pairs(paths: list[np.ndarray], found: np.ndarray) -> list[tuple[int, int]]:
    """Pair tracks with new centres, so as to stray least from where the tracks were going."""
    last = np.array([path[-1] for path in paths])
    motion = np.array([_baseline(path, len(path) - 1) for path in paths])
    elapsed = found[0, 0] - last[:, :1]
    step = np.array(geo.offset(last[:, 1:2], last[:, 2:], found[:, 1], found[:, 2]))
    possible = np.hypot(*step) <= np.maximum(FASTEST * elapsed, _JITTER)

    def match(expected: np.ndarray, tolerance: np.ndarray) -> tuple[np.ndarray, ...]:
        error = np.hypot(*(step - expected.T[:, :, None] * elapsed))
        allowed = possible & (error <= tolerance[:, None])
        # A track left unpaired costs no more than a poor pairing, so none is forced.
        rows, columns = scipy.optimize.linear_sum_assignment(
            np.where(allowed, error, FASTEST * LONGEST_GAP)
        )
        return rows[allowed[rows, columns]], columns[allowed[rows, columns]]

    # A new track has no course of its own, and takes that of the storms around it.
    new = np.isnan(motion[:, :1])
    rows, columns = match(np.where(new, 0, motion), np.where(new[:, 0], np.inf, _OFF_COURSE))
    if len(rows) >= 3:
        common = np.median(step[:, rows, columns] / elapsed[rows, 0], axis=1)
        rows, columns = match(np.where(new, common, motion), np.full(len(paths), _OFF_COURSE))
    return list(zip(rows, columns, strict=True))


def _points(scans: pd.DataFrame) -> np.ndarray:
    """Return a row of seconds, latitude and longitude for each scan."""
    return np.column_stack([seconds(scans["time"]), scans["latitude"], scans["longitude"]])


def link(scans: pd.DataFrame) -> pd.Series:
    """Return each scan's track. One that has none joins an earlier storm's, or starts its own.

    A new track is named by the index of its first scan, with a "+" if that name is taken.
    """
    points = _points(scans)
    tracks = scans["track"].to_numpy(object, copy=True)
    taken = set(tracks)
    paths: dict[str, np.ndarray] = {}
    for now, rows in sorted(pd.Series(points[:, 0]).groupby(points[:, 0]).indices.items()):
        paths = {name: path for name, path in paths.items() if now - path[-1, 0] <= LONGEST_GAP}
        loose = rows[tracks[rows] == ""]
        free = [name for name in paths if name not in tracks[rows]]
        if free and len(loose):
            for old, new in _pairs([paths[name] for name in free], points[loose]):
                tracks[loose[new]] = free[old]
        for row in rows:
            if not tracks[row]:
                tracks[row] = scans.index[row]
                while tracks[row] in taken:
                    tracks[row] += "+"
            paths[tracks[row]] = np.vstack([*paths.get(tracks[row], []), points[row]])
    return pd.Series(tracks, scans.index)


def track_motion(scans: pd.DataFrame) -> np.ndarray:
    """Return each scan's eastward and northward motion in m/s, or NaN for a track of one scan."""
    points = _points(scans)
    motion = np.full((len(scans), 2), np.nan)
    for rows in scans.groupby("track").indices.values():
        rows = rows[np.argsort(points[rows, 0])]
        path = points[rows]
        motion[rows] = [_baseline(path, at) for at in range(len(rows))]
    return motion


def neighbours_motion(scans: pd.DataFrame, motion: np.ndarray) -> np.ndarray:
    """Return, for each scan without a motion, the median of those within 150 km at that time."""
    points = _points(scans)
    borrowed = np.full(motion.shape, np.nan)
    for rows in scans.groupby("time").indices.values():
        known = rows[np.isfinite(motion[rows, 0])]
        for row in np.setdiff1d(rows, known):
            near = known[geo.distance(*points[row, 1:], *points[known, 1:].T) <= _NEIGHBOURHOOD]
            if len(near):
                borrowed[row] = np.median(motion[near], axis=0)
    return borrowed
