"""No command writes over what it reads."""

import os
from pathlib import Path

import pytest

from hookecho import data
from hookecho.cli import main

OWN_SPEC = """name = "mine"
keras = "own.nc"
[radar]
size = 32
axes = ["y", "x", "field"]
fields = [{ name = "vil", units = "kg/m2", mean = 0, deviation = 1 }]
[output]
kind = "probability"
"""


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def folder(tmp_path_factory, model):
    folder = tmp_path_factory.mktemp("inputs")
    storms = data.simulate_storms(2).load()
    (folder / "scans").mkdir()
    for name in ("a.nc", "a.zarr", "scans/b.nc"):
        data.save_storms(storms, folder / name)
    model.save(folder / "m")
    for name in ("sounding.txt", "mine.toml", "study.svg", "own.nc"):
        (folder / name).write_text("my work")
    (folder / "own.toml").write_text(OWN_SPEC)
    (folder / "soft.nc").symlink_to("a.nc")
    (folder / "soft.zarr").symlink_to("a.zarr")
    (folder / "soft.png").symlink_to("r.nc")
    os.link(folder / "a.nc", folder / "hard.nc")
    os.link(folder / "a.nc", folder / "hard.png")
    return folder


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        *[
            (f"{command} a.nc --out a.nc", "a.nc: would replace the input a.nc")
            for command in "predict explain optimize evaluate composite sanity neurons train import".split()  # noqa: SIM905
        ],
        ("predict a.nc --out m/../a.nc", "would replace the input a.nc"),
        ("predict a.nc --out soft.nc", "would replace the input a.nc"),
        ("predict soft.nc --out a.nc", "would replace the input soft.nc"),
        ("predict a.nc --out hard.nc", "would replace the input a.nc"),
        ("predict a.zarr --out a.zarr/p.csv", "is inside the input a.zarr"),
        ("predict a.zarr --out soft.zarr/label/zarr.json", "is inside the input a.zarr"),
        ("train a.zarr --out a.zarr/model", "is inside the input a.zarr"),
        ("train a.zarr --recipe m/spec.json --out m", "would replace the input m/spec.json"),
        ("predict a.nc --model m --out m/weights.safetensors", "the input m/weights.safetensors"),
        ("predict a.nc --model mine.toml --out mine.toml", "the input mine.toml"),
        ("predict a.nc --model own.toml --out own.nc", "would replace the input own.nc"),
        ("explain a.nc --sounding sounding.txt --out sounding.txt", "the input sounding.txt"),
        ("evaluate a.nc --figure hard.png", "would replace the input a.nc"),
        ("evaluate a.nc --out f.png --figure ./f.png", "is both --out and --figure"),
        ("evaluate a.nc --out r.nc --figure soft.png", "is both --out and --figure"),
        ("variants study.svg --out study --figure study.svg", "the input study.svg"),
        ("variants tornado --storms a.zarr --out a.zarr", "would replace the input a.zarr"),
        ("import scans --out scans/b.nc", "a file of the input folder scans"),
    ],
)
def test_an_input_is_never_an_output(folder, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(folder)
    before = contents()
    assert main([*arguments.split(), "--overwrite"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert contents() == before


def test_a_result_may_be_kept_beside_a_models_files(folder, monkeypatch):
    monkeypatch.chdir(folder)
    Path("m/p.csv").write_text("an older result")
    assert main(["predict", "a.nc", "--model", "m", "--out", "m/p.csv", "--overwrite"]) == 0
    assert Path("m/p.csv").read_text().startswith("storm,probability")
