"""Telling what kind of radar file this is, and opening it."""

import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import h5py
import netCDF4
from xarray.backends.netCDF4_ import NETCDF4_PYTHON_LOCK

from hookecho.core.support.disk import reporting_full_disk
from hookecho.core.support.errors import HookechoError
from hookecho.data.radar import cfradial, level2, odim, strangers
from hookecho.data.radar.gridrad import LARGEST_GRID, GridRadVolume
from hookecho.data.radar.polar import PolarVolume
from hookecho.data.radar.sectors import SectorVolume
from hookecho.data.radar.sites import placed
from hookecho.data.radar.sweeps import LARGEST_VOLUME, MOMENT_NAMES, USUAL_MOMENTS, Header, Scan
from hookecho.data.store.datasets import require_whole
from hookecho.data.store.examples import RADAR_MATRIX
from hookecho.data.tornet import sample as tornet
from hookecho.data.unpack import HDF5, NETCDF3, require_within, signature, unpacked, unpacked_start

Volume = PolarVolume | GridRadVolume
_NETCDF = (HDF5, NETCDF3)
_MARKS = {
    "Nradobs": "GridRad",
    "dataset1": "ODIM",
    "sweep_start_ray_index": "CfRadial",
    "sweep_group_name": "CfRadial",
    "storm": "storms",
    tornet.MARK: "TorNet",
    RADAR_MATRIX: "storms",
}


def _netcdf_names(path: Path) -> tuple[set[str], set[str]]:
    """Return the names of the variables and of the dimensions at the top of a NetCDF file."""
    # The NetCDF library allows one thread at a time, and another may be reading a store.
    with NETCDF4_PYTHON_LOCK, netCDF4.Dataset(path) as file:
        return set(file.variables), set(file.dimensions)


def _kind(path: Path) -> str | None:
    """Return the value in `_MARKS` for a NetCDF or HDF5 file, if there is one."""
    if signature(path).startswith(HDF5):
        with h5py.File(path) as file:
            names = set(file)
    else:
        names = set.union(*_netcdf_names(path))
    return next((kind for mark, kind in _MARKS.items() if mark in names), None)


def _size(path: Path) -> int:
    """Return the bytes that a NetCDF or HDF5 file holds, without unpacking any of them."""
    if not signature(path).startswith(HDF5):
        return path.stat().st_size
    with h5py.File(path) as file:
        names: list[str] = []
        file.visit(names.append)
        return sum(getattr(file[name], "nbytes", 0) for name in names)


@contextmanager
def _plain_netcdf(path: Path) -> Iterator[Path]:
    """Yield the path of a NetCDF or HDF5 file, or of an unpacked copy if it is compressed."""
    if signature(path).startswith(_NETCDF):
        yield path
        return
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, path.name)
        with reporting_full_disk(copy, Path(folder)):
            copy.write_bytes(unpacked(path, LARGEST_VOLUME))
        yield copy


@contextmanager
def reading() -> Iterator[None]:
    """Turn whatever a decoder raises on a bad file into one line that gives the cause."""
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="pyart|xradar")
            yield
    except HookechoError:
        raise
    except PermissionError as error:
        raise HookechoError("may not be read; check its permissions") from error
    except MemoryError as error:
        raise HookechoError("needs more memory than is free; try --workers 1") from error
    except Exception as error:
        if "truncated file" in str(error):
            raise HookechoError("is cut short; download it again") from error
        cause = " ".join(f"{type(error).__name__}: {error}".split())[:120]
        raise HookechoError(
            f"is damaged, or departs from its format ({cause}); compare it with its source"
        ) from error


def netcdf_kind(path: Path) -> str | None:
    """Return what an uncompressed NetCDF or HDF5 file holds, as a value of `_MARKS`, if it is one."""
    try:
        with reading():
            return _kind(path) if path.is_file() and signature(path).startswith(_NETCDF) else None
    except HookechoError:
        return None  # The fault is reported when the file is opened as a volume.


def holds_storms(path: Path) -> bool:
    """Return whether this is an example file or a storm store, whose storms are cut out already."""
    return path.is_dir() or path.suffix == ".zarr" or netcdf_kind(path) == "storms"


def holds_radar(path: Path) -> bool:
    """Return whether a file, compressed or not, is in one of the formats of radar volumes."""
    with reading():
        start = unpacked_start(path)
        if not start.startswith(_NETCDF):
            return start.startswith(level2.SIGNATURES) or level2.is_later_chunk(start)
        with _plain_netcdf(path) as plain:
            return _kind(plain) is not None


def read_header(path: Path) -> Header | None:
    """Return the header of an ODIM or CfRadial file, or None for any other file."""
    if not unpacked_start(path).startswith(_NETCDF):
        return None
    with _plain_netcdf(path) as plain:
        read = {"ODIM": odim.read_header, "CfRadial": cfradial.read_header}.get(_kind(plain) or "")
        if read is None:
            return None
        require_within(plain.stat().st_size, LARGEST_VOLUME)
        return read(plain)


def _read_netcdf(paths: Sequence[Path], dual_pol: bool) -> Scan | GridRadVolume:
    for path in paths:
        require_whole(path)
    kind = _kind(paths[0])
    if kind in ("storms", "TorNet"):
        raise HookechoError("is a compressed file of storms; unpack it first")
    if kind is None:
        raise HookechoError(strangers.describe_netcdf(*_netcdf_names(paths[0])))
    require_within(sum(map(_size, paths)), LARGEST_GRID if kind == "GridRad" else LARGEST_VOLUME)
    if kind == "GridRad":
        with NETCDF4_PYTHON_LOCK:
            return GridRadVolume(paths[0], dual_pol)
    read = odim.read_odim if kind == "ODIM" else cfradial.read_cfradial
    return read(paths, MOMENT_NAMES if dual_pol else USUAL_MOMENTS)


def _read(paths: Sequence[Path], dual_pol: bool, polar: bool) -> Scan | GridRadVolume:
    start = unpacked_start(paths[0])
    if start.startswith(_NETCDF) and polar:
        raise HookechoError(
            "is not NEXRAD Level II, which the polar grid needs; use the usual grid"
        )
    if start.startswith(_NETCDF):
        with ExitStack() as stack:
            plain = [stack.enter_context(_plain_netcdf(path)) for path in paths]
            return _read_netcdf(plain, dual_pol)
    if level2.is_later_chunk(start):
        raise HookechoError(
            "is a real-time chunk of Level II without its first, whose name ends in -001-S; "
            "give all the volume's chunks together"
        )
    if not start.startswith(level2.SIGNATURES):
        raise HookechoError(strangers.describe_bytes(start))
    require_within(sum(path.stat().st_size for path in paths), LARGEST_VOLUME)
    content = b"".join(unpacked(path, LARGEST_VOLUME) for path in paths)
    return level2.read_level2(content, MOMENT_NAMES if dual_pol or polar else USUAL_MOMENTS, polar)


def open_volume(
    paths: Sequence[Path], site: str | None = None, dual_pol: bool = False, polar: bool = False
) -> Volume:
    """Open the files of one volume, compressed or not. `site` places a radar that has no place.

    `dual_pol` and `polar` are as in a `Request`.
    """
    found = _read(paths, dual_pol, polar)
    if isinstance(found, GridRadVolume):
        return found
    scan = found._replace(site=placed(found.site, site, paths[0].name))
    return SectorVolume(scan) if polar else PolarVolume(scan, dual_pol)
