"""The map of an event at one volume. It shows nothing that had yet to happen."""

from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from hookecho.core.support.errors import HookechoError
from hookecho.dashboard.scenes import lines, radar_picture
from hookecho.dashboard.scenes.places import within
from hookecho.dashboard.scenes.radar_picture import Picture, View
from hookecho.dashboard.scenes.replay import Replay, tornado_name
from hookecho.dashboard.scenes.scales import RED, colours, round_up
from hookecho.dashboard.scenes.words import percent, sentence

CLASSES = (0.0, 0.02, 0.05, 0.1, 0.2, 0.4, 0.6)
"""The least probability that gets each of `CLASS_COLOURS`."""
CLASS_COLOURS = ("#ffffff", *colours("RdPu", 6, 0.15, 0.9))
NO_FORECAST = "#8a8a8a"
HOLLOW = "#ffffff00"
"""The fill of a tornado that is on the ground, through which its couplet can be seen."""
_BORDER_COLOUR = "#4a4a4a"
_RING_COLOUR = "#8f8f8f"
_TAIL = np.timedelta64(1, "h")
_FARTHEST_RING = 250.0  # km
_CIRCLE = np.exp(2j * np.pi * np.arange(181) / 180)


class Line(NamedTuple):
    """A line through (point, xy), which breaks at NaN. Its width is in pixels."""

    points: np.ndarray
    colour: str
    width: float = 1.0
    dash: tuple[int, ...] = ()


class Mark(NamedTuple):
    """A storm, a tornado or the radar. Its size is in pixels, and `row` is a storm's, or -1."""

    x: float
    y: float
    shape: Literal["circle", "inverted_triangle", "diamond"]
    colour: str
    size: float
    note: str
    row: int = -1


class Label(NamedTuple):
    """Words, with the side of them that is at (x, y), such as "bottom_left"."""

    x: float
    y: float
    text: str
    anchor: str
    is_boxed: bool = True


class EventMap(NamedTuple):
    """What the map shows, from the bottom up. `remark` says why there is no picture."""

    title: str
    view: View
    picture: Picture | None
    lines: list[Line]
    marks: list[Mark]
    labels: list[Label]
    remark: str


def probability_colours(probability: np.ndarray) -> np.ndarray:
    """Return the colour of each forecast."""
    chosen = np.array(CLASS_COLOURS)[np.digitize(np.nan_to_num(probability), CLASSES[1:])]
    return np.where(np.isnan(probability), NO_FORECAST, chosen)


def _one_line(pieces: np.ndarray) -> np.ndarray:
    """Return (piece, point, xy) as one line that breaks between the pieces."""
    return np.pad(pieces, [(0, 0), (0, 1), (0, 0)], constant_values=np.nan).reshape(-1, 2)


class _Drawing:
    """Gathers the parts of one map."""

    def __init__(self, replay: Replay, number: int, view: View) -> None:
        self.replay = replay
        self.number = number
        self.view = view
        self.pixel = 2 * view.reach / radar_picture.COLUMNS
        self.lines: list[Line] = []
        self.marks: list[Mark] = []
        self.labels: list[Label] = []

    def add_ground(self) -> None:
        """Add the borders, the range rings and the scale bar."""
        view = self.view
        middle = np.array([view.x, view.y])
        self.lines.append(Line(within(self.replay.borders, middle, 4 * view.reach), _BORDER_COLOUR))
        if self.replay.has_radar:
            spacing = 50 if view.reach > 80 else 25
            radii = np.arange(spacing, _FARTHEST_RING + 1, spacing)
            rings = radii[:, None] * _CIRCLE
            points = _one_line(np.stack([rings.real, rings.imag], axis=-1))
            self.lines.append(Line(points, _RING_COLOUR, 0.7))
            self.marks.append(Mark(0, 0, "diamond", "#000000", 11, f"Radar {self.replay.site}"))
            # The rings are labelled toward the view's farthest corner, so that most labels show.
            corner = middle + np.copysign([0.9, 0.6], middle) * view.reach
            toward = corner / np.hypot(*corner)
            for radius in radii:
                x, y = radius * toward
                self.labels.append(Label(x, y, f"{radius:g} km", "center", False))
        _, right, bottom, _ = view.edges
        length = round_up(view.reach / 6)
        end = np.array([right, bottom]) + self.pixel * np.array([-16, 12])
        self.lines.append(Line(np.array([end - (length, 0), end]), "#000000", 2.5))
        self.labels.append(Label(end[0], end[1] + 4 * self.pixel, f"{length:g} km", "bottom_right"))

    def add_storms(self, chosen: int, threshold: float) -> None:
        """Add each storm's last hour of track, and its centre."""
        scans = self.replay.scans
        now = self.replay.times[self.number].to_datetime64()
        times = scans["time"].to_numpy()
        is_recent = (times <= now) & (times > now - _TAIL)
        probability = scans["probability"].to_numpy()
        steps = self.replay.steps[is_recent]
        shades = probability_colours(probability[is_recent])
        self.lines.append(Line(_one_line(steps), "#000000", 5.5))
        self.lines += [Line(_one_line(steps[shades == c]), str(c), 4) for c in np.unique(shades)]
        here = np.flatnonzero(times == now)
        names = scans["storm"].to_numpy()
        for k, colour in zip(here, probability_colours(probability[here]).tolist(), strict=True):
            row = int(scans.index[k])
            x, y = self.replay.steps[k, 1]
            forecast = percent(probability[k])
            size = 17 if row == chosen else 11
            self.marks.append(Mark(x, y, "circle", colour, size, f"{names[k]}: {forecast}", row))
            if row == chosen or probability[k] >= threshold:
                self.labels.append(Label(x, y + 11 * self.pixel, forecast, "bottom_center"))

    def add_tornadoes(self) -> None:
        """Add each tornado's path so far, and a mark where any is on the ground."""
        times = self.replay.times
        now = times[self.number]
        # A tornado that came and went since the last volume is marked in this one.
        last = times[self.number - 1] if self.number else now
        paths = []
        for report, (start, end) in zip(
            self.replay.tornadoes.itertuples(), self.replay.paths, strict=True
        ):
            if report.start_time > now:
                continue
            life = max(report.end_time - report.start_time, pd.Timedelta(seconds=1))
            x, y = start + (end - start) * min((now - report.start_time) / life, 1)
            paths.append([start, (x, y)])
            name = tornado_name(report.rating, report.start_time)
            note = f"{name} from {report.start_time:%H:%M}Z"
            note += ", at an estimated pace" if report.end_is_estimated else ""
            if report.end_time >= now or report.start_time > last:
                self.marks.append(Mark(x, y, "inverted_triangle", HOLLOW, 24, note))
                self.labels.append(
                    Label(x + 12 * self.pixel, y - 10 * self.pixel, name, "top_left")
                )
            else:
                self.marks.append(Mark(x, y, "inverted_triangle", RED, 7, note))
        line = _one_line(np.reshape(paths, (-1, 2, 2)))
        self.lines += [Line(line, "#ffffff", 5), Line(line, RED, 2.5)]

    def add_contours(self, raising: np.ndarray, lowering: np.ndarray) -> None:
        """Add an attribution's contours, edged in white to be seen over any echo."""
        self.lines.append(Line(lines.joined([raising, lowering]), "#ffffff", 2.6))
        self.lines.append(Line(raising, lines.CONTOUR_COLOUR, 1.3))
        self.lines.append(Line(lowering, lines.CONTOUR_COLOUR, 1.3, (3, 2)))


class MapLook(NamedTuple):
    """How a map is drawn. Storms whose forecasts reach the threshold are labelled."""

    view: View
    field: str
    palette: str
    threshold: float


def event_map(
    replay: Replay,
    number: int,
    look: MapLook,
    chosen: int = -1,
    contours: tuple[np.ndarray, np.ndarray] | None = None,
) -> EventMap:
    """Return the map of one volume, with the scan `chosen` marked, and any contours over it."""
    title = f"{replay.site} {replay.times[number]:%Y-%m-%d %H:%M}Z".strip()
    picture = None
    remark = ""
    try:
        rays, elevation = replay.sweep(number, look.field)
        picture = radar_picture.picture(rays, look.field, look.view, look.palette)
        title += f", {elevation:.1f}°"
    except HookechoError as error:
        remark = sentence(str(error))
    drawing = _Drawing(replay, number, look.view)
    drawing.add_ground()
    if contours:
        drawing.add_contours(*contours)
    drawing.add_storms(chosen, look.threshold)
    drawing.add_tornadoes()
    return EventMap(title, look.view, picture, drawing.lines, drawing.marks, drawing.labels, remark)
