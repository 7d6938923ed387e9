import numpy as np
import pandas as pd
import pytest
import xarray as xr

from hookecho import core, data
from tests.data.tables.examples import GRID


@pytest.fixture
def gridded(tmp_path):
    """Rain falls when the cell just north-west of the target is low."""
    time = pd.date_range("2000-01-01 12:00", periods=600)
    coords = {
        "time": time,
        "lat": np.arange(50.0, 39, -1),
        "lon": np.r_[0:4, 352:360].astype(float),
    }
    z = xr.DataArray(np.random.default_rng(0).normal(size=(600, 11, 12)), coords, name="z")
    rain = (z.sel(lat=47, lon=356, drop=True) < -0.3).broadcast_like(z) * (3 / 86400)
    rain = rain.assign_coords(time=time.normalize()).assign_attrs(units="kg m-2 s-1")[5:]
    z[10] = np.nan
    z.to_netcdf(tmp_path / "z.nc")
    rain.rename("pr").to_netcdf(tmp_path / "rain.nc")
    (tmp_path / "study.toml").write_text(GRID)
    return tmp_path / "study.toml"


def test_a_grid_in_any_order_and_units_finds_its_driver(gridded):
    study = data.read_study(gridded)
    assert "5 input times with no partner, 1 with a gap in the inputs" in study.attrs["left_out"]
    original = study.carry_out(0)
    peak = original.description[original.description.argmax(...)]
    assert (peak.latitude, peak.longitude, peak.y, peak.x) == (47, -4, 1.5, -1.5)
    assert original.skill > 0.95


def test_changed_data_are_never_taken_for_the_old(gridded, tmp_path):
    first = core.run_study(data.read_study(gridded), tmp_path / "out", "here")
    (-xr.load_dataarray(tmp_path / "z.nc")).to_netcdf(tmp_path / "other.nc")
    (tmp_path / "other.nc").replace(tmp_path / "z.nc")
    assert core.run_study(data.read_study(gridded), tmp_path / "out", "here").key != first.key
    assert core.load_study(tmp_path / f"out/study-{first.key}.nc").key == first.key


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("wide = 6", "wide = 12", "a window leaves the 11 by 12 grid by 1 cells"),
        ("-2.5 }", '-2.5, station = "a" }', "target: it needs `latitude` and `longitude`"),
        ("draws = 1", "draws = 1\nshare = 0.001", "too few; raise `share`"),
        ("window", "windw", "windw: extra inputs"),
        ("45.5", "15", "outside the inputs' grid"),
        ("-2.5 }", '-2.5, units = "K" }', "no amount of rain"),
        ("-2.5 }", '-2.5, units = "mm" }', "0 wet"),
        ('"z.nc"', '"z.nc", variable = "t"', "set `variable` to one of z"),
    ],
)
def test_mistakes_are_refused_before_any_training(gridded, old, new, message):
    gridded.write_text(GRID.replace(old, new))
    with pytest.raises(core.HookechoError, match=rf"study\.toml: .*{message}"):
        data.read_study(gridded)


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("iberia", "rain/NCEP_TP.nc"),
        ("spain-station", "rain/z500_ei.nc"),
        ("amur", "river/amur_gauges.csv"),
    ],
)
def test_the_real_examples_beat_their_baselines(real, name, file):
    real(file)
    assert not data.read_study(name, epochs=3).carry_out(0).failed


def numbered_rain(study, step):
    """Rain on a grid of this step, whose amount on wet days tells its cell's place."""
    time = pd.date_range("2000-01-01", periods=600)
    latitude = xr.DataArray(np.arange(40, 50.01, step), dims="lat")
    longitude = xr.DataArray(np.arange(-8, 3.01, step), dims="lon")
    wet = xr.DataArray(np.arange(600) % 2, {"time": time})
    rain = (wet * (latitude * 10 + longitude / 10)).assign_coords(lat=latitude, lon=longitude)
    rain.rename("pr").assign_attrs(units="mm").to_netcdf(study.with_name("rain.nc"))


@pytest.mark.parametrize("window", [3, 4])
@pytest.mark.parametrize(
    ("step", "place", "patch", "expected"),
    [
        (1, (45.2, -2.8), 1, (45, -3)),
        (1, (44.8, -2.2), 1, (45, -2)),
        (1, (45.0, -3.0), 1, (45, -3)),
        (1, (44.8, -2.2), 2, (44.5, -2.5)),
        (1, (45.2, -2.8), 3, (45, -3)),
        (0.25, (45.2, -2.7), 1, (45, -3)),
    ],
)
def test_the_target_is_the_nearest_patch_whatever_the_window(
    gridded, window, step, place, patch, expected
):
    numbered_rain(gridded, step)
    target = {"file": "rain.nc", "latitude": place[0], "longitude": place[1], "patch": patch}
    study = data.read_study(gridded, window=window, wide=window + 2, target=target)
    weather = study.task.weather.data
    north = expected[0] + weather["dy"].values
    east = expected[1] + weather["dx"].values
    np.testing.assert_allclose(weather["rain"][1], north * 10 + east / 10)
    for member in study.members:
        fields = member.task.fields(np.array([0]))
        centre = fields["latitude"].mean(), fields["longitude"].mean()
        assert fields.shape[-2:] == (member.task.window,) * 2
        np.testing.assert_allclose(centre, member.place or place, atol=0.5)


def test_a_target_too_coarse_to_move_with_the_window_is_refused(gridded):
    numbered_rain(gridded, 2)
    with pytest.raises(core.HookechoError, match="too coarse"):
        data.read_study(gridded)
    assert len(data.read_study(gridded, shift=2).variants) == 10


def test_undeclared_fill_values_in_grids_are_gaps(gridded):
    for name, time, fill in (("z.nc", 20, -9999), ("rain.nc", 30, 1e20), ("rain.nc", 31, 9999)):
        values = xr.load_dataarray(gridded.with_name(name))
        values[time] = fill
        values.to_netcdf(gridded.with_name("new.nc"))
        gridded.with_name("new.nc").replace(gridded.with_name(name))
    left_out = data.read_study(gridded).attrs["left_out"]
    assert "2 with a gap in the inputs, 2 with a gap in the target" in left_out


def test_a_finished_rain_study_knows_its_places(gridded, tmp_path):
    core.run_study(data.read_study(gridded), tmp_path / "out", "here")
    study = core.load_study(tmp_path / "out")
    description = core.variant_masks(study)["description"]
    assert description["latitude"].values.tolist() == [44, 45, 46, 47]
    assert description["longitude"].values.tolist() == [-4, -3, -2, -1]
    assert (study.target_latitude, study.target_longitude, study.target_y) == (45.5, -2.5, 0)
    moved = study.sel(variant="NW")
    assert (moved["variant_latitude"], moved["variant_longitude"]) == (46.5, -3.5)


def test_a_river_in_mixed_units_read_at_any_hour_keeps_its_names_and_places(tmp_path):
    rng = np.random.default_rng(0)
    days = pd.date_range("1990-01-01", periods=1200)
    levels = pd.DataFrame(rng.integers(100, 900, (1200, 3)), days, ["Köln", "Wesel", "Rees"])
    saved = levels.set_axis(["Köln (m)", "Wesel (cm)", "Rees"], axis=1) / [100, 1, 1]
    saved.set_axis(days + pd.to_timedelta(rng.integers(6, 9, 1200), "h")).to_csv(tmp_path / "a.csv")
    (tmp_path / "b.csv").write_text(
        "id,lat,lon\nrees,51.8,6.4\nKöln,50.9,7\nWesel,51.6,6.6", "utf-8"
    )
    gauges = {"file": tmp_path / "a.csv", "positions": tmp_path / "b.csv", "target": "wesel"}
    planned = data.read_study("amur", gauges=gauges | {"units": "cm"}, draws=0)
    np.testing.assert_allclose(planned.task.levels, levels)
    assert planned.attrs["left_out"].startswith("6 of 1,200")
    core.run_study(planned, tmp_path / "out", "here")
    study = core.load_study(tmp_path / "out")
    description = core.variant_masks(study)["description"]
    assert description["name"].values.tolist() == ["Köln (m)", "Wesel (cm)", "Rees"]
    assert description["latitude"].values.tolist() == [50.9, 51.6, 51.8]
    assert (study.target_name, study.target_longitude) == ("Wesel (cm)", 6.6)
