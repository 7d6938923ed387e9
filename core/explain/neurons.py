"""The neurons that best tell tornadic storms from others, and the storms that excite them."""

import tempfile
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import xarray as xr

from hookecho.core.dataset.cases import first_of_each_track
from hookecho.core.dataset.schema import NONTORNADIC, TORNADIC, track_numbers
from hookecho.core.explain.composites import composite
from hookecho.core.model.inputs import Batch, model_window, over_batches, read_batch
from hookecho.core.model.model import Model
from hookecho.core.support.blocks import Progress, silent, spans
from hookecho.core.support.errors import HookechoError
from hookecho.core.support.threads import in_threads

_IN_MEMORY, MOST_BYTES = 400e6, 16e9
_VALUES_AT_ONCE = 8_000_000


@dataclass(frozen=True, eq=False)
class Activations:
    """A layer's `values` as (storm, neuron), with NaN for a storm that the model can't read."""

    model: Model
    storms: xr.Dataset
    layer: str
    values: np.ndarray

    @property
    def nbytes(self) -> int:
        return 0 if isinstance(self.values, np.memmap) else self.values.nbytes

    @cached_property
    def readable(self) -> np.ndarray:
        return np.isfinite(self.values[:, 0])

    @cached_property
    def auc(self) -> np.ndarray:
        """Each neuron's AUC against the label; NaN for one that never varies."""
        label = self.storms["label"].values
        classes = [np.flatnonzero(self.readable & (label == k)) for k in (TORNADIC, NONTORNADIC)]
        if not all(map(len, classes)):
            raise HookechoError(
                "neurons are ranked against outcomes, so the store needs both tornadic and "
                "non-tornadic storms"
            )
        auc = np.full(self.values.shape[1], np.nan)
        for span in spans(len(auc), max(1, _VALUES_AT_ONCE // len(label))):
            events, others = (
                np.sort(np.ascontiguousarray(self.values[rows, span].T)) for rows in classes
            )
            for neuron, (high, low) in enumerate(zip(events, others, strict=True), span.start):
                if min(high[0], low[0]) < max(high[-1], low[-1]):
                    beaten = low.searchsorted(high).sum() + low.searchsorted(high, "right").sum()
                    auc[neuron] = beaten / (2 * len(high) * len(low))
        return auc

    def standardised(self, neurons: np.ndarray | list[int]) -> np.ndarray:
        """Z-scores of some neurons, over the readable storms."""
        columns = self.values[:, neurons][self.readable].astype(float)
        return (columns - columns.mean(axis=0)) / columns.std(axis=0)

    def distinct(self, order: np.ndarray, count: int, threshold: float) -> list[int]:
        """Walking down `order`, each neuron whose correlation with all those kept is weak."""
        kept: list[int] = []
        columns: list[np.ndarray] = []
        for span in spans(len(order), 32):
            for neuron, column in zip(order[span], self.standardised(order[span]).T, strict=True):
                if all(abs(column @ other) < threshold * len(column) for other in columns):
                    kept.append(int(neuron))
                    columns.append(column)
                if len(kept) == count:
                    return kept
        return kept

    def top_storms(self, neuron: int, count: int = 30) -> np.ndarray:
        """The rows that excite a neuron most, one scan a track."""
        ranked = np.argsort(-self.values[:, neuron], kind="stable")[: self.readable.sum()]
        return first_of_each_track(self.storms, ranked)[:count]

    def similar(self, storm: xr.Dataset, count: int = 10) -> tuple[np.ndarray, np.ndarray]:
        """The rows of other tracks most like one storm in this layer, and their cosine similarity.

        Activations are taken about their mean over the store.
        """
        spec, probe = self.model.spec, self.model.probe(self.layer)
        blocks = list(spans(len(self.values), max(1, _VALUES_AT_ONCE // self.values.shape[1])))
        mean = sum(np.nansum(self.values[rows], axis=0) for rows in blocks) / self.readable.sum()
        own = probe(read_batch(spec, model_window(spec, storm), slice(1)).tensors)[0] - mean
        cosine = np.empty(len(self.values))
        for rows in blocks:
            others = self.values[rows] - mean
            lengths = np.linalg.norm(others, axis=1) * np.linalg.norm(own)
            cosine[rows] = others @ own / np.maximum(lengths, 1e-30)
        tracks = track_numbers(self.storms)
        same = self.storms["storm"].isin(storm["storm"].values).values
        if "track" in storm and (name := storm["track"].values.ravel()[0]):
            same = same | (self.storms["track"].values == name)
        ranked = np.argsort(-cosine, kind="stable")[: self.readable.sum()]
        nearest = first_of_each_track(self.storms, ranked[~np.isin(tracks[ranked], tracks[same])])[
            :count
        ]
        return nearest, cosine[nearest]

    def ranking(self, count: int = 5, threshold: float = 0.5, top: int = 30) -> xr.Dataset:
        """The best weakly correlated neurons of each kind, each with its top storms' composite."""
        order = np.argsort(-self.auc, kind="stable")[: np.isfinite(self.auc).sum()]
        tornadic = self.distinct(order[self.auc[order] > 0.5], count, threshold)
        neurons = tornadic + self.distinct(order[self.auc[order] < 0.5][::-1], count, threshold)
        if not neurons:
            raise HookechoError(
                f"no neuron of {self.layer} varies with the outcome; choose another layer"
            )
        rows = np.array([self.top_storms(neuron, top) for neuron in neurons])
        radar = self.storms[self.model.spec.radar.names].drop_attrs(deep=False)
        means = in_threads(lambda each: composite(radar.isel(storm=each)), list(rows))
        composites = [mean.squeeze("storm", drop=True) for mean in means]
        scores, raw = self.standardised(neurons), self.values[:, neurons][self.readable]
        result = xr.concat(composites, "neuron").assign(
            auc=("neuron", self.auc[neurons]),
            tornadic=("neuron", np.arange(len(neurons)) < len(tornadic)),
            mean=("neuron", raw.mean(axis=0)),
            deviation=("neuron", raw.std(axis=0)),
            top_storms=(("neuron", "place"), self.storms["storm"].values[rows].astype(object)),
            correlation=(("neuron", "other"), scores.T @ scores / len(scores)),
        )
        settings = {"layer": self.layer, "threshold": threshold, "storms": len(self.values)}
        attrs = self.model.provenance(self.storms, "neurons") | settings
        return result.assign_coords(neuron=neurons, other=neurons).assign_attrs(attrs)


def activations(
    model: Model, storms: xr.Dataset, layer: str | None = None, progress: Progress = silent
) -> Activations:
    """One pass over the store. A large result goes to a temporary file."""
    spec, layer = model.spec, layer or model.default_layer
    window, probe = model_window(spec, storms), model.probe(layer)
    shape = (window.sizes["storm"], probe([x[None] for x in model.blank_inputs()]).shape[1])
    if (size := 4 * shape[0] * shape[1]) > MOST_BYTES:
        raise HookechoError(
            f"{layer} over these storms would take {size / 1e9:.0f} GB, and the limit is "
            f"{MOST_BYTES / 1e9:.0f}; choose a deeper layer or fewer storms"
        )
    values = np.empty(shape, np.float32)
    if size > _IN_MEMORY:
        with tempfile.TemporaryFile() as file:
            values = np.memmap(file, np.float32, "w+", shape=shape)

    def work(rows: slice, batch: Batch) -> None:
        values[rows] = np.where(batch.readable[:, None], probe(batch.tensors), np.nan)

    over_batches(spec, window, work, progress)
    return Activations(model, window, layer, values)


def rank_neurons(
    model: Model,
    storms: xr.Dataset,
    layer: str | None = None,
    count: int = 5,
    threshold: float = 0.5,
    progress: Progress = silent,
) -> xr.Dataset:
    """The paper's figure 3. The default layer is the last convolutional block over the radar."""
    return activations(model, storms, layer, progress).ranking(count, threshold)
