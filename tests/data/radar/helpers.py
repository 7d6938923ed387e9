"""Real files, and made-up ones whose every value is known."""

import netCDF4
import numpy as np
import pandas as pd
import pyproj
import pytest

from hookecho.data.download.samples import SAMPLES, samples_folder

SPHERE = pyproj.Geod(a=6_371_000, f=0)
START = pd.Timestamp("2011-04-27 20:00")
SPC_HEADER = "om,yr,mo,dy,date,time,tz,st,mag,slat,slon,elat,elon,len,wid,ns,sn,sg\n"


def real(name):
    path = samples_folder() / SAMPLES[name].path
    if not path.exists():
        pytest.skip(f"needs the sample {name!r} under HOOKECHO_DATA_DIR")
    return path


def moved(latitude, longitude, east, north):
    bearing, length = np.degrees(np.arctan2(east, north)), np.hypot(east, north)
    return SPHERE.fwd(longitude, latitude, bearing, length)[1::-1]


def apart(latitude, longitude, other_latitude, other_longitude):
    return SPHERE.inv(*np.broadcast_arrays(longitude, latitude, other_longitude, other_latitude))[2]


def storm_dbz(east, north, height):
    """A core 10 km tall, and a shallow marker 12 km to the north of it."""
    core = 62 - 0.25 * (east**2 + north**2) / 1e6 - 2.2 * height / 1e3
    marker = np.where((np.hypot(east, north - 12e3) < 3e3) & (height < 7e3), 38, 0)
    return np.maximum(core, marker)


def write_cfradial(path, site=(27.0, -90.0), spin=0.004, spread=0.001, nyquist=20.0, **changes):
    """A storm 60 km east of a radar at sea. Within 8 km it turns, and spreads, as a solid does."""
    import pyart

    tilts = changes.get("tilts", [0.5, 1.5, 2.5, 3.5, 5, 6.5, 8, 10, 12.5])
    radar = pyart.testing.make_empty_ppi_radar(180, 360, len(tilts))
    radar.range["data"] = 250 + 500.0 * np.arange(180)
    radar.azimuth["data"] = np.tile((np.arange(360) + 85.3) % 360, len(tilts))
    radar.elevation["data"], radar.fixed_angle["data"] = np.repeat(tilts, 360), np.array(tilts)
    radar.latitude["data"][:], radar.longitude["data"][:], radar.altitude["data"][:] = *site, 0
    radar.time["units"] = f"seconds since {START:%Y-%m-%dT%H:%M:%SZ}"
    x, y, z = radar.gate_x["data"], radar.gate_y["data"], radar.gate_z["data"]
    east, north = x - 60e3, y
    fade = np.minimum(1, 8e3 / np.hypot(east, north)) ** 2
    u, v = 8 + (spread * east - spin * north) * fade, (spread * north + spin * east) * fade
    radial = (u * x + v * y) / np.hypot(x, y)
    dbz = storm_dbz(east, north, z)
    fields = {"reflectivity": dbz, "velocity": (radial + nyquist) % (2 * nyquist) - nyquist}
    fields["spectrum_width"] = np.full(dbz.shape, 3.0)
    for name in changes.get("fields", fields):
        values = np.ma.masked_where(dbz < 5, fields[name]).astype(np.float32)
        radar.add_field(name, pyart.config.get_metadata(name) | {"data": values})
    stated = np.full(radar.nrays, changes.get("stated", nyquist))
    radar.instrument_parameters = {"nyquist_velocity": {"data": stated}}
    pyart.io.write_cfradial(str(path), radar)
    return path


def write_gridrad(path, time=START, storms=((27.0, -90.0),), version="4.2", edit=None):
    """A small mosaic in GridRad's sparse layout. `edit` may change the dense arrays first."""
    axes = {
        "Altitude": np.r_[np.arange(0.5, 7, 0.5), np.arange(7, 23)],
        "Latitude": 26.4 + np.arange(58) / 48,
        "Longitude": 269.3 + np.arange(110) / 48,
    }
    height, latitude, longitude = np.meshgrid(*axes.values(), indexing="ij", sparse=True)
    dbz = np.zeros([len(axis) for axis in axes.values()])
    for centre in storms:
        east = ((longitude - centre[1]) % 360 + 180) % 360 - 180
        east, north = east * np.cos(np.radians(centre[0])), latitude - centre[0]
        dbz = np.maximum(dbz, storm_dbz(east * 111_195, north * 111_195, height * 1e3))
    dense = {"Reflectivity": dbz, "wReflectivity": np.full(dbz.shape, 3.0)}
    if version == "4.2":
        values = {"SpectrumWidth": 3.0, "AzShear": 0.004, "Divergence": -0.002}
        dense |= {name: np.full(dbz.shape, value) for name, value in values.items()}
    counts = {"Nradobs": np.full(dbz.shape, 4), "Nradecho": np.full(dbz.shape, 4)}
    if edit:
        edit(dense | counts)
    index = np.flatnonzero(dbz > 5)
    with netCDF4.Dataset(path, "w") as file:
        for name, values in axes.items():
            file.createDimension(name, len(values))
            file.createVariable(name, "f4", name)[:] = values
        file.createDimension("time", 1)
        file.createDimension("Index", len(index))
        elapsed = time - pd.Timestamp("2001-01-01")
        if version == "4.2":
            file.createVariable("time", "f8", "time")[:] = elapsed.total_seconds()
        else:
            file.Analysis_time = f"{time:%Y-%m-%d %H:%M:%S}Z"
        file.createVariable("index", "i4", "Index")[:] = index
        for name, values in counts.items():
            file.createVariable(name, "i1", tuple(axes))[:] = values
        for name, values in dense.items():
            file.createVariable(name, "f4", "Index")[:] = values.ravel()[index]
    return path


def write_event(folder, count, step=5):
    """Mosaics, `step` minutes apart, of one storm that moves at 15 m/s east and 3 m/s north."""
    folder.mkdir(exist_ok=True)
    return [
        write_gridrad(
            folder / f"{minute:03}.nc",
            START + pd.Timedelta(minutes=minute),
            [moved(26.9, -90.2, 15 * 60 * minute, 3 * 60 * minute)],
        )
        for minute in range(0, count * step, step)
    ]
