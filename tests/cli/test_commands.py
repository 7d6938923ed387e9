import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib.figure import Figure

from hookecho import core, data
from hookecho.cli import main
from tests import any_fields


def hookecho(*arguments):
    return main([str(argument) for argument in arguments])


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    path = tmp_path_factory.mktemp("cli") / "storms.zarr"
    assert hookecho("simulate", "--out", path, "--count", 70, "--seed", 3) == 0
    return path


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    """The arguments that give a command a small model and 40 labelled storms."""
    folder = tmp_path_factory.mktemp("cli")
    any_fields.five_field_model().save(folder / "model")
    storms = any_fields.five_field_storms()
    rows = np.r_[np.flatnonzero(storms.label)[::3], 100:400:10]
    data.save_storms(storms.isel(storm=np.unique(rows)), folder / "labelled.nc")
    return folder / "labelled.nc", "--model", folder / "model"


def test_help_imports_none_of_the_science():
    code = "import sys; from hookecho.cli import main; main(['--help']); print(*sys.modules)"
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "optimize" in printed
    assert not {"torch", "xarray", "panel"} & set(printed.split())


def test_predict_and_explain_are_the_api(store, model, tmp_path):
    storms = data.open_storms(store)
    assert hookecho("predict", store, "--out", tmp_path / "p.csv") == 0
    table = pd.read_csv(tmp_path / "p.csv")
    np.testing.assert_allclose(table["probability"], core.predict(model, storms), rtol=1e-5)
    assert table["caveat"].str.contains("simulated").all()
    assert hookecho("explain", store, "--out", tmp_path / "s.nc") == 0
    xr.testing.assert_allclose(
        xr.load_dataset(tmp_path / "s.nc"), core.saliency(model, storms), atol=1e-5
    )


def test_optimize_takes_a_case_set_and_a_preset(store, tmp_path):
    options = ("--cases", "best-nulls", "--count", 10, "--preset", "as-published", "--steps", 4)
    assert hookecho("optimize", store, "--out", tmp_path / "o.nc", "--target", 1, *options) == 0
    result = data.open_storms(tmp_path / "o.nc")
    assert (result.sizes["storm"], result.roughness, result.physical) == (10, 0, 0)
    assert (result.probability > result.probability_history[:, 0]).all()


def test_a_real_storm_is_not_a_forecast_and_ids_stay_text(real, tmp_path):
    storm = data.open_storms(real("storms/lagerquist_storm_example.nc")).assign_coords(
        storm=["=1+1"]
    )
    data.save_storms(storm, tmp_path / "storm.nc")
    sounding = ("--sounding", real("soundings/99050323f0.okc"))
    hookecho("predict", tmp_path / "storm.nc", "--out", tmp_path / "p.csv", *sounding)
    row = pd.read_csv(tmp_path / "p.csv").iloc[0]
    assert (row["storm"], row["sounding_used"]) == ("'=1+1", True)
    assert "not a forecast" in row["caveat"]


def test_train_writes_a_model_that_predict_uses(tmp_path):
    data.save_storms(any_fields.five_field_storms(), store := tmp_path / "small.nc")
    (recipe := tmp_path / "recipe.toml").write_text(
        "check_size = 5\n[architecture]\nradar_maps = [4]"
    )
    quick = ("--recipe", recipe, "--epochs", 1, "--epoch-size", 32)
    assert hookecho("train", store, "--out", tmp_path / "mine", *quick) == 0
    assert hookecho("predict", store, "--model", tmp_path / "mine", "--out", tmp_path / "p.nc") == 0
    assert (
        xr.load_dataarray(tmp_path / "p.nc").model_hash == core.load_model(tmp_path / "mine").hash
    )
    assert not list(tmp_path.glob("*.checkpoint"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("predict absent.nc --out p.csv", "absent.nc: there is no such file"),
        ("predict taken.csv --out p.csv", "taken.csv: is not a NetCDF file"),
        ("predict {} --out taken.csv", "taken.csv: already exists"),
        ("predict {} --out nowhere/p.csv", "there is no folder nowhere"),
        ("predict {} --out p.csv --model .", "has no spec.json"),
        ("predict {} --out p.csv --sounding taken.csv", "taken.csv: is not a sounding"),
        ("explain {} --out s.nc --storm nobody", "no storm 'nobody'"),
        ("optimize {} --out o.nc --target 90", "Must be from 0 to 1"),
        ("train {} --out m --recipe taken.csv", "taken.csv: is not valid TOML"),
        ("simulate --out s.txt", "end the name in .zarr or .nc"),
        ("simulate --out s.nc --count many", "--count"),
        ("predcit", "predcit"),
    ],
)
def test_a_mistake_is_one_line(store, tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "taken.csv").write_text("my work")
    assert hookecho(*arguments.format(store).split()) != 0
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert [path.read_text() for path in tmp_path.iterdir()] == ["my work"]


@pytest.mark.parametrize(
    ("arguments", "printed", "variable"),
    [
        ("evaluate --draws 20", "AUC: ", "pod_band"),
        (
            "composite --method grad-cam --cases best-nulls --count 3",
            "3 storms",
            "attribution_vorticity",
        ),
        (
            "composite --optimised 1 --cases best-nulls --count 1",
            "Unconstrained: 1 storm,",
            "pressure",
        ),
        (
            "sanity --check parameters --iterations 20 --cases best-nulls --count 4",
            "Inconclusive: 4 storms",
            "p_value",
        ),
        ("neurons --count 2", "tornado within the hour", "correlation"),
    ],
)
def test_the_papers_figures_are_commands(
    labelled, tmp_path, capsys, monkeypatch, arguments, printed, variable
):
    saved = []
    savefig = Figure.savefig

    def record(figure, *arguments, **options):
        saved.append(figure)
        savefig(figure, *arguments, **options)

    monkeypatch.setattr(Figure, "savefig", record)
    command, *options = arguments.split()
    assert (
        hookecho(
            command, *labelled, *options, "--out", tmp_path / "r.nc", "--figure", tmp_path / "f.pdf"
        )
        == 0
    )
    assert printed in capsys.readouterr().out
    assert variable in xr.load_dataset(tmp_path / "r.nc")
    assert (tmp_path / "f.pdf").read_bytes().startswith(b"%PDF")
    (figure,) = saved
    assert sum(axes.has_data() for axes in figure.axes) >= 3
