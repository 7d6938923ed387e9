"""What `train`, `predict` and `evaluate` say, on the usual fields and on others."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from hookecho import core, data
from hookecho.cli import main
from tests import any_fields


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command in an empty folder, and return its status and all that it printed."""
    monkeypatch.chdir(tmp_path)

    def run(arguments):
        status = main(arguments.split())
        return status, "".join(capsys.readouterr())

    return run


@pytest.fixture
def four():
    return data.simulate_storms(4).load().assign(label=("storm", np.int8([0, 1, 0, 1])))


def test_images_are_trained_on_and_scored_in_the_models_own_words(run):
    any_fields.image_model().save("m")
    data.save_storms(any_fields.image_storms(), "m/images.nc")
    Path("r.toml").write_text("epochs = 1\nepoch_size = 32\n[architecture]\nradar_maps = [4]")
    status, trained = run("train m/images.nc --out m --overwrite --recipe r.toml --event hail")
    assert status == 0
    assert core.load_model("m").spec.output.event == "hail"
    _, predicted = run("predict m/images.nc --model m --out p.csv")
    _, evaluated = run("evaluate m/images.nc --model m --draws 10")
    assert "240 forecasts of hail" in predicted
    assert f"Base rate of hail: {pd.read_csv('p.csv')['label'].mean():.1%}" in evaluated
    assert "tornad" not in trained + predicted + evaluated
    assert "radar alone" not in predicted + evaluated
    assert "takes no sounding" in run("evaluate m/images.nc --model m --sounding r.toml")[1]


@pytest.mark.parametrize("command", ["predict s.nc --out p.csv", "evaluate s.nc --draws 10"])
def test_forecasts_from_radar_alone_are_counted(run, four, command):
    four["u_wind"][0] = np.nan
    data.save_storms(four, "s.nc")
    status, printed = run(command)
    assert status == 0
    assert "1 of 4 forecasts" in printed
    assert "radar alone" in printed


@pytest.mark.parametrize("command", ["predict s.nc --out p.csv", "evaluate s.nc", "neurons s.nc"])
def test_a_field_that_is_never_observed_is_named(run, four, command):
    four["divergence"][:] = np.nan
    data.save_storms(four, "s.nc")
    status, printed = run(command)
    (line,) = printed.splitlines()
    assert status == 1
    assert line.startswith("hookecho: ")
    assert "s.nc" in line
    assert "divergence" in line


def test_one_unobserved_scan_is_named_and_the_rest_are_forecast(run, four):
    four["vorticity"][2] = np.nan
    data.save_storms(four, "s.nc")
    status, printed = run("predict s.nc --out p.csv")
    table = pd.read_csv("p.csv")
    assert status == 0
    assert list(table["probability"].isna()) == [False, False, True, False]
    assert "vorticity" in table["refusal"][2]
    assert f"In {table['storm'][2]}, {table['refusal'][2]}" in printed


def test_the_table_has_the_coverage_of_each_height(run, four):
    four["vorticity"][1, 0, :8] = np.nan
    data.save_storms(four, "s.nc")
    run("predict s.nc --out p.csv")
    expected = np.ones((4, 12))
    expected[1, 0] = 0.75
    names = [f"coverage_{height}km" for height in range(1, 13)]
    np.testing.assert_array_equal(pd.read_csv("p.csv")[names], expected)


def test_a_result_is_never_saved_over_the_store_that_it_came_from(run, model, four):
    data.save_storms(four, "s.zarr")
    some = data.open_storms("s.zarr").isel(storm=[0])
    with pytest.raises(core.HookechoError, match="would replace the input"):
        data.save_storms(core.optimize(model, some, steps=1), "s.zarr", overwrite=True)
    with pytest.raises(core.HookechoError, match="is inside the input"):
        core.save_result(core.predict(model, some), "s.zarr/p.nc")
    assert data.open_storms("s.zarr").sizes["storm"] == 4


def test_a_model_is_trained_into_the_current_folder(run, tmp_path, monkeypatch):
    data.save_storms(any_fields.image_storms(), "images.nc")
    Path("r.toml").write_text("epochs = 1\nepoch_size = 32\n[architecture]\nradar_maps = [4]")
    status, printed = run("train images.nc --out . --overwrite --recipe r.toml")
    assert (status, printed) == (
        1,
        "hookecho: .: is a folder of other things; choose another name\n",
    )
    Path("m").mkdir()
    monkeypatch.chdir("m")
    assert run("train ../images.nc --out . --recipe ../r.toml")[0] == 0
    assert Path.cwd() == tmp_path / "m"
    assert core.load_model(".").spec.name == "m"
    assert {path.name for path in tmp_path.iterdir()} == {"images.nc", "r.toml", "m"}


def test_the_first_of_several_soundings_is_not_taken_in_silence(run, four, real):
    data.save_storms(four, "s.nc")
    command = f"predict s.nc --out p.csv --overwrite --sounding {real('soundings/rap_oun.buf')}"
    assert "rap_oun.buf, first of " in run(command)[1]
    time = data.read_sounding(real("soundings/rap_oun.buf")).attrs["time"].replace(" ", "T")
    status, printed = run(f"{command} --sounding-time {time}")
    assert status == 0
    assert "first of" not in printed
