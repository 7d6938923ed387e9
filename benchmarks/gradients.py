"""Saliency against Captum, and the optimiser against a plain PyTorch loop.

Ours goes from an xarray dataset to an xarray result. The baselines start from ready tensors.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
import xarray as xr
from captum.attr import IntegratedGradients, NoiseTunnel, Saliency

from benchmarks import plain
from benchmarks.timing import Result, race
from hookecho import core, data
from hookecho.core.explain.attribution import baselines
from hookecho.core.explain.optimize.settings import Settings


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


def _sampled(model: core.Model, storms: xr.Dataset) -> Iterator[Result]:
    network, inputs = plain.Calibrated(model), plain.z_scores(model, storms)
    nothing = tuple(x[None] for x in baselines(model.spec, "no-echo"))
    captum = {
        "integrated-gradients": lambda: IntegratedGradients(network).attribute(
            inputs, nothing, n_steps=50
        ),
        "smoothgrad": lambda: NoiseTunnel(Saliency(network)).attribute(
            inputs, nt_samples=50, stdevs=0.2, abs=False
        ),
    }
    for name, baseline in captum.items():
        times = race(partial(core.attribute, model, storms, name), baseline, 5)
        yield Result(
            f"{core.METHODS[name].title} of {len(inputs[0])}, 50 gradients each", *times, 4
        )


def other_model(scans: int) -> tuple[core.Model, xr.Dataset]:
    """Widths and a grid that nothing was tuned to."""
    storms = data.simulate_storms(scans, seed=79, size=(44, 52), heights=range(1000, 10_000, 1000))
    widths = {"radar_maps": (24, 48, 96), "sounding_maps": (20, 40), "dense": 40}
    recipe = core.Recipe(
        architecture=widths, epochs=1, epoch_size=64, check_size=4, calibrate=False
    )
    return core.train(storms, recipe), storms


def run() -> Iterator[Result]:
    model, storms = data.teaching_model(), data.simulate_storms(4000, seed=77)
    storms = storms.isel(storm=np.argsort(-storms["true_probability"].values)[:400:4]).load()
    yield _saliency(model, storms.isel(storm=[0]), 30)
    yield _saliency(model, storms, 1)
    yield _optimisation(model, storms.isel(storm=[0]), 200)
    yield _optimisation(model, storms.isel(storm=slice(16)), 50)
    yield _optimisation(model, storms, 10)
    yield from _sampled(model, storms.isel(storm=[0]))
    yield from _sampled(model, storms.isel(storm=slice(4)))
    other, storms = other_model(1500)
    storms = storms.isel(storm=slice(40)).load()
    for result in (_saliency(other, storms, 1), _optimisation(other, storms.isel(storm=[0]), 50)):
        yield result._replace(job=f"{result.job}, on another network and a 9x44x52 grid")
