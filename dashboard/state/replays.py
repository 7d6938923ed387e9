"""A workspace's events. Each is worked out once, for all the tabs that show it."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from hookecho import core
from hookecho.core.weather.events import event_table
from hookecho.dashboard.scenes.replay import Replay
from hookecho.dashboard.state.workspace import Environment, Workspace


def has_events(workspace: Workspace) -> bool:
    """Return whether any of a store's scans has a place and a time."""
    return bool(workspace.table[["time", "latitude", "longitude"]].notna().all(axis=1).any())


def _events(workspace: Workspace) -> pd.DataFrame:
    return workspace.once("events", lambda: event_table(workspace.storms))


def shares_an_event(workspace: Workspace, row: int, others: Collection[int]) -> bool:
    """Return whether any of some other scans is in the same event as this one."""
    events = _events(workspace)["event"]
    return bool((events[events.index.isin(list(others))] == events.get(row)).any())


def replay_of(workspace: Workspace, row: int, environment: Environment | None) -> Replay:
    """Return the event that a scan belongs to."""
    table = _events(workspace)
    if row not in table.index:
        raise core.HookechoError("this scan has no place or no time; choose another on Storms")
    number = table.at[row, "event"]

    def lay_out() -> Replay:
        scans = table[table["event"] == number]
        rows = scans.index.to_numpy()
        is_scoring = workspace.scoring
        probability = workspace.probability[rows]
        wanting = np.isnan(probability) & is_scoring | bool(environment)
        if wanting.any():
            probability[wanting] = workspace.forecast(rows[wanting], environment)
        return Replay(scans.assign(probability=probability), workspace.kept, workspace.reports)

    return workspace.once(("event", number, environment), lay_out)


def neighbouring_events(workspace: Workspace, row: int) -> dict[str, int]:
    """Return the first scan of the "Earlier" and the "Later" event, as far as there are any."""
    firsts = workspace.once(
        "first scans", lambda: _events(workspace).drop_duplicates("event").index
    )
    number = int(_events(workspace)["event"].at[row])
    around = {"Earlier": number - 1, "Later": number + 1}
    return {name: int(firsts[k]) for name, k in around.items() if 0 <= k < len(firsts)}


def track_forecasts(
    workspace: Workspace, model: core.Model, rows: np.ndarray, environment: Environment | None
) -> np.ndarray:
    """Return a second model's forecasts for a track."""

    def predict() -> np.ndarray:
        return core.predict(model, workspace.placed(rows, environment)[0]).values

    return workspace.once(("track", model.hash, rows.tobytes(), environment), predict)
