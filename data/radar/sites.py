"""Where a radar stands, from what its file says or from the table of NEXRAD sites."""

import re
import runpy
from functools import cache

import numpy as np
from metpy.units import units
from pyart.io import nexrad_common

from hookecho.core.support.errors import HookechoError
from hookecho.data.radar.sweeps import Site
from hookecho.data.radar.terrain import ground_height

# Py-ART's table has -99999 feet for these sites. Like its other heights, these are of the ground.
_MISSING_FEET = {"KDGX": 495, "KFSX": 7418, "KLWX": 292, "KRTX": 1614, "KSRX": 656, "KVWX": 512}
_LOWEST = -430.0  # m: the shore of the Dead Sea
_HIGHEST = 6000.0  # m


@cache
def _nexrad_sites() -> dict[str, Site]:
    # The table is run afresh, because each of Py-ART's own look-ups converts it to metres in place.
    table = runpy.run_path(nexrad_common.__file__)["NEXRAD_LOCATIONS"]
    foot = units.Quantity(1.0, "foot").m_as("m")
    return {
        name: Site(name, row["lat"], row["lon"], _MISSING_FEET.get(name, row["elev"]) * foot)
        for name, row in table.items()
    }


def nexrad_site(name: str) -> Site:
    """Return the radar that has this four-letter id."""
    if name.upper() not in _nexrad_sites():
        raise HookechoError(f"there is no NEXRAD site {name!r}; give its four letters, like KTLX")
    return _nexrad_sites()[name.upper()]


def guess_site(*hints: str | None) -> Site:
    """Return the first NEXRAD radar that these texts name."""
    text = " ".join(filter(None, hints)).upper()
    for word in re.findall(r"(?<![A-Z])[A-Z]{4}(?![A-Z])", text):
        if word in _nexrad_sites():
            return _nexrad_sites()[word]
    raise HookechoError("says neither which radar made it nor where; add --site, like --site KTLX")


def placed(stated: Site, *hints: str | None) -> Site:
    """Return the site that a file states, with whatever it lacks filled in.

    Without a position, the radar is looked up by its name and then by the `hints`. Without a
    possible altitude, it stands on the ground. Without a name, it is named by its position.
    """
    name, latitude, longitude, altitude = stated
    # Terminal Doppler radars write their position in other units, which puts it out of range.
    if not (abs(latitude) <= 90 and abs(longitude) <= 360) or latitude == longitude == 0:
        return guess_site(name, *hints)
    name = re.sub(r"\W+", "", name)
    if name.strip("0").lower() in ("", "none", "unknown"):
        name = f"{latitude:.2f},{longitude:.2f}"
    if not _LOWEST <= altitude <= _HIGHEST:
        altitude = float(np.squeeze(ground_height([latitude], [longitude])))
    return Site(name, latitude, longitude, altitude)
