"""Finding the volumes of an event, in the public archive or in a folder."""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import requests

from hookecho.core.support.errors import HookechoError
from hookecho.data.download.archives import level2_folder, list_level2
from hookecho.data.radar.grouping import VolumeFiles, group_into_volumes
from hookecho.data.radar.listing import listed
from hookecho.data.radar.sweeps import LONGEST_VOLUME
from hookecho.data.tables.times import typed_time

LONGEST_EVENT = pd.Timedelta(days=2)
_TIME_IN_NAME = re.compile(r"(?<!\d)((?:19|20)\d{6})[-_T]?(\d{4})")


class Period(NamedTuple):
    """A radar, and the earliest and latest start of a volume, in UTC."""

    site: str
    start: pd.Timestamp
    end: pd.Timestamp

    @classmethod
    def typed(cls, site: str, start: str, end: str) -> "Period":
        """Return the period that a user has written."""
        period = cls(site.upper(), typed_time(start), typed_time(end))
        if not re.fullmatch(r"\w+", site):
            raise HookechoError(f"{site!r} is no radar's id; give one like KTLX")
        if not period.start <= period.end <= period.start + LONGEST_EVENT:
            raise HookechoError(
                f"can't replay from {start} to {end}; end within 2 days after the start"
            )
        return period

    def __str__(self) -> str:
        return f"{self.site} from {self.start:%Y-%m-%dT%H:%M} to {self.end:%Y-%m-%dT%H:%M}"

    def may_hold(self, path: Path) -> bool:
        """Return whether a file may be part of one of the period's volumes, to judge by its name."""
        with suppress(ValueError):
            if named := _TIME_IN_NAME.search(path.name):
                time = pd.Timestamp(f"{named[1]}T{named[2]}")
                return self.start - LONGEST_VOLUME <= time <= self.end + LONGEST_VOLUME
        return True


class Volumes(NamedTuple):
    """The volumes that an event may have.

    Attributes
    ----------
    period, files
        What was asked for, and each volume's files.
    addresses
        Where to download each file that comes from the archive. The archive has chosen these by
        their names. Others are checked against the period once they are read.
    site_is_known
        Whether the files' names say that they are the period's radar's.
    note
        Anything that the user should know.
    """

    period: Period
    files: list[VolumeFiles]
    addresses: Mapping[Path, str]
    site_is_known: bool = True
    note: str = ""


def in_folder(period: Period, folder: Path) -> Volumes:
    """Return the volumes under a folder, in any format, whose names don't rule them out."""
    if not folder.is_dir():
        raise HookechoError(f"{folder}: there is no such folder; check the name")
    paths = [path for path in listed(folder, binary=True) if path.is_file()]
    paths = list(filter(period.may_hold, paths))
    site = re.compile(rf"(?<![A-Z0-9]){period.site}(?![A-Z])", re.IGNORECASE)
    named = [path for path in paths if site.search(str(path.relative_to(folder)))]
    if not paths:
        raise no_volumes(period, folder)
    return Volumes(period, group_into_volumes(named or paths), {}, bool(named))


def no_volumes(period: Period, where: object) -> HookechoError:
    """Return the error for a place that has nothing of a period."""
    return HookechoError(
        f"{where}: has no volume of {period}; check the site, and that the times are UTC"
    )


def in_archive(period: Period, url: str) -> Volumes:
    """Return the archive's volumes or, if it can't be reached, those that were fetched before."""
    try:
        found = list_level2(period.site, str(period.start), str(period.end), None, url)
    except HookechoError as error:
        if isinstance(error.__cause__, requests.RequestException):
            with suppress(HookechoError):
                note = f"{url} can't be reached, so only the volumes fetched before are used."
                return in_folder(period, level2_folder(period.site))._replace(note=note)
        raise
    addresses = {path: address for address, path in found.items()}
    return Volumes(period, [(path,) for path in addresses], addresses)
