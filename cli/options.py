"""Options that several commands share."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter, validators

from hookecho import core, data
from hookecho.cli.console import progress_bar

if TYPE_CHECKING:
    import xarray as xr

Overwrite = Annotated[bool, Parameter(negative="", help="Replace the output if it exists.")]
Scheduler = Annotated[
    str | None, Parameter(help="The address of a Dask cluster, such as tcp://host:8786.")
]
Count = Annotated[int, Parameter(validator=validators.Number(gte=1))]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Inputs:
    """The model, and the environment to put the storms in."""

    model: Path | None = None
    """A model's folder. The default is the teaching model, trained on simulated storms."""
    sounding: Path | None = None
    """A sounding file, used for every storm in place of its own."""
    sounding_time: str | None = None
    """Which sounding of a file that has several, such as 2018-12-19T06:00 (UTC)."""

    def read_profile(self) -> xr.Dataset | None:
        if self.sounding_time and not self.sounding:
            raise core.HookechoError("--sounding-time needs a file; add --sounding FILE")
        return data.read_sounding(self.sounding, self.sounding_time) if self.sounding else None

    def open(self, path: Path | None) -> tuple[core.Model, xr.Dataset]:
        """The model, and the storms checked against it. No path means the default archive."""
        from hookecho.core.errors import naming
        from hookecho.core.model.inputs import model_window

        storms = data.open_storms(path) if path else data.default_archive()
        model = core.load_model(self.model) if self.model else data.teaching_model()
        if (profile := self.read_profile()) is not None:
            storms = core.with_sounding(storms, profile, model.levels)
        with naming(path or "the simulated archive"):
            model_window(model.spec, storms)
        return model, storms


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Selection:
    """Which storms of a store to work on. The default is all of them."""

    storm: Annotated[tuple[str, ...], Parameter(negative="")] = ()
    """A storm's id. Repeat the option for several."""
    cases: Literal["best-hits", "worst-misses", "worst-false-alarms", "best-nulls"] | None = None
    """One of the paper's case sets."""
    count: Scheduler = Annotated[
    str | None, Parameter(help="The address of a Dask cluster, such as tcp://host:8786.")
]
Count = 100
    """The size of the case set."""

    def of(self, model: core.Model, storms: xr.Dataset) -> xr.Dataset:
        if unknown := [name for name in self.storm if name not in storms.indexes["storm"]]:
            raise core.HookechoError(
                f"there is no storm {unknown[0]!r}; `hookecho predict` lists the ids"
            )
        if self.storm:
            storms = storms.sel(storm=list(dict.fromkeys(self.storm)))
        if self.cases:
            with progress_bar("Finding the cases") as progress:
                probability = core.predict(model, storms, progress)
            storms = storms.isel(storm=core.case_set(storms, probability, self.cases, self.count))
            if not storms.sizes["storm"]:
                raise core.HookechoError(
                    f"no storm has the label that {self.cases} needs; leave out --cases"
                )
        return storms


DEFAULT_INPUTS, EVERY_STORM = Inputs(), Selection()
