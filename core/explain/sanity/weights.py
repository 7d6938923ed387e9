"""Drawing a network's weights afresh, without touching any generator that threads share."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from hookecho.core.model.probe import parts

_DRAWS = {"uniform_", "normal_", "bernoulli_", "rand", "randn", "randint", "randperm", "normal"}


class _DrawingFrom(TorchFunctionMode):
    """Gives a generator to PyTorch's random functions, in this thread alone.

    A layer's `reset_parameters` takes no generator, and would otherwise use the global one.
    """

    def __init__(self, generator: torch.Generator) -> None:
        super().__init__()
        self.generator = generator

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = dict(kwargs or {})
        if "generator" in kwargs or getattr(func, "__name__", "") in _DRAWS:
            kwargs["generator"] = self.generator
        return func(*args, **kwargs)


def _draw_keras(variable: Any, initialiser: Any, generator: torch.Generator) -> None:
    settings = initialiser.get_config()
    if "seed" in settings:
        settings["seed"] = int(torch.randint(2**31, (), generator=generator))
    variable.assign(type(initialiser).from_config(settings)(variable.shape))


@torch.no_grad()
def reinitialise(layer: Any, generator: torch.Generator) -> None:
    """Give a PyTorch or Keras layer the weights that its own initialisers draw, if it has any."""
    if hasattr(layer, "reset_parameters"):
        with _DrawingFrom(generator):
            layer.reset_parameters()
    elif hasattr(layer, "get_config"):
        # Keras keeps the initialiser of a variable `kernel` as `kernel_initializer`, and so on.
        for variable in layer.weights:
            initialiser = getattr(layer, f"{variable.name}_initializer", None)
            if initialiser is not None:
                _draw_keras(variable, initialiser, generator)


@torch.no_grad()
def redraw_kernels(layer: Any, generator: torch.Generator) -> None:
    """Draw a layer's kernels from its own initialiser, and leave its biases as they are."""
    kept = [(weight, weight.clone()) for weight in layer.parameters() if weight.ndim < 2]
    reinitialise(layer, generator)
    for weight, value in kept:
        weight.copy_(value)


def _is_normalisation(layer: Any) -> bool:
    return hasattr(layer, "running_mean") or hasattr(layer, "moving_mean")


def _drawn_weights(layer: Any) -> Iterator[Tensor]:
    """Yield a layer's own weights that started as random draws or as one constant.

    A bare vector on a user's module may hold fixed scales for the fields, so it is passed over.
    """
    if hasattr(layer, "trainable_weights"):  # Keras, whose layers also list their inner layers'.
        yield from (variable.value for variable in layer.trainable_weights)
    elif not isinstance(layer, nn.ParameterDict):  # Keras keeps all its variables in these.
        for weight in layer.parameters(recurse=False):
            if hasattr(layer, "reset_parameters") or weight.squeeze().ndim > 1:
                yield weight


@torch.no_grad()
def untrain(network: nn.Module, generator: torch.Generator) -> None:
    """Deal the values of each weight tensor to new places at random, and reset the batch norms.

    An initialiser draws a tensor's values independently and alike. So if `network` was never
    trained, the result is just as likely a draw as it is, whichever initialiser its author used.
    """
    layers = parts(network).values()
    weights = {id(weight): weight for layer in layers for weight in _drawn_weights(layer)}
    for weight in weights.values():
        order = torch.randperm(weight.numel(), generator=generator)
        weight.copy_(weight.flatten()[order].view(weight.shape))
    for layer in filter(_is_normalisation, layers):
        reinitialise(layer, generator)
