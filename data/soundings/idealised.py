"""The `input_sounding` of CM1 and of WRF's idealised cases.

The first line has the surface's pressure (hPa), potential temperature (K) and mixing ratio (g/kg).
Each other line has a height (m), those last two, and u and v (m/s).
"""

import re
from functools import partial

import numpy as np
import pandas as pd

from hookecho.core.support.errors import HookechoError
from hookecho.core.weather import thermo
from hookecho.data.soundings.coded import Rows, as_numbers
from hookecho.data.soundings.report import Report

_NUMBER = r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?"
_FIRST_LINE = re.compile(rf"({_NUMBER} ){{2}}{_NUMBER}( [^-+.\d].*)?")
_LEVEL = re.compile(rf"({_NUMBER} ){{4}}{_NUMBER}( .*)?")


def _cells(line: str) -> list[str]:
    """A line's values as Fortran reads them: between blanks or commas, with D for an exponent."""
    return re.findall(r"[^\s,]+", re.sub(r"(?i)(?<=[\d.])[de](?=[-+\d])", "e", line))


def _levels(rows: Rows) -> pd.DataFrame:
    first, *others = rows
    hpa, theta, ratio = as_numbers({first: rows[first]}, ["hpa", "theta", "ratio"]).iloc[0]
    names = ["height", "theta", "mixing_ratio", "u_wind", "v_wind"]
    aloft = as_numbers({line: rows[line] for line in others}, names)
    bad = aloft.isna().any(axis=1) | (aloft["height"].diff() <= 0) | (aloft["height"] < 0)
    bad |= aloft["theta"] < 150
    if bad.any():
        raise HookechoError(
            f"line {bad.idxmax()}: input_sounding needs a rising height, a potential temperature "
            "in K, a mixing ratio, u and v on every line; correct it"
        )
    # As in CM1, the surface's wind is extrapolated from the two lowest levels.
    wind = np.polyfit(aloft["height"].iloc[:2], aloft[["u_wind", "v_wind"]].iloc[:2], 1)[1]
    surface = pd.DataFrame([[0.0, theta, ratio, *wind]], [first], names)
    table = pd.concat([surface, aloft[aloft["height"] > 0]])
    ratios = table["mixing_ratio"].to_numpy() / 1000
    thetas = table.pop("theta").to_numpy()
    virtual = thetas * thermo.virtual_factor(ratios / (1 + ratios))
    with np.errstate(invalid="ignore"):
        pressure = thermo.hydrostatic_pressure(virtual, table["height"].to_numpy(), hpa * 100)
    temperature = thetas * thermo.exner(pressure)
    return table.assign(pressure=pressure, temperature=temperature, mixing_ratio=ratios)


def input_sounding(lines: list[str]) -> list[Report]:
    """The one sounding in these lines, or nothing if they are in another format."""
    rows = {
        line: _cells(text)
        for line, text in enumerate(lines, 1)
        if re.match(r"\s*[-+.\d]+[\s,\d.]", text)
    }
    opening = [" ".join(cells) for cells in list(rows.values())[:3]]
    if len(opening) < 3 or not (_FIRST_LINE.fullmatch(opening[0]) and _LEVEL.fullmatch(opening[1])):
        return []
    if not 200 < float(opening[0].split()[1]) < 400:
        return []
    return [Report(partial(_levels, rows))]
