"""Importing TorNet: first the files' headers, and then the fields of those that are new."""

from pathlib import Path
from typing import NamedTuple

import pandas as pd
import xarray as xr

from hookecho.core.support.blocks import Progress, spans
from hookecho.core.support.errors import HookechoError, naming
from hookecho.data.radar.formats import netcdf_kind, reading
from hookecho.data.radar.outcome import Outcome
from hookecho.data.radar.workers import KILLED, Mapper
from hookecho.data.tornet import staging
from hookecho.data.tornet.catalogue import catalogued, is_catalogue, splits_of
from hookecho.data.tornet.sample import FILE_NAME, Header, read_header
from hookecho.data.tornet.scans import scan_table

_FILES_IN_A_TASK = 64


class Samples(NamedTuple):
    """TorNet's files among an import's, the catalogues that were named, and notes on those."""

    paths: list[Path]
    catalogues: list[Path]
    notes: list[str]


def separate(paths: list[Path]) -> tuple[Samples, list[Path]]:
    """Return TorNet's files, with a catalogue standing for those that it lists, and the others."""
    samples = Samples([], [], [])
    others = []
    for path in paths:
        if is_catalogue(path):
            present, absent = catalogued(path)
            samples.paths.extend(present)
            samples.catalogues.append(path)
            if absent:
                samples.notes.append(f"{path} lists {absent:,} more files, which aren't here.")
        elif FILE_NAME.fullmatch(path.name) or netcdf_kind(path) == "TorNet":
            samples.paths.append(path)
        else:
            others.append(path)
    return samples._replace(paths=list(dict.fromkeys(samples.paths))), others


def _read_headers(paths: list[Path], _: None) -> list[tuple[Header, int] | str]:
    """Return each file's header and the time of its last change, or the reason why there is none."""
    found: list[tuple[Header, int] | str] = []
    for path in paths:
        try:
            with naming(path), reading():
                found.append((read_header(path), path.stat().st_mtime_ns))
        except HookechoError as error:
            found.append(str(error))
    return found


def _new_scans(
    samples: Samples, store: xr.Dataset | None, run: Mapper, outcome: Outcome, progress: Progress
) -> pd.DataFrame:
    """Return the `scan_table` of the samples that the store lacks, with each file's `version`."""
    paths = [path.absolute() for path in samples.paths]
    found: dict[Path, tuple[Header, int] | str] = {}
    tasks = (paths[part] for part in spans(len(paths), _FILES_IN_A_TASK))
    for files, results in run(_read_headers, tasks, None):
        if results is None:
            raise HookechoError(f"{files[0]}: its block of files {KILLED}")
        found.update(zip(files, results, strict=True))
        progress(len(found), len(paths))
    seen = set() if store is None else set(store["volume"].values)
    headers = {}
    versions = {}
    for path in paths:
        result = found[path]
        if isinstance(result, str):
            outcome.skip(result)
        elif result[0].volume in seen:
            outcome.repeated += 1
        else:
            headers[path], versions[str(path)] = result
            seen.add(result[0].volume)
    if not headers:
        return pd.DataFrame()
    splits = splits_of(headers, samples.catalogues)
    taken = () if store is None else store["track"].values
    scans = scan_table(list(headers), list(headers.values()), splits, taken)
    return scans.assign(version=scans["path"].map(versions))


def _remarks(scans: pd.DataFrame) -> list[str]:
    last_frames = scans.sort_values("frame").drop_duplicates("track", keep="last")
    remarks = []
    if unsplit := (last_frames["split"] == "").sum():
        remarks.append(
            f"The split of {unsplit:,} of TorNet's files is unknown; to keep it, leave them in the "
            "folders train and test, or put catalog.csv beside them."
        )
    if at_odds := (last_frames["label"] != (last_frames["ef_number"] >= 0)).sum():
        remarks.append(
            f"In {at_odds:,} of TorNet's files, the last frame's label disagrees with the rating. "
            "The labels are kept as they are."
        )
    return remarks


def import_samples(
    samples: Samples,
    store: xr.Dataset | None,
    folder: Path,
    run: Mapper,
    outcome: Outcome,
    progress: Progress,
) -> Path | None:
    """Write the samples that `store` lacks to a new store in `folder`, and return it if any are."""
    outcome.notes += samples.notes
    scans = _new_scans(samples, store, run, outcome, progress)
    if scans.empty:
        return None
    staged, scans = staging.stage(scans, folder, run, outcome, progress)
    if scans.empty:
        return None
    staging.finish(staged, scans)
    outcome.read += scans["track"].nunique()
    outcome.notes += _remarks(scans)
    return staged
