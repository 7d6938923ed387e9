"""From surveyed volumes to storms that are tracked, labelled and given soundings."""

import itertools
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from hookecho.core.dataset.fields import KNOWN_FIELDS, SOUNDING_VARIABLES, on_grid
from hookecho.core.dataset.schema import LEVELS, UNKNOWN
from hookecho.core.weather.labels import label_scans
from hookecho.data.radar.copies import Copies, is_fuller, predecessors
from hookecho.data.radar.grouping import VolumeFiles, volume_name
from hookecho.data.radar.motion import follow
from hookecho.data.radar.options import Options
from hookecho.data.radar.outcome import Outcome
from hookecho.data.radar.polar import DUAL_POL_SOURCES
from hookecho.data.radar.provenance import COLUMNS, stored_scans, with_provenance
from hookecho.data.radar.sector_labels import label_sectors
from hookecho.data.radar.sectors import sectors
from hookecho.data.radar.survey import Surveyed, read_survey
from hookecho.data.radar.windows import windows
from hookecho.data.store.join import joined, per_scan
from hookecho.data.tables.states import state_at


class Assembled(NamedTuple):
    """New storms, still lazy, and what they mean for the store.

    `labels` are those of stored scans that have changed. `replaced` are the ids of stored scans that
    give way to a fuller copy of their volume. `surveys` are those of the volumes that go in.
    """

    storms: xr.Dataset
    labels: pd.Series
    replaced: list[str]
    surveys: list[Path]


class _NewVolume(NamedTuple):
    files: VolumeFiles
    surveyed: Surveyed
    scans: pd.DataFrame
    replaces: list[str]


def _scans(volume: Surveyed, saved: Path, taken: set[str]) -> pd.DataFrame:
    """Return a row for each of a volume's storms, under ids that aren't `taken`."""
    centres = volume.centres
    is_turned = "centre_range" not in centres
    names = (f"{volume.site}_{volume.time:%Y%m%dT%H%M%S}_{k}" for k in itertools.count(1))
    ids = list(itertools.islice((name for name in names if name not in taken), len(centres)))
    return centres.set_axis(pd.Index(ids, object)).assign(
        site=volume.site,
        time=volume.time,
        label=np.int8(UNKNOWN),
        motion_source="",
        mirrored=((centres["latitude"].to_numpy() < 0) & is_turned).astype(np.int8),
        volume=saved.stem,
        volume_rays=np.int32(volume.rays),
        volume_seconds=np.int32(volume.duration),
        survey=str(saved),
        patch=np.arange(len(centres)),
        predecessor="",
    )


def _succeeding(scans: pd.DataFrame, earlier: pd.DataFrame, stored: pd.DataFrame) -> pd.DataFrame:
    """Give each storm of a fuller copy the label that it had, and its track if that goes on."""
    scans = scans.copy()
    continuing = set(stored["track"].drop(earlier.index))
    for name, before in predecessors(scans, earlier).items():
        scans.loc[name, ["predecessor", "label"]] = before, earlier.at[before, "label"]
        if not scans.at[name, "track"] and earlier.at[before, "track"] in continuing:
            scans.at[name, "track"] = earlier.at[before, "track"]
    return scans


def _new_volumes(
    surveys: Mapping[VolumeFiles, Path],
    store: xr.Dataset | None,
    stored: pd.DataFrame,
    outcome: Outcome,
) -> Iterator[_NewVolume]:
    """Yield the fullest copy of each volume, unless the store has one that is as full."""
    in_store = Copies()
    for _, scans in stored.groupby(["site", "time", "volume"]) if surveys else ():
        first = scans.iloc[0]
        in_store.add(first["site"], first["time"], int(first["volume_seconds"]), scans)
    stored_fields = set() if store is None else set(map(str, store))
    taken = set() if store is None else set(store.indexes["storm"])
    chosen = Copies()
    volumes = {files: read_survey(saved) for files, saved in surveys.items()}
    for files, volume in sorted(volumes.items(), key=lambda item: -item[1].rays):
        copies = in_store.find(volume)
        earlier = pd.concat(copies) if copies else stored[:0]
        if chosen.find(volume) or (copies and not is_fuller(volume, earlier, stored_fields)):
            outcome.repeated += len(files)
            continue
        taken -= set(earlier.index)
        scans = _scans(volume, surveys[files], taken)
        taken |= set(scans.index)
        chosen.add(volume.site, volume.time, volume.duration, scans)
        if copies:
            scans = _succeeding(scans, earlier, stored)
        yield _NewVolume(files, volume, scans, list(earlier.index))


def _tracked(scans: pd.DataFrame, options: Options) -> pd.DataFrame:
    """Return one radar's scans, old and new, with their tracks, motions and labels."""
    scans = follow(scans, options)
    if options.reports is None:
        return scans
    # Labels only ever rise, from unknown (-1) to none (0) to a tornado (1). A table that covers
    # less than an earlier one can't undo what that one showed.
    if options.request.polar:
        labels = label_sectors(scans, options.reports)
    else:
        labels = label_scans(scans, options.reports, state_at).to_numpy()
    return scans.assign(label=np.maximum(scans["label"], labels))


def _dataset(
    scans: pd.DataFrame, fields: list[str], options: Options, outcome: Outcome
) -> xr.Dataset:
    request = options.request
    storms = sectors(scans, fields) if request.polar else windows(scans, fields, request.cells)
    storms = storms.assign_coords(storm=scans.index.to_numpy(object))
    storms = storms.assign({name: ("storm", scans[name].to_numpy(copy=True)) for name in COLUMNS})
    storms["time"] = storms["time"].astype("datetime64[ns]")
    if options.environment is not None and len(scans):
        columns, note = options.environment.soundings(scans)
        for name, values in columns.items():
            values[scans["mirrored"].to_numpy(bool)] *= SOUNDING_VARIABLES[name].mirror_sign
            storms[name] = ("storm", "level"), values
        storms = storms.assign_coords(level=LEVELS).assign_attrs(options.environment.attrs)
        if note:
            outcome.notes.append(note)
    return with_provenance(storms)


def _with_inherited(storms: xr.Dataset, predecessor: pd.Series, store: xr.Dataset) -> xr.Dataset:
    """Give storms whatever else was stored for those they replace, such as a sounding or a note."""
    is_heir = (predecessor != "").to_numpy()
    names = [name for name, variable in per_scan(store).items() if not on_grid(variable)]
    names = [name for name in names if name not in storms.variables]
    if not (names and is_heir.any()):
        return storms
    heirs = storms.isel(storm=is_heir)
    inherited = store[names].sel(storm=predecessor[is_heir].to_numpy(object))
    heirs = heirs.assign({name: inherited.variables[name].compute() for name in names})
    heirs = heirs.assign_coords(
        {axis: store[axis] for axis in inherited.indexes if axis != "storm"}
    )
    return joined([heirs, storms.isel(storm=~is_heir)]).sel(storm=storms["storm"].values)


def _record(volume: _NewVolume, outcome: Outcome) -> None:
    outcome.read += len(volume.files)
    outcome.replaced += len(volume.replaces)
    if volume.scans.empty:
        outcome.stormless += len(volume.files)
    if volume.surveyed.remark:
        outcome.notes.append(f"{volume_name(volume.files)}: {volume.surveyed.remark}.")
    elif volume.surveyed.is_short:
        outcome.notes.append(
            f"{volume_name(volume.files)}: the volume is cut short, so storms and their upper "
            "levels may be missing; importing a fuller copy replaces it."
        )


def assemble(
    surveys: Mapping[VolumeFiles, Path],
    store: xr.Dataset | None,
    options: Options,
    outcome: Outcome,
) -> Assembled:
    """Turn saved surveys into storms, which carry on the tracks of those in `store`."""
    stored = stored_scans(store)
    volumes = list(_new_volumes(surveys, store, stored, outcome))
    old = stored.drop([name for volume in volumes for name in volume.replaces], errors="ignore")
    old = old.assign(survey="", patch=0, predecessor="")
    tables = [table for table in (old, *(volume.scans for volume in volumes)) if len(table)]
    scans = pd.concat(tables or [old])
    scans = pd.concat([_tracked(part, options) for _, part in scans.groupby("site")] or [scans])
    is_old = scans["survey"] == ""
    labels = scans["label"][is_old].reindex(old.index)
    scans = scans[~is_old]

    # A volume goes in whole or not at all, so that it can be given again with a motion.
    motionless = set(scans.index[scans["motion_source"] == ""])
    lack = "" if options.environment is None else ", and the sounding gives none for there and then"
    accepted = []
    for volume in volumes:
        if motionless.isdisjoint(volume.scans.index):
            accepted.append(volume)
            _record(volume, outcome)
        else:
            outcome.skip(
                f"{volume_name(volume.files)}: its storms' motion is unknown{lack}; add "
                "--motion DEG/KNOTS, --sounding FILE, or a volume within 12 minutes of it",
                len(volume.files),
            )
    scans = scans.loc[[name for volume in accepted for name in volume.scans.index]]
    scans = scans.sort_values(["time", "site", "volume", "patch"])
    measured = {name for volume in accepted for name in volume.surveyed.fields}
    fields = [name for name in KNOWN_FIELDS if name in measured] or ["reflectivity"]
    if options.request.dual_pol and len(scans) and measured.isdisjoint(DUAL_POL_SOURCES):
        outcome.notes.append("These volumes have no fields of dual polarisation.")
    storms = _dataset(scans, fields, options, outcome)
    if store is not None:
        storms = _with_inherited(storms, scans["predecessor"], store)
    replaced = [name for volume in accepted for name in volume.replaces]
    used = [surveys[volume.files] for volume in accepted]
    return Assembled(storms, labels[labels != old["label"]], replaced, used)
