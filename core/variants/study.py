"""The general form: a task, a model, a way to describe it, and variants of the task."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import xarray as xr


class Skill(NamedTuple):
    """A model's score on held-out data, beside that of a forecast that takes no model."""

    score: float
    baseline: float
    metric: str = "AUC"
    baseline_name: str = "climatology"
    higher_is_better: bool = True

    @property
    def failed(self) -> bool:
        return not (
            self.score > self.baseline if self.higher_is_better else self.score < self.baseline
        )


@dataclass(frozen=True)
class Variant:
    """A changed task, and how its description lines up with the original's.

    By default, points with equal coordinates are compared.
    """

    kind: str
    name: str
    task: Any
    shift: Mapping[str, float] = field(default_factory=dict)
    """How far causal relations should have moved along each dimension."""
    align: Callable[[xr.DataArray], xr.DataArray] | None = None
    """Any other way of bringing the description onto the original's coordinates."""
    described_on: Any = None
    """The task whose samples describe this variant's model, if not its own."""


@dataclass(frozen=True)
class Study:
    """A task is any picklable object that the three functions understand.

    `describe` gives importance with coordinates, and may add an `attribution` dimension, for several methods.
    """

    title: str
    task: Any
    fit: Callable[[Any], Any]
    describe: Callable[[Any, Any], xr.DataArray]
    score: Callable[[Any, Any], Skill]
    variants: Sequence[Variant]
    attrs: Mapping[str, Any] = field(default_factory=dict)

    @property
    def members(self) -> list[Variant]:
        """The original, then the variants."""
        return [Variant("original", "original", self.task), *self.variants]

    def carry_out(self, index: int) -> xr.Dataset:
        """Fit, score and describe one member, and line its description up."""
        member = self.members[index]
        model = self.fit(member.task)
        samples = member.task if member.described_on is None else member.described_on
        description = self.describe(model, samples)
        if "attribution" not in description.dims:
            description = description.expand_dims(attribution=["importance"])
        moved = {dim: description[dim].values - by for dim, by in member.shift.items()}
        description = description.assign_coords(moved)
        if member.align:
            description = member.align(description)
        skill = self.score(model, member.task)
        return xr.Dataset(
            {
                "description": description.transpose("attribution", ...).astype(np.float32),
                "skill": skill.score,
                "baseline": skill.baseline,
                "failed": skill.failed or not np.isfinite(description).any(),
            },
            attrs={"metric": skill.metric, "baseline_name": skill.baseline_name},
        )


def sampling_variants(draw: Callable[[int], Any], count: int) -> list[Variant]:
    """`draw` makes the task that has one random part of the training set, from its seed."""
    return [Variant("sampling", f"sample {seed}", draw(seed)) for seed in range(1, count + 1)]


COMPASS = {
    "NW": (1, -1),
    "N": (1, 0),
    "NE": (1, 1),
    "W": (0, -1),
    "E": (0, 1),
    "SW": (-1, -1),
    "S": (-1, 0),
    "SE": (-1, 1),
}
"""The eight ways that a window moves, as (y, x)."""
