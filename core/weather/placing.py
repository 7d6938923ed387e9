"""Where on the Earth the points of a storm's grid are."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hookecho.core.weather import geo


def grid_places(
    scan: Mapping[str, Any], columns: np.ndarray, rows: np.ndarray, is_polar: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Return the latitudes and longitudes of points on a scan's grid.

    This undoes what the importer does: it turns x from the storm's motion back to its true bearing,
    and reverses y again for a storm that was mirrored.

    Parameters
    ----------
    scan
        The scan's `latitude` and `longitude`, with its `motion_u`, `motion_v` and any `mirrored`,
        or on a polar grid its `centre_azimuth` and `centre_range`.
    columns, rows
        The points' x and y in metres, or on a polar grid their range in metres and azimuth in
        degrees, all from the centre.
    is_polar
        Whether the grid is polar.

    Returns
    -------
    tuple of numpy.ndarray
        Degrees north and east. They are NaN if the scan lacks a detail that is needed.
    """
    # A complex number holds the metres east and north.
    if is_polar:
        bearing = np.radians(scan.get("centre_azimuth", np.nan))
        distance = scan.get("centre_range", np.nan)
        from_centre = (distance + columns) * np.exp(-1j * np.radians(rows)) - distance
        place = from_centre * 1j * np.exp(-1j * bearing)
    else:
        heading = np.arctan2(scan["motion_v"], scan["motion_u"])
        to_the_left = -rows if scan.get("mirrored") == 1 else rows
        place = (columns + 1j * to_the_left) * np.exp(1j * heading)
    return geo.displace(scan["latitude"], scan["longitude"], place.real, place.imag)
