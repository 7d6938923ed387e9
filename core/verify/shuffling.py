"""A sample of storms in memory, and a model's logits when some of its predictors are shuffled."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
import xarray as xr
from torch import Tensor, nn

from hookecho.core.dataset.schema import TORNADIC, labels_of
from hookecho.core.model.engine import Autograd, Calibrated
from hookecho.core.model.fast.engines import FastEngine
from hookecho.core.model.inputs import Batch, model_window, read_batch
from hookecho.core.model.model import Model
from hookecho.core.model.native import NativeModel
from hookecho.core.model.spec import Spec
from hookecho.core.model.withholding import over_judged, why_unobserved
from hookecho.core.support.blocks import spans
from hookecho.core.support.errors import HookechoError
from hookecho.core.support.threads import in_threads
from hookecho.core.verify.skill import require_both_outcomes


class Group(NamedTuple):
    """Values that are shuffled together."""

    name: str
    title: str
    source: int
    """The position of their input among the model's."""
    place: tuple[int | slice, ...]
    """Their index in one storm's tensor."""


def _groups(spec: Spec, by: str, has_sounding: bool) -> list[Group]:
    if by == "field":
        return [
            Group(name, record.title, source, (k,))
            for source, each in enumerate(spec.inputs[: 1 + has_sounding])
            for k, (name, record) in enumerate(each.records.items())
        ]
    vertical = str(spec.radar.vertical)
    groups = []
    for k, height in enumerate(spec.radar.axes[vertical]):
        title = f"{height / 1000:g} km" if vertical == "height" else f"{height:g}°"
        groups.append(Group(title, title, 0, (slice(None), k)))
    return groups


def _donors(labels: np.ndarray, base_rate: float, rng: np.random.Generator) -> np.ndarray:
    """Return the storm that each one takes its values from, with the event at its base rate.

    In a sample that has that rate already, this is a permutation.
    """
    had_event = labels == TORNADIC
    events = round(base_rate * len(labels)) if 0 < had_event.mean() < 1 else had_event.sum()
    parts = [
        np.resize(rng.permutation(np.flatnonzero(members)), wanted)
        for members, wanted in ((had_event, events), (~had_event, len(labels) - events))
    ]
    return rng.permutation(np.concatenate(parts))


def _read(model: Model, storms: xr.Dataset) -> tuple[list[Tensor], np.ndarray, np.ndarray]:
    """Return the storms' tensors, whether each gets a forecast, and whether it has a sounding."""
    window = model_window(model.spec, storms)
    count = window.sizes["storm"]
    first = read_batch(model.spec, window, slice(0, 1))
    # The engine is fastest when the field varies fastest.
    tensors = [torch.empty(count, *x.shape[2:], x.shape[1]).movedim(-1, 1) for x in first.tensors]
    readable = np.empty(count, bool)
    has_sounding = np.empty(count, bool)

    def keep(rows: slice, batch: Batch) -> None:
        for kept, tensor in zip(tensors, batch.tensors, strict=True):
            kept[rows] = tensor
        readable[rows] = batch.readable
        has_sounding[rows] = batch.has_sounding

    over_judged(model, window, keep)
    return tensors, readable, has_sounding


class Shuffler:
    """Each group has its own shuffle, which stays the same from one call to the next.

    Attributes
    ----------
    storms : xarray.Dataset
        Those of the sample that get a forecast.
    groups : list of Group
        The predictors.
    """

    def __init__(
        self, model: Model, sample: xr.Dataset, by: str, base_rate: float, seed: int
    ) -> None:
        self.model = model
        tensors, readable, has_sounding = _read(model, sample)
        if not readable.any():
            raise HookechoError(why_unobserved(model, sample))
        self.storms = sample.isel(storm=readable)
        self.has_sounding = has_sounding[readable]
        self.tensors = tensors if readable.all() else [x[readable] for x in tensors]
        labels = labels_of(self.storms)
        require_both_outcomes(labels)
        self.groups = _groups(model.spec, by, bool(self.has_sounding.any()))
        self.donors = np.tile(np.arange(len(labels)), (len(self.groups), 1))
        rng = np.random.default_rng(seed)
        for group, donors in zip(self.groups, self.donors, strict=True):
            # A storm without a sounding neither gives nor takes part of one.
            members = np.flatnonzero(self.has_sounding | (group.source == 0))
            donors[members] = members[_donors(labels[members], base_rate, rng)]

        self._branches: list[FastEngine] = []
        if isinstance(model, NativeModel):
            network = model.network()
            self._branches = [FastEngine(nn.Sequential(x, nn.Flatten())) for x in network.branches]
            output = model.spec.output
            self._head = Autograd(Calibrated(network.head, output.slope, output.intercept))
        self._features = lru_cache(len(self.groups) + 2)(self._branch_features)

    def shuffled(self, source: int, groups: Sequence[int], rows: slice) -> Tensor:
        """Return one of some storms' tensors, with the groups at these positions shuffled."""
        whole = self.tensors[source]
        spec = self.model.spec
        is_gaps = spec.missing is not None and source == len(spec.inputs)
        owner = 0 if is_gaps else source  # The marks of missing values go with those values.
        own = [k for k in groups if self.groups[k].source == owner]
        part = whole[rows].clone() if own else whole[rows]
        for k in own:
            place = slice(None), *self.groups[k].place
            part[place] = whole[place][torch.from_numpy(self.donors[k, rows])]
        return part

    def _run(self, engine: FastEngine, sources: Sequence[int], groups: Sequence[int]) -> Tensor:
        def run(rows: slice) -> Tensor:
            return engine.logit([self.shuffled(source, groups, rows) for source in sources])

        block = engine.block([self.tensors[source] for source in sources])
        return torch.cat(list(in_threads(run, list(spans(len(self.tensors[0]), block)))))

    def _branch_features(self, source: int, groups: frozenset[int]) -> Tensor:
        return self._run(self._branches[source], [source], list(groups))

    def logit(self, groups: Sequence[int]) -> np.ndarray:
        """Return each storm's logit, with the groups at these positions shuffled.

        In the paper's network the sounding and the gridded fields go through separate branches. So
        a branch is run only for a set of its own groups that it hasn't lately seen.
        """
        sources = range(len(self.tensors))
        if not self._branches:
            return self._run(self.model.engine, sources, groups).numpy()
        features = [
            self._features(source, frozenset(k for k in groups if self.groups[k].source == source))
            for source in sources
        ]
        return self._head.logit([torch.cat(features, dim=1)]).flatten().numpy()
