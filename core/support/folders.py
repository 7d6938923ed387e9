"""Which files in a model's folder or a Zarr store are hookecho's, and how only those are replaced.

Users keep other things in these folders, such as notes, subgroups and training data. So an existing
folder is never swapped for a new one. It stays where it is, with its mode, and the new files are
moved into it.
"""

import json
import os
import shutil
from pathlib import Path

from hookecho.core.support.errors import HookechoError

MODEL_MARKER = "spec.json"
STORE_MARKER = "zarr.json"
ATTACHMENTS = "hookecho_attachments"
"""The one subgroup of a store that is hookecho's own."""
_MODEL_FILES = (MODEL_MARKER, "weights.safetensors", "trained_on.safetensors")


def _is_array(entry: Path) -> bool:
    try:
        return json.loads((entry / STORE_MARKER).read_bytes())["node_type"] == "array"
    except (OSError, ValueError, LookupError, TypeError):
        return False


def is_zarr(folder: Path) -> bool:
    """Return whether a folder is a Zarr store, of either version of the format."""
    return (folder / STORE_MARKER).is_file() or (folder / ".zgroup").is_file()


def model_files(folder: Path) -> list[Path]:
    """Return the files of the model in a folder, its spec first, or nothing if it holds none."""
    spec, weights, tracks = (folder / name for name in _MODEL_FILES)
    if not (spec.is_file() and weights.is_file()):
        return []
    return [spec, weights, tracks] if tracks.is_file() else [spec, weights]


def store_files(folder: Path) -> list[Path]:
    """Return a Zarr store's metadata, arrays and attachments, or nothing if it isn't one."""
    if not (folder / STORE_MARKER).is_file():
        return []
    arrays = filter(_is_array, sorted(folder.iterdir()))
    return [folder / STORE_MARKER, *arrays, *folder.glob(ATTACHMENTS)]


def own_files(folder: Path, marker: str) -> list[Path]:
    """Return what a new model or store replaces in a folder. `marker` says which kind it is."""
    return {MODEL_MARKER: model_files, STORE_MARKER: store_files}[marker](folder)


def replace_own_files(draft: Path, folder: Path, marker: str, bin_folder: Path) -> None:
    """Move the files of `draft` into `folder`, and its old ones to the new folder `bin_folder`.

    The marker leaves first and arrives last, so a mixture of old and new files can never be opened.
    If a move fails, the ones before it are undone.
    """
    old = own_files(folder, marker)
    new = sorted(draft.iterdir(), key=lambda entry: entry.name == marker)
    for entry in new:
        place = folder / entry.name
        if place in old:
            shutil.copymode(place, entry)
        elif os.path.lexists(place):
            raise HookechoError(f"{place}: is in the way, and isn't hookecho's to replace; move it")
    bin_folder.mkdir()
    moves = [(entry, bin_folder / entry.name) for entry in old]
    moves += [(entry, folder / entry.name) for entry in new]
    rename_all(moves)


def rename_all(moves: list[tuple[Path, Path]]) -> None:
    """Rename each source to its target in turn, or none of them if one fails."""
    done: list[tuple[Path, Path]] = []
    try:
        for source, target in moves:
            source.rename(target)
            done.append((source, target))
    except BaseException:
        for source, target in reversed(done):
            target.rename(source)
        raise
