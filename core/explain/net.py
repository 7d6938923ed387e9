"""The net of an attribution: one number for each field and height."""

import numpy as np
import xarray as xr

from hookecho.core.dataset.fields import grid_axes
from hookecho.core.dataset.schema import as_batch
from hookecho.core.explain.methods import METHODS, MethodRecord
from hookecho.core.explain.methods.occlusion import SOUNDING_LAYER
from hookecho.core.support.errors import HookechoError


def _net(maps: xr.DataArray, dims: list[str], record: MethodRecord, side: int) -> xr.DataArray:
    """Remove `dims`, counting once each part that has `side` points along every one of them.

    A `side` of 0 means that the part covers them whole.
    """
    # A map that mixes the fields was stretched from a coarser grid, so its sum means nothing.
    is_stretched = record.result == "map" and record.mixes_fields
    if is_stretched or not side:
        return maps.mean(dims, skipna=False)
    return maps.isel(dict.fromkeys(dims, slice(None, None, side))).sum(dims, skipna=False)


def net_attribution(attribution: xr.Dataset) -> xr.Dataset:
    """Return each storm's net attribution by field and by height.

    A map is summed. Occlusion repeats each part's effect over the part, and here each part counts
    once: by field or by height, the net is the fall in the logit itself. Grad-CAM's map is averaged.

    Parameters
    ----------
    attribution
        A result of `attribute` or `saliency`, or the composite of one.

    Returns
    -------
    xarray.Dataset
        In the attribution's units: `radar` over (storm, field) and the vertical axis if there is
        one, its totals `by_field` and `by_height`, and `sounding` over (storm, sounding_field) if
        the model takes one. The attribute `separates` is "field height", "field", "height" or "",
        for what the method can tell apart. Along any other dimension `radar` repeats its number,
        and the total by that dimension is NaN.

    Raises
    ------
    HookechoError
        If the dataset is not an attribution.

    Examples
    --------
    >>> from hookecho import core, data
    >>> storm = data.simulate_storms(1, seed=1)
    >>> maps = core.attribute(data.teaching_model(), storm, "occlusion-field")
    >>> net = net_attribution(maps)["by_field"].sel(field="vorticity")
    >>> bool(net == maps["vorticity"].max())
    True
    """
    record = METHODS.get(attribution.attrs.get("method", ""))
    if record is None:
        raise HookechoError("this is not an attribution; give a result of core.attribute")
    maps = as_batch(attribution).reset_coords(drop=True)
    *vertical, row, column = grid_axes(maps)

    def stacked(axis: str, dim: str) -> xr.DataArray:
        names = [name for name, variable in maps.items() if axis in variable.dims]
        return maps[names].to_dataarray(dim).transpose("storm", dim, ...).astype(float)

    side = {"map": 1, "column": int(attribution.attrs.get("patch", 1))}.get(record.result, 0)
    radar = _net(stacked(column, "field"), [row, column], record, side)
    has_fields = not record.mixes_fields
    has_heights = bool(vertical) and record.result in ("map", "height")
    over_heights = radar.sum(vertical, skipna=False) if has_heights else radar.mean(vertical)
    found = {"radar": radar, "by_field": over_heights if has_fields else over_heights * np.nan}
    if vertical:
        over_fields = radar.sum("field", skipna=False) if has_fields else radar.mean("field")
        found["by_height"] = over_fields if has_heights else over_fields * np.nan
    if "level" in maps.dims:
        depth = {"map": 1, "field": 0}.get(record.result, SOUNDING_LAYER)
        found["sounding"] = _net(stacked("level", "sounding_field"), ["level"], record, depth)

    for variable in found.values():
        variable.attrs = {"units": record.units}
    separates = [name for name, has in (("field", has_fields), ("height", has_heights)) if has]
    return xr.Dataset(found, attrs=attribution.attrs | {"separates": " ".join(separates)})
