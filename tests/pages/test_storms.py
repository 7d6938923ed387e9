import numpy as np
import pytest
import torch

from hookecho import core, data
from hookecho.dashboard.scenes.words import percent
from hookecho.dashboard.state.stores import Store
from tests.any_fields import image_model, image_storms
from tests.gaps import low_model, low_storms
from tests.pages.inline import library_of, marked, open_tab, text

WINDLESS = b"p hPa,T C,Td C\n950,25,20\n850,17,12\n700,7,-5\n500,-12,-25\n300,-40,-50"


def on_show(tab):
    return tab.state.workspace.storms.isel(storm=[tab.state.storm])


def drawn(tab, column, row, place):
    """Return one panel's pixels, as they were sent to the browser."""
    radar = tab.page.radar
    left, bottom = radar.mosaic.corner(row, place)
    return radar.raster.source.data[column][0][bottom : bottom + 32, left : left + 32]


def test_gaps_are_named_whether_or_not_they_cost_the_forecast():
    storms = low_storms([40] * 4, [40] * 4, [40] * 4)
    storms["reflectivity"][1, :2] = np.nan
    storms["reflectivity"][2, 3] = np.nan
    tab = open_tab(library_of(storms, low_model()))
    assert "observed" not in text(tab.set(storm=0).page.headline)
    assert marked(tab.set(storm=1).page.headline, "probability") == "–"
    assert "hangs on what wasn't observed (1-2 km)" in text(tab.page.net)
    assert marked(tab.set(storm=2).page.headline, "probability") != "–"
    assert "Not observed: 4 km" in text(tab.page.headline)
    assert 'title="4 km: 0% observed"' in tab.page.headline.html


def test_keys_step_through_storms_heights_and_fields(library, model):
    tab = open_tab(library)
    other = open_tab(library)
    first = marked(tab.page.headline, "storm")
    tab.press("ArrowRight", "ArrowUp")
    storm = on_show(tab)
    assert marked(tab.page.headline, "storm") == storm.storm.item() != first
    assert marked(other.page.headline, "storm") == first
    assert marked(tab.page.headline, "probability") == percent(core.predict(model, storm).item())
    assert tab.page.radar.labels.source.data["text"] == ["10 km", "11 km", "7 km", "3 km"]
    vorticity = storm.vorticity.sel(height=3000)[0]
    np.testing.assert_allclose(drawn(tab, "value", 2, 2), 1000 * vorticity, rtol=1e-6)
    saliency = core.saliency(model, storm).vorticity.sel(height=3000)[0]
    np.testing.assert_allclose(drawn(tab, "attribution", 2, 2), saliency, atol=1e-6)

    tab.click(tab.page.matrix, "panel 1 0").press("4")
    assert tab.state.heights == (1000, 7000, 11000)
    assert tab.page.shown.scene.blocks[0].section.panel.scale.title == "Spectrum width"
    assert len(tab.page.radar.mosaic.panels.rows[0]) == 3


def test_the_list_follows_its_filters(library, few):
    tab = open_tab(library).set(cases="worst-misses")
    forecasts = core.predict(library.models["teaching model"], few).where(few.label == 1)
    assert on_show(tab).storm.item() == forecasts.idxmin().item()
    name = few.storm.values[7]
    tab.set(cases="all", search=name[4:].upper())
    assert marked(tab.page.headline, "storm") == name
    assert "No storm matches" in text(tab.set(search="(no such").page.cases.list)


def test_the_sentence_names_the_field_and_height_with_the_greatest_net(library, model):
    tab = open_tab(library, method="integrated-gradients")
    maps = core.attribute(model, on_show(tab), "integrated-gradients")
    net = (
        maps[list(tab.state.workspace.grid.fields)].sum(["storm", "y", "x"]).to_array().to_series()
    )
    field, height = net.idxmax()
    words = f"{field.replace('_', ' ')} at {height / 1000:g} km most raises the forecast"
    assert f"{words} (net {net.max():+.3g})" in text(tab.page.net).lower()
    assert text(tab.set(method="saliency").page.net).startswith("More ")
    sizes = abs(core.saliency(model, on_show(tab))[list(tab.state.workspace.grid.fields)])
    field, height = sizes.sum(["storm", "y", "x"]).to_array().to_series().idxmax()
    words = f"{field.replace('_', ' ')} at {height / 1000:g} km has the most attribution."
    assert text(tab.page.net).lower().endswith(words)


@pytest.mark.parametrize("method", ["occlusion-field", "occlusion-height"])
def test_occluding_a_field_or_height_is_shown_as_bars_of_the_change_in_logit(
    library, model, method
):
    tab = open_tab(library, method=method)
    maps = core.attribute(model, on_show(tab), method).isel(storm=0, y=0, x=0)
    wanted = maps.vorticity[::-1]
    if method == "occlusion-field":
        wanted = [maps[name][0] for name in tab.state.workspace.grid.fields]
    (chart,) = tab.page.shown.scene.charts
    bars = sum(series.y for series in chart.series)
    np.testing.assert_allclose(bars[: len(wanted)], wanted, atol=1e-5)
    assert "Solid raises" not in text(tab.page.caption)


def test_netcdf_has_the_id_the_forecast_and_the_masks(library, model):
    tab = open_tab(library, masks="size", threshold="0.3")
    exported = tab.netcdf()
    storm = on_show(tab)
    assert exported.storm.item() == storm.storm.item()
    assert exported.probability.item() == pytest.approx(core.predict(model, storm).item(), abs=1e-6)
    masks = core.variant_masks(library.studies.open("tornado"), 0.3).sel(kind=["size"])
    np.testing.assert_array_equal(exported.flagged, masks.flagged)
    assert exported.flagged.any()


def test_a_dropped_sounding_gives_one_forecast_and_outlives_a_change_of_model(few, model, real):
    twin = data.bundled.shuffled_twin(model, few)
    sounding = real("soundings/99050323f0.okc")
    tab = open_tab(library_of(few, model, twin)).drop(okc=sounding.read_bytes())
    placed = core.with_sounding(on_show(tab), data.read_sounding(sounding))
    forecast = percent(core.predict(model, placed).item())
    assert forecast != percent(tab.state.workspace.probability[tab.state.storm])
    assert marked(tab.page.headline, "probability") == forecast
    assert f"{placed.storm.item()} supercell {forecast}" in text(tab.page.cases.list)
    assert marked(tab.page.environment.indices, "MLCAPE") == "3,975"

    tab.navigator.switch("storms", twin.spec.name)
    tab.settle()
    assert marked(tab.page.headline, "probability") == percent(core.predict(twin, placed).item())
    assert "OKC" in text(tab.page.environment.source)


def test_radar_only_a_windless_sounding_and_a_file_that_is_nothing(library, model):
    tab = open_tab(library)
    tab.click(tab.page.environment.source, "none")
    alone = core.predict(model, on_show(tab).drop_dims("level")).item()
    assert marked(tab.page.headline, "probability") == percent(alone)
    assert "radar-only forecast" in text(tab.page.headline)

    tab.drop(**{"<b>x.txt": b"hello"})
    assert tab.tab.message.startswith("_b_x.txt: is not a sounding")
    tab.drop(**{"calm.csv": WINDLESS})
    assert not tab.tab.message
    assert "has no wind" in text(tab.page.environment.source)
    assert marked(tab.page.environment.indices, "STP") == "–"
    assert marked(tab.page.environment.indices, "MLLCL")[0].isdigit()


def test_a_dropped_volume_gets_the_servers_sounding_and_clears_an_error(few, model, real):
    profile = data.read_sounding(real("soundings/99050323f0.okc"))
    tab = open_tab(library_of(Store(few, profile), model)).drop(empty=b"")
    assert tab.tab.message
    tab.drop(KTLX=real("radar/KTLX19990503_235621.gz").read_bytes())
    assert "empty" not in tab.tab.message
    assert "1999-05-03 23:5" in text(tab.page.headline)
    assert "radar-only" not in text(tab.page.headline)
    assert "OKC" in text(tab.page.environment.source)
    assert len(tab.page.map.storms.source.data["x"]) > 3

    stranger = open_tab(tab.navigator.library, **tab.link)
    assert "couldn't restore store=KTLX (yours)" in stranger.tab.message


def test_a_damaged_store_says_so_while_it_is_scored(few, model, tmp_path):
    data.save_storms(few, tmp_path / "storms.zarr")
    storms = data.open_storms(tmp_path / "storms.zarr")
    for chunk in (tmp_path / "storms.zarr/vorticity/c").rglob("0"):
        if chunk.is_file():
            chunk.write_bytes(chunk.read_bytes()[:-40])
    tab = open_tab(library_of(storms, model))
    assert "damaged" in text(tab.page.cases.list)
    assert "damaged" in text(tab.page.cover)
    assert tab.export("nc") is None


def test_another_peoples_model_beside_ours_on_a_real_storm(real, model):
    storm = data.open_storms(real("storms/lagerquist_storm_example.nc"))
    real("models/initialrun_model2.h5")
    theirs = data.open_model("ai2es")
    tab = open_tab(library_of(storm, theirs, model), rival="teaching model", masks="size")
    assert marked(tab.page.headline, "probability") == percent(core.predict(theirs, storm).item())
    assert marked(tab.page.headline, "rival") == percent(core.predict(model, storm).item())
    assert "hookecho variants tornado --storms" in text(tab.page.caption)
    assert "can't be measured" in text(tab.set(page="skill").page.cover)


def test_ids_stay_text(few, model):
    storms = few.assign_coords(storm=[f"<img src={k}>" for k in range(few.sizes["storm"])])
    page = open_tab(library_of(storms, model)).page
    for live in (page.headline, page.cases.list):
        assert "&lt;img src=" in live.html
        assert "<img" not in live.html


def test_a_store_of_other_fields_shows_only_those():
    tab = open_tab(library_of(image_storms(), image_model()))
    assert [panel.scale.title for panel in tab.page.radar.mosaic.panels.rows[0]] == [
        "Liquid water",
        "u10",
    ]
    assert "Lightning observed" in text(tab.page.headline)
    assert tab.netcdf()["attribution_vil"].shape == (1, 12, 12)


def test_a_networks_map_is_drawn_and_a_point_or_region_of_it_explained(few):
    torch.manual_seed(0)
    network = torch.nn.Sequential(torch.nn.Conv2d(12, 3, 1), torch.nn.Conv2d(3, 1, 3, padding=1))
    field = {"name": "vorticity", "units": "1/s", "deviation": 0.002}
    radar = {"axes": ["height", "y", "x"], "fields": [field]}
    mapper = core.wrap(network, radar=radar, output={"kind": "logit", "reduce": "max"})
    tab = open_tab(library_of(few, mapper))
    logits = network(torch.tensor(on_show(tab).vorticity.values / 0.002).float())
    wanted = logits.sigmoid()[0, 0].detach().numpy()
    np.testing.assert_allclose(drawn(tab, "value", 2, 4), 100 * wanted, atol=1e-3)
    assert marked(tab.page.headline, "probability") == percent(wanted.max())

    tab.page._clicked(2, 4, 6.6, -3.9)  # This is in row 13 and column 20.
    assert marked(tab.settle().page.headline, "probability") == percent(wanted[13, 20])
    rows, columns = np.nonzero(drawn(tab, "attribution", 2, 2))
    assert (set(rows), set(columns)) == ({12, 13, 14}, {19, 20, 21})
    tab.page.aim_at(np.array([(-20.0, -20), (-11.5, -19), (-15, -13)]))
    assert marked(tab.settle().page.headline, "probability") == percent(wanted[2:8, 2:9].max())
    assert tab.netcdf().attrs["at"] == tab.link["at"]
    assert tab.export("png")
    assert marked(tab.click(tab.page.headline, "forecast").page.headline, "probability") == percent(
        wanted.max()
    )


def test_grad_cams_layer_can_be_chosen(library, model):
    tab = open_tab(library, method="grad-cam")
    default, *_, other = core.grad_cam_layers(model)
    assert tab.netcdf().attrs["layer"] == default
    assert tab.set(cam_layer=other).netcdf().attrs["layer"] == other


def test_the_next_storm_is_explained_before_its_key_is_pressed(library, monkeypatch):
    tab = open_tab(library)
    following = tab.state.listed[1]
    monkeypatch.setattr(core, "attribute", None)  # Any use of it would now fail the test.
    tab.window._handle_msg("ArrowRight")
    tab.settle(0.2)
    assert tab.page.shown.request.storm == following
    expected = tab.state.workspace.probability[following]
    assert tab.page.shown.result.case.probability == pytest.approx(expected, rel=1e-4)
