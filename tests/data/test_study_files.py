import numpy as np
import pandas as pd
import pytest
import xarray as xr

from hookecho import core, data
from hookecho.data.tables.stations import read_positions, read_series

GRID = """
task = "rain"
model = "logistic"
window = 4
wide = 6
shift = 1
draws = 1
inputs = [{ file = "z.nc" }]
target = { file = "rain.nc", latitude = 45.5, longitude = -2.5 }
"""
GAUGES = "date,a,b\n1990-01-30,1.5,200\n1990-01-31,,210\n1990-02-01,-3,-9999\n"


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
    "text",
    [
        GAUGES,
        "Levels, in cm\n\n" + GAUGES.replace(",", ";").replace(".", ",") + "\n;;\nTotal;1;2",
        GAUGES.replace("1990-01-30", "30/01/1990")
        .replace("1990-01-31", "31/01/1990")
        .replace("1990-02-01", "01/02/1990"),
        GAUGES + "1990-01-30,1.5,200",
        "a,b,date\n1.5,200,1990-01-30\n,210,1990-01-31\n-3,-9999,1990-02-01\nTotal,1,",
        ",date,a,b\n0,1990-01-30,1.5,200\n1,1990-01-31,,210\n2,1990-02-01,-3,-9999\n",
    ],
)
def test_a_table_of_gauges_however_it_is_saved(tmp_path, text):
    (tmp_path / "gauges.csv").write_text(text)
    table = read_series(tmp_path / "gauges.csv")
    assert (table.index.day.tolist(), table.columns.tolist()) == ([30, 31, 1], ["a", "b"])
    np.testing.assert_array_equal(table, [[1.5, 200], [np.nan, 210], [-3, np.nan]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("date,a\n01/02/1990,1\n01/03/1990,2", "2: the date '01/02/1990' may be day first"),
        (GAUGES + "1990-01-30,2,2", "line 5: the date '1990-01-30' comes twice"),
        ("date;a\n1990-01-01;998\n1990-01-02;1.004", "thousands or decimals"),
    ],
)
def test_an_ambiguous_table_names_the_cause(tmp_path, text, message):
    (tmp_path / "gauges.csv").write_text(text)
    with pytest.raises(core.HookechoError, match=message):
        read_series(tmp_path / "gauges.csv")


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


def test_remarks_are_no_station_and_positions_come_in_any_order(tmp_path):
    (tmp_path / "levels.csv").write_text("date,a,Remarks\n1990-01-30,4,checked\n1990-01-31,5,")
    assert read_series(tmp_path / "levels.csv").to_dict("list") == {"a": [4, 5]}
    (tmp_path / "places.csv").write_text("lon,lat,river,gauge\n124,53.5,Amur,g1")
    assert read_positions(tmp_path / "places.csv").loc["g1"].tolist() == [53.5, 124]
