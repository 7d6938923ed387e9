import holoviews as hv
import numpy as np
import pytest
import xarray as xr
from matplotlib.colors import to_hex, to_rgb
from matplotlib.figure import Figure

from hookecho import core
from hookecho.dashboard import figures
from hookecho.dashboard.plots.charts import ChartView, chart_element
from hookecho.dashboard.plots.study import StudyPlots
from hookecho.dashboard.scenes.scene import Axis, Chart, Scene, Series
from hookecho.dashboard.scenes.study import CachedComparison, study_scene
from hookecho.data.bundled import bundled_study
from tests.dashboard.test_figures import assert_legible, notes, tagged


def curve(y, title="A curve", **options):
    return Chart(title, Axis("x"), Axis("y"), (Series(np.arange(len(y)), np.array(y), **options),))


def twice(chart):
    return chart._replace(series=2 * chart.series)


def on_page(chart):
    view = ChartView()
    view.painter(chart)()
    return view.view.object


def in_print(chart):
    return figures.scene_figure(Scene(charts=[chart]), Figure().subplots()).axes[0]


@pytest.fixture(scope="module")
def scores():
    rng = np.random.default_rng(0)
    probability = rng.random(200)
    storms = xr.Dataset({"label": ("storm", (rng.random(200) < probability).astype(int))})
    return core.evaluate(probability, storms, draws=20).assign_attrs(caveat="Teaching model.")


@pytest.fixture(scope="module")
def study():
    return bundled_study("river-linear")


@pytest.mark.parametrize("y", [[3, 1, 2.0], [5, 5, 5.0], [1, np.nan, 2], [np.nan] * 3])
def test_page_print_and_notebook_have_the_same_numbers_and_limits(y):
    chart = curve(y)
    figure = on_page(chart)
    axes = in_print(chart)
    (element,) = chart_element(chart)
    for drawn in (
        figure.renderers[0].data_source.data["y"],
        axes.lines[0].get_ydata(),
        element["y"],
    ):
        np.testing.assert_array_equal(drawn, y)
    low, high = axes.get_ylim()
    assert (figure.y_range.start, figure.y_range.end) == (low, high)
    assert low < high
    assert all(low < value < high for value in y if np.isfinite(value))


def test_new_numbers_go_into_the_same_plot_and_another_kind_gets_a_new_one():
    view = ChartView()
    view.painter(twice(curve([1, 2.0], label="first")))()
    figure = view.view.object
    view.painter(twice(curve([10, 30, 20.0], "Later", label="second")))()
    assert view.view.object is figure
    assert list(figure.renderers[0].data_source.data["y"]) == [10, 30, 20]
    assert (figure.title.text, figure.y_range.end) == ("Later", 31)
    assert figure.legend[0].items[0].label.value == "second"
    view.painter(curve([1, 2.0], kind="points"))()
    assert type(view.view.object.renderers[0].glyph).__name__ == "Scatter"


@pytest.mark.parametrize(("second", "middles"), [([0, -1.0], [0, 0]), ([3, -1.0], [0.2, -0.2])])
def test_bars_stand_side_by_side_only_where_they_would_hide_each_other(second, middles):
    names = np.array(["upper", "lower"])
    series = tuple(Series(names, np.array(y), kind="bars") for y in ([2, 0.0], second))
    figure = on_page(Chart("", Axis(), Axis(), series))
    first, other = (renderer.data_source.data for renderer in figure.renderers)
    assert (list(first["right"]), list(other["left"])) == ([2, 0], [0, -1])
    assert [(each["top"] + each["bottom"])[0] / 2 for each in (first, other)] == pytest.approx(
        middles
    )
    assert figure.yaxis[0].major_label_overrides == {0: "upper", -1: "lower"}


def test_a_users_words_are_not_taken_for_mathematics():
    words = r"$$\oops$$"
    chart = curve([1, 2.0], words, label=words)
    assert "$$" not in on_page(chart).title.text
    axes = in_print(chart)
    axes.figure.draw_without_rendering()
    assert axes.get_title() == axes.get_legend().get_texts()[0].get_text() == words


def test_skill_diagrams_fit_a_page_and_their_bands_hide_nothing(scores, caplog):
    figure = figures.skill_figure(scores, threshold=0.3)
    roc = figure.axes[0]
    pofd, pod = roc.lines[-1].get_xydata().T
    assert abs(np.trapezoid(pod, pofd)) == pytest.approx(scores["auc"].item(), abs=0.01)
    band, point = roc.collections
    chosen = scores.sel(threshold=0.3, method="nearest")
    assert np.allclose(point.get_offsets(), [[chosen["pofd"], chosen["pod"]]])
    assert min(to_rgb(band.get_facecolor()[0])) > 0.75
    assert band.zorder < min(line.zorder for line in roc.lines)
    assert figure.get_figwidth() <= 7.2
    assert "Teaching model." in notes(figure)
    assert_legible(figure)
    figures.figure_bytes(figure, "eps")
    assert "transparency" not in caplog.text


def test_deletion_curves_have_their_methods_colours_with_the_best_first():
    names = ["saliency", "occlusion-patch", "random"]
    left = np.array([[0.9, 0.5], [0.9, 0.1], [0.9, 0.8]])
    curves = xr.Dataset(
        {"probability": (("attribution", "deleted"), left), "area": ("attribution", left.mean(1))},
        {"attribution": names, "deleted": [0, 0.1]},
        {"storms": 3},
    )
    (axes,) = figures.deletion_figure(curves).axes
    assert [line.get_ydata()[1] for line in axes.lines] == [0.1, 0.5, 0.8]
    assert to_hex(axes.lines[0].get_color()) == core.METHODS["occlusion-patch"].colour
    labels = ["Occlusion by patch 50.0%", "Saliency 70.0%", "At random 85.0%"]
    assert [text.get_text() for text in axes.get_legend().get_texts()] == labels
    assert [element.label for element in figures.deletion_plot(curves)] == labels


@pytest.mark.parametrize("backend", ["bokeh", "matplotlib"])
def test_notebook_objects_render_with_their_caveats(scores, study, backend):
    plots = {
        "Teaching model.": figures.skill_plot(scores),
        "Simulated data.": figures.gallery_plot(study),
    }
    for caveat, plot in plots.items():
        drawn = hv.render(plot, backend=backend)
        if backend == "bokeh":
            titles = [each.text for each in drawn.references() if type(each).__name__ == "Title"]
        else:
            titles = [axes.get_title() for axes in drawn.axes]
        assert any(title.endswith(caveat) for title in titles)


def test_a_study_on_the_page_is_the_one_in_print_and_keeps_its_gallery(study):
    comparison = CachedComparison(study)
    plots = StudyPlots()
    plots.painter(study_scene(study, comparison=comparison))()
    gallery = plots.gallery.object.select_one({"name": "gallery"})
    sent = gallery.data["image"][0]
    plots.painter(study_scene(study, threshold=0.2, comparison=comparison))()
    assert gallery.data["image"][0] is sent

    figure = figures.study_figure(study, threshold=0.2)
    hatch = plots.importance.object.select_one({"name": "importance hatch"}).data
    printed = tagged(figure, "hatching")[0].get_xydata()
    assert len(printed)
    np.testing.assert_allclose(np.c_[hatch["x"], hatch["y"]], printed, rtol=1e-5)
    assert [text.get_text() for text in tagged(figure, "gallery")[0].texts] == list(
        study["variant"]
    )
