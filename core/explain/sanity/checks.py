"""Could a set's composite map have been drawn without what the network learned?"""

from typing import Literal

import numpy as np
import xarray as xr

from hookecho.core.explain.attribution import attribute
from hookecho.core.explain.composites import pmm
from hookecho.core.explain.method import Method
from hookecho.core.explain.sanity import dummies
from hookecho.core.explain.sanity.monte_carlo import Preset, monte_carlo_test
from hookecho.core.model.inputs import model_window
from hookecho.core.model.model import Model
from hookecho.core.support.blocks import Progress, silent
from hookecho.core.support.errors import HookechoError

Check = Literal["edge", "parameters", "data"]
CHECKS = {
    "edge": "an untrained edge detector",
    "parameters": "the network with weights drawn at random",
    "data": "a network fitted to shuffled labels",
}
MOST_STORMS = 2000


def verdict(result: xr.Dataset) -> str:
    """What a check's share of significant points means, in plain words."""
    share, other = result.attrs["share_significant"], CHECKS[result.attrs["check"]]
    chance = result.attrs["level"] if result.attrs["preset"] == "as-published" else 0.0
    found = f"At {share:.0%} of points the map differs significantly from that of {other}."
    if chance:
        found += f" About {chance:.0%} would by chance."
    if not share > chance + 0.01:
        return f"{found} So this check can't tell the two apart: don't read the map as learned."
    return f"{found} There it reflects what was learned; elsewhere the check can't tell."


def sanity_check(
    model: Model,
    storms: xr.Dataset,
    check: Check = "edge",
    method: str | Method = "saliency",
    *,
    layer: str | None = None,
    cascade: bool = False,
    shuffled: Model | None = None,
    iterations: int = 10_000,
    preset: Preset = "default",
    seed: int = 0,
    progress: Progress = silent,
) -> xr.Dataset:
    """Composites of the `radar`, the `actual` maps and the `dummy` ones, and the Monte Carlo test.

    All are over (field, height, y, x). `layer` and `cascade` are for the "parameters" check.
    `shuffled` is the network for the "data" check, which is otherwise fitted to these storms.
    """
    if check not in CHECKS:
        raise HookechoError(f"there is no check {check!r}; choose from {', '.join(CHECKS)}")
    window, names = model_window(model.spec, storms), model.spec.radar.names
    if not 2 <= window.sizes["storm"] <= MOST_STORMS:
        raise HookechoError(
            f"a sanity check takes 2 to {MOST_STORMS:,} storms, not {window.sizes['storm']:,}; "
            "choose a case set"
        )

    def by_field(result: xr.Dataset) -> xr.DataArray:
        return result[names].reset_coords(drop=True).to_dataarray("field").transpose("storm", ...)

    explained = attribute(model, window := window.compute(), method)
    readable = np.isfinite(explained["probability"].values)
    window, actual = window.isel(storm=readable), by_field(explained).isel(storm=readable)
    about: dict[str, object] = {"check": check, "storms": int(readable.sum())}
    if check == "edge":
        dummy = actual.copy(data=dummies.edges(model, window))
    elif check == "parameters":
        dummy = by_field(attribute(dummies.randomised(model, layer, cascade, seed), window, method))
        about |= {"layer": layer or model.default_kernel, "cascade": int(cascade)}
    else:
        shuffled = shuffled or dummies.fit_shuffled(model, window, seed=seed, progress=progress)
        dummy = by_field(attribute(shuffled, window, method))
        about["training_accuracy"] = shuffled.spec.scores["training_accuracy"]
    test = monte_carlo_test(actual, dummy, iterations, seed, preset=preset, progress=progress)
    result = test.assign(radar=pmm(by_field(window)), actual=pmm(actual), dummy=pmm(dummy))
    result.attrs = explained.attrs | test.attrs | about
    return result.assign_attrs(verdict=verdict(result))
