"""Putting storm datasets end to end without reading their fields."""

import uuid
from collections.abc import Hashable, Sequence

import numpy as np
import xarray as xr

from hookecho.core.dataset.fields import field_record, grid_axes
from hookecho.core.dataset.schema import as_text
from hookecho.core.dataset.units import metres_per_unit, require_units
from hookecho.core.support.errors import HookechoError

BLOCK = 256
"""Scans that are read and written together."""

_FIX = "so they can't share a store"


def is_large(variable: xr.Variable) -> bool:
    """Return whether a variable has many numbers for each scan, and so is never read whole."""
    return variable.ndim > 1 and content(variable) == "numbers"


def content(variable: xr.Variable) -> str:
    """Return what a variable holds: "text", "times" or "numbers"."""
    if variable.dtype.kind in "OSTU":
        return "text"
    return "times" if variable.dtype.kind in "Mm" else "numbers"


def per_scan(storms: xr.Dataset) -> dict[Hashable, xr.Variable]:
    """Return the variables, coordinates included, that have the storm dimension."""
    return {name: each for name, each in storms.variables.items() if "storm" in each.dims}


def _same_axis(one: xr.DataArray, other: xr.DataArray) -> bool:
    if one.size != other.size or content(one.variable) != "numbers":
        return one.variable.equals(other.variable)
    scales = [metres_per_unit(str(axis.attrs.get("units"))) or 1 for axis in (one, other)]
    return np.allclose(one.values * scales[0], other.values * scales[1], rtol=1e-6)


def require_alike(one: xr.Dataset, other: xr.Dataset) -> None:
    """Refuse two datasets that differ in an axis, or in what a variable of both holds."""
    if grid_axes(one) != grid_axes(other):
        axes = [", ".join(grid_axes(part)) for part in (one, other)]
        raise HookechoError(f"some storms are over {axes[0]} and others over {axes[1]}, {_FIX}")
    for axis in one.sizes.keys() & other.sizes.keys() - {"storm"}:
        if not _same_axis(one[axis], other[axis]):
            raise HookechoError(
                f"the storms differ in their {axis} axis; use a store for each grid"
            )
    for name in per_scan(one).keys() & other.variables.keys():
        ours = one.variables[name]
        theirs = other.variables[name]
        if {*ours.dims} != {*theirs.dims, "storm"}:
            raise HookechoError(f"the storms differ in the dimensions of {name}, {_FIX}")
        if content(ours) != content(theirs):
            raise HookechoError(
                f"{name} holds {content(ours)} in some storms and {content(theirs)} in others; "
                "rename one of the two"
            )
        if "units" in ours.attrs and is_large(ours):
            require_units(str(name), theirs, field_record(str(name), ours.attrs))


def _blank(like: xr.Variable, count: int) -> xr.Variable:
    """Return a variable like another for `count` scans, with every value missing."""
    missing = np.array("" if content(like) == "text" else np.float32(np.nan))
    if content(like) == "times":
        missing = np.array("NaT", like.dtype)
    shape = [count if axis == "storm" else size for axis, size in like.sizes.items()]
    return xr.Variable(like.dims, np.broadcast_to(missing, shape))


def _same_text(piece: xr.Variable, kind: str) -> xr.Variable:
    """Return text as bytes, fixed-width strings or Python strings, by NumPy's `kind` for them."""
    if piece.dtype.kind == kind and kind in "SU":
        return piece
    texts = as_text(piece.values)
    if kind in "SU":
        texts = texts.astype(str)
    return xr.Variable(piece.dims, np.char.encode(texts) if kind == "S" else texts)


def _is_long_integer(variable: xr.Variable) -> bool:
    """Return whether a variable has whole numbers, such as hashes, that floats would round."""
    is_integer = variable.ndim == 1 and variable.dtype.kind in "iu"
    return is_integer and bool((np.abs(variable.values) > 2**53).any())


def stacked(name: Hashable, parts: Sequence[xr.Dataset]) -> xr.Variable:
    """Return one variable of several datasets end to end. It is missing where one lacks it.

    It has the order of dimensions and the attributes of the first that has it. Whole numbers that
    have gaps become floats or, if they are too long for that, text.
    """
    like = next(per_scan(part)[name] for part in parts if name in per_scan(part))
    if any(name not in part.variables for part in parts) and _is_long_integer(like):
        like = xr.Variable(like.dims, as_text(like.values), like.attrs)
    pieces = []
    for part in parts:
        count = part.sizes["storm"]
        piece = part.variables[name] if name in part.variables else _blank(like, count)
        if "storm" not in piece.dims:
            piece = piece.set_dims({"storm": count, **piece.sizes})
        piece = piece.to_base_variable().transpose(*like.dims)
        # With a name of its own, Dask doesn't read the values in order to hash them.
        token = uuid.uuid4().hex
        piece = piece.chunk({"storm": BLOCK}, name=token) if is_large(like) else piece.compute()
        pieces.append(_same_text(piece, like.dtype.kind) if content(like) == "text" else piece)
    data = xr.Variable.concat([piece for piece in pieces if piece.size] or pieces, "storm").data
    return xr.Variable(like.dims, data, like.attrs)


def joined(parts: Sequence[xr.Dataset]) -> xr.Dataset:
    """Return storm datasets end to end, still lazy, with the attributes that they all share."""
    parts = [part for part in parts if part.sizes["storm"]] or parts[:1]
    if len(parts) == 1:
        return parts[0]
    variables: dict[Hashable, xr.Variable] = {}
    holders: list[xr.Dataset] = []
    for part in parts:
        for holder in holders:
            require_alike(holder, part)
        if part.variables.keys() - variables.keys():
            holders.append(part)
        variables = dict(part.variables) | variables
    names = dict.fromkeys(name for part in parts for name in per_scan(part))
    variables |= {name: stacked(name, parts) for name in names}
    attrs = {
        key: value
        for key, value in parts[0].attrs.items()
        if all(str(part.attrs.get(key)) == str(value) for part in parts)
    }
    coordinates = {name for part in parts for name in part.coords}
    return xr.Dataset(variables, attrs=attrs).set_coords(coordinates)
