"""From a study file to a study that is ready to run. All mistakes are found here, before training."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from hookecho.core.model.load import load_model
from hookecho.core.support.errors import HookechoError, checked, naming
from hookecho.core.support.files import PathOrText, read_toml
from hookecho.core.variants.rain import RainTask, rain_study
from hookecho.core.variants.river import RiverTask, river_study
from hookecho.core.variants.study import Study
from hookecho.core.variants.tornado import tornado_study
from hookecho.core.weather import geo
from hookecho.data import bundled, locations
from hookecho.data.simulator.rain import simulate_weather
from hookecho.data.simulator.river import POINTS, simulate_river
from hookecho.data.store.storms import open_storms
from hookecho.data.studies.grids import Locate, read_weather
from hookecho.data.studies.schema import FILES, Gauges, RainFile, RiverFile, TornadoFile
from hookecho.data.tables.stations import read_positions, read_series

EXAMPLES = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.toml"))}
_STEPS_A_SAMPLE = 5  # simulated times; enough to find a balanced set among them


def _rain(file: RainFile, locate: Locate) -> Study:
    if file.wide and (file.wide == file.window or (file.wide - file.window) % 2):
        raise HookechoError("`wide` must differ from `window` by an even number, or be 0 for none")
    if bool(file.inputs) != bool(file.target):
        raise HookechoError("give both [[inputs]] and [target], or neither for simulated weather")
    if file.target:
        weather = read_weather(file, file.target, locate)
    else:
        size = max(file.wide, file.window + 2 * file.shift)
        weather = simulate_weather(_STEPS_A_SAMPLE * file.samples, size, file.shift)
    options = file.model_dump(include={"model", "window", "samples", "epochs", "c", "methods"})
    task = RainTask(weather, threshold=file.threshold_mm, **options)
    return rain_study(task, file.wide, file.draws, file.share)


def _gauges(gauges: Gauges, locate: Locate) -> tuple[xr.DataArray, int]:
    table = read_series(path := locate(gauges.file))
    spelt = {name.casefold(): name for name in table.columns}
    if absent := [
        name for name in (*gauges.use, gauges.target) if str(name).casefold() not in spelt
    ]:
        raise HookechoError(
            f"{path.name} has no gauge {absent[0]!r}; it has {', '.join(table.columns[:30])}"
        )
    names = [spelt[str(name).casefold()] for name in gauges.use] or list(table.columns)
    if (target := spelt[str(gauges.target).casefold()]) not in names:
        raise HookechoError(f"the target {target} is not among the gauges in `use`")
    coords: dict[str, Any] = {"time": table.index, "point": np.arange(len(names))}
    coords["name"] = ("point", names)
    if gauges.positions:
        places = read_positions(locate(gauges.positions)).rename(str.casefold)
        places = places.reindex([name.casefold() for name in names])
        if places.isna().any(axis=None):
            raise HookechoError(
                f"{gauges.positions.name} has no position for {places['latitude'].isna().idxmax()}"
            )
        east, north = geo.offset(*places.iloc[0], *places.to_numpy().T)
        coords |= {"east": ("point", east / 1000), "north": ("point", north / 1000)}
    attrs = {"units": gauges.units, "simulated": 0, "source": path.name}
    levels = xr.DataArray(table[names].to_numpy(), coords, ("time", "point"), attrs=attrs)
    return levels, names.index(target)


def _river(file: RiverFile, locate: Locate) -> Study:
    if "grad-cam" in file.methods:
        raise HookechoError("Grad-CAM needs a convolution, which no river model has; remove it")
    levels, target = (
        _gauges(file.gauges, locate) if file.gauges else (simulate_river(), POINTS // 2)
    )
    options = file.model_dump(include={"model", "lead_hours", "test_years", "epochs", "methods"})
    return river_study(RiverTask(levels, target, **options), file.shifts, file.draws, file.share)


def _tornado(file: TornadoFile, locate: Locate) -> Study:
    if file.model and not file.storms:
        raise HookechoError(
            "a model's variants train on its storms; set `storms`, or pass --storms"
        )
    model = load_model(locate(file.model)) if file.model else bundled.teaching_model()
    if file.storms:
        storms = open_storms(locate(file.storms))
    else:
        storms = bundled.teaching_storms(margin=max(file.margin, file.shift))
    options = file.model_dump(include={"methods", "draws", "share", "margin", "shift", "described"})
    return tornado_study(model, storms, **options)


_BUILDERS: dict[str, Callable[[Any, Locate], Study]] = {
    "rain": _rain,
    "river": _river,
    "tornado": _tornado,
}


def read_study(path: PathOrText, **changes: Any) -> Study:
    """A study from its TOML file, or from the name of an example. `changes` replace its keys."""
    file = Path(path) if Path(path).is_file() else EXAMPLES.get(str(path))
    if file is None:
        raise HookechoError(
            f"{path}: there is no such file; the examples are {', '.join(EXAMPLES)}"
        )
    values = read_toml(file) | changes
    with naming(file.name):
        if (task := str(values.get("task"))) not in FILES:
            raise HookechoError(f"`task` must be one of {', '.join(FILES)}")
        settings: Any = checked(FILES[task], values)
        study = _BUILDERS[task](settings, partial(locations.locate, file.parent))
        if not study.variants:
            raise HookechoError("it has no variants; raise `draws`")
    attrs = {**study.attrs, "settings": settings.model_dump_json()}
    return replace(study, title=settings.title or study.title, attrs=attrs)
