import os

import numpy as np
import pandas as pd
import pyproj
import pytest
import xarray as xr

from hookecho import core, data
from hookecho.core.weather.thermo import saturation_pressure
from hookecho.data.radar.environment import ModelSoundings, open_environment
from hookecho.data.soundings.grib import crash_guard
from hookecho.data.soundings.gridded import open_model_output
from hookecho.data.soundings.kinds import is_model_output
from tests.data.radar.helpers import START, write_gridrad

HPA = np.arange(1000.0, 99, -50)
HEIGHT = 44_330.8 * (1 - (HPA / 1013.25) ** 0.190263)  # the standard atmosphere
COLUMN = {"t": 288.15 - 0.0065 * HEIGHT, "gh": HEIGHT, "r": 50 + 0 * HPA, "u": 10 + 0 * HPA}
COLUMN["v"] = 0 * HPA
LAMBERT = {"proj": "lcc", "lat_0": 25, "lat_1": 25, "lat_2": 25, "lon_0": -95, "R": 6_371_229}


def write_era5(path, hours):
    """Eastward wind that tells the hour, and northward wind that tells the longitude."""
    axes = {
        "valid_time": START + pd.to_timedelta(hours, unit="h"),
        "pressure_level": ("pressure_level", HPA, {"units": "hPa"}),
        "latitude": np.arange(28, 25.9, -0.25),
        "longitude": np.arange(269, 271.1, 0.25),
    }
    grid = xr.Dataset({k: ("pressure_level", v) for k, v in COLUMN.items()}, axes)
    grid = grid.assign(u=xr.DataArray(hours, dims="valid_time"), v=grid["longitude"] - 270)
    grid = grid.assign(z=grid["gh"] * 9.80665).drop_vars("gh")
    (grid,) = xr.broadcast(grid)
    grid["z"].attrs["units"], grid["r"].attrs["units"] = "m**2 s**-2", "%"
    grid.to_netcdf(path)
    return path


def test_the_column_is_where_and_when_the_storm_will_be_in_30_minutes(tmp_path):
    files = [write_era5(tmp_path / "a.nc", [-1, 0]), write_era5(tmp_path / "b.nc", [0.6, 2])]
    storm = data.import_radar(write_gridrad(tmp_path / "g.nc"), sounding=files, motion="270/54")
    np.testing.assert_allclose(storm["u_wind"], 0.6, rtol=1e-5)
    np.testing.assert_allclose(storm["v_wind"], 0.5, rtol=1e-5)  # 50 km east
    np.testing.assert_allclose(storm["relative_humidity"].sel(level=1000), 0.5, atol=0.005)
    np.testing.assert_allclose(
        storm["pressure"].sel(level=[0, 5000]), [[101_325, 54_020]], rtol=1e-3
    )
    assert "sounding_source" not in storm.attrs


def test_output_for_another_day_is_refused(tmp_path):
    stale = write_era5(tmp_path / "a.nc", [24])
    with pytest.raises(core.HookechoError, match=r"a\.nc: .*covers none.*2011-04-27 20:00Z"):
        data.import_radar(write_gridrad(tmp_path / "g.nc"), sounding=stale, motion="270/20")


def test_output_without_a_field_names_it(tmp_path):
    xr.load_dataset(write_era5(tmp_path / "a.nc", [0])).drop_vars("r").to_netcdf(tmp_path / "b.nc")
    with pytest.raises(core.HookechoError, match=r"b\.nc: has no humidity"):
        data.import_radar("unread", sounding=tmp_path / "b.nc")


def column(path, latitude=27.0, longitude=-90.0):
    with open_model_output(path) as model:
        ((_, profile),) = model.profiles(START, *np.array([[latitude], [longitude], [0]]))
    return profile


@pytest.fixture(scope="module")
def era5(tmp_path_factory):
    return xr.load_dataset(write_era5(tmp_path_factory.mktemp("era5") / "era5.nc", [0, 1]))


def in_second_version(grid):
    return xr.concat([grid.where(False), grid], "expver")


@pytest.mark.parametrize(
    "cut",
    [
        lambda grid: grid.sel(latitude=27, longitude=270),
        lambda grid: grid.sel(latitude=[27], longitude=[270]),
        lambda grid: grid.sel(longitude=270).isel(valid_time=0),
        lambda grid: grid.transpose(*reversed(list(grid.dims))),
        in_second_version,
    ],
    ids=["point", "one cell", "line", "transposed", "expver"],
)
def test_a_grid_gives_the_same_column_however_it_is_cut(tmp_path, era5, cut):
    era5.to_netcdf(tmp_path / "whole.nc")
    cut(era5).to_netcdf(tmp_path / "cut.nc")
    assert is_model_output(tmp_path / "cut.nc")
    xr.testing.assert_equal(column(tmp_path / "cut.nc"), column(tmp_path / "whole.nc"))


def test_one_point_is_a_sounding_and_a_grid_is_not(tmp_path, era5):
    era5.to_netcdf(tmp_path / "whole.nc")
    era5.sel(latitude=27, longitude=270).to_netcdf(tmp_path / "point.nc")
    profile = data.read_sounding(tmp_path / "point.nc", "2011-04-27T20:00")
    xr.testing.assert_equal(profile, column(tmp_path / "whole.nc"))
    with pytest.raises(core.HookechoError, match=r"whole\.nc: is a grid of model output"):
        data.read_sounding(tmp_path / "whole.nc")


def ice_over_water(t):
    """The ratio of the saturation pressures, by Murphy and Koop (2005)."""
    ice = 9.550426 - 5723.265 / t + 3.53068 * np.log(t) - 0.00728332 * t
    water = 54.842763 - 6763.22 / t - 4.21 * np.log(t) + 0.000367 * t
    bend = 53.878 - 1331.22 / t - 9.44523 * np.log(t) + 0.014025 * t
    return np.exp(ice - water - np.tanh(0.0415 * (t - 218.8)) * bend)


@pytest.mark.parametrize(
    ("centre", "liquid"),
    [
        (None, lambda t: np.clip((t - 250.16) / 23, 0, 1) ** 2),
        ("kwbc", lambda t: np.clip((t - 253.16) / 20, 0, 1)),
        ("edzw", np.ones_like),
    ],
    ids=["ERA5", "GFS", "ICON"],
)
def test_humidity_over_ice_is_turned_into_humidity_over_water(tmp_path, era5, centre, liquid):
    era5.assign_attrs({"GRIB_centre": centre} if centre else {}).to_netcdf(tmp_path / "a.nc")
    profile = column(tmp_path / "a.nc").isel(level=slice(15))
    t = profile["temperature"].values
    found = saturation_pressure(profile["dewpoint"].values) / saturation_pressure(t)
    assert t.min() < 240
    expected = 0.5 * (liquid(t) + (1 - liquid(t)) * ice_over_water(t))
    np.testing.assert_allclose(found, expected, atol=0.003)


def test_the_surface_has_the_models_own_dewpoint(tmp_path, era5):
    ground = xr.zeros_like(era5["t"].isel(pressure_level=0, drop=True))
    era5.assign(t2m=ground + 290, d2m=ground + 287).to_netcdf(tmp_path / "a.nc")
    surface = column(tmp_path / "a.nc").isel(level=0)
    assert (surface["temperature"], surface["dewpoint"]) == (290, 287)


@pytest.mark.parametrize(
    ("name", "unit", "message"),
    [("r", "", "humidity of .*% is impossible"), ("u", "furlongs", "'u' is in 'furlongs'")],
)
def test_wrong_units_are_refused(tmp_path, era5, name, unit, message):
    era5.assign({name: era5[name].assign_attrs(units=unit)}).to_netcdf(tmp_path / "a.nc")
    with pytest.raises(core.HookechoError, match=message):
        column(tmp_path / "a.nc")


def test_index_files_are_passed_over_and_a_time_is_refused(tmp_path, era5):
    era5.to_netcdf(tmp_path / "a.nc")
    for name in ("a.grib2.5b7b6.idx", "a.inv"):
        (tmp_path / name).write_text("1:0:d=2011042720:HGT:1000 mb:anl:")
    files = sorted(tmp_path.iterdir())
    assert isinstance(open_environment(files, None), ModelSoundings)
    with pytest.raises(core.HookechoError, match="is only an index"):
        open_environment([tmp_path / "a.inv"], None)
    with pytest.raises(core.HookechoError, match="leave out --sounding-time"):
        open_environment(files, "2011-04-27T20:00")


def test_a_real_gfs_column_starts_at_the_ground(real):
    with open_model_output(real("grids/GFS_test.nc")) as model:
        places = np.array([(-35, 150, 0), (39.9, -104.8, 1600), (30, -90, 0)]).T
        profiles = dict(model.profiles(model.times[0], *places))
    assert list(profiles) == [1, 2]
    profile = profiles[1]
    with xr.open_dataset(real("grids/GFS_test.nc")) as file:
        cell = file.sel(lat=40, lon=255, isobaric3=50_000).squeeze().load()
    level = profile.swap_dims(level="pressure").sel(pressure=50_000)
    assert level["temperature"] == pytest.approx(cell["Temperature_isobaric"])
    assert level["u_wind"] == pytest.approx(cell["u-component_of_wind_isobaric"])
    assert abs(level["height"] + 1600 - cell["Geopotential_height_isobaric"]) < 0.1
    assert profile["temperature"][0] == pytest.approx(cell["Temperature_height_above_ground"])
    assert 81_000 < profile["pressure"][0] < 85_000


def write_rap_grib(path):
    import eccodes

    grid = {"gridDefinitionTemplateNumber": 30, "shapeOfTheEarth": 6, "Nx": 9, "Ny": 9}
    grid |= {"latitudeOfFirstGridPointInDegrees": 39.5, "longitudeOfFirstGridPointInDegrees": 284.2}
    grid |= {"LaDInDegrees": 25, "Latin1InDegrees": 25, "Latin2InDegrees": 25, "LoVInDegrees": 265}
    grid |= {"DxInMetres": 13_545, "DyInMetres": 13_545, "jScansPositively": 1}
    grid |= {"resolutionAndComponentFlags": 8, "dataDate": 20110427, "dataTime": 2000}
    with path.open("wb") as file:
        for name, profile in COLUMN.items():
            for level, value in zip(HPA, profile, strict=True):
                message = eccodes.codes_grib_new_from_samples("regular_ll_pl_grib2")
                for key, setting in (grid | {"shortName": name, "level": int(level)}).items():
                    eccodes.codes_set(message, key, setting)
                eccodes.codes_set_values(message, np.full(81, value))
                eccodes.codes_write(message, file)
                eccodes.codes_release(message)


def write_rap_netcdf(path):
    names = {"t": "Temperature", "gh": "Geopotential_height", "r": "Relative_humidity"}
    names |= {"u": "u-component_of_wind", "v": "v-component_of_wind"}
    x, y = np.divide(pyproj.Proj(**LAMBERT)(-75, 40), 1000)
    axes = {"time": [START], "isobaric": ("isobaric", HPA * 100, {"units": "Pa"})}
    axes |= {
        n: (n, at + 13.545 * np.arange(-4, 5), {"units": "km"}) for n, at in (("y", y), ("x", x))
    }
    grid = xr.Dataset(coords=axes).assign(lambert=((), 0, pyproj.CRS(LAMBERT).to_cf()))
    for name, profile in COLUMN.items():
        values = np.broadcast_to(profile[:, None, None], (1, len(HPA), 9, 9))
        attrs = {"grid_mapping": "lambert", "units": "%" if name == "r" else ""}
        grid[f"{names[name]}_isobaric"] = (tuple(axes), values, attrs)
    grid.to_netcdf(path)


@pytest.mark.parametrize("write", [write_rap_grib, write_rap_netcdf])
def test_rap_winds_are_turned_from_the_grid_to_the_compass(tmp_path, write):
    if write is write_rap_grib:
        pytest.importorskip("cfgrib")
    write(tmp_path / "rap")
    profile = column(tmp_path / "rap", 40, -75)
    relative = saturation_pressure(profile["dewpoint"]) / saturation_pressure(
        profile["temperature"]
    )
    np.testing.assert_allclose(relative, 0.5, atol=0.001)  # RAP's is over water already.
    turn = np.sin(np.radians(25)) * np.radians(-75 + 95)  # the convergence of a tangent cone
    np.testing.assert_allclose(profile["u_wind"], 10 * np.cos(turn), atol=0.02)
    np.testing.assert_allclose(profile["v_wind"], -10 * np.sin(turn), atol=0.02)
    np.testing.assert_allclose(
        profile["temperature"], 288.15 - 0.0065 * profile["height"], atol=0.01
    )
    assert list(tmp_path.iterdir()) == [tmp_path / "rap"]


def test_an_unfinished_grib_download_is_refused_unread(tmp_path):
    pytest.importorskip("cfgrib")
    write_rap_grib(path := tmp_path / "rap")
    os.truncate(path, 200_000)
    with pytest.raises(core.HookechoError, match="cut short"), open_model_output(path):
        pass


def test_a_crash_while_decoding_grib_is_one_line(tmp_path):
    (path := tmp_path / "rap.grib2").write_bytes(b"GRIB")
    with crash_guard() as run, pytest.raises(core.HookechoError, match=r"rap\.grib2: .*damaged"):
        run(lambda _: os._exit(134), path)
