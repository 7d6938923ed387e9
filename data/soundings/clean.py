"""How the levels that a file lists become a clean profile."""

import numpy as np
import pandas as pd
import xarray as xr

from hookecho.core.support.errors import HookechoError
from hookecho.core.weather import thermo
from hookecho.core.weather.profile import make_profile
from hookecho.data.soundings.columns import QUANTITIES, SI
from hookecho.data.soundings.report import Report

_LOWEST_SURFACE = 5e4  # Pa
_THINNEST = 500.0  # Pa
_STEEPEST_FALL = 20.0  # K of potential temperature, from one level to the next.
_SHORTEST_LEG = 4  # rows


def _require_possible(table: pd.DataFrame) -> None:
    for name in table.columns.intersection(list(QUANTITIES)):
        kind, low, high, _ = QUANTITIES[name]
        bad = table[name][(table[name] < low) | (table[name] > high)]
        if len(bad):
            amount = f"{bad.iloc[0]:.0%}" if kind == "share" else f"{bad.iloc[0]:.6g} {SI[kind]}"
            raise HookechoError(
                f"{bad.index[0]}: a {name.replace('_', ' ')} of {amount} is impossible; "
                "check the value and its units"
            )


def with_pressures(table: pd.DataFrame) -> pd.DataFrame:
    """The rows that have a pressure, or can get one from their height, as wind-only levels do."""
    known = table.reindex(columns=["height", "pressure"]).dropna().sort_values("height")
    if 1 < len(known) < len(table):
        height = table["height"].to_numpy()
        log_pressure = np.interp(height, known["height"], np.log(known["pressure"]), right=np.nan)
        # Under the lowest pressure, a row with a temperature is the surface.
        drop = known["height"].iloc[0] - height
        weight = thermo.GRAVITY * drop / (thermo.DRY_GAS * table["temperature"].to_numpy())
        log_pressure += np.where(drop > 0, weight, 0)
        table = table.assign(pressure=table["pressure"].where(pd.notna, np.exp(log_pressure)))
    return table.dropna(subset="pressure")


def _is_steady(leg: np.ndarray) -> bool:
    """Whether these pressures run one way, apart from noise."""
    return len(leg) >= _SHORTEST_LEG and np.ptp(leg) >= 0.8 * np.abs(np.diff(leg)).sum()


def _without_descent(table: pd.DataFrame) -> pd.DataFrame:
    """The way up, if the sonde went on logging as it fell.

    The ascent is the first leg, unless the other is longer and reaches lower, as it does in a
    file that has the newest row first.
    """
    pressure = table["pressure"].to_numpy()
    top = int(pressure.argmin())
    first = pressure[: top + 1]
    second = pressure[top:]
    if not (_is_steady(first) and _is_steady(second)):
        return table
    if len(second) > len(first) and second.max() > first.max():
        return table.iloc[top:].iloc[::-1]
    return table.iloc[: top + 1]


def _require_one_ascent(pressure: pd.Series) -> None:
    """Rows may come in any order, but not as one whole sounding after another."""
    steps = pressure.diff().dropna()
    steps = steps[steps != 0]
    against = steps[np.sign(steps) != np.sign(steps.median())]
    if 0 < len(against) <= len(steps) / 8 and against.abs().max() > 0.8 * np.ptp(pressure):
        raise HookechoError(
            f"{against.abs().idxmax()}: a second sounding seems to start here; "
            "keep one sounding to a file, or add a time column"
        )


def _dewpoint(table: pd.DataFrame) -> pd.Series:
    """Each row's dewpoint, from whichever measure of moisture it has."""
    given = table.reindex(columns=list(QUANTITIES))
    if given["relative_humidity"].max() <= 0.011:
        raise HookechoError("relative humidity never exceeds 1%; check its units")
    ratio = given["mixing_ratio"]
    specific = given["specific_humidity"].fillna(ratio / (1 + ratio))
    vapour = given["relative_humidity"] * thermo.saturation_pressure(given["temperature"])
    vapour = vapour.fillna(thermo.vapour_pressure(specific, given["pressure"]))
    return given["dewpoint"].where(pd.notna, thermo.dewpoint(vapour.to_numpy()))


def _wind(table: pd.DataFrame) -> pd.DataFrame:
    """Each row's u and v, which are both missing if either is."""
    if {"u_wind", "v_wind"} <= set(table):
        wind = table[["u_wind", "v_wind"]]
    else:
        given = table.reindex(columns=["direction", "speed"])
        speed = given["speed"]
        angle = np.radians(given["direction"].mask(speed == 0, 0.0))
        wind = pd.DataFrame({"u_wind": -speed * np.sin(angle), "v_wind": -speed * np.cos(angle)})
    return wind.mask(wind.isna().any(axis=1), axis=0)


def _measured(levels: pd.DataFrame) -> pd.DataFrame:
    """The levels from the lowest temperature to the highest, which must fit one another."""
    measured = levels.dropna(subset="temperature")
    pressure = measured.index.to_numpy()
    if len(measured) < 3 or pressure[0] < _LOWEST_SURFACE:
        raise HookechoError(
            f"its {len(measured)} levels start at {pressure[0] / 100:.4g} hPa, so it is no ascent "
            "from the ground; check the pressure's units"
        )
    if pressure[0] - pressure[-1] < _THINNEST:
        raise HookechoError(
            f"never leaves {pressure[0] / 100:.4g} hPa, so it is no sounding; use another"
        )
    theta = measured["temperature"].to_numpy() / thermo.exner(pressure)
    falls = np.flatnonzero((np.diff(theta) < -_STEEPEST_FALL) & (pressure[1:] > 1e4))
    if len(falls):
        below, above = measured["row"].iloc[falls[0] : falls[0] + 2]
        raise HookechoError(
            f"{above}: the temperature is impossibly far below that of {below}; "
            "correct the wrong one, or leave it blank"
        )
    return levels.loc[pressure[0] : pressure[-1]]


def _filled(levels: pd.DataFrame) -> pd.DataFrame:
    """The levels with gaps interpolated, and no dewpoint above its temperature."""
    # A stray dewpoint far above the temperature is a bad reading; many are a bad column.
    wet = levels["dewpoint"] > levels["temperature"] + 5
    if wet.mean() > 0.2:
        raise HookechoError(
            f"{levels['row'][wet].iloc[0]}: the dewpoint is far above the temperature; "
            "check the two columns' order and units"
        )
    levels = levels.assign(dewpoint=levels["dewpoint"].mask(wet))
    gappy = ["temperature", "dewpoint", "u_wind", "v_wind"]
    by_log = levels[gappy].set_axis(-np.log(levels.index))
    levels[gappy] = by_log.interpolate("index", limit_area="inside").to_numpy()
    return levels.assign(dewpoint=levels["dewpoint"].clip(upper=levels["temperature"]))


def _heights(levels: pd.DataFrame) -> np.ndarray:
    """Heights above ground: the file's where it has them, and hydrostatic ones in between."""
    pressure = levels.index.to_numpy()
    vapour = np.nan_to_num(thermo.saturation_pressure(levels["dewpoint"].to_numpy()))
    virtual = thermo.virtual_temperature(levels["temperature"].to_numpy(), vapour, pressure)
    expected = thermo.hypsometric_height(virtual, pressure)
    excess = levels["height"].to_numpy() - expected
    known = np.isfinite(excess)
    if not known.any():
        return expected
    excess = np.interp(expected, expected[known], excess[known])
    excess -= excess[0]
    wrong = np.abs(excess) > 150 + 0.08 * expected
    if wrong.any():
        raise HookechoError(
            f"{levels['row'][wrong].iloc[0]}: the height doesn't fit the pressures and "
            "temperatures; check the value, its units and its thousands separator"
        )
    return expected + excess


def clean(report: Report, source: str) -> xr.Dataset:
    """A profile with the surface first, one row a pressure, nothing below ground, and no gaps."""
    table = report.read()
    table = table.set_axis([f"{table.index.name or 'line'} {row}" for row in table.index])
    _require_possible(table)
    table = with_pressures(table)
    if table["temperature"].count() < 3:
        raise HookechoError("has fewer than 3 levels with a pressure and a temperature")
    table = _without_descent(table)
    _require_one_ascent(table["pressure"])
    columns = table.reindex(columns=["pressure", "height", "temperature"])
    columns = columns.assign(row=table.index, dewpoint=_dewpoint(table), **_wind(table))
    levels = columns.groupby("pressure").first().sort_index(ascending=False)
    levels = _filled(_measured(levels))
    levels["height"] = _heights(levels)
    rising = levels["height"] > levels["height"].cummax().shift(fill_value=-1)
    levels = levels[rising].reset_index()

    attrs = {"station": report.station} if report.station else {}
    if report.time is not None:
        attrs["time"] = f"{report.time:%Y-%m-%d %H:%MZ}"
    if attrs:
        source += f" ({' '.join(attrs.values())})"
    values = {str(name): column.to_numpy(copy=True) for name, column in levels.items()}
    return make_profile(values, source=source, **attrs)
