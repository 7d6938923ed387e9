"""Where an optimisation starts: from the storm itself, or from made-up values."""

import zlib

import numpy as np
import xarray as xr

from hookecho.core.dataset.polar import SECTOR_DETAILS
from hookecho.core.dataset.schema import DETAILS, SOUNDING_AXES, complete
from hookecho.core.dataset.values import read_fields
from hookecho.core.explain.optimize.settings import Settings
from hookecho.core.model.held import held_variables
from hookecho.core.model.inputs import model_window, read_input
from hookecho.core.model.model import Model
from hookecho.core.model.spec import Input
from hookecho.core.weather.profile import column_pressure


def _synthetic_seed(source: Input, settings: Settings, ids: np.ndarray) -> np.ndarray:
    """Return the physical values of a seed other than the storm itself."""
    scores = np.zeros((len(ids), *source.shape), np.float32)
    if settings.seed == "climatology":
        return scores + source.climatology()
    if settings.seed == "noise":
        for values, storm in zip(scores, ids, strict=True):
            rng = np.random.default_rng([settings.noise_seed, zlib.crc32(str(storm).encode())])
            rng.standard_normal(dtype=np.float32, out=values)
    return source.physical(scores)


def as_variables(source: Input, values: np.ndarray, like: xr.Dataset) -> dict[str, xr.Variable]:
    """Return an input's (storm, field, *axes) values by field, with the attributes of `like`'s."""
    variables = {}
    for field, each in zip(source.fields, values.swapaxes(0, 1), strict=True):
        attrs = like[field.name].attrs if field.name in like else {}
        variable = xr.Variable(("storm", *source.axes), each, {"units": field.units} | attrs)
        variables[field.name] = variable[:, 0] if field.flat else variable
    return variables


def seeded(model: Model, storms: xr.Dataset, settings: Settings) -> xr.Dataset:
    """Return the storms as an optimisation starts from them: on the model's grid, and in memory."""
    window = model_window(model.spec, storms)
    spec = model.spec.on_grid_of(window)
    is_real = settings.seed == "storm"
    kept = dict.fromkeys([*DETAILS, "mirrored", *SECTOR_DETAILS, *held_variables(spec)])
    details = [name for name in kept if name in window]
    start = window[[*details, "storm", *spec.radar.axes]]
    for source in spec.inputs:
        if not is_real:
            values = _synthetic_seed(source, settings, window["storm"].values)
        elif set(source.names) <= window.variables.keys():
            values = read_input(source, window, slice(None))
        else:
            continue
        start = start.assign(as_variables(source, values, window))
        if source is spec.sounding:
            start = start.assign_coords(source.axes)
    if "virtual_potential_temperature" in start and "level" in start.dims:
        dims = ("storm", *SOUNDING_AXES)
        if is_real and "pressure" in window:
            start["pressure"] = dims, read_fields(window, ["pressure"], dims[1:], slice(None))[:, 0]
        start["pressure"] = dims, column_pressure(start).astype(np.float32)
    start = complete(start.load())
    for name in (
        "at",
        "like",
        "like_simulated",
        "share",
    ):  # These describe an earlier optimisation.
        start.attrs.pop(name, None)
    if not is_real:
        start.attrs.pop("sounding_source", None)
        start.attrs["optimised"] = 1  # Made-up values are read as they are, and not refused.
    return start
