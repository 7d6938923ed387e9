"""Importing storms that are cut out already, from stores and example files.

Their ids can't be trusted to be unique. Scans without ids are numbered from 0 in every file, and
people number their own afresh each month. So an id that is taken marks a repeat only if the scan
is the same, and otherwise the file's name is put in front of it.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from hookecho.core.dataset.fields import gridded_fields
from hookecho.core.dataset.schema import as_text, is_optimised, is_simulated
from hookecho.core.dataset.values import clean_storms
from hookecho.core.support.blocks import spans
from hookecho.core.support.errors import HookechoError, naming
from hookecho.data.radar.batch import fingerprint
from hookecho.data.radar.outcome import Outcome
from hookecho.data.radar.provenance import with_provenance
from hookecho.data.store.join import per_scan, require_alike
from hookecho.data.store.storms import open_storms


def open_real(path: Path) -> xr.Dataset:
    """Open storms that were observed, with the variables that the importer records."""
    storms = open_storms(path)
    with naming(path):
        if is_simulated(storms) or is_optimised(storms):
            kind = "simulated" if is_simulated(storms) else "optimised"
            raise HookechoError(f"holds {kind} storms; keep them apart from real ones")
        recorded = with_provenance(storms)
    recorded.set_close(storms.close)
    return recorded


def _same_scans(one: xr.Dataset, other: xr.Dataset) -> np.ndarray:
    """Return whether each scan of one dataset is the scan in that position of the other.

    Two imports of one radar volume count as the same even if they turned it to different motions.
    """
    times = one["time"].values, other["time"].values
    same_time = (times[0] == times[1]) | (np.isnat(times[0]) & np.isnat(times[1]))
    is_imported = (one["motion_source"].values != "") & (other["motion_source"].values != "")
    same_place = np.isclose(one["latitude"].values, other["latitude"].values, rtol=0, atol=1e-4)
    same_volume = is_imported & same_place & (one["site"].values == other["site"].values)
    fields = gridded_fields(one).keys() & gridded_fields(other).keys()
    same_values = np.full(len(same_time), bool(fields))
    for part in spans(len(same_time)):
        for name in fields:
            if (same_time & same_values & ~same_volume)[part].any():
                values = one[name][part].values, other[name][part].values
                is_close = np.isclose(*values, rtol=1e-6, atol=0, equal_nan=True)
                same_values[part] &= is_close.reshape(len(is_close), -1).all(axis=1)
    return same_time & (same_volume | same_values)


def _compare(storms: xr.Dataset, ids: pd.Index, held: list[xr.Dataset]) -> tuple[np.ndarray, ...]:
    """Return which of these ids are taken, and which are taken by the very same scan."""
    is_taken = np.zeros(len(ids), bool)
    is_repeat = np.zeros(len(ids), bool)
    for part in held:
        places = part.indexes["storm"].get_indexer(ids)
        rows = np.flatnonzero(places >= 0)
        if len(rows):
            is_taken[rows] = True
            is_repeat[rows] = _same_scans(storms.isel(storm=rows), part.isel(storm=places[rows]))
    return is_taken, is_repeat


def _new_scans(storms: xr.Dataset, prefixes: list[str], held: list[xr.Dataset]) -> xr.Dataset:
    """Return the scans that aren't held, under the first prefix that frees their ids."""
    is_numbered = all(name.isdigit() for name in storms.indexes["storm"])
    for prefix in prefixes:
        ids = pd.Index([prefix + name for name in storms.indexes["storm"]], object)
        is_taken, is_repeat = _compare(storms, ids, held)
        if (is_taken == is_repeat).all():
            break
        if not is_numbered:
            # Numbered scans that match, such as two blank ones, do so by chance. Named ones don't.
            storms = storms.isel(storm=~is_repeat)
    else:
        raise HookechoError("has ids that other scans have already; give its scans new ids")
    tracks = np.array([name and prefix + name for name in storms["track"].values], object)
    storms = storms.assign_coords(storm=ids.to_numpy(object)).assign(track=("storm", tracks))
    return storms.isel(storm=~is_repeat)


def _with_own_constants(storms: xr.Dataset, held: list[xr.Dataset]) -> xr.Dataset:
    """Give each scan its own copy of any constant that has another value in a held dataset."""
    spread = {}
    for name in storms.variables.keys() - per_scan(storms).keys() - storms.sizes.keys():
        constant = storms.variables[name]
        if not all(constant.equals(part.variables.get(name, constant)) for part in held):
            spread[name] = constant.set_dims({"storm": storms.sizes["storm"], **constant.sizes})
    return storms.assign(spread)


def _files(path: Path) -> list[Path]:
    return sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path]


def ready_made(paths: list[Path], held: list[xr.Dataset], outcome: Outcome) -> list[xr.Dataset]:
    """Return the storms of stores and example files, but for those in the `held` datasets."""
    held = [part for part in held if part.sizes["storm"]]
    seen = {name for part in held for name in as_text(part["volume"].values)}
    parts = []
    for path in paths:
        try:
            storms = open_real(path)
            with naming(path):
                digest = fingerprint(_files(path))
                if digest in seen:
                    outcome.repeated += 1
                    continue
                for part in held[:1]:
                    require_alike(part, storms)
                # A value that can't be right must not get into a store that is sound.
                for rows in spans(storms.sizes["storm"]):
                    clean_storms(storms.isel(storm=rows))
                stem = path.resolve().stem if path.name in ("", "..") else path.stem
                storms = _new_scans(storms, ["", f"{stem}-", f"{stem}-{digest[:8]}-"], held)
        except HookechoError as error:
            outcome.skip(str(error))
            continue
        seen.add(digest)
        if not storms.sizes["storm"]:
            outcome.repeated += 1
            continue
        outcome.read += 1
        volumes = np.array([name or digest for name in as_text(storms["volume"].values)], object)
        storms = _with_own_constants(storms, held).assign(volume=("storm", volumes))
        parts.append(storms)
        held.append(storms)
    return parts
