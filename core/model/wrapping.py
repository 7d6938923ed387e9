"""The spec file that wraps a user's own network."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, PositiveFloat

from hookecho.core.dataset.fields import OVERRIDES
from hookecho.core.dataset.schema import HEIGHTS, LEVELS, SPACING
from hookecho.core.model.spec import TORNADO_EVENT, Frozen, Hashed

Cells = Annotated[int, Field(ge=1, le=8192)]


class Predictor(Hashed):
    """The network gets (value - mean) / deviation, with all three in `units`.

    The other keys amend the field's record. Bounds and `nothing` are in `units` too.
    """

    OPTIONAL_KEYS = (*OVERRIDES, "flat")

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


class Layout(Frozen):
    """The fields of one tensor, and the order and direction of its axes."""

    fields: Annotated[list[Predictor], Field(min_length=1)]
    axes: list[str]
    """After the batch. "field*height" folds two into one; an axis of length 1 may be left out."""
    descending: tuple[str, ...] = ()


class RadarLayout(Layout):
    """The tensor of gridded fields."""

    size: Cells | tuple[Cells, Cells] = 32
    spacing: PositiveFloat = SPACING
    heights: Annotated[list[float], Field(min_length=1)] = HEIGHTS.tolist()
    column_maximum: bool = False
    """A 2-D network that takes each column's greatest value."""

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


class Reading(Frozen):
    """How the network's output becomes one probability."""

    kind: Literal["logit", "probability"]
    class_axis: int | None = None
    class_index: int = 1
    reduce: Literal["max", "mean"] | None = None
    """Over whatever axes remain, such as the pixels of a map."""
    event: str = TORNADO_EVENT


class Wrapping(Frozen):
    """All the keys of a spec file."""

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
