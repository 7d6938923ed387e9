"""What a study file may say."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, PositiveFloat, model_validator

from hookecho.core.explain.names import Name
from hookecho.core.model.spec import Frozen
from hookecho.core.variants.rain import RainModel
from hookecho.core.variants.river import RiverModel

Station = Annotated[str | int, AfterValidator(str)]
Cells = Annotated[int, Field(ge=0, le=512)]
Epochs = Annotated[int, Field(ge=1, le=100_000)]
_YEAR = 8784  # hours


class Common(Frozen):
    """The keys of every study."""

    format_version: Literal[1] = 1
    title: str = ""
    credit: str = ""
    methods: Annotated[tuple[Name, ...], Field(min_length=1)] = ("saliency",)
    draws: Annotated[int, Field(ge=0, le=100)] = 10
    share: Annotated[float, Field(gt=0, le=1)] = 0.7
    planted: bool = False
    """Whether a leak is planted in the simulated data."""

    @model_validator(mode="after")
    def _each_method_once(self) -> Self:
        if len(set(self.methods)) < len(self.methods):
            raise ValueError("`methods` names one twice; remove it")
        return self


class Variable(Frozen):
    """A variable of a NetCDF file. Its name may be left out if the file has only one."""

    file: Path
    variable: str = ""


class Target(Variable):
    """The rain to forecast: at a latitude and longitude on a grid, or at a station in a table."""

    units: str = ""
    lead_hours: Annotated[float, Field(ge=-_YEAR, le=_YEAR)] = 0
    latitude: Annotated[float, Field(ge=-90, le=90)] | None = None
    longitude: Annotated[float, Field(ge=-360, le=360)] | None = None
    patch: Annotated[int, Field(ge=1, le=512)] = 2
    station: Station = ""
    positions: Path | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        given = self.model_dump(exclude_defaults=True).keys() - {"file", "units", "lead_hours"}
        on_grid = given - {"variable", "patch"} == {"latitude", "longitude"}
        if not on_grid and given != {"station", "positions"}:
            raise ValueError(
                "it needs `latitude` and `longitude` (with any `variable` and `patch`), "
                "or else only `station` and `positions`"
            )
        return self


class RainFile(Common):
    """A rain study. Without `inputs` and `target`, its weather is simulated."""

    task: Literal["rain"]
    model: RainModel
    window: Annotated[Cells, Field(ge=1)] = 60
    wide: Cells = 80
    shift: Cells = 5
    threshold_mm: PositiveFloat = 1.0
    samples: Annotated[int, Field(ge=80, le=1_000_000)] = 4000
    epochs: Epochs = 8
    c: PositiveFloat = 1.0
    inputs: tuple[Variable, ...] = ()
    target: Target | None = None


class Gauges(Frozen):
    """A table of river levels, and the gauge to forecast."""

    file: Path
    target: Station
    units: str = ""
    positions: Path | None = None
    network: Path | None = None
    use: tuple[Station, ...] = ()


class RiverFile(Common):
    """A river study. Without `gauges`, its river is simulated."""

    task: Literal["river"]
    model: RiverModel
    lead_hours: Annotated[float, Field(gt=0, le=_YEAR)] = 48
    shifts: tuple[int, ...] | None = None
    ridge: Annotated[float, Field(ge=0, le=1000)] | None = None
    test_years: tuple[int, ...] = ()
    epochs: Epochs = 20
    gauges: Gauges | None = None
    tributaries: bool = False
    """Whether the simulated river has any."""


class TornadoFile(Common):
    """A study of a model of storms. Without `model` and `storms`, it is of the teaching model."""

    task: Literal["tornado"]
    model: Path | None = None
    storms: Path | None = None
    margin: Cells = 4
    shift: Cells = 3
    described: Annotated[int, Field(ge=2, le=1_000_000)] = 1024


FILES: dict[str, type[Common]] = {"rain": RainFile, "river": RiverFile, "tornado": TornadoFile}
