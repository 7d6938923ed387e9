"""The readable half of a model folder: what goes in, what comes out, and how it was made."""

from functools import cached_property
from typing import Annotated, Any, Literal

import numpy as np
import pydantic
import xarray as xr
from pydantic import PositiveFloat, PositiveInt


class Frozen(pydantic.BaseModel):
    """Settings that can't change, and that refuse a misspelt key."""

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def __dask_tokenize__(self) -> str:
        return self.model_dump_json()


class Field(Frozen):
    """One predictor, its z-score and its physical bounds."""

    name: str
    units: str
    mean: float
    deviation: PositiveFloat
    minimum: float | None = None
    maximum: float | None = None
    climatology: list[float]
    """The training mean at each height."""


class Input(Frozen):
    """One tensor that the network takes, as (storm, field, *axes)."""

    fields: Annotated[list[Field], pydantic.Field(min_length=1)]
    axes: dict[str, list[float]]
    """Coordinates in metres, in the tensor's order."""

    @cached_property
    def names(self) -> list[str]:
        return [field.name for field in self.fields]

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return (len(self.fields), *map(len, self.axes.values()))

    @cached_property
    def indexed_axes(self) -> dict[str, tuple[xr.Variable, xr.Index]]:
        """The coordinates as xarray holds them."""
        coords = xr.Coordinates(
            {axis: (axis, at, {"units": "m"}) for axis, at in self.axes.items()}
        )
        return {axis: (coords.variables[axis], coords.xindexes[axis]) for axis in self.axes}

    def column(self, attribute: str, absent: float = np.nan) -> np.ndarray:
        """One attribute of every field, shaped to broadcast against the tensor."""
        values = [getattr(field, attribute) for field in self.fields]
        filled = np.array([absent if value is None else value for value in values], np.float32)
        return filled.reshape(-1, *[1] * len(self.axes))

    def climatology(self) -> np.ndarray:
        """The tensor that has each field's training mean at each height."""
        by_height = np.array([field.climatology for field in self.fields], np.float32)
        column = by_height.reshape(*by_height.shape, *[1] * (len(self.axes) - 1))
        return np.broadcast_to(column, self.shape)

    def standardise(self, physical: np.ndarray) -> np.ndarray:
        """Physical values as z-scores."""
        return (physical - self.column("mean")) / self.column("deviation")

    def physical(self, scores: np.ndarray) -> np.ndarray:
        """Z-scores as physical values."""
        return scores * self.column("deviation") + self.column("mean")


class Architecture(Frozen):
    """The widths of the network. The defaults are those of the paper's authors."""

    radar_maps: tuple[PositiveInt, ...] = (32, 64, 128)
    sounding_maps: tuple[PositiveInt, ...] = (40, 80, 160)
    dense: PositiveInt = 55
    dropout: Annotated[float, pydantic.Field(ge=0, lt=1)] = 0.5


class Output(Frozen):
    """The forecast is the sigmoid of `slope` times the network's logit plus `intercept`."""

    event: str = "tornado within the hour"
    slope: float = 1.0
    intercept: float = 0.0


class Spec(Frozen):
    """Everything about a model but its weights."""

    format_version: Literal[1] = 1
    name: str
    simulated: bool = False
    """Whether it was trained on simulated storms."""
    radar: Input
    sounding: Input | None = None
    sounding_optional: bool = False
    """Whether it was trained to forecast from radar alone as well."""
    architecture: Architecture = Architecture()
    output: Output = Output()
    wrapping: str = ""
    """For a user's own network, all that its spec file says."""
    training: dict[str, Any] = {}
    scores: dict[str, float] = {}

    @property
    def inputs(self) -> list[Input]:
        """The network's arguments, in order."""
        return [self.radar, self.sounding] if self.sounding else [self.radar]
