"""The spec file that wraps a user's own network."""

import math
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, PositiveFloat, field_validator, model_validator

from hookecho.core.dataset.fields import OVERRIDES
from hookecho.core.dataset.schema import HEIGHTS, LEVELS, SPACING
from hookecho.core.model.spec import TORNADO_EVENT, Extra, Frame, Hashed

Cells = Annotated[int, Field(ge=1, le=8192)]


class Predictor(Hashed):
    """The network gets (value - mean) / deviation, with all three in `units`.

    The other keys amend the field's record. Bounds and `nothing` are in `units` too.
    """

    OPTIONAL_KEYS = (*OVERRIDES, "flat", "argument")

    name: str
    units: str
    mean: float = 0.0
    deviation: PositiveFloat = 1.0
    minimum: float | None = None
    maximum: float | None = None
    nothing: float | None = None
    mirror_sign: Literal[1, -1] | None = None
    long_name: str | None = None
    colour_table: str | None = None
    colour_low: float | None = None
    colour_high: float | None = None
    flat: bool | None = None
    """Whether the store has the field without heights, to be repeated at each."""
    argument: str | None = None
    """The name of the network's input that takes this field, if not the layout's."""


class Layout(Hashed):
    """The fields of one tensor, and the order and direction of its axes."""

    OPTIONAL_KEYS: ClassVar[tuple[str, ...]] = ("argument", "scaled")

    fields: Annotated[list[Predictor], Field(min_length=1)]
    axes: list[str]
    """After the batch. "field*height" folds two into one; an axis of length 1 may be left out."""
    descending: tuple[str, ...] = ()
    argument: str | None = None
    """The name of the network's input, if it takes them by name."""
    scaled: bool | None = None
    """False if the network scales its own inputs, and so is given values in their `units`."""


class RadarLayout(Layout):
    """The tensor of gridded fields."""

    OPTIONAL_KEYS = (*Layout.OPTIONAL_KEYS, "frame", "missing", "tilts")

    size: Cells | tuple[Cells, Cells] = 32
    spacing: PositiveFloat = SPACING
    heights: Annotated[list[float], Field(min_length=1)] = HEIGHTS.tolist()
    column_maximum: bool = False
    """A 2-D network that takes each column's greatest value."""
    frame: Frame | None = None
    """Which way its grid faced in training."""
    missing: float | Literal["nan"] | None = None
    """What it was given, after scaling, where a value was missing."""
    tilts: Annotated[list[float], Field(min_length=1)] | None = None
    """The elevations of a polar grid, in degrees."""

    @field_validator("missing", mode="before")
    @classmethod
    def _nan_as_text(cls, value: Any) -> Any:
        return "nan" if isinstance(value, float) and math.isnan(value) else value

    @model_validator(mode="after")
    def _suits_its_grid(self) -> Self:
        if self.is_polar:
            unused = self.model_fields_set & {"spacing", "heights", "column_maximum", "frame"}
        else:
            unused = self.model_fields_set & {"tilts"}
        if unused:
            raise ValueError(f"`{min(unused)}` doesn't apply to these `axes`; leave it out")
        return self

    @property
    def is_polar(self) -> bool:
        """Whether the grid is of rays and gates."""
        return any("azimuth" in axis.split("*") for axis in self.axes)

    @property
    def has_heights(self) -> bool:
        """Whether the spec speaks of heights in any way. If not, there is no vertical axis."""
        in_axes = any("height" in axis.split("*") for axis in self.axes)
        return in_axes or self.column_maximum or "heights" in self.model_fields_set


class SoundingLayout(Layout):
    """The tensor of fields over `level`."""

    levels: Annotated[list[float], Field(min_length=2)] = LEVELS.tolist()
    optional: bool = False
    """Whether it was trained to take zeros for a missing sounding."""


class Reading(Hashed):
    """How the network's output becomes one probability."""

    OPTIONAL_KEYS = ("key", "layer", "independent")

    kind: Literal["logit", "probability"]
    class_axis: int | None = None
    class_index: int = 1
    reduce: Literal["max", "mean"] | None = None
    """Over whatever axes remain, such as the pixels of a map."""
    event: str = TORNADO_EVENT
    key: int | str | None = None
    """Which member of a tuple or a dict is the forecast."""
    layer: str | None = None
    """A layer whose output is read in place of the network's, such as a map before its maximum."""
    independent: bool | None = None
    """Whether each class is an event of its own, so that they don't share one probability."""


class Wrapping(Hashed):
    """All the keys of a spec file."""

    OPTIONAL_KEYS = ("weights_prefix", "custom_layers", "extra", "caveat")

    format_version: Literal[1] = 1
    name: str
    trained_on: str = ""
    simulated: bool = False
    keras: Path | None = None
    module: str = ""
    """ "package.module:Class", or "file.py:Class"."""
    arguments: dict[str, Any] = Field(default_factory=dict)
    weights: Path | None = None
    radar: RadarLayout
    sounding: SoundingLayout | None = None
    output: Reading
    weights_prefix: str | None = None
    """What a checkpoint has before each of the network's keys, if that can't be told."""
    custom_layers: str | None = None
    """The module or .py file that has a Keras network's own layers."""
    extra: dict[str, Extra] = Field(default_factory=dict)
    """The inputs that aren't predictors, by name."""
    caveat: str | None = None
    trained_on_gaps: bool = Field(False, exclude=True)
    """Whether it learned on storms with gaps, given as "nothing there". It is no part of the hash."""
    train: str = Field("", exclude=True)
    """The function that trains its variants, named as `module` is. It is no part of the hash."""
