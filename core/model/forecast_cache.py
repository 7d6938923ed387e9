"""Forecasts for a whole store, kept on disk so that they are computed once and survive a kill."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import platformdirs
import xarray as xr
from dask.base import tokenize

from hookecho.core.dataset.schema import TORNADIC, is_optimised, labels_of
from hookecho.core.model.heights import coverage_names
from hookecho.core.model.inputs import model_window
from hookecho.core.model.model import Model
from hookecho.core.model.predict import as_forecasts, forecast_columns
from hookecho.core.support.blocks import Progress, longest_chunk, silent, spans
from hookecho.core.support.files import writing
from hookecho.core.support.fingerprint import fingerprint
from hookecho.core.support.spread import spread

CACHE_VERSION = 3
"""Raise this whenever the same model and values would give other forecasts."""
_BLOCK = 256
_FILES_KEPT = 40


def cache_folder() -> Path:
    """Return the folder of forecasts in the user's cache, or in HOOKECHO_CACHE_DIR if that is set."""
    root = os.environ.get("HOOKECHO_CACHE_DIR") or platformdirs.user_cache_path("hookecho")
    return Path(root, "scores")


def _columns(model: Model) -> list[str]:
    by_height = coverage_names(model.spec.radar)
    return ["probability", "sounding_used", "observed", "worst_field", *by_height]


def _open_table(model: Model, window: xr.Dataset, on_disk: bool) -> np.ndarray:
    """Return a row for each of `_columns`, and a last that is 1 where a storm is done.

    For storms that came from disk, the table is mapped from a file in the cache.
    """
    blank = np.full((len(_columns(model)) + 1, window.sizes["storm"]), np.nan)
    if not on_disk:
        return blank
    training = (model.spec.sounding_optional, model.spec.trained_on_gaps)
    reading = (*training, is_optimised(window), window.attrs.get("frame"))
    key = tokenize(CACHE_VERSION, model.cache_key, reading, fingerprint(window))
    path = cache_folder() / f"{key}.npy"
    with suppress(OSError, ValueError, EOFError):  # A cache that can't be used costs only time.
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            for old in sorted(path.parent.glob("*.npy"), key=os.path.getmtime)[:-_FILES_KEPT]:
                old.unlink()
            with writing(path, overwrite=True) as draft:
                np.save(draft, blank)
        table = np.load(path, mmap_mode="r+")
        if table.shape == blank.shape:
            return table
    return blank


def _forecast(shared: tuple[Model, xr.Dataset], rows: np.ndarray) -> np.ndarray:
    model, window = shared
    columns = forecast_columns(model, window.isel(storm=rows))
    return np.array([columns[name] for name in _columns(model)])


class Scores:
    """A model's forecasts for a store, as far as they have got.

    Storms with the event come first, unless that would mean reading long chunks twice.
    """

    def __init__(self, model: Model, storms: xr.Dataset) -> None:
        self.model = model
        self.storms = model_window(model.spec, storms)
        self._table = _open_table(model, self.storms, "stamp" in storms.encoding)
        self.probability: np.ndarray = np.asarray(self._table[0])
        early = (labels_of(self.storms) == TORNADIC) | (longest_chunk(self.storms) > 0)
        # The blocks depend on nothing but the store, so results are the same however it is scored.
        kinds = (np.flatnonzero(early), np.flatnonzero(~early))
        self._blocks = [rows[span] for rows in kinds for span in spans(len(rows), _BLOCK)]

    @property
    def waiting(self) -> list[np.ndarray]:
        """The rows of each block that is still to be scored."""
        return [rows for rows in self._blocks if np.isnan(self._table[-1, rows]).any()]

    @property
    def done(self) -> int:
        """The number of storms that have been scored."""
        return int(np.isfinite(self._table[-1]).sum())

    def record(self, rows: np.ndarray, values: np.ndarray) -> None:
        """Keep `_columns` for some rows, or just the probabilities of wholly observed storms."""
        if np.ndim(values) == 1:
            has_sounding = self.model.spec.sounding is not None
            whole = [1.0] * len(coverage_names(self.model.spec.radar))
            values = np.array(np.broadcast_arrays(values, has_sounding, 1.0, -1, *whole))
        self._table[:-1, rows] = values
        # The flag is written last, so that a kill can't leave a half-written block as done.
        self._table[-1, rows] = 1

    def compute(self, rows: np.ndarray) -> None:
        """Score one block in this process."""
        self.record(rows, _forecast((self.model, self.storms), rows))

    def fill(self, scheduler: str | None = None) -> Iterator[int]:
        """Score what is left, here or on a Dask cluster, yielding the number done after each block."""
        waiting = self.waiting
        with spread(_forecast, (self.model, self.storms), waiting, scheduler) as result:
            for k, rows in enumerate(waiting):
                self.record(rows, result(k))
                yield self.done

    def result(self) -> xr.DataArray:
        """Return the forecasts as `predict` does."""
        columns = dict(zip(_columns(self.model), np.array(self._table[:-1]), strict=True))
        return as_forecasts(self.model, self.storms, columns)


def score(
    model: Model, storms: xr.Dataset, scheduler: str | None = None, progress: Progress = silent
) -> xr.DataArray:
    """Forecast as `predict` does, but keep the forecasts for a store on disk.

    An interrupted call resumes, and a repeated one is immediate. The forecasts are made again once
    the store, any value of the dataset, the model or the code of a wrapped network has changed.

    Parameters
    ----------
    model : Model
        A model from `load_model`, `wrap` or `train`.
    storms : xarray.Dataset
        Storms. Only those from `hookecho.data.open_storms` are cached.
    scheduler : str, optional
        The address of a Dask cluster to do the work.
    progress : callable
        Called with the number of storms done and the number in all. It cancels by raising.

    Returns
    -------
    xarray.DataArray
        The same as `predict` returns.

    Raises
    ------
    HookechoError
        For the same causes as `predict`, or if the cluster can't be reached.
    """
    scores = Scores(model, storms)
    for done in scores.fill(scheduler):
        progress(done, len(scores.probability))
    return scores.result()
