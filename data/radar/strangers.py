"""Saying what a file is, when it was given as radar and isn't."""

import re

_KNOWN = "give NEXRAD Level II, ODIM, CfRadial, GridRad, TorNet or an example file"
_CONVERT = "convert it to CfRadial or ODIM, as xradar can"

# What the first bytes of a file show. The first pattern that matches is used.
_BY_START = {
    rb"\Z": "is empty; download it again",
    rb"\0+\Z": "starts with nothing but zeros, like an unfinished download; download it again",
    rb".{0,80}GRIB.{3}[\1\2]": "is a grid in GRIB, not a radar volume; model output goes after "
    "--sounding",
    rb".{0,40}(SDUS|NOUS|NXUS)\d\d": "is a NEXRAD Level III product, not a volume; give Level II",
    rb".{0,80}BUFR": f"is in BUFR, which isn't read; {_KNOWN}",
    rb".{257}ustar": "is a tar archive; unpack it, and give the folder",
    rb"\x1f\x9d": "is packed by Unix compress; unpack it with gunzip",
    rb"\x89PNG|\xff\xd8\xff|GIF8|II\*\0|MM\0\*": f"is a picture, not a radar volume; {_KNOWN}",
    rb"\s*<volume": f"is in Rainbow's format; {_CONVERT}",
    rb"\x1b\0.\0": f"is in Sigmet's format; {_CONVERT}",
    rb"(.{2}|.{4})?UF[\0-\x1f]": f"is in Universal Format; {_CONVERT}",
    rb"(?i)\s*<(!doctype html|html|\?xml)": "is a web page, not a radar volume; if it came from an "
    "archive, it says why the download failed",
    rb"version https://git-lfs": "is a Git LFS pointer, not the file itself; run git lfs pull",
    rb"[^\0-\x08]+\Z": "is text, not a radar volume; a sounding goes after --sounding, and a table "
    "after --reports or --tracks",
}
_PRESSURE = re.compile(r"p|lev|level|plev|pres(s|sure)?(_level)?|isobaric\w*")
_HORIZONTAL = re.compile(r"x|y|lat|lon|latitude|longitude|xlat|south_north|west_east")


def describe_bytes(start: bytes) -> str:
    """Return what a file that starts with these bytes is, and what to do about it."""
    for pattern, description in _BY_START.items():
        if re.match(pattern, start, re.DOTALL):
            return description
    return f"is in no radar format that is read; {_KNOWN}"


def describe_netcdf(variables: set[str], dimensions: set[str]) -> str:
    """Return what a NetCDF or HDF5 file with these names is, and what to do about it."""
    names = {name.lower() for name in variables | dimensions}
    has_pressure = any(map(_PRESSURE.fullmatch, names))
    is_grid = any(_HORIZONTAL.fullmatch(name.lower()) for name in dimensions)
    if has_pressure and is_grid:
        return "is a grid of model output, not a radar volume; give it after --sounding"
    if has_pressure:
        return "is a sounding, not a radar volume; give it after --sounding"
    if is_grid:
        return "is a grid or a composite, not a radar's sweeps; give the volumes it was made from"
    return f"is NetCDF or HDF5, but holds no radar volume; {_KNOWN}"
