"""Figures of what-if curves and of permutation importance."""

import xarray as xr
from matplotlib.figure import Figure

from hookecho.core.support.errors import HookechoError
from hookecho.dashboard.figures.paper import Into
from hookecho.dashboard.figures.scene import scene_figure
from hookecho.dashboard.scenes.permutation import permutation_scene
from hookecho.dashboard.scenes.what_if import what_if_scene


def _require(result: xr.Dataset, variable: str, function: str) -> None:
    if variable not in getattr(result, "variables", ()):
        raise HookechoError(f"this is not what core.{function} returns; give that")


def what_if_figure(curves: xr.Dataset, *, into: Into = None) -> Figure:
    """Draw the forecast against each dial: one storm's, or a set's mean and middle half.

    Parameters
    ----------
    curves : xarray.Dataset
        The result of `core.what_if`.
    into : Figure, SubFigure or Axes, optional
        Where to draw, as for `scene_figure`. The default is a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        The new figure, or the one that `into` belongs to.
    """
    _require(curves, "dial", "what_if")
    return scene_figure(what_if_scene({"storms": curves}), into)


def permutation_figure(importance: xr.Dataset, *, into: Into = None) -> Figure:
    """Draw single-pass and multi-pass permutation importance as bars, with 95% intervals.

    Parameters
    ----------
    importance : xarray.Dataset
        The result of `core.permutation_importance`.
    into : Figure, SubFigure or Axes, optional
        Where to draw, as for `scene_figure`. The default is a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        The new figure, or the one that `into` belongs to.
    """
    _require(importance, "single_pass", "permutation_importance")
    return scene_figure(permutation_scene(importance), into)
