"""Opening NetCDF and Zarr lazily, so that damage is reported whenever it is come upon."""

from pathlib import Path
from typing import Any

import h5py
import numpy as np
import xarray as xr
import zarr

from hookecho.core.support.errors import HookechoError, decoding
from hookecho.core.support.fingerprint import stamp
from hookecho.data.store.chunks import DAMAGED, LOST_NUMBER, require_all_chunks
from hookecho.data.store.lazy import lazily
from hookecho.data.store.slabs import Slabs, slabs_of
from hookecho.data.unpack import NETCDF3, signature

LONGEST_AXIS = 10_000_000


class _StoredVariable:
    """Reads parts of one variable of a file, and names the file if it can't."""

    def __init__(
        self, variable: xr.Variable, name: str, path: Path, opened: str, slabs: Slabs | None
    ) -> None:
        self.variable = variable
        self.name = name
        self.path = path
        self._real_path = path.resolve()
        self._stamp_when_opened = opened
        self._slabs = slabs

    def __call__(self, key: tuple[Any, ...]) -> np.ndarray:
        with decoding(f"{self.path}: {DAMAGED}"):
            values = self._slabs.read(key) if self._slabs else self._read(*key)
        lost = np.float32(LOST_NUMBER)
        if self.variable.encoding.get("fill_value") == lost and lost in values:
            raise HookechoError(f"{self.path}: {DAMAGED}")
        return values

    def _read(self, rows: Any, *others: Any) -> np.ndarray:
        # A run of rows is read four times faster than a list of them.
        if np.ndim(rows) and len(rows) and np.ptp(rows) < 3 * len(rows):
            first = rows.min()
            return self.variable[first : rows.max() + 1, *others].values[rows - first]
        return self.variable[rows, *others].values

    def version(self) -> tuple[str, ...]:
        """Return text that changes whenever the stored values might have."""
        path = self._real_path
        files = path / self.name if path.is_dir() else path
        now = stamp(files) if files.exists() else ""
        if self._slabs:
            self._slabs.forget()  # What is read from now on must be of this version.
        return (str(path), self.name, self._stamp_when_opened, now)


def require_whole(path: Path) -> None:
    """Refuse a classic NetCDF file that is cut short, whose missing end would be read as zeros."""
    if path.is_file() and signature(path).startswith((NETCDF3 + b"\1", NETCDF3 + b"\2")):
        from scipy.io import netcdf_file

        with decoding(DAMAGED):
            netcdf_file(path, mmap=True).close()  # SciPy maps every variable, and so notices.


def _h5py_can_read(array: h5py.Dataset) -> bool:
    """Return whether h5py has the filters that an array was compressed with."""
    settings = array.id.get_create_plist()
    filters = [settings.get_filter(k)[0] for k in range(settings.get_nfilters())]
    return all(map(h5py.h5z.filter_avail, filters))


def _engine(path: Path) -> dict[str, Any]:
    """Return the options that choose xarray's reader for a file.

    The netCDF C library can crash the process when a file with text variables is opened again while
    it is still open, as a store often is. So h5netcdf reads such files.
    """
    if path.is_dir():
        return {"engine": "zarr", "consolidated": False}
    if h5py.is_hdf5(path):
        with h5py.File(path) as file:
            arrays = [item for item in file.values() if isinstance(item, h5py.Dataset)]
            if any(array.dtype.kind == "O" for array in arrays) and all(
                map(_h5py_can_read, arrays)
            ):
                return {"engine": "h5netcdf", "phony_dims": "access"}
    return {"engine": "netcdf4"}


def open_dataset(path: Path, expected: str, **options: Any) -> xr.Dataset:
    """Open a NetCDF file or a Zarr store. Arrays of several dimensions are read only when indexed.

    `expected` says what the file should be, for messages. The result's encoding has the file's
    `stamp`.
    """
    if not path.exists():
        raise HookechoError("there is no such file or folder; check the name")
    options |= {"cache": False, "decode_timedelta": False, "create_default_indexes": False}
    with decoding(f"is not a NetCDF file or a Zarr store, or is damaged; give {expected}"):
        require_whole(path)
        if (path / "zarr.json").is_file() or (path / ".zgroup").is_file():
            require_all_chunks(path)
        # Zarr would otherwise make a task of each chunk, which is slow.
        with zarr.config.set({"codec_pipeline.batch_size": 64}):
            file = xr.open_dataset(path, **_engine(path), **options)
        if max(file.sizes.values(), default=0) > LONGEST_AXIS:
            raise HookechoError(f"has a dimension of over {LONGEST_AXIS:,}, the limit; split it")
        opened_stamp = stamp(path)
        slabs = slabs_of(file)
        variables = {}
        for name, variable in file.variables.items():
            if variable.ndim > 1:
                stored = _StoredVariable(variable, str(name), path, opened_stamp, slabs.get(name))
                variables[name] = lazily(stored, variable, stored.version)
            else:
                variables[name] = variable.load()
        coords = {name: variables.pop(name) for name in file.coords}
        opened = xr.Dataset(variables, coords, file.attrs)
    opened.set_close(file.close)
    opened.encoding["stamp"] = opened_stamp
    return opened
