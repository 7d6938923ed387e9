"""Telling what kind of radar file this is, and opening it."""

import tempfile
from pathlib import Path

import h5py
import netCDF4
from xarray.backends.netCDF4_ import NETCDF4_PYTHON_LOCK

from hookecho.core.support.errors import HookechoError
from hookecho.data.radar import exchange, level2
from hookecho.data.radar.gridrad import LARGEST_GRID, GridRadVolume
from hookecho.data.radar.polar import PolarVolume
from hookecho.data.radar.sweeps import LARGEST_VOLUME
from hookecho.data.store.datasets import require_whole
from hookecho.data.store.examples import RADAR_MATRIX
from hookecho.data.unpack import HDF5, NETCDF3, require_within, signature, unpacked

Volume = PolarVolume | GridRadVolume
_NETCDF = NETCDF4_PYTHON_LOCK  # the library allows one thread at a time, and a store may be open
_UNKNOWN = "is not NEXRAD Level II, ODIM, CfRadial 1, GridRad or an example file; give one of those"


def _names(path: Path) -> set[str]:
    """What is at the top of a NetCDF or HDF5 file."""
    if signature(path).startswith(HDF5):
        with h5py.File(path) as file:
            return set(file)
    with _NETCDF, netCDF4.Dataset(path) as file:
        return {*file.variables, *file.dimensions}


def _size(path: Path) -> int:
    """The bytes that a NetCDF or HDF5 file holds, before any is unpacked."""
    if not signature(path).startswith(HDF5):
        return path.stat().st_size
    with h5py.File(path) as file:
        names: list[str] = []
        file.visit(names.append)
        return sum(getattr(file[name], "nbytes", 0) for name in names)


def holds_storms(path: Path) -> bool:
    """Whether this is an example file or a storm store, whose storms are cut out already."""
    if path.suffix == ".zarr":
        return True
    try:
        is_netcdf = signature(path).startswith((HDF5, NETCDF3))
        return is_netcdf and bool({RADAR_MATRIX, "storm"} & _names(path))
    except Exception:
        return False  # damage is reported when it is opened as a volume


def _open_netcdf(path: Path, site: str | None) -> Volume:
    require_whole(path)
    names, size = _names(path), _size(path)
    if "Nradobs" in names:
        require_within(size, LARGEST_GRID)
        with _NETCDF:
            return GridRadVolume(path)
    require_within(size, LARGEST_VOLUME)
    if "dataset1" in names:
        return PolarVolume(exchange.read_odim(path, site))
    if "sweep_start_ray_index" in names:
        with _NETCDF:
            scan = exchange.read_cfradial(path, site)
        return PolarVolume(scan)
    raise HookechoError(_UNKNOWN)


def open_volume(path: Path, site: str | None = None) -> Volume:
    """A radar file of any known format, compressed or not. `site` places one that has no place."""
    if signature(path).startswith((HDF5, NETCDF3)):
        return _open_netcdf(path, site)
    content = unpacked(path, LARGEST_VOLUME)
    if content.startswith(level2.SIGNATURES):
        return PolarVolume(level2.read_level2(content, path.name, site))
    if not content.startswith((HDF5, NETCDF3)):
        raise HookechoError(_UNKNOWN)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, path.name).write_bytes(content)
        return _open_netcdf(Path(folder, path.name), site)
