"""Rebuilds the outlines from a folder of Natural Earth's 1:10m shapefiles."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import shapefile
import shapely

from hookecho.data.borders import BREAK, FILE, STEP

_TOLERANCE_DEGREES = 0.015
_WORLD = shapely.box(-181, -91, 181, 91)
_WITH_STATES = shapely.box(-170, 14, -50, 75) | shapely.box(110, -45, 155, -10)
# Each layer has a region in which its lines are kept, and a least length for them in degrees.
LAYERS = {
    "ne_10m_coastline": (_WORLD, 0.4),
    "ne_10m_lakes": (_WORLD, 5.0),
    "ne_10m_admin_0_boundary_lines_land": (_WORLD, 0.0),
    "ne_10m_admin_1_states_provinces_lines": (_WITH_STATES, 0.0),
}


def read_lines(folder: Path) -> Iterator[np.ndarray]:
    """Yield the (point, 2) longitudes and latitudes of each line that is kept."""
    for name, (region, shortest) in LAYERS.items():
        with (folder / f"{name}.shp").open("rb") as file:
            for shape in shapefile.Reader(shp=file).iterShapes():
                for part in np.split(np.array(shape.points), shape.parts[1:]):
                    line = shapely.LineString(part)
                    if line.length >= shortest and region.intersects(line):
                        yield part


def encode(lines: Iterable[np.ndarray]) -> np.ndarray:
    """Simplify lines, and return the steps between their points, which compress well."""
    points = []
    for line in lines:
        rounded = shapely.LineString(np.rint(line / STEP))
        simple = rounded.simplify(_TOLERANCE_DEGREES / STEP, preserve_topology=False)
        points += [shapely.get_coordinates(simple), np.array([[BREAK, BREAK]])]
    return np.diff(np.concatenate(points).astype(np.int16).T, axis=1, prepend=np.int16(0))


if __name__ == "__main__":
    np.savez_compressed(FILE, steps=encode(read_lines(Path(sys.argv[1]))))
