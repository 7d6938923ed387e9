"""Grad-CAM and LRP on ordinary networks, against Captum."""

import numpy as np
import pytest
import torch
from captum.attr import LayerGradCam
from torch import nn
from torch.nn import functional

from hookecho import core
from hookecho.core.model.keras_network import import_keras
from tests.any_fields import image_storms

STORMS = image_storms(2, size=8)
X = torch.tensor(np.stack([STORMS.vil / 10, STORMS.u10 / 10], 1))
FIELDS = [
    {"name": "vil", "units": "kg/m2", "deviation": 10},
    {"name": "u10", "units": "m/s", "deviation": 10},
]


def wrapped(network, axes=("field", "y", "x"), descending=(), **output):
    radar = {"size": 8, "axes": axes, "descending": descending, "fields": FIELDS}
    return core.wrap(network, radar=radar, output={"kind": "logit"} | output)


def conv(maps, width, **settings):
    return nn.Conv2d(maps, width, 3, padding=1, **settings)


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = conv(8, 8)
        self.second = conv(8, 8)
        self.relu = nn.ReLU(inplace=True)

    def forward(self, x):
        out = self.second(self.relu(self.first(x)))
        out += x
        return self.relu(out)


class Excited(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = conv(8, 8)
        self.gate = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Conv2d(8, 8, 1), nn.Sigmoid())

    def forward(self, x):
        x = self.conv(x).relu()
        return self.gate(x) * x


class Classifier(nn.Module):
    """Its layers are declared in the reverse of the order in which they run."""

    def __init__(self, block, entry=lambda x: x):
        super().__init__()
        self.head = nn.Linear(8, 1)
        self.block = block
        self.stem = conv(2, 8, stride=2)
        self.entry = entry

    def forward(self, x):
        features = self.block(self.stem(self.entry(x)).relu())
        return self.head(functional.max_pool2d(features, 2).mean((2, 3)).squeeze()).squeeze()


class UNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.out = nn.Conv2d(8, 1, 1)
        self.block = nn.Sequential(conv(12, 8), nn.ReLU())
        self.down = conv(2, 4)
        self.deep = nn.Sequential(nn.MaxPool2d(2), conv(4, 8), nn.ConvTranspose2d(8, 8, 2, 2))

    def forward(self, x):
        skip = self.down(x).relu()
        return self.out(self.block(torch.cat([self.deep(skip), skip], 1)))


def captums(network, layer):
    found = LayerGradCam(lambda x: network(x).reshape(len(x), -1).amax(1), layer).attribute(X)
    return functional.interpolate(found.detach(), (8, 8), mode="bilinear")[:, 0]


@pytest.mark.parametrize(
    "build",
    [
        lambda: Classifier(nn.Sequential(conv(8, 8), nn.ReLU())),
        lambda: Classifier(Residual()),
        lambda: Classifier(Excited()),
        UNet,
    ],
)
def test_grad_cam_takes_the_last_feature_map_or_the_layer_named(build):
    torch.manual_seed(0)
    network = build()
    model = wrapped(network, reduce="max")
    found = core.attribute(model, STORMS, "grad-cam")
    assert found.attrs["layer"] == core.grad_cam_layers(model)[0] == "block"
    np.testing.assert_allclose(found.vil, captums(network, network.block), atol=1e-7, rtol=1e-4)
    first = core.grad_cam_layers(model)[-1]
    found = core.attribute(model, STORMS.isel(storm=[0]), "grad-cam", layer=first)
    expected = captums(network, network.get_submodule(found.attrs["layer"]))[:1]
    np.testing.assert_allclose(found.vil, expected, atol=1e-7, rtol=1e-4)
    with pytest.raises(
        core.HookechoError, match="no layer 'nope' in this model; choose from block"
    ):
        core.attribute(model, STORMS, "grad-cam", layer="nope")


@pytest.mark.parametrize(
    ("axes", "descending", "entry"),
    [
        (["y", "x", "field"], [], lambda x: x.permute(0, 3, 1, 2)),
        (["x", "y", "field"], [], lambda x: x.transpose(1, 3).contiguous()),
        (["y", "x", "field"], ["y"], lambda x: torch.stack(x.flip(1).unbind(-1), dim=1)),
    ],
)
def test_grad_cam_follows_the_axes_through_the_network(axes, descending, entry):
    network = Classifier(Residual())
    expected = captums(network, network.block)
    network.entry = entry
    found = core.attribute(wrapped(network, axes, descending), STORMS, "grad-cam")
    np.testing.assert_allclose(found.vil, expected, atol=1e-7, rtol=1e-4)


def test_a_feature_map_that_no_layer_gives_is_named_by_its_operation():
    class Functional(Classifier):
        def forward(self, x):
            x = self.stem(x)
            return self.head(self.mark(functional.relu(x + self.block(x))).mean((2, 3)))

    network = Functional(conv(8, 8))
    network.mark = nn.Identity()
    found = core.attribute(wrapped(network), STORMS, "grad-cam")
    assert found.attrs["layer"] == "relu after block"
    np.testing.assert_allclose(found.vil, captums(network, network.mark), atol=1e-7, rtol=1e-4)


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        (nn.GELU(), "runs gelu"),
        (functional.gelu, "runs gelu"),
        (nn.Sigmoid(), "runs sigmoid"),
        (lambda x: x * x.mean((2, 3), keepdim=True), "multiplies"),
        (nn.InstanceNorm2d(2), "normalises"),
    ],
)
def test_lrp_refuses_any_curve_that_runs(entry, cause):
    with pytest.raises(core.HookechoError, match=f"but this model {cause}"):
        core.attribute(wrapped(Classifier(Residual(), entry)), STORMS, "lrp")


def test_lrp_ignores_a_curve_that_never_runs():
    network = Classifier(Residual())
    network.unused = nn.GELU()
    found = core.attribute(wrapped(network), STORMS, "lrp", epsilon=1e-9)
    np.testing.assert_allclose(
        found.vil, core.saliency(wrapped(network), STORMS).vil * X[:, 0].numpy(), atol=1e-6
    )


def test_keras_gets_the_maps_of_its_pytorch_twin():
    keras = import_keras()
    torch.manual_seed(0)
    layers = [conv(2, 4), nn.ReLU(), nn.AvgPool2d(8), nn.Flatten(), nn.Linear(4, 1)]
    twin = nn.Sequential(*layers)
    network = keras.Sequential([
        keras.Input((8, 8, 2)),
        keras.layers.Conv2D(4, 3, padding="same", activation="relu", name="features"),
        keras.layers.GlobalAveragePooling2D(),
        keras.layers.Dense(1, activation="sigmoid"),
    ])  # fmt: skip
    weights = [twin[0].weight.permute(2, 3, 1, 0), twin[0].bias, twin[4].weight.T, twin[4].bias]
    network.set_weights([weight.detach().numpy() for weight in weights])

    def own_loss(truth, forecast):
        return forecast - truth

    network.compile(loss=own_loss)
    model = wrapped(network, ["y", "x", "field"], kind="probability")

    found = core.attribute(model, STORMS, "grad-cam")
    assert found.attrs["layer"] == "features"
    np.testing.assert_allclose(found.vil, captums(twin, twin[1]), atol=1e-7, rtol=1e-4)
    found = core.attribute(model, STORMS, "lrp", epsilon=0.1)
    expected = core.attribute(wrapped(twin), STORMS, "lrp", epsilon=0.1)
    np.testing.assert_allclose(found.vil, expected.vil, atol=1e-7, rtol=1e-4)
    assert not np.allclose(found.vil, core.attribute(model, STORMS, "lrp").vil, rtol=0.05, atol=0)


def test_grad_cam_of_one_storm_in_a_network_that_needs_two():
    network = nn.Sequential(conv(2, 4), nn.ReLU(), nn.AvgPool2d(8))
    network.append(type("Head", (nn.Module,), {"forward": lambda _, x: x.squeeze()[:, 0]})())
    found = core.attribute(wrapped(network), STORMS.isel(storm=[0]), "grad-cam")
    np.testing.assert_allclose(found.vil, captums(network, network[1])[:1], atol=1e-7, rtol=1e-4)


def test_lrp_ends_before_a_final_softmax():
    def relevance(ending, kind):
        torch.manual_seed(0)
        network = nn.Sequential(nn.Flatten(), nn.Linear(128, 3), ending)
        return core.attribute(wrapped(network, kind=kind, class_axis=1), STORMS, "lrp").vil

    expected = relevance(nn.Identity(), "logit")
    np.testing.assert_allclose(relevance(nn.Softmax(1), "probability"), expected, atol=1e-6)
    np.testing.assert_allclose(relevance(nn.LogSoftmax(1), "logit"), expected, atol=1e-6)
