"""The Event page. Its volumes are made from simulated storms, but for one test of a real F5."""

import io
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
import xarray as xr
from PIL import Image

from hookecho import core, data
from hookecho.core.dataset.schema import centred_axis
from hookecho.core.support.folders import ATTACHMENTS
from hookecho.core.weather.placing import grid_places
from hookecho.dashboard.scenes import radar_picture
from hookecho.dashboard.scenes.event import laid_on_map
from hookecho.dashboard.scenes.places import Origin
from hookecho.dashboard.scenes.radar_picture import View
from hookecho.dashboard.state.stores import Store
from hookecho.data import bundled
from hookecho.data.radar.lowest_tilt import Rays, decoded
from hookecho.data.radar.windows import rotated
from tests.data.radar.helpers import apart, moved
from tests.pages.inline import library_of, marked, open_tab, text
from tests.simulated_event import centre

FIRST = "KSIM_20110427T200000_2"


@pytest.fixture(scope="module")
def storms(simulated_event):
    return data.open_storms(simulated_event / "store.zarr")


@pytest.fixture(scope="module")
def library(storms, model):
    return library_of(
        storms, model, core.load_model(Path(bundled.__file__).with_name("shuffled_model"))
    )


def drawn(tab):
    return tab.page.shown.scene.map


def marks(tab, shape):
    return [mark for mark in drawn(tab).marks if mark.shape == shape]


def pixel_places(view):
    left, right, bottom, top = view.edges
    x = np.linspace(left, right, 2 * radar_picture.COLUMNS + 1)[1::2]
    return np.meshgrid(x, np.linspace(bottom, top, 2 * radar_picture.ROWS + 1)[1::2])


@pytest.mark.parametrize("heading", [20, 135, 250])
@pytest.mark.parametrize("latitude", [35.0, -34.0])
def test_a_marker_that_the_importer_turns_and_mirrors_is_laid_back_in_its_place(latitude, heading):
    east, north = np.meshgrid(*[centred_axis(69, 1000)] * 2)
    marker = np.exp(-((east - 9e3) ** 2 + (north + 13e3) ** 2) / 4e3**2)
    angle = np.radians(heading)
    window = rotated(marker[None], angle, latitude < 0, 32)
    axes = {"height": [1000.0], "y": centred_axis(32), "x": centred_axis(32)}
    maps = xr.Dataset({"vorticity": (("storm", *axes), window[None])}, axes, {"method": "saliency"})
    scan = {"latitude": latitude, "longitude": 150.0, "mirrored": int(latitude < 0)}
    scan |= {"motion_u": 10 * np.cos(angle), "motion_v": 10 * np.sin(angle)}
    radar = Origin(*moved(latitude, 150.0, -180e3, 40e3))
    line = laid_on_map(maps, scan, radar, smoothing=0).raising
    middle = (np.nanmin(line, axis=0) + np.nanmax(line, axis=0)) / 2
    on_the_earth = moved(*radar, *1000 * middle)
    assert apart(*on_the_earth, *moved(latitude, 150.0, 9e3, -13e3)) < 150


def test_a_polar_grids_points_are_where_the_radar_saw_them():
    latitude, longitude = moved(0.0, 10.0, 50e3 * np.sin(1.0), 50e3 * np.cos(1.0))
    scan = {"latitude": latitude, "longitude": longitude}
    scan |= {"centre_azimuth": np.degrees(1.0), "centre_range": 50e3}
    found = grid_places(scan, np.array(8e3), np.array(np.degrees(0.3)), is_polar=True)
    assert apart(*found, *moved(0.0, 10.0, 58e3 * np.sin(1.3), 58e3 * np.cos(1.3))) < 10


def test_one_gate_is_drawn_at_its_bearing_and_distance_and_at_its_own_size():
    codes = np.zeros((720, 400), np.uint8)
    codes[600, 200] = 100
    rays = Rays(codes, 0.25 + np.arange(720) / 2, 125 + 250.0 * np.arange(400))
    view = View(-42.0, 24.0, 6.0)
    lit = radar_picture.picture(rays, "reflectivity", view, "NWS").codes == 100
    east, north = (place[lit] for place in pixel_places(view))
    bearing = np.degrees(np.arctan2(east, north)) % 360
    np.testing.assert_allclose([bearing.min(), bearing.max()], [300, 300.5], atol=0.03)
    distance = np.hypot(east, north)
    np.testing.assert_allclose([distance.min(), distance.max()], [50, 50.25], atol=0.02)


def test_the_page_is_offered_only_for_storms_with_places_and_times(few, model):
    tab = open_tab(library_of(few, model), page="event")
    assert "Event" not in text(tab._nav)
    assert "page=event" in tab.tab.message
    assert tab.press("m").state.page == "storms"
    assert tab.press("]").state.page == "optimise"


def test_stepping_follows_the_storm_and_shows_the_tornado_as_it_happens(library):
    tab = open_tab(library, page="event", storm=FIRST, extent="storm")
    lengths = []
    for minutes in range(0, 25, 5):
        assert f"KSIM 2011-04-27 20:{minutes:02}Z, 0.5°" == marked(tab.page.bar, "time")
        view = drawn(tab).view
        assert np.hypot(*(view[:2] - centre(0, minutes) / 1000)) < 8
        echo = decoded(drawn(tab).picture.codes, "reflectivity")
        assert np.nanmax(echo[np.hypot(*(np.array(pixel_places(view)).T - view[:2]).T) < 10]) > 45
        on_ground = marks(tab, "inverted_triangle")
        assert len(on_ground) == (minutes > 12)
        lengths += [
            np.hypot(*(np.array(mark[:2]) - tab.page.shown.result.replay.paths[0, 0]))
            for mark in on_ground
        ]
        tab.press("ArrowRight")
    # The table gives no end, so the tornado goes at 13 m/s from 20:12.
    np.testing.assert_allclose(lengths, [3 * 0.78, 8 * 0.78], rtol=0.02)
    assert tab.link["storm"] == "KSIM_20110427T202000_2"
    assert tab.click(tab.page.timeline, "0").link["storm"] == FIRST


def test_playing_wraps_and_pauses(library):
    tab = open_tab(library, page="event", storm="KSIM_20110427T201500_2")
    seen = []
    tab.state.param.watch(
        lambda event: seen.append(tab.state.workspace.columns["storm"][event.new]), "storm"
    )
    tab.press(" ").settle(0.4)
    assert seen == ["KSIM_20110427T202000_2", FIRST]
    tab.press(" ").settle(2)
    assert len(seen) == 2


def test_a_clicked_storm_has_its_forecasts_changes_and_a_key_to_storms(library, storms, model):
    rival = list(library.models)[1]
    tab = open_tab(library, page="event", storm="KSIM_20110427T201000_1", rival=rival, alarm="1")
    target = next(
        mark for mark in marks(tab, "circle") if mark.note.startswith("KSIM_20110427T201000_2")
    )
    tab.page.map._clicked(target._replace(x=target.x + 3))
    tab.settle()
    track = storms.isel(storm=(storms["track"] == FIRST).values)
    curves = {each.label: each for each in tab.page.shown.scene.trend.series if each.kind == "line"}
    for name, each in library.models.items():
        np.testing.assert_allclose(curves[name].y, core.predict(each, track), rtol=1e-3)
    assert np.nanmin(curves[""].x) == 12

    sums = core.saliency(model, track.isel(storm=[1, 2])).sum(["height", "y", "x"])
    changes = {name: float(sums[name].diff("storm")[0]) for name in tab.state.workspace.grid.fields}
    most = max(changes, key=lambda name: abs(changes[name]))
    first_row = text(tab.page.changes).partition("Change ")[2].lower()
    assert first_row.startswith(most.replace("_", " "))
    assert f"{changes[most]:+.2g}" in first_row
    assert "20:12 EF3" in text(tab.page.leads)
    assert "≥ 12 min" in text(tab.page.leads)

    assert tab.press("m").page.shown.result.sheet.title.startswith("KSIM_20110427T201000_2")
    tab.press("Shift+ArrowRight", "m")
    assert "20:15Z" in marked(tab.page.bar, "time")


def test_the_link_holds_the_view_and_the_exports_show_it(library, storms, model):
    tab = open_tab(library, page="event", storm=FIRST).press("2", "c", "ArrowRight")
    tab.set(extent="-60.0,20.0,30.0")
    again = open_tab(library, **tab.link)
    np.testing.assert_array_equal(drawn(again).picture.codes, drawn(tab).picture.codes)
    assert (drawn(again).picture.field, drawn(again).view) == ("radial_velocity", (-60, 20, 30))
    assert "solid raises" in marked(again.page.legend, "caption")
    assert "has no correlation" in marked(again.press("3").page.legend, "caption")
    assert drawn(again.set(extent="nan,1,1")).view == again.page.shown.result.replay.whole

    saved = tab.netcdf()
    np.testing.assert_allclose(saved["probability"], core.predict(model, storms), rtol=1e-3)
    assert (saved.model_hash, saved.sizes["tornado"]) == (model.hash, 1)
    assert tab.export("pdf").startswith(b"%PDF")
    assert "not a forecast" in " ".join(tab.page.shown.scene.notes)
    assert Image.open(io.BytesIO(tab.export("gif"))).n_frames == 5


def test_a_follower_sees_the_presenters_volume_and_zoom(storms, model):
    library = library_of(storms, model)
    presenter = open_tab(library, page="event", storm=FIRST)
    follower = open_tab(library)
    presenter.act("present")
    presenter.press("z", "2", "ArrowRight").settle()
    assert drawn(follower).title == "KSIM 2011-04-27 20:05Z, 0.5°"
    np.testing.assert_array_equal(drawn(follower).picture.codes, drawn(presenter).picture.codes)


def test_a_volume_with_no_storm_at_all_is_replayed(simulated_event, model, tmp_path):
    quiet = shutil.copy(simulated_event / "volumes" / "KSIM20110427_201500_V06", tmp_path)
    with h5py.File(quiet, "r+") as file:
        for number in range(2, 6):
            file[f"dataset{number}/data1/data"][:] = 0
    first = simulated_event / "volumes" / "KSIM20110427_200000_V06"
    storms = data.import_radar([first, quiet], motion="250/25")
    tab = open_tab(library_of(storms, model), page="event").press("ArrowRight")
    assert drawn(tab).title == "KSIM 2011-04-27 20:15Z, 0.5°"
    assert drawn(tab).picture.codes.any()
    assert not marks(tab, "circle")


def test_a_volume_without_the_storm_can_be_shown_and_linked(storms, model):
    library = library_of(storms.drop_sel(storm="KSIM_20110427T202000_2"), model)
    tab = open_tab(library, page="event", storm="KSIM_20110427T201500_2").press("ArrowRight")
    again = open_tab(library, **tab.link)
    assert "20:20Z" in marked(again.page.bar, "time")
    assert marked(again.page.storm, "probability") == "–"
    assert "20:15Z" in marked(again.press("ArrowLeft").page.bar, "time")


def test_an_event_with_a_case_of_a_blind_deck_is_withheld(library):
    tab = open_tab(library, page="event", storm=FIRST).set(withheld=frozenset([8]))
    assert tab.page.shown is None
    assert not text(tab.page.leads)


def test_an_older_store_gets_the_map_without_the_radar(simulated_event, model, tmp_path):
    without = shutil.ignore_patterns(ATTACHMENTS)
    older = shutil.copytree(simulated_event / "store.zarr", tmp_path / "old.zarr", ignore=without)
    tab = open_tab(library_of(data.open_storms(older), model), page="event").press("ArrowRight")
    assert drawn(tab).picture is None
    assert len(marks(tab, "circle")) == 2
    assert "keeps no radar picture" in marked(tab.page.legend, "caption")
    assert "no tornado reports" in text(tab.page.leads)
    assert tab.export("png").startswith(b"\x89PNG")


def test_a_store_of_the_last_release_opens_on_the_map(model):
    released = Path(__file__).parents[1] / "data/radar/released_store.nc"
    storms = data.open_storms(released)
    # That store has only reflectivity, and the model reads three more fields.
    calm = 0 * storms["reflectivity"].drop_attrs()
    storms = storms.assign(spectrum_width=calm, vorticity=calm, divergence=calm)
    tab = open_tab(library_of(storms, model), page="event", laid="total")
    assert drawn(tab).picture is None
    assert marks(tab, "circle")


def test_a_damaged_picture_costs_only_that_volumes_radar(simulated_event, model, tmp_path):
    store = shutil.copytree(simulated_event / "store.zarr", tmp_path / "hurt.zarr")
    storms = data.open_storms(store)
    (store / ATTACHMENTS / f"tilt_{storms['volume'].values[0]}" / "c" / "0").unlink()
    tab = open_tab(library_of(storms, model), page="event", storm=FIRST)
    assert "is damaged" in marked(tab.page.legend, "caption")
    assert drawn(tab.press("ArrowRight")).picture is not None


def test_a_store_that_grows_keeps_each_tabs_view(storms, model):
    library = library_of(Store(storms.isel(storm=slice(4)), remark="3 more volumes to come"), model)
    on_the_map = open_tab(library, page="event", storm=FIRST, extent="storm")
    elsewhere = open_tab(library, storm=FIRST)
    page = on_the_map.page
    assert "3 more volumes" in text(page.others)
    library.replace_store("storms", Store(storms))
    on_the_map.settle()
    assert on_the_map.page is page
    assert (page.timeline.html.count("data-pick"), text(page.others)) == (5, "")
    assert on_the_map.link["extent"] == "storm"
    assert (elsewhere.state.workspace.size, elsewhere.link["storm"]) == (10, FIRST)
    assert on_the_map.press(*["ArrowRight"] * 4, "m").page.shown.request.storm == 9


def test_the_f5s_hook_couplet_path_and_attribution_fall_in_one_place(real, model, tmp_path):
    options = {"sounding": real("soundings/99050323f0.okc")}
    options["reports"] = tmp_path / "f5.csv"
    options["reports"].write_text(
        "yr,mo,dy,time,tz,mag,slat,slon,elat,elon,len\n"
        "1999,5,3,17:26,3,5,35.13,-97.85,35.45,-97.43,37\n"
    )
    storms = data.import_radar(real("radar/KTLX19990503_235621.gz"), **options)
    library = library_of(Store(storms, reports=data.read_reports(options["reports"])), model)
    tab = open_tab(library, page="event", extent="storm", sweep="radial_velocity", laid="panel")
    tab.set(field="vorticity", height=1000.0)
    tornado = np.array(marks(tab, "inverted_triangle")[0][:2])
    places = np.stack(pixel_places(drawn(tab).view), axis=-1)
    away = np.linalg.norm(places - tornado, axis=-1)
    velocity = np.where(away < 8, decoded(drawn(tab).picture.codes, "radial_velocity"), np.nan)
    inbound = places[velocity < -18].mean(axis=0)
    outbound = places[velocity > 18].mean(axis=0)
    # The radar is to the east, so a cyclone's inbound side is to the south.
    assert 0.5 < outbound[1] - inbound[1] < 5
    couplet = (inbound + outbound) / 2
    contours = next(each.points for each in drawn(tab).lines if each.width == 1.3)
    assert np.hypot(*(tornado - couplet)) < 3
    assert np.hypot(*(np.nanmedian(contours, axis=0) - couplet)) < 3
    # The hook is strong echo that has clear air a few kilometres to its east.
    echo = decoded(drawn(tab.press("1")).picture.codes, "reflectivity")
    assert np.nanmax(echo[away < 1.5]) > 50
    assert np.isnan(echo[(away < 6) & (places[..., 0] > tornado[0])]).any()


def test_a_dropped_store_keeps_its_radar_pictures(library, storms, tmp_path):
    data.save_storms(storms, tmp_path / "event.nc")
    expected = drawn(open_tab(library, page="event", storm=FIRST))
    tab = open_tab(library).drop(**{"event.nc": (tmp_path / "event.nc").read_bytes()})
    tab.set(page="event", storm=int(tab.state.workspace.rows_of([FIRST])[0]))
    assert tab.navigator.store == "event.nc (yours)"
    np.testing.assert_array_equal(drawn(tab).picture.codes, expected.picture.codes)
