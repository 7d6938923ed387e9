"""The settings of a backward optimisation."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from hookecho.core.model.spec import Frozen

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
