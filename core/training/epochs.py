"""Starting a network, and training it for one epoch.

Every random number comes from a generator of the run's own. So runs may share a process with each
other and with any other work, and still give the weights that their seeds determine.
"""

import math

import numpy as np
import torch
import xarray as xr
from torch import Tensor, nn
from torch.nn import functional

from hookecho.core.model.network import TornadoNet
from hookecho.core.model.spec import Spec
from hookecho.core.support.blocks import Progress
from hookecho.core.support.errors import HookechoError
from hookecho.core.training.batches import epoch_batches
from hookecho.core.training.checkpoint import Run
from hookecho.core.training.recipe import Recipe


class _SeededDropout(nn.Module):
    """Dropout for training that draws from its own generator, which `nn.Dropout` can't."""

    def __init__(self, rate: float, device: torch.device) -> None:
        super().__init__()
        self.kept = 1 - rate
        self.generator = torch.Generator(device)

    def forward(self, x: Tensor) -> Tensor:
        mask = torch.empty_like(x).bernoulli_(self.kept, generator=self.generator)
        return x * mask.div_(self.kept)


def _fastest_layout(spec: Spec) -> torch.memory_format:
    return torch.channels_last_3d if spec.radar.vertical else torch.channels_last


def start_run(spec: Spec, recipe: Recipe, job: str, device: torch.device) -> Run:
    """Return an untrained network on a device, with its optimiser."""
    network = TornadoNet.initialised(spec, torch.Generator().manual_seed(recipe.seed))
    for k, layer in enumerate(list(network.head)):
        if isinstance(layer, nn.Dropout):
            network.head[k] = _SeededDropout(layer.p, device)
    network.branches[0].to(memory_format=_fastest_layout(spec))  # type: ignore[call-overload]
    network.to(device)
    optimiser = torch.optim.Adam(network.parameters(), recipe.learning_rate, fused=True)
    return Run(job, network, optimiser)


def train_epoch(
    run: Run, spec: Spec, storms: xr.Dataset, rows: np.ndarray, recipe: Recipe, progress: Progress
) -> float:
    """Train for one epoch and return its mean loss. Only the seed and its number decide its draws."""
    rng = np.random.default_rng([recipe.seed, len(run.history)])
    dropout_seed = int(rng.integers(2**62))
    for layer in run.network.modules():
        if isinstance(layer, _SeededDropout):
            layer.generator.manual_seed(dropout_seed)
    kernels = [weight for weight in run.network.parameters() if weight.ndim > 2]
    device = kernels[0].device
    first_step = len(run.history) * recipe.steps_in_epoch
    all_steps = recipe.epochs * recipe.steps_in_epoch
    total_loss = torch.zeros((), device=device)
    batches = epoch_batches(spec, storms, rows, recipe, rng)
    for step, (inputs, target) in enumerate(batches, first_step):
        if recipe.anneal:
            rate = recipe.learning_rate * (1 + math.cos(math.pi * step / all_steps)) / 2
            run.optimiser.param_groups[0]["lr"] = rate
        inputs[0] = inputs[0].contiguous(memory_format=_fastest_layout(spec))
        logit = run.network(*(tensor.to(device) for tensor in inputs))
        loss = functional.binary_cross_entropy_with_logits(logit, target.to(device))
        penalty = recipe.l2 * sum(kernel.square().sum() for kernel in kernels)
        run.optimiser.zero_grad()
        (loss + penalty).backward()
        run.optimiser.step()
        total_loss += loss.detach()
        progress(step + 1, all_steps)
    mean_loss = total_loss.item() / recipe.steps_in_epoch
    if not math.isfinite(mean_loss):
        raise HookechoError("training diverged; lower the learning rate")
    return mean_loss
