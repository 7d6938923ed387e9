"""Reading a file's bytes out of whatever compression it came in, up to a limit."""

import bz2
import gzip
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from hookecho.core.support.errors import HookechoError

HDF5 = b"\x89HDF"
NETCDF3 = b"CDF"


def signature(path: Path) -> bytes:
    """Return the first bytes of a file, which say what kind it is."""
    if not path.is_file():
        raise HookechoError("there is no such file; check the name")
    with path.open("rb") as file:
        return file.read(8)


def require_within(size: int, limit: int) -> None:
    """Refuse a file that holds more than `limit` bytes."""
    if size > limit:
        raise HookechoError(f"unpacks to over {limit / 1e6:,.0f} MB, which is the limit; split it")


def _open_only_member(path: Path) -> IO[bytes]:
    archive = zipfile.ZipFile(path)
    files = [entry.filename for entry in archive.infolist() if not entry.is_dir()]
    names = [name for name in files if not name.startswith("__MACOSX")]
    if len(names) != 1:
        raise HookechoError("is a zip of several files, or a workbook; give one plain file")
    try:
        return archive.open(names[0])
    except RuntimeError as error:
        raise HookechoError("is a zip with a password or a rare method; unpack it first") from error


_OPENERS: dict[bytes, Callable[[Path], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZ": bz2.open,
    b"PK": _open_only_member,
}


@contextmanager
def unpacking(path: Path) -> Iterator[IO[bytes]]:
    """Yield the content of a plain, gzip, bzip2 or zip file as a stream."""
    opener = _OPENERS.get(signature(path)[:2], lambda plain: plain.open("rb"))
    try:
        with opener(path) as file:
            yield file
    except EOFError as error:
        raise HookechoError("is cut short, so it can't be unpacked; download it again") from error
    except (OSError, zlib.error, zipfile.BadZipFile) as error:
        raise HookechoError(
            f"is damaged, so it can't be unpacked ({error}); download it again"
        ) from error


def unpacked_start(path: Path, count: int = 512) -> bytes:
    """Return the first `count` bytes of the content of a plain, gzip, bzip2 or zip file."""
    with unpacking(path) as file:
        return file.read(count)


def unpacked(path: Path, limit: int) -> bytes:
    """Return the content of a plain, gzip, bzip2 or zip file of at most `limit` bytes."""
    content = bytearray()
    with unpacking(path) as file:
        require_within(path.stat().st_size, limit)
        while piece := file.read(2**24):
            content += piece
            require_within(len(content), limit)
    return bytes(content)
