"""Options that several commands share."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from hookecho import core, data
from hookecho.cli.console import progress_bar, say
from hookecho.core.explain.names import Name

if TYPE_CHECKING:
    import xarray as xr

Overwrite = Annotated[bool, Parameter(negative="", help="Replace the output if it exists.")]
Scheduler = Annotated[
    str | None, Parameter(help="The address of a Dask cluster, such as tcp://host:8786.")
]
Flag = Annotated[bool, Parameter(negative="")]
Paths = Annotated[tuple[Path, ...], Parameter(negative="", show_default=False)]


def between(least: float, most: float) -> Parameter:
    """Return the annotation for a number in a closed range, which NaN and infinity are not."""

    def require(kind: type, value: float | None) -> None:
        if value is not None and not least <= value <= most:
            raise ValueError(f"Must be from {least:,} to {most:,}.")

    return Parameter(validator=require)


Count = Annotated[int, between(1, 10_000_000)]
Iterations = Annotated[int, between(1, 1_000_000)]
Seed = Annotated[int, between(0, 2**32 - 1)]
Workers = Annotated[int, between(1, 1024)]
Probability = Annotated[float, between(0, 1)]


def read_profile(sounding: Path | None, time: str | None) -> xr.Dataset | None:
    if time and not sounding:
        raise core.HookechoError("--sounding-time needs a file; add --sounding FILE")
    return data.read_sounding(sounding, time) if sounding else None


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Inputs:
    """The model, and the environment to put the storms in."""

    model: str = "teaching"
    """A model's folder or .toml spec, or ai2es. The teaching model learned on simulated storms."""
    sounding: Path | None = None
    """A sounding file, used for every storm in place of its own."""
    sounding_time: str | None = None
    """Which sounding of a file that has several, such as 2018-12-19T06:00 (UTC)."""

    def open(self, path: Path) -> tuple[core.Model, xr.Dataset]:
        """The model, and the storms checked against it."""
        from hookecho.core.model.inputs import model_window
        from hookecho.core.support.errors import naming

        storms = data.open_storms(path)
        model = data.open_model(self.model)
        if (profile := read_profile(self.sounding, self.sounding_time)) is not None:
            storms = core.with_sounding(storms, profile, model.levels)
        with naming(path):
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
    count: Count = 100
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
                probability = core.score(model, storms, progress=progress)
            storms = storms.isel(storm=core.case_set(storms, probability, self.cases, self.count))
            if not storms.sizes["storm"]:
                raise core.HookechoError(
                    f"no storm has the label that {self.cases} needs; leave out --cases"
                )
        return storms


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Explainer:
    """The method of attribution."""

    method: Name = "saliency"
    """Saliency is the gradient of the logit, and dp/dx the paper's gradient of the probability."""
    baseline: Literal["no-echo", "mean", "climatology"] = "no-echo"
    """What stands for nothing, in integrated gradients and occlusion."""

    def build(self) -> core.Method:
        return core.Method(name=self.method, baseline=self.baseline)


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Outputs:
    """Where a result and its figure go."""

    out: Path | None = None
    """The NetCDF file to write."""
    figure: Path | None = None
    """A figure to write: NAME.png, NAME.pdf or NAME.svg."""
    overwrite: Overwrite = False

    def check(self) -> None:
        """Refuse, before any work is done, what couldn't be written."""
        from hookecho.core.support.files import require_free

        if self.out:
            require_free(self.out, self.overwrite)
        if self.figure:
            from hookecho.dashboard.figures import require_figure_path

            require_figure_path(self.figure, self.overwrite)

    def write(self, result: xr.Dataset, draw: Callable[[Any], Any]) -> None:
        """`draw` is given the figures module."""
        if self.out:
            core.save_result(result, self.out, self.overwrite)
        if self.figure:
            from hookecho.dashboard import figures

            figures.save_figure(draw(figures), self.figure, self.overwrite)
        if caveat := result.attrs.get("caveat"):
            say(caveat)


DEFAULT_INPUTS, EVERY_STORM, SALIENCY, PRINT_ONLY = Inputs(), Selection(), Explainer(), Outputs()
