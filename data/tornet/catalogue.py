"""TorNet's catalogue, which lists its files and says which of them are for testing."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path, PureWindowsPath

import pandas as pd

from hookecho.core.support.errors import HookechoError, decoding

CATALOGUE = "catalog.csv"
SPLITS = ("train", "test")
_COLUMNS = ["filename", "type"]


def is_catalogue(path: Path) -> bool:
    """Return whether a file is a table with the columns of TorNet's catalogue."""
    if path.suffix.lower() != ".csv" or not path.is_file():
        return False
    with decoding(f"{path}: can't be read; check its permissions"), path.open("rb") as file:
        heading = file.readline(4096)
    return all(column.encode() in heading for column in _COLUMNS)


def _read(path: Path) -> pd.DataFrame:
    """Return the `type` of each row of a catalogue, and its `filename` with forward slashes."""
    with decoding(f"{path}: is not a table like TorNet's {CATALOGUE}; use the published one"):
        table = pd.read_csv(path, usecols=_COLUMNS, dtype=str, encoding="utf-8-sig")
    table = table.dropna(subset="filename")
    names = [PureWindowsPath(name.strip()).as_posix() for name in table["filename"]]
    return table.assign(filename=names, type=table["type"].fillna("").str.strip().str.lower())


def _splits_by_name(path: Path) -> dict[str, str]:
    table = _read(path)
    table = table[table["type"].isin(SPLITS)]
    return dict(zip(table["filename"].str.rsplit("/", n=1).str[-1], table["type"], strict=True))


def catalogued(path: Path) -> tuple[list[Path], int]:
    """Return the files that a catalogue lists and that are here, and the number that aren't.

    TorNet comes in an archive for each year, and many people have only some of them.
    """
    listed = [path.parent / name for name in _read(path)["filename"]]
    present = [file for file in listed if file.exists()]
    if not present:
        example = f", such as {listed[0]}" if listed else ""
        raise HookechoError(
            f"{path}: none of the files that it lists is here{example}; keep it in the folder "
            "that holds train and test"
        )
    return present, len(listed) - len(present)


def splits_of(paths: Iterable[Path], catalogues: Iterable[Path]) -> list[str]:
    """Return "train" or "test" for each file, or "" if that isn't known.

    The evidence is, in order: the `catalogues` that were named, a catalogue in the file's folder or
    in one of the two above it, and the name of one of those folders.
    """
    named: dict[str, str] = {}
    for catalogue in catalogues:
        named |= _splits_by_name(catalogue)
    read_once = cache(_splits_by_name)

    @cache
    def evidence(folder: Path) -> tuple[dict[str, str], str]:
        near = [folder.absolute(), *folder.absolute().parents][:3]
        found = [each / CATALOGUE for each in near if is_catalogue(each / CATALOGUE)]
        by_folder = next((each.name for each in near[:2] if each.name in SPLITS), "")
        return read_once(found[0]) if found else {}, by_folder

    def split_of(path: Path) -> str:
        nearby, by_folder = evidence(path.parent)
        return named.get(path.name) or nearby.get(path.name, by_folder)

    return [split_of(path) for path in paths]
