from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logit

from benchmarks import plain
from hookecho import core, data
from hookecho.core.model.network import TornadoNet
from hookecho.core.model.spec import Architecture, Output
from hookecho.core.weather.profile import without_sounding


def at_logit(model, storm, wanted):
    """The model, shifted so that it gives this storm the wanted logit."""
    shift = wanted - logit(core.predict(model, storm).item())
    output = model.spec.output
    return model.revised(output=Output(slope=output.slope, intercept=output.intercept + shift))


def test_the_network_has_the_papers_shape(model):
    network = model.network()
    assert [branch.features for branch in network.branches] == [2048, 960]
    assert sum(weight.numel() for weight in network.parameters()) == pytest.approx(
        496_000, abs=1000
    )


def test_saliency_is_captums(model, hits):
    network, inputs = plain.Calibrated(model), plain.z_scores(model, hits)
    found = core.saliency(model, hits)
    np.testing.assert_allclose(found.probability, network(*inputs).detach().sigmoid(), rtol=1e-5)
    for source, expected in zip(
        model.spec.inputs, plain.captum_saliency(network, inputs), strict=True
    ):
        ours = found[source.names].to_dataarray().transpose("storm", ...).values
        # Rounding can hand a near-tied pooling window to another cell.
        assert np.linalg.norm(ours - expected.numpy()) < 2e-3 * np.linalg.norm(expected)


@given(
    grid=st.lists(st.integers(1, 11), min_size=2, max_size=3),
    widths=st.lists(st.integers(1, 20), min_size=1, max_size=3),
)
def test_any_grid_widths_and_batch_norm_signs_agree_with_autograd(model, grid, widths):
    torch.manual_seed(sum(grid))
    names = ("height", "y", "x")[-len(grid) :]
    axes = {axis: list(range(size)) for axis, size in zip(names, grid, strict=True)}
    radar = type(model.spec.radar)(fields=model.spec.radar.fields[: len(widths)], axes=axes)
    sizes = Architecture(radar_maps=widths, sounding_maps=widths[::-1], dense=7)
    spec = model.spec.model_copy(update={"radar": radar, "architecture": sizes})
    weights = TornadoNet(spec).state_dict()
    for name, value in weights.items():
        if value.ndim == 1:
            value.uniform_(0.5, 2) if name.endswith("var") else value.normal_()
    random = type(model).from_weights(spec, weights)
    inputs = tuple(torch.randn(3, *source.shape) for source in spec.inputs)
    logits, gradients = random.engine.gradient(inputs)
    assert random.engine.plan(inputs).summary.startswith("a traced graph")
    network = plain.Calibrated(random)
    torch.testing.assert_close(logits, network(*inputs), rtol=1e-4, atol=1e-4)
    torch.testing.assert_close(
        gradients, list(plain.captum_saliency(network, inputs)), rtol=1e-3, atol=1e-5
    )


@pytest.mark.parametrize("name", ["vorticity", "reflectivity", "u_wind"])
def test_saliency_is_per_standard_deviation_by_finite_differences(model, hits, name):
    storm = hits.isel(storm=[2])
    slope = core.saliency(model, storm)[name].drop_vars(["probability", "sounding_used"])
    field = next(f for source in model.spec.inputs for f in source.fields if f.name == name)
    direction = slope / np.linalg.norm(slope)

    def moved(by):
        return logit(
            core.predict(
                model, storm.assign({name: storm[name] + by * field.deviation * direction})
            )
        )

    measured = (moved(0.01) - moved(-0.01)).item() / 0.02
    assert measured == pytest.approx(np.linalg.norm(slope), rel=0.1)


@pytest.mark.parametrize("confident", [20, -20])
def test_a_confident_forecast_still_has_saliency(model, hits, confident):
    storm = hits.isel(storm=[0])
    sure, usual = at_logit(model, storm, confident), core.saliency(model, storm).vorticity.values
    np.testing.assert_array_equal(core.saliency(sure, storm).vorticity, usual)
    papers = core.saliency(sure, storm, of="probability").vorticity
    np.testing.assert_allclose(papers, usual * np.exp(-20), rtol=1e-4)


def arrays_in(value):
    """A copy of every array that can be reached from an object."""
    if isinstance(value, torch.Tensor):
        return [value.to_dense().double().clone()]
    if isinstance(value, np.ndarray):
        return [torch.from_numpy(value.astype(float))]
    if isinstance(value, list | tuple):
        return [array for item in value for array in arrays_in(item)]
    is_step = type(value).__module__.startswith("hookecho")
    return arrays_in(list(vars(value).values())) if is_step else []


def test_explaining_is_repeatable_and_safe_from_many_threads(model, hits):
    inputs = plain.z_scores(model, hits)
    graph = model.engine.plan(inputs).one.graph
    working = [(node.target, node.args) for node in graph.nodes]
    before = arrays_in(working)

    def explain(row):
        storm = hits.isel(storm=[row % 5])
        return core.saliency(model, storm), core.optimize(model, storm, steps=3)

    serial = [explain(row) for row in range(5)]
    with ThreadPoolExecutor(6) as pool:
        for row, results in enumerate(pool.map(explain, range(15))):
            for found, expected in zip(results, serial[row % 5], strict=True):
                xr.testing.assert_allclose(found, expected, atol=1e-6)
    torch.testing.assert_close(arrays_in(working), before, rtol=0, atol=0)


def test_the_arrays_that_are_watched_are_those_that_the_engine_uses(model, hits):
    spoilt = model.with_network(model.network())
    inputs = plain.z_scores(model, hits)
    traced = spoilt.engine.plan(inputs).one
    first = next(node.target for node in traced.graph.nodes if hasattr(node.target, "links"))
    before = arrays_in(first)
    first.links[0].scatter.tiles *= 2
    assert not all(map(torch.equal, arrays_in(first), before))
    torch.testing.assert_close(
        traced.gradient(inputs)[1][0], 2 * model.engine.gradient(inputs)[1][0]
    )


def test_a_saliency_result_is_a_sound_dataset(model, hits, tmp_path):
    result = core.saliency(model, hits)
    xr.testing._assert_internal_invariants(result, check_default_indexes=True)
    core.save_result(result, tmp_path / "maps.nc")
    xr.testing.assert_identical(xr.load_dataset(tmp_path / "maps.nc"), result)
    assert result.attrs["model_hash"] == model.hash
    assert "simulated" in result.attrs["caveat"]


def test_unobserved_radar_counts_as_no_echo(model, hits):
    gaps = hits.assign(reflectivity=hits.reflectivity.where(hits.x < 18000))
    zeros = gaps.assign(reflectivity=gaps.reflectivity.fillna(0))
    np.testing.assert_array_equal(core.predict(model, gaps), core.predict(model, zeros))
    assert gaps.reflectivity.isnull().any()


def test_a_missing_sounding_gives_the_radar_only_forecast(model, hits):
    alone = core.predict(model, without_sounding(hits))
    gappy = hits.assign(
        u_wind=hits.u_wind.where((hits.level < 4000) | (hits.storm != hits.storm[1]))
    )
    mixed = core.predict(model, gappy)
    assert mixed.sounding_used.values.tolist() == [True, False, True, True, True]
    assert mixed[1] == pytest.approx(alone[1].item())
    assert core.saliency(model, gappy).u_wind[1].isnull().all()
    with pytest.raises(core.HookechoError, match=f"storm {hits.storm[1].item()} has no complete"):
        core.predict(model.revised(sounding_optional=False), gappy)


def test_a_wider_store_is_cut_from_its_centre(model):
    wide, narrow = (data.simulate_storms(3, seed=2, size=size) for size in (44, 32))
    np.testing.assert_allclose(core.predict(model, wide), core.predict(model, narrow), rtol=1e-4)


def test_axis_order_and_direction_do_not_matter(model, hits):
    turned = hits.isel(y=slice(None, None, -1)).transpose("x", "height", ...)
    xr.testing.assert_identical(core.predict(model, turned), core.predict(model, hits))
    assert core.predict(model, hits.isel(storm=1)).item() == pytest.approx(
        core.predict(model, hits)[1].item()
    )


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda s: s.drop_vars("vorticity"), "no vorticity"),
        (lambda s: s.isel(x=slice(4, 28)), "needs x at 32 points"),
        (
            lambda s: s.assign(vorticity=s.vorticity.assign_attrs(units="1e-3/s")),
            "convert it to 1/s",
        ),
    ],
)
def test_a_mismatch_is_refused_by_name(model, hits, spoil, message):
    with pytest.raises(core.HookechoError, match=message):
        core.predict(model, spoil(hits))


def test_overwriting_a_model_replaces_only_its_own_files(model, tmp_path):
    model.save(tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    (tmp_path / "storms.zarr").mkdir()
    other = model.with_network(model.network()).revised(name="other")
    other.save(tmp_path, overwrite=True)
    assert core.load_model(tmp_path).spec.name == "other"
    kept = {"notes.txt", "storms.zarr", "spec.json", "weights.safetensors"}
    assert {path.name for path in tmp_path.iterdir()} == kept


def test_a_model_folder_round_trips_and_damage_is_named(model, tmp_path):
    model.save(tmp_path / "copy")
    assert core.load_model(tmp_path / "copy").hash == model.hash
    with pytest.raises(core.HookechoError, match="already exists"):
        model.save(tmp_path / "copy")
    (tmp_path / "copy/weights.safetensors").write_bytes(b"short")
    with pytest.raises(core.HookechoError, match=r"weights\.safetensors: is damaged"):
        core.load_model(tmp_path / "copy")
