"""The batches of one epoch of training."""

from collections.abc import Iterator

import numpy as np
import torch
import xarray as xr

from hookecho.core.dataset.schema import NONTORNADIC, TORNADIC
from hookecho.core.model.inputs import Batch, read_batch
from hookecho.core.model.spec import Spec
from hookecho.core.support.blocks import spans
from hookecho.core.support.errors import HookechoError
from hookecho.core.training.augment import VERSIONS, augmented
from hookecho.core.training.observe import has_observation_step, observed
from hookecho.core.training.recipe import Recipe

_BATCHES_IN_A_READ = 8


class _Deck:
    """Draws the training scans of each class, and learns which are too poorly observed to use."""

    def __init__(
        self, spec: Spec, storms: xr.Dataset, rows: np.ndarray, rng: np.random.Generator
    ) -> None:
        self.spec = spec
        self.storms = storms
        self.rng = rng
        self.labels = storms["label"].values
        self.members = {
            label: rows[self.labels[rows] == label] for label in (TORNADIC, NONTORNADIC)
        }

    def draw(self, labels: np.ndarray) -> np.ndarray:
        """Return a random scan of each of these classes."""
        with_event = self.rng.choice(self.members[TORNADIC], len(labels))
        without = self.rng.choice(self.members[NONTORNADIC], len(labels))
        return np.where(labels == TORNADIC, with_event, without)

    def read(self, rows: np.ndarray) -> Batch:
        """Read scans, replacing any that is poorly observed by another of its class."""
        batch = read_batch(self.spec, self.storms, rows)
        rows = rows.copy()
        blank = np.flatnonzero(~batch.readable)
        while len(blank):
            self._discard(rows[blank])
            rows[blank] = self.draw(self.labels[rows[blank]])
            others = read_batch(self.spec, self.storms, rows[blank])
            for tensor, replacement in zip(batch.tensors, others.tensors, strict=True):
                tensor[blank] = replacement
            blank = blank[~others.readable]
        return batch

    def _discard(self, rows: np.ndarray) -> None:
        for label, members in self.members.items():
            self.members[label] = np.setdiff1d(members, rows)
            if not len(self.members[label]):
                raise HookechoError(
                    f"every training scan with label {label} is mostly missing (NaN); store a "
                    "number where there is nothing, or add storms"
                )


def epoch_batches(
    spec: Spec, storms: xr.Dataset, rows: np.ndarray, recipe: Recipe, rng: np.random.Generator
) -> Iterator[tuple[list[torch.Tensor], torch.Tensor]]:
    """Yield the inputs and labels of each batch, drawn from these rows of a `model_window`.

    Half of the scans have the event. Each is observed and augmented, and some lose their sounding.
    """
    deck = _Deck(spec, storms, rows, rng)
    labels = np.arange(recipe.steps_in_epoch * recipe.batch_size) % 2
    drawn = deck.draw(labels)
    nothing = torch.from_numpy(spec.radar.standardise(spec.radar.nothing()))
    observes = has_observation_step(spec.radar, recipe)
    can_rotate = "x" in spec.radar.axes
    for block in spans(len(drawn), _BATCHES_IN_A_READ * recipe.batch_size):
        tensors = deck.read(drawn[block]).tensors
        images, *soundings = tensors
        for k in range(len(images)):
            if observes:
                images[k] = observed(images[k], spec, rng)
            if recipe.augment:
                version = int(rng.integers(VERSIONS))
                images[k] = augmented(images[k], version, nothing, rng, can_rotate)
        for sounding in soundings:
            withheld = rng.random(len(sounding)) < recipe.withhold_sounding
            sounding[torch.from_numpy(withheld)] = 0
        target = torch.from_numpy(labels[block]).float()
        for part in spans(len(target), recipe.batch_size):
            yield [tensor[part] for tensor in tensors], target[part]
