from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from hookecho import core, data
from hookecho.data.soundings.read import parse_sounding

HEIGHT = np.arange(0.0, 9001, 500)
HPA = 1013.25 * (1 - HEIGHT / 44_330.8) ** 5.25588  # the standard atmosphere
KELVIN = 288.15 - 0.0065 * HEIGHT
LAUNCH = pd.Timestamp("2017-07-11 22:50")


def sonde(**variables):
    """Saturated air, in a west wind of 10 m/s. Each variable is (values, units[, standard name])."""
    file = xr.Dataset(coords={"time": LAUNCH + pd.to_timedelta(HEIGHT / 5, unit="s")})
    for name, (values, *words) in variables.items():
        attrs = dict(zip(("units", "standard_name"), words, strict=False))
        file[name] = ("time", values + 0 * HEIGHT, attrs)
    return file


def aspen(stopped=10):
    """A dropsonde has its last record first, and winds on records that have no pressure."""
    file = sonde(
        pres=(HPA, "hPa"),
        tdry=(KELVIN - 273.15, "degC"),
        dp=(KELVIN - 273.15, "degC"),
        mr=(5, "gram/kg"),
        alt=(HEIGHT, "meters"),
        u_wind=(10, "m/s"),
        v_wind=(0, "m/s"),
        gpsalt=(HEIGHT + stopped, "meters"),
        lat=(27, "degree"),
        lon=(-90, "degree"),
    )
    windy = np.arange(len(HEIGHT)) % 2 == 1
    file["u_wind"][2:-1:2] = -999
    file["pres"][windy] = -999
    return file.assign_coords(time=file["time"].values[::-1])


def gruan():
    return sonde(
        press=(HPA, "hPa"),
        temp=(KELVIN, "K"),
        rh=(1, "1"),
        geopot=(HEIGHT + 490, "m"),
        wdir=(270, "degree"),
        wspeed=(10, "m s-1"),
        u_wspeed=(0.3, "m s-1", "wind_speed standard_error"),
    )


def by_standard_names():
    return sonde(
        a=(HPA * 100, "Pa", "air_pressure"),
        b=(KELVIN, "K", "air_temperature"),
        c=(KELVIN, "K", "dew_point_temperature"),
        d=(270, "degree", "wind_from_direction"),
        e=(19.4384, "knots", "wind_speed"),
    )


@pytest.mark.parametrize("make", [aspen, gruan, by_standard_names])
def test_sondes(tmp_path, make):
    make().to_netcdf(tmp_path / "sonde.nc")
    profile = data.read_sounding(tmp_path / "sonde.nc", "2017-07-12T00:00")
    assert profile.time == "2017-07-11 22:50Z"
    np.testing.assert_allclose(profile.pressure, HPA * 100, rtol=1e-3)
    np.testing.assert_allclose(profile.height, HEIGHT, rtol=0.01)
    for name, expected in {"temperature": KELVIN, "dewpoint": KELVIN, "u_wind": 10}.items():
        np.testing.assert_allclose(profile[name], expected, atol=0.01)
    dropped = parse_sounding((tmp_path / "sonde.nc").read_bytes(), "sonde.nc")
    xr.testing.assert_identical(dropped, profile)


def test_a_real_arm_sonde():
    """Py-ART ships the lowest 5 km of a launch from the Southern Great Plains."""
    path = Path(find_spec("pyart").origin).parent / "testing/data/example_arm_sonde.cdf"
    profile = data.read_sounding(path)
    assert profile.source.endswith("(sgp 2011-05-20 08:28Z)")
    surface = profile.isel(level=0).to_pandas().tolist()
    assert surface == pytest.approx([96_950, 0, 291.64, 289.98, 2.868, 4.096], abs=0.001)
    assert profile.height[-1] == pytest.approx(5528.7 - 315)


def test_one_of_a_campaigns_launches_is_chosen(tmp_path):
    first = gruan().drop_vars("time").rename(time="level")
    second = first.assign(wspeed=first["wspeed"].copy(data=first["wspeed"] + 5))
    launches = ("sounding", [LAUNCH, LAUNCH + pd.Timedelta(hours=12)])
    both = xr.concat([first, second], "sounding").assign(launch_time=launches)
    both.to_netcdf(tmp_path / "campaign.nc")
    profile = data.read_sounding(tmp_path / "campaign.nc", "2017-07-12T12:00")
    np.testing.assert_allclose(profile.u_wind, 15)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: gruan().drop_vars("temp"), "is NetCDF with no profile of temperature"),
        (lambda: aspen(stopped=2000), "is a dropsonde that stopped 2.0 km above the ground"),
        (lambda: gruan().drop_attrs(), "'press' has no units"),
        (lambda: sonde(p=(HPA, "hPa"), t=(KELVIN, "degC")), "record 0: a temperature of 561"),
        (lambda: sonde(p=(843 + HPA / 1e3, "hPa"), t=(290, "K")), "never leaves 844 hPa"),
        (lambda: xr.Dataset({"fixed_angle": ("sweep", [0.5])}), "is a radar file"),
        (lambda: xr.Dataset(attrs={"Conventions": "ODIM_H5/V2_2"}), "is a radar file"),
        (lambda: xr.Dataset({"label": ("storm", [0])}), "holds storms"),
    ],
)
def test_other_netcdf_is_refused_for_its_true_cause(tmp_path, make, message):
    make().to_netcdf(tmp_path / "a.nc")
    with pytest.raises(core.HookechoError, match=rf"a\.nc: {message}"):
        data.read_sounding(tmp_path / "a.nc")
    with pytest.raises(core.HookechoError, match=rf"a\.nc: {message}"):
        data.import_radar("unread", sounding=tmp_path / "a.nc")


def test_a_store_is_not_a_sounding(tmp_path):
    store = xr.Dataset({"label": ("storm", [0])})
    store.to_zarr(tmp_path / "storms.zarr", consolidated=False)
    with pytest.raises(core.HookechoError, match="holds storms"):
        data.read_sounding(tmp_path / "storms.zarr")
