import numpy as np
import pytest
import torch
import xarray as xr
from captum.attr import LRP, FeatureAblation, IntegratedGradients
from captum.attr._utils.lrp_rules import EpsilonRule
from scipy.special import logit
from torch import nn

from benchmarks import plain
from hookecho import core
from hookecho.core.explain.attribution import baselines
from hookecho.core.explain.methods import gradcam, lrp, occlusion, sampled
from hookecho.core.model.engine import Autograd
from hookecho.core.weather.profile import without_sounding


def radar(model, result):
    return result[model.spec.radar.names].to_dataarray().transpose("storm", ...).values


@pytest.fixture(scope="module")
def storm(hits):
    return hits.isel(storm=[0])


@pytest.mark.parametrize("baseline", ["no-echo", "climatology"])
def test_integrated_gradients_are_captums_and_add_up(model, storm, baseline):
    network, nothing = (
        plain.Calibrated(model),
        tuple(x[None] for x in baselines(model.spec, baseline)),
    )
    expected = IntegratedGradients(network).attribute(
        plain.z_scores(model, storm), nothing, n_steps=30
    )
    found = core.attribute(model, storm, "integrated-gradients", baseline=baseline, samples=30)
    assert np.linalg.norm(radar(model, found) - expected[0].numpy()) < 0.01 * expected[0].norm()
    rise = logit(found.probability.item()) - network(*nothing).item()
    assert sum(values.sum().item() for values in found.values()) == pytest.approx(rise, rel=0.05)


def test_smoothgrad_of_a_relu_is_the_normal_distribution():
    class Rectified(nn.Module):
        def forward(self, x):
            return -x.relu().sum(1)

    x = torch.tensor([[-0.5, 0.0, 0.5, 3.0]])
    _, (found,) = sampled.smoothgrad(Autograd(Rectified()), [x], samples=1000, noise=0.5, seed=0)
    assert found[0].tolist() == pytest.approx([-0.159, -0.5, -0.841, -1], abs=0.04)


@pytest.mark.parametrize("by", ["field", "height", "patch"])
def test_occlusion_is_captums(model, storm, by):
    network, (x, sounding) = plain.Calibrated(model), plain.z_scores(model, storm)
    parts = occlusion.parts(x.shape[1:], by, 16)
    nothing = baselines(model.spec, "no-echo")[0][None]
    expected = FeatureAblation(network).attribute(
        x, nothing, additional_forward_args=(sounding,), feature_mask=parts[None]
    )
    method = core.Method.taking(f"occlusion-{by}", patch=16)
    found = radar(model, core.attribute(model, storm, method))
    np.testing.assert_allclose(found, expected, atol=1e-4)
    assert len(np.unique(found)) == {"field": 4, "height": 12, "patch": 4}[by]


def test_relevance_is_captums_on_a_network_that_it_can_take():
    torch.manual_seed(0)
    network = nn.Sequential(
        nn.Conv2d(2, 4, 3), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(36, 1)
    )
    x, ours = torch.randn(3, 2, 8, 8), Autograd(nn.Sequential(network, nn.Flatten(0)))
    _, (found,) = lrp.lrp(ours, [x], epsilon=0.1)
    network[0].rule, network[2].rule, network[4].rule = (
        EpsilonRule(0.1),
        EpsilonRule(1e-12),
        EpsilonRule(0.1),
    )
    network[3] = type("Flat", (nn.Module,), {"forward": lambda self, x: x.flatten(1)})()
    network[3].rule = EpsilonRule(1e-12)
    torch.testing.assert_close(
        found,
        LRP(network.requires_grad_(True)).attribute(x.requires_grad_()).detach(),
        atol=1e-5,
        rtol=1e-3,
    )
    assert not torch.allclose(found, ours.gradient([x])[1][0] * x, atol=1e-3)


def test_grad_cam_keeps_its_sign():
    network = nn.Sequential(
        nn.Conv2d(1, 1, 1, bias=False), nn.Flatten(), nn.Linear(4, 1, bias=False), nn.Flatten(0)
    )
    nn.init.constant_(network[0].weight, 2), nn.init.constant_(network[2].weight, -3)
    x = torch.tensor([[[[1.0, -1.0], [0.0, 2.0]]]])
    torch.testing.assert_close(gradcam.grad_cam(Autograd(network), [x])[1][0], -6 * x)


def test_deleting_what_a_faithful_method_rates_highest_beats_chance(model, storm):
    curves = core.deletion_curves(model, storm, ["saliency", "lrp", "grad-cam"])
    assert curves.probability[:, 0].values == pytest.approx(
        core.predict(model, storm).item(), rel=1e-4
    )
    area = curves.area.to_series()
    assert area["saliency"] < 0.5 * area["random"] > area["lrp"]
    assert np.isfinite(area["grad-cam"])


def test_settings_beside_a_method_are_used(model, storm):
    found = core.attribute(model, storm, core.Method(name="smoothgrad", noise=0.5), samples=2)
    xr.testing.assert_identical(
        found, core.attribute(model, storm, "smoothgrad", noise=0.5, samples=2)
    )
    assert not found.equals(core.attribute(model, storm, "smoothgrad", noise=0.5, samples=3))


@pytest.mark.parametrize(
    ("method", "settings", "message"),
    [
        (core.Method(), {"samples": 5}, "saliency takes no samples"),
        (core.Method(name="lrp", baseline="mean"), {}, "lrp takes no baseline"),
        ("occlusion-field", {"patch": 2}, "choose occlusion-patch"),
        (core.Method(name="smoothgrad"), {"sample": 5}, "sample"),
        ("smoothgrad", {"seed": 2**70}, "seed"),
        ("salience", {}, "'saliency'"),
    ],
)
def test_a_setting_that_would_be_ignored_is_refused(model, storm, method, settings, message):
    with pytest.raises(core.HookechoError, match=message):
        core.attribute(model, storm, method, **settings)


def test_a_forecast_from_radar_alone_says_so(model, storm):
    assert "radar alone" in core.saliency(model, without_sounding(storm)).caveat
    assert "radar alone" not in core.saliency(model, storm).caveat
