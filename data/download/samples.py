"""Public sample files, downloaded once and checked against their hashes."""

import os
import tomllib
from pathlib import Path
from typing import NamedTuple

import pooch
import requests

from hookecho.core.support.errors import HookechoError


class Sample(NamedTuple):
    """A public file. `path` is where the file goes, under the samples folder."""

    path: str
    about: str
    credit: str
    url: str
    sha256: str


SAMPLES = {
    name: Sample(**entry)
    for name, entry in tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8")).items()
}


def samples_folder() -> Path:
    """Return the user's cache, unless HOOKECHO_DATA_DIR names another folder."""
    return Path(os.environ.get("HOOKECHO_DATA_DIR") or pooch.os_cache("hookecho")).expanduser()


def fetch_sample(name: str) -> Path:
    """Download a sample, unless a sound copy is there already.

    Parameters
    ----------
    name : str
        One of the names that `hookecho fetch` lists, such as "ktlx".

    Returns
    -------
    pathlib.Path
        The file, in the user's cache or under the folder that HOOKECHO_DATA_DIR names.

    Raises
    ------
    HookechoError
        If there is no such sample, or it can't be downloaded or saved, or its hash is wrong.
    """
    if name not in SAMPLES:
        raise HookechoError(f"there is no sample {name!r}; choose from {', '.join(SAMPLES)}")
    sample = SAMPLES[name]
    path = samples_folder() / sample.path
    try:
        pooch.retrieve(sample.url, f"sha256:{sample.sha256}", path.name, path.parent)
    except requests.RequestException as error:
        if error.response is None:
            problem = f"can't be reached ({type(error).__name__}); check the connection"
        else:
            problem = f"answered {error.response.status_code}; try again later"
        raise HookechoError(f"{sample.url}: {problem}, or put a copy at {path}") from error
    except ValueError as error:
        raise HookechoError(
            f"{sample.url}: the download doesn't match its known hash, and was discarded; try again"
        ) from error
    except OSError as error:
        raise HookechoError(
            f"{path}: can't be saved ({error.strerror or error}); set HOOKECHO_DATA_DIR to a "
            "folder that has room and may be written to"
        ) from error
    return path
