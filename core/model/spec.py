"""The readable half of a model folder: what goes in, what comes out, and how it was made."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
import pydantic
import xarray as xr
from pydantic import PositiveFloat, PositiveInt

from hookecho.core.dataset.fields import VERTICAL_AXES, Field, field_record

TORNADO_EVENT = "tornado within the hour"
"""What label 1 means in a store of radar volumes, unless the store or the model says otherwise."""
UNNAMED_EVENT = "the event"
"""The same for a store of any other fields."""


class Frozen(pydantic.BaseModel):
    """Settings that can't change, and that refuse a misspelt key."""

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def __dask_tokenize__(self) -> str:
        return self.model_dump_json()


class Hashed(Frozen):
    """Settings whose text goes into a hash that users have stored.

    The keys in `OPTIONAL_KEYS` are written only when they have a value. So a new key leaves the hash
    of every model that doesn't use it as it was.
    """

    OPTIONAL_KEYS: ClassVar[tuple[str, ...]] = ()

    @pydantic.model_serializer(mode="wrap")
    def _without_unused_keys(self, serialise: pydantic.SerializerFunctionWrapHandler) -> Any:
        written = serialise(self)
        for key in self.OPTIONAL_KEYS:
            if written.get(key) in (None, {}):
                written.pop(key, None)
        return written


class InputField(Hashed):
    """One field that a network takes, with its z-score and its physical bounds."""

    OPTIONAL_KEYS = ("overrides", "flat")

    name: str
    units: str
    mean: float
    deviation: PositiveFloat
    minimum: float | None = None
    maximum: float | None = None
    climatology: list[float]
    """The training mean at each height. It has one value if there is no vertical axis."""
    overrides: dict[str, float | str] = {}
    """Other amendments to the field's record, under the names that its attributes would have."""
    flat: Literal[True] | None = None
    """Set if the field lacks the vertical axis that the others have, and is repeated along it."""

    @property
    def record(self) -> Field:
        """The field's record, as this model amends it."""
        record = field_record(self.name, {"units": self.units, **self.overrides})
        return replace(record, minimum=self.minimum, maximum=self.maximum)


class Input(Hashed):
    """One tensor that the network takes, as (storm, field, *axes)."""

    OPTIONAL_KEYS = ("units",)

    fields: Annotated[list[InputField], pydantic.Field(min_length=1)]
    axes: dict[str, list[float]]
    """Coordinates, in the tensor's order: the vertical axis if there is one, and then the others."""
    units: dict[str, str] = {}
    """The units of those axes that aren't in metres."""

    @cached_property
    def names(self) -> list[str]:
        """The names of the fields, in the tensor's order."""
        return [field.name for field in self.fields]

    @cached_property
    def records(self) -> dict[str, Field]:
        """The record of each field, as this model amends it."""
        return {field.name: field.record for field in self.fields}

    @cached_property
    def shape(self) -> tuple[int, ...]:
        """The shape of one storm's tensor."""
        return (len(self.fields), *map(len, self.axes.values()))

    @property
    def vertical(self) -> str | None:
        """The name of the vertical axis, or None if there is none."""
        return next((axis for axis in self.axes if axis in (*VERTICAL_AXES, "level")), None)

    @cached_property
    def indexed_axes(self) -> dict[str, tuple[xr.Variable, xr.Index]]:
        """The coordinates as xarray holds them."""
        coords = xr.Coordinates(
            {
                axis: (axis, values, {"units": self.units.get(axis, "m")})
                for axis, values in self.axes.items()
            }
        )
        return {axis: (coords.variables[axis], coords.xindexes[axis]) for axis in self.axes}

    def _by_field(self, values: list[Any], absent: float) -> np.ndarray:
        filled = np.array([absent if value is None else value for value in values], np.float32)
        return filled.reshape(-1, *[1] * len(self.axes))

    def column(self, attribute: str, absent: float = np.nan) -> np.ndarray:
        """Return one attribute of every field, shaped to broadcast against the tensor."""
        return self._by_field([getattr(field, attribute) for field in self.fields], absent)

    def nothing(self) -> np.ndarray:
        """Return each field's value for "nothing there" as a `column`, or its mean if it has none."""
        stated = self._by_field([record.nothing for record in self.records.values()], np.nan)
        return np.where(np.isnan(stated), self.column("mean"), stated)

    def climatology(self) -> np.ndarray:
        """Return the tensor that has each field's training mean at each height."""
        by_height = np.array([field.climatology for field in self.fields], np.float32)
        column = by_height.reshape(*by_height.shape, *[1] * (len(self.axes) - 1))
        return np.broadcast_to(column, self.shape)

    def standardise(self, physical: np.ndarray) -> np.ndarray:
        """Return physical values as z-scores."""
        return (physical - self.column("mean")) / self.column("deviation")

    def physical(self, scores: np.ndarray) -> np.ndarray:
        """Return z-scores as physical values."""
        return scores * self.column("deviation") + self.column("mean")


_Widths = Annotated[tuple[PositiveInt, ...], pydantic.Field(min_length=1)]


class Architecture(Frozen):
    """The widths of the network. The defaults are those of the paper's authors."""

    radar_maps: _Widths = (32, 64, 128)
    sounding_maps: _Widths = (40, 80, 160)
    dense: PositiveInt = 55
    dropout: Annotated[float, pydantic.Field(ge=0, lt=1)] = 0.5


class Output(Frozen):
    """The forecast is the sigmoid of `slope` times the network's logit plus `intercept`."""

    event: str = TORNADO_EVENT
    slope: float = 1.0
    intercept: float = 0.0


Frame = Literal["motion", "north-up"]


class Resampling(Frozen):
    """The window that a network sees, where it may differ from a store's."""

    frame: Frame
    reach: dict[str, float]
    """The metres from the storm to the window's edge, along `y` and `x`."""


class Extra(Hashed):
    """An input that is no predictor, so that explanations hold it as it is."""

    OPTIONAL_KEYS = ("field", "coordinates", "file", "value", "axes")

    field: str | None = None
    """A gridded variable of the store, such as a mask."""
    coordinates: Literal["tornet"] | None = None
    """TorNet's two channels of range, which differ from scan to scan."""
    file: Path | None = None
    """A .npy file with the array that every storm gets."""
    value: float | list[Any] | None = None
    """The same array, written out."""
    axes: list[str] | None = None
    """The order of a field or of coordinates, if it isn't that of the predictors."""

    @pydantic.field_validator("value", mode="before")
    @classmethod
    def _as_lists(cls, value: Any) -> Any:
        return value.tolist() if hasattr(value, "tolist") else value

    @pydantic.model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (
            sum(each is not None for each in (self.field, self.coordinates, self.file, self.value))
            != 1
        ):
            raise ValueError("give one of `field`, `coordinates`, `file` and `value`")
        if self.axes is not None and self.is_fixed:
            raise ValueError("a fixed array is passed as it is; leave out `axes`")
        return self

    @property
    def is_fixed(self) -> bool:
        """Whether it is the same for every storm."""
        return self.field is None and self.coordinates is None


class Spec(Hashed):
    """Everything about a model but its weights."""

    OPTIONAL_KEYS = (
        "resampling",
        "missing",
        "extras",
        "gives_map",
        "at",
        "caveat",
        "trained_on_gaps",
    )

    format_version: Literal[1] = 1
    name: str
    simulated: bool = False
    """Whether it was trained on simulated storms."""
    radar: Input
    """The gridded fields, whether or not they come from a radar."""
    sounding: Input | None = None
    sounding_optional: bool = False
    """Whether it was trained to forecast from radar alone as well."""
    architecture: Architecture = Architecture()
    output: Output = Output()
    wrapping: str = ""
    """For a user's own network, all that its spec file says."""
    training: dict[str, Any] = {}
    scores: dict[str, float] = {}
    resampling: Resampling | None = None
    """If this is set, the storms' horizontal grid is resampled to the network's."""
    missing: float | Literal["nan"] | None = None
    """What the network is given for a missing value, if not the field's "nothing there"."""
    extras: dict[str, Extra] = {}
    """The inputs that are read from each scan beside the predictors."""
    gives_map: Literal[True] | None = None
    """Set if the forecast is the greatest or the mean value of a map."""
    at: str | None = None
    """The point or region of that map which stands as the forecast, such as "x=0,y=0:3000"."""
    caveat: str | None = None
    """What its author says a reader must know about every forecast."""
    trained_on_gaps: Literal[True] | None = None
    """Set if it was trained on storms with unobserved parts, so that it tells them from clear air."""

    @property
    def inputs(self) -> list[Input]:
        """The network's arguments, in order."""
        return [self.radar, self.sounding] if self.sounding else [self.radar]

    def on_grid_of(self, window: xr.Dataset) -> Self:
        """Return the spec with the axes of a `model_window`, which differ if the model resamples."""
        if not self.resampling:
            return self
        axes = self.radar.axes | {axis: window[axis].values.tolist() for axis in ("y", "x")}
        radar = Input(fields=self.radar.fields, axes=axes, units=self.radar.units)
        return self.model_copy(update={"radar": radar})
