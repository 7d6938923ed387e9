"""Masks for a wrapped network, through the user's training function."""

import sys

import numpy as np
import pytest
import safetensors.torch
import torch
import xarray as xr

from hookecho import core, data
from hookecho.cli import main
from hookecho.core.model.user_code import named_object
from hookecho.core.variants.run import member_keys

CODE = """
import numpy as np
import torch
from torch import nn


def build(cells=36):
    return nn.Sequential(nn.Flatten(), nn.Linear(cells, 1))


def train(storms, seed):
    x = storms["wind"].values.reshape(storms.sizes["storm"], -1)
    weights = np.linalg.lstsq(x, storms["label"].values - 0.5)[0]
    network = build(x.shape[1])
    network[1].weight.data = torch.tensor(weights[None], dtype=torch.float32)
    network[1].bias.data.zero_()
    return network
"""
SPEC = """
name = "mine"
module = "mine.py:build"
weights = "mine.safetensors"
train = "mine.py:train"
[radar]
size = 6
axes = ["y", "x"]
fields = [{ name = "wind", units = "m/s" }]
[output]
kind = "logit"
"""
KEYS = {
    "radar": {"size": 6, "axes": ["y", "x"], "fields": [{"name": "wind", "units": "m/s"}]},
    "output": {"kind": "logit"},
}


def winds(size=6, count=600):
    """The event is a strong wind in the cell just north-east of the middle."""
    wind = np.random.default_rng(0).normal(size=(count, size, size)).astype("float32")
    label = (wind[:, size // 2, size // 2] > 0).astype("int8")
    fields = {"wind": (("storm", "y", "x"), wind, {"units": "m/s"}), "label": ("storm", label)}
    return xr.Dataset(fields)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "mine.py").write_text(CODE)
    (tmp_path / "mine.toml").write_text(SPEC)
    network = named_object("mine.py:train", tmp_path.joinpath)(winds(), 0)
    safetensors.torch.save_model(network, tmp_path / "mine.safetensors")
    return tmp_path


@pytest.fixture
def train(folder):
    return named_object("mine.py:train", folder.joinpath)


def test_naming_the_function_leaves_the_hash_alone(folder):
    (folder / "plain.toml").write_text(SPEC.replace('train = "mine.py:train"', ""))
    plain = core.load_model(folder / "plain.toml")
    assert plain.hash == core.load_model(folder / "mine.toml").hash
    with pytest.raises(core.HookechoError, match=r"train = 'file\.py:function'"):
        core.model_study(plain, winds())


@pytest.mark.parametrize(("size", "resized"), [(6, "4 by 4"), (8, "8 by 8")])
def test_every_variant_finds_the_cause_where_the_store_has_it(train, size, resized):
    storms = winds(size).assign_coords(y=np.arange(size) - (size - 1) / 2)
    storms = storms.assign_coords(x=storms["y"].values)
    given = []

    def recording(storms, seed):
        given.append((seed, storms))
        return train(storms, seed)

    model = core.wrap(train(storms.sel(y=slice(-3, 3), x=slice(-3, 3)), 0), **KEYS)
    study = core.model_study(model, storms, recording, draws=1, margin=1, shift=1, described=8)
    names = [member.name for member in study.members]
    for name in ("original", "sample 1", resized, "y +1, x -1"):
        member = study.carry_out(names.index(name))
        peak = member.description[member.description.argmax(...)]
        assert (peak.y, peak.x, member.failed) == (0.5, 0.5, False)
    (_, sampled), _, (_, moved) = given
    assert len({seed for seed, _ in given}) == 3
    assert sampled.sizes["storm"] == pytest.approx(0.7 * moved.sizes["storm"], abs=2)
    assert not np.isin(study.task.storms.storm[study.task.splits.validation], moved.storm).any()
    xr.testing.assert_equal(moved["y"], sampled["y"])
    # Without a margin, the row and the column at the store's edge are repeated, and not compared.
    assert member.description.shape[-2:] == ((4, 4) if size == 6 else (6, 6))


def test_the_command_resumes_until_the_function_is_edited(folder, capsys):
    data.save_storms(winds(), folder / "winds.nc")
    (folder / "study.toml").write_text('task = "tornado"\ndraws = 2\nshift = 0\ndescribed = 8')
    given = {"storms": folder / "winds.nc", "model": folder / "mine.toml"}
    arguments = ["variants", str(folder / "study.toml"), "--out", str(folder / "out")]
    arguments += [f"--{key}={path}" for key, path in given.items()]
    assert main([*arguments, "--margin", "0", "--scheduler", "here"]) == 0
    assert "Flagged by sampling" in capsys.readouterr().out
    assert core.load_study(folder / "out").model_hash == core.load_model(given["model"]).hash

    def saved():
        keys = member_keys(data.read_study(folder / "study.toml", margin=0, **given))
        return [(folder / f"out/members/{key}.nc").exists() for key in keys]

    assert saved() == [True] * 3
    (folder / "mine.py").write_text(CODE.replace("- 0.5", "- 0.4"))
    assert saved() == [False] * 3


def test_a_training_file_may_import_the_files_beside_it(folder, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    (folder / "fitting_beside.py").write_text(CODE)
    (folder / "short.py").write_text("from fitting_beside import train")
    (folder / "mine.toml").write_text(SPEC.replace("mine.py:train", "short.py:train"))
    model = core.load_model(folder / "mine.toml")
    before = core.model_study(model, winds(), draws=1, margin=0, shift=0, described=8)
    assert not before.carry_out(1).failed
    (folder / "fitting_beside.py").write_text(CODE + "# edited")
    after = core.model_study(model, winds(), draws=1, margin=0, shift=0, described=8)
    del sys.modules["fitting_beside"]
    assert member_keys(before)[1] != member_keys(after)[1]


def fixed_size(storms, seed):
    return torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(36, 1))


@pytest.mark.parametrize(
    ("function", "member", "message"),
    [
        (lambda storms, seed: storms["rain"], 1, r"failed at line \d+ of test_own.py \(KeyError"),
        (lambda storms, seed: None, 1, "returned doesn't fit the spec: .* not a NoneType"),
        (fixed_size, 2, "the 4 by 4 cells that it is given, or set `margin` to 0"),
        (lambda storms: None, 0, "two arguments"),
        ("nowhere.py:train", 0, "can't be loaded"),
    ],
)
def test_a_function_that_doesnt_work_is_named_as_the_cause(function, member, message):
    model = core.wrap(fixed_size(None, 0), **KEYS)
    with pytest.raises(core.HookechoError, match=message):
        core.model_study(model, winds(), function, draws=1, margin=1).carry_out(member)
