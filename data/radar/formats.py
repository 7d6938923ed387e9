"""Telling what kind of radar file this is, and opening it."""

import tempfile
from pathlib import Path

import netCDF4

from hookecho.core.errors import HookechoError
from hookecho.data.examples import RADAR_MATRIX
from hookecho.data.radar import exchange, level2
from hookecho.data.radar.gridrad import LARGEST_GRID, GridRadVolume
from hookecho.data.radar.polar import PolarVolume
from hookecho.data.radar.sweeps import LARGEST_VOLUME
from hookecho.data.unpack import HDF5, NETCDF3, require_within, signature, unpacked

Volume = PolarVolume | GridRadVolume
_UNKNOWN = "is not NEXRAD Level II, ODIM, CfRadial 1, GridRad or an example file; give one of those"


def _size(group: netCDF4.Dataset) -> int:
    """The bytes that a file says it holds, before any is unpacked."""
    own = sum(int(v.size) * getattr(v.dtype, "itemsize", 1) for v in group.variables.values())
    return own + sum(map(_size, group.groups.values()))


def holds_storms(path: Path) -> bool:
    """Whether this is an example file or a storm store, whose storms are cut out already."""
    try:
        if not signature(path).startswith((HDF5, NETCDF3)):
            return False
        with netCDF4.Dataset(path) as file:
            return RADAR_MATRIX in file.variables or "storm" in file.dimensions
    except (OSError, HookechoError):
        return False  # reported when it is opened as a volume


def _open_netcdf(path: Path, site: str | None) -> Volume:
    with netCDF4.Dataset(path) as file:
        names, size = {*file.variables, *file.groups}, _size(file)
    if "Nradobs" in names:
        require_within(size, LARGEST_GRID)
        return GridRadVolume(path)
    require_within(size, LARGEST_VOLUME)
    if "dataset1" in names:
        return PolarVolume(exchange.read_odim(path, site))
    if "sweep_start_ray_index" in names:
        return PolarVolume(exchange.read_cfradial(path, site))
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
