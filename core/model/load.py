"""Opening a model: a folder that `hookecho train` wrote, or a user's own network with its spec."""

import copy
import uuid
from pathlib import Path
from typing import Any

import numpy as np
import torch
import xarray as xr
from torch import nn

from hookecho.core.dataset.axes import SPACING, centred_axis
from hookecho.core.dataset.fields import (
    OVERRIDES,
    RADAR_FIELDS,
    SOUNDING_VARIABLES,
    field_record,
)
from hookecho.core.dataset.polar import GATE, POLAR_EVENT, POLAR_SHAPE, RAY, TILTS
from hookecho.core.dataset.units import CELLS, converted
from hookecho.core.model.adapter import Adapter, kept_results
from hookecho.core.model.feed import Feed
from hookecho.core.model.from_store import filled_from
from hookecho.core.model.keras_network import KerasNetwork, is_keras
from hookecho.core.model.model import Model
from hookecho.core.model.native import load_folder
from hookecho.core.model.spec import UNNAMED_EVENT, Input, InputField, Output, Resampling, Spec
from hookecho.core.model.trial import require_same, try_out
from hookecho.core.model.user_code import (
    Locate,
    code_version,
    fixed_arrays,
    load_network,
    source_file,
)
from hookecho.core.model.wrapping import Layout, Predictor, RadarLayout, Wrapping
from hookecho.core.support.errors import HookechoError, checked, naming
from hookecho.core.support.files import PathOrText, read_toml
from hookecho.core.support.fingerprint import stamp
from hookecho.core.support.overlap import note_input

_FILE_KEYS = {"keras", "custom_layers", "module", "arguments", "weights", "weights_prefix"}


def _input_field(predictor: Predictor, heights: int) -> InputField:
    """Return a predictor in the storm dataset's units. An unknown field keeps the spec's."""
    record = field_record(predictor.name, {"units": predictor.units})

    def restated(value: float) -> float:
        values = converted(np.array([value]), predictor.units, record)
        if values is None:
            raise HookechoError(
                f"{predictor.name} is in {record.units}, "
                f"which can't be turned into {predictor.units!r}"
            )
        return float(values[0])

    overrides = predictor.model_dump(include=set(OVERRIDES))
    for key in overrides.keys() & {"minimum", "maximum", "nothing"}:
        overrides[key] = restated(overrides[key])
    minimum = overrides.pop("minimum", record.minimum)
    maximum = overrides.pop("maximum", record.maximum)
    if minimum is not None and maximum is not None and minimum >= maximum:
        raise HookechoError(f"the minimum of {predictor.name} must be under its maximum")
    mean = restated(predictor.mean)
    values = {
        "name": predictor.name,
        "units": record.units,
        "mean": mean,
        "deviation": restated(predictor.mean + predictor.deviation) - mean,
        "minimum": minimum,
        "maximum": maximum,
        "climatology": [mean] * heights,
        "overrides": overrides,
        "flat": predictor.flat or None,
    }
    return checked(InputField, values)


def _input(layout: Layout, axes: dict[str, Any], units: dict[str, str]) -> Input:
    names = [predictor.name for predictor in layout.fields]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise HookechoError(f"`fields` names {repeated[0]} twice; name each field once")
    heights = len(axes.get("height", axes.get("tilt", axes.get("level", [0]))))
    return Input(
        fields=[_input_field(predictor, heights) for predictor in layout.fields],
        axes={name: sorted(map(float, values)) for name, values in axes.items()},
        units=units,
    )


def _has_radar_fields(layout: RadarLayout) -> bool:
    return any(predictor.name in RADAR_FIELDS for predictor in layout.fields)


def _polar_input(layout: RadarLayout) -> Input:
    """Return the first input on TorNet's steps. Its size and tilts are TorNet's unless stated."""
    size = layout.size if "size" in layout.model_fields_set else POLAR_SHAPE[1:]
    rays, gates = np.broadcast_to(size, 2)
    axes = {
        "tilt": layout.tilts or TILTS,
        "azimuth": centred_axis(rays, RAY),
        "range": centred_axis(gates, GATE),
    }
    return _input(layout, axes, {"tilt": "degrees", "azimuth": "degrees"})


def _resampling(layout: RadarLayout) -> Resampling | None:
    """Return the window to resample to, or None if the network takes a store's cells as they are."""
    has_own_spacing = _has_radar_fields(layout) and layout.spacing != SPACING
    if layout.frame and not (_has_radar_fields(layout) or "spacing" in layout.model_fields_set):
        raise HookechoError("`frame` needs the network's `spacing` too; add it, in metres")
    if not (layout.frame or has_own_spacing):
        return None
    rows, columns = np.broadcast_to(layout.size, 2) * layout.spacing / 2
    return Resampling(frame=layout.frame or "motion", reach={"y": rows, "x": columns})


def _gridded_input(layout: RadarLayout) -> Input:
    """Return the first input. Without radar fields or a stated spacing, its grid counts cells."""
    if layout.is_polar:
        return _polar_input(layout)
    in_metres = _has_radar_fields(layout) or "spacing" in layout.model_fields_set
    axes: dict[str, Any] = {"height": layout.heights} if layout.has_heights else {}
    for axis, cells in zip(("y", "x"), np.broadcast_to(layout.size, 2), strict=True):
        axes[axis] = centred_axis(cells, layout.spacing if in_metres else 1)
    return _input(layout, axes, {} if in_metres else {"y": CELLS, "x": CELLS})


def wrapped_spec(wrapping: Wrapping, code_stamp: str = "") -> Spec:
    """Return the spec of a wrapped network. `code_stamp` goes into the model's hash."""
    sounding = None
    if wrapping.sounding:
        sounding = _input(wrapping.sounding, {"level": wrapping.sounding.levels}, {})
        if gridded := [name for name in sounding.names if name in RADAR_FIELDS]:
            raise HookechoError(
                f"{gridded[0]} is no sounding field; move it to [radar], or use one such as "
                f"{', '.join(SOUNDING_VARIABLES)}"
            )
    event = wrapping.output.event
    if "event" not in wrapping.output.model_fields_set:
        if wrapping.radar.is_polar:
            event = POLAR_EVENT
        elif not _has_radar_fields(wrapping.radar):
            event = UNNAMED_EVENT
    extras = {name: extra for name, extra in wrapping.extra.items() if not extra.is_fixed}
    if any(extra.coordinates for extra in extras.values()) and not wrapping.radar.is_polar:
        raise HookechoError("TorNet's coordinates need `axes` with azimuth and range")
    return Spec(
        name=wrapping.name,
        simulated=wrapping.simulated,
        radar=_gridded_input(wrapping.radar),
        sounding=sounding,
        sounding_optional=bool(wrapping.sounding and wrapping.sounding.optional),
        output=Output(event=event),
        training={"data": wrapping.trained_on} if wrapping.trained_on else {},
        wrapping=wrapping.model_dump_json() + code_stamp,
        resampling=_resampling(wrapping.radar),
        missing=wrapping.radar.missing,
        extras=extras,
        caveat=wrapping.caveat,
        trained_on_gaps=wrapping.trained_on_gaps or None,
    )


@torch.no_grad()
def _copied(network: nn.Module) -> nn.Module:
    """Return a private copy of a network: on the CPU, in float32 and in evaluation mode."""
    try:
        network = copy.deepcopy(network, kept_results(network)).cpu().eval()
        for weight in network.parameters():
            weight.requires_grad_(False)
    except Exception as error:  # The user's own code may raise anything.
        reason = " ".join(str(error).split())[:200]
        raise HookechoError(f"the network can't be copied: {reason}") from error
    kinds = {weight.dtype for weight in network.parameters() if weight.is_floating_point()}
    return network.float() if kinds and torch.float32 not in kinds else network


def _keys_for_variants(wrapping: Wrapping, locate: Locate) -> dict[str, Any]:
    """Return the keys with which `wrap` takes another such network, from any folder."""
    keys = wrapping.model_dump(mode="json", exclude_unset=True, exclude=_FILE_KEYS)
    for extra in keys.get("extra", {}).values():
        if "file" in extra:
            extra["file"] = str(locate(Path(extra["file"])).absolute())
    source, colon, function = wrapping.train.rpartition(":")
    if source.endswith(".py"):
        source = str(locate(Path(source)).absolute())
    return keys | {"train": source + colon + function}


def adapted(
    wrapping: Wrapping, network: nn.Module, locate: Locate, version: str, code_stamp: str = ""
) -> Model:
    """Return a network as a model, once it has passed its trial.

    `version` goes into the key of its cached forecasts, and `code_stamp` into its hash.
    """
    spec = wrapped_spec(wrapping, code_stamp)
    feed = Feed(wrapping, spec, fixed_arrays(wrapping, locate))
    adapter = Adapter(_copied(network), feed, wrapping.output, version)
    gives_map = try_out(adapter, spec)
    if isinstance(network, KerasNetwork):
        require_same(adapter, Adapter(network, feed, wrapping.output), spec)
    training = spec.training | {"keys": _keys_for_variants(wrapping, locate)}
    found = {"gives_map": gives_map or None, "training": training}
    return Model(spec.model_copy(update=found), adapter)


def wrap(module: Any, *, like: xr.Dataset | None = None, **keys: Any) -> Model:
    """Make a model of a network that is already in memory.

    Parameters
    ----------
    module : torch.nn.Module or keras.Model
        The network, with its weights. The model keeps a copy, in evaluation mode. Keras must be
        running with KERAS_BACKEND=torch.
    like : xarray.Dataset, optional
        Storms such as it was trained on. They supply what `radar` and `sounding` leave out: the
        fields, their units, their means and standard deviations, and the grid. A field may then be
        given as a bare name.
    **keys
        The keys of a spec file, such as `name`, `radar`, `sounding`, `extra`, `output` and
        `trained_on_gaps`. Those that name the network's files don't apply.

    Returns
    -------
    Model

    Raises
    ------
    HookechoError
        If a key is wrong, the network fails on the tensors that the keys describe, or its answers
        would mislead, as they do when dropout is on or a probability is declared as a logit.

    Examples
    --------
    >>> network = nn.Sequential(nn.Flatten(), nn.Linear(64, 1))
    >>> radar = {"size": 8, "axes": ["y", "x"], "fields": [{"name": "u10", "units": "m/s"}]}
    >>> wrap(network, name="gusts", radar=radar, output={"kind": "logit"}).spec.radar.shape
    (1, 8, 8)
    """
    if not (isinstance(module, nn.Module) or is_keras(module)):
        raise HookechoError(
            f"wrap takes a torch.nn.Module or a Keras model, not a {type(module).__name__}"
        )
    if unused := sorted(keys.keys() & _FILE_KEYS):
        raise HookechoError(f"`{unused[0]}` is for a spec file; leave it out, or use load_model")
    keys = {"name": type(module).__name__} | keys
    wrapping = checked(Wrapping, keys if like is None else filled_from(like, keys))
    network = KerasNetwork(module) if is_keras(module) else module
    network = getattr(network, "_orig_mod", network)  # This undoes torch.compile.
    # Code that was typed into a notebook has no files, so its forecasts are never reused later.
    return adapted(wrapping, network, Path, uuid.uuid4().hex)


def load_wrapped(path: Path, locate: Locate) -> Model:
    """Open the network that a spec file describes. This imports the code that the spec names."""

    def find(name: Path) -> Path:
        return note_input(locate(name))

    values = read_toml(path)
    with naming(path):
        wrapping = checked(Wrapping, values)
        wrapped_spec(wrapping)  # A mistake in the keys is found before any code is run.
        file = source_file(wrapping, find)
        network = load_network(wrapping, find)
        has_code = wrapping.module or wrapping.custom_layers
        version = code_version(wrapping, network) if has_code else ""
        return adapted(wrapping, network, find, version, stamp(file) if file else "")


def load_model(path: PathOrText) -> Model:
    """Open a model.

    Parameters
    ----------
    path : str or path
        A folder that `hookecho train` wrote, or a .toml spec that wraps a PyTorch module or a Keras
        file. A spec's `module` is imported, so open only specs that you trust. Weights are
        read without running anything in their file.

    Returns
    -------
    Model

    Raises
    ------
    HookechoError
        If a file is missing or damaged, or the network doesn't fit its spec.
    """
    path = Path(path)
    if path.suffix.lower() == ".toml":
        return load_wrapped(path, path.parent.joinpath)
    return load_folder(path)
