"""Where the NEXRAD radars stand, for files that don't say."""

import re
import runpy
from functools import cache

from pyart.io import nexrad_common

from hookecho.core.support.errors import HookechoError
from hookecho.data.radar.sweeps import Site

_FOOT = 0.3048


@cache
def _known() -> dict[str, Site]:
    # A fresh copy: each look-up by Py-ART itself converts the table's feet to metres once more.
    table = runpy.run_path(nexrad_common.__file__)["NEXRAD_LOCATIONS"]
    return {
        name: Site(name, at["lat"], at["lon"], at["elev"] * _FOOT) for name, at in table.items()
    }


def nexrad_site(name: str) -> Site:
    """The radar with this four-letter id."""
    if name.upper() not in _known():
        raise HookechoError(f"there is no NEXRAD site {name!r}; give its four letters, like KTLX")
    return _known()[name.upper()]


def guess_site(*hints: str | None) -> Site:
    """The first radar that these texts name."""
    words = re.findall(r"(?<![A-Z])[A-Z]{4}(?![A-Z])", " ".join(filter(None, hints)).upper())
    for word in filter(_known().__contains__, words):
        return _known()[word]
    raise HookechoError("says neither which radar made it nor where; add --site, like --site KTLX")
