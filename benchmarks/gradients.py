"""Six networks' attributions against Captum's, and the optimiser against a plain PyTorch loop.

Ours goes from an xarray dataset to an xarray result. The baselines start from ready tensors, and
Captum is given the user's own module. Both are run once before they are timed.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
import xarray as xr
from captum.attr import IntegratedGradients, NoiseTunnel, Saliency
from torch import Tensor

from benchmarks import networks, plain
from benchmarks.timing import Result, race
from hookecho import core, data
from hookecho.core.explain.optimize.settings import Settings
from hookecho.core.model.inputs import model_window, read_batch


class Case(NamedTuple):
    """A model with its storms, and the same as a user of Captum has them."""

    name: str
    model: core.Model
    storms: xr.Dataset
    network: Callable[..., Tensor]
    inputs: tuple[Tensor, ...]
    targets: tuple[float, float]
    """The ratios wanted for the saliency of one storm, and of many."""
    extras: tuple[Tensor, ...] = ()

    def first(self, count: int) -> "Case":
        """Return the case with only its first few storms."""
        return self._replace(
            storms=self.storms.isel(storm=slice(count)),
            inputs=tuple(x[:count].clone().requires_grad_() for x in self.inputs),
            extras=tuple(x[:count] for x in self.extras),
        )


def _saliency(case: Case, count: int) -> Result:
    case = case.first(count)
    ours = partial(core.saliency, case.model, case.storms)
    captum = partial(
        Saliency(case.network).attribute,
        case.inputs,
        abs=False,
        additional_forward_args=case.extras,
    )
    radar = case.model.spec.radar.names
    found = ours()[radar].to_dataarray().values.swapaxes(0, 1).reshape(count, -1)
    # Captum also gives a gradient for what stands in for a missing value.
    observed = case.storms[radar].to_dataarray().notnull().values.swapaxes(0, 1).reshape(count, -1)
    expected = captum()[0].numpy().reshape(count, -1) * observed
    errors = np.linalg.norm(np.nan_to_num(found) - expected, axis=1)
    errors /= np.linalg.norm(expected, axis=1)
    note = f"relative difference: median {np.median(errors):.0e}, worst {errors.max():.0e}"
    times = race(ours, captum, 4, 20) if count == 1 else race(ours, captum, 3)
    return Result(f"{case.name}: saliency of {count}", *times, case.targets[count > 1], note)


def _sampled(case: Case, samples: int = 50) -> Iterator[Result]:
    case = case.first(1)
    given = {"inputs": case.inputs, "additional_forward_args": case.extras}
    tunnel = NoiseTunnel(Saliency(case.network))
    captum = {
        "integrated-gradients": lambda: IntegratedGradients(case.network).attribute(
            n_steps=samples, **given
        ),
        "smoothgrad": lambda: tunnel.attribute(nt_samples=samples, stdevs=0.2, abs=False, **given),
    }
    for name, baseline in captum.items():
        ours = partial(core.attribute, case.model, case.storms, name, samples=samples)
        job = f"{case.name}: {core.METHODS[name].title} of 1, {samples} gradients"
        yield Result(job, *race(ours, baseline, 3), min(case.targets))


def _optimisation(case: Case, count: int, steps: int) -> Result:
    storms = case.first(count).storms
    inputs = plain.z_scores(case.model, storms)
    settings = Settings(steps=steps, physical=False)
    ends = {}

    def ours() -> None:
        ends["ours"] = core.optimize(case.model, storms, **dict(settings))["loss_history"][:, -1]

    def baseline() -> None:
        ends["plain"] = plain.optimise(case.model, inputs, settings)[1][:, -1].numpy()

    times = race(ours, baseline, 3)
    note = f"final losses within {np.abs(ends['ours'].values - ends['plain']).max():.0e}"
    return Result(f"{case.name}: optimise {count}, {steps} steps", *times, min(case.targets), note)


def other_model(scans: int) -> tuple[core.Model, xr.Dataset]:
    """Widths and a grid that nothing was tuned to."""
    storms = data.simulate_storms(scans, seed=79, size=(44, 52), heights=range(1000, 10_000, 1000))
    widths = {"radar_maps": (24, 48, 96), "sounding_maps": (20, 40), "dense": 40}
    recipe = core.Recipe(
        architecture=widths, epochs=1, epoch_size=64, check_size=4, calibrate=False
    )
    return core.train(storms, recipe), storms


def _on_simulated_storms() -> Iterator[Case]:
    model = data.teaching_model()
    storms = data.simulate_storms(4000, seed=77)
    storms = storms.isel(storm=np.argsort(-storms["true_probability"].values)[:400:4]).load()
    inputs = plain.z_scores(model, storms)
    yield Case("Teaching model", model, storms, plain.Calibrated(model), inputs, (4, 6))
    targets = {networks.pooled: (3, 4), networks.residual: (1, 1.25)}
    for name, build in (networks.TUNED | networks.UNTUNED).items():
        network, model = networks.wrapped(build)
        radar = inputs[0] if build is networks.pooled else inputs[0].flatten(1, 2)
        yield Case(name, model, storms, network, (radar,), targets.get(build, (1, 1)))


def _tornet_small() -> Case:
    """The sample network, on the 12 real scans of three TorNet files."""
    data.fetch_sample("tornet-small")
    model = data.open_model("tornet-small")
    storms = data.import_radar([data.fetch_sample(f"tornet/null-{k}") for k in (1, 2, 3)]).load()
    adapter = model.network()
    batch = read_batch(model.spec, model_window(model.spec, storms), slice(None))
    (radar,), named = adapter.feed(*batch.tensors)

    def network(*inputs: Tensor) -> Tensor:
        return torch.max(adapter.wrapped(*inputs).flatten(1), dim=1).values

    extras = (named["range_folded"], named["coordinates"])
    return Case("tornet-small", model, storms, network, (radar,), (2, 2), extras)


def run() -> Iterator[Result]:
    for case in _on_simulated_storms():
        yield _saliency(case, 1)
        yield _saliency(case, 100)
        yield from _sampled(case)
        yield _optimisation(case, 1, 50)
        yield _optimisation(case, 16, 10)
    case = _tornet_small()
    yield _saliency(case, 1)
    yield _saliency(case, 12)
    yield from _sampled(case, 12)
