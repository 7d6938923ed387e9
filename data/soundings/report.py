"""What every format's parser hands over, and how that becomes a clean profile."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from hookecho.core.support.errors import HookechoError
from hookecho.core.weather import thermo
from hookecho.core.weather.profile import make_profile
from hookecho.data.tables import reader as tables

MISSING = (-9999.0, -999.0, -999.9, -99.9, 99999.0, -32768.0)

# What the Earth's atmosphere can hold, in SI units, with the wording for a value outside it.
_POSSIBLE = {
    "pressure": (1.0, 1.1e5, 0.01, "hPa"),
    "temperature": (150.0, 335.0, 1.0, "K"),
    "dewpoint": (100.0, 315.0, 1.0, "K"),
    "relative_humidity": (0.0, 1.1, 100.0, "%"),
    "mixing_ratio": (0.0, 0.05, 1000.0, "g/kg"),
    "specific_humidity": (0.0, 0.05, 1000.0, "g/kg"),
    "direction": (0.0, 360.0, 1.0, "degrees"),
    "speed": (0.0, 160.0, 1.0, "m/s"),
    "u_wind": (-160.0, 160.0, 1.0, "m/s"),
    "v_wind": (-160.0, 160.0, 1.0, "m/s"),
}
_LOWEST_SURFACE = 5e4  # Pa


class Report(NamedTuple):
    """One sounding as a file gives it, in SI units, indexed by the file's line numbers."""

    table: pd.DataFrame
    station: str = ""
    time: pd.Timestamp | None = None


def number(text: str, line: int) -> float:
    """A cell's value, with NaN for the usual ways of writing "missing"."""
    cell = text.strip().replace("\u2212", "-")
    if cell.lower() in tables.MISSING or not cell.strip("/*"):
        return math.nan
    try:
        value = float(cell)
    except ValueError:
        raise HookechoError(
            f"line {line}: {text.strip()[:30]!r} is not a number; correct it"
        ) from None
    return math.nan if value in MISSING else value


def from_synoptic(rows: dict[int, list[float]], speed_unit: float = thermo.KNOT) -> pd.DataFrame:
    """A table from rows of hPa, m, °C, °C, degrees and a speed, keyed by line number."""
    names = ["pressure", "height", "temperature", "dewpoint", "direction", "speed"]
    table = pd.DataFrame.from_dict(rows, orient="index", columns=names, dtype=float)
    scale = [100.0, 1.0, 1.0, 1.0, 1.0, speed_unit]
    return table * scale + [0.0, 0.0, thermo.FREEZING, thermo.FREEZING, 0.0, 0.0]


def _require_possible(table: pd.DataFrame) -> None:
    for name in table.columns.intersection(list(_POSSIBLE)):
        low, high, scale, unit = _POSSIBLE[name]
        if len(bad := table[name][(table[name] < low) | (table[name] > high)]):
            raise HookechoError(
                f"line {bad.index[0]}: a {name.replace('_', ' ')} of {bad.iloc[0] * scale:.6g} "
                f"{unit} is impossible; check the value and its column's units"
            )


def _dewpoint(table: pd.DataFrame) -> pd.Series:
    """From whichever measure of moisture the table has."""
    if "dewpoint" in table:
        return table["dewpoint"]
    pressure = table["pressure"].to_numpy()
    if "relative_humidity" in table:
        if table["relative_humidity"].max() <= 0.011:
            raise HookechoError("relative humidity never exceeds 1%; check that column's units")
        saturated = thermo.saturation_pressure(table["temperature"].to_numpy())
        vapour = table["relative_humidity"].to_numpy() * saturated
    elif "specific_humidity" in table:
        vapour = thermo.vapour_pressure(table["specific_humidity"].to_numpy(), pressure)
    elif "mixing_ratio" in table:
        ratio = table["mixing_ratio"].to_numpy()
        vapour = thermo.vapour_pressure(ratio / (1 + ratio), pressure)
    else:
        vapour = np.full(len(table), np.nan)
    return pd.Series(thermo.dewpoint(vapour), table.index)


def _wind(table: pd.DataFrame) -> pd.DataFrame:
    if {"u_wind", "v_wind"} <= set(table):
        wind = table[["u_wind", "v_wind"]]
    else:
        direction, speed = (table.reindex(columns=[name])[name] for name in ("direction", "speed"))
        angle = np.radians(direction.mask(speed == 0, 0.0))
        wind = pd.DataFrame({"u_wind": -speed * np.sin(angle), "v_wind": -speed * np.cos(angle)})
    return wind.mask(wind.isna().any(axis=1), axis=0)


def _require_one_ascent(pressure: pd.Series) -> None:
    """Rows may come in any order, but not as one whole sounding after another."""
    steps = pressure.diff().dropna()
    steps = steps[steps != 0]
    against = steps[np.sign(steps) != np.sign(steps.median())]
    if 0 < len(against) <= len(steps) / 8 and against.abs().max() > 0.8 * np.ptp(pressure):
        raise HookechoError(
            f"line {against.abs().idxmax()}: a second sounding seems to start here; "
            "keep one sounding to a file, or add a time column"
        )


def _heights(levels: pd.DataFrame) -> np.ndarray:
    """Heights above ground: the file's where it has them, hydrostatic in between."""
    pressure = levels.index.to_numpy()
    vapour = np.nan_to_num(thermo.saturation_pressure(levels["dewpoint"].to_numpy()))
    factor = thermo.virtual_factor(thermo.specific_humidity(vapour, pressure))
    expected = thermo.hypsometric_height(levels["temperature"].to_numpy() * factor, pressure)
    excess = levels["height"].to_numpy() - expected
    known = np.isfinite(excess)
    if not known.any():
        return expected
    excess = np.interp(expected, expected[known], excess[known])
    excess -= excess[0]
    if (wrong := np.abs(excess) > 150 + 0.08 * expected).any():
        raise HookechoError(
            f"line {levels['line'].to_numpy()[wrong][0]}: the height doesn't fit the pressures "
            "and temperatures; check the value, its units and its thousands separator"
        )
    return expected + excess


def clean(report: Report, source: str) -> xr.Dataset:
    """Surface first, with one row a pressure, nothing below ground, and gaps interpolated."""
    table = report.table.dropna(subset="pressure")
    _require_possible(table)
    if table["temperature"].count() < 3:
        raise HookechoError("has fewer than 3 levels with a pressure and a temperature")
    _require_one_ascent(table["pressure"])
    columns = table.reindex(columns=["pressure", "height", "temperature"])
    columns = columns.assign(line=table.index, dewpoint=_dewpoint(table), **_wind(table))
    levels = columns.groupby("pressure").first().sort_index(ascending=False)
    measured = levels["temperature"].dropna().index
    if len(measured) < 3 or measured[0] < _LOWEST_SURFACE:
        raise HookechoError(
            f"its {len(measured)} levels start at {measured[0] / 100:.4g} hPa, so it is no ascent "
            "from the ground; check the pressure's units"
        )
    levels = levels.loc[measured[0] : measured[-1]]

    # A stray dewpoint far above the temperature is a bad reading; many are a bad column.
    wet = levels["dewpoint"] > levels["temperature"] + 5
    if wet.mean() > 0.2:
        raise HookechoError(
            f"line {levels['line'][wet].iloc[0]}: the dewpoint is far above the temperature; "
            "check the two columns' order and units"
        )
    levels["dewpoint"] = levels["dewpoint"].mask(wet)
    gappy = ["temperature", "dewpoint", "u_wind", "v_wind"]
    by_log = levels[gappy].set_axis(-np.log(levels.index))
    levels[gappy] = by_log.interpolate("index", limit_area="inside").to_numpy()
    levels["dewpoint"] = levels["dewpoint"].clip(upper=levels["temperature"])
    levels["height"] = _heights(levels)
    levels = levels[levels["height"] > levels["height"].cummax().shift(fill_value=-1)].reset_index()

    attrs = {
        "station": report.station,
        "time": f"{report.time:%Y-%m-%d %H:%MZ}" if report.time else "",
    }
    stated = {key: value for key, value in attrs.items() if value}
    where = f" ({' '.join(stated.values())})" if stated else ""
    values = {str(name): column.to_numpy(copy=True) for name, column in levels.items()}
    return make_profile(values, source=source + where, **stated)
