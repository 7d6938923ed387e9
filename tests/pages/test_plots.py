from types import SimpleNamespace

import numpy as np
import pytest
import xarray as xr
from matplotlib.colors import to_hex

from hookecho.core.dataset.fields import RADAR_FIELDS
from hookecho.dashboard.plots import barbs
from hookecho.dashboard.plots.mosaic import Mosaic, Zoom
from hookecho.dashboard.plots.radar import RadarGrid
from hookecho.dashboard.plots.raster import pixels
from hookecho.dashboard.plots.skewt import SkewT
from hookecho.dashboard.scenes import lines
from hookecho.dashboard.scenes.grid import Grid
from hookecho.dashboard.scenes.scales import NOT_OBSERVED, field_scale, signed_scale
from hookecho.dashboard.scenes.scene import Contours, Panel, Panels, Sounding
from hookecho.dashboard.scenes.storms import compass

AXIS = np.arange(-12.0, 12)


def grid_of(axis):
    field = (("storm", "y", "x"), np.zeros((1, len(axis), len(axis))), {"units": "1"})
    coordinates = {name: (name, 1000 * axis, {"units": "m"}) for name in "xy"}
    return Grid(xr.Dataset({"vorticity": field}, coordinates))


def marker_panels(axis=AXIS):
    """Two rows of three panels. The last of the top row has a bump at (6, -3), and a dip opposite."""
    bump, dip = (np.exp(-((axis - 6 * k) ** 2 + (axis[:, None] + 3 * k) ** 2) / 4) for k in (1, -1))
    field = bump - dip
    blank = Panel(0 * field, signed_scale(1))
    marker = Panel(field, signed_scale(1), "", field, Contours(field, (0.5,)))
    return Panels(grid_of(axis), [[blank, blank, marker], [blank] * 3])


@pytest.mark.parametrize("zoom", [Zoom(), Zoom(2, 0.7, 0.4), Zoom(4, 0.77, 0.38)])
@pytest.mark.parametrize("axis", [AXIS, np.arange(-12, 12, 0.02)], ids=["coarse", "thinned"])
def test_an_off_centre_marker_is_in_one_place_in_picture_contours_and_readout(zoom, axis):
    mosaic = Mosaic(marker_panels(axis), zoom)
    picture, places = mosaic.picture()
    rows, columns = np.nonzero(picture.value == picture.value.max())
    peak = np.array([columns.mean(), rows.mean()]) + 0.5
    assert mosaic.panel_at(*peak) == (0, 2)
    assert mosaic.coordinates(peak[None])[0] == pytest.approx([6, -3], abs=0.06)
    assert float(places.across[columns[0]]) == pytest.approx(6, abs=0.1)
    (ring,) = [
        each
        for each in mosaic.strokes(None)
        if each.colour == lines.CONTOUR_COLOUR and not each.dash and len(each.points)
    ]
    middle = (np.nanmin(ring.points, axis=0) + np.nanmax(ring.points, axis=0)) / 2
    assert mosaic.coordinates(middle[None])[0] == pytest.approx([6, -3], abs=0.06)
    assert picture.value.shape[1] < 1600


def test_the_scale_bar_is_as_long_as_it_says():
    for zoom in (Zoom(), Zoom(4)):
        mosaic = Mosaic(marker_panels(), zoom)
        (left, _), (right, _) = mosaic.coordinates(mosaic.strokes(None)[-1].points)
        assert mosaic.labels()[0].text == f"{right - left:.3g} km"


def test_the_wheel_keeps_the_place_under_the_cursor():
    radar = RadarGrid()
    radar.painter(marker_panels())()
    cursor = np.array([[68.0, 37.0]])
    before = radar.mosaic.coordinates(cursor)
    radar._wheeled(SimpleNamespace(x=68.0, y=37.0, delta=1))
    assert radar.mosaic.x.span == 12
    assert radar.mosaic.coordinates(cursor) == pytest.approx(before, abs=0.5)


@pytest.mark.parametrize("fill", [0.0, np.nan])
def test_a_flat_or_masked_field_has_no_contours(fill):
    field = np.full((24, 24), fill)
    levels = lines.contour_levels(lines.smoothed(field, 1))
    found = Panel(field, signed_scale(1), contours=Contours(field, levels)).lines(AXIS, AXIS)
    assert (levels, len(found["up"]), len(found["down"])) == ((), 0, 0)


def test_reflectivity_has_the_colours_that_forecasters_know():
    panel = Panel(
        np.array([[0, np.nan, 22, 37, 52, 200]]), field_scale(RADAR_FIELDS["reflectivity"])
    )
    found = [to_hex(rgba / 255) for rgba in pixels(panel).colour.view(np.uint8).reshape(-1, 4)]
    assert found[:2] == ["#ffffff", NOT_OBSERVED]
    assert found[2:] == panel.scale.colour(panel.values[0, 2:]).tolist()
    green, yellow, red = (np.array(list(bytes.fromhex(each[1:]))) > 150 for each in found[2:5])
    assert [green.tolist(), yellow.tolist(), red.tolist()] == [[0, 1, 0], [1, 1, 0], [1, 0, 0]]


def test_barbs_and_north(hits):
    speeds = (2, 13, 48, 125)
    assert [barbs.feathers(knots) for knots in speeds] == [
        (0, 0, 0),
        (0, 1, 1),
        (1, 0, 0),
        (2, 2, 1),
    ]
    # Moving east, north is up. Moving north, it is to the right.
    for u, v, north in ((9, 0, 0), (0, 9, 90), (np.nan, np.nan, None)):
        storm = hits.isel(storm=[0]).assign(motion_u=("storm", [u]), motion_v=("storm", [v]))
        assert compass(Grid(hits), storm).north == north


def test_hatching_covers_just_the_chosen_cells():
    chosen = np.zeros((24, 24), bool)
    chosen[[3, 4, 5, 12], [7, 8, 9, 2]] = True
    strokes = lines.hatch(AXIS, AXIS, chosen).reshape(-1, 3, 2)[:, :2].tolist()
    assert sorted(strokes) == [[[-10.5, -0.5], [-9.5, 0.5]], [[-5.5, -9.5], [-2.5, -6.5]]]


def test_a_very_dry_sounding_stays_in_the_frame(hits):
    dry = hits.isel(storm=[0]).copy(deep=True)
    dry["specific_humidity"] /= 1000
    dry["relative_humidity"] /= 1000
    skewt = SkewT()
    skewt.painter(Sounding(dry))()
    dewpoint = skewt.lines.source.data["x"][-2]
    assert skewt.canvas.plot.x_range.start < dewpoint.min() < -30
