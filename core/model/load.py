"""Opening a model: a folder that `hookecho train` wrote, or a user's own network with its spec."""

import uuid
from pathlib import Path
from typing import Any

import numpy as np
from torch import nn

from hookecho.core.dataset.axes import centred_axis
from hookecho.core.dataset.fields import (
    OVERRIDES,
    RADAR_FIELDS,
    SOUNDING_VARIABLES,
    field_record,
)
from hookecho.core.dataset.units import CELLS, converted
from hookecho.core.model.adapter import Adapter, Arrangement
from hookecho.core.model.model import Model
from hookecho.core.model.native import load_folder
from hookecho.core.model.spec import UNNAMED_EVENT, Input, InputField, Output, Spec
from hookecho.core.model.user_code import Locate, code_version, load_keras, load_torch, source_file
from hookecho.core.model.wrapping import Layout, Predictor, RadarLayout, Wrapping
from hookecho.core.support.errors import HookechoError, checked, naming
from hookecho.core.support.files import PathOrText, read_toml
from hookecho.core.support.fingerprint import stamp
from hookecho.core.support.overlap import note_input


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
    heights = len(axes.get("height", axes.get("level", [0])))
    return Input(
        fields=[_input_field(predictor, heights) for predictor in layout.fields],
        axes={name: sorted(map(float, values)) for name, values in axes.items()},
        units=units,
    )


def _has_radar_fields(layout: RadarLayout) -> bool:
    return any(predictor.name in RADAR_FIELDS for predictor in layout.fields)


def _gridded_input(layout: RadarLayout) -> Input:
    """Return the first input. Without radar fields or a stated spacing, its grid counts cells."""
    in_metres = _has_radar_fields(layout) or "spacing" in layout.model_fields_set
    axes: dict[str, Any] = {"height": layout.heights} if layout.has_heights else {}
    for axis, cells in zip(("y", "x"), np.broadcast_to(layout.size, 2), strict=True):
        axes[axis] = centred_axis(cells, layout.spacing if in_metres else 1)
    return _input(layout, axes, {} if in_metres else {"y": CELLS, "x": CELLS})


def _spec(wrapping: Wrapping, code_stamp: str = "") -> Spec:
    """Return the spec of a wrapped network. `code_stamp` goes into the model's hash."""
    sounding = None
    if wrapping.sounding:
        sounding = _input(wrapping.sounding, {"level": wrapping.sounding.levels}, {})
        if gridded := [name for name in sounding.names if name in RADAR_FIELDS]:
            raise HookechoError(
                f"{gridded[0]} is no sounding field; move it to [radar], or use one such as "
                f"{', '.join(SOUNDING_VARIABLES)}"
            )
    has_event = _has_radar_fields(wrapping.radar) or "event" in wrapping.output.model_fields_set
    return Spec(
        name=wrapping.name,
        simulated=wrapping.simulated,
        radar=_gridded_input(wrapping.radar),
        sounding=sounding,
        sounding_optional=bool(wrapping.sounding and wrapping.sounding.optional),
        output=Output(event=wrapping.output.event if has_event else UNNAMED_EVENT),
        training={"data": wrapping.trained_on} if wrapping.trained_on else {},
        wrapping=wrapping.model_dump_json() + code_stamp,
    )


def _adapted(spec: Spec, wrapping: Wrapping, network: nn.Module, version: str) -> Model:
    """Return a network as a model, after trying it once on blank inputs."""
    layouts = filter(None, (wrapping.radar, wrapping.sounding))
    arrangements = [
        Arrangement(layout, dict(zip(("field", *source.axes), source.shape, strict=True)))
        for layout, source in zip(layouts, spec.inputs, strict=True)
    ]
    is_keras = any(kind.__module__.startswith("keras.") for kind in type(network).__mro__)
    model = Model(spec, Adapter(network, wrapping.output, is_keras, arrangements, version))
    blank = [x.expand(2, *x.shape) for x in model.blank_inputs()]
    try:
        model.engine.gradient(blank)
    except HookechoError:
        raise
    except Exception as error:  # The user's own code may raise anything.
        shapes = [tuple(arrange(x).shape) for arrange, x in zip(arrangements, blank, strict=True)]
        reason = " ".join(str(error).split())[:200]
        raise HookechoError(
            f"the network fails on {' and '.join(map(str, shapes))}; "
            f"check `axes` and `size`: {reason}"
        ) from error
    return model


def wrap(module: nn.Module, **keys: Any) -> Model:
    """Make a model of a network that is already in memory.

    Parameters
    ----------
    module : torch.nn.Module
        The network, with its weights. The model keeps a copy, in evaluation mode.
    **keys
        The keys of a spec file, such as `name`, `radar`, `sounding` and `output`. Those that name
        files don't apply.

    Returns
    -------
    Model

    Raises
    ------
    HookechoError
        If a key is wrong, or the network fails on the tensors that the keys describe.

    Examples
    --------
    >>> network = nn.Sequential(nn.Flatten(), nn.Linear(64, 1))
    >>> radar = {"size": 8, "axes": ["y", "x"], "fields": [{"name": "u10", "units": "m/s"}]}
    >>> wrap(network, name="gusts", radar=radar, output={"kind": "logit"}).spec.radar.shape
    (1, 8, 8)
    """
    if not isinstance(module, nn.Module):
        raise HookechoError(f"wrap takes a torch.nn.Module, not a {type(module).__name__}")
    if unused := sorted(keys.keys() & {"keras", "weights", "arguments"}):
        raise HookechoError(f"`{unused[0]}` is for a spec file; leave it out, or use load_model")
    wrapping = checked(Wrapping, keys)
    # Code that was typed into a notebook has no files, so its forecasts are never reused later.
    return _adapted(_spec(wrapping), wrapping, module, uuid.uuid4().hex)


def load_wrapped(path: Path, locate: Locate) -> Model:
    """Open the network that a spec file describes. This imports the code that the spec names."""

    def find(name: Path) -> Path:
        return note_input(locate(name))

    values = read_toml(path)
    with naming(path):
        wrapping = checked(Wrapping, values)
        file = source_file(wrapping, find)
        spec = _spec(wrapping, stamp(file) if file and file.exists() else "")
        if wrapping.keras:
            return _adapted(spec, wrapping, load_keras(find(wrapping.keras)), "")
        network = load_torch(wrapping, find)
        return _adapted(spec, wrapping, network, code_version(wrapping, network))


def load_model(path: PathOrText) -> Model:
    """Open a model.

    Parameters
    ----------
    path : str or path
        A folder that `hookecho train` wrote, or a .toml spec that wraps a PyTorch module or a Keras
        file. A spec's `module` is imported, so open only specs that you trust. Nothing is unpickled.

    Returns
    -------
    Model

    Raises
    ------
    HookechoError
        If a file is missing or damaged, or the network doesn't fit its spec.
    """
    path = Path(path)
    return load_wrapped(path, path.parent.joinpath) if path.suffix == ".toml" else load_folder(path)
