"""Values as users really store them give the clean storms' result, or a refusal with the cause."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from hookecho import core, data
from hookecho.core.dataset.schema import as_batch
from hookecho.core.dataset.values import clean_storms
from hookecho.core.weather.profile import predictors, storm_profile
from tests.any_fields import five_field_model, five_field_storms, image_storms


@pytest.fixture(scope="module")
def clean():
    return five_field_storms(24, seed=3)


@pytest.fixture(scope="module")
def net():
    return five_field_model()


def edited(storms, name, where, value):
    storms = storms.copy(deep=True)
    storms[name][where] = value
    return storms


@pytest.mark.parametrize("code", [-9999, -999, -32768, 9999, 9.969209968386869e36, 1e20, np.inf])
@pytest.mark.parametrize("name", ["reflectivity", "vorticity", "zdr", "u_wind"])
def test_a_code_for_a_missing_value_is_read_as_nan(net, clean, name, code):
    coded = edited(clean, name, (11, 1), code)
    before = coded.copy(deep=True)
    expected = core.predict(net, edited(clean, name, (11, 1), np.nan))
    xr.testing.assert_identical(core.predict(net, coded), expected)
    xr.testing.assert_identical(coded, before)


def test_a_value_that_only_looks_like_a_code_is_kept():
    storms = image_storms(2, size=4)
    storms["u10"][0] = np.arange(-105, -89).reshape(4, 4)
    storms["u10"][1, 0, 0] = -99
    found = clean_storms(storms).u10
    np.testing.assert_array_equal(found[0], storms.u10[0])
    assert found[1].isnull().values.ravel().tolist() == [True] + [False] * 15


@pytest.mark.parametrize("no_echo", [-30, -32, -99])
def test_no_echo_below_zero_gives_the_clean_result(model, hits, no_echo):
    stored = hits.assign(reflectivity=hits.reflectivity.where(hits.reflectivity > 0, no_echo))
    assert (stored.reflectivity == no_echo).any()
    xr.testing.assert_identical(core.saliency(model, stored), core.saliency(model, hits))
    xr.testing.assert_equal(clean_storms(stored), hits)


@pytest.mark.parametrize(
    ("name", "factor", "units"),
    [
        ("relative_humidity", 100, "fractions"),
        ("specific_humidity", 1000, "kg/kg"),
        ("vorticity", 1e5, "1/s"),
    ],
)
def test_one_scan_in_other_units_is_refused_by_scan_and_field(
    net, clean, tmp_path, name, factor, units
):
    assert clean.attrs["format"] == "hookecho storms"
    spoilt = edited(clean, name, 13, clean[name][13] * factor)
    spoilt.to_netcdf(tmp_path / "edited.nc")
    message = f"scan {clean.storm.values[13]}.* has a {name} of .* can't be in {units}"
    for storms in (spoilt, data.open_storms(tmp_path / "edited.nc")):
        for use in (core.predict, core.score, core.saliency):
            with pytest.raises(core.HookechoError, match=message):
                use(net, storms)
        with pytest.raises(core.HookechoError, match=message):
            data.save_storms(storms, tmp_path / "copy.nc")


def test_stated_units_are_not_relabelled_by_adding_a_sounding(net, clean):
    stated = clean.assign(vorticity=clean.vorticity.assign_attrs(units="1/min"))
    moved = core.with_sounding(stated, storm_profile(clean.isel(storm=0)))
    with pytest.raises(core.HookechoError, match="convert it to 1/s"):
        core.predict(net, moved)


def test_storms_optimised_past_reason_stay_usable_unless_their_units_change(model, hits, tmp_path):
    settings = {"l2": 0, "minmax": 0, "physical": False, "roughness": 0, "authors_descent": True}
    wild = core.optimize(model, hits.isel(storm=[0]), rate=1.0, steps=3, **settings)
    assert wild.reflectivity.min() < -100
    data.save_storms(wild, tmp_path / "wild.nc")
    opened = data.open_storms(tmp_path / "wild.nc")
    np.testing.assert_allclose(core.predict(model, opened), wild.probability, rtol=0.01)
    per_cent = wild.assign(relative_humidity=100 * hits.relative_humidity.isel(storm=[0]))
    with pytest.raises(core.HookechoError, match="can't be in fractions"):
        core.predict(model, per_cent)


@pytest.mark.parametrize("level", [1, 20, 48])
@pytest.mark.parametrize("name", ["u_wind", "specific_humidity", "virtual_potential_temperature"])
def test_one_nan_in_each_sounding_changes_the_forecast_little(model, hits, name, level):
    found = core.predict(model, edited(hits, name, (slice(None), level), np.nan))
    assert found.sounding_used.all()
    assert found.attrs["radar_alone"] == 0
    np.testing.assert_allclose(found, core.predict(model, hits), atol=0.02)


def test_a_missing_surface_wind_is_the_lowest_known_as_in_a_file(model, hits):
    held = edited(hits, "u_wind", (slice(None), 0), hits.u_wind.values[:, 1])
    found = core.predict(model, edited(hits, "u_wind", (slice(None), 0), np.nan))
    np.testing.assert_allclose(found, core.predict(model, held), rtol=1e-5)


def test_a_gap_is_the_mean_of_its_neighbours(clean):
    found = clean_storms(edited(clean, "v_wind", (slice(None), 7), np.nan))
    np.testing.assert_allclose(found.v_wind[:, 7], clean.v_wind[:, [6, 8]].mean("level"), atol=1e-5)


def test_a_stored_sounding_that_ends_early_is_extended_as_a_file_is(model, hits):
    storm = hits.isel(storm=[0])
    short = storm.assign(
        {n: v.where(v.level <= 8000) for n, v in storm.items() if "level" in v.dims}
    )
    as_file = predictors(storm_profile(storm).isel(level=slice(33)))
    extended = storm.assign({name: (("storm", "level"), v[None]) for name, v in as_file.items()})
    found = core.predict(model, short)
    assert found.sounding_used.all()
    np.testing.assert_allclose(found, core.predict(model, extended), atol=1e-3)


def test_forecasts_from_radar_alone_say_so(net, clean):
    found = core.predict(net, edited(clean, "u_wind", [2, 5], np.nan))
    assert found.attrs["radar_alone"] == 2
    assert "2 of 24 forecasts are from radar alone" in found.attrs["caveat"]
    assert "alone" not in core.predict(net, clean).attrs["caveat"]


def test_a_field_that_is_nan_in_every_storm_is_named(net, clean):
    found = core.predict(net, edited(clean, "divergence", ..., np.nan))
    assert found.isnull().all()
    assert "only 0% of the storm's divergence was observed" in found.refusal.values[3]
    assert "No storm has a forecast" in found.attrs["caveat"]
    assert "divergence" in found.attrs["caveat"]


@pytest.mark.parametrize("axis", ["x", "height", "level"])
@pytest.mark.parametrize(("value", "cause"), [(np.nan, "missing value"), (None, "repeats")])
def test_a_damaged_axis_is_refused(net, clean, tmp_path, axis, value, cause):
    values = clean[axis].values.copy()
    values[1] = values[0] if value is None else value
    spoilt = clean.assign_coords({axis: values})
    spoilt.to_netcdf(tmp_path / "spoilt.nc")
    message = f"{axis} coordinate .*{cause}.* damaged"
    with pytest.raises(core.HookechoError, match=message):
        core.predict(net, spoilt)
    with pytest.raises(core.HookechoError, match=message):
        data.open_storms(tmp_path / "spoilt.nc")


def test_a_scalar_label_or_track_holds_for_every_scan(net, clean, tmp_path):
    storms = clean.assign(label=1).drop_vars("track").assign_coords(track="one")
    storms.to_netcdf(tmp_path / "scalar.nc")
    opened = data.open_storms(tmp_path / "scalar.nc")
    assert opened.label.values.tolist() == [1] * 24
    assert opened.track.values.tolist() == ["one"] * 24
    found = core.score(net, storms)
    assert core.case_set(storms, found, "best-hits").tolist() == [found.values.argmax()]


UTC = np.array(["2011-04-27T21:05", "NaT"], "datetime64[ns]")


@pytest.mark.parametrize(
    "times",
    [
        pd.DatetimeIndex(["2011-04-27 16:05", None], tz="America/Chicago"),
        np.array([pd.Timestamp("2011-04-28 07:05+10:00"), None], object),
        np.array(["2011-04-27T16:05:00-05:00", ""]),
        np.array([b"2011-04-27T21:05Z", b""]),
    ],
)
def test_times_with_zones_become_utc(times, tmp_path):
    storms = image_storms(2).assign(time=("storm", times))
    np.testing.assert_array_equal(as_batch(storms).time, UTC)
    data.save_storms(storms, tmp_path / "zoned.nc")
    np.testing.assert_array_equal(data.open_storms(tmp_path / "zoned.nc").time, UTC)


@pytest.mark.parametrize("start", ["16:00:00-05:00", "21:00:00 UTC", "21:00Z"])
def test_a_zone_in_the_units_of_stored_times_is_applied(tmp_path, start):
    units = {"units": f"minutes since 2011-04-27 {start}"}
    image_storms(2).assign(time=("storm", [5, np.nan], units)).to_netcdf(tmp_path / "zoned.nc")
    np.testing.assert_array_equal(data.open_storms(tmp_path / "zoned.nc").time, UTC)


@pytest.mark.parametrize(
    ("times", "attrs", "message"),
    [
        ([1, 2], {}, "bare numbers"),
        (["4/5/11", "x"], {}, "has the time '4/5/11'"),
        ([1, 2], {"units": "minutes since 2011-04-27 16:00 CDT"}, "time.*CDT"),
        ([1, 2], {"units": "minutes since 2011-04-27 16:00 UTC-5"}, "time.*UTC-5"),
    ],
)
def test_times_that_cannot_be_read_are_the_stated_cause(tmp_path, times, attrs, message):
    image_storms(2).assign(time=("storm", times, attrs)).to_netcdf(tmp_path / "odd.nc")
    with pytest.raises(core.HookechoError, match=message):
        data.open_storms(tmp_path / "odd.nc")
