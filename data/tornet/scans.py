"""The table of the scans in many TorNet files, and the dataset that it describes."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from hookecho.core.dataset.polar import CENTRE_UNITS, POLAR_AXES, POLAR_SHAPE, as_polar
from hookecho.core.weather import geo
from hookecho.data.radar.provenance import with_provenance
from hookecho.data.tornet.sample import FIELDS, Header

_DETAILS = {
    "label": np.int8,
    "time": "datetime64[ns]",
    "track": object,
    "frame": np.int8,
    "latitude": float,
    "longitude": float,
    "centre_azimuth": float,
    "centre_range": float,
    "site": object,
    "category": object,
    "ef_number": np.int8,
    "split": object,
    "event_id": object,
    "episode_id": object,
    "volume": object,
}


def scan_table(
    paths: list[Path], headers: list[Header], splits: list[str], taken: Iterable[str]
) -> pd.DataFrame:
    """Return a row for each frame of each file, with its `path` and its details.

    A file is a track, which has the file's name unless another file or one of `taken` has it.
    """
    files = pd.DataFrame(headers, columns=Header._fields)
    stems = pd.Series([path.stem for path in paths], dtype=object)
    is_taken = stems.duplicated() | stems.isin(set(taken))
    bearing = np.radians(files["centre_azimuth"])
    east = files["centre_range"] * np.sin(bearing)
    north = files["centre_range"] * np.cos(bearing)
    latitude, longitude = geo.displace(files["site_latitude"], files["site_longitude"], east, north)
    files = files.assign(
        path=[str(path) for path in paths],
        track=stems.mask(is_taken, stems + "-" + files["volume"].str[:8]),
        split=splits,
        latitude=latitude,
        longitude=longitude,
    )
    scans = files.astype({name: object for name in files if files[name].dtype.kind in "OT"})
    scans = scans.explode(["times", "labels"])
    return scans.assign(
        frame=scans.groupby(level=0).cumcount(),
        time=pd.to_datetime(scans["times"].astype(np.int64), unit="s"),
        label=scans["labels"].astype(np.int8),
    )[["path", *_DETAILS]].reset_index(drop=True)


def empty_fields(count: int) -> xr.Dataset:
    """Return a dataset with TorNet's fields, which have no values yet and take up no memory."""
    fields = {}
    for name in FIELDS:
        blank = np.int8(0) if name == "range_folded" else np.float32(np.nan)
        values = np.broadcast_to(blank, (count, *POLAR_SHAPE))
        fields[name] = xr.Variable(("storm", *POLAR_AXES), values)
    return as_polar(fields)


def details(scans: pd.DataFrame) -> xr.Dataset:
    """Return the scans of a `scan_table` as a dataset, without their fields."""
    ids = scans["track"] + "_" + scans["frame"].astype(str)
    variables = {name: ("storm", scans[name].to_numpy(kind)) for name, kind in _DETAILS.items()}
    storms = as_polar({}).assign(variables).assign_coords(storm=ids.to_numpy(object))
    for name, units in CENTRE_UNITS.items():
        storms[name].attrs["units"] = units
    return with_provenance(storms)
