"""Results as sheets, and sheets as data to export."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from hookecho.dashboard.scenes.scales import NEUTRAL, RED
from hookecho.dashboard.scenes.scene import Axis, Chart, Series
from hookecho.dashboard.scenes.storms import Sheet
from hookecho.dashboard.scenes.words import percent


def set_sheet(name: str, storm: xr.Dataset, attribution: xr.Dataset | None = None) -> Sheet:
    """Return the sheet of a composite, whose title gives its set's size and mean forecast."""
    about = storm.attrs
    storms = "1 storm" if about["storms"] == 1 else f"{about['storms']} storms"
    title = f"{name}: {storms}, mean {percent(about['mean_probability'])}"
    return Sheet(title, storm, attribution)


def sanity_sheets(result: xr.Dataset) -> list[Sheet]:
    """Return the actual map and the dummy's, from `core.sanity_check`."""

    def scan(name: str) -> xr.Dataset:
        fields = result[name].reset_coords(drop=True).to_dataset("field")
        for key, values in result["field"].coords.to_dataset().reset_coords().items():
            for field, value in values.to_series().items():
                if value:
                    fields[field].attrs[str(key).removeprefix("field_")] = value
        return fields.expand_dims(storm=["composite"]).assign_attrs(result.attrs)

    marked = result.reset_coords().get("significant")
    title = result.attrs["dummy_title"] + ("" if marked is None else "; dots differ significantly")
    dummy = scan("dummy")
    if result.attrs["check"] == "edge":
        dummy.attrs["units"] = "σ"
    return [
        Sheet(f"Actual: {result.attrs['storms']} storms", scan("radar"), scan("actual")),
        Sheet(title, scan("radar"), dummy, marked),
    ]


def prefixed(result: xr.Dataset, prefix: str) -> xr.Dataset:
    """Return one scan's variables, forecast and attributes under other names, with no storm id."""
    result = result.reset_coords().drop_vars("storm")
    names = [*result.data_vars, *(["step"] if "step" in result.dims else [])]
    renamed = result.rename({name: f"{prefix}_{name}" for name in names})
    renamed.attrs = {f"{prefix}_{key}": value for key, value in result.attrs.items()}
    return renamed


def sheet_dataset(sheet: Sheet) -> xr.Dataset:
    """Return a sheet's storm, with its forecast and with `attribution_` variables beside."""
    scan = sheet.storm.reset_coords().drop_dims("step", errors="ignore")
    if (maps := sheet.attribution) is not None:
        scan = scan.assign(prefixed(maps.reset_coords(drop=True), "attribution"))
        scan = scan.assign({k: v.variable for k, v in maps.coords.items() if k not in maps.dims})
        kept = {key: value for key, value in sheet.storm.attrs.items() if "format" in key}
        scan = scan.assign_attrs(maps.attrs | kept)
    if sheet.rival is not None:
        rival = prefixed(sheet.rival, "rival")
        scan = scan.assign(rival).assign_attrs(rival.attrs)
    if sheet.forecast_map is not None:
        scan["probability_map"] = sheet.forecast_map.variable
    if sheet.marked is not None:
        scan["marked"] = sheet.marked.expand_dims(storm=scan["storm"].values)
    return scan


def as_dataset(sheets: Sequence[Sheet]) -> xr.Dataset:
    """Return composites as one storm dataset, in which they are named by their titles."""
    scans = [sheet_dataset(sheet).assign_coords(storm=[sheet.title]) for sheet in sheets]
    joined = xr.concat(scans, "storm", join="outer", combine_attrs="drop_conflicts")
    # A setting in which the composites differ becomes a variable, so that none is lost.
    for key in {key for scan in scans for key in scan.attrs} - joined.attrs.keys():
        values = [scan.attrs.get(key) for scan in scans]
        is_text = any(isinstance(value, str) for value in values)
        absent = "" if is_text else float("nan")
        joined[key] = "storm", [absent if value is None else value for value in values]
    return joined


def distance_chart(result: xr.Dataset) -> Chart:
    """Return where the model stands among its untrained copies, from the "untrained" check."""
    distance = result["distance"].values
    ranks = np.argsort(np.argsort(-distance)) + 1.0
    series = (
        Series(ranks[1:], distance[1:], "Untrained copies", "points", NEUTRAL),
        Series(ranks[:1], distance[:1], "The model", "points", RED),
    )
    across = Axis("Rank", (0, len(ranks) + 1))
    return Chart("Distance from the other networks' maps", across, Axis("", log=True), series)
