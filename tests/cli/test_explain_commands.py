import matplotlib
import numpy as np
import pytest
import xarray as xr

from hookecho import core, data
from hookecho.cli import main
from tests import any_fields


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A small model, and 140 storms whose last 8 are unobserved and 3 others lack a sounding."""
    folder = tmp_path_factory.mktemp("explain")
    any_fields.five_field_model().save(folder / "model")
    storms = any_fields.five_field_storms().isel(storm=slice(140)).copy(deep=True)
    storms["zdr"][132:] = np.nan
    storms["u_wind"][[0, 129, 130]] = np.nan
    data.save_storms(storms, folder / "storms.nc")
    return folder


def run(folder, arguments, *more):
    command, *options = arguments.split()
    words = [command, folder / "storms.nc", "--model", folder / "model", *options, *more]
    return main(list(map(str, words)))


@pytest.mark.parametrize("arguments", ["explain", "optimize --steps 1"])
def test_what_the_forecasts_rest_on_is_counted_over_all_blocks(folder, tmp_path, capsys, arguments):
    assert run(folder, arguments, "--out", tmp_path / "r.nc") == 0
    said = capsys.readouterr().err
    result = xr.load_dataset(tmp_path / "r.nc")
    assert "3 of 132 forecasts are from radar alone" in result.caveat
    assert result.caveat in said
    assert "8 of them" in said
    assert "nan" not in said
    assert result.probability.isnull().values.tolist() == [False] * 132 + [True] * 8


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("explain --baseline mean", "saliency takes no baseline"),
        ("explain --storm {unobserved}", "storm's zdr was observed"),
        ("optimize --storm {unobserved}", "storm's zdr was observed"),
        ("optimize --noise-seed 3", "choose that seed"),
        ("optimize --steps 1000000000", "--steps"),
        ("composite --optimised 0 --method lrp", "draws no maps"),
        ("composite --deletion --method lrp", "compares all the methods"),
        ("sanity --check edge --layer dense", "edge check takes no layer"),
        ("sanity --iterations 10000000000", "--iterations"),
        ("sanity --seed -1", "--seed"),
    ],
)
def test_a_mistake_is_one_line_and_writes_nothing(folder, tmp_path, capsys, arguments, message):
    unobserved = data.open_storms(folder / "storms.nc").storm.values[-1]
    assert run(folder, arguments.format(unobserved=unobserved), "--out", tmp_path / "r.nc") != 0
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not list(tmp_path.iterdir())


def test_sanity_and_composite_are_the_api(folder, tmp_path, capsys):
    model = any_fields.five_field_model()
    storms = data.open_storms(folder / "storms.nc").isel(storm=slice(1, 7))
    chosen = [word for name in storms.storm.values for word in ("--storm", name)]
    assert run(folder, "sanity --seed 4", *chosen, "--out", tmp_path / "s.nc") == 0
    expected = core.sanity_check(model, storms, "untrained", seed=4)
    assert capsys.readouterr().out.strip() == expected.verdict
    np.testing.assert_allclose(xr.load_dataset(tmp_path / "s.nc").distance, expected.distance)
    assert run(folder, "composite --preset as-published", *chosen, "--out", tmp_path / "c.nc") == 0
    np.testing.assert_allclose(
        xr.load_dataset(tmp_path / "c.nc").zdr[0], core.pmm(storms.zdr), rtol=1e-6
    )


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("explain --method lrp", "Relevance (LRP)"),
        ("optimize --steps 2 --seed zeros", "Difference"),
        ("sanity", "One of 19 untrained copies"),
        ("sanity --check edge --iterations 9", "Edge detector"),
        ("composite", "Storms: 1 storm"),
    ],
)
def test_a_figure_of_other_fields_names_them(tmp_path, arguments, words):
    any_fields.image_model().save(tmp_path / "model")
    data.save_storms(any_fields.image_storms(1), tmp_path / "storms.nc")
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        assert run(tmp_path, arguments, "--figure", tmp_path / "f.svg") == 0
    drawn = (tmp_path / "f.svg").read_text("utf-8")
    assert words in drawn
    assert "Liquid water" in drawn


def test_a_result_must_go_somewhere_and_fit_its_figure(folder, tmp_path, capsys):
    assert run(folder, "explain") != 0
    assert "--out" in capsys.readouterr().err
    assert run(folder, "optimize", "--figure", tmp_path / "f.png", "--out", tmp_path / "o.nc") != 0
    assert "has room for" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
