"""ODIM files of one spinning storm, 60 km east of a radar at 35 N, 97 W, in several dialects."""

from functools import cache

import h5py
import numpy as np
from pyart.core import antenna_to_cartesian

from tests.data.radar.helpers import storm_dbz

TILTS = (0.5, 2.0, 4.0, 6.5, 9.0)
QUANTITIES = {"DBZH": -32.0, "VRADH": -64.0, "WRADH": 0.0}
SPIN = 0.004


@cache
def _codes(tilt, first_ray):
    azimuth = (np.arange(360)[:, None] + 0.5 + first_ray) * np.ones(160)
    x, y, z = antenna_to_cartesian(0.375 + 0.5 * np.arange(160), azimuth, tilt)
    east = x - 60e3
    fade = np.minimum(1, 8e3 / np.hypot(east, y)) ** 2
    radial = SPIN * fade * (east * y - y * x) / np.hypot(x, y)
    dbz = storm_dbz(east, y, z)
    values = {"DBZH": dbz, "VRADH": radial, "WRADH": np.full(dbz.shape, 3.0)}
    return {
        name: np.where(dbz < 5, 0, np.rint(2 * (values[name] - offset))).astype(np.uint8)
        for name, offset in QUANTITIES.items()
    }


def write_odim(path, datasets=None, *, minute=0, astart=0.0, arrays=False, **changes):
    """Write (tilt, quantities) pairs. `changes` sets root attributes, as in what_object="SCAN"."""

    def put(group, **attrs):
        for key, value in attrs.items():
            kind, _, name = key.rpartition("_")
            if value is not None:
                value = np.bytes_(value) if isinstance(value, str) else value
                holder = group.require_group(kind) if kind else group
                holder.attrs[name] = np.array([value]) if arrays else value

    root = {"Conventions": "ODIM_H5/V2_2", "what_object": "PVOL", "what_source": "NOD:xxtst"}
    root |= {"what_date": "20200501", "what_time": f"20{minute:02}00"}
    root |= {"where_lat": 35.0, "where_lon": -97.0, "where_height": 300.0} | changes
    rstart = 125.0 if root["Conventions"] == "ODIM_H5/V2_4" else 0.125
    with h5py.File(path, "w") as file:
        put(file, **root)
        for number, (tilt, names) in enumerate(datasets or [(t, QUANTITIES) for t in TILTS], 1):
            dataset = file.create_group(f"dataset{number}")
            start = f"20{minute:02}{10 * TILTS.index(tilt) + 10}"
            put(dataset, what_startdate="20200501", what_starttime=start, what_endtime=start)
            put(dataset, where_elangle=tilt, where_rstart=rstart, where_rscale=500.0)
            put(dataset, where_nrays=360, where_nbins=160, where_a1gate=0)
            put(dataset, how_NI=40.0, how_astart=astart)
            for index, name in enumerate(names, 1):
                data = dataset.create_group(f"data{index}")
                data["data"] = _codes(tilt, astart)[name]
                put(data, what_quantity=name, what_gain=0.5, what_offset=QUANTITIES[name])
                put(data, what_nodata=255.0, what_undetect=0.0)
    return path


def write_sweeps(folder, tilts=TILTS, minute=0, own_times=False):
    """Write a file for each sweep. With `own_times`, each has its start as its nominal time."""
    folder.mkdir(exist_ok=True)
    for tilt in tilts:
        second = 10 * TILTS.index(tilt) + 10 if own_times else 0
        time = f"20{minute:02}{second:02}"
        path = folder / f"{minute}-{tilt}.h5"
        write_odim(path, [(tilt, QUANTITIES)], minute=minute, what_object="SCAN", what_time=time)
    return folder
