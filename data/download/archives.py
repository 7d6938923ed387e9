"""Downloads from the public radar archives. A file that is there already isn't fetched again."""

import re
import warnings
from collections.abc import Callable, Iterator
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
from hookecho.data.tables.times import typed_time
from hookecho.data.tables.tracks import read_tracks

LEVEL2_URL = "https://unidata-nexrad-level2.s3.amazonaws.com"
GRIDRAD_SEVERE_URL = "https://osdf-director.osg-htc.org/ncar/gdex/d841006"
LONGEST_RANGE = pd.Timedelta(days=31)

_KNOWN_EVENT = pd.Timestamp("2011-04-27")
_MOVED = "the archive may have moved, so give its address with --url"
_TIMEOUT = 60  # s of silence
_BUSY = (429, 500, 502, 503, 504)
_RETRY = Retry(3, backoff_factor=0.2, status_forcelist=_BUSY, raise_on_status=False)
# Beside the volumes, the bucket holds tar files and model data that ends in _MDM.
_VOLUME = re.compile(r"[A-Z0-9]{4}(\d{8}_\d{6})(?:_V\d\d)?(?:\.gz)?")


@contextmanager
def _connected(url: str) -> Iterator[requests.Session]:
    """Yield a session that follows redirects, and asks again when a server is busy."""
    if not re.match(r"https?://", url):
        raise HookechoError(f"{url}: is not a web address; start it with https://")
    with requests.Session() as session:
        for scheme in ("http://", "https://"):
            session.mount(scheme, HTTPAdapter(max_retries=_RETRY))
        try:
            yield session
        except requests.TooManyRedirects as error:
            raise HookechoError(f"{url}: redirects in a circle; {_MOVED}") from error
        except (requests.RequestException, ElementTree.ParseError) as error:
            raise HookechoError(
                f"{url}: gave no complete answer ({type(error).__name__}); "
                "check the connection and the address, then repeat the command to resume"
            ) from error


def _require_success(response: requests.Response) -> None:
    if response.status_code == 200:
        return
    code = re.search(r"<Code>(\w+)</Code>", response.text)
    is_busy = response.status_code in _BUSY
    raise HookechoError(
        f"{response.url}: answered {response.status_code} {code[1] if code else response.reason}; "
        + ("try again later, or give a mirror with --url" if is_busy else _MOVED)
    )


def _is_web_page(response: requests.Response) -> bool:
    return "html" in response.headers.get("Content-Type", "")


def _download(session: requests.Session, url: str, path: Path) -> bool:
    """Save a file whole or not at all. Return False if the server answers that it has none."""
    if path.exists():
        return True
    with session.get(url, stream=True, timeout=_TIMEOUT) as response:
        if response.status_code == 404:
            return False
        _require_success(response)
        if _is_web_page(response):
            raise HookechoError(f"{url}: answered with a web page, not the file; {_MOVED}")
        path.parent.mkdir(parents=True, exist_ok=True)
        with writing(path, overwrite=True) as draft, draft.open("wb") as file:
            file.writelines(response.iter_content(2**20))
    return True


def _download_all(
    session: requests.Session,
    files: dict[str, Path],
    progress: Progress,
    on_missing: Callable[[str], None],
) -> list[Path]:
    """Save the file at each address, and return the paths of those that the server has."""
    saved = []
    missing = []
    for done, (url, path) in enumerate(files.items(), 1):
        if _download(session, url, path):
            saved.append(path)
        else:
            missing.append(url)
        progress(done, len(files))
    if not saved:
        raise HookechoError(f"{missing[0]}: answered 404, as did every volume asked for; {_MOVED}")
    if missing:
        on_missing(
            f"The archive answered 404 for {len(missing):,} of the {len(files):,} volumes, "
            f"first for {missing[0]}"
        )
    return saved


def _keys(session: requests.Session, url: str, prefix: str) -> Iterator[str]:
    """Yield the keys under a prefix, by S3's ListObjectsV2."""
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


def download_file(url: str, path: Path) -> bool:
    """Save one file unless it is there. Return False if the server answers that it has none."""
    with _connected(url) as session:
        return _download(session, url, path)


def level2_folder(site: str) -> Path:
    """Return where a radar's volumes are saved by default."""
    return samples_folder() / "level2" / site.upper()


def list_level2(
    site: str, start: str, end: str, folder: PathOrText | None, url: str
) -> dict[str, Path]:
    """Return the address of each volume that `fetch_level2` would get, and where it is saved."""
    site = site.upper()
    url = url.rstrip("/")
    first = typed_time(start)
    last = typed_time(end)
    if not re.fullmatch(r"[A-Z][A-Z0-9]{3}", site):
        raise HookechoError(f"{site!r} is no radar's id; give its four letters, like KTLX")
    if not first <= last <= first + LONGEST_RANGE:
        raise HookechoError(
            f"can't fetch from {start} to {end}; end within 31 days after the start"
        )
    folder = Path(folder) if folder else level2_folder(site)
    files = {}
    with _connected(url) as session:
        for day in pd.date_range(first.floor("D"), last):
            prefix = f"{day:%Y/%m/%d}/{site}/"
            for key in _keys(session, url, prefix):
                name = _VOLUME.fullmatch(key.removeprefix(prefix))
                if name and f"{first:%Y%m%d_%H%M%S}" <= name[1] <= f"{last:%Y%m%d_%H%M%S}":
                    files[f"{url}/{key}"] = folder / name[0]
    if not files:
        raise HookechoError(
            f"the archive has no volume of {site} from {start} to {end}; check the site, and "
            "that the times are UTC"
        )
    return files


def fetch_level2(
    site: str,
    start: str,
    end: str,
    folder: PathOrText | None = None,
    url: str = LEVEL2_URL,
    progress: Progress = silent,
    on_missing: Callable[[str], None] = warnings.warn,
) -> list[Path]:
    """Download one radar's NEXRAD Level II volumes. Files that are there already are kept.

    Parameters
    ----------
    site : str
        The radar's four letters, such as "KTLX".
    start, end : str
        The earliest and latest start of a volume, such as "1999-05-03T23:00" (UTC). They may be up
        to 31 days apart.
    folder : str or path, optional
        Where to save the files. The default is under the samples folder.
    url : str
        The address of the archive, or of a mirror that lists its files as Amazon S3 does.
    progress : callable
        Called with the number of files done and the number in all. It cancels by raising.
    on_missing : callable
        Called with a sentence if the archive lists some volumes that it doesn't have.

    Returns
    -------
    list of pathlib.Path
        The volumes, in order of time.

    Raises
    ------
    HookechoError
        If the site or the times are wrong, the archive has no such volume or can't be reached, or
        the disk is full.

    References
    ----------
    The archive is NOAA's, in Unidata's public bucket `unidata-nexrad-level2`.
    """
    files = list_level2(site, start, end, folder, url)
    with _connected(url.rstrip("/")) as session:
        return _download_all(session, files, progress, on_missing)


def _tracks_address(url: str, day: pd.Timestamp) -> str:
    return f"{url}/tracks/{day:%Y/%Y%m%d}.csv"


def _why_no_tracks(session: requests.Session, url: str, day: pd.Timestamp) -> str:
    """Tell a day without an event from an archive that has moved, by asking for a known event."""
    problem = f"{_tracks_address(url, day)}: answered 404"
    with session.get(_tracks_address(url, _KNOWN_EVENT), stream=True, timeout=_TIMEOUT) as known:
        if known.status_code != 200 or _is_web_page(known):
            return f"{problem}, and nothing of GridRad-Severe is found there; {_MOVED}"
    return (
        f"{problem}, though the archive is there, so it has no event on {day:%Y-%m-%d}; it holds "
        "about 100 days a year, from 2010, each under the day on which it began"
    )


def fetch_gridrad(
    day: str,
    start: str | None = None,
    end: str | None = None,
    folder: PathOrText | None = None,
    url: str = GRIDRAD_SEVERE_URL,
    progress: Progress = silent,
    on_missing: Callable[[str], None] = warnings.warn,
) -> list[Path]:
    """Download an event of GridRad-Severe. Files that are there already are kept.

    An event has a table of tracks, and a volume every five minutes for as long as it has tracks.

    Parameters
    ----------
    day : str
        The day on which the event began, such as "2011-04-27". It runs on into the next.
    start, end : str, optional
        The earliest and latest volume, such as "2011-04-27T20:00" (UTC).
    folder : str or path, optional
        Where to put the folders `tracks` and `volumes`. The default is under the samples folder.
    url : str
        The address of the archive, or of a mirror. Redirects are followed.
    progress : callable
        Called with the number of volumes done and the number in all. It cancels by raising.
    on_missing : callable
        Called with a sentence if the archive lacks some of the volumes.

    Returns
    -------
    list of pathlib.Path
        The table of tracks, and then the volumes in order of time.

    Raises
    ------
    HookechoError
        If there is no such event, the archive has moved or can't be reached, or the disk is full.

    References
    ----------
    GridRad-Severe is dataset d841006 in NCAR's Geoscience Data Exchange.
    """
    date = typed_time(day)
    url = url.rstrip("/")
    bounds = [typed_time(text) if text else None for text in (start, end)]
    folder = Path(folder) if folder else samples_folder() / "gridrad"
    table = folder / "tracks" / f"{date:%Y%m%d}.csv"
    with _connected(url) as session:
        if not _download(session, _tracks_address(url, date), table):
            raise HookechoError(_why_no_tracks(session, url, date))
        tracked = read_tracks(table)["time"]
        times = pd.date_range(tracked.min().round("5min"), tracked.max().round("5min"), freq="5min")
        files = {}
        for time in times[times.slice_indexer(*bounds)]:
            name = f"{date:%Y%m%d}/nexrad_3d_v4_2_{time:%Y%m%dT%H%M%S}Z.nc"
            files[f"{url}/volumes/{date:%Y}/{name}"] = folder / "volumes" / name
        if not files:
            raise HookechoError(
                f"GridRad-Severe has no volume of {date:%Y-%m-%d} at those times; its tracks run "
                f"from {times[0]:%Y-%m-%dT%H:%M} to {times[-1]:%Y-%m-%dT%H:%M}"
            )
        return [table, *_download_all(session, files, progress, on_missing)]
