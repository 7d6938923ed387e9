"""The fast engine against autograd, which is given the same module untouched."""

import copy
import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch import nn
from torch.nn import functional

from benchmarks import networks
from hookecho.core.model.engine import Autograd
from hookecho.core.model.fast import convolution, engines, layer, scatter
from hookecho.core.model.fast.engines import FastEngine
from hookecho.core.model.fast.runners import OnGpu, Traced
from hookecho.core.model.resample import Resampler


class Function(nn.Module):
    """`function(x, *layers)` as a module."""

    def __init__(self, function, *layers):
        super().__init__()
        self.function = function
        self.layers = nn.ModuleList(layers)

    def forward(self, x):
        return self.function(x, *self.layers)


def batch_norm(axes, maps, has_weights=True):
    """A batch norm whose scales have both signs."""
    norm = getattr(nn, f"BatchNorm{axes}d")(maps, affine=has_weights)
    norm.running_var.uniform_(0.5, 2)
    for values in (norm.running_mean, *norm.parameters()):
        values.data.normal_()
    return norm


def random_step(draw, x):
    """One of the steps that may follow a convolution whose output is like `x`."""
    _, maps, *grid = x.shape
    axes = len(grid)
    pool = getattr(nn, f"MaxPool{axes}d")
    window = [draw.randint(1, min(cells, 3)) for cells in grid]
    each_map = torch.randn(maps, *[1] * axes)
    shared = getattr(nn, f"Conv{axes}d")(maps, maps, 3, padding="same")
    steps = [
        batch_norm(axes, maps),
        batch_norm(axes, maps),
        batch_norm(axes, maps, has_weights=False),
        nn.ReLU(),
        Function(lambda x, relu: relu(x + 0), nn.ReLU(inplace=True)),
        nn.LeakyReLU(draw.choice([0.2, 2.0, -0.3])),
        draw.choice([nn.ELU(), nn.ELU(-1.0), nn.Tanh(), nn.GELU(), nn.Dropout()]),
        Function(draw.choice([torch.relu, functional.relu, lambda x: x.clone().relu_()])),
        Function(
            draw.choice([lambda x: x * each_map, lambda x: 1 - x, lambda x: x / 2 - each_map])
        ),
        Function(lambda x, twice: twice(twice(x).relu()).add_(x), shared),
        Function(lambda x, path, other: path(x).relu() + other(x), shared, copy.deepcopy(shared)),
        Function(lambda x, path: functional.leaky_relu(x + path(x)), shared),
        pool(window),
        pool(window, ceil_mode=True),
        pool(3, 2, 1),
        Function(lambda x: getattr(functional, f"max_pool{axes}d")(x, window)),
    ]
    return draw.choice(steps).eval()


@torch.no_grad()
def random_network(seed):
    """A few convolutions of any geometry, each with some steps after it, and the input's shape."""
    draw = random.Random(seed)
    torch.manual_seed(seed)
    axes = draw.randint(1, 3)
    shape = (draw.randint(1, 6), *(draw.randint(3, 11) for _ in range(axes)))
    x = torch.randn(2, *shape)
    network = nn.Sequential()
    for _ in range(draw.randint(1, 3)):
        groups = draw.choice([1, 1, 1, x.shape[1]])
        dilation = draw.choice([1, 1, 1, 2])
        reach = [draw.randint(1, min(4, (cells - 1) // dilation + 1)) for cells in x.shape[2:]]
        stride = draw.choice([1, 1, 2])
        sizes = (
            x.shape[1],
            groups * draw.randint(1, draw.choice([20, 20, 140]) // groups or 1),
            reach,
            stride,
        )
        padding = [draw.randint(0, size - 1) for size in reach]
        network.append(getattr(nn, f"Conv{axes}d")(*sizes, padding, dilation, groups))
        x = network[-1](x)
        for _ in range(draw.randint(0, 4)):
            x = network.append(random_step(draw, x))[-1](x)
    dense = [batch_norm(1, x[0].numel()), nn.Linear(x[0].numel(), 3), batch_norm(1, 3)]
    heads = [
        nn.Sequential(nn.Flatten(), *dense, nn.Linear(3, 1, bias=False), nn.Flatten(0)),
        Function(lambda x, last: last(x.flatten(1)).squeeze(), nn.Linear(x[0].numel(), 1)),
        Function(lambda x: x.reshape(len(x), -1).max(dim=1).values),
    ]
    return network.append(draw.choice(heads)).eval(), shape


def assert_agrees(engine, network, x):
    logit, (gradient,) = engine.gradient([x])
    expected, (wanted,) = Autograd(network).gradient([x])
    expected = expected.reshape(len(x))
    torch.testing.assert_close(logit, expected, rtol=1e-4, atol=1e-4)
    torch.testing.assert_close(engine.logit([x]), expected, rtol=1e-4, atol=1e-4)
    torch.testing.assert_close(gradient, wanted, rtol=1e-3, atol=1e-5 * (1 + wanted.abs().max()))


def steps_of(engine):
    targets = [node.target for node in engine.graph.nodes if node.op == "call_function"]
    steps = [step for target in targets for step in getattr(target, "links", [target])]
    return [getattr(step, "__name__", type(step).__name__) for step in steps]


@pytest.mark.parametrize(
    ("seeds", "settings"),
    [(range(60), {}), (range(60, 90), {"_SPARSE": 2}), (range(90, 110), {"HAS_ONEDNN": False})],
    ids=["usual", "always scattering", "without oneDNN"],
)
def test_random_networks_agree_with_autograd(monkeypatch, seeds, settings):
    for name, value in settings.items():
        monkeypatch.setattr(convolution, name, value)
    for seed in seeds:
        network, shape = random_network(seed)
        # This is the graph itself, with no falling back on autograd.
        engine = Traced(network, (shape,))
        for storms in (1, 4):
            assert_agrees(engine, network, torch.randn(storms, *shape))


@pytest.mark.parametrize("order", ["norm relu pool", "relu norm pool", "norm pool relu"])
def test_a_block_becomes_one_step_and_ties_go_to_the_first_cell(order):
    torch.manual_seed(0)
    steps = {"norm": batch_norm(2, 8), "relu": nn.LeakyReLU(0.25), "pool": nn.MaxPool2d(2)}
    steps["norm"].weight.data[0] = 0
    block = [nn.Conv2d(2, 8, 3), *map(steps.get, order.split())]
    network = nn.Sequential(*block, nn.Flatten(), nn.Linear(72, 1), nn.Flatten(0))
    engine = Traced(network, ((2, 9, 9),))
    assert steps_of(engine) == ["PooledConvolution", "flatten", "linear", "flatten"]
    no_echo = torch.full((2, 2, 9, 9), -0.5)
    no_echo[1, :, :3] = torch.randn(2, 3, 9)
    assert_agrees(engine, network, no_echo)


def test_residual_blocks_become_one_chain():
    torch.manual_seed(0)
    network = nn.Sequential(networks.residual(), nn.Flatten(0))
    engine = Traced(network, ((48, 5, 6),))
    assert steps_of(engine)[:5] == ["Convolution", *["Residual"] * 3, "adaptive_avg_pool2d"]
    assert_agrees(engine, network, torch.randn(3, 48, 5, 6))


@pytest.mark.parametrize("pool", [nn.MaxPool2d(2), nn.Identity()])
def test_a_nan_is_not_hidden_by_a_relu_or_a_pool(pool):
    network = nn.Sequential(
        nn.Conv2d(1, 3, 1), nn.ReLU(), pool, Function(lambda x: x.sum((1, 2, 3)))
    )
    x = torch.ones(2, 1, 4, 4)
    x[1, 0, 1, 1] = torch.nan
    assert Traced(network, ((1, 4, 4),)).logit([x]).isnan().tolist() == [False, True]


def test_channels_last_code_is_fused_through_its_permutations():
    def as_keras_does(x, first):
        x = functional.conv2d(x.permute(0, 3, 1, 2).contiguous(), first.weight).permute(0, 2, 3, 1)
        x = functional.relu(torch.add(x, first.bias.view(1, 1, 1, -1)))
        x = functional.max_pool2d(torch.permute(x, (0, 3, 1, 2)), 2).permute(0, 2, 3, 1)
        return x[:, 1, 0, 2] + x.mean((1, 2, 3))

    network = Function(as_keras_does, nn.Conv2d(4, 4, 3))
    engine = Traced(network, ((6, 6, 4),))
    assert steps_of(engine)[:3] == ["permute", "PooledConvolution", "permute"]
    assert_agrees(engine, network, torch.randn(5, 6, 6, 4))


def test_behind_a_spatial_maximum_only_the_receptive_field_is_visited(monkeypatch):
    torch.manual_seed(0)
    layers = [nn.Conv2d(2, 8, 3, padding=1), nn.LeakyReLU(), nn.Conv2d(8, 1, 3, padding=1)]
    network = nn.Sequential(*layers, Function(lambda x: x.amax((1, 2, 3))))
    engine = Traced(network, ((2, 40, 50),))
    visited = []
    scatter_back = scatter.scatter_back

    def counting(amounts, *others):
        visited.append(int(amounts.reshape(40 * 50, -1).any(axis=1).sum()))
        scatter_back(amounts, *others)

    monkeypatch.setattr(scatter, "scatter_back", counting)
    x = torch.zeros(1, 2, 40, 50)
    x[..., 18:22, 18:22] = 9 * torch.randn(2, 4, 4)
    assert_agrees(engine, network, x)
    assert visited == [1, 9]


def write_to_a_slice(x):
    result = torch.zeros(len(x), 2)
    result[:, 0] = x.sum((1, 2))
    x -= 1
    return result.sum(1) * x.mean((1, 2))


def write_through_a_view(x):
    x = x * 2
    x[:, 0].square_()
    return x.sum((1, 2))


class Reversed(torch.autograd.Function):
    forward = staticmethod(lambda context, x: x * 2)
    backward = staticmethod(lambda context, gradient: -gradient)


PLACES = torch.linspace(0, 1, 4).view(1, 1, 4)


@pytest.mark.parametrize(
    ("network", "summary"),
    [
        (Function(write_to_a_slice), "a traced graph"),
        (
            Function(lambda x: x.transpose(0, 1).reshape(4 * len(x), 4)[: len(x), 1]),
            "a traced graph",
        ),
        (
            Function(lambda x, lstm: lstm(x)[0][:, -1, 0], nn.LSTM(4, 3, batch_first=True)),
            "a traced",
        ),
        (
            Function(lambda x: torch.cat([x, PLACES.repeat(len(x), 1, 1)], 1).prod(1).sum(1)),
            "a traced graph",
        ),
        (Function(lambda x: x.sum((1, 2)) * (2 if x.max() > 50 else 1)), "values, with `bool`"),
        (Function(lambda x: x.sum((1, 2)) * max(50, x.detach().numpy().max())), "with `numpy`"),
        (
            Function(lambda x, wide: wide(x).sum((1, 2)), nn.Conv1d(4, 2, 1, padding=1)),
            "as wide as",
        ),
        (Function(write_through_a_view), "through a view"),
        (Function(lambda x: x.sum((1, 2)) / len(x)), "a traced graph"),
        (Function(lambda x: x[torch.arange(len(x)), 0].sum(1)), "size of the batch"),
        (Function(lambda x: Reversed.apply(x).sum((1, 2))), "differed from autograd's"),
    ],
)
def test_what_a_graph_cannot_hold_goes_to_autograd(network, summary):
    engine = FastEngine(network)
    x = 100 * torch.randn(5, 4, 4)
    before = x.clone()
    assert summary in engine.plan([x]).summary
    assert_agrees(engine, network, x)
    assert torch.equal(x, before)


def test_the_check_catches_a_wrong_pass(monkeypatch):
    network = nn.Sequential(nn.Conv1d(2, 1, 4), batch_norm(1, 1), nn.Flatten(0))
    monkeypatch.setattr(layer.Layer, "then_affine", lambda self, scale, shift: self.scaled(scale))
    engine = FastEngine(network)
    x = torch.randn(3, 2, 4)
    assert "differed from autograd's" in engine.plan([x]).summary
    assert_agrees(engine, network, x)


def test_threads_share_an_engine_from_its_first_use_and_leave_the_module_alone():
    network, shape = random_network(4)
    before = copy.deepcopy(network.state_dict())
    engine = FastEngine(network)
    batches = [torch.randn(1 + k % 3, *shape) for k in range(12)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda x: assert_agrees(engine, network, x), batches))
    assert engine.plan(batches[:1]).summary == "a traced graph"
    torch.testing.assert_close(network.state_dict(), before, rtol=0, atol=0)


def test_an_engine_that_has_been_used_can_be_sent_to_a_cluster():
    engine = FastEngine(nn.Sequential(nn.Conv1d(2, 1, 4), nn.Flatten(0)))
    x = [torch.randn(2, 2, 4)]
    expected = engine.logit(x)
    assert torch.equal(pickle.loads(pickle.dumps(engine)).logit(x), expected)


def test_many_storms_go_to_the_gpu_in_full_precision(monkeypatch):
    """The CPU stands in for a GPU."""
    monkeypatch.setattr(engines, "_gpu", lambda: "cpu")
    rounding = []

    def noting(x):
        rounding.append(torch.backends.cudnn.allow_tf32)
        return x.square().sum(1)

    engine = FastEngine(Function(noting))
    x = torch.randn(40, 3)
    plan = engine.plan([x])
    assert (type(plan.one), type(plan.many), plan.block) == (Traced, OnGpu, 64)
    rounding.clear()
    torch.testing.assert_close(engine.gradient([x])[1][0], 2 * x)
    engine.logit([x[:1]])
    assert rounding == [False]
    assert torch.backends.cudnn.allow_tf32


def test_a_device_that_fails_is_left_out(monkeypatch):
    """The whole pass runs on PyTorch's meta device, which then has no values to hand back."""
    monkeypatch.setattr(engines, "_gpu", lambda: "meta")
    network = nn.Sequential(nn.Conv1d(2, 1, 4), nn.Flatten(0))
    engine = FastEngine(network)
    x = torch.randn(5, 2, 4)
    assert "not on the GPU: Cannot copy out of meta tensor" in engine.plan([x]).summary
    assert_agrees(engine, network, x)


def test_a_resampled_network_is_traced_and_still_follows_its_placement():
    def resampled(x, resampler, convolution):
        placement = x[:, 0, :2, :3].detach()
        return convolution(resampler(x, placement, 0.0)).amax((1, 2, 3))

    torch.manual_seed(0)
    network = Function(resampled, Resampler((4, 4)), nn.Conv2d(1, 2, 3))
    engine = Traced(network, ((1, 12, 12),))
    for zoom in (0.3, 1.0):
        x = torch.randn(2, 1, 12, 12)
        x[:, 0, :2, :3] = zoom * torch.eye(2, 3)
        assert_agrees(engine, network, x)
