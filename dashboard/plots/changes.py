"""Plots of an optimisation: the changed sounding, and the curves of probability and loss."""

from typing import Any

import numpy as np
import xarray as xr
from bokeh import models

from hookecho.dashboard.indices import sounding_indices
from hookecho.dashboard.plots import skewt
from hookecho.dashboard.plots.base import BLUE, GREEN, NEUTRAL, PURPLE, RED, chart, compact, empty
from hookecho.dashboard.plots.scales import largest, round_up
from hookecho.dashboard.tasks import Paint
from hookecho.dashboard.widgets import layout

_CHANGES = {"temperature": RED, "dewpoint": GREEN, "knots": BLUE}


class ChangedSkewT(skewt.SkewT):
    """An optimised sounding over its original and a pinned one, with the change beside them."""

    def __init__(self) -> None:
        super().__init__(models.Range1d(-1, 1))
        self._original = self.add_trace(width=1, alpha=0.8).data_source
        self._pinned = self.add_trace(colour=PURPLE, width=1.5, line_dash=[2, 2]).data_source
        self._change = empty("y", "km", *_CHANGES)
        self.side.xaxis.ticker.desired_num_ticks = 3
        self.side.add_layout(models.Span(location=0, dimension="height", line_color=NEUTRAL))
        lines = [
            self.side.line(name, "y", source=self._change, color=c) for name, c in _CHANGES.items()
        ]
        tip = "@km{0.0} km: T @temperature{+0.0} K, Td @dewpoint{+0.0} K, speed @knots{+0.0} kt"
        self.side.add_tools(models.HoverTool(renderers=lines[:1], tooltips=tip, mode="hline"))
        self.view = layout.grid(
            layout.plot(self.figure), layout.plot(self.side), columns="3fr 1fr", gap=0
        )

    def prepare(
        self,
        original: xr.Dataset | None,
        changed: xr.Dataset | None,
        pinned: xr.Dataset | None = None,
    ) -> Paint:
        before, after, kept = map(skewt.trace, (original, changed, pinned))
        change = {name: np.subtract(after[name], before[name]) for name in _CHANGES}
        reach = round_up(max(1.0, *map(largest, change.values())))
        indices = None if changed is None else sounding_indices(changed)

        def paint() -> None:
            self.show(after, indices)
            self.side.x_range.update(start=-1.2 * reach, end=1.2 * reach)
            self._original.data, self._pinned.data = before, kept
            self._change.data = change | {"y": after["y"], "km": after["km"]}

        return paint


class Curves:
    """Probability and loss against step, for a run and a pinned one."""

    def __init__(self) -> None:
        self._steps = models.Range1d(0, 200)
        self._sources = [empty("step", "probability", "loss") for _ in range(2)]
        self._sources[0].name = "curves"
        probability = chart(
            title="Probability, by step", x_range=self._steps, y_range=(-0.03, 1.03)
        )
        probability.yaxis.formatter = models.NumeralTickFormatter(format="0%")
        loss = chart(title="Loss", x_range=self._steps, y_axis_type="log", y_range=(1e-3, 1.5))
        self._losses = loss.y_range
        styles: list[dict[str, Any]] = [{"color": BLUE}, {"color": PURPLE, "line_dash": [2, 2]}]
        for figure, name in ((probability, "probability"), (loss, "loss")):
            for source, style in zip(self._sources, styles, strict=True):
                figure.line("step", name, source=source, width=2, **style)
            tip = "step @step: @probability{0.0%}, loss @loss{0.00000}"
            figure.add_tools(models.HoverTool(tooltips=tip, mode="vline"))
            figure.min_border_right = 14
        self.view = layout.grid(layout.plot(probability), layout.plot(loss), columns="1fr 1fr")

    def prepare(self, steps: int, *results: xr.Dataset) -> Paint:
        tables: list[dict[str, Any]] = [{"step": [], "probability": [], "loss": []}] * 2
        for k, result in enumerate(results):
            tables[k] = {
                "step": compact(result["step"]),
                "probability": compact(result["probability_history"].mean("storm")),
                "loss": compact(np.maximum(result["loss_history"].mean("storm"), 1e-9)),
            }

        def paint() -> None:
            self._steps.end = max(steps, *(len(table["step"]) - 1 for table in tables))
            losses = np.concatenate([table["loss"] for table in tables])
            self._losses.update(start=min(losses.min() / 1.5, 0.01), end=max(losses.max(), 1) * 1.5)
            for source, table in zip(self._sources, tables, strict=True):
                source.data = table

        return paint
