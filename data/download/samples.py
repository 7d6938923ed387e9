"""Public sample files, downloaded once and checked against their hashes."""

import os
import tomllib
from pathlib import Path
from typing import NamedTuple

import pooch

from hookecho.core.support.errors import HookechoError


class Sample(NamedTuple):
    """`path` is where the file goes, under the samples folder."""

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
    """The user's cache, unless HOOKECHO_DATA_DIR names another folder."""
    return Path(os.environ.get("HOOKECHO_DATA_DIR") or pooch.os_cache("hookecho")).expanduser()


def fetch_sample(name: str) -> Path:
    """The path of a sample, which is downloaded unless a sound copy is there already."""
    if name not in SAMPLES:
        raise HookechoError(f"there is no sample {name!r}; choose from {', '.join(SAMPLES)}")
    sample = SAMPLES[name]
    path = samples_folder() / sample.path
    try:
        pooch.retrieve(sample.url, f"sha256:{sample.sha256}", path.name, path.parent)
    except ValueError as error:
        raise HookechoError(
            f"{sample.url}: the download doesn't match its known hash, and was discarded; try again"
        ) from error
    except OSError as error:
        raise HookechoError(
            f"{sample.url}: could not be saved as {path} ({type(error).__name__}); "
            "check the connection and the folder, or put a copy there yourself"
        ) from error
    return path
