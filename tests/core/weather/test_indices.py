import metpy.calc as mpcalc
import numpy as np
import pytest
from metpy.interpolate import log_interpolate_1d
from metpy.units import units

from hookecho import core, data
from hookecho.core.weather.profile import make_profile


@pytest.fixture(scope="module")
def okc(real):
    return data.read_sounding(real("soundings/99050323f0.okc"))


def capped(step=250.0, depression=5.0):
    """A moist boundary layer under a cap, with a curved hodograph, every `step` metres."""
    height = np.arange(0, 16_001.0, step)
    temperature = np.interp(height, [0, 1e3, 1.5e3, 12e3, 16e3], [301, 292, 294, 214, 214])
    dryness = np.interp(height, [0, 1e3, 1.5e3, 16e3], [depression, 1, 15, 15])
    columns = {"height": height, "temperature": temperature, "dewpoint": temperature - dryness}
    columns["pressure"] = 97_000 * np.exp(-height / 8600 - (height / 29_000) ** 2)
    columns["u_wind"] = np.interp(height, [0, 1e3, 6e3], [-3, 2, 25])
    columns["v_wind"] = np.interp(height, [0, 1e3, 6e3], [5, 17, 14])
    return make_profile(columns)


def air(profile):
    return [profile[name].metpy.unit_array for name in ("pressure", "temperature", "dewpoint")]


def test_oklahoma_city(okc):
    """CAPE and CIN are MetPy's mixed_layer_cape_cin; the others are near the SARS index's."""
    indices = core.sounding_indices(okc)
    assert (indices.cape, indices.cin) == pytest.approx((3975, -26), abs=0.6)
    assert indices.lcl_height == pytest.approx(755, abs=60)
    assert indices.shear_6km == pytest.approx(22.6, abs=1)
    assert indices.helicity_1km == pytest.approx(290, abs=30)


@pytest.mark.parametrize("step", [1000, 250, 7])
def test_the_indices_are_metpys_at_any_resolution(step):
    profile = capped(step)
    p, t, td = air(profile)
    z, u, v = (profile[name].metpy.unit_array for name in ("height", "u_wind", "v_wind"))
    east, north = mpcalc.bunkers_storm_motion(p, u, v, z)[0]
    expected = {"bunkers_u": east, "bunkers_v": north}
    expected["cape"], expected["cin"] = mpcalc.mixed_layer_cape_cin(p, t, td)
    expected["surface_cape"], expected["surface_cin"] = mpcalc.surface_based_cape_cin(p, t, td)
    expected["lcl_pressure"] = mpcalc.lcl(*mpcalc.mixed_parcel(p, t, td))[0]
    surface_lcl = log_interpolate_1d(mpcalc.lcl(p[0], t[0], td[0])[0], p, z)[0]
    for km in (1, 6):
        shear = mpcalc.bulk_shear(p, u, v, z, depth=km * units.km)
        expected[f"shear_{km}km"] = mpcalc.wind_speed(*shear)
    for km in (1, 3):
        expected[f"helicity_{km}km"] = mpcalc.storm_relative_helicity(
            z, u, v, km * units.km, storm_u=east, storm_v=north
        )[2]
    expected["stp"] = mpcalc.significant_tornado(
        expected["surface_cape"], surface_lcl, expected["helicity_1km"], expected["shear_6km"]
    )[0]
    indices = core.sounding_indices(profile)
    assert indices.cin < -2
    assert indices.stp > 1
    for name, value in expected.items():
        assert indices[name].item() == pytest.approx(value.to_base_units().m, rel=1e-6), name


def test_the_lfc_and_el_bound_the_area_that_is_cape():
    indices = core.sounding_indices(capped(50))
    log_p = -np.log(indices.pressure.values)
    buoyancy = (indices.parcel_virtual_temperature - indices.virtual_temperature).values
    bounds = -np.log([indices.lfc_pressure, indices.el_pressure])
    np.testing.assert_allclose(np.interp(bounds, log_p, buoyancy), 0, atol=0.01)
    free = np.linspace(*bounds, 2000)
    area = 287.05 * np.interp(free, log_p, buoyancy).mean() * np.ptp(bounds)
    assert area == pytest.approx(indices.cape.item(), rel=0.002)


def test_the_parcel_is_the_mixed_one_and_turns_at_the_lcl():
    profile = capped(1000)
    indices = core.sounding_indices(profile)
    assert set(indices.pressure.values) == {*profile.pressure.values, indices.lcl_pressure.item()}
    start = mpcalc.mixed_parcel(*air(profile))
    path = mpcalc.parcel_profile(indices.pressure.values * units.Pa, *start[1:])
    np.testing.assert_allclose(indices.parcel_temperature, path.m_as("K"), atol=0.1)


def test_a_saturated_surface_has_its_lcl_on_the_ground():
    indices = core.sounding_indices(capped(depression=0))
    assert indices.surface_lcl_height == pytest.approx(0, abs=0.01)
    assert indices.surface_cape > indices.cape > 0


MIXED = {"cape", "cin", "lcl_height", "lcl_pressure", "lfc_pressure", "el_pressure"}
SURFACE = {"surface_cape", "surface_cin", "surface_lcl_height"}
MOTION = {"bunkers_u", "bunkers_v", "helicity_1km", "helicity_3km", "stp"}
ENERGY = {"cape", "cin", "surface_cape", "surface_cin", "lfc_pressure", "el_pressure"}


@pytest.mark.parametrize(
    ("name", "blank", "missing"),
    [
        ("u_wind", (0, 16e3), MOTION | {"shear_1km", "shear_6km"}),
        ("u_wind", (0, 500), MOTION | {"shear_1km", "shear_6km"}),
        ("v_wind", (4e3, 16e3), MOTION | {"shear_6km"}),
        ("dewpoint", (0, 16e3), MIXED | SURFACE | {"stp"}),
        ("dewpoint", (0, 0), set()),
        ("dewpoint", (12e3, 16e3), set()),
        ("pressure", (2e3, 16e3), ENERGY | MOTION | {"shear_6km"}),
    ],
)
def test_each_index_is_missing_on_its_own(name, blank, missing):
    whole = capped(50)
    spoilt = whole.assign({name: whole[name].where(whole.height != whole.height.clip(*blank))})
    indices = core.sounding_indices(spoilt.dropna("level", subset=["pressure"]))
    found = indices.drop_dims("level").to_pandas()
    assert set(found.index[found.isna()]) == missing
    expected = core.sounding_indices(whole).drop_dims("level").to_pandas()
    np.testing.assert_allclose(found.dropna(), expected[found.notna()], rtol=0.05, atol=6)


def test_a_wind_without_shear_has_no_storm_motion():
    profile = capped()
    indices = core.sounding_indices(
        profile.assign(u_wind=profile.height * 0 + 7, v_wind=profile.height * 0)
    )
    assert indices.shear_6km == 0
    assert np.isnan(indices.bunkers_u)
