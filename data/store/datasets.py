"""Opening NetCDF and Zarr lazily, so that damage is reported whenever it is come upon."""

from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
import zarr

from hookecho.core.support.errors import HookechoError, decoding
from hookecho.data.store.lazy import lazily
from hookecho.data.unpack import NETCDF3, signature

LONGEST_AXIS = 10_000_000
_DAMAGED = "is damaged or cut short; restore it from a copy"


class _Checked:
    def __init__(self, variable: xr.Variable, path: Path) -> None:
        self.variable, self.path = variable, path

    def __call__(self, key: tuple[Any, ...]) -> np.ndarray:
        rows, *others = key
        with decoding(f"{self.path}: {_DAMAGED}"):
            # A run of rows is read four times faster than a list of them.
            if np.ndim(rows) and len(rows) and np.ptp(rows) < 3 * len(rows):
                first = rows.min()
                return self.variable[first : rows.max() + 1, *others].values[rows - first]
            return self.variable[key].values


def require_whole(path: Path) -> None:
    """Refuse a classic NetCDF file that is cut short, whose missing end would be read as zeros."""
    if path.is_file() and signature(path).startswith((NETCDF3 + b"\1", NETCDF3 + b"\2")):
        from scipy.io import netcdf_file

        with decoding(_DAMAGED):
            netcdf_file(path, mmap=True).close()  # SciPy maps every variable, and so notices


def open_dataset(path: Path, expected: str, **options: Any) -> xr.Dataset:
    """Whatever has more than one dimension is read only when indexed."""
    if not path.exists():
        raise HookechoError("there is no such file or folder; check the name")
    options |= {"engine": "zarr", "consolidated": False} if path.is_dir() else {"engine": "netcdf4"}
    options |= {"cache": False, "decode_timedelta": False, "create_default_indexes": False}
    with decoding(f"is not a NetCDF file or a Zarr store, or is damaged; give {expected}"):
        require_whole(path)
        with zarr.config.set({"codec_pipeline.batch_size": 64}):  # not a task for each chunk
            file = xr.open_dataset(path, **options)
        if max(file.sizes.values(), default=0) > LONGEST_AXIS:
            raise HookechoError(f"has a dimension of over {LONGEST_AXIS:,}, the limit; split it")
        variables = {
            name: lazily(_Checked(each, path), each) if each.ndim > 1 else each.load()
            for name, each in file.variables.items()
        }
        coords = {name: variables.pop(name) for name in file.coords}
        opened = xr.Dataset(variables, coords, file.attrs)
    opened.set_close(file.close)
    return opened
