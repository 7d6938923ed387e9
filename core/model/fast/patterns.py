"""Recognising what a node of a traced graph does, however the network's code spelt it.

Each function returns None for a node that isn't of its kind.
"""

import math
import operator
from typing import Any

import torch
from torch import Tensor
from torch.fx import Node

from hookecho.core.model.fast.layer import Layer
from hookecho.core.model.fast.trace import UntraceableError, name_of

_MAX_POOLS = ("max_pool1d", "max_pool2d", "max_pool3d")
_RISING = ("relu", "relu6", "hardtanh", "selu", "sigmoid", "softplus", "tanh")
_CONVOLUTIONS = ("conv1d", "conv2d", "conv3d")


def _settings(node: Node, **defaults: Any) -> dict[str, Any] | None:
    """Return a call's arguments after the first by name, if the first alone depends on the input."""
    if not node.args or node.all_input_nodes != [node.args[0]]:
        return None
    settings = defaults | dict(zip(defaults, node.args[1:], strict=False)) | dict(node.kwargs)
    is_constant = not any(isinstance(value, Node) for value in settings.values())
    return settings if is_constant and node.meta.get("dtype") == torch.float32 else None


def _each_axis(value: Any, axes: int) -> list[int]:
    values = [value] if isinstance(value, int) else list(value)
    return values * (axes // len(values))


def convolution(node: Node) -> Layer | None:
    """Return a convolution with fixed weights, as a layer that does nothing more."""
    found = _settings(node, weight=None, bias=None, stride=1, padding=0, dilation=1, groups=1)
    if name_of(node.target) not in _CONVOLUTIONS or not found:
        return None
    weight = found["weight"]
    shape = node.all_input_nodes[0].meta["shape"]
    axes = weight.ndim - 2
    dilation = _each_axis(found["dilation"], axes)
    padding = 0 if found["padding"] == "valid" else found["padding"]
    spans = [step * (size - 1) for step, size in zip(dilation, weight.shape[2:], strict=True)]
    if padding == "same":
        if any(span % 2 for span in spans):
            return None
        padding = [span // 2 for span in spans]
    padding = _each_axis(padding, axes)
    if any(map(operator.gt, padding, spans)):
        # With channels-last tensors, oneDNN can crash the process on this.
        raise UntraceableError("a convolution's padding is as wide as its kernel")
    if len(shape) != weight.ndim:
        return None
    return Layer(
        grid=list(shape[2:]),
        weight=weight,
        bias=torch.zeros(len(weight)) if found["bias"] is None else found["bias"],
        stride=_each_axis(found["stride"], axes),
        padding=padding,
        dilation=dilation,
        groups=found["groups"],
    )


def dense(node: Node) -> tuple[Tensor, Tensor] | None:
    """Return the fixed weight and bias of a dense layer over (storm, feature)."""
    found = _settings(node, weight=None, bias=None)
    if name_of(node.target) != "linear" or not found:
        return None
    weight = found["weight"]
    if (weight.ndim, len(node.meta["shape"])) != (2, 2):
        return None
    return weight, torch.zeros(len(weight)) if found["bias"] is None else found["bias"]


def affine(node: Node, axis: int) -> tuple[Tensor, Tensor] | None:
    """Return the scale and shift of each map along `axis`, for batch norm or plain arithmetic."""
    name = name_of(node.target)
    if name == "batch_norm" and node.target is torch.nn.functional.batch_norm:
        found = _settings(node, running_mean=None, running_var=None)
        if not found or found["training"] or axis != 1:
            return None
        scale = torch.rsqrt(found["running_var"] + found["eps"])
        scale = scale if found["weight"] is None else scale * found["weight"]
        shift = -scale * found["running_mean"]
        return scale, shift if found["bias"] is None else shift + found["bias"]

    found = _settings(node, other=None)
    if name not in ("add", "sub", "subtract", "mul", "div") or not found or len(found) > 1:
        return None
    shape = node.meta["shape"]
    other = torch.as_tensor(found["other"], dtype=torch.float32)
    sizes = (1,) * (len(shape) - other.ndim) + other.shape
    if shape != node.all_input_nodes[0].meta["shape"] or math.prod(sizes) != sizes[axis]:
        return None
    other = other.flatten().expand(shape[axis])
    if name in ("mul", "div"):
        return other if name == "mul" else 1 / other, torch.zeros_like(other)
    return torch.ones_like(other), other if name == "add" else -other


def leak(node: Node) -> float | None:
    """Return the slope below zero of a ReLU, which is 0, or of a leaky one."""
    name = name_of(node.target)
    found = _settings(node, negative_slope=0.01)
    if name not in ("relu", "leaky_relu") or not found or found["negative_slope"] < 0:
        return None
    return 0.0 if name == "relu" else float(found["negative_slope"])


def is_rising(node: Node) -> bool:
    """Return whether a node is an activation that never falls as its input rises."""
    name = name_of(node.target)
    found = _settings(node, alpha=1.0)
    if not found:
        return False
    if name in ("elu", "softplus"):
        return found["alpha"] > 0
    return name in _RISING or leak(node) is not None


def is_max_pool(node: Node) -> bool:
    """Return whether a node is a max-pool that gives only the greatest values."""
    return name_of(node.target) in _MAX_POOLS and _settings(node, kernel_size=1) is not None


def window(node: Node) -> list[int] | None:
    """Return the window of a max-pool whose windows are whole and lie side by side."""
    found = _settings(node, kernel_size=None, stride=None, padding=0, dilation=1)
    if not is_max_pool(node) or not found:
        return None
    axes = _MAX_POOLS.index(name_of(node.target)) + 1
    sizes = _each_axis(found["kernel_size"], axes)
    grid = node.all_input_nodes[0].meta["shape"][2:]
    is_plain = (
        _each_axis(found["stride"] or sizes, axes) == sizes
        and set(_each_axis(found["padding"], axes)) == {0}
        and set(_each_axis(found["dilation"], axes)) == {1}
        and len(grid) == axes
        and node.meta["shape"][2:] == tuple(map(operator.floordiv, grid, sizes))
    )
    return sizes if is_plain else None


def permutation(node: Node) -> list[int] | None:
    """Return the new order of a tensor's axes."""
    if name_of(node.target) != "permute" or not _settings(node, dims=None):
        return None
    order: Any = node.kwargs.get("dims") or node.args[1:]
    order = order if isinstance(order[0], int) else order[0]
    return [axis % len(order) for axis in order]
