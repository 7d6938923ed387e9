"""An event of radar volumes, made from the simulator's storms by moving them across a map.

Only two consecutive real volumes are among the samples, so every longer event in the tests is this.
"""

from functools import cache

import h5py
import numpy as np
import pandas as pd
from pyart.core import antenna_to_cartesian
from scipy import ndimage

from hookecho import data
from tests.data.radar.helpers import SPC_HEADER, moved

START = pd.Timestamp("2011-04-27 20:00")
RADAR = (35.333, -97.278)
MOTION = np.array([12.0, 5.0])
STARTS = np.array([(-62e3, 22e3), (-50e3, -62e3)])
"""Where the storms are at first, in metres from the radar. The first is a tornadic supercell."""
TILTS = (0.5, 2.0, 4.0, 7.0, 11.0)
_PACKING = {"DBZH": (0.5, -32.0), "VRADH": (0.5, -64.0), "WRADH": (0.1, 0.0)}
_CELLS = 40


@cache
def _tracks():
    """Two supercells' scans, with the wind that their vorticity and divergence imply."""
    storms = data.simulate_storms(400, seed=11, size=_CELLS)
    table = storms[["track", "true_probability", "echo_top", "mode"]].to_dataframe()
    tall = table[table["mode"].str.contains("supercell") & (table["echo_top"] > 11e3)]
    order = tall.groupby("track")["true_probability"].mean().sort_values().index
    tracks = [storms.isel(storm=(table["track"] == name).values).load() for name in order[[-1, 0]]]
    waves = 2j * np.pi * np.fft.fftfreq(_CELLS, 1500)
    wave = waves - 1j * waves[:, None]
    wave[0, 0] = np.inf
    taper = np.outer(*[np.sqrt(np.hanning(_CELLS))] * 2).clip(max=0.4) / 0.4
    found = []
    for track in tracks:
        # With the wind as u + iv, its derivative by x - iy is the divergence plus i times the curl.
        source = 2 * np.fft.fft2(track["divergence"].values * 0.3 + 1j * track["vorticity"].values)
        wind = np.fft.ifft2(source / wave)
        fields = [track["reflectivity"].values * taper, wind.real, wind.imag]
        found.append(np.stack([*fields, track["spectrum_width"].values], axis=1))
    return found


def centre(storm, minutes, speed=1.0):
    return STARTS[storm] + speed * MOTION * 60 * minutes


def _sweep(tilt, number, minutes, rays, gate, speed):
    azimuth = (np.arange(rays)[:, None] + 0.5) * 360 / rays
    x, y, z = antenna_to_cartesian((np.arange(130e3 / gate) + 0.5) * gate / 1000, azimuth, tilt)
    z = np.broadcast_to(z, x.shape)
    turn = np.exp(1j * np.arctan2(MOTION[1], MOTION[0]))
    values = {name: np.zeros(x.shape) for name in _PACKING}
    for storm, scans in enumerate(_tracks()):
        east, north = centre(storm, minutes, speed)
        place = (x - east + 1j * (y - north)) / turn / 1500 + (_CELLS - 1) * (0.5 + 0.5j)
        near = (np.hypot(x - east, y - north) < 42e3) & (z < 12.5e3)
        at = [np.clip(z[near] / 1000 - 1, 0, 11), place.imag[near], place.real[near]]
        # A track is played forward and back, for as long as the event lasts.
        scan = scans[abs((number + len(scans) - 1) % (2 * len(scans) - 2) - len(scans) + 1)]
        dbz, u, v, width = (ndimage.map_coordinates(field, at, order=1) for field in scan)
        wind = (u + 1j * v) * turn + complex(*MOTION)
        radial = (wind.real * x[near] + wind.imag * y[near]) / np.hypot(x, y)[near]
        is_stronger = dbz > values["DBZH"][near]
        for name, new in zip(values, (dbz, radial, width), strict=True):
            values[name][near] = np.where(is_stronger, new, values[name][near])
    return values


def write_volumes(folder, count, rays=360, gate=1000.0, speed=1.0):
    """Write ODIM volumes, 5 minutes apart, under the names that the Level II archive would give."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = []
    for number in range(count):
        time = START + pd.Timedelta(minutes=5 * number)
        day, clock = np.bytes_(f"{time:%Y%m%d}"), np.bytes_(f"{time:%H%M%S}")
        paths.append(folder / f"KSIM{time:%Y%m%d_%H%M%S}_V06")
        with h5py.File(paths[-1], "w") as file:
            what = {"object": b"PVOL", "source": b"NOD:KSIM", "date": day, "time": clock}
            file.create_group("what").attrs.update(what)
            file.create_group("where").attrs.update(lat=RADAR[0], lon=RADAR[1], height=380.0)
            for k, tilt in enumerate(TILTS, 1):
                values = _sweep(tilt, number, 5 * number, rays, gate, speed)
                sweep = file.create_group(f"dataset{k}")
                sweep.create_group("what").attrs.update(startdate=day, starttime=clock)
                shape = dict(zip(("nrays", "nbins"), values["DBZH"].shape, strict=True))
                sweep.create_group("where").attrs.update(shape, elangle=tilt, rstart=0, rscale=gate)
                sweep.create_group("how").attrs.update(NI=63.0)
                for index, (name, (gain, offset)) in enumerate(_PACKING.items(), 1):
                    codes = np.rint((values[name] - offset) / gain).clip(1, 254)
                    moment = sweep.create_group(f"data{index}")
                    moment["data"] = np.where(values["DBZH"] < 5, 0, codes).astype(np.uint8)
                    what = {"gain": gain, "offset": offset, "nodata": 255.0, "undetect": 0.0}
                    moment.create_group("what").attrs.update(what, quantity=name)
    return paths


def write_reports(path, begins=12, lasts=10, speed=1.0):
    """Write an SPC table with one made-up EF3 on the first storm, some minutes into the event."""
    ends = [
        centre(0, minutes, speed) - np.array([3e3, 5e3]) for minutes in (begins, begins + lasts)
    ]
    places = ",".join(f"{degrees:.4f}" for end in ends for degrees in moved(*RADAR, *end))
    miles = np.hypot(*(ends[1] - ends[0])) / 1609.344
    time = START + pd.Timedelta(minutes=begins)
    when = f"{time:%Y,%m,%d,%Y-%m-%d,%H:%M:%S}"
    path.write_text(f"{SPC_HEADER}1,{when},9,OK,3,{places},{miles:.2f},100,1,1,1\n")
    return path
