import re
import shutil

import h5py
import numpy as np
import pytest
import safetensors.torch
import torch
from scipy.special import expit

from hookecho import core
from hookecho.core.model.load import wrap
from hookecho.data import bundled
from tests.any_fields import image_storms

CODE = """
import torch

class Net(torch.nn.Module):
    def __init__(self, maps):
        super().__init__()
        self.conv, self.out = torch.nn.Conv2d(4, maps, 3), torch.nn.Linear(maps * 14 * 18, 2)

    def forward(self, x):
        return self.out(self.conv(x).relu().flatten(1))
"""
SPEC = """
name = "mine"
module = "net.py:Net"
arguments = { maps = 3 }
weights = "weights.safetensors"

[radar]
size = [16, 20]
heights = [2000, 5000]
axes = ["height*field", "y", "x"]
descending = ["y"]
fields = [
    { name = "vorticity", units = "1/hour", deviation = 4 },
    { name = "reflectivity", units = "dBZ", mean = 15, deviation = 15 },
]

[output]
kind = "logit"
class_axis = 1
"""


@pytest.fixture
def own(tmp_path):
    (tmp_path / "net.py").write_text(CODE)
    (tmp_path / "mine.toml").write_text(SPEC)
    exec(CODE, scope := {})
    torch.manual_seed(0)
    safetensors.torch.save_model(network := scope["Net"](3), tmp_path / "weights.safetensors")
    return tmp_path / "mine.toml", network


def test_a_2d_network_gets_its_own_axes_and_units(own, hits):
    cut = hits.sel(height=[2000, 5000]).isel(y=slice(23, 7, -1), x=slice(6, 26))
    x = torch.tensor(np.stack([cut.vorticity * 3600 / 4, (cut.reflectivity - 15) / 15], 2)).flatten(
        1, 2
    )
    logit = own[1](x.requires_grad_()).diff()[:, 0]
    model = core.load_model(own[0])
    found = core.saliency(model, hits)
    np.testing.assert_allclose(found.probability, expit(logit.detach().numpy()), rtol=1e-4)
    expected = torch.autograd.grad(logit.sum(), x)[0][:, 3].flip(1)
    np.testing.assert_allclose(found.reflectivity.sel(height=5000), expected, atol=1e-6)
    for method in core.METHODS:
        assert np.abs(core.attribute(model, hits.isel(storm=[0]), method).vorticity).max() > 0
    assert core.optimize(model, hits, steps=10).probability.mean() < found.probability.mean()
    assert core.sanity_check(model, hits, "parameters", iterations=5).layer == "conv"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"height*field", ', '"field", ', "must name each of field, height, y, x"),
        ("[16, 20]", "[20, 20]", r"fails on \(2, 4, 20, 20\)"),
        ("1/hour", "kg", "vorticity is in 1/s"),
        ("class_axis = 1", "", "gives 2 numbers a storm"),
        ("maps = 3", "maps = 4", "doesn't fit"),
        ("descending", "decending", "radar.decending"),
        ("weights.safetensors", "net.py", "neither safetensors nor a PyTorch checkpoint"),
    ],
)
def test_a_wrong_spec_is_refused_by_name(own, old, new, message):
    own[0].write_text(SPEC.replace(old, new))
    with pytest.raises(core.HookechoError, match=rf"mine\.toml: .*{message}"):
        core.load_model(own[0])


def test_a_poorly_observed_storm_gets_no_probability(model, hits):
    storms = hits.isel(storm=[0, 1])
    storms["reflectivity"] = storms.reflectivity.where(
        (storms.height < 4000) | (storms.storm == storms.storm[0])
    )
    found = core.predict(model, storms)
    assert (found.observed.values.tolist(), found.isnull().values.tolist()) == (
        [1, 0.25],
        [False, True],
    )
    assert core.saliency(model, storms).vorticity[1].isnull().all()
    with pytest.raises(core.HookechoError, match="only 25% of the storm's reflectivity"):
        core.optimize(model, storms.isel(storm=[1]))


def test_a_damaged_keras_file_is_named(real, tmp_path):
    with h5py.File(
        shutil.copyfile(real("models/initialrun_model2.h5"), tmp_path / "m.h5"), "r+"
    ) as file:
        del file["model_weights"]
    spec = (bundled.FOLDER / "ai2es.toml").read_text()
    (tmp_path / "m.toml").write_text(re.sub(r"\$SAMPLES.*h5", "m.h5", spec))
    with pytest.raises(core.HookechoError, match=r"m\.h5 can't be loaded"):
        core.load_model(tmp_path / "m.toml")


@pytest.mark.parametrize("bias", [0, 30, -120])
@pytest.mark.parametrize(
    "ending",
    [
        lambda z: torch.nn.Sigmoid()(z[:, 0]),
        lambda z: torch.nn.functional.sigmoid(z[:, :1]),
        lambda z: z.sigmoid().amax(dim=1),
    ],
)
def test_a_sigmoid_that_has_rounded_still_gives_its_logits_gradient(ending, bias):
    class Net(torch.nn.Module):
        def forward(self, x):
            total = 0.01 * x.sum(dim=(1, 2)) + bias
            return ending(torch.stack([total, total - 1], dim=1))

    radar = {"size": 4, "axes": ["y", "x"], "fields": [{"name": "u10", "units": "m/s"}]}
    model = wrap(Net(), name="sure", radar=radar, output={"kind": "probability"})
    np.testing.assert_allclose(core.saliency(model, image_storms(2, size=4)).u10, 0.01, rtol=1e-5)
