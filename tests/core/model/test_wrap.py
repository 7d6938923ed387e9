"""What people have: checkpoints, odd inputs and outputs, and networks that would mislead."""

import argparse
import collections
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from scipy.special import expit
from torch import nn
from torch.nn import functional

from hookecho import core
from hookecho.core.model.keras_network import import_keras
from tests.any_fields import image_storms

STORMS = image_storms(3, size=8)
RADAR = {
    "size": 8,
    "axes": ["field", "y", "x"],
    "fields": [
        {"name": "vil", "units": "kg/m2", "mean": 2, "deviation": 10},
        {"name": "u10", "units": "m/s", "mean": 5, "deviation": 3},
    ],
}
X = torch.tensor(np.stack([(STORMS.vil - 2) / 10, (STORMS.u10 - 5) / 3], 1))


class Net(nn.Module):
    """Gives `ending` of two scores a storm."""

    def __init__(self, ending=lambda z: z[:, 0]):
        super().__init__()
        torch.manual_seed(0)
        self.conv = nn.Conv2d(2, 3, 3, padding=1)
        self.out = nn.Linear(3, 2)
        self.ending = ending

    def scores(self, x):
        return self.out(self.conv(x).relu().mean((2, 3)))

    def forward(self, x):
        return self.ending(self.scores(x))


def wrapped(network, radar=(), extra=(), **output):
    keys = {"radar": RADAR | dict(radar), "output": {"kind": "logit"} | output}
    return core.wrap(network, extra=dict(extra), **keys)


def assert_explains(model, logit_of, storms=STORMS):
    """The model's forecasts and saliency are those of a function of the scaled fields."""
    x = X.clone().requires_grad_()
    logit = logit_of(x)
    (gradient,) = torch.autograd.grad(logit.sum(), x)
    for rows in (slice(None), slice(1)):
        found = core.saliency(model, storms.isel(storm=rows))
        np.testing.assert_allclose(
            found.probability, expit(logit.detach().numpy())[rows], rtol=1e-4
        )
        np.testing.assert_allclose(found.u10, gradient[rows, 1], rtol=1e-3, atol=1e-7)


Pair = collections.namedtuple("Pair", ["hail", "gust"])


@pytest.mark.parametrize(
    ("ending", "output"),
    [
        (lambda z: z[:, 1:].squeeze(), {}),
        (lambda z: z[:, 1:].sigmoid().squeeze(), {"kind": "probability"}),
        (lambda z: z.squeeze()[:, 1], {}),
        (lambda z: (z[:, 0], z[:, 1]), {"key": 1}),
        (lambda z: Pair(z[:, 0], z[:, 1]), {"key": "gust"}),
        (
            lambda z: {"a": z[:, 1].sigmoid(), "b": z.softmax(1)},
            {"kind": "probability", "key": "a"},
        ),
        (lambda z: z.sigmoid(), {"kind": "probability", "class_axis": 1}),
        (lambda z: z, {"class_axis": -1, "independent": True}),
        (lambda z: z.sum(1), {"layer": "out", "class_axis": 1, "independent": True}),
        (lambda z: z[:, 1].sigmoid().clamp(1e-6, 1 - 1e-6), {"kind": "probability"}),
    ],
)
def test_any_ending_gives_the_events_own_logit(ending, output):
    assert_explains(wrapped(Net(ending), **output), lambda x: Net().scores(x)[:, 1])


@pytest.mark.parametrize(
    ("ending", "axis"), [(lambda z: z.softmax(1), 1), (lambda z: nn.Softmax(-1)(z)[:, 1], None)]
)
def test_a_saturated_softmax_keeps_its_gradient(ending, axis):
    shift = torch.tensor([0, 150.0])
    model = wrapped(Net(lambda z: ending(z + shift)), kind="probability", class_axis=axis)
    assert_explains(model, lambda x: (Net().scores(x) + shift).diff()[:, 0])


@pytest.mark.parametrize(
    ("ending", "output", "message"),
    [
        (lambda z: functional.dropout(z.repeat(1, 9)).mean(1), {}, "two answers for one storm"),
        (lambda z: z[:, 0].sigmoid(), {}, "ends in a sigmoid"),
        (lambda z: z.sigmoid().mean(1), {}, "ends in a sigmoid"),
        (lambda z: z.softmax(1), {"class_axis": 1}, "ends in a softmax"),
        (lambda z: z.softmax(1), {"kind": "probability", "reduce": "max"}, "set `class_axis`"),
        (lambda z: z[:, 0] - 5, {"kind": "probability"}, "no probability"),
        (lambda z: z.softmax(0)[:, 0], {"kind": "probability"}, "depends on the others"),
        (lambda z: {"a": z, "b": z}, {}, r"set `key` .* \['a', 'b'\]"),
        (lambda z: z.argmax(1), {}, "tensor of floats"),
        (lambda z: z.sum(), {}, "storms on the first axis"),
        (lambda z: z[:, 0].detach(), {}, "no gradient"),
        (lambda z: z, {"class_axis": 2}, "no classes on axis 2"),
        (lambda z: z, {"class_axis": 1, "class_index": 2}, "gives 2 classes"),
        (lambda z: z, {"layer": "head"}, "no layer named 'head'"),
    ],
)
def test_the_trial_refuses_what_would_mislead(ending, output, message):
    with pytest.raises(core.HookechoError, match=message):
        wrapped(Net(ending), **output)


def test_a_gate_inside_a_network_is_not_taken_for_its_end():
    def ending(z):
        return 0.5 + 0.1 * z[:, 0] * z[:, 1].sigmoid()

    assert_explains(wrapped(Net(ending)), Net(ending))


def test_the_live_network_is_left_as_it_was():
    network = Net().double().train()
    assert_explains(wrapped(network), Net())
    assert network.training
    assert network.conv.weight.requires_grad
    assert network.conv.weight.dtype == torch.float64


class Keywords(Net):
    def forward(self, wind, water, place):
        return self.scores(torch.cat([water, wind * place], 1))[:, 0]


class OneDict(Keywords):
    def forward(self, batch):
        return super().forward(**batch)


@pytest.mark.parametrize("kind", [Keywords, OneDict])
def test_named_and_fixed_inputs(kind):
    place = torch.linspace(-1, 1, 64).view(1, 8, 8)
    names = zip(RADAR["fields"], ("water", "wind"), strict=True)
    radar = {"fields": [field | {"argument": name} for field, name in names]}
    model = wrapped(kind(), radar, {"place": {"value": place}})
    assert_explains(model, lambda x: Keywords()(x[:, 1:], x[:, :1], place))
    assert model.hash != wrapped(kind(), radar, {"place": {"value": -place}}).hash


class FillsGaps(Net):
    def forward(self, x):
        scaled = (x - torch.tensor([2, 5]).view(2, 1, 1)) / torch.tensor([10, 3]).view(2, 1, 1)
        return super().forward(torch.where(scaled.isnan(), -3, scaled))


@pytest.mark.parametrize(
    ("network", "radar"),
    [(Net(), {"missing": -3}), (FillsGaps(), {"missing": np.nan, "scaled": False})],
)
def test_gaps_are_shown_as_in_training_and_never_move(network, radar):
    gaps = np.random.default_rng(0).random(STORMS.u10.shape) < 0.7
    storms = STORMS.assign(u10=STORMS.u10.where(~gaps))
    mask = torch.tensor(np.stack([np.zeros_like(gaps), gaps], 1))
    model = wrapped(network, radar)
    assert_explains(model, lambda x: Net()(torch.where(mask, -3, x)), storms)
    for method in ("integrated-gradients", "smoothgrad"):
        found = core.attribute(model, storms, method, samples=4).u10.values
        assert not found[gaps].any()
        assert np.isfinite(found).all()
        assert found.any()
    changed = core.optimize(model, storms, steps=4)
    np.testing.assert_array_equal(changed.u10.isnull(), gaps)
    np.testing.assert_allclose(core.predict(model, changed), changed.probability, rtol=1e-4)


def test_a_network_that_cant_take_nan_is_refused():
    with pytest.raises(core.HookechoError, match="passes NaN on"):
        wrapped(Net(), {"missing": "nan"})


def test_a_store_supplies_the_scaling_and_the_grid():
    radar = {"axes": ["field", "y", "x"], "fields": [{"name": "u10", "deviation": 2}, "vil"]}
    model = core.wrap(Net(), like=STORMS, radar=radar, output={"kind": "logit"})
    wind, water = model.spec.radar.fields
    assert (wind.mean, wind.deviation, wind.units, water.minimum) == (0, 2, "m/s", 0)
    assert water.mean == pytest.approx(STORMS.vil.mean().item(), rel=1e-5)
    assert water.deviation == pytest.approx(STORMS.vil.std().item(), rel=1e-5)
    assert model.spec.radar.shape == (2, 8, 8)


SPEC = """
name = "mine"
module = "tests.core.model.test_wrap:Net"
weights = "weights.pt"
[radar]
size = 8
axes = ["field", "y", "x"]
fields = [
    { name = "vil", units = "kg/m2", mean = 2, deviation = 10 },
    { name = "u10", units = "m/s", mean = 5, deviation = 3 },
]
[output]
kind = "logit"
"""
WEIGHTS = {name: -weight for name, weight in Net().state_dict().items()}


def under(prefix):
    return {prefix + name: weight for name, weight in WEIGHTS.items()}


def loaded(folder, saved, spec=SPEC):
    torch.save(saved, folder / "weights.pt")
    (folder / "mine.toml").write_text(spec)
    return core.load_model(folder / "mine.toml")


@pytest.mark.parametrize(
    "saved",
    [
        WEIGHTS,
        under("module."),
        {"model_state_dict": under("_orig_mod."), "best": np.float64(0.9), "curve": np.ones(3)},
        {
            "state_dict": under("net.") | {"loss.pos_weight": torch.ones(1)},
            "hyper_parameters": {"options": argparse.Namespace(rate=0.1)},
        },
    ],
)
def test_checkpoints_as_people_save_them(tmp_path, saved):
    expected = Net()
    expected.load_state_dict(WEIGHTS)
    assert_explains(loaded(tmp_path, saved), expected)


def test_a_checkpoint_with_code_or_two_sets_of_weights_is_refused(tmp_path):
    with pytest.raises(core.HookechoError, match=r"Python object .*Linear, and pickles are never"):
        loaded(tmp_path, nn.Linear(1, 1))
    twice = under("model.") | under("ema.")
    with pytest.raises(core.HookechoError, match="set `weights_prefix`"):
        loaded(tmp_path, twice)
    assert loaded(tmp_path, twice, f'weights_prefix = "ema."{SPEC}').spec.name == "mine"


def test_a_network_may_work_in_place_and_keep_its_results():
    class Untidy(Net):
        def forward(self, x):
            self.kept = super().forward(x.mul_(2))
            return self.kept

    network = Untidy()
    network(X.clone())
    model = wrapped(network)
    assert_explains(model, lambda x: Net()(2 * x))
    for method in ("lrp", "grad-cam"):
        assert core.attribute(model, STORMS, method).u10.any()


def test_threads_never_read_each_others_kept_results():
    class Slow(Net):
        def forward(self, x):
            self.kept = super().forward(x)
            time.sleep(0.02 * float(x.abs().max() > 0))  # Reading a value prevents tracing.
            return self.kept

    model = wrapped(Slow())
    storms = [STORMS.isel(storm=[row]) for row in range(3)]
    serial = [core.predict(model, storm).item() for storm in storms]
    with ThreadPoolExecutor(3) as pool:
        together = list(pool.map(lambda storm: core.predict(model, storm).item(), storms))
    assert len(set(serial)) == 3
    assert together == pytest.approx(serial, rel=1e-6)


def test_a_trained_keras_subclass_needs_no_config():
    keras = import_keras()

    class Scale(keras.Layer):
        def build(self, shape):
            self.factor = self.add_weight((shape[-1],), "random_normal")

        def call(self, x):
            return x * self.factor

    class Own(keras.Model):
        def __init__(self, width=1):
            super().__init__()
            self.steps = [keras.layers.Conv2D(width, 3), Scale()]
            self.out = keras.layers.Dense(1)

        def call(self, x):
            for step in self.steps:
                x = step(x)
            return self.out(keras.ops.mean(x, (1, 2)))

    network = Own(4)
    network.compile("sgd", "mse", metrics=["mae"])
    network.fit(X.movedim(1, -1), np.ones(3), verbose=0)
    model = wrapped(network, {"axes": ["y", "x", "field"]})
    assert_explains(model, lambda x: network(x.movedim(1, -1))[:, 0])
    assert model.with_network(model.network()).hash == model.hash
    assert len(model.kernels) == 2
    network.out.kernel.assign(np.zeros((4, 1)))
    assert core.saliency(model.revised(name="copy"), STORMS).u10.any()
    assert wrapped(network, {"axes": ["y", "x", "field"]}).hash != model.hash


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_a_sigmoid_in_torchscript_is_no_logit_either():
    network = nn.Sequential(nn.Flatten(), nn.Linear(128, 1), nn.Sigmoid())
    with pytest.raises(core.HookechoError, match="ends in a sigmoid"):
        wrapped(torch.jit.script(network))
    model = wrapped(torch.jit.script(network), kind="probability")
    assert_explains(model, lambda x: network[:2](x)[:, 0])
