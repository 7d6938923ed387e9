"""A sheet is one storm or composite with its attribution: a block of panels, on a page or on paper."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from hookecho import core
from hookecho.core.explain.optimize.run import seeded
from hookecho.core.explain.optimize.settings import Settings
from hookecho.core.model.inputs import CACHE_BLOCK, model_window
from hookecho.core.support.blocks import Progress, silent, spans


class Sheet(NamedTuple):
    """`storm` and `attribution` each hold one scan. `marked` is over (field, height, y, x)."""

    title: str
    storm: xr.Dataset
    attribution: xr.Dataset | None = None
    marked: xr.DataArray | None = None


def set_sheet(
    title: str,
    model: core.Model,
    storms: xr.Dataset,
    method: core.Method,
    progress: Progress = silent,
) -> Sheet:
    """The composite of some storms, and of their attributions."""
    storms = model_window(model.spec, storms).compute()
    maps = core.attribute(model, storms, method, progress=progress)
    about = f"{title}: {storms.sizes['storm']} storms, mean {maps['probability'].mean().item():.1%}"
    return Sheet(about, core.composite(storms), core.composite(maps))


def optimised_sheets(
    model: core.Model, storms: xr.Dataset, settings: Settings, progress: Progress = silent
) -> Iterator[list[Sheet]]:
    """The paper's figure 2, over more and more of the storms: original, constrained and not."""
    presets = {"Constrained": {}, "Unconstrained": core.PRESETS["unconstrained"]}
    start = seeded(model, storms, settings)
    start = start.assign(probability=core.predict(model, start).reset_coords(drop=True))
    start = start.isel(storm=np.isfinite(start["probability"].values))
    done: dict[str, list[xr.Dataset]] = {name: [] for name in presets}

    def sheet(name: str, result: xr.Dataset) -> Sheet:
        about = f"{name}: {result.sizes['storm']} storms, mean {result['probability'].mean().item():.1%}"
        return Sheet(
            about, core.composite(result).assign_attrs(model.provenance(storms, "optimize"))
        )

    yield [sheet("Original", start)]
    count = start.sizes["storm"]
    for rows in spans(count, 2 * CACHE_BLOCK):
        for name, preset in presets.items():
            options: dict[str, Any] = dict(settings) | preset | {"seed": "storm"}
            check = lambda *_, at=rows.start: progress(at, count)  # noqa: E731
            done[name].append(
                core.optimize(model, start.isel(storm=rows), progress=check, **options)
            )
        so_far = {name: xr.concat(parts, "storm") for name, parts in done.items()}
        yield [
            sheet("Original", start.isel(storm=slice(rows.stop))),
            *map(sheet, so_far, so_far.values()),
        ]


def sanity_sheets(result: xr.Dataset) -> list[Sheet]:
    """The paper's figure 1, from a sanity check."""

    def scan(name: str) -> xr.Dataset:
        return (
            result[name]
            .to_dataset("field")
            .expand_dims(storm=["composite"])
            .assign_attrs(result.attrs)
        )

    dummy = {
        "edge": "Edge detector",
        "parameters": f"Random weights in {result.attrs.get('layer')}"
        + (" and after" if result.attrs.get("cascade") else ""),
        "data": f"Shuffled labels, {result.attrs.get('training_accuracy', 0):.0%} learned by heart",
    }[result.attrs["check"]]
    return [
        Sheet(f"Actual: {result.attrs['storms']} storms", scan("radar"), scan("actual")),
        Sheet(
            f"{dummy}; dots differ significantly",
            scan("radar"),
            scan("dummy"),
            result["significant"],
        ),
    ]


def as_dataset(sheets: Sequence[Sheet]) -> xr.Dataset:
    """Sheets as one storm dataset, named by their titles, with `attribution_` variables beside."""
    scans = []
    for title, storm, attribution, marked in sheets:
        scan = storm.reset_coords().drop_dims("step", errors="ignore")
        if attribution is not None:
            maps = attribution.reset_coords(drop=True).assign_coords(storm=scan["storm"])
            scan = scan.assign({f"attribution_{name}": values for name, values in maps.items()})
            scan = scan.assign_attrs(
                attribution.attrs | {k: storm.attrs[k] for k in storm.attrs if "format" in k}
            )
        scans.append(
            (
                scan
                if marked is None
                else scan.assign(marked=marked.expand_dims(storm=scan["storm"].values))
            ).assign_coords(storm=[title])
        )
    return xr.concat(scans, "storm", join="outer", combine_attrs="drop_conflicts")
