"""The example files of McGovern, Lagerquist and Gagne (2020), as GewitterGefahr writes them."""

import numpy as np
import pandas as pd
import xarray as xr

from hookecho.core.dataset.schema import (
    HEIGHTS,
    NONTORNADIC,
    SPACING,
    TORNADIC,
    UNKNOWN,
    centred_axis,
)
from hookecho.core.support.errors import HookechoError

RADAR_MATRIX = "radar_image_matrix"
_RADAR_NAMES = {
    "reflectivity_dbz": "reflectivity",
    "spectrum_width_m_s01": "spectrum_width",
    "vorticity_s01": "vorticity",
    "divergence_s01": "divergence",
}
_SOUNDING_NAMES = {
    "relative_humidity_unitless": "relative_humidity",
    "specific_humidity": "specific_humidity",
    "virtual_potential_temperature_kelvins": "virtual_potential_temperature",
    "u_wind_m_s01": "u_wind",
    "v_wind_m_s01": "v_wind",
    "pressure_pascals": "pressure",
}
_AXES = {
    "storm_object": "storm",
    "radar_height": "height",
    "grid_row": "y",
    "grid_column": "x",
    "sounding_height": "level",
}
_DEAD_STORM = -2


def _texts(file: xr.Dataset, name: str) -> list[str]:
    return [text.strip() for text in file[name].values.astype(str)]


def _fields(
    matrix: xr.Variable, field_axis: str, names: list[str], known: dict[str, str]
) -> dict[str, xr.Variable]:
    """Split a matrix into a variable for each field that is known."""
    fields = {known[name]: matrix[{field_axis: k}] for k, name in enumerate(names) if name in known}
    for field in fields.values():
        field.attrs = {}
        field.encoding = {}
    return fields


def _labels(file: xr.Dataset) -> np.ndarray:
    """Return the labels for a tornado within the hour. A storm that died had none."""
    names = _texts(file, "target_names")
    wanted = [k for k, name in enumerate(names) if name.startswith("tornado")]
    if len(wanted) > 1:
        # There are several lead times or strengths, and the paper's is any tornado in an hour.
        paper = ("tornado_lead-time=0000-3600sec", "min-fujita=0")
        wanted = [k for k in wanted if all(part in names[k] for part in paper)]
    if not wanted:
        return np.full(file.sizes["storm"], UNKNOWN, np.int8)
    target = file["target_matrix"].values[:, wanted[0]]
    cases = [target == TORNADIC, np.isin(target, (NONTORNADIC, _DEAD_STORM))]
    return np.select(cases, [TORNADIC, NONTORNADIC], UNKNOWN).astype(np.int8)


def from_examples(file: xr.Dataset, name: str) -> xr.Dataset:
    """Return an example file as a storm dataset, still lazy. `name` is for storms without ids."""
    needed = {"grid_row", "grid_column", "radar_height", "radar_field"}
    if not needed.issubset(file[RADAR_MATRIX].dims):
        raise HookechoError("holds 2-D radar images; only the paper's 3-D example files are read")
    file = file.rename_dims({old: new for old, new in _AXES.items() if old in file.dims})
    radar = file.variables[RADAR_MATRIX]
    if "storm" not in radar.dims:
        radar = radar.set_dims(("storm", *radar.dims))
    if "radar_field_names" in file and "radar_heights_m_agl" in file:
        names = _texts(file, "radar_field_names")
        heights = file["radar_heights_m_agl"].values
    elif (radar.sizes["radar_field"], radar.sizes["height"]) == (len(_RADAR_NAMES), len(HEIGHTS)):
        names = list(_RADAR_NAMES)
        heights = HEIGHTS
    else:
        raise HookechoError(
            "names no fields or heights, and hasn't the paper's 4 and 12; "
            "add radar_field_names and radar_heights_m_agl"
        )
    # Row 0 is the top of the picture.
    variables = _fields(radar[{"y": slice(None, None, -1)}], "radar_field", names, _RADAR_NAMES)
    spacing = float(file.attrs.get("rotated_grid_spacing_metres", SPACING))
    if not file.attrs.get("rotated_grids", 1):
        raise HookechoError("its grids aren't rotated to storm motion; write them with rotation on")
    coords = {axis: centred_axis(radar.sizes[axis], spacing) for axis in ("y", "x")}
    coords["height"] = heights.astype(float)

    if "sounding_matrix" in file:
        names = _texts(file, "sounding_field_names")
        variables |= _fields(
            file.variables["sounding_matrix"], "sounding_field", names, _SOUNDING_NAMES
        )
        coords["level"] = file["sounding_heights_m_agl"].values.astype(float)
    if "target_matrix" in file:
        variables["label"] = xr.Variable("storm", _labels(file))

    count = radar.sizes["storm"]
    ids = [name] if count == 1 else [f"{name}-{k + 1}" for k in range(count)]
    if "full_storm_id_strings" in file and "storm_times_unix_sec" in file:
        tracks = _texts(file, "full_storm_id_strings")
        times = pd.to_datetime(file["storm_times_unix_sec"].values, unit="s").as_unit("ns")
        ids = [f"{track}_{time:%Y%m%dT%H%M%S}" for track, time in zip(tracks, times, strict=True)]
        variables["track"] = xr.Variable("storm", np.array(tracks, object))
        variables["time"] = xr.Variable("storm", times.to_numpy())
    return xr.Dataset(variables, {"storm": np.array(ids, object), **coords})
