"""A grid of panels laid out as one picture, in which a unit of x or y is a pixel."""

from typing import NamedTuple

import numpy as np

from hookecho.dashboard.plots.canvas import Stroke, Words
from hookecho.dashboard.plots.raster import Pixels, Places, panel_strokes, pixels
from hookecho.dashboard.scenes.lines import NO_LINE, OUTLINE_COLOUR, edges, joined
from hookecho.dashboard.scenes.scales import BLANK, round_up
from hookecho.dashboard.scenes.scene import Panel, Panels

_WIDEST = 1500
"""The most pixels across the picture. A finer grid shows every cell once it is zoomed into."""
_FRAME_COLOUR = "#b0b0b0"


class Zoom(NamedTuple):
    """How many times the panels are enlarged, and about which point, from 0 to 1 each way."""

    factor: int = 1
    x: float = 0.5
    y: float = 0.5


class Axis:
    """One direction of a panel: which cells its pixels show, and where any coordinate falls."""

    def __init__(self, centres: np.ndarray, thinning: int, factor: int, middle: float) -> None:
        count = len(centres)
        self.size = -(-count // thinning)
        self.pitch = self.size + max(1, round(self.size / 32))
        first = int(
            np.clip(round(count * (middle - 0.5 / factor)), 0, count - np.ceil(count / factor))
        )
        self.cells = first + np.arange(self.size) * count // (self.size * factor)
        self.shown = slice(first, self.cells[-1] + 1)
        low, high = edges(centres)
        self.start = low + first * (high - low) / count
        self.span = (high - low) / factor

    def to_pixels(self, values: np.ndarray) -> np.ndarray:
        """Return where coordinates fall in a panel. Those outside it are put on its edge."""
        return np.clip((values - self.start) / self.span, 0, 1) * self.size

    def from_pixels(self, places: np.ndarray | float) -> np.ndarray:
        """Return the coordinates of places in a panel."""
        return self.start + np.clip(np.divide(places, self.size), 0, 1) * self.span

    def length(self, panels: int) -> int:
        """Return the pixels that some panels take up, with the gaps between them."""
        return self.pitch * (panels - 1) + self.size


class Mosaic:
    """Panels under a zoom. Rows count from the top, and pixels from the bottom left."""

    def __init__(self, panels: Panels, zoom: Zoom) -> None:
        self.panels = panels
        self._grid = panels.grid
        self._rows = len(panels.rows)
        self._columns = len(panels.rows[0])
        thinning = -(-self._columns * len(self._grid.x) // _WIDEST)
        self.x = Axis(self._grid.x, thinning, zoom.factor, zoom.x)
        self.y = Axis(self._grid.y, thinning, zoom.factor, zoom.y)
        self.width = self.x.length(self._columns)
        self.height = self.y.length(self._rows)
        self._each = {
            (r, c): panel for r, row in enumerate(panels.rows) for c, panel in enumerate(row)
        }

    def corner(self, row: int, column: int) -> np.ndarray:
        """Return the bottom left of a panel."""
        return np.array([column * self.x.pitch, (self._rows - 1 - row) * self.y.pitch])

    def panel_at(self, x: float, y: float) -> tuple[int, int]:
        """Return the row and column of the panel that is nearest to a place in the picture."""
        from_bottom = int(np.clip(y // self.y.pitch, 0, self._rows - 1))
        return self._rows - 1 - from_bottom, int(np.clip(x // self.x.pitch, 0, self._columns - 1))

    def coordinates(self, places: np.ndarray) -> np.ndarray:
        """Turn (point, xy) in the picture into the grid's coordinates, in the first point's panel."""
        within = places - self.corner(*self.panel_at(*places[0]))
        return np.c_[self.x.from_pixels(within[:, 0]), self.y.from_pixels(within[:, 1])]

    def _placed(self, points: np.ndarray, at: tuple[int, int]) -> np.ndarray:
        within = np.stack([self.x.to_pixels(points[:, 0]), self.y.to_pixels(points[:, 1])], axis=1)
        return within + self.corner(*at)

    def picture(self) -> tuple[Pixels, Places]:
        """Return every panel's pixels, and the words for the readout."""
        shape = self.height, self.width
        nothing = np.full(shape, BLANK, np.float32)
        whole = Pixels(np.zeros(shape, np.uint32), nothing, nothing.copy())
        for at, panel in self._each.items():
            left, bottom = self.corner(*at)
            for target, part in zip(whole, pixels(panel, self.y.cells, self.x.cells), strict=True):
                target[bottom : bottom + self.y.size, left : left + self.x.size] = part

        grid = self._grid
        across = self.x.cells.take(np.arange(self.width) % self.x.pitch, mode="clip")
        up = self.y.cells.take(np.arange(self.height) % self.y.pitch, mode="clip")
        units = [panel.scale.units for panel in self.panels.rows[0]]
        degrees = "°" if grid.units == "°" else ""
        digits = ".2f" if grid.is_polar else ".1f"
        return whole, Places(
            [0, 0, self.width, self.height],
            [f"{x:{digits}}{degrees}" for x in grid.x[across].tolist()],
            [f"{y:{digits}} {grid.y_units}" for y in grid.y[up].tolist()],
            [units[column // self.x.pitch] for column in range(self.width)],
            tuple(grid.sector.radar.tolist()) if grid.sector else (),
        )

    def _lines(self, panel: Panel) -> dict[str, np.ndarray]:
        cropped = panel.cropped(self.y.shown, self.x.shown)
        return cropped.lines(self._grid.x[self.x.shown], self._grid.y[self.y.shown])

    def _frame(self, at: tuple[int, int]) -> np.ndarray:
        square = np.array([(0, 0), (1, 0), (1, 1), (0, 1), (0, 0)])
        return square * (self.x.size, self.y.size) + self.corner(*at)

    def _on_every_panel(self, corners: np.ndarray) -> np.ndarray:
        return joined([self._placed(np.r_[corners, corners[:1]], at) for at in self._each])

    def _scale_bar(self) -> tuple[float, np.ndarray]:
        """Return a round distance, and a line of that length in the last panel."""
        distance = round_up(self.x.span / 7)
        right = self.width - 0.05 * self.x.size
        ends = [right - distance / self.x.span * self.x.size, right]
        return distance, np.c_[ends, np.full(2, 0.05 * self.y.size)]

    def strokes(
        self,
        focus: tuple[int, int] | None,
        cut: np.ndarray = NO_LINE,
        outline: np.ndarray = NO_LINE,
    ) -> list[Stroke]:
        """Return all lines. The panel at `focus` gets a frame and `cut`, and every one `outline`."""
        parts: dict[str, list[np.ndarray]] = {}
        for at, panel in self._each.items():
            for name, points in self._lines(panel).items():
                if len(points):
                    parts.setdefault(name, []).append(self._placed(points, at))
        marks = [self._frame(focus), self._placed(cut, focus)] if focus else []
        if len(outline):
            marks.append(self._on_every_panel(outline))
        frames = [self._frame(at) for at, panel in self._each.items() if not panel.is_blank]
        _, bar = self._scale_bar()
        return [
            Stroke(joined(frames), _FRAME_COLOUR),
            *panel_strokes({name: joined(lines) for name, lines in parts.items()}),
            *(
                Stroke(self._on_every_panel(each.corners), each.colour, 1.5)
                for each in self.panels.outlines
            ),
            Stroke(joined(marks), OUTLINE_COLOUR, width=2),
            Stroke(bar, "black", width=2.5),
        ]

    def labels(self) -> list[Words]:
        """Return the panels' labels, and the length of the scale bar."""
        distance, bar = self._scale_bar()
        x, y = bar[1] + (0, 0.02 * self.y.size)
        length = f"{distance:g} {self._grid.units}".replace(" °", "°")
        labels = [Words(x, y, length, "bottom_right", is_boxed=True)]
        for at, panel in self._each.items():
            if panel.label:
                x, y = self.corner(*at) + np.array([0.01 * self.x.size, 0.99 * self.y.size])
                labels.append(Words(x, y, panel.label, "top_left", is_boxed=True))
        return labels
