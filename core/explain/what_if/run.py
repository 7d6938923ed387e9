"""Turning the dials, and the forecast against each."""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from scipy.special import expit

from hookecho.core.dataset.schema import DETAILS, RADAR_AXES, UNKNOWN, as_batch, complete
from hookecho.core.dataset.values import clean_storms
from hookecho.core.explain.what_if.dials import DIALS, why_not
from hookecho.core.model.held import CENTRE_RANGE
from hookecho.core.model.inputs import model_window
from hookecho.core.model.model import Model
from hookecho.core.model.predict import Forecasts
from hookecho.core.model.withholding import read_judged, why_unobserved
from hookecho.core.support.blocks import Progress, silent, spans
from hookecho.core.support.errors import HookechoError
from hookecho.core.support.threads import in_threads

_BLOCK = 8


def _require(name: str, storms: xr.Dataset, model: Model | None = None) -> None:
    if name not in DIALS:
        raise HookechoError(f"there is no dial {name!r}; choose from {', '.join(DIALS)}")
    if reason := why_not(DIALS[name], storms, model.spec if model else None):
        raise HookechoError(f"the {name} dial doesn't apply, since {reason}; leave it out")


def usable_dials(model: Model, storms: xr.Dataset) -> tuple[list[str], str]:
    """Return the dials that apply to these storms and this model, and sentences on the others."""
    reasons = {name: why_not(dial, storms, model.spec) for name, dial in DIALS.items()}
    others = [f"No {name} dial: {reason}." for name, reason in reasons.items() if reason]
    return [name for name, reason in reasons.items() if not reason], " ".join(others)


def _ordered(storms: xr.Dataset) -> xr.Dataset:
    """Return storms in memory, with the order of axes that the dials expect."""
    storms = clean_storms(as_batch(storms))
    storms = storms.transpose("storm", *RADAR_AXES, ..., missing_dims="ignore")
    return storms.sortby("level") if "level" in storms.indexes else storms


def _turned(storms: xr.Dataset, name: str, setting: float) -> xr.Dataset:
    dial = DIALS[name]
    if setting == dial.neutral:
        return storms
    fields = dial.turn(storms, setting).items()
    return storms.assign(
        {key: storms[key].variable.copy(data=values.astype(np.float32)) for key, values in fields}
    )


def turn_dials(storms: xr.Dataset, **settings: float) -> xr.Dataset:
    """Return storms that differ from these in ways that a meteorologist would think of.

    Parameters
    ----------
    storms : xarray.Dataset
        Storms, or one scan. They are read into memory.
    **settings
        `rotation` (0 to 2) multiplies the vorticity round the low-level vortex. `depth` (0.6 to
        1.4) stretches the storm above 2 km. `moisture` (-4 to 4) adds g/kg of vapour to the lowest
        kilometre. `shear` (0 to 2) multiplies the shear of the lowest kilometre.

    Returns
    -------
    xarray.Dataset
        A storm dataset with unknown labels, since these storms never happened. It keeps the fields,
        times, places and tracks. The settings are its attributes `what_if_rotation` and so on.

    Raises
    ------
    HookechoError
        If a dial is unknown or out of range, or if the storms lack the fields that it changes.

    Examples
    --------
    >>> from hookecho import core, data
    >>> storm = data.simulate_storms(1, seed=0)
    >>> moister = core.turn_dials(storm, moisture=1.0)
    >>> round(1000 * float((moister - storm[["specific_humidity"]]).specific_humidity[0, 0]), 2)
    1.0
    """
    for name, setting in settings.items():
        _require(name, storms)
        dial = DIALS[name]
        if not dial.least <= setting <= dial.most:
            raise HookechoError(
                f"{name} must be from {dial.least:g} to {dial.most:g}, not {setting:g}"
            )
    storms = _ordered(storms)
    # Any other number about a scan, such as the simulator's true chance, would no longer hold.
    kept = {*DETAILS, "mirrored", "centre_azimuth", CENTRE_RANGE}
    storms = storms[[name for name, each in storms.items() if each.ndim > 1 or name in kept]]
    for name in filter(settings.__contains__, DIALS):
        storms = _turned(storms, name, settings[name])
    storms["label"] = "storm", np.full(storms.sizes["storm"], UNKNOWN, np.int8)
    attrs = {f"what_if_{name}": float(setting) for name, setting in settings.items()}
    return complete(storms).assign_attrs(attrs)


def what_if(
    model: Model,
    storms: xr.Dataset,
    dials: str | Sequence[str] | None = None,
    progress: Progress = silent,
) -> xr.Dataset:
    """Forecast each storm at nine settings of each dial, with the other dials left alone.

    Parameters
    ----------
    model : Model
        The model whose response is measured.
    storms : xarray.Dataset
        Storms, or one scan, that have the model's fields.
    dials : list of str, optional
        Some of "rotation", "depth", "moisture" and "shear", which `turn_dials` describes. The
        default is all that apply.
    progress : callable
        Called with the storms done and the storms in all. It cancels by raising.

    Returns
    -------
    xarray.Dataset
        `probability` and `logit` over (storm, dial, notch), and each notch's `setting`. They are
        NaN for a storm that gets no forecast, and along a sounding's dials for one that has no
        sounding. So is a notch whose own forecast is withheld. The attribute `left_out` says why
        any dial doesn't apply.

    Raises
    ------
    HookechoError
        If a dial that is asked for doesn't apply, if none does, or if no storm gets a forecast.

    Examples
    --------
    >>> from hookecho import core, data
    >>> core.what_if(data.teaching_model(), data.simulate_storms(1, seed=0))["probability"].shape
    (1, 4, 9)
    """
    storms = as_batch(storms)
    model_window(model.spec, storms)
    names, left_out = usable_dials(model, storms)
    if dials is not None:
        names = list(dict.fromkeys([dials] if isinstance(dials, str) else dials))
    for name in names:
        _require(name, storms, model)
    if not names:
        raise HookechoError(f"no dial applies. {left_out} Optimisation takes any fields")
    count = storms.sizes["storm"]
    notches = np.array([DIALS[name].notches for name in names])
    logit = np.empty((count, *notches.shape))
    actual = Forecasts(count)

    def sweep(rows: slice) -> int:
        block = _ordered(storms.isel(storm=rows))
        batch = read_judged(model, model_window(model.spec, block), slice(None))
        actual.note(rows, batch, model.engine.logit(batch.tensors).numpy())
        for (k, notch), setting in np.ndenumerate(notches):
            turned = model_window(model.spec, _turned(block, names[k], setting))
            changed = read_judged(model, turned, slice(None))
            found = model.engine.logit(changed.tensors).numpy()
            has_dial = batch.has_sounding | bool(DIALS[names[k]].heights)
            applies = batch.readable & changed.readable & has_dial
            logit[rows, k, notch] = np.where(applies, found, np.nan)
        return rows.stop

    for done in in_threads(sweep, list(spans(count, _BLOCK))):
        progress(done, count)
    if np.isnan(actual.columns()["probability"]).all():
        raise HookechoError(why_unobserved(model, storms))
    dims = ("storm", "dial", "notch")
    return xr.Dataset(
        {"probability": (dims, expit(logit)), "logit": (dims, logit)},
        {"storm": storms["storm"].values, "dial": names, "setting": (dims[1:], notches)},
        model.provenance(storms, "what_if", actual.columns()) | {"left_out": left_out},
    )
