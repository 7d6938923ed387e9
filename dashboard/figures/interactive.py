"""The pages' HoloViews objects, for notebooks. They work with the Bokeh and Matplotlib backends."""

from collections.abc import Sequence
from typing import Any

import xarray as xr

from hookecho.core.dataset.schema import as_batch
from hookecho.dashboard.figures.arguments import require_few, require_optimised
from hookecho.dashboard.plots import charts
from hookecho.dashboard.plots.study import gallery_columns, gallery_element
from hookecho.dashboard.scenes.deletion import deletion_chart
from hookecho.dashboard.scenes.optimisation import Run, _curves
from hookecho.dashboard.scenes.scene import Chart
from hookecho.dashboard.scenes.skill import skill_scene
from hookecho.dashboard.scenes.study import study_scene


def _marked_if_simulated(chart: Chart, result: xr.Dataset) -> Chart:
    """Return a chart whose title says so if its result comes from simulated data."""
    is_simulated = result.attrs.get("simulated")
    return chart._replace(title=f"{chart.title}, simulated") if is_simulated else chart


def _in_a_row(shown: Sequence[Chart], result: xr.Dataset) -> Any:
    hv = charts.holoviews(charts.BACKENDS)
    layout = hv.Layout(
        [charts.chart_element(_marked_if_simulated(chart, result)) for chart in shown]
    )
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
    return charts.chart_element(_marked_if_simulated(deletion_chart(curves), curves))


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
    require_few(optimised, most=1)
    result = as_batch(optimised)
    return _in_a_row(_curves([Run(result, result)]), optimised)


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
    return gallery_element(gallery, gallery_columns(gallery))
