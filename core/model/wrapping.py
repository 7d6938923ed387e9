"""The spec file that wraps a user's own network."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, PositiveFloat, PositiveInt

from hookecho.core.dataset.schema import HEIGHTS, LEVELS, SPACING
from hookecho.core.model.spec import Frozen


class Predictor(Frozen):
    """The network gets (value - mean) / deviation, with all three in `units`."""

    name: str
    units: str
    mean: float = 0.0
    deviation: PositiveFloat = 1.0


class Layout(Frozen):
    fields: Annotated[list[Predictor], Field(min_length=1)]
    axes: list[str]
    """After the batch. "field*height" folds two into one; an axis of length 1 may be left out."""
    descending: tuple[str, ...] = ()


class RadarLayout(Layout):
    size: PositiveInt | tuple[PositiveInt, PositiveInt] = 32
    spacing: PositiveFloat = SPACING
    heights: Annotated[list[float], Field(min_length=1)] = HEIGHTS.tolist()
    column_maximum: bool = False
    """A 2-D network that takes each column's greatest value."""


class SoundingLayout(Layout):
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
    event: str = "tornado within the hour"


class Wrapping(Frozen):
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
