"""Saliency against Captum, and the optimiser against a plain PyTorch loop.

Ours goes from an xarray dataset to an xarray result. The baselines start from ready tensors.
"""

from collections.abc import Iterator

import numpy as np
import xarray as xr

from benchmarks import plain
from benchmarks.timing import Result, race
from hookecho import core, data
from hookecho.core.explain.settings import Settings


def _saliency(model: core.Model, storms: xr.Dataset, turn: int) -> Result:
    network, inputs = plain.Calibrated(model), plain.z_scores(model, storms)
    expected = plain.captum_saliency(network, inputs)[0].numpy()
    found = (
        core.saliency(model, storms)[model.spec.radar.names].to_dataarray().values.swapaxes(0, 1)
    )
    errors = np.linalg.norm((found - expected).reshape(len(found), -1), axis=1)
    errors /= np.linalg.norm(expected.reshape(len(found), -1), axis=1)
    times = race(
        lambda: core.saliency(model, storms),
        lambda: plain.captum_saliency(network, inputs),
        5,
        turn,
    )
    note = f"relative difference: median {np.median(errors):.0e}, worst {errors.max():.0e}"
    return Result(f"Saliency of {len(found)}", *times, 4, note)


def _optimisation(model: core.Model, storms: xr.Dataset, steps: int) -> Result:
    inputs, settings = plain.z_scores(model, storms), Settings(steps=steps, physical=False)
    ends = {}

    def ours() -> None:
        ends["ours"] = core.optimize(model, storms, **dict(settings))["loss_history"].values[:, -1]

    def baseline() -> None:
        ends["plain"] = plain.optimise(model, inputs, settings)[1][:, -1].numpy()

    times = race(ours, baseline, 3)
    note = f"final losses within {np.abs(ends['ours'] - ends['plain']).max():.0e}"
    return Result(f"Optimise {storms.sizes['storm']}, {steps} steps", *times, 4, note)


def run() -> Iterator[Result]:
    model, storms = data.teaching_model(), data.simulate_storms(4000, seed=77)
    storms = storms.isel(storm=np.argsort(-storms["true_probability"].values)[:400:4]).load()
    yield _saliency(model, storms.isel(storm=[0]), 30)
    yield _saliency(model, storms, 1)
    yield _optimisation(model, storms.isel(storm=[0]), 200)
    yield _optimisation(model, storms.isel(storm=slice(16)), 50)
    yield _optimisation(model, storms, 10)
