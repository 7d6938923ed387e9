"""The sample networks, and the spec for TorNet's baseline."""

import numpy as np
import pytest
import torch
import xarray as xr
from scipy.special import logit

from hookecho import core, data
from hookecho.core.model.keras_network import import_keras
from hookecho.data import bundled

C0 = "tornet/test/2020/NUL_200206_061410_KEOX_1083657n_C0.nc"
LIMITS = {
    "DBZ": (-20, 60), "VEL": (-60, 60), "KDP": (-2, 5), "RHOHV": (0.2, 1.04), "ZDR": (-1, 8),
    "WIDTH": (0, 9),
}  # fmt: skip


@pytest.fixture(scope="module")
def frames(real):
    return data.import_radar([real(C0)]).load()


def test_the_ai2es_network_sees_the_real_storm_at_2_km_with_row_0_at_the_south(real):
    file = real("models/initialrun_model2.h5")
    model = data.open_model("ai2es")
    storm = data.open_storms(real("storms/lagerquist_storm_example.nc"))
    found = core.saliency(model, storm)

    axis = (np.arange(32) - 15.5) * 2000
    cells = storm.reflectivity[0].fillna(0).clip(min=0).interp(y=axis, x=axis).fillna(0)
    scaled = (cells.transpose("y", "x", "height").values[None] - 15.0987) / 15.7555
    expected = import_keras().saving.load_model(file, compile=False)(scaled)[..., 1].max()
    assert found.probability.item() == pytest.approx(expected.item(), abs=1e-4)
    assert found.probability.item() == pytest.approx(0.7376, abs=1e-4)
    assert "cover 56%" in found.caveat
    strength = np.abs(found.reflectivity).sum(["storm", "height"])
    likeliest = core.predict_map(model, storm)[0].argmax(...)
    for axis, cell in strength.argmax(...).items():
        assert abs(cell - likeliest[axis]) <= 3


def test_tornet_small_gives_the_logits_of_its_authors_source(real, frames):
    real("models/tornet_small.ckpt")
    model = data.open_model("tornet-small")
    found = core.predict_map(model, frames)
    expected = [1.1523, 2.1599, 1.3445, -4.177]
    np.testing.assert_allclose(logit(found.max(["azimuth", "range"])), expected, atol=5e-4)
    assert "PredictTornet" in found.caveat
    assert "weak" in found.caveat


LAYERS = """
import keras

class FillNaNs(keras.Layer):
    def __init__(self, fill_val, **settings):
        super().__init__(**settings)
        self.fill_val = fill_val

    def call(self, x):
        return keras.ops.where(keras.ops.isnan(x), self.fill_val, x)

class CoordConv2D(keras.Layer):
    def __init__(self, filters, **settings):
        super().__init__(**settings)
        self.conv = keras.layers.Conv2D(filters, 3, padding="same", activation="relu")

    def build(self, shapes):
        self.conv.build((*shapes[0][:-1], shapes[0][-1] + shapes[1][-1]))

    def call(self, inputs):
        return self.conv(keras.ops.concatenate(inputs, axis=-1)), inputs[1]
"""


def baseline(keras, width):
    """Return a network built to the description of TorNet's baseline, which has a width of 48."""
    exec(LAYERS, custom := {"__name__": "layers"})
    layers = keras.layers
    names = [*LIMITS, "range_folded_mask", "coordinates"]
    inputs = {name: keras.Input((120, 240, 2), name=name) for name in names}
    scaled = [
        layers.Normalization(mean=(high + low) / 2, variance=(high - low) ** 2 / 4)(inputs[name])
        for name, (low, high) in LIMITS.items()
    ]
    x = custom["FillNaNs"](-3.0)(layers.Concatenate()(scaled))
    x = layers.Concatenate()([x, inputs["range_folded_mask"]])
    coordinates = inputs["coordinates"]
    for depth, count in enumerate((2, 2, 3, 3)):
        for _ in range(count):
            x, coordinates = custom["CoordConv2D"](width * 2**depth)([x, coordinates])
        x = layers.Dropout(0.1)(layers.MaxPool2D(padding="same")(x))
        coordinates = layers.MaxPool2D(padding="same")(coordinates)
    x = layers.Conv2D(8, 1, activation="relu", name="features")(x)
    return keras.Model(inputs, layers.GlobalMaxPooling2D()(layers.Conv2D(1, 1, name="heatmap")(x)))


def test_the_baselines_spec_on_a_network_built_to_its_description(real, frames, tmp_path):
    keras = import_keras()
    keras.utils.set_random_seed(0)
    network = baseline(keras, 4)
    network.save(tmp_path / "tornado_detector_baseline.keras")
    (tmp_path / "layers.py").write_text(LAYERS)
    spec = (bundled.FOLDER / "tornet-baseline.toml").read_text()
    (tmp_path / "bare.toml").write_text(spec.replace("custom_layers", "# custom_layers"))
    with pytest.raises(core.HookechoError, match=r"uses FillNaNs, .* `custom_layers`"):
        core.load_model(tmp_path / "bare.toml")
    (tmp_path / "spec.toml").write_text(spec.replace("tornet.models.keras.layers", "layers.py"))
    model = core.load_model(tmp_path / "spec.toml")

    with xr.open_dataset(real(C0)) as file:
        given = {name: np.where(file[name][:1] == -999, np.nan, file[name][:1]) for name in LIMITS}
        given["range_folded_mask"] = file["range_folded_mask"].values[:1]
        lower, upper = file["range_limits"].values
    distance = np.tile(np.linspace(lower + 250, upper - 250, 240) * 1e-5, (1, 120, 1))
    given["coordinates"] = np.stack([distance, 1 / distance], axis=-1)
    given = {name: torch.tensor(x, dtype=torch.float32) for name, x in given.items()}
    given["VEL"].requires_grad_()
    expected = network(given)
    (gradient,) = torch.autograd.grad(expected.sum(), given["VEL"])

    found = core.saliency(model, frames.isel(storm=[0]))
    assert model.spec.gives_map
    assert logit(found.probability.item()) == pytest.approx(expected.item(), abs=1e-5)
    assert gradient.any()
    np.testing.assert_allclose(found.radial_velocity, 60 * gradient.permute(0, 3, 1, 2), atol=1e-6)
    assert core.grad_cam_layers(model)[0] == "features"
