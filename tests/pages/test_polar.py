"""The pages on a store like TorNet's."""

import numpy as np
import pytest
from matplotlib.colors import to_hex

from hookecho import data
from hookecho.dashboard.plots.mosaic import Zoom
from hookecho.dashboard.scenes.scales import BLANK, EMPTY, FOLDED, RANGE_FOLDED
from tests import tornet_files
from tests.pages.inline import library_of, open_tab, text

# The sector spans 100° to 160° and 40 to 100 km, so its vortex is at 135.25° and 65.125 km.
BEARING = np.radians([135.25, 130])
VORTEX = np.c_[np.sin(BEARING), np.cos(BEARING)].T @ [65.125, -70]


@pytest.fixture(scope="module")
def library(tmp_path_factory, real):
    real("models/tornet_small.ckpt")
    folder = tmp_path_factory.mktemp("polar")
    tornet_files.write(folder, 0, labels=(1,), azimuth=100)
    tornet_files.write(folder, 1, labels=(0,), azimuth=-25)
    model = data.open_model("tornet-small")
    return library_of(data.import_radar(folder), model)


@pytest.fixture
def tab(library):
    return open_tab(library, storm="TOR_150401_220000_KTLX_0_A0_0")


def pixel(tab, column, place):
    """The colour and the value that the page has at a place in one of its panels."""
    mosaic = tab.page.radar.mosaic
    x = int(mosaic.x.to_pixels(place[0]) + mosaic.corner(0, column)[0])
    y = int(mosaic.y.to_pixels(place[1]))
    columns = tab.page.radar.raster.source.data
    return columns["colour"][0][y, x : x + 1].view(np.uint8) / 255, columns["value"][0][y, x]


def test_the_couplet_and_the_debris_are_where_they_are_on_the_ground(tab):
    assert "North is up. The centre is 70 km from the radar, at 130°" in text(tab.page.caption)
    # South-east of the radar, a cyclone's inbound side is to the north-east.
    (red, green, *_), inbound = pixel(tab, 1, VORTEX + 0.8)
    assert inbound < -30
    assert green > red
    (red, green, *_), outbound = pixel(tab, 1, VORTEX - 0.8)
    assert outbound > 30
    assert red > green
    (red, green, blue, _), correlation = pixel(tab, 2, VORTEX)
    assert correlation < 0.65
    assert blue > 2 * max(red, green)


def test_clear_air_folding_and_the_outside_are_told_apart(tab):
    sector = tab.page.radar.mosaic.panels.grid.sector
    folded, clear, outside = sector.to_map(np.array([(-28, 25), (25, -25), (0, -35)]))
    colour, value = pixel(tab, 1, folded)
    assert (to_hex(colour), value) == (RANGE_FOLDED, FOLDED)
    assert pixel(tab, 0, clear)[1] == EMPTY
    colour, value = pixel(tab, 0, outside)
    assert (colour[3], value) == (0, BLANK)
    assert "not observed" not in text(tab.page.caption)


def test_contours_ring_the_strongest_attribution_and_a_click_finds_its_gate(tab):
    panels = tab.page.radar.mosaic.panels
    panel = max(panels.rows[0][:3], key=lambda each: each.contours.values.max())
    gate, ray = np.unravel_index(panel.contours.values.argmax(), (240, 120))
    bearing = np.radians([100.25 + ray / 2, 130])
    place = np.c_[np.sin(bearing), np.cos(bearing)].T @ [40.125 + gate / 4, -70]
    line = panel.lines(panels.grid.x, panels.grid.y)["up"]
    assert np.nanmin(np.hypot(*(line - place).T)) < 1
    tab.page._clicked(0, 1, *place)
    assert tab.state.point == (gate, ray)


def test_arrows_change_the_tilt_and_zooming_shows_every_gate(tab):
    assert tab.press("ArrowUp").page.radar.mosaic.panels.rows[0][0].label == "0.9°"
    tab.page.radar.zoom(Zoom(4))
    mosaic = tab.page.radar.mosaic
    assert mosaic.x.span / mosaic.x.size < 0.125
    assert tab.export("png").startswith(b"\x89PNG")


def test_composites_are_in_beam_coordinates_and_a_blind_case_is_north_up(tab):
    panels = tab.set(page="composites").page.shown.scene.blocks[0].panels
    assert panels.caption.startswith("Beam coordinates")
    assert panels.grid.axis_labels == ("Azimuth (°)", "Range (km)")
    assert tab.set(page="review").page.radar.mosaic.panels.grid.sector
