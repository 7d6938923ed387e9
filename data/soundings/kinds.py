"""Telling what a file is, so that one that holds no sounding is refused for the true cause."""

from pathlib import Path

import xarray as xr

from hookecho.core.support.errors import HookechoError, naming
from hookecho.data.soundings import model_fields
from hookecho.data.soundings.grib import GRIB, is_grib
from hookecho.data.soundings.gridded import ONLY_FOR_IMPORT, open_netcdf
from hookecho.data.unpack import HDF5, NETCDF3, signature

_RADAR = "is a radar file, not a sounding; give it as the storms, and a sounding here"
_STORE = "holds storms, not a sounding; give it as the storms, and a sounding here"
_PICTURE = "is a picture or a PDF; give the sounding's text, which most sites also offer"
_SIGNATURES = {
    (b"AR2V", b"ARCHIVE2"): _RADAR,
    (b"\x89PNG", b"GIF8", b"\xff\xd8\xff", b"%PDF"): _PICTURE,
    (b"BUFR",): "is BUFR, which isn't read; get the sounding as text, from Wyoming or IGRA",
    (GRIB,): ONLY_FOR_IMPORT,
    (HDF5, NETCDF3 + b"\1", NETCDF3 + b"\2"): "is compressed NetCDF; unpack it first",
}
_RADAR_NAMES = {"sweep", "sweep_group_name", "Reflectivity", "DBZ"}
_HORIZONTAL = {"latitude", "lat", "x", "west_east"}


def is_netcdf(path: Path) -> bool:
    """Whether a path is a NetCDF file or a Zarr store. Any other folder is refused."""
    if not path.is_dir():
        return signature(path).startswith((HDF5, NETCDF3))
    if not any((path / marker).exists() for marker in ("zarr.json", ".zgroup")):
        raise HookechoError("is a folder; give one sounding file")
    return True


def require_text(start: bytes) -> None:
    """Refuse a file whose first bytes, once it is unpacked, show a binary format."""
    for signatures, cause in _SIGNATURES.items():
        if start.startswith(signatures):
            raise HookechoError(cause)


def holds_model_output(file: xr.Dataset) -> bool:
    """Whether an open file is a model's and not a sonde's. Radar files and stores are refused."""
    names = {*file.variables, *file.dims}
    if names & {"storm", "radar_image_matrix"}:
        raise HookechoError(_STORE)
    if names & _RADAR_NAMES or "ODIM" in str(file.attrs.get("Conventions")):
        raise HookechoError(_RADAR)
    if not names:
        raise HookechoError(
            "has no variables outside groups, as in a radar's HDF5 file; give one sounding"
        )
    aloft = model_fields.fields_aloft([file])
    if any(file.sizes.get(axis, 0) > 1 for axis in _HORIZONTAL):
        return True
    if not {"temperature", "height"} <= aloft.keys() or "featureType" in file.attrs:
        return False
    places = model_fields.stated_places(aloft["temperature"])
    return bool(places) and model_fields.level_axis(aloft["temperature"]) not in places[0].dims


def is_model_output(path: Path) -> bool:
    """Whether a file that was given for soundings holds model output."""
    with naming(path):
        if not is_netcdf(path):
            return is_grib(path)
        with open_netcdf(path) as file:
            return holds_model_output(file)
