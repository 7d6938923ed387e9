"""Opening a model: a folder that `hookecho train` wrote, or the spec of a user's own network."""

import os
import pkgutil
import runpy
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
from torch import nn

from hookecho.core.dataset.fields import RADAR_FIELDS, SOUNDING_FIELDS
from hookecho.core.dataset.fields import Field as Quantity
from hookecho.core.dataset.schema import centred_axis
from hookecho.core.model.adapter import Adapter, Arrangement
from hookecho.core.model.model import Model
from hookecho.core.model.native import load_folder
from hookecho.core.model.spec import Field, Input, Output, Spec
from hookecho.core.model.wrapping import Layout, Predictor, Wrapping
from hookecho.core.support.errors import HookechoError, checked, naming
from hookecho.core.support.files import PathOrText, read_toml
from hookecho.core.support.fingerprint import stamp


def _field(predictor: Predictor, known: dict[str, Quantity], heights: int) -> Field:
    """The predictor's normalisation, restated in the storm dataset's units."""
    if predictor.name not in known:
        raise HookechoError(f"there is no field {predictor.name!r}; use {', '.join(known)}")
    quantity, ends = known[predictor.name], np.array([0, predictor.deviation]) + predictor.mean
    if not quantity.measured_in(predictor.units):
        from metpy.units import units

        try:
            ends = units.Quantity(ends, units.parse_units(predictor.units)).m_as(quantity.units)
        except Exception as error:  # Pint raises many kinds
            raise HookechoError(
                f"{predictor.name} is in {quantity.units}, which can't be turned into {predictor.units!r}"
            ) from error
    return Field(
        name=predictor.name,
        units=quantity.units,
        mean=ends[0],
        deviation=ends[1] - ends[0],
        minimum=quantity.minimum,
        maximum=quantity.maximum,
        climatology=[ends[0]] * heights,
    )


def _input(
    layout: Layout, known: dict[str, Quantity], axes: dict[str, Any]
) -> tuple[Input, Arrangement]:
    heights = len(next(iter(axes.values())))
    fields = [_field(predictor, known, heights) for predictor in layout.fields]
    source = Input(fields=fields, axes={name: sorted(map(float, at)) for name, at in axes.items()})
    return source, Arrangement(layout, dict(zip(("field", *axes), source.shape, strict=True)))


def _keras(path: Path) -> nn.Module:
    os.environ["KERAS_BACKEND"] = "torch"
    try:
        import keras
    except ImportError as error:
        raise HookechoError(
            "Keras models need the extra: pip install '.[keras]' in hookecho's folder"
        ) from error
    if keras.backend.backend() != "torch":
        raise HookechoError("Keras is running on another backend; set KERAS_BACKEND=torch first")
    try:
        warnings.filterwarnings("ignore", "Argument .* is deprecated", module="keras")  # old files
        return keras.saving.load_model(path, compile=False, safe_mode=True)
    except Exception as error:  # a damaged file gives errors of every kind
        reason = str(error).strip().partition("\n")[0]
        raise HookechoError(f"{path.name} can't be loaded: {reason}") from error


def _torch(wrapping: Wrapping, locate: Callable[[Path], Path]) -> nn.Module:
    if not (wrapping.module and wrapping.weights):
        raise HookechoError("give either `keras`, or both `module` and `weights`")
    source, _, name = wrapping.module.rpartition(":")
    try:
        if source.endswith(".py"):
            build = runpy.run_path(str(locate(Path(source))))[name]
        else:
            build = pkgutil.resolve_name(wrapping.module)
        network = build(**wrapping.arguments)
    except Exception as error:  # the user's own code
        raise HookechoError(f"{wrapping.module} can't be built: {error!r}") from error
    if not isinstance(network, nn.Module):
        raise HookechoError(f"{wrapping.module} must give a torch.nn.Module")
    try:
        safetensors.torch.load_model(network, locate(wrapping.weights))
    except safetensors.SafetensorError as error:
        raise HookechoError(
            f"{wrapping.weights} is not safetensors, and pickles are never opened; "
            "save it with safetensors.torch.save_model"
        ) from error
    except RuntimeError as error:
        raise HookechoError(
            f"{wrapping.weights} doesn't fit: {' '.join(str(error).split())[:200]}"
        ) from error
    return network


def load_wrapped(path: Path, locate: Callable[[Path], Path]) -> Model:
    """A user's network, tried once on blank inputs. This imports the code that the spec names."""
    values = read_toml(path)
    with naming(path):
        wrapping = checked(Wrapping, values)
        layout = wrapping.radar
        y, x = (centred_axis(cells, layout.spacing) for cells in np.broadcast_to(layout.size, 2))
        inputs = [_input(layout, RADAR_FIELDS, {"height": layout.heights, "y": y, "x": x})]
        if wrapping.sounding:
            inputs.append(
                _input(wrapping.sounding, SOUNDING_FIELDS, {"level": wrapping.sounding.levels})
            )
        network = _keras(locate(wrapping.keras)) if wrapping.keras else _torch(wrapping, locate)
        code = Path(wrapping.module.rpartition(":")[0])
        spec = Spec(
            name=wrapping.name,
            simulated=wrapping.simulated,
            radar=inputs[0][0],
            sounding=inputs[1][0] if wrapping.sounding else None,
            sounding_optional=bool(wrapping.sounding and wrapping.sounding.optional),
            output=Output(event=wrapping.output.event),
            training={"data": wrapping.trained_on} if wrapping.trained_on else {},
            wrapping=wrapping.model_dump_json()
            + (stamp(locate(code)) if code.suffix == ".py" else ""),
        )
        arrangements = [arrangement for _, arrangement in inputs]
        model = Model(spec, Adapter(network, wrapping.output, bool(wrapping.keras), arrangements))
        blank = [x.expand(2, *x.shape) for x in model.blank_inputs()]
        try:
            model.engine.gradient(blank)
        except HookechoError:
            raise
        except Exception as error:  # the user's own code
            shapes = " and ".join(
                str(tuple(f(x).shape)) for f, x in zip(arrangements, blank, strict=True)
            )
            reason = " ".join(str(error).split())[:200]
            raise HookechoError(
                f"the network fails on {shapes}; check `axes` and `size`: {reason}"
            ) from error
    return model


def load_model(path: PathOrText) -> Model:
    """A model's folder, or a .toml spec that wraps a PyTorch module or a Keras file."""
    path = Path(path)
    return load_wrapped(path, path.parent.joinpath) if path.suffix == ".toml" else load_folder(path)
