"""The screen and the exported figure are two drawings of one scene, on every page and any store."""

import numpy as np
import pytest

from hookecho import data
from hookecho.dashboard import figures
from hookecho.dashboard.scenes.scene import Scene
from tests import any_fields
from tests.pages.inline import library_of, open_tab, text

USUAL = ("storms", "optimise", "composites", "neurons", "variants", "skill", "review")


@pytest.fixture
def exported(monkeypatch):
    """Return the figure that a tab's Export button saves."""

    def export(tab):
        saved = []
        monkeypatch.setattr(
            figures, "figure_bytes", lambda figure, kind: saved.append(figure) or b""
        )
        tab.export("pdf")
        assert saved, tab.tab.message
        return saved[0]

    return export


def finite(points):
    return points[np.isfinite(points).all(axis=1)]


def check_panels(scene, figure, grids_on_screen):
    printed = iter(axes for axes in figure.axes if axes.get_gid() == "panel")
    for block, radar in zip(scene.blocks, grids_on_screen, strict=False):
        grid = block.panels.grid
        picture = radar.raster.source.data["value"][0]
        for r, row in enumerate(block.panels.rows):
            for c, panel in enumerate(row):
                axes = next(printed)
                shown = panel.values * panel.scale.factor
                left, bottom = radar.mosaic.corner(r, c)
                on_screen = picture[bottom : bottom + len(grid.y), left : left + len(grid.x)]
                np.testing.assert_allclose(on_screen, shown, rtol=1e-5)
                np.testing.assert_allclose(
                    axes.images[0].get_array().filled(np.nan), shown, rtol=1e-5
                )
                drawn = {line.get_gid(): line.get_xydata() for line in axes.lines}
                for name, points in panel.lines(grid.x, grid.y).items():
                    np.testing.assert_allclose(
                        finite(drawn.get(name, np.empty((0, 2)))), finite(points)
                    )


def check_charts(scene, figure):
    lines = [line.get_ydata() for axes in figure.axes for line in axes.lines]
    for series in (each for chart in scene.charts for each in chart.series if each.kind == "line"):
        assert any(np.array_equal(np.asarray(y, float), series.y, equal_nan=True) for y in lines)


def check(tab, figure):
    page = tab.page
    scene = page.shown.scene
    notes = " ".join(figure.findobj(lambda each: each.get_gid() == "notes")[0].get_text().split())
    assert all(note in notes for note in scene.notes)
    if not isinstance(scene, Scene):
        assert len(figure.findobj(lambda each: each.get_gid() == "hatching"))
        return
    assert scene.blocks or scene.charts
    columns = getattr(page, "columns", [page])
    check_panels(scene, figure, [each.radar for each in columns if hasattr(each, "radar")])
    check_charts(scene, figure)


@pytest.mark.parametrize("page", USUAL)
def test_every_pages_export_is_its_scene(library, exported, page):
    link = {"fields": "reflectivity,divergence", "heights": "2,6", "masks": "size", "steps": "10"}
    tab = open_tab(library, page=page, study="river-mlp", threshold="0.2", **link)
    check(tab, exported(tab))
    assert tab.netcdf().data_vars


def test_the_storms_export_has_the_hatching_the_levels_and_the_contours_of_the_view(
    library, exported
):
    def lines(figure, name):
        return sum(len(line.get_xydata()) for line in figure.findobj(lambda x: x.get_gid() == name))

    tab = open_tab(library, masks="size", threshold="0.3", heights="2").press("3")
    figure = exported(tab)
    assert min(lines(figure, "over"), lines(figure, "up")) > 0
    levels = text(tab.page.caption).split("±")[1].split(" logit")[0]
    assert levels in " ".join(
        figure.findobj(lambda x: x.get_gid() == "notes")[0].get_text().split()
    )
    assert lines(exported(tab.press("c")), "up") == 0


def other_fields(name, real, tmp_path):
    if name == "five fields":
        return any_fields.five_field_storms(), any_fields.five_field_model()
    if name == "images":
        return any_fields.image_storms(), any_fields.image_model()
    spec = any_fields.sevir_spec(tmp_path, real("models/sub-sevir-cnn-class-1d.h5"))
    return any_fields.sevir_storms(12), data.open_model(spec)


@pytest.mark.parametrize("name", ["five fields", "images", "Keras"])
def test_every_page_works_on_other_fields_in_the_models_own_words(name, real, tmp_path, exported):
    storms, model = other_fields(name, real, tmp_path)
    tab = open_tab(library_of(storms, model, reviews=tmp_path / "reviews.sqlite"), steps="10")
    fields = [key for key, variable in storms.items() if "x" in variable.dims]
    assert list(tab.state.fields) == fields
    for page in set(USUAL) - {"variants"}:
        tab.set(page=page).settle(2)
        assert not text(tab.page.cover), page
        words = " ".join(text(live) for live in vars(tab.page).values() if hasattr(live, "html"))
        assert "tornado" not in words.lower() or "tornado" in model.spec.output.event
        assert tab.netcdf().data_vars
    check(tab.set(page="storms"), exported(tab))
