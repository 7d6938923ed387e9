"""The settings of a backward optimisation."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from hookecho.core.model.spec import Frozen
from hookecho.core.support.errors import HookechoError, checked

Seed = Literal["storm", "zeros", "noise", "climatology"]
Lambda = Annotated[float, Field(ge=0, le=1e6)]


class Settings(Frozen):
    """The penalties are means over z-scores, so they don't depend on the grid's size."""

    target: Annotated[float, Field(ge=0, le=1)] = 0.0
    """The probability to aim for."""
    l2: Lambda = 1.0
    """Weight on the size of the change."""
    minmax: Lambda = 10.0
    """Weight on values outside their physical bounds."""
    roughness: Lambda = 0.3
    """Weight on the difference between neighbouring points of the change."""
    physical: bool = True
    """Keep the sounding's humidities consistent, and add no superadiabatic layer."""
    steps: Annotated[int, Field(ge=1, le=100_000)] = 200
    rate: Annotated[float, Field(gt=0, le=1)] = 0.001
    """The root mean square of each step's push, in standard deviations."""
    seed: Seed = "storm"
    """Where to start: the storm, z-scores of zero, Gaussian noise, or the mean by height."""
    noise_seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    """Draws the noise of that start."""
    authors_descent: bool = False
    """Descend just as the paper's authors do, which stalls at a confident forecast and leaves
    small violations of the bounds."""
    hold: tuple[str, ...] = ()
    """The fields that stay as they are. "sounding" stands for all of the sounding's."""
    hold_heights: tuple[float, ...] = ()
    """The heights in metres, or the tilts in degrees, at which every gridded field stays."""

    @field_validator("hold", "hold_heights", mode="before")
    @classmethod
    def _allow_one_alone(cls, value: Any) -> Any:
        return (value,) if isinstance(value, str | int | float) else value

    def as_attributes(self) -> dict[str, Any]:
        """Return the settings as NetCDF can hold them, which is without Booleans or empty lists."""
        attrs = {key: int(each) if isinstance(each, bool) else each for key, each in self}
        heights = [f"{height:g}" for height in self.hold_heights]
        return attrs | {"hold": ", ".join(self.hold), "hold_heights": ", ".join(heights)}

    @property
    def has_exact_bounds(self) -> bool:
        """Whether the result respects the fields' bounds exactly."""
        return self.minmax > 0 and not self.authors_descent

    @model_validator(mode="after")
    def _refuse_unused(self) -> Self:
        if self.noise_seed and self.seed != "noise":
            raise ValueError("noise_seed draws the seed 'noise'; choose that seed, or leave it out")
        return self


PRESETS: dict[str, dict[str, Any]] = {
    "default": {"l2": 1.0, "minmax": 10.0, "roughness": 0.3, "physical": True},
    "as-published": {"l2": 1.0, "minmax": 10.0, "roughness": 0.0, "physical": False},
    "unconstrained": {"l2": 0.0, "minmax": 0.0, "roughness": 0.0, "physical": False},
}
"""Ready sets of constraints, as keyword arguments of `optimize`."""

STORM_LIKE = "storm-like"
"""The name that pages and commands give to an optimisation with `like`."""
STORM_LIKE_STEPS = 30
PLAIN_ONLY = ("minmax", "roughness", "rate", "seed", "authors_descent")
"""The settings that mean nothing to a storm-like optimisation."""


def checked_settings(given: dict[str, Any], is_storm_like: bool) -> Settings:
    """Return the settings of a run, and refuse any that it would ignore."""
    if not is_storm_like:
        return checked(Settings, given)
    settings = checked(Settings, {"steps": STORM_LIKE_STEPS} | given)
    for name in PLAIN_ONLY:
        if getattr(settings, name) != Settings.model_fields[name].default:
            raise HookechoError(f"{name} has no part in a storm-like optimisation; leave it out")
    return settings
