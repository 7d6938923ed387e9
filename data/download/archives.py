"""Downloads from the public radar archives. A file that is there already isn't fetched again."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import requests
from requests.adapters import HTTPAdapter, Retry

from hookecho.core.support.blocks import Progress, silent
from hookecho.core.support.errors import HookechoError
from hookecho.core.support.files import PathOrText, writing
from hookecho.data.download.samples import samples_folder
from hookecho.data.tables.reader import typed_time
from hookecho.data.tables.tracks import read_tracks

LEVEL2_URL = "https://unidata-nexrad-level2.s3.amazonaws.com"
GRIDRAD_SEVERE_URL = "https://data-osdf.rda.ucar.edu/ncar/rda/d841006"
LONGEST_RANGE = pd.Timedelta(days=31)

_TIMEOUT = 60  # s of silence
_RETRY = Retry(
    3, backoff_factor=0.2, status_forcelist=(429, 500, 502, 503, 504), raise_on_status=False
)
# Beside the volumes, the bucket holds tar files and model data that ends in _MDM.
_VOLUME = re.compile(r"[A-Z0-9]{4}(\d{8}_\d{6})(?:_V\d\d)?(?:\.gz)?")


@contextmanager
def _connected(url: str) -> Iterator[requests.Session]:
    with requests.Session() as session:
        for scheme in ("http://", "https://"):
            session.mount(scheme, HTTPAdapter(max_retries=_RETRY))
        try:
            yield session
        except (requests.RequestException, ElementTree.ParseError) as error:
            raise HookechoError(
                f"{url}: gave no complete answer ({type(error).__name__}); "
                "check the connection and the address, then repeat the command to resume"
            ) from error


def _require_success(response: requests.Response) -> None:
    if response.status_code != 200:
        code = re.search(r"<Code>(\w+)</Code>", response.text)
        raise HookechoError(
            f"{response.url}: answered {response.status_code} "
            f"{code[1] if code else response.reason}; try again later, or give a mirror with --url"
        )


def _download(session: requests.Session, url: str, path: Path) -> bool:
    """Save a file whole or not at all. False if the archive hasn't got it."""
    if path.exists():
        return True
    with session.get(url, stream=True, timeout=_TIMEOUT) as response:
        if response.status_code == 404:
            return False
        _require_success(response)
        if "html" in response.headers.get("Content-Type", ""):
            raise HookechoError(f"{url}: answered with a web page; give a mirror with --url")
        path.parent.mkdir(parents=True, exist_ok=True)
        with writing(path, overwrite=True) as draft, draft.open("wb") as file:
            file.writelines(response.iter_content(2**20))
    return True


def _download_all(
    session: requests.Session, files: dict[str, Path], progress: Progress
) -> list[Path]:
    saved = []
    for done, (url, path) in enumerate(files.items(), 1):
        if _download(session, url, path):
            saved.append(path)
        progress(done, len(files))
    return saved


def _keys(session: requests.Session, url: str, prefix: str) -> Iterator[str]:
    """The keys under a prefix, by S3's ListObjectsV2."""
    query = {"list-type": "2", "prefix": prefix}
    while True:
        response = session.get(f"{url}/", params=query, timeout=_TIMEOUT)
        _require_success(response)
        page = ElementTree.fromstring(response.content)
        yield from (key.text or "" for key in page.findall("{*}Contents/{*}Key"))
        token = page.findtext("{*}NextContinuationToken")
        if not token or token == query.get("continuation-token"):
            return
        query["continuation-token"] = token


def fetch_level2(
    site: str,
    start: str,
    end: str,
    folder: PathOrText | None = None,
    url: str = LEVEL2_URL,
    progress: Progress = silent,
) -> list[Path]:
    """The NEXRAD Level II volumes that one radar began from `start` to `end` (UTC), in order."""
    site, url, first, last = site.upper(), url.rstrip("/"), typed_time(start), typed_time(end)
    if not re.fullmatch(r"[A-Z][A-Z0-9]{3}", site):
        raise HookechoError(f"{site!r} is no radar's id; give its four letters, like KTLX")
    if not first <= last <= first + LONGEST_RANGE:
        raise HookechoError(
            f"can't fetch from {start} to {end}; end within 31 days after the start"
        )
    folder = Path(folder) if folder else samples_folder() / "level2" / site
    files = {}
    with _connected(url) as session:
        for day in pd.date_range(first.floor("D"), last):
            prefix = f"{day:%Y/%m/%d}/{site}/"
            for key in _keys(session, url, prefix):
                name = _VOLUME.fullmatch(key.removeprefix(prefix))
                if name and f"{first:%Y%m%d_%H%M%S}" <= name[1] <= f"{last:%Y%m%d_%H%M%S}":
                    files[f"{url}/{key}"] = folder / name[0]
        saved = _download_all(session, files, progress)
    if not saved:
        raise HookechoError(
            f"the archive has no volume of {site} from {start} to {end}; check the site, and that "
            "the times are UTC"
        )
    return saved


def fetch_gridrad(
    day: str,
    start: str | None = None,
    end: str | None = None,
    folder: PathOrText | None = None,
    url: str = GRIDRAD_SEVERE_URL,
    progress: Progress = silent,
) -> list[Path]:
    """A GridRad-Severe event's track table, then its volumes, from `start` to `end` if given.

    An event is filed under the day on which it began, and runs on into the next. It has a volume
    every five minutes for as long as it has tracks.
    """
    date, url = typed_time(day), url.rstrip("/")
    bounds = [typed_time(text) if text else None for text in (start, end)]
    folder = Path(folder) if folder else samples_folder() / "gridrad"
    table = folder / "tracks" / f"{date:%Y%m%d}.csv"
    with _connected(url) as session:
        if not _download(session, f"{url}/tracks/{date:%Y/%Y%m%d}.csv", table):
            raise HookechoError(
                f"GridRad-Severe has no event on {date:%Y-%m-%d}; it holds about 100 days a year, "
                "from 2010, each under the day on which it began"
            )
        tracked = read_tracks(table)["time"]
        times = pd.date_range(tracked.min().round("5min"), tracked.max().round("5min"), freq="5min")
        names = [
            f"nexrad_3d_v4_2_{t:%Y%m%dT%H%M%S}Z.nc" for t in times[times.slice_indexer(*bounds)]
        ]
        below = f"{date:%Y%m%d}"
        files = {
            f"{url}/volumes/{date:%Y}/{below}/{n}": folder / "volumes" / below / n for n in names
        }
        saved = _download_all(session, files, progress)
    if not saved:
        raise HookechoError(
            f"GridRad-Severe has no volume of {date:%Y-%m-%d} at those times; its tracks run from "
            f"{times[0]:%Y-%m-%dT%H:%M} to {times[-1]:%Y-%m-%dT%H:%M}"
        )
    return [table, *saved]
