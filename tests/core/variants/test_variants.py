import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import dask
import numpy as np
import pytest
import torch
import xarray as xr
from distributed import Client, LocalCluster
from distributed.utils import get_mp_context
from sklearn.linear_model import LogisticRegression

from benchmarks import planted
from hookecho import core, data
from hookecho.cli import main
from hookecho.core.variants import learners, networks
from hookecho.core.variants.pooling import PooledReLU
from hookecho.core.variants.run import member_keys
from hookecho.core.variants.tornado import stored_recipe
from hookecho.data import bundled
from hookecho.data.studies.schema import FILES
from tests import any_fields


def line(values, start=0):
    return xr.DataArray(values, {"x": np.arange(start, start + len(values))})


def test_distance_by_hand():
    found = core.variant_distance(line([9.0, 1, 2, 3]), line([300.0, 200, 100, 7], start=1), eps=0)
    np.testing.assert_allclose(
        found, [np.nan, 0.5, 0, 0.5]
    )  # 1 2 3 against 3 2 1, whatever the units
    assert core.variant_distance(line([1.0, 3]), line([3.0, 1]), eps=2)[0] == pytest.approx(0.25)
    moved = line([1.0, 5, 1, 1]), line([1.0, 1, 5, 1])
    assert (
        core.variant_distance(*moved).max()
        > 0.6
        > 0
        == core.variant_distance(*moved, tolerance=1).max()
    )
    assert core.variant_distance(*moved, distance=lambda a, b, eps: abs(a - b)).max() == 2


def test_a_failed_variant_flags_nothing(tmp_path):
    tasks = {"original": [1.0, 1, 4], "good": [1.0, 1, 4], "bad": [9.0, 1, 0]}
    study = core.Study(
        "toy",
        "original",
        fit=tasks.get,
        describe=lambda model, task: line(model),
        score=lambda model, task: core.Skill(0.5 if task == "bad" else 0.9, 0.5),
        variants=[core.Variant("seed", name, name) for name in ("good", "bad")],
    )
    result = core.run_study(study, tmp_path, "here")
    assert result.failed.values.tolist() == [False, False, True]
    assert core.variant_masks(result).share.item() == 0


def toy(weights):
    return core.Study(
        "toy",
        weights,
        fit=list,
        describe=lambda model, task: line(model),
        score=lambda model, task: core.Skill(0.9, 0.5),
        variants=[core.Variant("seed", "other", (1.0, 2.0))],
    )


def test_a_run_deletes_nothing_and_trains_a_damaged_member_again(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    first = core.run_study(toy((3.0, 1.0)), tmp_path, "here")
    next(tmp_path.glob("members/*.nc")).write_bytes(b"cut")
    xr.testing.assert_identical(core.run_study(toy((3.0, 1.0)), tmp_path, "here"), first)
    assert (tmp_path / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize(
    ("folder", "workers", "message"),
    [
        ("study.nc", None, "can't be a study's folder"),
        (".", None, "no study"),
        ("new", 2, "workers"),
    ],
)
def test_a_run_that_cant_finish_is_refused_before_any_work(tmp_path, folder, workers, message):
    (tmp_path / "study.nc").write_text("mine")
    with pytest.raises(core.HookechoError, match=message):
        core.run_study(toy((3.0, 1.0)), tmp_path / folder, "here", workers)
    assert list(tmp_path.rglob("*.nc")) == [tmp_path / "study.nc"]
    assert (tmp_path / "study.nc").read_text() == "mine"


def test_first_weights_are_pytorchs_own_for_that_seed():
    with torch.random.fork_rng([]):
        torch.manual_seed(3)
        expected = networks.cnn1((3, 9, 9)).state_dict()
    torch.testing.assert_close(networks.initialised("cnn1", (3, 9, 9), 3).state_dict(), expected)


def test_training_neither_reads_nor_moves_the_global_generator():
    x = np.random.default_rng(0).normal(size=(64, 5)).astype(np.float32)

    def forecast(seed):
        return learners.fit_network("mlp", x, x[:, 0], 2, seed).predict(x)

    def disturbed(seed):
        torch.rand(9)
        return forecast(seed)

    state = torch.get_rng_state()
    serial = list(map(forecast, range(4)))
    assert torch.equal(torch.get_rng_state(), state)
    with ThreadPoolExecutor(4) as threads:
        np.testing.assert_allclose(list(threads.map(disturbed, range(4))), serial, atol=1e-6)


def test_the_models_are_the_papers():
    assert (
        sum(p.numel() for p in networks.resnet18((3, 60, 60)).parameters())
        == 11_689_512 - 999 * 513
    )
    rng = np.random.default_rng(0)
    x = rng.normal(size=(40, 2, 9, 9))
    y = x[:, 0, 4, 4] + rng.normal(size=40) > 0
    expected = LogisticRegression(C=0.3, solver="liblinear").fit(x.reshape(40, -1), y).coef_[0]
    np.testing.assert_allclose(learners.fit_logistic(x, y, 0.3).weights, expected, atol=1e-4)


@pytest.mark.parametrize("shape", [(2, 16, 6, 8), (3, 5, 7, 1), (1, 33, 5, 9)])
def test_the_fused_pool_is_pytorchs_ties_and_all(shape):
    x = torch.randint(-3, 3, shape, generator=torch.Generator().manual_seed(0)).float()
    outputs = PooledReLU()(x.requires_grad_()), torch.max_pool2d(x.relu(), 2, ceil_mode=True)
    weights = torch.rand(outputs[1].shape)
    assert torch.equal(*outputs)
    assert torch.equal(*(torch.autograd.grad(each, x, weights)[0] for each in outputs))


def test_a_sampling_variant_gets_its_own_rows_from_those_remembered():
    study = data.read_study("rain-small", samples=160, draws=2)
    for task in [member.task for member in study.members] * 2:
        xr.testing.assert_equal(task.samples_of(False), task.fields(task.rows(False)))


def test_a_planted_leak_is_flagged_by_location_and_missed_by_sampling(tmp_path):
    result = core.run_study(
        data.read_study("river-linear", planted=True, draws=3), tmp_path, "here"
    )
    sampling, _, location, *_ = planted.scores(result)
    assert (sampling, location) == ("0% / 0%", "100% / 0%")


def test_rain_variants_line_up_and_are_described_on_the_originals_samples(tmp_path):
    study = data.read_study(
        "rain-cnn1",
        window=12,
        wide=16,
        shift=2,
        samples=160,
        epochs=1,
        draws=1,
        methods=["saliency", "lrp"],
    )
    east = next(variant for variant in study.variants if variant.name == "E")
    own, moved = (task.fields(np.array([7])) for task in (study.task, east.task))
    np.testing.assert_array_equal(own[..., 2:], moved[..., :-2])
    assert east.described_on is study.task
    result = core.run_study(study, tmp_path, "here")
    assert result.description.notnull().sum(["y", "x"]).values[:3, 0].tolist() == [144, 144, 256]
    first, second = (core.variant_masks(result, method=m).description for m in ("saliency", "lrp"))
    assert first.shape == (12, 12)
    assert not np.allclose(first, second)


def test_a_users_tornado_model_is_its_own_original(small, quick_recipe, tmp_path):
    trained = core.train(small, quick_recipe.model_copy(update={"epochs": 1, "calibrate": False}))

    study = core.model_study(trained, small, draws=1, margin=1, shift=0, described=16)
    result = core.run_study(study, tmp_path, "here")
    assert (result.model_hash, result.variant.values.tolist()) == (
        trained.hash,
        ["original", "sample 1", "6 by 6"],
    )
    assert result.description[2].notnull().sum() == 4 * 4 * 36  # narrower, for want of a margin


def test_a_study_of_flat_images_is_described_by_their_gradients(tmp_path):
    model = any_fields.image_model()
    storms = any_fields.image_storms()
    storms["unknown_to_the_model"] = storms["u10"] * 2
    methods = ["saliency", "integrated-gradients"]
    study = core.model_study(
        model, storms, methods=methods, draws=0, margin=1, shift=2, described=400
    )
    study = replace(study, variants=[study.variants[0], study.variants[2]])
    result = core.run_study(study, tmp_path, "here")
    assert (result.title, result.event) == ("Lightning, image model", "lightning")
    assert result.variant.values.tolist() == ["original", "10 by 10", "y +2"]
    assert result.description.dims == ("variant", "attribution", "field", "y", "x")
    assert result.skill[0] == pytest.approx(model.spec.scores["auc"])
    moved = result.description.sel(variant="y +2", attribution="saliency").dropna("y", how="all")
    assert moved.y.values.tolist() == result.y.values[2:].tolist()
    images = storms[model.spec.radar.names].to_dataarray().transpose("storm", ...).values
    scores = torch.tensor(model.spec.radar.standardise(images[study.task.splits.training]))
    (gradient,) = torch.autograd.grad(model.engine.module()(scores.requires_grad_()).sum(), scores)
    description = core.variant_masks(result, tolerance=1).description
    np.testing.assert_allclose(description, gradient.abs().mean(dim=0), rtol=1e-3)


def test_variants_train_on_a_fifth_field_and_on_the_models_own_splits():
    storms = any_fields.five_field_storms()
    storms["observed"] = ("storm", np.where(np.arange(900) % 3, 1.0, 0.1))
    model = core.train(storms, core.Recipe(**any_fields.five_field_model().spec.training["recipe"]))
    study = core.model_study(model, storms, draws=1, margin=0, shift=0, described=8)
    assert study.attrs["training_samples"] == model.spec.training["scans"]["training"]
    description = study.carry_out(1).description
    assert description.dims == ("attribution", "field", "height", "y", "x")
    assert description.sel(field="zdr").sum() > 0


def test_variants_of_polar_scans_keep_their_axes_and_the_models_spacing():
    images = any_fields.image_storms().rename(y="azimuth", x="range")
    storms = xr.concat([images, images], "tilt", data_vars=["vil", "u10"]).assign_coords(
        tilt=("tilt", [0.5, 0.9], {"units": "degrees"}),
        azimuth=("azimuth", np.arange(12) / 2, {"units": "degrees"}),
        range=("range", np.arange(12) * 250.0, {"units": "m"}),
    )
    recipe = core.Recipe(architecture=any_fields.QUICK, epochs=1, epoch_size=32, check_size=10)
    model = core.train(storms.isel(azimuth=slice(3, 9), range=slice(3, 11, 2)), recipe)
    study = core.model_study(model, storms, draws=0, margin=1, shift=0, described=8)
    wider = study.carry_out(1).description
    assert wider.dims == ("attribution", "field", "tilt", "azimuth", "range")
    assert wider["range"].values.tolist() == [250, 750, 1250, 1750, 2250, 2750]


@pytest.fixture
def forked_workers():
    """Dask's processes are forked from one that has imported PyTorch, so they start at once."""
    with dask.config.set({"distributed.worker.multiprocessing-method": "forkserver"}):
        modules = ["distributed", "torch._dynamo", "hookecho.data.studies.read"]
        get_mp_context().set_forkserver_preload(modules)
        yield


def test_a_killed_study_resumes_and_a_changed_one_does_not(tmp_path, forked_workers):
    file = tmp_path / "study.toml"
    file.write_text('task = "river"\nmodel = "mlp"\nepochs = 1\ndraws = 3')
    out = tmp_path / "out"
    arguments = ["variants", str(file), "--out", str(out), "--workers", "1"]
    process = subprocess.Popen(
        [sys.executable, "-m", "hookecho.cli", *arguments, "--scheduler", "here"],
        start_new_session=True,
    )
    while len(list(out.glob("members/*.nc"))) < 2 and process.poll() is None:
        time.sleep(0.02)
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    kept = {path: path.stat().st_mtime_ns for path in out.glob("members/*.nc")}
    assert 2 <= len(kept) < 6
    assert main(arguments) == 0
    assert kept == {path: path.stat().st_mtime_ns for path in kept}
    fresh = core.run_study(data.read_study(file), tmp_path / "fresh", "here")
    xr.testing.assert_allclose(core.load_study(out), fresh, rtol=0.02)
    assert not set(member_keys(data.read_study(file))) & set(
        member_keys(data.read_study(file, epochs=3))
    )


def test_a_cluster_that_loses_a_worker_gives_the_same_results(
    model, tmp_path, monkeypatch, forked_workers
):
    data.save_storms(data.simulate_storms(280, seed=2), store := tmp_path / "storms.zarr")
    storms, study = (
        data.open_storms(store),
        data.read_study("river-mlp", epochs=1, draws=5, methods=["saliency"]),
    )
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        address, killed = cluster.scheduler_address, []

        def kill_one(done, total):
            if 0 < done < total and len(killed) < 1:
                killed.append(min(client.run(os.getpid).values()))
                os.kill(killed[-1], signal.SIGKILL)

        result = core.run_study(study, tmp_path / "there", address, progress=kill_one)
        assert killed.pop()
        spread = core.score(model, storms, address, kill_one)
        assert killed
        main(["explain", str(store), "--out", str(tmp_path / "there.nc"), "--scheduler", address])
    xr.testing.assert_allclose(result, core.run_study(study, tmp_path / "here", "here"), rtol=0.02)
    monkeypatch.setenv("HOOKECHO_CACHE_DIR", str(tmp_path))
    xr.testing.assert_identical(spread, core.score(model, storms))
    main(["explain", str(store), "--out", str(tmp_path / "here.nc")])
    xr.testing.assert_identical(
        *(xr.load_dataset(tmp_path / f"{name}.nc") for name in ("here", "there"))
    )


@pytest.mark.parametrize("name", [*bundled.LEAKS, *bundled.STUDIES])
def test_the_bundled_studies_come_from_the_live_code(name):
    stored, live = bundled.bundled_study(name), data.read_study(name)
    settings = FILES[stored.task].model_validate_json
    kept_settings = settings(stored.settings)
    if kept_settings.task == "river" and kept_settings.shifts == (-2, 2):
        kept_settings = kept_settings.model_copy(update={"shifts": None})  # This is the default.
    assert kept_settings == settings(live.attrs["settings"])
    assert stored.variant.values.tolist() == [member.name for member in live.members]
    assert stored.training_samples == live.attrs["training_samples"]
    assert stored.attrs.get("model_hash") == live.attrs.get("model_hash")
    if name in ("river-linear", "river-leak", "rain-logistic", "tornado", "tornado-leak"):
        # The others' training differs by device.
        study = data.read_study(name, methods=["saliency"]) if name == "tornado" else live
        again = study.describe(study.fit(study.task), study.task)[0]
        kept = core.variant_masks(stored).description
        assert np.linalg.norm(kept.values - again.values) < 0.03 * np.linalg.norm(again)
    if name in bundled.LEAKS:
        for part in ("leak", "cause"):
            assert stored[part].sum() == live.truth[part].sum() > 0
            assert (stored[part] == live.truth[part]).all()
    if name == "river-leak":
        np.testing.assert_array_equal(
            stored.counterpart[1:], [v.counterparts for v in live.variants]
        )
    if name == "tornado-leak":
        assert stored_recipe(bundled.leaky_model().spec) == bundled.LEAKY_RECIPE
