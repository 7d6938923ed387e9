"""The first release's server, taken from this repository's history, to time beside today's."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import requests

from tests.browser import serving

COMMIT = "b0e89b4"


@contextmanager
def released() -> Iterator[dict[str, Any]]:
    """Yield the options with which `server` runs the first release."""
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", "--prefix=hookecho/", COMMIT])
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        options = {"cwd": Path(folder), "env": os.environ | {"PYTHONPATH": folder}}
        # Its first run compiles its loops, which today's code has done already.
        with server(**options) as first:
            requests.get(first.url, timeout=300).raise_for_status()
        yield options


@contextmanager
def server(**options: Any) -> Iterator[Any]:
    """Yield a fresh server, and stop it gently so that it leaves no process behind."""
    with serving(**options) as process:
        yield process
        process.terminate()
        process.wait(30)
