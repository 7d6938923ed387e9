"""What a study file may say."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, NonNegativeInt, PositiveFloat, PositiveInt

from hookecho.core.explain.names import Name
from hookecho.core.model.spec import Frozen
from hookecho.core.variants.rain import RainModel
from hookecho.core.variants.river import RiverModel

Station = Annotated[str | int, AfterValidator(str)]


class Common(Frozen):
    format_version: Literal[1] = 1
    title: str = ""
    methods: Annotated[tuple[Name, ...], Field(min_length=1)] = ("saliency",)
    draws: Annotated[int, Field(ge=0, le=100)] = 10
    share: Annotated[float, Field(gt=0, le=1)] = 0.7


class Variable(Frozen):
    file: Path
    variable: str = ""


class Target(Variable):
    units: str = ""
    lead_hours: float = 0
    # A point of a grid,
    latitude: Annotated[float, Field(ge=-90, le=90)] | None = None
    longitude: float | None = None
    patch: PositiveInt = 2
    # or a column of a table.
    station: Station = ""
    positions: Path | None = None


class RainFile(Common):
    task: Literal["rain"]
    model: RainModel
    window: Annotated[int, Field(ge=1, le=512)] = 60
    wide: Annotated[int, Field(ge=0, le=512)] = 80
    shift: NonNegativeInt = 5
    threshold_mm: PositiveFloat = 1.0
    samples: Annotated[int, Field(ge=80)] = 4000
    epochs: PositiveInt = 8
    c: PositiveFloat = 1.0
    inputs: tuple[Variable, ...] = ()
    target: Target | None = None


class Gauges(Frozen):
    file: Path
    target: Station
    units: str = ""
    positions: Path | None = None
    use: tuple[Station, ...] = ()


class RiverFile(Common):
    task: Literal["river"]
    model: RiverModel
    lead_hours: PositiveFloat = 48
    shifts: tuple[int, ...] = (-2, 2)
    test_years: tuple[int, ...] = ()
    epochs: PositiveInt = 20
    gauges: Gauges | None = None


class TornadoFile(Common):
    task: Literal["tornado"]
    model: Path | None = None
    storms: Path | None = None
    margin: NonNegativeInt = 4
    shift: NonNegativeInt = 3
    described: Annotated[int, Field(ge=2)] = 1024


FILES: dict[str, type[Common]] = {"rain": RainFile, "river": RiverFile, "tornado": TornadoFile}
