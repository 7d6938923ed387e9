"""The pages' HoloViews objects, for notebooks. They work with the Bokeh and Matplotlib backends."""

import textwrap
from collections.abc import Sequence
from typing import Any

import xarray as xr

from hookecho.dashboard.figures.arguments import grid_of, require_optimised, scans_of
from hookecho.dashboard.plots import charts
from hookecho.dashboard.plots.study import gallery_columns, gallery_element
from hookecho.dashboard.scenes.deletion import deletion_chart
from hookecho.dashboard.scenes.optimisation import Run, optimisation_scene
from hookecho.dashboard.scenes.scene import Chart
from hookecho.dashboard.scenes.skill import skill_scene
from hookecho.dashboard.scenes.study import study_scene


def _marked(title: str, result: xr.Dataset) -> str:
    """Return a title over a result's caveat, since a plot has no foot to write that at."""
    simulated = "Simulated data." if result.attrs.get("simulated") else ""
    return "\n".join([title, *textwrap.wrap(result.attrs.get("caveat") or simulated, 40)])


def _element(chart: Chart, result: xr.Dataset) -> Any:
    return charts.chart_element(chart._replace(title=_marked(chart.title, result)))


def _in_a_row(shown: Sequence[Chart], result: xr.Dataset) -> Any:
    layout = charts.holoviews(charts.BACKENDS).Layout([_element(each, result) for each in shown])
    with charts.HOLOVIEWS_LOCK:
        layout.opts(backend="bokeh", shared_axes=False, toolbar=None)
        return layout.opts(backend="matplotlib", shared_axes=False, sublabel_format="")


def skill_plot(scores: xr.Dataset, threshold: float | None = None) -> Any:
    """Return ROC, performance and reliability diagrams that read out their points.

    Parameters
    ----------
    scores : xarray.Dataset
        The result of `core.evaluate`.
    threshold : float, optional
        A probability to mark on the first two diagrams.

    Returns
    -------
    holoviews.Layout
        Three overlays.
    """
    return _in_a_row(skill_scene(scores, threshold).charts, scores)


def deletion_plot(curves: xr.Dataset) -> Any:
    """Return deletion curves, with the most faithful method first in the legend.

    Parameters
    ----------
    curves : xarray.Dataset
        The result of `core.deletion_curves`.

    Returns
    -------
    holoviews.Overlay
        One curve for each method.
    """
    return _element(deletion_chart(curves), curves)


def optimisation_plot(optimised: xr.Dataset) -> Any:
    """Return the probability and the loss at each step of an optimisation.

    Parameters
    ----------
    optimised : xarray.Dataset
        The result of `core.optimize` for one storm.

    Returns
    -------
    holoviews.Layout
        Two overlays.

    Raises
    ------
    HookechoError
        If the result is not of an optimisation of exactly one storm.
    """
    require_optimised(optimised)
    (result,) = scans_of(optimised, most=1)
    grid = grid_of(result)
    scene = optimisation_scene([Run(result, result)], grid, grid.display())
    return _in_a_row(scene.charts, optimised)


def gallery_plot(
    study: xr.Dataset, method: str | None = None, at: Sequence[int] | None = None
) -> Any:
    """Return the description of every member of a study, each over its mean, on one colour scale.

    Parameters
    ----------
    study, method, at
        As for `study_figure`.

    Returns
    -------
    holoviews.Overlay
        One image of all the members, and their names.
    """
    gallery = study_scene(study, method=method, at=at).gallery
    title = _marked("Importance over its mean", study)
    return gallery_element(gallery, gallery_columns(gallery), title=title)
