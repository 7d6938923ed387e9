"""Turning the files and folders that a user names into a list of files to read."""

import re
from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path

from hookecho.core.support.errors import HookechoError
from hookecho.core.support.files import PathOrText
from hookecho.core.support.folders import is_zarr

Files = PathOrText | Sequence[PathOrText]

# Indexes, checksums, scripts, pictures and the like, which archives and tools leave beside data.
_COMPANION = re.compile(
    r"""
    .*\.(idx|inv|index|gbx\d*|ncx\d*|ctl|aux\.xml|prj|md5|sha\d*|md5sum|sha\d+sum|sig
        |md|rst|pdf|log|json|ya?ml|toml|py|ipynb|c?sh|png|jpe?g|gif|svg|lock)
    | (readme|licen[cs]e|copying|changelog|manifest|checksums?|md5sums?|sha\d+sums?)(\..*)?
    | thumbs\.db | desktop\.ini | index\.html? | wget-log.* | .*_mdm | .*:zone\.identifier | ~\$.*
    """,
    re.IGNORECASE | re.VERBOSE,
)
_TEXT_SUFFIXES = (".txt", ".csv", ".tsv", ".xml", ".html", ".htm")


def _is_folder_of_files(path: Path) -> bool:
    return path.is_dir() and path.suffix != ".zarr" and not is_zarr(path)


def _below(folder: Path, visited: set[Path]) -> Iterator[Path]:
    """Yield the files and the Zarr stores under a folder, but for hidden ones."""
    if folder.resolve() in visited:
        return
    visited.add(folder.resolve())
    for entry in sorted(folder.iterdir()):
        if entry.name.startswith((".", "__MACOSX", "__pycache__")):
            continue
        if _is_folder_of_files(entry):
            yield from _below(entry, visited)
        else:
            yield entry


def as_paths(files: Files) -> list[Path]:
    """Return one name, or a sequence of names, as a list of paths."""
    return [Path(file) for file in ([files] if isinstance(files, str | PathLike) else files)]


def listed(files: Files, *, binary: bool = False) -> list[Path]:
    """Return each path once, with a folder standing for the files and the stores under it.

    Companion files, such as indexes and checksums, are left out unless there is nothing else.
    If the data are `binary`, so are the notes and the tables in a folder.
    """
    named = as_paths(files)
    paths: list[Path] = []
    for path in named:
        found = list(_below(path, set())) if _is_folder_of_files(path) else [path]
        if not found:
            raise HookechoError(f"{path}: the folder is empty; check the name")
        paths += found
    paths = list(dict.fromkeys(paths))
    paths = [path for path in paths if not _COMPANION.fullmatch(path.name)] or paths
    if binary:
        wanted = set(named) | {path for path in paths if path.suffix.lower() not in _TEXT_SUFFIXES}
        paths = [path for path in paths if path in wanted] or paths
    return paths
