"""A file's bytes, out of whatever compression it came in, up to a limit."""

import bz2
import gzip
import zipfile
import zlib
from pathlib import Path
from typing import Any

from hookecho.core.support.errors import HookechoError

HDF5, NETCDF3 = b"\x89HDF", b"CDF"


def signature(path: Path) -> bytes:
    """The first bytes of a file, which say what kind it is."""
    if not path.is_file():
        raise HookechoError("there is no such file; check the name")
    with path.open("rb") as file:
        return file.read(8)


def require_within(size: int, limit: int) -> None:
    """Refuse a file that holds more than `limit` bytes."""
    if size > limit:
        raise HookechoError(f"unpacks to over {limit / 1e6:,.0f} MB, which is the limit; split it")


def _only_member(path: Path) -> Any:
    archive = zipfile.ZipFile(path)
    names = [name for name in archive.namelist() if not name.startswith("__MACOSX")]
    if len(names) != 1:
        raise HookechoError("is a zip of several files, or a workbook; give one plain file")
    return archive.open(names[0])


def unpacked(path: Path, limit: int) -> bytes:
    """The content of a plain, gzip, bzip2 or zip file."""
    openers: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZ": bz2.open, b"PK": _only_member}
    opener = openers.get(signature(path)[:2], lambda plain: plain.open("rb"))
    require_within(path.stat().st_size, limit)
    content = bytearray()
    try:
        with opener(path) as file:
            while piece := file.read(2**24):
                content += piece
                require_within(len(content), limit)
    except (EOFError, OSError, zlib.error, zipfile.BadZipFile) as error:
        raise HookechoError(f"can't be unpacked ({error}); download it again") from error
    return bytes(content)
