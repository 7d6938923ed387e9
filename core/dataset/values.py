"""Reading the values of fields, and checking them as they are read.

Every block that is read passes through `read_fields`, whether the storms are on disk or in memory.
A block whose least and greatest values are ordinary costs only those two reductions. In any other:

- a code for a missing value, such as -9999, becomes NaN;
- a value that nature doesn't allow is refused, by scan and field;
- a value below a field's floor, such as -30 dBZ, becomes its value for "nothing there". On a polar
  grid it stays, since networks learn there on the radar's own values.

Gaps inside a sounding are interpolated. The storms themselves are never changed.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import xarray as xr

from hookecho.core.dataset.fields import Field, field_record, gridded_fields, sounding_fields
from hookecho.core.dataset.polar import is_polar
from hookecho.core.dataset.schema import SOUNDING_AXES, as_batch, is_optimised
from hookecho.core.support.errors import HookechoError

Rows = slice | np.ndarray

# The codes that files use for a missing value. Those furthest from zero come first.
_CODES = (-999999, -99999, -32768, -32767, -9999.9, -9999, -999.9, -999, -99.9, -99,
          999999, 99999, 65535, 32767, 9999.9, 9999, 999.9, 999)  # fmt: skip
# In a field of unknown range these could be data: a round number, or a saturated sensor.
_DOUBTFUL_CODES = (65535, 32767, 999.9, 999)
_HUGE = 9.9e19
"""NetCDF's and CMIP's default fill values, 9.97e36 and 1e20, are beyond this."""
_LEEWAY = 5
"""By how many widths of a field's possible range an optimised scan's mean may lie outside it."""


def _is_ordinary(field: Field, least: float, greatest: float, is_floored: bool) -> bool:
    low, high = field.possible or (-np.inf, 9998)
    if field.floor is not None and is_floored:
        low = field.floor
    return low <= least and least > -99 and greatest <= high


def _blank_codes(values: np.ndarray, field: Field) -> None:
    """Turn codes for missing values into NaN, in an array of (scan, point).

    A code that the field could really have counts only if it stands well clear of the rest of its
    scan, so that a wind or a temperature which happens to be -99 is kept.
    """
    values[np.abs(values) > _HUGE] = np.nan
    least = np.fmin.reduce(values, axis=None)
    greatest = np.fmax.reduce(values, axis=None)
    for code in np.array(_CODES, values.dtype):
        if not least <= code <= greatest or code == field.nothing:
            continue
        marked = values == code
        if field.possible and not field.possible[0] <= code <= field.possible[1]:
            values[marked] = np.nan
            continue
        if field.possible:
            could_be_code = code < 0 and field.floor is None
        else:
            could_be_code = code not in np.array(_DOUBTFUL_CODES, values.dtype)
        if could_be_code and marked.any():
            has_neighbours = (~marked & (values / code > 0.9)).any(axis=1, keepdims=True)
            values[marked & ~has_neighbours] = np.nan


def _first_impossible(
    values: np.ndarray, field: Field, optimised: bool
) -> tuple[int, float] | None:
    """Return the first scan that has a value which nature doesn't allow, and its worst value."""
    if not field.possible:
        return None
    low, high = field.possible
    if optimised:
        leeway = _LEEWAY * (high - low)
        low -= leeway
        high += leeway
        values = np.ma.masked_invalid(values).mean(axis=1, keepdims=True).filled(np.nan)
    wrong = ((values < low) | (values > high)) & (values != field.nothing)
    if not wrong.any():
        return None
    scan = int(wrong.any(axis=1).argmax())
    return scan, max(values[scan, wrong[scan]].tolist(), key=abs)


def _impossibility(field: Field, value: float) -> str:
    units = "fractions" if field.units == "1" else field.units
    return (
        f"has a {field.name} of {value:.4g}, which can't be in {units}; convert it, and write "
        "missing values as NaN"
    )


def require_possible(name: str, values: np.ndarray) -> None:
    """Blank the codes for missing values in some scans of a field, and refuse impossible ones."""
    field = field_record(name, {})
    points = values.reshape(len(values), -1)
    least = np.fmin.reduce(points, axis=None)
    greatest = np.fmax.reduce(points, axis=None)
    if not _is_ordinary(field, least, greatest, is_floored=False):
        _blank_codes(points, field)
        if impossible := _first_impossible(points, field, optimised=False):
            raise HookechoError(_impossibility(field, impossible[1]))


def _interpolate_gaps(values: np.ndarray, field: Field, levels: np.ndarray) -> None:
    """Fill the gaps between known levels of an array of (scan, level), linearly in height."""
    missing = np.isnan(values)
    order = np.argsort(levels)
    for scan in np.flatnonzero(missing.any(axis=1) & ~missing.all(axis=1)):
        known = order[~missing[scan, order]]
        column = values[scan, known].astype(float)
        is_exponential = field.name == "pressure" and (column > 0).all()
        column = np.log(column) if is_exponential else column
        filled = np.interp(levels[missing[scan]], levels[known], column, np.nan, np.nan)
        values[scan, missing[scan]] = np.exp(filled) if is_exponential else filled


def name_scan(storms: xr.Dataset, rows: Rows, scan: int) -> str:
    """Return the words for one of these rows in a message, with its file if it has one."""
    ids = as_batch(storms).variables["storm"]
    source = ids.encoding.get("source")
    return f"scan {ids.values[rows][scan]}" + (f" of {Path(source).name}" if source else "")


def _clean(values: np.ndarray, field: Field, storms: xr.Dataset, rows: Rows) -> None:
    """Check and clean one field of these rows of `storms`, in place in an array of (scan, point)."""
    _blank_codes(values, field)
    optimised = is_optimised(storms)
    if impossible := _first_impossible(values, field, optimised):
        scan, value = impossible
        raise HookechoError(f"{name_scan(storms, rows, scan)} {_impossibility(field, value)}")
    if field.floor is not None and not optimised and not is_polar(storms.dims):
        np.maximum(values, field.floor, out=values)


def read_fields(
    storms: xr.Dataset,
    names: Sequence[str],
    axes: Sequence[str],
    rows: Rows,
    records: Mapping[str, Field] | None = None,
    dtype: np.typing.DTypeLike = np.float32,
) -> np.ndarray:
    """Return the checked physical values of some storms, as (storm, field, *axes).

    A field without the vertical axis is repeated along it. `records` are a model's records of the
    fields; by default each variable's own is used.
    """
    count = np.arange(storms.sizes["storm"])[rows].size
    sizes = {"storm": count} | {axis: storms.sizes[axis] for axis in axes}
    block = np.empty((count, len(names), *list(sizes.values())[1:]), dtype)
    if not block.size:
        return block
    whole = isinstance(rows, slice) and count == storms.sizes["storm"] and not rows.step
    for k, name in enumerate(names):
        variable = storms.variables[name]
        values = (variable if whole else variable[{"storm": rows}]).values
        order = [variable.dims.index(axis) for axis in sizes if axis in variable.dims]
        shape = [size if axis in variable.dims else 1 for axis, size in sizes.items()]
        block[:, k] = values.transpose(order).reshape(shape)

    points = block.reshape(count, len(names), -1)
    least = np.fmin.reduce(points, axis=(0, 2)).tolist()
    greatest = np.fmax.reduce(points, axis=(0, 2)).tolist()
    for k, name in enumerate(names):
        field = records[name] if records else field_record(name, storms.variables[name].attrs)
        if not _is_ordinary(field, least[k], greatest[k], not is_polar(axes)):
            _clean(points[:, k], field, storms, rows)
    if tuple(axes) == SOUNDING_AXES and np.isnan(points).any():
        for k, name in enumerate(names):
            _interpolate_gaps(points[:, k], field_record(name, {}), storms["level"].values)
    return block


def clean_storms(storms: xr.Dataset) -> xr.Dataset:
    """Return a few storms in memory, with their fields as `read_fields` gives them.

    A variable that has a field's name but not its units, as an attribution does, is left as it is.
    """
    batch = as_batch(storms)
    cleaned = {}
    for name, field in (gridded_fields(batch) | sounding_fields(batch)).items():
        variable = batch.variables[name]
        if field.measured_in(str(variable.attrs.get("units", field.units))):
            axes = [str(axis) for axis in variable.dims if axis != "storm"]
            dtype = np.result_type(variable.dtype, np.float32)
            values = read_fields(batch, [name], axes, slice(None), dtype=dtype)[:, 0]
            in_order = xr.Variable(("storm", *axes), values, variable.attrs)
            cleaned[name] = in_order.transpose(*variable.dims)
    result = batch.assign(cleaned).load()
    return result if "storm" in storms.dims else result.squeeze("storm")
