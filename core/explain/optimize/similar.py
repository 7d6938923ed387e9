"""Finding the storms of a store that resemble a given one."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
import xarray as xr
from torch import Tensor
from torch.nn import functional

from hookecho.core.dataset.cases import sample_rows
from hookecho.core.dataset.schema import (
    NONTORNADIC,
    TORNADIC,
    as_batch,
    is_optimised,
    is_simulated,
    labels_of,
    scan_marks,
)
from hookecho.core.model.inputs import model_window, read_batch
from hookecho.core.model.model import Model
from hookecho.core.model.spec import Spec
from hookecho.core.support.blocks import Progress, silent, spans
from hookecho.core.support.errors import HookechoError

FEWEST = 20
"""The fewest storms whose covariance is used."""
_NEIGHBOURS = 200
_OF_EACH_OUTCOME = 50
_MOST_KEPT = 1000
_MOST_VALUES = 75_000_000
_COARSE_CELLS = 8


def _coarse(scores: Tensor) -> Tensor:
    """Average each storm's fields over large cells, so that shape counts and noise doesn't."""
    cells = min(scores.shape[-2], _COARSE_CELLS), min(scores.shape[-1], _COARSE_CELLS)
    return functional.adaptive_avg_pool2d(scores.flatten(1, -3), cells).flatten(1)


class Spread(NamedTuple):
    """How some storms differ in one of a model's inputs, in z-scores."""

    departures: Tensor
    """From their mean, over the square root of one less than their number, as (storm, value)."""
    least: Tensor
    greatest: Tensor
    """The extremes at each point, as (field, *axes)."""


def _spread(scores: Tensor, known: np.ndarray) -> Spread:
    """Return the spread of `scores`, which it uses up. Storms that aren't `known` count as the mean."""
    if known.any() and not known.all():
        scores[~known] = scores[known].mean(dim=0)
    least = scores.amin(dim=0)
    greatest = scores.amax(dim=0)
    scores -= scores.mean(dim=0)
    return Spread(scores.div_(math.sqrt(len(scores) - 1)).flatten(1), least, greatest)


class SimilarStorms:
    """A sample of a store, in memory, from which storm-like changes are drawn.

    `optimize` makes one from its `like`. Make your own to read the store once for several runs.
    It keeps up to 1,000 scans, in at most 150 MB. They are from as many tracks as possible, and up to half
    of them had the event.

    Parameters
    ----------
    model
        The model, whose grid and z-scores are used.
    store
        Storms that have the model's fields. They need no labels.
    name
        What results call the store. The default is its attribute `source`.
    progress
        Called with the scans read and the scans in all. It cancels by raising.

    Attributes
    ----------
    storms : xarray.Dataset
        The sample, still lazy.

    Raises
    ------
    HookechoError
        If the store doesn't suit the model, was itself optimised, or has under 20 scans.
    """

    def __init__(
        self, model: Model, store: xr.Dataset, name: str = "", progress: Progress = silent
    ) -> None:
        spec = model.spec
        self.name = name or str(store.attrs.get("source", "the store given"))
        self.is_simulated = is_simulated(store)
        if is_optimised(store):
            raise HookechoError(
                f"the storms of {self.name} were themselves optimised; draw changes from actual ones"
            )
        store = as_batch(store)
        self._inputs = spec.on_grid_of(model_window(spec, store)).inputs
        size = sum(math.prod(source.shape) for source in self._inputs)
        most = int(np.clip(_MOST_VALUES // size, 2 * FEWEST, _MOST_KEPT))
        sample = store.isel(storm=sample_rows(store, most))
        window = model_window(spec, sample)
        count = sample.sizes["storm"]
        self._require(count)

        self._scores: list[Tensor] = []
        readable = np.empty(count, bool)
        self._has_sounding = np.empty(count, bool)
        coarse = []
        for rows in spans(count, 32, progress):
            batch = read_batch(spec, window, rows)
            tensors = batch.tensors[: len(spec.inputs)]
            if not self._scores:
                self._scores = [torch.empty(count, *x.shape[1:], dtype=torch.half) for x in tensors]
            for kept, scores in zip(self._scores, tensors, strict=True):
                kept[rows] = scores
            readable[rows] = batch.readable
            self._has_sounding[rows] = batch.has_sounding
            coarse.append(_coarse(tensors[0]))
        self.storms = sample
        self._coarse = torch.cat(coarse)
        self._readable = readable
        self._labels = labels_of(sample)
        self._marks = scan_marks(sample)

    def _require(self, count: int) -> None:
        if count < FEWEST:
            raise HookechoError(
                f"storm-like changes need {FEWEST} well-observed scans of other storms, and "
                f"{self.name} has {count}; draw them from a larger store"
            )

    def require_grid(self, spec: Spec) -> None:
        """Refuse storms that a model reads on another grid, or with other scaling, than the sample."""
        if [each.model_dump() for each in spec.inputs] != [x.model_dump() for x in self._inputs]:
            raise HookechoError(
                f"the storms of {self.name} were read on another grid, or for another model; "
                "draw changes from a store on the grid of the storms to optimise"
            )

    def ranked(self, scores: Tensor, mark: int) -> np.ndarray:
        """Return the rows of the sample in order of their likeness to one storm.

        `scores` are the z-scores of its gridded fields, and `mark` is its `scan_marks`. The scans
        of its own track are left out.
        """
        others = np.flatnonzero(self._readable & (self._marks != mark))
        self._require(len(others))
        distance = (self._coarse - _coarse(scores[None])).square_().sum(dim=1).numpy()
        return others[np.argsort(distance[others], kind="stable")]

    def ensemble(self, ranked: np.ndarray) -> list[Spread]:
        """Return, for each input, how the first 200 of these rows differ.

        At least 50 have each outcome, where the sample has them. The storms that are most like a
        shower are all showers, and no blend of them would show what sets a tornadic storm apart.
        """
        labels = self._labels[ranked]
        of_each = [ranked[labels == label][:_OF_EACH_OUTCOME] for label in (NONTORNADIC, TORNADIC)]
        rows = pd.unique(np.concatenate([*of_each, ranked]))[:_NEIGHBOURS]
        has_input = [np.ones(len(rows), bool), self._has_sounding[rows]]
        pairs = zip(self._scores, has_input, strict=False)
        return [_spread(scores[rows].float(), known) for scores, known in pairs]
