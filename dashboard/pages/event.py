"""The Event page."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, NamedTuple

import numpy as np
import param
import xarray as xr

from hookecho import core
from hookecho.core.dataset.polar import is_polar
from hookecho.core.verify.lead_time import USUAL_THRESHOLD
from hookecho.dashboard.layout import controls, grids
from hookecho.dashboard.layout.live import Live, render
from hookecho.dashboard.pages.page import Page, Shown
from hookecho.dashboard.plots.charts import ChartView
from hookecho.dashboard.plots.event_map import MapPlot
from hookecho.dashboard.runtime.scheduler import Job
from hookecho.dashboard.runtime.tab import Paint, in_turn
from hookecho.dashboard.scenes import event
from hookecho.dashboard.scenes.event_dataset import event_dataset
from hookecho.dashboard.scenes.event_map import (
    CLASS_COLOURS,
    CLASSES,
    NO_FORECAST,
    MapLook,
    event_map,
)
from hookecho.dashboard.scenes.radar_picture import View
from hookecho.dashboard.scenes.replay import Replay
from hookecho.dashboard.scenes.words import attribution_units, sentence
from hookecho.dashboard.state import replays
from hookecho.dashboard.state.view import Explainer, State
from hookecho.dashboard.state.workspace import RADAR_ONLY, Environment, Workspace
from hookecho.dashboard.widgets import choosers, event_tables

_FIELDS = {
    "reflectivity": "Reflectivity",
    "radial_velocity": "Velocity",
    "correlation_coefficient": "Correlation",
}
_LAYERS = {"None": "none", "All fields and heights": "total", "One field and height": "panel"}
_PERCENTS = [1, 2, 3, 5, 10, 15, 20, 30, 40, 50, 60, 70, 80, 90]
_FOLLOW = "storm"
_FOLLOWING_KM = 40.0
_DWELL = 0.35
"""The seconds for which each volume stays while the event plays."""
_LONGEST_LOOP = 150
_KEY = "North is up. Tracks are the last hour's. A tornado's path is straight between its ends."


class Request(NamedTuple):
    """The storm, and the time of the volume if the storm has no scan in it."""

    storm: int
    volume: Annotated[str, param.String()]
    environment: Environment | None
    rival: str
    explainer: Explainer


class Look(NamedTuple):
    """`extent` is a `View`'s text, "storm" to follow the storm, or empty for the whole event."""

    sweep: Annotated[str, param.Selector(objects=list(_FIELDS))]
    extent: Annotated[str, param.String()]
    laid: Annotated[str, param.Selector(objects=list(_LAYERS.values()))]
    alarm: Annotated[int, param.Selector(default=round(100 * USUAL_THRESHOLD), objects=_PERCENTS)]
    palette: str
    field: str
    height: float
    smoothing: float
    playing: bool


class Result(NamedTuple):
    """An event at one volume, and the forecasts along the chosen storm's track by model."""

    request: Request
    replay: Replay
    number: int
    row: int
    """The track's scan that is nearest to the volume."""
    is_present: bool
    """Whether that scan is of the volume itself."""
    forecasts: dict[str, np.ndarray]
    caveats: list[str]


class EventPage(Page):
    """A radar's volumes in turn, on a map."""

    key = "event"
    title = "Event"
    summary = "Where and when the model noticed each storm, and how long before its tornado."
    request_type = Request
    look_type = Look
    right_column = "Storm"

    @classmethod
    def suits(cls, workspace: Workspace) -> bool:
        """Return whether the storms have places and times."""
        return replays.has_events(workspace)

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.map = MapPlot(self._choose, self._look_at)
        self.bar = Live(self._picked)
        self.legend = Live()
        self.timeline = Live(lambda number: self._go_to(int(number)))
        self.leads = Live(lambda row: self._choose(int(row)), **grids.FILL)
        self.others = Live(lambda row: state.param.update(storm=int(row), volume="", extent=""))
        self.storm = Live(lambda page: state.param.update(page=page))
        self.changes = Live()
        self.trend = ChartView()
        self._replay: Replay | None = None
        self._timer = state.slot()
        state.param.watch(self._left, ["page", "storm"])
        state.param.watch(self._grown, "listed")

        percents = {f"{percent}%": percent for percent in _PERCENTS}
        threshold = grids.row(controls.select(state.param.alarm, "Threshold", percents))
        left = grids.grid(self.others, threshold, self.leads, rows="auto auto 1fr")
        parts = self.bar, self.map.view, self.legend, self.timeline
        centre = grids.grid(*parts, rows="auto 1fr auto auto", gap=3)
        self._panel = choosers.panel(state)
        menus = [controls.select(state.param.laid, "Attribution on the map", _LAYERS), self._panel]
        menus += choosers.method(state)
        if len(rivals := state.param.rival.objects) > 1:
            menus.append(
                controls.select(state.param.rival, "Compare with", {k or "none": k for k in rivals})
            )
        chart = grids.grid(self.trend.view, height="clamp(150px,26vh,300px)")
        right = grids.stack(self.storm, chart, self.changes, *menus)
        self.view = grids.columns(left, centre, right, self.cover)

    def _left(self, *events: Any) -> None:
        """On another page, stop playing, and come back to whichever storm is chosen there."""
        if self.state.page != self.key:
            self.state.playing = False
            if not self.state.restoring and any(each.name == "storm" for each in events):
                self.state.volume = ""

    def _grown(self, *events: Any) -> None:
        if self.workspace is not self.state.workspace:
            self.workspace = self.state.workspace
            self.refresh()

    def _choose(self, row: int) -> None:
        self.state.param.update(storm=row, volume="")

    def _look_at(self, view: View | None) -> None:
        self.state.extent = view.text() if view else ""

    def _go_to(self, number: int) -> None:
        if self._replay and self.state.storm in self._replay.scans.index:
            storm, volume = self._replay.moment(self.state.storm, number)
            self.state.param.update(storm=storm, volume=volume)

    def step(self, by: int, wraps: bool = False) -> None:
        """Move through the volumes, staying with the storm for as long as it lasts."""
        replay = self._replay
        if replay and self.state.storm in replay.scans.index:
            number = replay.number(self.state.storm, self.state.volume) + by
            count = len(replay.times)
            self._go_to(number % count if wraps else min(max(number, 0), count - 1))

    def _play_on(self) -> None:
        if self.state.playing:
            self.step(1, wraps=True)

    def _toggle(self, name: str, on: Any, off: Any) -> None:
        setattr(self.state, name, off if getattr(self.state, name) == on else on)

    def _picked(self, action: str, value: str = "") -> None:
        if action == "step":
            self.step(int(value))
        elif action == "field":
            self.state.sweep = value
        else:
            self.keys()[" " if action == "play" else "z"]()

    def keys(self) -> dict[str, Callable[[], Any]]:
        """Space plays, z follows the storm, c lays its attribution, and digits choose the field."""
        digits = {str(k): partial(self._picked, "field", name) for k, name in enumerate(_FIELDS, 1)}
        return digits | {
            " ": partial(self._toggle, "playing", True, False),
            "z": partial(self._toggle, "extent", _FOLLOW, ""),
            "c": partial(self._toggle, "laid", "none", "total"),
        }

    def gives_away(self, request: Request) -> bool:
        """Return whether the event has any scan that a blind deck keeps from this tab."""
        withheld = self.state.withheld
        return bool(withheld) and replays.shares_an_event(self.workspace, request.storm, withheld)

    def arrange(self) -> None:
        """Offer the field and the height only when one panel is laid on the map."""
        if self.gives_away(self.state.take(Request)):
            self.leads.html = ""  # The cover hides all but the left column.
        grids.show(self._panel, self.state.laid == "panel")

    def compute(self, request: Request, job: Job) -> Result:
        """Find the event, the volume and the track."""
        workspace = self.workspace
        replay = replays.replay_of(workspace, request.storm, request.environment)
        number = replay.number(request.storm, request.volume)
        row, other_time = replay.moment(request.storm, number)
        track = replay.track(row)
        forecasts = {workspace.model.spec.name: track["probability"].to_numpy()}
        caveats = [workspace.model.caveat(workspace.storms)]
        has_none = request.environment is RADAR_ONLY or not (
            request.environment or "level" in workspace.storms.dims
        )
        if workspace.model.spec.sounding and has_none:
            caveats.append("From radar alone, without a sounding.")
        if rival := self.state.library.models.get(request.rival):
            rows = track.index.to_numpy()
            try:
                theirs = replays.track_forecasts(workspace, rival, rows, request.environment)
                caveat = rival.caveat(workspace.storms)
            except core.HookechoError as error:
                theirs = np.full(len(rows), np.nan)
                caveat = sentence(str(error))
            forecasts[request.rival if request.rival not in forecasts else "the other"] = theirs
            caveats.append(f"{request.rival}: {caveat}" if caveat not in ("", *caveats) else "")
        caveats = list(filter(None, caveats))
        return Result(request, replay, number, row, not other_time, forecasts, caveats)

    def _attribution(self, request: Request, row: int) -> xr.Dataset:
        workspace = self.workspace
        case = workspace.case(row, request.environment, request.explainer.settings, workspace.model)
        if case.explanation is None or np.isnan(case.probability):
            raise core.HookechoError(sentence(case.remark))
        return case.explanation

    def _laid(self, result: Result, look: Look) -> event.Laid:
        workspace = self.workspace
        maps = self._attribution(result.request, result.row)
        if not (workspace.grid.units == "km" or is_polar(maps.dims)):
            raise core.HookechoError("this grid isn't in metres, so it can't be laid on the map")
        scan = {name: values[result.row] for name, values in workspace.columns.items()}
        panel = (look.field, look.height) if look.laid == "panel" else None
        return event.laid_on_map(maps, scan, result.replay.origin, look.smoothing, panel)

    def scene(self, result: Result, look: Look) -> event.EventScene:
        """Draw the volume's map, and the track's forecasts."""
        replay = result.replay
        view = View.read(look.extent) or replay.whole
        if look.extent == _FOLLOW:
            x, y = (round(float(replay.scans[axis].at[result.row]), 1) for axis in "xy")
            view = View(x, y, _FOLLOWING_KM)
        laid = None
        remark = ""
        if look.laid != "none" and result.is_present:
            try:
                laid = self._laid(result, look)
            except core.HookechoError as error:
                remark = sentence(str(error))
        threshold = look.alarm / 100
        chosen = result.row if result.is_present else -1
        how = MapLook(view, look.sweep, look.palette, threshold)
        shown = event_map(replay, result.number, how, chosen, laid and laid[:2])
        shown = shown._replace(remark=f"{remark} {shown.remark}".strip())
        trend = partial(
            event.trend_chart, replay, result.row, result.number, threshold, result.forecasts
        )
        notes = [laid.caption if laid else _KEY, shown.remark, *result.caveats]
        notes.append(replay.summary(threshold))
        return event.EventScene(shown, list(filter(None, notes)), trend)

    def _storm(self, result: Result) -> str:
        place = result.replay.track(result.row).index.get_loc(result.row)
        forecasts = [
            (k, v[place] if result.is_present else np.nan) for k, v in result.forecasts.items()
        ]
        name = self.workspace.columns["storm"][result.row]
        return render(
            "event_storm",
            forecasts=forecasts,
            event=self.workspace.model.spec.output.event,
            name=name if result.is_present else "This storm isn't in this volume",
            caveats=result.caveats,
        )

    def painter(self, shown: Shown) -> Paint:
        """Paint the map, with the words above and below it."""
        result: Result = shown.result
        look: Look = shown.look
        drawn = shown.scene.map
        replay = result.replay
        bar = {"title": drawn.title, "playing": look.playing, "following": look.extent == _FOLLOW}
        key = {
            "scale": drawn.picture and drawn.picture.scale,
            "remark": drawn.remark,
        }
        classes = zip(CLASSES, CLASS_COLOURS, strict=True)
        words = {
            self.bar: render("event_bar", fields=_FIELDS, field=look.sweep, **bar),
            self.legend: render(
                "event_key",
                classes=classes,
                caption=shown.scene.notes[0],
                unknown=NO_FORECAST,
                **key,
            ),
            self.storm: self._storm(result),
        }
        if replay is not self._replay:
            others = replays.neighbouring_events(self.workspace, result.row)
            words[self.others] = render("event_others", others=others, remark=self.workspace.remark)
            words[self.timeline] = event_tables.timeline(replay)

        def paint() -> None:
            self._replay = replay
            for live, html in words.items():
                live.html = html
            self.timeline.selected = str(result.number)
            if look.playing:
                self._timer.later(_DWELL, self._play_on)

        return in_turn(self.map.painter(drawn), paint)

    def _changes(self, result: Result) -> str:
        track = result.replay.track(result.row)
        earlier = track[track["volume_number"] < result.number]
        units = attribution_units(result.request.explainer.method)
        if not result.is_present:
            return event_tables.changes_table(None, "", units)
        try:
            now = self._attribution(result.request, result.row)
        except core.HookechoError as error:
            return event_tables.changes_table(None, str(error), units)
        if earlier.empty:
            return event_tables.changes_table(None, "This is the storm's first scan.", units)
        try:
            before = self._attribution(result.request, int(earlier.index[-1]))
        except core.HookechoError:
            return event_tables.changes_table(None, "The storm's last scan had no forecast.", units)
        changes = event.attribution_changes(before, now)
        since = f"{earlier['time'].iloc[-1]:%H:%M}Z"
        if changes.empty:
            since = "This method doesn't tell the fields apart."
        return event_tables.changes_table(changes, since, units)

    def _coverage(self, result: Result) -> str:
        with suppress(core.HookechoError):  # The table of changes says what is wrong with the scan.
            scan = self.workspace.scan(result.row, result.request.environment)
            if result.is_present and scan.coverage:
                return render("event_coverage", coverage=scan.coverage)
        return ""

    def details(self, shown: Shown) -> Paint:
        """Paint the forecasts in time, the change in attribution and the lead times."""
        # The chart is too small for a legend, and the words above it have the models' colours.
        chart = shown.scene.trend
        chart = chart._replace(series=tuple(each._replace(label="") for each in chart.series))
        changes = self._coverage(shown.result) + self._changes(shown.result)
        leads = event_tables.lead_table(shown.result.replay, shown.look.alarm / 100)

        def paint() -> None:
            self.changes.html = changes
            self.leads.html = leads

        return in_turn(paint, self.trend.painter(chart))

    def dataset(self, shown: Shown) -> xr.Dataset:
        """Return the event's forecasts and lead times, with this volume's lowest tilt."""
        result: Result = shown.result
        workspace = self.workspace
        storms, _ = workspace.placed(
            result.replay.scans.index.to_numpy(), result.request.environment
        )
        found = event_dataset(
            result.replay, result.number, shown.look.sweep, shown.look.alarm / 100
        )
        return found.assign_attrs(workspace.model.provenance(storms, "event"))

    def _loop(self, shown: Shown, job: Job) -> bytes:
        from hookecho.dashboard.figures.event import loop_bytes

        result: Result = shown.result
        count = min(len(result.replay.times), _LONGEST_LOOP)
        first = min(max(result.number - count // 2, 0), len(result.replay.times) - count)
        notes = [_KEY, *result.caveats]
        if shown.look.laid != "none":
            method = core.METHODS[result.request.explainer.method].title
            notes.insert(1, f"{method}: solid raises, dashed lowers, scaled to each scan.")

        def scenes() -> Iterator[event.EventScene]:
            for done in range(count):
                job(done, count)
                row, time = result.replay.moment(result.row, first + done)
                at = result._replace(number=first + done, row=row, is_present=not time)
                yield replace(self.scene(at, shown.look), find_trend=None, notes=notes)

        return loop_bytes(scenes())

    def other_exports(self) -> dict[str, tuple[str, Callable[[Shown, Job], bytes]]]:
        """Offer the volumes as an animated GIF."""
        return {"gif": ("Loop", self._loop)}
