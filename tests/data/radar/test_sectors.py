import numpy as np
import pandas as pd
import pytest
from metpy.io import Level2File

from hookecho import core, data
from hookecho.core.dataset.fields import gridded_fields
from hookecho.data.radar.phase import specific_phase
from hookecho.data.radar.sector_labels import label_sectors
from hookecho.data.radar.sweeps import Sweep
from tests.data.radar.helpers import START, apart, moved, real, write_cfradial, write_gridrad


@pytest.fixture(scope="module")
def kdmx(spc):
    return data.import_radar(real("kdmx"), grid="polar", reports=spc)


def nearest(storms, latitude, longitude):
    away = apart(latitude, longitude, storms["latitude"].values, storms["longitude"].values)
    return storms.isel(storm=away.argmin())


def test_each_gate_is_the_one_that_metpy_reads_there(kdmx):
    scan = nearest(kdmx, 41.67, -93.45).isel(tilt=0)
    surveillance, doppler, _ = Level2File(str(real("kdmx"))).sweeps
    rays = np.floor((scan["centre_azimuth"] + scan["azimuth"]).values / 0.5)
    gates = np.rint((scan["centre_range"] + scan["range"] - 2125).values / 250).astype(int)

    def theirs(sweep, moment):
        by_bin = {ray[0].az_angle // 0.5: ray[4][moment][1] for ray in sweep}
        return np.where(gates >= 0, np.array([by_bin[ray][gates] for ray in rays]), np.nan)

    for name, sweep, moment in (
        ("reflectivity", surveillance, b"REF"),
        ("correlation_coefficient", surveillance, b"RHO"),
        ("spectrum_width", doppler, b"SW"),
    ):
        np.testing.assert_allclose(scan[name], theirs(sweep, moment), atol=1e-5)
    zdr = np.nan_to_num(theirs(surveillance, b"ZDR"), nan=-8)
    np.testing.assert_allclose(scan["differential_reflectivity"], zdr)
    folds = (scan["radial_velocity"].values - theirs(doppler, b"VEL")) / (2 * 27.93)
    assert np.nanmax(np.abs(folds - folds.round())) < 0.01
    assert np.nanmax(np.abs(folds)) > 0.9


def test_samples_follow_the_conventions_of_tornet(kdmx):
    theirs = data.import_radar(real("tornet/null-1"))
    assert gridded_fields(kdmx) == gridded_fields(theirs)
    assert all(kdmx[axis].identical(theirs[axis]) for axis in ("tilt", "azimuth", "range"))
    for storms in (kdmx, theirs):
        is_clear = storms["reflectivity"].isnull()
        assert is_clear.mean() > 0.4
        assert storms["reflectivity"].min() < 0
        assert (storms["differential_reflectivity"] == -8).where(is_clear).mean() > 0.99
        assert storms["range_folded"].max() == 1
        assert storms["radial_velocity"].where(storms["range_folded"] == 1).isnull().all()
    assert "no velocity at 0.9°" in kdmx.notes


def test_the_tornado_east_of_des_moines_has_its_couplet_and_debris(kdmx):
    scan = nearest(kdmx, 41.56, -93.47).isel(tilt=0)
    velocity = scan["radial_velocity"].where(scan["reflectivity"] > 35)
    velocity = velocity.rolling(range=3, center=True).median()
    # A cyclone has its outbound side clockwise of its inbound side, as seen from the radar.
    shear = velocity.shift(azimuth=-3) - velocity.shift(azimuth=3)
    at = shear.argmax(...)
    assert shear.max() > 40
    around = scan.isel({axis: slice(int(k) - 5, int(k) + 6) for axis, k in at.items()})
    assert around["correlation_coefficient"].where(around["reflectivity"] > 45).min() < 0.7
    bearing = np.radians((scan["centre_azimuth"] + scan["azimuth"][at["azimuth"]]).item())
    reach = (scan["centre_range"] + scan["range"][at["range"]]).item()
    place = moved(41.7312, -93.7229, reach * np.sin(bearing), reach * np.cos(bearing))
    # The straight line between the ends of the 114 km track passes here.
    assert apart(41.55, -93.46, *place) < 5000
    assert nearest(kdmx, 40.9, -93.5)["label"] == 1
    assert nearest(kdmx, 42.23, -94.67)["label"] == 0


@pytest.mark.parametrize(
    ("east", "north", "minutes", "is_estimated", "label"),
    [
        (100e3, 0, -5, False, 1),
        (100e3, 45e3, -5, False, 1),
        (100e3, 75e3, -5, False, 0),
        (140e3, 0, -5, False, 0),
        (100e3, 0, 2, False, 1),
        (100e3, 0, 5, False, 0),
        (100e3, 0, -15, False, 0),
        (100e3, 0, -10, True, -1),
    ],
)
def test_a_label_needs_a_tornado_in_the_sector_then(east, north, minutes, is_estimated, label):
    """The sector is 100 km east of a radar in Kansas. The tornado goes 5 km in 10 minutes."""
    radar = 38.5, -99.5
    centre = moved(*radar, 100e3, 0)
    scans = pd.DataFrame([(START, *centre)], columns=["time", "latitude", "longitude"])
    scans = scans.assign(centre_azimuth=90.0, centre_range=100e3)
    start = START + pd.Timedelta(minutes=minutes)
    path = *moved(*radar, east, north), *moved(*radar, east, north + 5e3)
    ends = ["start_latitude", "start_longitude", "end_latitude", "end_longitude"]
    reports = pd.DataFrame([path], columns=ends).assign(
        start_time=start,
        end_time=start + pd.Timedelta(minutes=10),
        length=5e3,
        end_is_estimated=is_estimated,
    )
    assert label_sectors(scans, reports).tolist() == [label]


def test_kdp_is_half_the_slope_through_a_wrap_and_a_gap():
    km = 2.125 + 0.25 * np.arange(200)
    rays = np.arange(4.0)
    phase = np.tile((330 + 3 * km) % 360, (4, 1))
    correlation = np.full(phase.shape, 0.99)
    phase[:, 100:103] = 200
    correlation[:, 100:103] = 0.5
    phase[:, 180:] = np.nan
    reflectivity = np.repeat([[30.0], [30], [50], [50]], 200, axis=1)
    sweeps = [
        Sweep("", START, 0.5, rays, 1000 * km, values, rays)
        for values in (phase, correlation, reflectivity)
    ]
    kdp = specific_phase(*sweeps).values
    np.testing.assert_allclose(kdp[:, np.r_[10:95, 108:170]], 1.5, atol=0.01)
    assert (kdp[:, 100:103] == 0).all()
    assert np.isnan(kdp[:, 180:]).all()


def test_dual_polarisation_is_added_to_the_usual_grid_when_asked_for(tmp_path):
    import netCDF4

    path = write_cfradial(tmp_path / "volume.nc", tilts=[0.5, 2.5, 5, 8])
    with netCDF4.Dataset(path, "a") as file:
        km = file["range"][:] / 1000
        for name, values in {"ZDR": 1.25, "RHOHV": 0.97, "PHIDP": 20 + 4 * km}.items():
            blank = 0 * file["reflectivity"][:]
            file.createVariable(name, "f4", ("time", "range"), fill_value=-999)[:] = blank + values
    plain = data.import_radar(path, motion="270/20")
    storms = data.import_radar(path, motion="270/20", dual_pol=True)
    assert len(gridded_fields(plain)) == 4
    assert storms[list(plain)].equals(plain)
    names = ["differential_reflectivity", "correlation_coefficient", "specific_differential_phase"]
    layer = storms[names].sel(height=2000).to_dataarray()[:, 0]
    assert layer[:, 16, 16].values == pytest.approx([1.25, 0.97, 2], abs=0.01)
    assert layer[:, 0, 0].values.tolist() == [0, 1, 0]
    # The edge of the echo must not look like debris.
    assert storms["correlation_coefficient"].min() > 0.96


def test_the_polar_grid_refuses_what_it_cannot_cut(tmp_path):
    with pytest.raises(core.HookechoError, match="is not NEXRAD Level II"):
        data.import_radar(write_gridrad(tmp_path / "mosaic.nc"), grid="polar")
    with pytest.raises(core.HookechoError, match="leave out --margin"):
        data.import_radar(tmp_path / "mosaic.nc", grid="polar", margin=2)
