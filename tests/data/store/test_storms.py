import numpy as np
import pytest
import xarray as xr

from hookecho import core, data


@pytest.fixture
def storms():
    return data.simulate_storms(600, seed=1, size=(4, 6), heights=[1000, 2000])


@pytest.mark.parametrize("name", ["storms.zarr", "storms.nc"])
def test_a_store_round_trips_lazily(storms, tmp_path, name):
    storms["reflectivity"] = storms.reflectivity.where(storms.x > -3000)
    storms["time"] = storms.time.where(storms.label == 0)
    data.save_storms(storms, tmp_path / name)
    opened = data.open_storms(tmp_path / name)
    assert not opened.vorticity.variable._in_memory
    xr.testing.assert_identical(opened, storms)
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_nothing_is_replaced_unasked_or_left_by_a_failure(storms, tmp_path):
    path = tmp_path / "storms.zarr"
    data.save_storms(storms.isel(storm=[0]), path)
    with pytest.raises(core.HookechoError, match="--overwrite"):
        data.save_storms(storms, path)

    def interrupt(done, total):
        if done > 300:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        data.save_storms(storms, path, overwrite=True, progress=interrupt)
    assert (data.open_storms(path).sizes["storm"], list(tmp_path.iterdir())) == (1, [path])
    (tmp_path / "notes.zarr").mkdir()
    (tmp_path / "notes.zarr/thesis.txt").touch()
    with pytest.raises(core.HookechoError, match="folder of other things"):
        data.save_storms(storms, tmp_path / "notes.zarr", overwrite=True)


def test_a_netcdf_store_can_be_opened_again_and_again_while_it_is_open(storms, tmp_path):
    """With the netCDF C library as the reader, this crashes the interpreter."""
    storms = storms.isel(storm=slice(3))
    data.save_storms(storms, tmp_path / "storms.nc")
    held = data.open_storms(tmp_path / "storms.nc")
    for _ in range(4):
        data.open_storms(tmp_path / "storms.nc").close()
        xr.load_dataset(tmp_path / "storms.nc")
    xr.testing.assert_equal(held, storms)


def test_a_users_own_layout_is_put_in_order(storms, tmp_path):
    storms = storms.isel(storm=slice(5))
    own = storms[["reflectivity"]].isel(y=slice(None, None, -1)).transpose("x", ...).drop_attrs()
    own.to_netcdf(tmp_path / "own.nc")
    opened = data.open_storms(tmp_path / "own.nc")
    xr.testing.assert_equal(opened.reflectivity, storms.reflectivity)
    assert (opened.label == -1).all()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda s: s.assign_attrs(format_version=2), "later hookecho"),
        (lambda s: s.assign(pressure=s.pressure.assign_attrs(units="hPa")), "convert it to Pa"),
        (lambda s: s.assign_coords(height=s.height.assign_attrs(units="km")), "convert it to m"),
        (lambda s: s.assign(vorticity=1000 * s.vorticity).drop_attrs(), "can't be in 1/s"),
        (lambda s: s.assign(relative_humidity=100 * s.relative_humidity).drop_attrs(), "fractions"),
        (lambda s: s.assign(pressure=s.pressure / 100).drop_attrs(), "can't be in Pa"),
        (lambda s: s[["reflectivity"]].where(s.height < 2000, -4321), "as NaN"),
        (lambda s: s.assign_coords(height=s.height / 1000).drop_attrs(), "aren't in metres"),
        (lambda s: s.assign(vorticity=s.vorticity.astype(str)), "other than numbers"),
        (lambda s: s.assign(label=s.label + 2), "has the label 2"),
        (lambda s: s.isel(storm=[0, 0]), "twice"),
        (lambda s: s[["label"]], "holds no storms"),
    ],
)
def test_a_bad_store_is_refused_with_its_name(storms, tmp_path, spoil, message):
    spoil(storms.isel(storm=slice(3))).to_netcdf(tmp_path / "bad.nc")
    with pytest.raises(core.HookechoError, match=rf"bad\.nc: .*{message}"):
        data.open_storms(tmp_path / "bad.nc")


def test_the_papers_layout_is_read_by_name(real):
    """Each value in this file is its own flat index in (storm, row, column, height, field)."""
    storms = data.open_storms(real("storms/gg_example_file.nc"))
    top_row = storms.vorticity.isel(storm=1, y=-1, x=2).sel(height=4000)
    assert top_row == np.ravel_multi_index((1, 0, 2, 3, 2), (3, 4, 6, 12, 4))
    assert storms.u_wind[2, 5] == np.ravel_multi_index((2, 5, 5), (3, 49, 7))
    assert storms.label.values.tolist() == [1, 0, -1]
    assert storms.time[1] == np.datetime64("2011-04-27T21:05")


def test_the_real_storms_hook_curls_down_at_the_left(real):
    low = data.open_storms(real("storms/lagerquist_storm_example.nc")).reflectivity[0, 0]

    def at(x, y):
        return low.sel(x=x * 1000, y=y * 1000, method="nearest")

    assert at(-13, 2) > 40 > 30 > at(-10, -2)
    assert at(-9, 6) > 55
