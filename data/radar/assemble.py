"""From surveyed volumes, and files of storms that are cut out already, to a storm dataset."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from hookecho.core.dataset.fields import RADAR_FIELDS
from hookecho.core.dataset.schema import DETAILS, LEVELS, RADAR_AXES, UNKNOWN, complete
from hookecho.core.support.blocks import spans
from hookecho.core.weather.labels import label_scans
from hookecho.data.radar.motion import follow
from hookecho.data.radar.options import WINDOW, Options
from hookecho.data.radar.survey import read_survey
from hookecho.data.radar.windows import windows

# What the importer adds to each scan's details, with its value when unknown.
PROVENANCE = {
    "motion_source": "",
    "mirrored": np.int8(0),
    "ground_height": np.nan,
    "site": "",
    "volume": "",
}
_COLUMNS = [*DETAILS, *PROVENANCE]


@dataclass
class Outcome:
    """What became of an import's files. Each failure is one line that names its file."""

    failures: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    read: int = 0
    stormless: int = 0
    repeated: int = 0
    added: int = 0
    tornadic: int = 0
    unknown: int = 0
    relabelled: int = 0


def _observed(storms: xr.Dataset) -> np.ndarray:
    """The share of each scan's reflectivity that isn't NaN, leaving out any margin."""
    if "reflectivity" not in storms:
        return np.full(storms.sizes["storm"], np.nan, np.float32)
    margins = {axis: max(storms.sizes[axis] - WINDOW, 0) // 2 for axis in "yx"}
    window = storms["reflectivity"].isel({a: slice(m, -m or None) for a, m in margins.items()})
    shares = [window[part].notnull().mean(RADAR_AXES).values for part in spans(len(window))]
    return np.concatenate([[], *shares]).astype(np.float32)


def with_provenance(storms: xr.Dataset) -> xr.Dataset:
    """Storms with `observed`, and "unknown" for each of the importer's details that is absent."""
    count = storms.sizes["storm"]
    absent = {
        name: np.full(count, value) for name, value in PROVENANCE.items() if name not in storms
    }
    if "observed" not in storms:
        absent["observed"] = _observed(storms)
    storms = complete(storms.assign({name: ("storm", values) for name, values in absent.items()}))
    storms["ground_height"].attrs["units"] = "m"
    storms["observed"].attrs["units"] = "1"
    return storms


def _new_scans(
    surveys: Mapping[Path, Path], stored: pd.DataFrame, outcome: Outcome
) -> tuple[list[pd.DataFrame], list[str]]:
    """A table of scans for each volume that is new, and the fields that they hold between them."""
    seen = set(zip(stored["site"], stored["time"], strict=True))
    tables, fields = [], set()
    for file, saved in surveys.items():
        site, time, held, centres = read_survey(saved)
        if (site, time) in seen:
            outcome.repeated += 1
            continue
        seen.add((site, time))
        outcome.read += 1
        outcome.stormless += centres.empty
        fields |= set(held)
        centres.index = [f"{site}_{time:%Y%m%dT%H%M%S}_{k + 1}" for k in range(len(centres))]
        tables.append(
            centres.assign(
                site=site,
                time=time,
                label=np.int8(UNKNOWN),
                motion_source="",
                mirrored=(centres["latitude"] < 0).astype(np.int8),
                volume=saved.stem,
                file=str(file),
                survey=str(saved),
                patch=np.arange(len(centres)),
            )
        )
    return tables, [name for name in RADAR_FIELDS if name in fields]


def _tracked(scans: pd.DataFrame, options: Options) -> pd.DataFrame:
    """One radar's scans, old and new, with their tracks, motions and labels."""
    scans = follow(scans, options)
    if options.reports is None:
        return scans
    labels = label_scans(scans, options.reports)
    return scans.assign(label=scans["label"].where(scans["label"] != UNKNOWN, labels))


def _dataset(
    scans: pd.DataFrame, fields: list[str], options: Options, outcome: Outcome
) -> xr.Dataset:
    storms = windows(scans.astype({"patch": int}), fields, options.request.cells)
    storms = storms.assign_coords(storm=scans.index.to_numpy(object))
    storms = storms.assign({name: ("storm", scans[name].to_numpy()) for name in _COLUMNS})
    storms["time"] = storms["time"].astype("datetime64[ns]")
    if options.environment is not None and len(scans):
        columns, note = options.environment.soundings(scans)
        columns["v_wind"][scans["mirrored"].to_numpy(bool)] *= -1
        storms = storms.assign({name: (("storm", "level"), v) for name, v in columns.items()})
        storms = storms.assign_coords(level=LEVELS).assign_attrs(options.environment.attrs)
        outcome.notes += [note] if note else []
    return with_provenance(storms)


def stored_scans(store: xr.Dataset | None) -> pd.DataFrame:
    """The details of the scans that were imported into a store from radar volumes."""
    if store is None or "site" not in store:
        store = with_provenance(xr.Dataset(coords={"storm": np.array([], object)}))
    details = pd.DataFrame({name: store[name].values for name in _COLUMNS}, store.indexes["storm"])
    return details[details["site"] != ""]


def assemble(
    surveys: Mapping[Path, Path], stored: pd.DataFrame, options: Options, outcome: Outcome
) -> tuple[xr.Dataset, pd.Series]:
    """The new storms, still lazy, and the labels of `stored` scans that are now known.

    `surveys` maps each radar file to its saved survey. New storms carry on the stored tracks.
    """
    tables, fields = _new_scans(surveys, stored, outcome)
    old = stored.assign(file="", survey="", patch=0)
    scans = pd.concat([table for table in (old, *tables) if len(table)] or [old])
    scans = pd.concat([_tracked(part, options) for _, part in scans.groupby("site")] or [scans])
    labels = scans["label"][stored.index]
    scans = scans[scans["file"] != ""].sort_values(["time", "site", "patch"])
    # A volume goes in whole or not at all, so that it can be given again with a motion.
    adrift = scans["file"][scans["motion_source"] == ""].unique()
    lacks = (
        "" if options.environment is None else ", and the sounding gives none for there and then"
    )
    outcome.read -= len(adrift)
    outcome.failures += [
        f"{file}: its storms' motion is unknown{lacks}; add --motion DEG/KNOTS, --sounding FILE, "
        "or a volume within 12 minutes of it"
        for file in adrift
    ]
    storms = _dataset(
        scans[~scans["file"].isin(adrift)], fields or ["reflectivity"], options, outcome
    )
    return storms, labels[labels != stored["label"]]
