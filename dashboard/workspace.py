"""A store under a model: its forecasts, its case sets, and its storms one at a time."""

import hashlib
import itertools
import logging
import threading
import uuid
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from cachetools import LRUCache, cached
from cachetools.keys import hashkey

from hookecho import core
from hookecho.core.dataset.fields import RADAR_FIELDS
from hookecho.core.dataset.schema import RADAR_AXES, is_simulated, positions, track_numbers
from hookecho.core.model.forecast_cache import Scores
from hookecho.core.model.inputs import model_window, read_fields, refusal
from hookecho.core.support.blocks import Progress
from hookecho.core.weather.profile import without_sounding
from hookecho.dashboard import priority
from hookecho.data.bundled import shuffled_twin
from hookecho.data.reviews import Subject

_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Environment:
    """A sounding that takes the place of the storms' own; with no profile, radar alone."""

    profile: xr.Dataset | None


RADAR_ONLY = Environment(None)


class Aim(NamedTuple):
    """A neuron to explain in place of the forecast."""

    layer: str
    neuron: int
    mean: float
    deviation: float


class Case(NamedTuple):
    """One scan in memory. The arrays are (field, height, y, x), on the workspace's grid."""

    storm: xr.Dataset
    radar: np.ndarray
    saliency: np.ndarray
    """NaN where the model doesn't look."""
    explanation: xr.Dataset | None = None
    remark: str = ""
    """Why there is no forecast, or why it does without the sounding given."""

    @property
    def probability(self) -> float:
        found = self.explanation
        return np.nan if found is None else float(found.variables["probability"].values[0])


def _case_key(workspace: "Workspace", *args: Any, **named: Any) -> Hashable:
    return hashkey(workspace.key, *args, **named)  # so that a closed tab's storms aren't held


def _case_size(case: Case) -> int:
    return 2 * (case.radar.nbytes + case.saliency.nbytes)  # its datasets hold as much again


_shared = cached(LRUCache(24e6, _case_size), _case_key, condition=threading.Condition())
"""Works a case out once for all the tabs that ask, as they do behind a presenter."""


class Workspace:
    """Forecasts fill in from a background thread, tornadic storms first."""

    def __init__(
        self,
        storms: xr.Dataset,
        model: core.Model,
        profile: xr.Dataset | None = None,
        forecasts: np.ndarray | None = None,
        reports: pd.DataFrame | None = None,
    ) -> None:
        model_window(model.spec, storms)  # refuses a mismatch
        self.source = storms
        plane = {axis: model.spec.radar.axes[axis] for axis in ("y", "x")}
        self.storms, self.model, self.profile = (
            storms.isel(positions(storms, plane)),
            model,
            profile,
        )
        self.fields = [name for name in RADAR_FIELDS if name in storms]
        self.heights, self.y, self.x = (self.storms[axis].values for axis in RADAR_AXES)
        self.size = storms.sizes["storm"]
        self.tracks = track_numbers(storms)
        details = [name for name, variable in storms.items() if variable.dims == ("storm",)]
        self.table: pd.DataFrame = storms[details].to_dataframe().reset_index()

        if "mode" in self.table:
            self.table["mode"] = self.table["mode"].astype("category")
        self.columns = {str(name): column.to_numpy() for name, column in self.table.items()}
        """The table again, for a step, which hasn't time for pandas."""
        self.reports = reports
        self._shuffled: core.Model | None = None
        self.key = uuid.uuid4()
        self.aimed = lru_cache(4)(self._aimed)
        self._ordered: dict[str, tuple[int, np.ndarray]] = {}

        self._scores = Scores(model, storms)
        self.probability, self.failure = self._scores.probability, ""
        if forecasts is not None:
            self._scores.record(np.arange(self.size), forecasts)
        self.scored, waiting = self._scores.done, self._scores.waiting
        self._score(waiting[:2])  # enough to open on a best hit
        if waiting[2:]:
            threading.Thread(target=self._score_behind, args=(waiting[2:],)).start()

    @property
    def scoring(self) -> bool:
        return self.scored < self.size and not self.failure

    def _score_behind(self, blocks: list[np.ndarray]) -> None:
        priority.lower_priority()
        self._score(blocks)

    def _score(self, blocks: list[np.ndarray]) -> None:
        try:
            for rows in itertools.takewhile(lambda _: not priority.stopped(), blocks):
                priority.stand_aside()
                try:
                    self._scores.compute(rows)
                except core.HookechoError:  # the model refuses some of them; the page says why
                    self.probability[rows] = self.forecast(rows)
                self.scored = min(self.scored + len(rows), self.size)
        except Exception as error:
            _log.exception("Scoring stopped")
            self.failure = (
                f"Scoring stopped: part of the store can't be read ({type(error).__name__})."
            )

    def _placed(
        self, storms: xr.Dataset, environment: Environment | None
    ) -> tuple[xr.Dataset, str]:
        if environment is None:
            return storms, ""
        if environment.profile is None:
            return without_sounding(storms), ""
        try:
            return core.with_sounding(storms, environment.profile, self.model.levels), ""
        except core.HookechoError as error:
            return without_sounding(storms), str(error)

    def forecast(self, rows: np.ndarray, environment: Environment | None = None) -> np.ndarray:
        """Probabilities, with NaN for each storm that the model refuses."""
        try:
            storms, _ = self._placed(self.storms.isel(storm=rows), environment)
            return core.predict(self.model, storms).values
        except core.HookechoError:
            if len(rows) == 1:
                return np.array([np.nan])
            return np.concatenate([self.forecast(row, environment) for row in rows[:, None]])

    def scan(self, row: int, environment: Environment | None) -> tuple[xr.Dataset, str]:
        """One scan in memory, and the reason if the environment couldn't be used."""
        return self._placed(self.storms.isel(storm=slice(row, row + 1)).load(), environment)

    def on_grid(self, result: xr.Dataset) -> np.ndarray:
        """One storm of a result as (field, height, y, x), with NaN wherever the result has none."""
        values = np.full((len(self.fields), len(self.heights), len(self.y), len(self.x)), np.nan)
        plane = {"y": self.y, "x": self.x}
        if result.sizes["y"] != len(self.y) or result.sizes["x"] != len(self.x):  # another model's
            result = result.reindex(plane)
        heights = positions(self.storms, {"height": result.variables["height"].values})
        for field, name in zip(values, self.fields, strict=True):
            if name in result.variables:
                field[heights.get("height", ...)] = result.variables[name].values[0]
        return values

    def _aimed(self, aim: Aim | None) -> core.Model:
        return self.model if aim is None else self.model.aimed_at(*aim)

    def shuffled(self, progress: Progress) -> core.Model:
        """The model's twin for the data-randomisation check, fitted once."""
        self._shuffled = self._shuffled or shuffled_twin(self.model, self.storms, progress)
        return self._shuffled

    @_shared
    def unexplained(self, row: int, environment: Environment | None) -> Case:
        """A scan, with nothing from the model."""
        storm, remark = self.scan(row, environment)
        radar = read_fields(storm, self.fields, RADAR_AXES, slice(None))[0]
        return Case(storm, radar, np.full(radar.shape, np.nan), remark=remark)

    def explained(self, case: Case, method: core.Method, model: core.Model) -> Case:
        """The scan with a model's forecast and attribution, or with the reason why it has none."""
        try:
            explanation = core.attribute(model, case.storm, method)
        except core.HookechoError as error:
            if method.name == "saliency":
                return case._replace(remark=case.remark or str(error))
            plain = self.explained(case, core.Method(), model)  # the forecast stands
            blank = None if plain.explanation is None else plain.explanation.where(False)
            return case._replace(explanation=blank, remark=plain.remark or str(error))
        if reason := refusal(explanation.variables["observed"].values[0]):
            return case._replace(remark=f"No forecast: {reason}.")
        return case._replace(saliency=self.on_grid(explanation), explanation=explanation)

    @_shared
    def case(
        self,
        row: int,
        environment: Environment | None,
        method: core.Method,
        aim: Aim | None = None,
        rival: core.Model | None = None,
    ) -> Case:
        return self.explained(self.unexplained(row, environment), method, rival or self.aimed(aim))

    def _remembered(self, name: str, compute: Callable[[], np.ndarray]) -> np.ndarray:
        """Rows that are worked out again only when more storms have been scored."""
        if self._ordered.get(name, (-1,))[0] != (scored := self.scored):
            self._ordered[name] = scored, compute()
        return self._ordered[name][1]

    def case_set(self, name: str) -> np.ndarray:
        return self._remembered(name, lambda: core.case_set(self.storms, self.probability, name))

    def order(self, by: str) -> np.ndarray:
        """Every row, by the "highest" or "lowest" probability, by "time" or by "id"."""
        keys = {
            "highest": lambda: -self.probability,
            "lowest": lambda: self.probability,
            "time": self.table["time"].to_numpy,
            "id": self.table["storm"].to_numpy,
        }
        return self._remembered(by, lambda: np.argsort(keys[by](), kind="stable"))

    @cached_property
    def subject(self) -> Subject:
        """What ties a review to these storms. The first scan names a store, so it may grow."""
        first = self.unexplained(0, None)
        store = hashlib.sha256(
            first.storm["storm"].item().encode() + (first.radar[0] > 20).tobytes()
        )
        source = str(self.storms.attrs.get("source", ""))
        model = self.model
        return Subject(
            store.hexdigest()[:32], source, model.hash, model.spec.name, model.caveat(self.storms)
        )

    @cached_property
    def _searchable(self) -> pd.Series:
        words = self.table["storm"] + " " + self.table["track"]
        if "mode" in self.table:
            words += " " + self.table["mode"].astype(str)
        if not is_simulated(self.storms):
            words += " " + self.table["time"].astype(str).fillna("")
        return words.str.casefold()

    def mentions(self, word: str, rows: np.ndarray) -> np.ndarray:
        """Whether each row has the word in its id, track, mode or time."""
        return self._searchable.iloc[rows].str.contains(word.casefold(), regex=False).to_numpy()

    def track(self, row: int, most: int = 25) -> np.ndarray:
        """The scans of this one's track that are nearest to it, in order of time."""
        rows = np.flatnonzero(self.tracks == self.tracks[row])
        rows = rows[np.argsort(self.table["time"].to_numpy()[rows], kind="stable")]
        start = np.clip(np.argmax(rows == row) - most // 2, 0, max(len(rows) - most, 0))
        return rows[start : start + most]
