import metpy.calc as mpcalc
import numpy as np
import pytest
import xarray as xr
from metpy.units import units

from hookecho import core, data


@pytest.mark.parametrize(
    "name", ["clipped", "quantised", "ranks", "single", "smooth", "sounding", "tiny"]
)
@pytest.mark.parametrize("percentile", [99, 100, 90])
def test_pmm_is_the_authors(oracle, name, percentile):
    file = np.load(oracle(f"pmm_{name}.npz"))
    values, tied, expected = file["input"], file["mean_is_tied"], file[f"pmm_{percentile}"]
    dims = ["storm", *"abc"[: values.ndim - 2], "field"]
    found = core.pmm(xr.DataArray(values, dims=dims), max_percentile=percentile).values
    np.testing.assert_allclose(found[~tied], expected[~tied], atol=1e-10)
    for field in range(values.shape[-1]):
        means = values[..., field].mean(axis=0)
        for mean in np.unique(means[tied[..., field]]):
            group = means == mean
            assert found[..., field][group] == pytest.approx(expected[..., field][group].mean())


def test_pmm_ignores_nan():
    values = xr.DataArray([[1, np.nan, 7, np.nan], [3, 5, np.nan, np.nan]], dims=("storm", "x"))
    np.testing.assert_array_equal(core.pmm(values, max_percentile=100), [1, 4, 7, np.nan])


GRIDDED = ["reflectivity", "spectrum_width", "vorticity", "divergence"]


@pytest.fixture(scope="module")
def members(cases):
    return cases("best-hits", slice(0, 100, 5))


def composite_of(rows, dims=("storm", "x")):
    return core.composite(xr.Dataset({"field": (dims, np.array(rows, float))}))["field"].values[0]


def assert_gives_itself(storm):
    found = core.composite(storm)
    assert set(GRIDDED) & set(found)
    for name, values in found.items():
        if values.ndim > 1:
            np.testing.assert_array_equal(values, storm[name], err_msg=name)


def test_one_storm_gives_itself(model, members):
    storm = members.isel(storm=[0])
    assert_gives_itself(storm)
    assert_gives_itself(core.saliency(model, storm))
    assert_gives_itself(storm.assign(vorticity=storm.vorticity.where(storm.height > 2000)))
    assert_gives_itself(
        core.optimize(model, storm, steps=3, rate=0.1, **core.PRESETS["unconstrained"])
    )


def test_the_real_f5_keeps_its_bullseye(model, real):
    storm = data.open_storms(real("storms/lagerquist_storm_example.nc")).load()
    assert_gives_itself(core.saliency(model, storm))
    assert_gives_itself(storm)


def test_a_peak_is_the_members_mean_peak(model, members):
    maps = core.saliency(model, members)
    for storms, names in ((members, GRIDDED), (maps, list(maps))):
        found = core.composite(storms)
        for name in names:
            values = storms[name].values.reshape(20, -1)
            assert found[name].max() == pytest.approx(values.max(axis=1).mean(), rel=1e-5)
            assert found[name].min() == pytest.approx(values.min(axis=1).mean(), rel=1e-5)


def test_ranks_ties_and_nan_on_grids_small_enough_to_check_by_eye():
    assert composite_of([[0, 4, 1], [0, 1, 8]]).tolist() == [0, 1, 6]
    assert composite_of([[0, 1, 3, 9], [0, 3, 1, 7]]).tolist() == [0, 2, 2, 8]
    assert composite_of([[6, 0, 0, 0], [0, 6, 0, 0], [0, 0, 6, 0]]).tolist() == [6, 6, 6, 0]
    assert composite_of([[2, 2], [4, 4]]).tolist() == [3, 3]
    nan = np.nan
    np.testing.assert_array_equal(
        composite_of([[0, 4, 6, nan], [2, nan, 10, nan], [nan] * 4]), [1, 5, 8, nan]
    )


def assert_physical_and_in_range(storms):
    found = core.composite(storms).isel(storm=0)
    for name, values in found.items():
        if "level" in values.dims:
            assert (storms[name].min("storm") <= values).all(), name
            assert (values <= storms[name].max("storm")).all(), name
    profile = core.storm_profile(found)
    assert (profile.dewpoint <= profile.temperature + 1e-3).all()
    implied = mpcalc.relative_humidity_from_dewpoint(
        profile.temperature.values * units.K, profile.dewpoint.values * units.K
    )
    np.testing.assert_allclose(implied.m, found.relative_humidity, atol=2e-3)
    return found


def test_a_sounding_is_physical_and_within_its_members(members):
    found = assert_physical_and_in_range(members)
    np.testing.assert_allclose(found.v_wind, members.v_wind.mean("storm"), atol=1e-4)
    np.testing.assert_allclose(
        found.relative_humidity, members.relative_humidity.mean("storm"), atol=0.01
    )
    assert (found.virtual_potential_temperature.diff("level") >= 0).all()


def test_saturated_soundings_do_not_mix_to_fog(members):
    profile = core.storm_profile(members.isel(storm=0))
    pair = [
        core.with_sounding(
            members.isel(storm=[row]),
            profile.assign(temperature=profile.temperature + by, dewpoint=profile.temperature + by),
        )
        for row, by in enumerate((-12, 6))
    ]
    assert_physical_and_in_range(xr.concat(pair, "storm"))


def test_a_gap_in_one_sounding_leaves_no_step():
    wind = np.arange(6.0) + np.array([[0], [10], [50], [np.nan]])
    wind[2, 2] = np.nan
    wind[0, 4:] = np.nan
    expected = np.arange(6.0) + 20
    expected[2] = 12  # No member that was observed there has more.
    np.testing.assert_allclose(composite_of(wind, ("storm", "level")), expected)


def test_as_published_is_the_authors_mean(members):
    found = core.composite(members.isel(storm=slice(4)), preset="as-published")
    for name in ("vorticity", "u_wind"):
        np.testing.assert_allclose(found[name][0], core.pmm(members[name][:4]), rtol=1e-6)


def test_a_set_optimised_has_two_different_runs(model, hits):
    columns = core.composite_optimised(
        model, hits.isel(storm=[0]), steps=4, **core.PRESETS["unconstrained"]
    )
    assert [columns[name].l2 for name in ("Constrained", "Unconstrained")] == [1, 0]
    assert (
        columns["Constrained"].reflectivity.min() == 0 > columns["Unconstrained"].reflectivity.min()
    )
    assert columns["Original"].mean_probability > columns["Constrained"].mean_probability
