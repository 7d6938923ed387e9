"""All that is needed of one volume: its storms' centres, and north-up patches around them."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from hookecho.core.dataset.fields import KNOWN_FIELDS
from hookecho.core.dataset.polar import SECTOR_DETAILS
from hookecho.core.dataset.schema import HEIGHTS, centred_axis
from hookecho.core.support.errors import naming
from hookecho.core.support.files import writing
from hookecho.core.weather import geo
from hookecho.data.radar.formats import Volume, open_volume, reading
from hookecho.data.radar.grouping import VolumeFiles, volume_name
from hookecho.data.radar.polar import PolarVolume
from hookecho.data.radar.sectors import SectorVolume
from hookecho.data.radar.terrain import ground_height
from hookecho.data.tables.tracks import centres_at

PATCH_SPACING = 1000.0
_CENTRE_COLUMNS = ("latitude", "longitude", "ground_height", "track", "motion_u", "motion_v")


class Request(NamedTuple):
    """What a survey depends on, besides the volume.

    `cells` is the side of the final window. `tracks` gives centres in place of a search.
    `dual_pol` adds the fields of dual polarisation, and `polar` asks for sectors in place of patches.
    """

    cells: int
    site: str | None = None
    tracks: pd.DataFrame | None = None
    dual_pol: bool = False
    polar: bool = False


class Surveyed(NamedTuple):
    """A saved survey, without its patches. Its first attributes are those of a `PolarVolume`."""

    site: str
    time: pd.Timestamp
    duration: int
    rays: int
    is_short: bool
    fields: list[str]
    centres: pd.DataFrame
    remark: str


def _centres(volume: Volume, tracks: pd.DataFrame | None) -> pd.DataFrame:
    if tracks is None:
        latitude, longitude = volume.centres()
        centres = pd.DataFrame({"latitude": latitude, "longitude": longitude, "track": ""})
    else:
        centres = centres_at(tracks, volume.time)
    centres = centres.reindex(columns=_CENTRE_COLUMNS)
    covered = volume.covers(centres["latitude"].to_numpy(), centres["longitude"].to_numpy())
    centres = centres[covered]
    return centres.assign(ground_height=ground_height(centres["latitude"], centres["longitude"]))


def survey(files: VolumeFiles, request: Request) -> dict[str, np.ndarray]:
    """Survey a volume. Whatever is wrong with its files becomes a HookechoError that names them."""
    with naming(volume_name(files)), reading():
        volume = open_volume(files, request.site, request.dual_pol, request.polar)
        centres = _centres(volume, request.tracks)
        found = {name: centres[name].to_numpy(float) for name in _CENTRE_COLUMNS if name != "track"}
        if len(centres) and isinstance(volume, SectorVolume):
            found |= volume.sectors(found["latitude"], found["longitude"])
            found["remark"] = np.array(volume.remark())
        elif len(centres):
            # The patch holds the window at any rotation.
            reach = np.ceil(np.sqrt(2) * centred_axis(request.cells)[-1] / PATCH_SPACING)
            axis = centred_axis(2 * int(reach) + 1, PATCH_SPACING)
            middle = found["latitude"][:, None, None], found["longitude"][:, None, None]
            places = geo.displace(*middle, *np.meshgrid(axis, axis))
            found |= volume.sample(*places, found["ground_height"][:, None] + HEIGHTS)
        if isinstance(volume, PolarVolume):
            found["lowest_tilt"] = np.frombuffer(volume.lowest_tilt(), np.uint8)
    return found | {
        "track": np.array(centres["track"].tolist(), str),
        "site": np.array(volume.site),
        "time": np.array(volume.time, "datetime64[s]"),
        "duration": np.array(volume.duration),
        "rays": np.array(volume.rays),
        "is_short": np.array(volume.is_short),
    }


def save_survey(found: dict[str, np.ndarray], path: Path) -> None:
    """Keep a survey on disk, whole or not at all."""
    with writing(path, overwrite=True) as draft:
        np.savez(draft, allow_pickle=False, **found)


def read_survey(path: Path) -> Surveyed:
    """Return the small parts of a saved survey."""
    with np.load(path) as file:
        columns = [name for name in (*_CENTRE_COLUMNS, *SECTOR_DETAILS) if name in file]
        return Surveyed(
            site=str(file["site"]),
            time=pd.Timestamp(file["time"][()]),
            duration=int(file["duration"]),
            rays=int(file["rays"]),
            is_short=bool(file["is_short"]),
            fields=[name for name in KNOWN_FIELDS if name in file],
            centres=pd.DataFrame({name: file[name] for name in columns}),
            remark=str(file.get("remark", "")),
        )
