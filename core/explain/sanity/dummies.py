"""Maps and models that owe nothing to the true labels, for a model's maps to be set against."""

import math
from collections.abc import Iterator
from typing import TypeVar

import numpy as np
import torch
import xarray as xr
from scipy import ndimage
from torch import Tensor, nn
from torch.nn import functional

from hookecho.core.explain.sanity.monte_carlo import require_seed
from hookecho.core.explain.sanity.weights import redraw_kernels, reinitialise, untrain
from hookecho.core.model.inputs import model_window, read_batch
from hookecho.core.model.model import Model
from hookecho.core.model.probe import parts
from hookecho.core.support.blocks import Progress, silent, spans
from hookecho.core.support.errors import HookechoError

Kind = TypeVar("Kind", bound=Model)
FEWEST_TO_FIT = 8
_MOST_EPOCHS = 60
_BATCH_SIZE = 16


def edges(model: Model, storms: xr.Dataset) -> np.ndarray:
    """Return the Laplacian of each z-scored gridded field, zero-padded, as (storm, field, *axes)."""
    window = model_window(model.spec, storms)
    scores = read_batch(model.spec, window, slice(None)).tensors[0].numpy()
    return ndimage.laplace(scores, mode="constant", axes=tuple(range(2, scores.ndim)))


def _generator(seed: int) -> torch.Generator:
    """Return a generator whose draws are unrelated to those of `torch.manual_seed(seed)`.

    A user's network may have been initialised from that seed, and must not be drawn again.
    """
    return torch.Generator().manual_seed(int(np.random.default_rng(seed).integers(2**32)))


def randomised(
    model: Model, layer: str | None = None, cascade: bool = False, seed: int = 0
) -> Model:
    """Return the model with one layer's kernels drawn afresh or, cascading, all from there on.

    The default layer is the last convolution over the radar, as in the paper.
    """
    layer = layer or model.default_kernel
    if layer not in model.kernels:
        raise HookechoError(f"the model has no layer {layer!r}; it has {', '.join(model.kernels)}")
    network = model.network()
    generator = _generator(seed)
    for name in model.downstream(layer) if cascade else [layer]:
        redraw_kernels(parts(network)[model.kernels[name]], generator)
    return model.with_network(network)


def untrained_copies(model: Model, count: int, seed: int) -> Iterator[Model]:
    """Yield copies of the model in which nothing that it learned is left in place."""
    network = model.network()
    generator = _generator(seed)
    for _ in range(count):
        untrain(network, generator)
        yield model.with_network(network)


def _accuracy(model: Model, inputs: list[Tensor], labels: Tensor) -> float:
    logits = [model.engine.logit([x[span] for x in inputs]) for span in spans(len(labels), 8)]
    return ((torch.cat(logits) > 0) == labels).float().mean().item()


def fit_shuffled(
    model: Kind, storms: xr.Dataset, count: int = 512, seed: int = 0, progress: Progress = silent
) -> Kind:
    """Fit the same network from scratch to coin-flip labels, until it has memorised 99% of them.

    Dropout, L2 and augmentation are off. The fit stops after 60 epochs if it gets no further.

    Parameters
    ----------
    model
        The model whose network is copied.
    storms
        Storms to draw from. Their labels are not read.
    count
        How many storms to fit to.
    seed
        Decides the storms, the labels, the first weights and the order of the batches.
    progress
        Called with the epochs done and the most that there can be.

    Returns
    -------
    Model
        The twin for the "data" check. `spec.scores["training_accuracy"]` is the share memorised.

    Raises
    ------
    HookechoError
        If there are fewer than 8 storms.

    References
    ----------
    .. [1] Adebayo et al. (2018), "Sanity checks for saliency maps", the data randomisation test.
    """
    require_seed(seed)
    rng = np.random.default_rng(seed)
    window = model_window(model.spec, storms)
    rows = np.sort(rng.permutation(window.sizes["storm"])[: max(count, 0)])
    if len(rows) < FEWEST_TO_FIT:
        raise HookechoError(
            f"a network is fitted to at least {FEWEST_TO_FIT} storms, not {len(rows)}"
        )
    inputs = read_batch(model.spec, window, rows).tensors
    labels = torch.from_numpy(rng.permutation(len(rows)) % 2).float()

    network = model.network()
    generator = torch.Generator().manual_seed(seed)
    for layer in parts(network).values():
        reinitialise(layer, generator)
        layer.training = isinstance(layer, nn.modules.batchnorm._BatchNorm)
    optimiser = torch.optim.Adam(network.parameters(), 0.001)
    output = model.spec.output.model_copy(update={"slope": 1.0, "intercept": 0.0})
    uncalibrated = model.revised(output=output)
    for epoch in range(_MOST_EPOCHS):
        order = torch.randperm(len(rows), generator=generator)
        for batch in order.tensor_split(math.ceil(len(rows) / _BATCH_SIZE)):
            optimiser.zero_grad()
            logit = network(*(x[batch] for x in inputs))
            functional.binary_cross_entropy_with_logits(logit, labels[batch]).backward()
            optimiser.step()
            progress(epoch, _MOST_EPOCHS)
        fitted = uncalibrated.with_network(network)
        accuracy = _accuracy(fitted, inputs, labels)
        if accuracy >= 0.99:
            break
    return fitted.revised(
        name=f"{model.spec.name}, on shuffled labels",
        training={"labels": "shuffled", "scans": len(rows), "epochs": epoch + 1, "seed": seed},
        scores={"training_accuracy": accuracy},
    )
