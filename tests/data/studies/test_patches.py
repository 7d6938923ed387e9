"""Rain targets on projected, rotated, curved and finer grids."""

import numpy as np
import pandas as pd
import pyproj
import pytest
import xarray as xr

from hookecho import core, data
from hookecho.data.studies.grids import Place, cell_at, first_cell
from hookecho.data.studies.patches import RainGrid

DAYS = pd.date_range("2000-01-01", periods=200)
INPUTS = xr.DataArray(
    np.random.default_rng(0).normal(size=(200, 9, 9)),
    {"time": DAYS, "latitude": np.arange(36.0, 45), "longitude": np.arange(-7.0, 2)},
    name="z",
)
UTM = pyproj.CRS("EPSG:25830")
ROTATED = {
    "grid_mapping_name": "rotated_latitude_longitude",
    "grid_north_pole_latitude": 39.25,
    "grid_north_pole_longitude": -162.0,
}


def amount(latitude, longitude):
    """Its mean over a square is its value at the middle."""
    return 10 * (latitude - 30) + 3 * (longitude + 10)


def projected(mapping, x, y, names=("x", "y"), scale=1, units="m", with_degrees=False):
    to_degrees = pyproj.Transformer.from_crs(pyproj.CRS.from_cf(mapping), 4326, always_xy=True)
    longitude, latitude = to_degrees.transform(*np.meshgrid(x, y))
    dims = names[::-1]
    rain = np.broadcast_to(amount(latitude, longitude), (2, *latitude.shape))
    file = xr.Dataset({"pr": (("time", *dims), rain, {"units": "mm"})}, {"time": DAYS[:2]})
    if with_degrees:
        return file.assign(lat=(dims, latitude), lon=(dims, longitude % 360))
    file["pr"].attrs["grid_mapping"] = "crs"
    axes = {k: (k, v / scale, {"units": units}) for k, v in zip(names, (x, y), strict=True)}
    return file.assign(crs=((), 0, mapping)).assign_coords(axes)


EAST = np.arange(3e5, 8e5, 1e4)
NORTH = np.arange(47e5, 42e5, -1e4)
PARAMETERS = {key: value for key, value in UTM.to_cf().items() if key != "crs_wkt"}
FILES = {
    "UTM": lambda: projected(UTM.to_cf(), EAST, NORTH, ("easting", "northing")),
    "CF parameters, in km": lambda: projected(PARAMETERS, EAST, NORTH, scale=1000, units="km"),
    "metres called lat": lambda: projected(UTM.to_cf(), EAST, NORTH, ("lon", "lat")),
    "x before y": lambda: projected(UTM.to_cf(), EAST, NORTH).transpose("x", "time", "y"),
    "2-D degrees": lambda: projected(UTM.to_cf(), EAST, NORTH, ("i", "j"), with_degrees=True),
    "rotated pole": lambda: projected(
        ROTATED, np.arange(-20, -12, 0.11), np.arange(-12, -4, 0.11), ("rlon", "rlat"), 1, "degrees"
    ),
}


@pytest.mark.parametrize("kind", FILES)
def test_the_patch_is_found_and_averaged_on_any_grid(tmp_path, kind):
    FILES[kind]().to_netcdf(tmp_path / "rain.nc")
    rain = RainGrid(tmp_path / "rain.nc", "", INPUTS)
    first = first_cell(cell_at(INPUTS, Place(40.4, -2.7)), 2)
    np.testing.assert_allclose(rain.mean(first, 2), amount(40.5, -2.5), atol=0.1)


@pytest.fixture
def island(tmp_path):
    """Rain is known only on an island, which lies between the points of the inputs' grid."""
    coords = {"time": DAYS, "lat": np.arange(39.05, 42, 0.1), "lon": np.arange(-4.95, -1, 0.1)}
    rain = xr.DataArray(np.nan, coords, list(coords), name="pr", attrs={"units": "mm"})
    rain.loc[:, 40.1:40.4, -2.9:-2.8] = 2 * (np.arange(200) % 2)[:, None, None]
    rain.loc[:, 40.1:40.4, -2.8:-2.6] = 5 * (np.arange(200) % 2)[:, None, None]
    rain.to_netcdf(tmp_path / "rain.nc")
    INPUTS.to_netcdf(tmp_path / "z.nc")

    def read(**place):
        target = {"file": tmp_path / "rain.nc", "latitude": 40.3, "longitude": -2.7} | place
        inputs = [{"file": tmp_path / "z.nc"}]
        return data.read_study("iberia", inputs=inputs, target=target, draws=0, wide=0)

    return read


def test_the_sea_is_left_out_and_so_are_variants_without_land(island):
    study = island()
    weather = study.task.weather.data
    assert weather["site"].values.tolist() == ["target", "W", "SW", "S"]
    np.testing.assert_allclose(weather["rain"][:2], [[0] * 4, [4] * 4])
    assert "location variants NW, N, NE, E, SE" in study.attrs["left_out"]


def test_a_target_at_sea_is_not_blamed_on_its_units(island):
    with pytest.raises(core.HookechoError, match=r"no rain values .* as at sea"):
        island(latitude=41.6)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda file: file.drop_vars("crs"), "neither latitude and longitude nor a `grid_mapping`"),
        (lambda file: file.assign(crs=0), "no known projection"),
        (lambda file: file.drop_vars("easting"), "no coordinate `x`"),
    ],
)
def test_a_grid_that_cant_be_placed_is_refused(tmp_path, change, message):
    change(FILES["UTM"]()).to_netcdf(tmp_path / "rain.nc")
    with pytest.raises(core.HookechoError, match=message):
        RainGrid(tmp_path / "rain.nc", "", INPUTS)
