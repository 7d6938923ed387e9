"""Sanity checks: setting a model's maps against maps that were made without its training."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from hookecho.core.dataset.fields import OVERRIDES
from hookecho.core.dataset.polar import is_polar
from hookecho.core.explain.attribution import attribute
from hookecho.core.explain.composites import Preset, composite, matched_mean
from hookecho.core.explain.method import Method
from hookecho.core.explain.sanity import dummies, untrained, verdicts
from hookecho.core.explain.sanity.kinds import CHECKS, Check, choose_check
from hookecho.core.explain.sanity.monte_carlo import (
    monte_carlo_test,
    require_seed,
    require_shuffles,
)
from hookecho.core.explain.sanity.verdicts import Verdict
from hookecho.core.explain.sets import load_set
from hookecho.core.model.inputs import read_input
from hookecho.core.model.model import Model
from hookecho.core.support.blocks import Progress, silent
from hookecho.core.support.errors import HookechoError

FEWEST_COPIES = 19
MOST_COPIES = 999


class _Subject(NamedTuple):
    """What is being checked: a model's maps, as (storm, field, *axes), of the readable storms."""

    model: Model
    storms: xr.Dataset
    method: str | Method
    maps: xr.DataArray
    seed: int
    progress: Progress

    def maps_of(self, other: Model, progress: Progress = silent) -> np.ndarray:
        """Return another model's maps of the same storms by the same method."""
        # The model has chosen the storms, so its dummy withholds none of them.
        explained = attribute(other.trusted_on_gaps(), self.storms, self.method, progress=progress)
        return _by_field(self.model, explained).values


class _Dummy(NamedTuple):
    """Maps to set the model's against, their attributes, and a verdict if they can't be tested."""

    maps: np.ndarray
    attrs: dict[str, Any]
    unfit: Verdict | None = None


def _by_field(model: Model, explained: xr.Dataset) -> xr.DataArray:
    gridded = explained[model.spec.radar.names].reset_coords(drop=True)
    return gridded.to_dataarray("field").transpose("storm", ...).drop_attrs(deep=False)


def _field_details(storms: xr.Dataset, names: list[str]) -> dict[str, tuple[str, list[str]]]:
    """Return the fields' attributes as coordinates over `field`, with "" where one is absent."""
    return {
        f"field_{key}": ("field", [str(storms[name].attrs.get(key, "")) for name in names])
        for key in ("units", *OVERRIDES)
        if any(key in storms[name].attrs for name in names)
    }


def _edge_dummy(subject: _Subject) -> _Dummy:
    return _Dummy(dummies.edges(subject.model, subject.storms), {"dummy_title": "Edge detector"})


def _randomised_dummy(subject: _Subject, layer: str | None = None, cascade: bool = False) -> _Dummy:
    layer = layer or subject.model.default_kernel
    other = dummies.randomised(subject.model, layer, cascade, subject.seed)
    title = f"Random weights in {layer}" + (" and after" if cascade else "")
    attrs = {"dummy_title": title, "layer": layer, "cascade": int(cascade)}
    return _Dummy(subject.maps_of(other, subject.progress), attrs)


def _shuffled_dummy(subject: _Subject, shuffled: Model | None = None) -> _Dummy:
    count = len(subject.maps)
    if shuffled is None and count < dummies.FEWEST_TO_FIT:
        nothing = np.full(subject.maps.shape, np.nan)
        return _Dummy(nothing, {"dummy_title": "Shuffled labels"}, verdicts.too_few_storms(count))
    if shuffled is None:
        shuffled = dummies.fit_shuffled(
            subject.model, subject.storms, seed=subject.seed, progress=subject.progress
        )
    accuracy = shuffled.spec.scores.get("training_accuracy")
    if accuracy is None:
        raise HookechoError("`shuffled` was not fitted to shuffled labels; use core.fit_shuffled")
    unfit = None
    if accuracy < verdicts.MEMORISED:
        unfit = verdicts.inconclusive(
            f"the network fitted to shuffled labels memorised only {accuracy:.0%} of them, and "
            f"the check needs {verdicts.MEMORISED:.0%}; choose another check"
        )
    title = f"Shuffled labels, {accuracy:.0%} memorised"
    attrs = {"dummy_title": title, "training_accuracy": accuracy}
    return _Dummy(subject.maps_of(shuffled, subject.progress), attrs, unfit)


_DUMMIES: dict[str, Callable[..., _Dummy]] = {
    "edge": _edge_dummy,
    "parameters": _randomised_dummy,
    "data": _shuffled_dummy,
}


def _against_dummy(
    subject: _Subject,
    check: Check,
    iterations: int = 10_000,
    preset: Preset = "default",
    **own: Any,
) -> tuple[xr.Dataset, Verdict]:
    """Run one of the paper's three checks."""
    dummy = _DUMMIES[check](subject, **own)
    maps = subject.maps.copy(data=dummy.maps)
    test = monte_carlo_test(
        subject.maps, maps, iterations, subject.seed, preset=preset, progress=subject.progress
    )
    # The test ranks the points of each field, so it sees nothing in a field that is constant.
    grid = tuple(range(2, maps.ndim))
    if dummy.unfit:
        verdict = dummy.unfit
    elif verdicts.is_blank(subject.maps.values, grid):
        verdict = verdicts.inconclusive(
            "the model's map is blank, or the same all over each field; choose another method"
        )
    elif verdicts.is_blank(dummy.maps, grid) or test["p_value"].isnull().all():
        verdict = verdicts.inconclusive(
            f"the map of {CHECKS[check].against} is blank, and any map would differ from it"
        )
    else:
        verdict = verdicts.against_dummy(test, len(maps), CHECKS[check].against)
    return test.assign(dummy=matched_mean(maps, preset)).assign_attrs(dummy.attrs), verdict


def _against_copies(subject: _Subject, copies: int = FEWEST_COPIES) -> tuple[xr.Dataset, Verdict]:
    """Run the "untrained" check. Only one copy's maps are held at a time."""
    descriptions = [untrained.describe(subject.maps.values)]
    blank = [verdicts.is_blank(subject.maps.values)]
    count = len(subject.maps)
    for number, copy in enumerate(dummies.untrained_copies(subject.model, copies, subject.seed)):

        def report(done: int, _: int, before: int = number * count) -> None:
            subject.progress(before + done, copies * count)

        maps = subject.maps_of(copy, report)
        descriptions.append(untrained.describe(np.nan_to_num(maps)))
        blank.append(verdicts.is_blank(maps))
    distance = untrained.distances(descriptions)
    result = xr.Dataset(
        {"dummy": matched_mean(subject.maps.copy(data=maps)), "distance": ("network", distance)},
        attrs={
            "dummy_title": f"One of {copies} untrained copies",
            "copies": copies,
            "seed": subject.seed,
            "p_value": float((distance >= distance[0]).mean()),
        },
    )
    return result, verdicts.against_copies(distance, np.array(blank), count)


def sanity_check(
    model: Model,
    storms: xr.Dataset,
    check: Check | None = None,
    method: str | Method = "saliency",
    *,
    copies: int | None = None,
    layer: str | None = None,
    cascade: bool = False,
    shuffled: Model | None = None,
    iterations: int | None = None,
    preset: Preset = "default",
    seed: int = 0,
    progress: Progress = silent,
) -> xr.Dataset:
    """Test a set's maps against maps that were made without the model's training.

    Only "untrained" can show that a map depends on what was learned. The paper's three checks test
    the method of attribution, and a network that was never trained can pass them.

    Parameters
    ----------
    model
        The model whose maps are checked.
    storms
        Up to 2,000 storms. Those that get no forecast are left out.
    check
        "untrained" ranks the maps among those of untrained copies of the network. "edge" sets
        them against an edge detector, "parameters" against the network with random weights, and
        "data" against the network fitted to shuffled labels. The default is the first of these
        that takes all the settings given.
    method
        The method of attribution, by name or as a `Method`.
    copies
        For "untrained", the number of copies, from 19 (the default) to 999.
    layer, cascade
        For "parameters", the layer to randomise, and whether to randomise those after it too. The
        default is the last convolution over the radar.
    shuffled
        For "data", a model from `fit_shuffled`. By default one is fitted to these storms.
    iterations, preset
        For all but "untrained", the shuffles (10,000) and the preset of `monte_carlo_test`.
        "as-published" also draws the composites by `pmm`.
    seed
        Decides every random draw. No global generator is read or changed.
    progress
        Called with the work done and the work in all, for each stage in turn.

    Returns
    -------
    xarray.Dataset
        Composites, over `field` and the grid, of the `radar` and of the `actual` and `dummy` maps.
        "untrained" adds each `network`'s `distance` from the others, the model's first; the other
        checks add the variables of `monte_carlo_test`. The attribute `outcome` is "passed",
        "failed" or "inconclusive", and `verdict` is a sentence that says why. Coordinates such as
        `field_units` keep each field's attributes.

    Raises
    ------
    HookechoError
        If the check doesn't take a setting that was given, a setting is out of range, or no storm
        gets a forecast.

    References
    ----------
    .. [1] Adebayo et al. (2018), "Sanity checks for saliency maps".
    .. [2] McGovern, Lagerquist and Gagne (2020), Appendix B.1.

    Examples
    --------
    >>> from hookecho import data
    >>> storms = data.simulate_storms(6, seed=1)
    >>> sanity_check(data.teaching_model(), storms, "untrained").attrs["outcome"]
    'passed'
    """
    offered: dict[str, Any] = {
        "copies": copies,
        "layer": layer,
        "cascade": cascade or None,
        "shuffled": shuffled,
        "iterations": iterations,
        "preset": None if preset == "default" else preset,
    }
    settings = {name: value for name, value in offered.items() if value is not None}
    chosen = choose_check(check, settings)
    require_seed(seed)
    require_shuffles(settings.get("iterations", 1), preset)
    if copies is not None and not (
        isinstance(copies, int) and FEWEST_COPIES <= copies <= MOST_COPIES
    ):
        raise HookechoError(f"copies must be from {FEWEST_COPIES} to {MOST_COPIES}, not {copies}")

    window = load_set(model, storms)
    explained = attribute(model, window, method, progress=progress)
    maps = _by_field(model, explained)
    subject = _Subject(model, window, method, maps, seed, progress)
    if chosen == "untrained":
        result, verdict = _against_copies(subject, **settings)
    else:
        result, verdict = _against_dummy(subject, chosen, **settings)

    radar = maps.copy(data=read_input(model.spec.radar, window, slice(None)))
    mean = matched_mean(radar, preset)
    if is_polar(radar.dims):
        fields = composite(window[model.spec.radar.names], preset=preset)[model.spec.radar.names]
        mean = mean.copy(data=fields.isel(storm=0).to_dataarray("field").transpose(*mean.dims))
    result = result.assign(radar=mean, actual=matched_mean(maps, preset))
    result = result.assign_coords(_field_details(window, list(model.spec.radar.names)))
    # A check has a seed and a layer of its own, so the method's are kept under other names.
    methods = {f"method_{k}": explained.attrs[k] for k in ("seed", "layer") if k in explained.attrs}
    result.attrs = explained.attrs | methods | result.attrs
    return result.assign_attrs(
        check=chosen, storms=len(maps), outcome=verdict.outcome, verdict=verdict.sentence
    )
