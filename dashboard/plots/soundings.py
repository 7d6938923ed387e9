"""A skew-T with the sounding's attribution beside it, or with an optimisation's change."""

from typing import Any

import numpy as np
from bokeh import models

from hookecho.core.dataset.fields import SOUNDING_FIELDS
from hookecho.dashboard.layout import grids
from hookecho.dashboard.plots.canvas import Lines, Stroke, add_boxes, compact, set_range
from hookecho.dashboard.plots.skewt import Levels, SkewT, bands, log_p
from hookecho.dashboard.runtime.tab import Paint, in_turn
from hookecho.dashboard.scenes import scales
from hookecho.dashboard.scenes.scene import Sounding
from hookecho.dashboard.scenes.sounding import Strip, attribution_strip


def _cells(strip: Strip) -> dict[str, Any]:
    count = len(strip.fields)
    y = log_p(strip.borders)
    places = [list(SOUNDING_FIELDS).index(field.name) for field in strip.fields]
    left = np.repeat(places, len(strip.km))
    values = strip.values.ravel()
    return {
        "left": compact(left),
        "right": compact(left + 1),
        "bottom": compact(np.tile(y[:-1], count)),
        "top": compact(np.tile(y[1:], count)),
        "colour": scales.signed_scale(scales.largest(values)).colour(values).tolist(),
        "note": [
            f"{field.title} at {km:.2f} km: attribution {value:+.2g}"
            for field, row in zip(strip.fields, strip.values.tolist(), strict=True)
            for km, value in zip(strip.km.tolist(), row, strict=True)
        ],
    }


class AttributedSkewT:
    """A skew-T, with a column of coloured cells for each of the sounding's fields."""

    def __init__(self) -> None:
        self.skewt = SkewT()
        side = self.skewt.side
        set_range(side.plot.x_range, 0, len(SOUNDING_FIELDS))
        names = {k + 0.5: field.short for k, field in enumerate(SOUNDING_FIELDS.values())}
        side.add_axis("below", names)
        self.cells = add_boxes(side)
        self.view = grids.grid(self.skewt.canvas.view, side.view, columns="1fr 84px", gap=0)

    def painter(self, sounding: Sounding | None) -> Paint:
        """Prepare a sounding, off the event loop."""
        strip = attribution_strip(sounding) if sounding else None

        def arrange() -> None:
            self.skewt.side.plot.visible = strip is not None
            widths = "minmax(0,1fr) " + ("0" if strip is None else "84px")
            grids.restyle(self.view, {"grid-template-columns": widths})

        cells = self.cells.replace(None if strip is None else _cells(strip))
        return in_turn(self.skewt.painter(sounding), cells, arrange)


class ChangedSkewT:
    """An optimised sounding over its original and a pinned one, with the change beside them."""

    def __init__(self) -> None:
        self.skewt = SkewT()
        side = self.skewt.side
        side.add_axis("below", ticker=models.BasicTicker(desired_num_ticks=3))
        self._lines = Lines(side)
        self._readout = add_boxes(side)
        self.view = grids.grid(self.skewt.canvas.view, side.view, columns="3fr 1fr", gap=0)

    def painter(self, sounding: Sounding | None) -> Paint:
        """Prepare the sounding of an optimisation's scene, off the event loop."""
        before = Levels.of(sounding.others[0].profile if sounding else None)
        after = Levels.of(sounding.profile if sounding else None)
        changes = {
            scales.RED: after.temperature - before.temperature,
            scales.GREEN: after.dewpoint - before.dewpoint,
            scales.BLUE: after.knots - before.knots,
        }
        reach = 1.2 * scales.round_up(max(1.0, *map(scales.largest, changes.values())))
        strokes = [Stroke(np.array([(0, -1), (0, 3)]), scales.NEUTRAL)]
        strokes += [Stroke(np.c_[change, after.y], colour) for colour, change in changes.items()]
        notes = [
            f"{km:.1f} km: T {temperature:+.1f} K, Td {dewpoint:+.1f} K, speed {knots:+.1f} kt"
            for km, temperature, dewpoint, knots in zip(after.km, *changes.values(), strict=True)
        ]
        return in_turn(
            self.skewt.painter(sounding),
            lambda: set_range(self.skewt.side.plot.x_range, -reach, reach),
            self._lines.painter(strokes),
            self._readout.replace(bands(after.y, notes)),
        )
