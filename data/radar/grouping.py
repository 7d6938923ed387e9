"""Finding which files are parts of one volume.

ODIM and CfRadial volumes may come as a file for each sweep or quantity, and Level II as real-time
chunks. Any other file is a volume of its own.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import pandas as pd

from hookecho.core.support.errors import HookechoError
from hookecho.data.radar import level2
from hookecho.data.radar.formats import read_header, reading
from hookecho.data.radar.sweeps import LONGEST_VOLUME, Header
from hookecho.data.unpack import unpacked_start

VolumeFiles = tuple[Path, ...]

# The last number in a chunk's name gives its place, as in 20240507-020112-003-I.
_CHUNK_NAME = re.compile(r"(.*?)(\d*)\D*")


def volume_name(files: VolumeFiles) -> str:
    """Return the name by which messages call a volume."""
    return f"{files[0]} and {len(files) - 1:,} more" if len(files) > 1 else str(files[0])


def _join_sweeps(headers: dict[Path, Header]) -> Iterator[VolumeFiles]:
    """Yield the volumes among ODIM or CfRadial files.

    Files that share a radar and a nominal time are one volume. Some services give each sweep a time
    of its own, so single sweeps are also joined in order of time, until an elevation comes again.
    """
    radars: dict[str, dict[pd.Timestamp, list[Path]]] = defaultdict(lambda: defaultdict(list))
    for path, header in headers.items():
        radars[header.radar][header.time].append(path)
    for times in radars.values():
        run: list[Path] = []
        for time, paths in sorted(times.items()):
            elevations = {angle for path in paths for angle in headers[path].elevations}
            if len(elevations) != 1:
                yield tuple(paths)
                continue
            is_repeat = any(elevations & headers[path].elevations for path in run)
            if run and (is_repeat or time - headers[run[0]].time > LONGEST_VOLUME):
                yield tuple(run)
                run = []
            run += paths
        if run:
            yield tuple(run)


def _chunk_order(path: Path) -> tuple[Path, str, int]:
    """Return the folder and the text that the chunks of a volume share, and this one's number."""
    name = _CHUNK_NAME.fullmatch(path.name.removesuffix(".bz2"))
    assert name is not None
    return path.parent, name[1], int(name[2] or 0)


def _join_chunks(is_later_chunk: dict[Path, bool]) -> list[VolumeFiles]:
    """Return the volumes among Level II files. A later chunk joins the file numbered before it."""
    volumes: list[VolumeFiles] = []
    for path in sorted(is_later_chunk, key=_chunk_order):
        follows = volumes and _chunk_order(volumes[-1][0])[:2] == _chunk_order(path)[:2]
        if follows and is_later_chunk[path]:
            volumes[-1] += (path,)
        else:
            volumes.append((path,))
    return volumes


def group_into_volumes(paths: list[Path]) -> list[VolumeFiles]:
    """Return each volume's files, in the order in which the volumes were given.

    A file that can't be read stands alone, and its fault is reported when it is surveyed.
    """
    headers: dict[Path, Header] = {}
    is_later_chunk: dict[Path, bool] = {}
    for path in paths:
        with suppress(HookechoError), reading():
            start = unpacked_start(path)
            if start.startswith(level2.SIGNATURES) or level2.is_later_chunk(start):
                is_later_chunk[path] = level2.is_later_chunk(start)
            elif header := read_header(path):
                headers[path] = header
    volumes = [*_join_sweeps(headers), *_join_chunks(is_later_chunk)]
    volumes += [(path,) for path in paths if path not in headers and path not in is_later_chunk]
    position = {path: number for number, path in enumerate(paths)}
    return sorted(volumes, key=lambda files: position[files[0]])
