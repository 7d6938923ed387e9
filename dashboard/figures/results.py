"""Figures of a model's skill, of deletion curves and of a study of variants."""

from collections.abc import Sequence

import xarray as xr
from matplotlib.figure import Figure

from hookecho.core.support.errors import HookechoError
from hookecho.core.variants.distance import EPS, THRESHOLD
from hookecho.dashboard.figures.paper import Into
from hookecho.dashboard.figures.scene import scene_figure
from hookecho.dashboard.scenes.deletion import deletion_scene
from hookecho.dashboard.scenes.skill import skill_scene
from hookecho.dashboard.scenes.study import study_scene


def skill_figure(
    scores: xr.Dataset, threshold: float | None = None, *, into: Into = None
) -> Figure:
    """Draw ROC, performance and reliability diagrams, with their 95% bands.

    Parameters
    ----------
    scores : xarray.Dataset
        The result of `core.evaluate`.
    threshold : float, optional
        A probability to mark on the first two diagrams.
    into : Figure, SubFigure, Axes or three Axes, optional
        Where to draw, as for `scene_figure`. The default is a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        The new figure, or the one that `into` belongs to.

    References
    ----------
    Roebber (2009), Visualizing multiple measures of forecast quality, Weather and Forecasting.

    Examples
    --------
    >>> import numpy as np
    >>> import xarray as xr
    >>> from hookecho import core
    >>> from hookecho.dashboard import figures
    >>> storms = xr.Dataset({"label": ("storm", [0, 0, 1, 1])})
    >>> scores = core.evaluate(np.array([0.1, 0.4, 0.35, 0.8]), storms, draws=0)
    >>> figures.skill_figure(scores).axes[0].get_title()
    '(a) ROC: AUC 0.750'
    """
    return scene_figure(skill_scene(scores, threshold), into)


def deletion_figure(curves: xr.Dataset, *, into: Into = None) -> Figure:
    """Draw how fast the forecast falls as each method's highest-rated values are deleted.

    Parameters
    ----------
    curves : xarray.Dataset
        The result of `core.deletion_curves`.
    into : Figure, SubFigure or Axes, optional
        Where to draw, as for `scene_figure`. The default is a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        The new figure, or the one that `into` belongs to.

    References
    ----------
    Petsiuk, Das and Saenko (2018), RISE: randomized input sampling for explanation of black-box
    models.
    """
    return scene_figure(deletion_scene(curves), into)


def study_figure(
    study: xr.Dataset,
    threshold: float = THRESHOLD,
    eps: float = EPS,
    tolerance: int = 0,
    method: str | None = None,
    at: Sequence[int] | None = None,
    *,
    kinds: Sequence[str] | None = None,
    into: Into = None,
) -> Figure:
    """Draw a study's description under its mask, the distances, the shares flagged and each member.

    A study of a real place has its coasts and borders, its coordinates, its names and its target.

    Parameters
    ----------
    study : xarray.Dataset
        The result of `core.run_study` or `core.load_study`.
    threshold, eps, tolerance, method
        As for `core.variant_masks`.
    at : tuple of int, optional
        For a study with several maps, the position of one, such as (field, height). The default is
        the most important.
    kinds : list of str, optional
        The types of variant whose flags are hatched, such as "location". The default is all.
    into : Figure, SubFigure or Axes, optional
        The place to lay the panels out in. The default is a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        The new figure, or the one that `into` belongs to.

    Raises
    ------
    HookechoError
        If the study has no such method, map or type of variant, or the threshold is not from 0 to 1.
    """
    if not 0 <= threshold <= 1:
        raise HookechoError(f"the threshold must be from 0 to 1, not {threshold:g}")
    kinds = [kinds] if isinstance(kinds, str) else kinds
    known = list(dict.fromkeys(study["kind"].values[1:].tolist()))
    for kind in kinds or ():
        if kind not in known:
            raise HookechoError(f"this study has no {kind!r} variants; choose from {known}")
    return scene_figure(study_scene(study, kinds, threshold, eps, tolerance, method, at), into)
