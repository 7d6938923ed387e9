import numpy as np
import pytest
import shapefile
import shapely

from hookecho import data
from hookecho.data import borders
from hookecho.data.borders import __main__ as build


@pytest.fixture(scope="module")
def lines():
    points = np.column_stack(data.outlines()).astype(float)
    return [part[:-1] for part in np.split(points, np.flatnonzero(np.isnan(points[:, 0])) + 1)[:-1]]


def test_landmarks_lie_on_the_outlines_and_open_country_does_not(lines):
    drawn = shapely.MultiLineString(lines)
    four_corners, texas_panhandle, cape_byron = (-109.045, 36.999), (-100, 36.5), (153.638, -28.636)
    for place in (four_corners, texas_panhandle, cape_byron):
        assert drawn.distance(shapely.Point(place)) < 0.03
    assert drawn.distance(shapely.Point(-97.5, 35.5)) > 1
    assert borders.FILE.stat().st_size < 1_000_000


def test_the_bundle_is_what_the_builder_makes_of_its_own_lines(lines):
    with np.load(borders.FILE) as file:
        np.testing.assert_array_equal(build.encode(lines), file["steps"])


def test_the_builder_keeps_states_only_where_they_are_wanted(tmp_path):
    kansas, bavaria = [[-100, 37], [-95, 37]], [[10, 48], [15, 48]]
    for name in build.LAYERS:
        with shapefile.Writer(tmp_path / name) as file:
            file.field("id")
            file.record("")
            file.line([kansas, bavaria])
    assert [line.tolist() for line in build.read_lines(tmp_path)] == [kansas, bavaria] * 3 + [
        kansas
    ]
