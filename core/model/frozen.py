"""A trained network rearranged for fast forecasts and input gradients on the CPU.

The function is the same; only the order of the work differs:

- Leaky ReLU and batch norm are monotonic, so pooling comes first and they see an eighth of the
  values. Where batch norm's scale is negative the pool must take the minimum, so that map's
  kernel is negated before the pool and its sign restored after.
- Tensors are channels-last, and go straight to oneDNN, which PyTorch skips for a batch of one.
- The backward pass is written out, so there is no graph and no gradient for the weights.

Nothing here changes after construction, so any number of threads may share one.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from hookecho.core.model.network import LEAK, TornadoNet
from hookecho.core.model.spec import Output

_LAYOUT = torch.channels_last_3d
_ONEDNN = torch.backends.mkldnn.is_available()
_LANES = 16  # floats in the widest vector register


def _convolve(x: Tensor, kernel: Tensor, bias: Tensor | None = None) -> Tensor:
    padding = [size // 2 for size in kernel.shape[2:]]
    if _ONEDNN:
        return torch.mkldnn_convolution(x, kernel, bias, padding, (1, 1, 1), (1, 1, 1), 1)
    return functional.conv3d(x, kernel, bias, padding=padding)


def _as_volume(x: Tensor) -> Tensor:
    """A sounding, or its kernel, as a volume one cell deep and wide."""
    return (x if x.ndim == 5 else x[:, :, None, None]).contiguous(memory_format=_LAYOUT)


def _affine(norm: Any) -> tuple[Tensor, Tensor]:
    """Batch norm at rest, as a scale and a shift."""
    scale = norm.weight / torch.sqrt(norm.running_var + norm.eps)
    return scale, norm.bias - scale * norm.running_mean


def _leak_back(gradient: Tensor, before: Tensor) -> Tensor:
    return torch.ops.aten.leaky_relu_backward(gradient, before, LEAK, False)


class _Trace(NamedTuple):
    """What a block's backward pass needs of its forward pass."""

    maps: Tensor
    winners: Tensor
    pooled: Tensor


class _Block:
    def __init__(self, block: Any) -> None:
        convolution, _, norm, pool = block
        self.scale, self.shift = (value.view(-1, 1, 1, 1) for value in _affine(norm))
        self.sign = torch.where(self.scale < 0, -1.0, 1.0).to(self.scale.dtype)
        self.steepness = self.scale.abs()
        self.window = (1, 1, *pool.kernel_size)[-3:]
        self.kernel = _as_volume(_as_volume(convolution.weight) * self.sign[..., None])
        self.bias = convolution.bias * self.sign.flatten()

        reverse = self.kernel.transpose(0, 1).flip(2, 3, 4)
        # A convolution onto four fields leaves most vector lanes idle. Three 2-D convolutions,
        # one for each vertical offset, fill them, for a third of the cost.
        self.by_offset = reverse.shape[2] == 3 and 3 * reverse.shape[0] <= _LANES
        self.reverse = _as_volume(torch.cat(reverse.split(1, dim=2)) if self.by_offset else reverse)

    def forward(self, x: Tensor) -> tuple[Tensor, _Trace]:
        maps = _convolve(x, self.kernel, self.bias)
        pooled, winners = functional.max_pool3d(maps, self.window, return_indices=True)
        pooled.mul_(self.sign)
        output = torch.addcmul(self.shift, functional.leaky_relu(pooled, LEAK), self.scale)
        return output, _Trace(maps, winners, pooled)

    def backward(self, gradient: Tensor, trace: _Trace) -> Tensor:
        gradient = _leak_back(gradient, trace.pooled).mul_(self.steepness)
        # The maps have served their purpose, and their memory is still in the cache.
        unpooled = torch.ops.aten.max_pool3d_with_indices_backward.grad_input(
            *(gradient, trace.maps, self.window, self.window, 0, 1, False, trace.winners),
            grad_input=trace.maps,
        )
        result = _convolve(unpooled, self.reverse)
        if not self.by_offset:
            return result
        below, level, above = result.contiguous().chunk(3, dim=1)
        level[:, :, 1:] += below[:, :, :-1]
        level[:, :, :-1] += above[:, :, 1:]
        return level


class FrozenNetwork:
    """The calibrated logit of a `TornadoNet`, and its gradient with respect to the inputs."""

    @torch.no_grad()
    def __init__(self, network: TornadoNet, output: Output) -> None:
        branches: Any = network.branches
        self.branches = [[_Block(block) for block in branch] for branch in branches]
        dense, _, _, norm, last = network.head
        self.weight, self.bias = dense.get_parameter("weight"), dense.get_parameter("bias")
        scale, shift = _affine(norm)
        self.readout = output.slope * last.get_parameter("weight")[0] * scale
        self.offset = output.slope * last(shift)[0] + output.intercept

    def _forward(self, inputs: Sequence[Tensor]) -> tuple[Tensor, Tensor, list[list[_Trace]]]:
        features, traces = [], []
        for blocks, x in zip(self.branches, inputs, strict=True):
            x, trail = _as_volume(x), []
            for block in blocks:
                x, trace = block.forward(x)
                trail.append(trace)
            features.append(x.flatten(1))
            traces.append(trail)
        hidden = functional.linear(torch.cat(features, dim=1), self.weight, self.bias)
        return functional.leaky_relu(hidden, LEAK) @ self.readout + self.offset, hidden, traces

    @torch.inference_mode()
    def logit(self, inputs: Sequence[Tensor]) -> Tensor:
        """One logit a storm."""
        return self._forward(inputs)[0]

    @torch.inference_mode()
    def gradient(self, inputs: Sequence[Tensor]) -> tuple[Tensor, list[Tensor]]:
        """The logits, and for each input the gradient of its own storm's logit."""
        logit, hidden, traces = self._forward(inputs)
        features = _leak_back(self.readout.expand_as(hidden), hidden) @ self.weight
        shares = features.split([trail[-1].pooled[0].numel() for trail in traces], dim=1)
        gradients = []
        for blocks, trail, share, x in zip(self.branches, traces, shares, inputs, strict=True):
            gradient = _as_volume(share.reshape(trail[-1].pooled.shape))
            for block, trace in zip(blocks[::-1], trail[::-1], strict=True):
                gradient = block.backward(gradient, trace)
            gradients.append(gradient.reshape(x.shape))
        return logit, gradients
