"""The neurons that best tell storms with the event from others, and the storms that excite them."""

import tempfile
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import xarray as xr

from hookecho.core.dataset.cases import first_of_each_track
from hookecho.core.dataset.schema import (
    NONTORNADIC,
    TORNADIC,
    is_optimised,
    labels_of,
    track_numbers,
)
from hookecho.core.explain.composites import composite
from hookecho.core.model.inputs import Batch, model_window, read_batch
from hookecho.core.model.model import Model
from hookecho.core.model.withholding import over_judged, why_unobserved
from hookecho.core.support.blocks import Progress, silent, spans
from hookecho.core.support.errors import HookechoError
from hookecho.core.support.threads import in_threads

MOST_BYTES = 16e9
_MOST_BYTES_IN_MEMORY = 400e6
_VALUES_AT_ONCE = 8_000_000


def _require_ranking(count: int, threshold: float, top: int = 1) -> None:
    if min(count, top) < 1:
        raise HookechoError("a ranking needs a count of at least one neuron, and of one storm")
    if not 0 <= threshold <= 1:
        raise HookechoError(f"threshold is a correlation from 0 to 1, not {threshold}")


@dataclass(frozen=True, eq=False)
class Activations:
    """A layer's `values` as (storm, neuron), with NaN for a storm that the model can't read."""

    model: Model
    storms: xr.Dataset
    layer: str
    values: np.ndarray

    @property
    def nbytes(self) -> int:
        """The memory that the values take. It is 0 if they are in a temporary file."""
        return 0 if isinstance(self.values, np.memmap) else self.values.nbytes

    @cached_property
    def readable(self) -> np.ndarray:
        """Whether each storm was observed well enough for a forecast."""
        return np.isfinite(self.values[:, 0])

    @cached_property
    def auc(self) -> np.ndarray:
        """Each neuron's AUC against the label; NaN for one that never varies."""
        label = labels_of(self.storms)
        classes = [np.flatnonzero(self.readable & (label == k)) for k in (TORNADIC, NONTORNADIC)]
        if not self.readable.any():
            raise HookechoError(why_unobserved(self.model, self.storms))
        if not all(map(len, classes)):
            raise HookechoError(
                "neurons are ranked against outcomes, so the store needs well observed storms of "
                f"both label 1 ({self.model.spec.output.event}) and label 0"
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
        """Return the z-scores of some neurons, over the readable storms."""
        columns = self.values[:, neurons][self.readable].astype(float)
        return (columns - columns.mean(axis=0)) / columns.std(axis=0)

    def distinct(self, order: np.ndarray, count: int, threshold: float) -> list[int]:
        """Walk down `order`, and return each neuron that correlates weakly with all those kept."""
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
        """Return the rows that excite a neuron most, one scan a track."""
        ranked = np.argsort(-self.values[:, neuron], kind="stable")[: self.readable.sum()]
        return first_of_each_track(self.storms, ranked)[:count]

    def similar(self, storm: xr.Dataset, count: int = 10) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows of other tracks that are most like one storm here, and their cosines.

        Activations are taken about their mean over the store.
        """
        storm = model_window(self.model.spec, storm)
        inputs = read_batch(self.model.spec, storm, slice(1)).tensors
        blocks = list(spans(len(self.values), max(1, _VALUES_AT_ONCE // self.values.shape[1])))
        mean = sum(np.nansum(self.values[rows], axis=0) for rows in blocks) / self.readable.sum()
        own = self.model.probe(self.layer)(inputs)[0] - mean
        cosine = np.empty(len(self.values))
        for rows in blocks:
            others = self.values[rows] - mean
            lengths = np.linalg.norm(others, axis=1) * np.linalg.norm(own)
            cosine[rows] = others @ own / np.maximum(lengths, 1e-30)
        tracks = track_numbers(self.storms)
        same = self.storms["storm"].isin(storm["storm"].values).values
        track = storm["track"].values[0] if "track" in storm else ""
        if track and "track" in self.storms:
            same = same | (self.storms["track"].values == track)
        ranked = np.argsort(-cosine, kind="stable")[: self.readable.sum()]
        of_other_tracks = ranked[~np.isin(tracks[ranked], tracks[same])]
        nearest = first_of_each_track(self.storms, of_other_tracks)[:count]
        return nearest, cosine[nearest]

    def ranking(self, count: int = 5, threshold: float = 0.5, top: int = 30) -> xr.Dataset:
        """Return what `rank_neurons` does, with composites of each neuron's `top` storms."""
        _require_ranking(count, threshold, top)
        order = np.argsort(-self.auc, kind="stable")[: np.isfinite(self.auc).sum()]
        for_event = self.distinct(order[self.auc[order] > 0.5], count, threshold)
        neurons = for_event + self.distinct(order[self.auc[order] < 0.5][::-1], count, threshold)
        if not neurons:
            raise HookechoError(
                f"no neuron of {self.layer} varies with the outcome; choose another layer"
            )
        rows = np.array([self.top_storms(neuron, top) for neuron in neurons])
        radar = self.storms[self.model.spec.radar.names].drop_attrs(deep=False)
        radar.attrs["optimised"] = int(is_optimised(self.storms))
        means = in_threads(lambda each: composite(radar.isel(storm=each)), list(rows))
        composites = [mean.squeeze("storm", drop=True) for mean in means]
        scores = self.standardised(neurons)
        raw = self.values[:, neurons][self.readable]
        result = (
            xr.concat(composites, "neuron")
            .drop_attrs(deep=False)
            .assign(
                auc=("neuron", self.auc[neurons]),
                tornadic=("neuron", np.arange(len(neurons)) < len(for_event)),
                mean=("neuron", raw.mean(axis=0)),
                deviation=("neuron", raw.std(axis=0)),
                top_storms=(("neuron", "place"), self.storms["storm"].values[rows].astype(object)),
                correlation=(("neuron", "other"), scores.T @ scores / len(scores)),
            )
        )
        settings = {"layer": self.layer, "threshold": threshold, "storms": len(self.values)}
        settings["event"] = self.model.spec.output.event
        attrs = self.model.provenance(self.storms, "neurons") | settings
        return result.assign_coords(neuron=neurons, other=neurons).assign_attrs(attrs)


def activations(
    model: Model, storms: xr.Dataset, layer: str | None = None, progress: Progress = silent
) -> Activations:
    """Read every neuron of one layer for every storm, in one pass over the store.

    Parameters
    ----------
    model
        The model to look into.
    storms
        Storms that have the model's fields.
    layer
        One of `model.layers`. The default is the last convolutional block over the radar.
    progress
        Called with the storms done and the storms in all. It cancels by raising.

    Returns
    -------
    Activations
        Its `values` are (storm, neuron), and lie in a temporary file if they are large. It has each
        neuron's `auc` and `top_storms`, their `ranking`, and the storms `similar` to a given one.

    Raises
    ------
    HookechoError
        If there is no such layer, or the values would take over 16 GB.
    """
    spec = model.spec
    layer = layer or model.default_layer
    window = model_window(spec, storms)
    probe = model.probe(layer)
    shape = (window.sizes["storm"], probe([x[None] for x in model.blank_inputs()]).shape[1])
    size = 4 * shape[0] * shape[1]
    if size > MOST_BYTES:
        raise HookechoError(
            f"{layer} over these storms would take {size / 1e9:.0f} GB, and the limit is "
            f"{MOST_BYTES / 1e9:.0f}; choose a deeper layer or fewer storms"
        )
    values = np.empty(shape, np.float32)
    if size > _MOST_BYTES_IN_MEMORY:
        with tempfile.TemporaryFile() as file:
            values = np.memmap(file, np.float32, "w+", shape=shape)

    def work(rows: slice, batch: Batch) -> None:
        values[rows] = np.where(batch.readable[:, None], probe(batch.tensors), np.nan)

    over_judged(model, window, work, progress)
    return Activations(model, window, layer, values)


def rank_neurons(
    model: Model,
    storms: xr.Dataset,
    layer: str | None = None,
    count: int = 5,
    threshold: float = 0.5,
    progress: Progress = silent,
) -> xr.Dataset:
    """Find the neurons that best tell storms with the event from those without it.

    Neurons are ranked by the AUC of their activation against the label. Going down the ranking,
    and then up from its foot, a neuron is kept if it correlates weakly with each one kept before.

    Parameters
    ----------
    model
        The model to look into.
    storms
        Labelled storms, some with the event and some without.
    layer
        One of `model.layers`. The default is the last convolutional block over the radar.
    count
        The number of neurons to keep of each kind.
    threshold
        The absolute correlation, from 0 to 1, at which a neuron repeats one that was kept.
    progress
        Called with the storms done and the storms in all. It cancels by raising.

    Returns
    -------
    xarray.Dataset
        Over `neuron`: its `auc`; `tornadic`, which is true if it fires for the model's event; the
        `mean` and `deviation` of its activation; its `correlation` with the others; the ids of its
        30 `top_storms`; and their composite of each gridded field.

    Raises
    ------
    HookechoError
        If there is no such layer, the store lacks one of the outcomes, or no neuron varies with it.

    References
    ----------
    .. [1] McGovern, Lagerquist and Gagne (2020), figure 3.
    """
    _require_ranking(count, threshold)
    return activations(model, storms, layer, progress).ranking(count, threshold)
