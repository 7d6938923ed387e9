"""Adding storms to a store, so that at every instant it is either the old store or the new.

The new store is built as a draft, which then takes the old one's place in a single step. A Zarr
draft shares the old store's files through hard links, so its cost is that of the new storms.
"""

import ctypes
import os
import shutil
import sys
import uuid
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
import zarr

from hookecho.core.dataset.schema import RADAR_AXES, SOUNDING_AXES
from hookecho.core.support.blocks import Progress, silent, spans
from hookecho.core.support.errors import HookechoError
from hookecho.data.store.storms import save_storms

_BLOCK = 256
_PREVIOUS = "previous"
_AT_FDCWD, _EXCHANGE = -100, 2


def _arrays(storms: xr.Dataset) -> set[str]:
    """The variables that hold more than one value a scan."""
    return {str(name) for name, v in storms.data_vars.items() if "storm" in v.dims and v.ndim > 1}


def _shared_attrs(parts: Sequence[xr.Dataset]) -> dict[str, object]:
    """What is true of all the parts, such as a single sounding."""
    first = parts[0].attrs
    same = {k: v for k, v in first.items() if all(str(p.attrs.get(k)) == str(v) for p in parts)}
    return {"source": f"{str(first.get('source')).split(' and ')[0]} and more"} | same


def joined(parts: Sequence[xr.Dataset]) -> xr.Dataset:
    """Storm datasets end to end, still lazy. What one of them lacks is NaN there."""
    parts = [part for part in parts if part.sizes["storm"]] or parts[:1]
    if len(parts) == 1:
        return parts[0]
    for axis in (*RADAR_AXES, *SOUNDING_AXES):
        if len({tuple(part[axis].values) for part in parts if axis in part.coords}) > 1:
            raise HookechoError(
                f"the storms differ in their {axis} axis; use a store for each grid"
            )
    lazy = [
        part.drop_encoding().assign(
            {n: part[n].chunk(storm=_BLOCK, token=uuid.uuid4().hex) for n in _arrays(part)}
        )
        for part in parts
    ]
    storms = xr.concat(
        lazy, "storm", data_vars="minimal", coords="minimal", compat="override", join="outer"
    )
    storms.attrs = _shared_attrs(parts)
    return storms


def _link(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:  # a file system without hard links
        shutil.copy2(source, target)


def _can_grow(path: Path, old: xr.Dataset, new: xr.Dataset) -> bool:
    """Whether the new values can be put at the end of the store's arrays, just as they are."""
    if not path.is_dir() or (new.sizes["storm"] and _arrays(old) != _arrays(new)):
        return False
    with xr.open_dataset(path, engine="zarr", consolidated=False, chunks=None) as raw:
        return all(raw[axis].equals(old[axis]) for axis in raw.indexes if axis != "storm") and all(
            raw[name].dims == old[name].dims and raw[name].encoding["dtype"] == np.float32
            for name in _arrays(old)
        )


def _grow(path: Path, draft: Path, storms: xr.Dataset, new: xr.Dataset, progress: Progress) -> None:
    """Zarr replaces a file rather than writing into it, so the linked store never changes."""
    large = _arrays(storms)
    storms.drop_vars(large).drop_encoding().to_zarr(draft, consolidated=False)
    for name in large:
        shutil.copytree(path / name, draft / name, copy_function=_link)
    for part in spans(new.sizes["storm"], _BLOCK, progress):
        for name in large:
            zarr.open_array(draft / name, mode="r+").append(new[name][part].values)


def _exchange(one: Path, other: Path) -> bool:
    """Swap two folders in one step, if the system can."""
    names = os.fsencode(one), os.fsencode(other)
    if sys.platform == "darwin":
        return not ctypes.CDLL(None).renamex_np(*names, _EXCHANGE)
    swap = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    return swap is not None and not swap(_AT_FDCWD, names[0], _AT_FDCWD, names[1], _EXCHANGE)


def recover(path: Path, folder: Path) -> None:
    """Put back a store that was stopped between two renames, and clear away old drafts."""
    if (folder / _PREVIOUS).exists() and not path.exists():
        (folder / _PREVIOUS).rename(path)
    for leftover in (folder / _PREVIOUS, folder / "draft"):
        shutil.rmtree(leftover, ignore_errors=True)


def extend(
    path: Path,
    old: xr.Dataset | None,
    new: xr.Dataset,
    labels: pd.Series,
    folder: Path,
    progress: Progress = silent,
) -> None:
    """Make `path` hold its `old` storms, with these `labels` changed, and then the `new`.

    `folder` is for drafts, on the same file system, and the caller has it to itself.
    """
    draft = folder / "draft" / path.name
    draft.parent.mkdir()
    if old is None:
        save_storms(new, draft, progress=progress)
    else:
        label = old["label"].to_series()
        label.loc[labels.index] = labels.astype(np.int8)
        storms = joined([old.assign(label=old["label"].copy(data=label.to_numpy())), new])
        if _can_grow(path, old, new):
            _grow(path, draft, storms, new, progress)
        else:
            save_storms(storms, draft, progress=progress)
    if path.is_dir():
        if _exchange(draft, path):
            return
        path.rename(folder / _PREVIOUS)
    draft.replace(path)
