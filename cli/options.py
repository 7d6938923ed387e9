"""Options that several commands share. Each is either used or refused, and never ignored."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from hookecho import core, data
from hookecho.cli.console import progress_bar, say
from hookecho.core.explain.names import Name

if TYPE_CHECKING:
    import xarray as xr


def between(least: float, most: float) -> Parameter:
    """Return the annotation for a number in a closed range. NaN is in no range."""

    def require(kind: type, value: float | None) -> None:
        if value is not None and not least <= value <= most:
            raise ValueError(f"Must be from {least:,} to {most:,}.")

    return Parameter(validator=require)


Count = Annotated[int, between(1, 10_000_000)]
Iterations = Annotated[int, between(1, 1_000_000)]
Seed = Annotated[int, between(0, 2**32 - 1)]
Workers = Annotated[int, between(1, 1024)]
Probability = Annotated[float, between(0, 1)]
Flag = Annotated[bool, Parameter(negative="")]
Paths = Annotated[tuple[Path, ...], Parameter(negative="", show_default=False)]
Overwrite = Annotated[bool, Parameter(negative="", help="Replace the output if it exists.")]
Scheduler = Annotated[
    str | None, Parameter(help="The address of a Dask cluster, such as tcp://host:8786.")
]
At = Annotated[
    str | None,
    Parameter(
        help="For a network that gives a map, the point or region to aim at, in the store's "
        "coordinates: x=3000,y=-1500:4500. The default is the whole map."
    ),
]

_CASE_SET_SIZE = 100
_NETCDF_ENDINGS = (".nc", ".nc4", ".netcdf", ".cdf", ".h5", "")


def only_given(**options: Any) -> dict[str, Any]:
    """Return the options that the user gave, which are those that aren't None."""
    return {name: value for name, value in options.items() if value is not None}


def read_profile(sounding: Path | None, time: str | None) -> xr.Dataset | None:
    """Return the sounding that --sounding and --sounding-time name, if they name one."""
    if time and not sounding:
        raise core.HookechoError("--sounding-time needs a file; add --sounding FILE")
    if not sounding:
        return None
    profile = data.read_sounding(sounding, time)
    if "soundings_passed_over" in profile.attrs:
        say(f"The sounding is {profile.attrs['source']}. --sounding-time chooses another.")
    return profile


def require_netcdf_path(path: Path, overwrite: bool) -> None:
    """Refuse, before any work is done, a name that a result can't be saved under."""
    from hookecho.core.support.files import require_free

    require_free(path, overwrite)
    if path.suffix.lower() not in _NETCDF_ENDINGS:
        raise core.HookechoError(f"{path}: this result is NetCDF; end its name in .nc")


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Inputs:
    """The model, and the environment to put the storms in."""

    model: str = "teaching"
    """A model's folder or .toml spec, or a sample network's name, which is ai2es or tornet-small. The
    teaching model learned on simulated storms."""
    sounding: Path | None = None
    """A sounding file, used for every storm in place of its own."""
    sounding_time: str | None = None
    """Which sounding of a file that has several, such as 2018-12-19T06:00 (UTC)."""

    def open(self, path: Path) -> tuple[core.Model, xr.Dataset]:
        """Return the model, and the storms at `path` once they are checked against it."""
        from hookecho.core.model.inputs import model_window
        from hookecho.core.support.errors import naming

        storms = data.open_storms(path)
        model = data.open_model(self.model)
        if self.sounding and model.spec.sounding is None:
            raise core.HookechoError(
                f"{self.model}: this model takes no sounding; leave out --sounding"
            )
        profile = read_profile(self.sounding, self.sounding_time)
        if profile is not None:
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
    count: Count | None = None
    """The size of the case set (100)."""

    def or_best_hits(self, available: int) -> Selection:
        """Return the selection for a command that works on a set, from `available` storms.

        Unless the user chose otherwise, that is the best hits, or the whole of a small store.
        """
        is_small = self.count is None and available <= _CASE_SET_SIZE
        if self.storm or self.cases or is_small:
            return self
        return replace(self, cases="best-hits")

    def of(self, model: core.Model, storms: xr.Dataset) -> xr.Dataset:
        """Return the selected storms, still lazy. Finding a case set scores the store."""
        if self.count is not None and self.cases is None:
            raise core.HookechoError("--count is the size of a case set; add --cases, or drop it")
        for name in self.storm:
            if name not in storms.indexes["storm"]:
                raise core.HookechoError(
                    f"there is no storm {name!r}; `hookecho predict` lists the ids"
                )
        if self.storm:
            storms = storms.sel(storm=list(dict.fromkeys(self.storm)))
        if self.cases is None:
            return storms
        label = core.CASE_SETS[self.cases].label
        if label not in storms["label"].values:
            raise core.HookechoError(
                f"no storm has the label {label}, which {self.cases} needs; "
                "choose other --cases, or name storms with --storm"
            )
        with progress_bar("Finding the cases") as progress:
            probability = core.score(model, storms, progress=progress)
        rows = core.case_set(storms, probability, self.cases, self.count or _CASE_SET_SIZE)
        if not len(rows):
            raise core.HookechoError(
                f"there are no {self.cases}, since every storm with the label {label} is too "
                "poorly observed to get a forecast; choose other --cases"
            )
        return storms.isel(storm=rows)


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Explainer:
    """The method of attribution."""

    method: Name | None = None
    """The default is saliency, the gradient of the logit. The paper's gradient of the probability
    is dp/dx."""
    baseline: Literal["no-echo", "mean", "climatology"] | None = None
    """What stands for nothing, in integrated gradients and occlusion. The default is no-echo."""
    cam_layer: str | None = None
    """The layer of Grad-CAM. The default is the last feature map, and a wrong name lists them."""

    @property
    def given(self) -> bool:
        """Whether the user gave any of these options."""
        return bool(self.method or self.baseline or self.cam_layer)

    def build(self) -> core.Method:
        """Return the method, which refuses any setting that it doesn't take."""
        from hookecho.core.support.errors import checked

        given = only_given(name=self.method, baseline=self.baseline, layer=self.cam_layer)
        return checked(core.Method, given)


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
        if self.out:
            require_netcdf_path(self.out, self.overwrite)
        if self.figure:
            from hookecho.dashboard.figures import require_figure_path

            require_figure_path(self.figure, self.overwrite)

    def write(self, result: xr.Dataset, draw: Callable[[Any], Any]) -> None:
        """Save the result and its figure, and print its caveat.

        `draw` is given the figures module, which is imported only if a figure is wanted.
        """
        if self.out:
            core.save_result(result, self.out, self.overwrite)
        if self.figure:
            from hookecho.dashboard import figures

            figures.save_figure(draw(figures), self.figure, self.overwrite)
        if caveat := result.attrs.get("caveat"):
            say(caveat)


DEFAULT_INPUTS = Inputs()
EVERY_STORM = Selection()
SALIENCY = Explainer()
PRINT_ONLY = Outputs()
