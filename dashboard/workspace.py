"""The storms and the model that the server was started with. All browsers share one."""

import logging
import threading
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from hookecho import core
from hookecho.core.blocks import spans
from hookecho.core.model.inputs import read_fields
from hookecho.core.sounding.profile import without_sounding
from hookecho.core.storms import (
    RADAR_AXES,
    RADAR_FIELDS,
    TORNADIC,
    is_simulated,
    positions,
    track_numbers,
)

_log = logging.getLogger(__name__)
_SCORED_AT_ONCE = 256


@dataclass(frozen=True, eq=False)
class Environment:
    """A sounding that takes the place of the storms' own; with no profile, radar alone."""

    profile: xr.Dataset | None


class Case(NamedTuple):
    """One scan in memory. The arrays are (field, height, y, x), on the workspace's grid."""

    storm: xr.Dataset
    radar: np.ndarray
    saliency: np.ndarray
    """NaN where the model doesn't look."""
    explanation: xr.Dataset | None
    remark: str
    """Why there is no forecast, or why it does without the sounding given."""


class Workspace:
    """Forecasts fill in from a background thread, tornadic storms first."""

    def __init__(
        self,
        storms: xr.Dataset,
        model: core.Model,
        profile: xr.Dataset | None = None,
        forecasts: np.ndarray | None = None,
    ) -> None:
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

        self.probability = np.full(self.size, np.nan) if forecasts is None else forecasts
        self.scored = 0 if forecasts is None else self.size
        self.failure = ""
        if forecasts is None:
            order = np.argsort(storms["label"].values != TORNADIC, kind="stable")
            self._score(order[:_SCORED_AT_ONCE])
            threading.Thread(target=self._score, args=(order[_SCORED_AT_ONCE:],)).start()

    @property
    def scoring(self) -> bool:
        return self.scored < self.size and not self.failure

    def _score(self, rows: np.ndarray) -> None:
        try:
            for span in spans(len(rows)):
                if not threading.main_thread().is_alive():
                    return
                self.probability[rows[span]] = self.forecast(rows[span])
                self.scored += span.stop - span.start
        except Exception as error:
            _log.exception("Scoring stopped")
            self.failure = f"Scoring stopped: part of the store can't be read ({error})."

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
        heights = positions(self.storms, {"height": result.variables["height"].values})
        for field, name in zip(values, self.fields, strict=True):
            if name in result.variables:
                field[heights.get("height", ...)] = result.variables[name].values[0]
        return values

    def case(self, row: int, environment: Environment | None, of: str) -> Case:
        """A scan with its saliency."""
        storm, remark = self.scan(row, environment)
        radar = read_fields(storm, self.fields, RADAR_AXES, slice(None))[0]
        try:
            explanation = core.saliency(
                self.model, storm, "probability" if of == "dp/dx" else "logit"
            )
        except core.HookechoError as error:
            return Case(storm, radar, np.full(radar.shape, np.nan), None, remark or str(error))
        return Case(storm, radar, self.on_grid(explanation), explanation, remark)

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
