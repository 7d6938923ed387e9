"""Writing files so that nothing is lost, and reading small files of settings.

Every output is first written as a draft under a temporary name. It takes its real name only when it
is whole, so a failure or an interruption leaves what was there before.
"""

import os
import shutil
import tempfile
import tomllib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr
from xarray.backends.common import ArrayWriter

from hookecho.core.support.disk import reporting_full_disk
from hookecho.core.support.errors import HookechoError, naming
from hookecho.core.support.folders import own_files, rename_all, replace_own_files
from hookecho.core.support.overlap import note_input, real_path, require_apart
from hookecho.core.support.text import decode

PathOrText = str | PathLike[str]
LARGEST_SETTINGS = 10_000_000


def _draft_place(target: Path) -> Path:
    """Return a folder from which a draft can be renamed to `target`, or into it."""
    can_be_beside = os.access(target.parent, os.W_OK) and not os.path.ismount(target)
    return target if target.is_dir() and not can_be_beside else target.parent


def require_free(path: Path, overwrite: bool, marker: str | None = None) -> None:
    """Refuse, before any work is done, a path that can't or mustn't be written.

    `marker` is "spec.json" if the output is a model's folder, and "zarr.json" if it is a Zarr store.
    An existing folder is accepted only if it is empty, or is of that same kind.
    """
    target = real_path(path)
    if target.is_symlink():
        raise HookechoError(f"{path}: is a link that leads back to itself; choose another name")
    if not target.parent.is_dir():
        missing = target.parent if path.is_symlink() else path.parent
        raise HookechoError(f"{path}: there is no folder {missing}; create it first")
    folder = target if target.is_dir() else target.parent
    if not os.access(folder, os.W_OK):
        raise HookechoError(f"{path}: you may not write in {folder}; choose another folder")
    if target.is_dir():
        if marker is None:
            raise HookechoError(f"{path}: is a folder; give the name of a file")
        if not any(target.iterdir()):
            return
        if not own_files(target, marker):
            raise HookechoError(f"{path}: is a folder of other things; choose another name")
    elif path.exists() and not path.is_file():
        raise HookechoError(f"{path}: is a device or a pipe; give the name of a file")
    if target.exists() and not overwrite:
        raise HookechoError(f"{path}: already exists; choose another name, or pass --overwrite")


def _put_in_place(draft: Path, target: Path, marker: str | None) -> None:
    old = draft.with_name("old")
    if not target.exists():
        draft.rename(target)
    elif target.is_dir():
        if marker is None or not draft.is_dir():
            raise HookechoError(f"{target}: is a folder; give the name of a file")
        replace_own_files(draft, target, marker, old)
    elif draft.is_dir():
        rename_all([(target, old), (draft, target)])
    else:
        with draft.open("rb+") as file:
            os.fsync(file.fileno())  # Network disks may not report a lack of room until now.
        shutil.copymode(target, draft)
        draft.replace(target)


@contextmanager
def writing(
    path: PathOrText, overwrite: bool, marker: str | None = None, sources: Iterable[Path] = ()
) -> Iterator[Path]:
    """Yield a temporary path, whose content goes to `path` once the block has succeeded.

    A symbolic link is written through, and modes are kept. In an existing folder only hookecho's
    own files are replaced. `marker` is as in `require_free`. `sources` are the files that the
    content was read from, none of which may be replaced.
    """
    path = Path(path)
    require_apart(sources, path)
    require_free(path, overwrite, marker)
    target = real_path(path)
    place = _draft_place(target)
    with ExitStack() as stack:
        with reporting_full_disk(path, place):
            temporary = tempfile.TemporaryDirectory(
                prefix=f".{target.name[:40]}.", dir=place, ignore_cleanup_errors=True
            )
        drafts = Path(stack.enter_context(temporary))
        with reporting_full_disk(path, drafts):
            draft = drafts / f"new{path.suffix}"
            yield draft
            if not (overwrite or place == target):
                require_free(path, overwrite, marker)  # Something may have appeared meanwhile.
            _put_in_place(draft, target, marker)


def sources_of(data: xr.Dataset | xr.DataArray) -> list[Path]:
    """Return the files that a dataset or its coordinates were read from, as far as it records."""
    parts = [data, *data.coords.values()]
    if isinstance(data, xr.Dataset):
        parts += data.data_vars.values()
    return sorted({Path(part.encoding["source"]) for part in parts if "source" in part.encoding})


def write_netcdf(dataset: xr.Dataset, draft: Path, encoding: dict[Any, Any] | None = None) -> None:
    """Write a NetCDF file, computing any Dask arrays in this thread, a block at a time.

    Unlike a deferred `to_netcdf`, this closes the file when the write fails. Left open, it would
    fail again once it was collected as garbage, and print a traceback.
    """
    writer = ArrayWriter()
    with xr.backends.NetCDF4DataStore.open(draft, mode="w") as store:
        dataset.dump_to_store(store, writer=writer, encoding=encoding)
        writer.sync(chunkmanager_store_kwargs={"scheduler": "synchronous"})


def save_result(
    result: xr.Dataset | xr.DataArray, path: PathOrText, overwrite: bool = False
) -> None:
    """Write a result as NetCDF, with the settings and the model's hash that it carries.

    Parameters
    ----------
    result : xarray.Dataset or xarray.DataArray
        What a function of `hookecho.core` returned. Lazy values are computed as they are written.
    path : str or path
        The file to write. A symbolic link is written through.
    overwrite : bool
        Whether to replace a file that is there already. Its mode is kept.

    Raises
    ------
    HookechoError
        If the file exists and `overwrite` is false, if the result was computed from that file, or
        if the disk is full. The file is then as it was.
    """
    if isinstance(result, xr.DataArray):
        result = result.to_dataset(name=result.name or "values")
    with writing(path, overwrite, sources=sources_of(result)) as draft:
        write_netcdf(result.drop_encoding(), draft)


def _without_formula(cell: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    is_formula = isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{cell}" if is_formula else cell


def save_table(
    table: pd.DataFrame, path: PathOrText, overwrite: bool = False, encoding: str = "utf-8"
) -> None:
    """Write a table as CSV, with times in UTC and with no cell that a spreadsheet would run."""
    texts = [name for name, column in table.items() if column.dtype.kind in "OUT"]
    table = table.assign(**{str(name): table[name].map(_without_formula) for name in texts})
    with writing(path, overwrite) as draft:
        table.to_csv(draft, index=False, encoding=encoding, date_format="%Y-%m-%dT%H:%M:%SZ")


def read_settings(path: Path, parse: Callable[[str], Any], language: str) -> Any:
    """Return what `parse` makes of a small UTF-8 file. `language` names its format in messages."""
    if note_input(path).stat().st_size > LARGEST_SETTINGS:
        raise HookechoError(f"{path}: is over 10 MB, too large for settings; check the name")
    with naming(path):
        text = decode(path.read_bytes())
    try:
        return parse(text)
    except (ValueError, RecursionError) as error:
        raise HookechoError(f"{path}: is not valid {language}: {error}") from error


def read_toml(path: Path) -> dict[str, Any]:
    """Return the settings in a TOML file."""
    return read_settings(path, tomllib.loads, "TOML")
