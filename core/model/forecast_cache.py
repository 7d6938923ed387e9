"""Forecasts for a whole store, kept on disk so that they are computed once and survive a kill."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import platformdirs
import xarray as xr
from dask.base import tokenize

from hookecho.core.dataset.schema import TORNADIC
from hookecho.core.model.inputs import model_window
from hookecho.core.model.model import Model
from hookecho.core.model.predict import as_forecasts, predict
from hookecho.core.support.blocks import Progress, silent, spans
from hookecho.core.support.files import writing
from hookecho.core.support.fingerprint import fingerprint

CACHE_VERSION = 1
_COLUMNS = ("probability", "sounding_used", "observed")
_BLOCK, _KEPT = 256, 40


def cache_folder() -> Path:
    """The user's cache, unless HOOKECHO_CACHE_DIR names another folder."""
    return (
        Path(os.environ.get("HOOKECHO_CACHE_DIR") or platformdirs.user_cache_path("hookecho"))
        / "scores"
    )


def _table(model: Model, storms: xr.Dataset) -> np.ndarray:
    """`_COLUMNS` and a last row of flags for "done". For a store on disk, it is mapped from a file."""
    blank = np.full((len(_COLUMNS) + 1, storms.sizes["storm"]), np.nan)
    if "stamp" not in storms.encoding:
        return blank
    key = tokenize(CACHE_VERSION, model.hash, model.spec.sounding_optional, fingerprint(storms))
    path = cache_folder() / f"{key}.npy"
    with suppress(OSError, ValueError):  # a cache that can't be used costs only time
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            for old in sorted(path.parent.glob("*.npy"), key=os.path.getmtime)[:-_KEPT]:
                old.unlink()
            with writing(path, overwrite=True) as draft:
                np.save(draft, blank)
        return np.load(path, mmap_mode="r+")
    return blank


def _forecast(shared: tuple[Model, xr.Dataset], rows: np.ndarray) -> np.ndarray:
    model, storms = shared
    found = predict(model, storms.isel(storm=rows))
    return np.array([found.values, *(found[name].values for name in _COLUMNS[1:])])


class Scores:
    """A model's forecasts for a store, as far as they have got. Tornadic storms come first."""

    def __init__(self, model: Model, storms: xr.Dataset) -> None:
        self.model, self.storms = model, model_window(model.spec, storms)
        self._table = _table(model, storms)
        self.probability: np.ndarray = np.asarray(self._table[0])
        tornadic = (
            storms["label"].values == TORNADIC
            if "label" in storms
            else np.zeros(len(self.probability), bool)
        )
        # The blocks depend on nothing but the store, so results are the same however it is scored.
        kinds = np.flatnonzero(tornadic), np.flatnonzero(~tornadic)
        self._blocks = [rows[span] for rows in kinds for span in spans(len(rows), _BLOCK)]

    @property
    def waiting(self) -> list[np.ndarray]:
        return [rows for rows in self._blocks if np.isnan(self._table[-1, rows]).any()]

    @property
    def done(self) -> int:
        return int(np.isfinite(self._table[-1]).sum())

    def record(self, rows: np.ndarray, values: np.ndarray) -> None:
        self._table[:-1, rows] = values
        self._table[-1, rows] = 1  # last, so that a kill can't leave a half-written block as done

    def compute(self, rows: np.ndarray) -> None:
        self.record(rows, _forecast((self.model, self.storms), rows))

    def fill(self, scheduler: str | None = None) -> Iterator[int]:
        """Score what is left, here or on a Dask cluster, yielding the number done after each block."""
        from hookecho.core.support.spread import spread

        waiting = self.waiting
        with spread(_forecast, (self.model, self.storms), waiting, scheduler) as result:
            for k, rows in enumerate(waiting):
                self.record(rows, result(k))
                yield self.done

    def result(self) -> xr.DataArray:
        columns = dict(zip(_COLUMNS, np.array(self._table), strict=False))
        columns["sounding_used"] = columns["sounding_used"] == 1
        return as_forecasts(self.model, self.storms, columns)


def score(
    model: Model, storms: xr.Dataset, scheduler: str | None = None, progress: Progress = silent
) -> xr.DataArray:
    """`predict`, but resumable and cached for a store on disk, until it or the model changes."""
    scores = Scores(model, storms)
    for done in scores.fill(scheduler):
        progress(done, len(scores.probability))
    return scores.result()
