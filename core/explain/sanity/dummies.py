"""Maps, and models, that have learned nothing."""

import math
from typing import Any, TypeVar

import numpy as np
import torch
import xarray as xr
from scipy import ndimage
from torch import nn
from torch.nn import functional

from hookecho.core.model.inputs import model_window, read_batch
from hookecho.core.model.model import Model
from hookecho.core.model.probe import parts
from hookecho.core.support.blocks import Progress, silent
from hookecho.core.support.errors import HookechoError

Kind = TypeVar("Kind", bound=Model)
_MOST_EPOCHS = 60


def edges(model: Model, storms: xr.Dataset) -> np.ndarray:
    """The 7-point Laplacian of each z-scored radar field, zero-padded: (storm, field, ...)."""
    scores = (
        read_batch(model.spec, model_window(model.spec, storms), slice(None)).tensors[0].numpy()
    )
    return ndimage.laplace(scores, mode="constant", axes=(2, 3, 4))


def _redraw(layer: Any) -> None:
    """New kernels from the layer's own initialiser. Biases stay."""
    if hasattr(layer, "kernel_initializer"):  # Keras
        settings = layer.kernel_initializer.get_config() | {"seed": int(torch.randint(2**31, ()))}
        layer.kernel.assign(
            type(layer.kernel_initializer).from_config(settings)(layer.kernel.shape)
        )
        return
    kept = {name: value.clone() for name, value in layer.named_parameters() if value.ndim < 2}
    layer.reset_parameters()
    layer.load_state_dict(kept, strict=False)


def randomised(
    model: Model, layer: str | None = None, cascade: bool = False, seed: int = 0
) -> Model:
    """The model with one layer's kernels drawn afresh or, cascading, every layer's from there on.

    The default layer is the last convolution over the radar, as in the paper.
    """
    names = list(model.kernels)
    layer = layer or model.default_kernel
    if layer not in names:
        raise HookechoError(f"the model has no layer {layer!r}; it has {', '.join(names)}")
    network = model.network()
    with torch.random.fork_rng([]), torch.no_grad():
        torch.manual_seed(seed)
        for name in model.downstream(layer) if cascade else [layer]:
            _redraw(parts(network)[model.kernels[name]])
    return model.with_network(network)


def fit_shuffled(
    model: Kind, storms: xr.Dataset, count: int = 512, seed: int = 0, progress: Progress = silent
) -> Kind:
    """The same network, fitted from scratch to coin-flip labels until it knows 99% of them by heart.

    Dropout, L2 and augmentation are off. Its `scores` hold its training accuracy.
    """
    rng, window = np.random.default_rng(seed), model_window(model.spec, storms)
    rows = np.sort(rng.permutation(window.sizes["storm"])[:count])
    if len(rows) < 8:
        raise HookechoError("data randomisation needs at least 8 storms to fit a network to")
    inputs = read_batch(model.spec, window, rows).tensors
    labels = torch.from_numpy(rng.permutation(len(rows)) % 2).float()
    network = model.network().requires_grad_(True)
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        with torch.no_grad():
            for layer in parts(network).values():
                if hasattr(layer, "reset_parameters"):
                    layer.reset_parameters()
                elif hasattr(layer, "kernel_initializer"):
                    _redraw(layer)
        optimiser = torch.optim.Adam(network.parameters(), 0.001)
        for epoch in range(_MOST_EPOCHS):
            for layer in parts(network).values():
                layer.training = not isinstance(layer, nn.modules.dropout._DropoutNd)
            for part in torch.randperm(len(rows)).tensor_split(math.ceil(len(rows) / 16)):
                optimiser.zero_grad()
                logit = network(*(x[part] for x in inputs))
                functional.binary_cross_entropy_with_logits(logit, labels[part]).backward()
                optimiser.step()
                progress(epoch, _MOST_EPOCHS)
            plain = model.spec.output.model_copy(update={"slope": 1.0, "intercept": 0.0})
            fitted = model.revised(output=plain).with_network(network)
            logits = [
                fitted.engine.logit([x[part] for x in inputs])
                for part in torch.arange(len(rows)).split(8)
            ]
            if (accuracy := ((torch.cat(logits) > 0) == labels).float().mean().item()) >= 0.99:
                break
    record = {"labels": "shuffled", "scans": len(rows), "epochs": epoch + 1, "seed": seed}
    name = f"{model.spec.name}, on shuffled labels"
    return fitted.revised(name=name, training=record, scores={"training_accuracy": accuracy})
