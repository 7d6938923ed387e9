"""The general form: a task, a model, a way to describe it, and variants of the task."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import xarray as xr


class Skill(NamedTuple):
    """A model's score on held-out data, beside that of a forecast that takes no model.

    Parameters
    ----------
    score, baseline : float
        The model's score and that of the simple forecast, in the metric's units.
    metric, baseline_name : str
        The names to show for the score and for the simple forecast.
    higher_is_better : bool
        False for an error, such as the RMSE.

    Examples
    --------
    >>> Skill(24.3, 30.6, "RMSE, cm", "persistence", higher_is_better=False).failed
    False
    """

    score: float
    baseline: float
    metric: str = "AUC"
    baseline_name: str = "climatology"
    higher_is_better: bool = True

    @property
    def failed(self) -> bool:
        """Whether the model is no better than the baseline, or has no score."""
        if self.higher_is_better:
            return not self.score > self.baseline
        return not self.score < self.baseline


@dataclass(frozen=True)
class Variant:
    """A changed task, and how its description lines up with the original's.

    By default, points with equal coordinates are compared.

    Parameters
    ----------
    kind : str
        The type of variant, such as "sampling", "size" or "location". Each type gets its own mask.
    name : str
        A name that no other variant of the study has.
    task : object
        What the study's `fit`, `describe` and `score` are given.
    shift : mapping of str to float
        How far causal relations should have moved along each dimension, in its coordinate's units.
    align : callable, optional
        Any other way of bringing the description onto the original's coordinates.
    described_on : object, optional
        The task whose samples describe this variant's model, if not its own.
    place : (float, float), optional
        The latitude and longitude of this variant's target, in degrees, for maps.
    counterparts : numpy.ndarray, optional
        On a branching river, `Basin.counterparts`. They take the place of `shift` and `align`.

    References
    ----------
    Tesch, Kollet and Garcke (2021), "Variant approach for identifying spurious relations that deep
    learning models learn".
    """

    kind: str
    name: str
    task: Any
    shift: Mapping[str, float] = field(default_factory=dict)
    align: Callable[[xr.DataArray], xr.DataArray] | None = None
    described_on: Any = None
    place: tuple[float, float] | None = None
    counterparts: np.ndarray | None = None


@dataclass(frozen=True)
class Study:
    """A task, its variants, and the functions that train, describe and score a model of each.

    Parameters
    ----------
    title : str
        The name to show.
    task : object
        The original task. A task is any picklable object that the three functions understand.
    fit : callable
        ``fit(task)`` trains a model.
    describe : callable
        ``describe(model, task)`` gives each input's importance, in any unit, as a DataArray with
        coordinates. It may add an ``attribution`` dimension, for several methods.
    score : callable
        ``score(model, task)`` gives the model's `Skill`.
    variants : sequence of Variant
        The changed tasks.
    attrs : mapping
        Strings and numbers to keep with the result.
    truth : xarray.Dataset, optional
        Where the answer is known, the booleans ``leak`` and ``cause``, on the coordinates of the
        original's description. Its attributes of the same names say what each is. They only score
        the masks, and play no part in making them.

    References
    ----------
    Tesch, Kollet and Garcke (2021), "Variant approach for identifying spurious relations that deep
    learning models learn".

    Examples
    --------
    >>> study = Study(
    ...     "Two weights",
    ...     task=1.0,
    ...     fit=lambda task: [task, 2.0],
    ...     describe=lambda weights, task: xr.DataArray(weights, {"point": [0, 1]}),
    ...     score=lambda weights, task: Skill(0.9, 0.5),
    ...     variants=[Variant("sampling", "another", task=3.0)],
    ... )
    >>> study.carry_out(1)["description"].values
    array([[3., 2.]], dtype=float32)
    """

    title: str
    task: Any
    fit: Callable[[Any], Any]
    describe: Callable[[Any, Any], xr.DataArray]
    score: Callable[[Any, Any], Skill]
    variants: Sequence[Variant]
    attrs: Mapping[str, Any] = field(default_factory=dict)
    truth: xr.Dataset | None = None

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
