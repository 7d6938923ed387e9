"""A hodograph in knots, coloured by 3 km layers."""

import numpy as np
import xarray as xr
from bokeh import models

from hookecho.core.weather.thermo import KNOT
from hookecho.dashboard.plots.base import BLUE, GREEN, NEUTRAL, ORANGE, RED, chart, clear, empty

LAYERS = [("0–3", RED), ("3–6", GREEN), ("6–9", ORANGE), ("9–12", BLUE)]
_RINGS = np.arange(20, 181, 20)


class Hodograph:
    """Its cell must be square."""

    def __init__(self) -> None:
        self.figure = chart(x_range=(-40, 80), y_range=(-60, 60), name="hodograph", min_border=0)
        self.figure.axis.visible = self.figure.grid.visible = False
        faint = {"line_color": NEUTRAL, "line_alpha": 0.35}
        self.figure.circle(0, 0, radius=_RINGS, fill_color=None, **faint)
        self.figure.segment([-200, 0], [0, -200], [200, 0], [0, 200], **faint)
        words = {"text_font_size": "9px", "text_color": NEUTRAL}
        self.figure.text(
            _RINGS,
            0,
            [f"{ring} kt" if ring == _RINGS[0] else str(ring) for ring in _RINGS],
            anchor="top_center",
            **words,
        )
        self._layers, self._marks = (
            empty("u", "v", "colour"),
            empty("u", "v", "text", "marker", "anchor"),
        )
        self._points = empty("u", "v", "km", "knots")
        self.figure.multi_line("u", "v", color="colour", line_width=2.5, source=self._layers)
        points = self.figure.scatter("u", "v", size=7, alpha=0, source=self._points)
        self.figure.scatter("u", "v", marker="marker", size=7, color=NEUTRAL, source=self._marks)
        self.figure.text("u", "v", "text", x_offset=5, anchor="anchor", source=self._marks, **words)
        self.figure.add_tools(
            models.HoverTool(renderers=[points], tooltips="@km{0.0} km: @knots{0} kt")
        )

    def show(self, profile: xr.Dataset | None, motions: dict[str, tuple[float, float]]) -> None:
        """Show the winds, and each of the named motions (m/s) that is known."""
        known = np.array([]) if profile is None else np.isfinite(profile["u_wind"].values)
        if profile is None or not known.any():
            clear(self._layers, self._marks, self._points)
            return
        height = profile["height"].values[known]
        km = np.arange(0, 12.01, 0.125)
        u, v = (
            np.interp(1000 * km, height, profile[name].values[known] / KNOT, np.nan, np.nan)
            for name in ("u_wind", "v_wind")
        )
        layers = [(km >= 3 * k) & (km <= 3 * k + 3) for k in range(len(LAYERS))]
        self._layers.data = {
            "u": [u[layer] for layer in layers],
            "v": [v[layer] for layer in layers],
            "colour": [colour for _, colour in LAYERS],
        }
        self._points.data = {"u": u[::4], "v": v[::4], "km": km[::4], "knots": np.hypot(u, v)[::4]}
        marks = {name: np.divide(at, KNOT) for name, at in motions.items() if np.isfinite(at).all()}
        east, north = np.reshape(list(marks.values()), (-1, 2)).T
        shapes = ["circle" if name == "RM" else "triangle" for name in marks]
        anchors = ["bottom_left" if name == "RM" else "top_left" for name in marks]
        self._marks.data = {
            "u": east,
            "v": north,
            "text": list(marks),
            "marker": shapes,
            "anchor": anchors,
        }

        everything = np.array([[0, *u, *east], [0, *v, *north]])
        low, high = np.nanmin(everything, axis=1), np.nanmax(everything, axis=1)
        reach = max((high - low).max() / 2 + 8, 30)
        for axis, centre in zip(
            (self.figure.x_range, self.figure.y_range), (low + high) / 2, strict=True
        ):
            axis.update(start=centre - reach, end=centre + reach)
