"""Writing files so that nothing is lost: under a temporary name, and never over another."""

import tempfile
import tomllib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from hookecho.core.support.errors import HookechoError

PathOrText = str | PathLike[str]
LARGEST_SETTINGS = 10_000_000


def require_free(path: Path, overwrite: bool, marker: str | None = None) -> None:
    """Refuse, before any work is done, a path that can't or mustn't be written.

    A folder is replaced only if it holds the file `marker`, which shows that it is of the same
    kind as its replacement.
    """
    if not path.parent.is_dir():
        raise HookechoError(f"{path}: there is no folder {path.parent}; create it first")
    if not path.exists() or (marker and path.is_dir() and not any(path.iterdir())):
        return
    if not overwrite:
        raise HookechoError(f"{path}: already exists; choose another name, or pass --overwrite")
    if path.is_dir() and not (marker and (path / marker).exists()):
        raise HookechoError(f"{path}: is a folder of other things; choose another name")


@contextmanager
def writing(path: PathOrText, overwrite: bool, marker: str | None = None) -> Iterator[Path]:
    """Yield a temporary path, which takes the name `path` once the block has succeeded."""
    path = Path(path)
    require_free(path, overwrite, marker)
    with tempfile.TemporaryDirectory(prefix=f".{path.name}.", dir=path.parent) as folder:
        draft = Path(folder, f"new{path.suffix}")
        yield draft
        require_free(path, overwrite, marker)
        if path.exists() and (path.is_dir() or draft.is_dir()):
            path.rename(Path(folder, "old"))
        draft.replace(path)


def save_result(
    result: xr.Dataset | xr.DataArray, path: PathOrText, overwrite: bool = False
) -> None:
    """Write a result as NetCDF, with the settings and the model's hash that it carries."""
    with writing(path, overwrite) as draft:
        delayed = result.drop_encoding().to_netcdf(draft, engine="netcdf4", compute=False)
        delayed.compute(scheduler="synchronous")


def _inert(cell: object) -> object:
    """Text that a spreadsheet would run as a formula, made plain by an apostrophe."""
    is_formula = isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{cell}" if is_formula else cell


def save_table(table: pd.DataFrame, path: PathOrText, overwrite: bool = False) -> None:
    """Write a table as CSV."""
    texts = [name for name, column in table.items() if column.dtype.kind in "OUT"]
    table = table.assign(**{str(name): table[name].map(_inert) for name in texts})
    with writing(path, overwrite) as draft:
        table.to_csv(draft, index=False, date_format="%Y-%m-%dT%H:%M:%SZ")


def read_settings(path: Path, parse: Callable[[str], Any], language: str) -> Any:
    """What a small text file says."""
    if path.stat().st_size > LARGEST_SETTINGS:
        raise HookechoError(f"{path}: is over 10 MB, too large for settings; check the name")
    try:
        return parse(path.read_text("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise HookechoError(f"{path}: is not valid {language} in UTF-8: {error}") from error


def read_toml(path: Path) -> dict[str, Any]:
    """The settings in a TOML file."""
    return read_settings(path, tomllib.loads, "TOML")
