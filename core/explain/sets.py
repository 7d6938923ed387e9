"""A set of storms as composites: with its attribution, or before and after optimisation."""

from typing import Any

import numpy as np
import xarray as xr

from hookecho.core.dataset.polar import is_polar
from hookecho.core.explain.attribution import attribute
from hookecho.core.explain.composites import Preset, composite, require_preset
from hookecho.core.explain.method import Method
from hookecho.core.explain.optimize.run import optimize
from hookecho.core.explain.optimize.seeds import seeded
from hookecho.core.explain.optimize.settings import PRESETS, Settings
from hookecho.core.model.inputs import model_window
from hookecho.core.model.model import Model
from hookecho.core.model.predict import predict
from hookecho.core.model.withholding import why_unobserved
from hookecho.core.support.blocks import Progress, silent
from hookecho.core.support.errors import HookechoError, checked

MOST_STORMS = 2000
MOST_POLAR_STORMS = 250
"""A polar scan has eight times as many values as one on the usual grid."""


def load_set(model: Model, storms: xr.Dataset) -> xr.Dataset:
    """Return the storms that get a forecast, in memory on the model's grid, with `probability`."""
    window = model_window(model.spec, storms)
    most = MOST_POLAR_STORMS if is_polar(window.dims) else MOST_STORMS
    if not 1 <= window.sizes["storm"] <= most:
        raise HookechoError(
            f"a set has 1 to {most:,} storms, not {window.sizes['storm']:,}; choose a case set"
        )
    window = window.compute()
    probability = predict(model, window).values
    readable = np.isfinite(probability)
    if not readable.any():
        raise HookechoError(why_unobserved(model, window))
    return window.assign(probability=("storm", probability)).isel(storm=readable)


def composite_set(
    model: Model,
    storms: xr.Dataset,
    method: str | Method = "saliency",
    preset: Preset = "default",
    progress: Progress = silent,
) -> tuple[xr.Dataset, xr.Dataset]:
    """Return the composite of some storms, and the composite of their attributions.

    Parameters
    ----------
    model
        The model to explain.
    storms
        Up to 2,000 storms. Those that get no forecast are left out of both composites.
    method
        The method of attribution, by name or as a `Method`.
    preset
        As in `composite`.
    progress
        Called with the storms explained and the storms in all.

    Returns
    -------
    storm, attribution : xarray.Dataset
        One scan each, on the model's grid, with the attributes `storms` and `mean_probability`.

    Raises
    ------
    HookechoError
        If no storm gets a forecast, or the method doesn't suit the model.

    References
    ----------
    .. [1] McGovern, Lagerquist and Gagne (2020), figure 1.
    """
    require_preset(preset)
    method = Method.of(method)
    members = load_set(model, storms)
    maps = attribute(model, members, method, progress=progress)
    return composite(members, preset=preset), composite(maps, preset=preset)


def composite_optimised(
    model: Model,
    storms: xr.Dataset,
    preset: Preset = "default",
    progress: Progress = silent,
    **settings: Any,
) -> dict[str, xr.Dataset]:
    """Return composites of a set before optimisation, and after it with and without constraints.

    Parameters
    ----------
    model
        The model whose forecast is changed.
    storms
        Up to 2,000 storms. Those that get no forecast are left out.
    preset
        As in `composite`.
    progress
        Called with the steps done and the steps in all, over both runs.
    **settings
        As in `optimize`. If they turn every constraint off, the constrained run has the default
        constraints, so that the two runs always differ.

    Returns
    -------
    dict of str to xarray.Dataset
        "Original", "Constrained" and "Unconstrained", each one scan with the attributes `storms`
        and `mean_probability`. The last two also have their run's settings.

    Raises
    ------
    HookechoError
        If no storm gets a forecast, or a setting is unknown or out of range.

    References
    ----------
    .. [1] McGovern, Lagerquist and Gagne (2020), figure 2.
    """
    require_preset(preset)
    constrained = checked(Settings, settings)
    unconstrained = constrained.model_copy(update=PRESETS["unconstrained"])
    if constrained == unconstrained:
        constrained = constrained.model_copy(update=PRESETS["default"])
    members = load_set(model, storms)
    start = seeded(model, members, constrained)
    start["probability"] = "storm", predict(model, start).values
    original = composite(start, preset=preset)
    columns = {"Original": original.assign_attrs(model.provenance(members, "composite"))}
    runs = {"Constrained": constrained, "Unconstrained": unconstrained}
    for number, (name, run) in enumerate(runs.items()):

        def report(done: int, total: int, runs_done: int = number) -> None:
            progress(runs_done * total + done, 2 * total)

        result = optimize(model, members, progress=report, **dict(run))
        columns[name] = composite(result, preset=preset)
    return columns
