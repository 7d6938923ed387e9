import metpy.calc as mpcalc
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from metpy.units import units

from hookecho import core, data
from hookecho.core.weather import thermo


@pytest.fixture(scope="module")
def okc(real):
    return data.read_sounding(real("soundings/99050323f0.okc"))


@given(temperature=st.floats(200, 315), pressure=st.floats(3e4, 1.05e5))
def test_thermodynamics_are_metpys(temperature, pressure):
    vapour = thermo.saturation_pressure(np.array([temperature]))
    assert vapour == pytest.approx(
        mpcalc.saturation_vapor_pressure(temperature * units.K).m_as("Pa")
    )
    assert thermo.dewpoint(vapour) == pytest.approx(temperature, abs=0.01)
    humidity = mpcalc.specific_humidity_from_dewpoint(pressure * units.Pa, temperature * units.K)
    assert thermo.specific_humidity(vapour, pressure) == pytest.approx(humidity.m_as(""))
    theta = mpcalc.virtual_potential_temperature(
        pressure * units.Pa,
        temperature * units.K,
        mpcalc.mixing_ratio_from_specific_humidity(humidity),
    )
    ours = temperature * thermo.virtual_factor(humidity.m_as("")) / thermo.exner(pressure)
    assert ours == pytest.approx(theta.m_as("K"))


def test_a_profile_survives_becoming_predictors(okc, hits):
    moved = core.with_sounding(hits, okc)
    back = core.storm_profile(moved.isel(storm=3))
    for name, tolerance in (("temperature", 0.01), ("dewpoint", 1.0), ("v_wind", 0.01)):
        expected = np.interp(back.height, okc.height, okc[name])
        np.testing.assert_allclose(back[name], expected, atol=tolerance)
    assert "99050323f0.okc (OKC 1999-05-03 23:00Z)" in moved.sounding_source


def test_a_short_profile_is_extended_and_says_so_or_is_refused(okc, hits):
    moved = core.with_sounding(hits, okc.isel(level=okc.height < 10_000))
    assert "extended above 9." in moved.sounding_source
    np.testing.assert_allclose(moved.pressure, core.with_sounding(hits, okc).pressure, rtol=0.01)
    with pytest.raises(core.HookechoError, match="needs it from the ground to 6 km"):
        core.with_sounding(hits, okc.isel(level=slice(12)))


def test_missing_pressures_are_hydrostatic_from_those_that_are_known():
    storm = data.simulate_storms(1, seed=2).isel(storm=0).drop_dims("height").load()
    gappy = storm.assign(pressure=storm.pressure.where(storm.level == 3000))
    assert abs(storm.pressure[0] - 1e5) > 500
    np.testing.assert_allclose(core.storm_profile(gappy).pressure, storm.pressure, rtol=1e-4)


def test_a_stored_code_for_missing_is_interpolated_over():
    storm = data.simulate_storms(1, seed=2).drop_dims("height").load()
    coded = storm.assign(u_wind=storm.u_wind.where(storm.level != 3000, -9999))
    expected = storm.u_wind.sel(level=[2750, 3250]).mean().item()
    assert core.storm_profile(coded).u_wind[12].item() == pytest.approx(expected, abs=1e-4)
