"""A store under a model: its forecasts, its case sets, and its storms one at a time."""

import hashlib
import threading
import uuid
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from cachetools import Cache, LRUCache, TTLCache, cached
from cachetools.keys import hashkey

from hookecho import core
from hookecho.core.dataset.fields import grid_axes
from hookecho.core.dataset.schema import is_simulated, track_numbers
from hookecho.core.dataset.values import clean_storms
from hookecho.core.model.forecast_cache import Scores
from hookecho.core.model.heights import missing_heights
from hookecho.core.model.inputs import model_window
from hookecho.core.weather.profile import mirror, without_sounding
from hookecho.dashboard.runtime.scheduler import Job, Scheduler, Update, Urgency, size_of
from hookecho.dashboard.scenes.grid import Grid
from hookecho.data.events.kept import Kept
from hookecho.data.reviews import Subject

_BLOCKS_AT_FIRST = 2
"""Enough to open on a best hit, since the storms that had the event are scored first."""
_SHARED_SECONDS = 5.0


@dataclass(frozen=True, eq=False)
class Environment:
    """A sounding that takes the place of the storms' own. With no profile, radar is used alone."""

    profile: xr.Dataset | None


RADAR_ONLY = Environment(None)


class Aim(NamedTuple):
    """A neuron to explain in place of the forecast."""

    layer: str
    neuron: int
    mean: float
    deviation: float


class Coverage(NamedTuple):
    """The observed share at each height, by the height's name, and the words for what is missing."""

    shares: dict[str, float]
    missing: str


class Case(NamedTuple):
    """One scan in memory, with what a model makes of it."""

    storm: xr.Dataset
    profile: xr.Dataset | None = None
    """The profile that was given for it, if one was."""
    explanation: xr.Dataset | None = None
    remark: str = ""
    """Why there is no forecast, or why it does without the sounding given."""
    coverage: Coverage | None = None
    """What was observed at each height, unless all of it was."""

    @property
    def probability(self) -> float:
        """The forecast, or NaN if there is none."""
        found = self.explanation
        return np.nan if found is None else float(found.variables["probability"].values[0])


def _profile_key(profile: xr.Dataset) -> bytes:
    return hashlib.sha1(b"".join(v.values.tobytes() for v in profile.variables.values())).digest()


def _remembering(function: Callable, size: float, key: Callable = hashkey) -> Callable:
    """Work each answer out once for all the tabs that ask, as they do behind a presenter."""
    answers: LRUCache = LRUCache(size, lambda answer: size_of(answer) + 10_000)
    return cached(answers, key, condition=threading.Condition())(function)


def _sharing(answers: Cache) -> Callable[[Hashable, Callable[[], Any]], Any]:
    """Return a function of a key and of how to work out its answer, which only the first caller does."""
    remembering = cached(answers, lambda key, _: key, condition=threading.Condition())
    return remembering(lambda key, work_out: work_out())


class Workspace:
    """A store under a model, shared by every tab that has both open.

    Parameters
    ----------
    storms, model, scheduler
        The store, in the environment `profile` if there is one; the model; and the scheduler that
        fills in the forecasts in the background.
    profile
        The sounding that the server was started with.
    forecasts
        The model's probabilities for these storms, if they are known already.
    reports
        Tornado reports, for the map.
    kept, remark
        The store's radar pictures, and what to say of it while it is being imported.

    Attributes
    ----------
    storms : xarray.Dataset
        The store, cut to the model's horizontal window.
    table : pandas.DataFrame
        What is known of each scan. `columns` has it as arrays, which are quicker to index.
    probability : numpy.ndarray
        The forecasts so far, of which there are `scored`. `failure` says why any is missing.
    has_explained : bool
        Whether any storm has been explained yet, so that the next will be quick.
    once, lately : callable
        Each takes a key and a function. `once` keeps small results that several heavy jobs need.
        `lately` keeps a view for the few seconds in which a presenter's followers ask for it.
    """

    def __init__(
        self,
        storms: xr.Dataset,
        model: core.Model,
        scheduler: Scheduler,
        profile: xr.Dataset | None = None,
        forecasts: np.ndarray | None = None,
        reports: pd.DataFrame | None = None,
        kept: Kept | None = None,
        remark: str = "",
    ) -> None:
        window = model_window(model.spec, storms)
        plane = grid_axes(storms)[-2:]
        cuts = {axis: window[axis] for axis in plane if not window[axis].equals(storms[axis])}
        self.storms = storms.sel(cuts, method="nearest") if cuts else storms
        self.model = model
        self.profile = profile
        self.reports = reports
        self.kept = kept or Kept({})
        self.remark = remark
        self.key = uuid.uuid4()
        self.grid = Grid(self.storms, model.spec.radar.records)
        self.size = storms.sizes["storm"]
        self._tracks = track_numbers(storms)
        details = [name for name, variable in storms.items() if variable.dims == ("storm",)]
        self.table: pd.DataFrame = storms[details].to_dataframe().reset_index()
        if "mode" in self.table:
            self.table["mode"] = self.table["mode"].astype("category")
        self.columns = {str(name): column.to_numpy() for name, column in self.table.items()}

        self.has_explained = False
        self.aimed = lru_cache(16)(self._aimed)
        self.scan = _remembering(self._scan, 10e6)
        self.case = _remembering(self._case, 50e6)
        self.find_indices = _remembering(self._find_indices, 5e6, key=_profile_key)
        self.once = _sharing(LRUCache(16))
        self.lately = _sharing(TTLCache(4, _SHARED_SECONDS))
        self._ordered: dict[str, tuple[int, np.ndarray]] = {}

        self._scheduler = scheduler
        self._scores = Scores(model, storms)
        if forecasts is not None:
            self._scores.record(np.arange(self.size), forecasts)
        self.probability = self._scores.probability
        self.failure = ""
        self.scored = self._scores.done
        self._unscored = self._scores.waiting
        for _ in self._unscored[:_BLOCKS_AT_FIRST]:
            self._score_block()
        self._score_on(Update())

    @property
    def scoring(self) -> bool:
        """Whether forecasts are still being filled in."""
        return bool(self._unscored)

    def _score_on(self, update: Update) -> None:
        """Ask for the next block, so that other heavy work takes turns with scoring."""
        if update.error:
            self.failure = f"Scoring stopped. {update.error}"
            self._unscored = []
        if self._unscored:
            job = Job(lambda job: self._score_block(), Urgency.HEAVY)
            self._scheduler.submit(job, self._score_on, None)

    def _score_block(self) -> None:
        rows = self._unscored[0]
        try:
            self._scores.compute(rows)
        except core.HookechoError as error:
            self.probability[rows] = self.forecast(rows)
            self.failure = self.failure or f"Some storms have no forecast: {error}"
        self.scored = min(self.scored + len(rows), self.size)
        self._unscored = self._unscored[1:]

    def placed(
        self, rows: np.ndarray | list[int] | slice, environment: Environment | None
    ) -> tuple[xr.Dataset, str]:
        """Return some storms in an environment, and the reason if it can't be used."""
        storms = self.storms.isel(storm=rows)
        if environment is None:
            return storms, ""
        if environment.profile is None:
            return without_sounding(storms), ""
        try:
            return core.with_sounding(storms, environment.profile, self.model.levels), ""
        except core.HookechoError as error:
            return without_sounding(storms), str(error)

    def forecast(self, rows: np.ndarray, environment: Environment | None = None) -> np.ndarray:
        """Return probabilities, with NaN for each storm that the model refuses."""
        try:
            return core.predict(self.model, self.placed(rows, environment)[0]).values
        except core.HookechoError:
            if len(rows) == 1:
                return np.array([np.nan])
            halves = np.array_split(rows, 2)
            return np.concatenate([self.forecast(half, environment) for half in halves])

    def _aimed(self, aim: Aim | None, place: str = "") -> core.Model:
        """Return the model, or that of one of its neurons, or of a place on its map."""
        if aim:
            return self.model.aimed_at(*aim)
        return self.model.at(place) if place else self.model

    @cached_property
    def grad_cam_layers(self) -> list[str]:
        """The layers that Grad-CAM can read, the default first."""
        return core.grad_cam_layers(self.model)

    def _find_indices(self, profile: xr.Dataset) -> xr.Dataset:
        return self._scheduler.offload(core.sounding_indices, profile)

    def _scan(self, row: int, environment: Environment | None) -> Case:
        """Return a scan, with nothing from the model."""
        storm, remark = self.placed(slice(row, row + 1), environment)
        profile = environment.profile if environment else self.profile
        if profile is not None and "mirrored" in self.columns and self.columns["mirrored"][row]:
            profile = mirror(profile)
        storm = clean_storms(storm)
        return Case(storm, profile, remark=remark, coverage=self._coverage(storm))

    def _coverage(self, storm: xr.Dataset) -> Coverage | None:
        source = self.model.spec.radar
        if not any(np.isnan(storm.variables[name].values).any() for name in source.names):
            return None
        shares = core.coverage(self.model, storm).values.ravel()
        names = map(self.grid.height_name, source.axes.get(source.vertical or "", [0]))
        missing = missing_heights(source, shares)
        return Coverage(dict(zip(names, shares, strict=True)), missing) if missing else None

    def _case(
        self, row: int, environment: Environment | None, method: core.Method, model: core.Model
    ) -> Case:
        """Return a scan with a model's forecast and attribution, or with why it has none."""
        case = self.scan(row, environment)
        try:
            explanation = core.attribute(model, case.storm, method)
            self.has_explained = True
        except core.HookechoError as error:
            if method == core.Method():
                return case._replace(remark=case.remark or str(error))
            # Only the method is refused, so the forecast stands.
            plain = self.case(row, environment, core.Method(), model)
            blank = None if plain.explanation is None else plain.explanation.where(False)
            return case._replace(explanation=blank, remark=plain.remark or str(error))
        if np.isnan(explanation.variables["probability"].values[0]):
            reason = core.predict(model, case.storm)["refusal"].item()
            return case._replace(remark=f"No forecast: {reason}.")
        return case._replace(explanation=explanation)

    def _rows(self, name: str, compute: Callable[[], np.ndarray]) -> np.ndarray:
        """Return rows that are worked out again only when more storms have been scored."""
        scored = self.scored
        if name not in self._ordered or self._ordered[name][0] != scored:
            self._ordered[name] = scored, compute()
        return self._ordered[name][1]

    def case_set(self, name: str) -> np.ndarray:
        """Return the rows of one of `core.CASE_SETS`, among the storms scored so far."""
        return self._rows(name, lambda: core.case_set(self.storms, self.probability, name))

    def order(self, by: str) -> np.ndarray:
        """Return every row, by the "highest" or "lowest" probability, by "time" or by "id"."""
        keys = {
            "highest": lambda: -self.probability,
            "lowest": lambda: self.probability,
            "time": self.table["time"].to_numpy,
            "id": self.table["storm"].to_numpy,
        }
        return self._rows(by, lambda: np.argsort(keys[by](), kind="stable"))

    def rows_of(self, ids: np.ndarray | list[str]) -> np.ndarray:
        """Return the row of each id, or -1 for one that isn't in the store."""
        return self.storms.indexes["storm"].get_indexer(ids)

    @cached_property
    def subject(self) -> Subject:
        """What ties a review to these storms. The first scan names a store, so that it may grow."""
        first = self.storms[self.grid.fields[0]][0]
        echo = first.transpose(*grid_axes(first)).values > 20
        store = hashlib.sha256(first["storm"].item().encode() + echo.tobytes()).hexdigest()[:32]
        source = str(self.storms.attrs.get("source", ""))
        model = self.model
        return Subject(store, source, model.hash, model.spec.name, model.caveat(self.storms))

    @cached_property
    def _searchable(self) -> pd.Series:
        words = self.table["storm"] + " " + self.table["track"]
        if "mode" in self.table:
            words += " " + self.table["mode"].astype(str)
        if not is_simulated(self.storms):
            words += " " + self.table["time"].astype(str).fillna("")
        return words.str.casefold()

    def mentions(self, word: str, rows: np.ndarray) -> np.ndarray:
        """Return whether each row has the word in its id, track, mode or time."""
        return self._searchable.iloc[rows].str.contains(word.casefold(), regex=False).to_numpy()

    def whole_tracks(self, rows: np.ndarray) -> np.ndarray:
        """Return every scan of the tracks that some rows belong to. A row of -1 is ignored."""
        return np.flatnonzero(np.isin(self._tracks, self._tracks[rows[rows >= 0]]))

    def track(self, row: int, most: int = 25) -> np.ndarray:
        """Return the scans of this one's track that are nearest to it, in order of time."""
        rows = np.flatnonzero(self._tracks == self._tracks[row])
        rows = rows[np.argsort(self.columns["time"][rows], kind="stable")]
        start = np.clip(np.argmax(rows == row) - most // 2, 0, max(len(rows) - most, 0))
        return rows[start : start + most]
