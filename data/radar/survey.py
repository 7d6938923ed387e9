"""All that is needed of one volume: its storms' centres, and north-up patches around them."""

import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from hookecho.core.dataset.fields import RADAR_FIELDS
from hookecho.core.dataset.schema import HEIGHTS, centred_axis
from hookecho.core.support.errors import HookechoError, naming
from hookecho.core.support.files import writing
from hookecho.core.weather import geo
from hookecho.data.radar.formats import open_volume
from hookecho.data.radar.terrain import ground_height
from hookecho.data.tables.tracks import centres_at

PATCH_SPACING = 1000.0
_CENTRE_COLUMNS = ("latitude", "longitude", "ground_height", "track", "motion_u", "motion_v")


class Request(NamedTuple):
    """`cells` is the side of the final window. `tracks` gives centres in place of a search."""

    cells: int
    site: str | None = None
    tracks: pd.DataFrame | None = None


def _survey(path: Path, request: Request) -> dict[str, np.ndarray]:
    volume = open_volume(path, request.site)
    if request.tracks is None:
        latitude, longitude = volume.centres()
        centres = pd.DataFrame({"latitude": latitude, "longitude": longitude, "track": ""})
    else:
        centres = centres_at(request.tracks, volume.time)
    centres = centres.reindex(columns=_CENTRE_COLUMNS)
    centres = centres[
        volume.covers(centres["latitude"].to_numpy(), centres["longitude"].to_numpy())
    ]
    centres = centres.assign(ground_height=ground_height(centres["latitude"], centres["longitude"]))
    found = {name: centres[name].to_numpy(float) for name in _CENTRE_COLUMNS if name != "track"}
    found["track"] = np.array(centres["track"].tolist(), str)
    if len(centres):
        # The patch holds the window at any rotation.
        reach = np.ceil(np.sqrt(2) * centred_axis(request.cells)[-1] / PATCH_SPACING)
        axis = centred_axis(2 * int(reach) + 1, PATCH_SPACING)
        middle = found["latitude"][:, None, None], found["longitude"][:, None, None]
        places = geo.displace(*middle, *np.meshgrid(axis, axis))
        found |= volume.sample(*places, found["ground_height"][:, None] + HEIGHTS)
    return found | {"site": np.array(volume.site), "time": np.array(volume.time, "datetime64[s]")}


def survey(path: Path, request: Request) -> dict[str, np.ndarray]:
    """Survey a volume. Whatever is wrong with the file becomes a HookechoError that names it."""
    with naming(path), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="pyart")
        try:
            return _survey(path, request)
        except HookechoError:
            raise
        except Exception as error:  # the decoders meet damage with errors of every kind
            cause = " ".join(f"{type(error).__name__}: {error}".split())[:120]
            raise HookechoError(f"can't be read ({cause}); download it again") from error


def save_survey(found: dict[str, np.ndarray], path: Path) -> None:
    """Keep a survey on disk, whole or not at all."""
    with writing(path, overwrite=True) as draft:
        np.savez(draft, allow_pickle=False, **found)


class Surveyed(NamedTuple):
    """A saved survey, without its patches."""

    site: str
    time: pd.Timestamp
    fields: list[str]
    centres: pd.DataFrame


def read_survey(path: Path) -> Surveyed:
    """The small parts of a saved survey."""
    with np.load(path) as file:
        centres = pd.DataFrame({name: file[name] for name in _CENTRE_COLUMNS})
        fields = [name for name in RADAR_FIELDS if name in file]
        return Surveyed(str(file["site"]), pd.Timestamp(file["time"][()]), fields, centres)
