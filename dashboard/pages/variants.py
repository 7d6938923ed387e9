"""The Variants page."""

import threading
from collections.abc import Iterator
from functools import lru_cache, partial
from types import SimpleNamespace
from typing import Any

import numpy as np
import xarray as xr

from hookecho import core, data
from hookecho.core.variants.comparison import Comparison
from hookecho.core.variants.run import HERE, assemble, carried_out
from hookecho.dashboard.pages.page import Page
from hookecho.dashboard.plots.importance import NOT_COMPARED, Gallery, MaskedMap, Shares
from hookecho.dashboard.plots.scales import Scale, colours, largest
from hookecho.dashboard.plots.study_maps import StudyMap
from hookecho.dashboard.state import State
from hookecho.dashboard.tasks import Paint, Task
from hookecho.dashboard.widgets import controls, layout
from hookecho.dashboard.widgets.live import Live, render
from hookecho.dashboard.work_queue import Work

_SMALL = {
    "River, linear": "river-linear",
    "River, MLP": "river-mlp",
    "Rain, logistic": "rain-small",
}
_DISTANCE = Scale(
    "Distance", "", "to the furthest variant; grey is not compared", colours("magma", 40), 0, 1
)


def _run(name: str, work: Work) -> xr.Dataset:
    study, results = (
        data.read_study(name, methods=["saliency"], **{"epochs": 5} if "mlp" in name else {}),
        {},
    )
    for index, result in carried_out(study, range(len(study.members)), HERE):
        results[index] = result
        work(len(results), len(study.members), whole := assemble(study, results))
    return whole


class VariantsPage(Page):
    key = "variants"
    title = "Variants"
    summary = (
        "What doesn't survive a change of task is probably spurious. What does isn't proved causal."
    )
    follows = ("study", "method", "masks", "threshold", "eps", "tolerance", "field", "height")

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._task, self._later = Task(self.session), Task(self.session)
        self._running = self.heavy(lambda study: partial(self._watch, study))
        self._watched: xr.Dataset | None = None
        self._map, self._distance = MaskedMap("importance"), MaskedMap("distance")
        self._gallery, self._shares = Gallery(), Shares()
        self._toggles, self._about = controls.MaskToggles(state), Live()
        self._skill = Live(**layout.FILL)
        self._slice = layout.row(controls.field(state), controls.height(state), columns="3fr 2fr")
        self._whole = lru_cache(1)(self._distances)
        self._in_gallery: object = None
        self._open: tuple[xr.Dataset, Comparison, StudyMap] | None = None
        state.param.watch(self._stop_watching, "study")

    def __panel__(self) -> Any:
        state, parameters = self.state, self.state.param
        small = layout.menu("A small study", _SMALL, value="river-mlp")
        start = layout.button("Run", lambda: self._start(small.value))
        side = layout.stack(
            layout.select(
                parameters.study,
                "Task and model",
                {v: k for k, v in state.library.study_titles.items()},
            ),
            controls.method(state)[0],
            self._slice,
            self._toggles.view,
            layout.slider(parameters.threshold, "Threshold", 0.01),
            layout.notched(parameters.eps, "eps"),
            layout.notched(parameters.tolerance, "Tolerance, cells"),
            layout.row(small, start, columns="2fr 1fr"),
            self._about,
        )
        top = layout.grid(
            self._map.view, self._distance.view, self._shares.view, columns="3fr 3fr 2fr", gap=14
        )
        main = layout.grid(top, layout.plot(self._gallery.figure), rows="3fr 2fr")
        return layout.grid(side, main, self._skill, columns=f"{layout.SIDE} 1fr auto", gap=12)

    def _start(self, name: str) -> None:
        self._running.start(None, "Training variants", partial(_run, name))

    def _watch(self, study: xr.Dataset | None) -> None:
        self._watched = study
        self.refresh()

    def _stop_watching(self, event: Any) -> None:
        self._running.cancel()
        self._watch(None)

    def step(self, by: int) -> None:
        self.state.threshold = float(np.clip(round(self.state.threshold + by / 20, 2), 0, 1))

    def refresh(self) -> None:
        self._task.start(partial(self._draw, self.state.snapshot(), self._watched))

    def _opened(
        self, view: SimpleNamespace, watched: xr.Dataset | None
    ) -> tuple[xr.Dataset, Comparison, StudyMap]:
        library, last = self.state.library, self._open
        study = library.study(view.study) if watched is None else watched
        if watched is None:
            comparison = library.comparison(view.study, view.method)
        else:
            comparison = last[1] if last and last[0] is study else Comparison(study)
        if not (last and last[1] is comparison):
            last = self._open = study, comparison, StudyMap(study, comparison)
        return last

    def _at(self, view: SimpleNamespace, comparison: Comparison, maps: StudyMap) -> tuple[int, ...]:
        """The field and height in focus or, along any other leading dimension, the first."""
        wanted = {
            "field": self.workspace.fields[view.field],
            "height": self.workspace.heights[view.height],
        }
        return tuple(
            int((comparison.original[dim].values == wanted.get(str(dim))).argmax())
            for dim in maps.leading
        )

    @staticmethod
    def _distances(comparison: Comparison, eps: float, tolerance: int) -> dict[str, np.ndarray]:
        return {
            kind: comparison.verdict([kind], eps, tolerance).distance for kind in comparison.kinds
        }

    def _draw(
        self, view: SimpleNamespace, watched: xr.Dataset | None, cancelled: threading.Event
    ) -> Iterator[Paint]:
        self._later.cancel()
        study, comparison, maps = self._opened(view, watched)
        at, chosen = (
            self._at(view, comparison, maps),
            [k for k in comparison.kinds if k in view.masks],
        )
        verdict = comparison.verdict(chosen or comparison.kinds, view.eps, view.tolerance, at)
        importance = comparison.original.values[at] / (comparison.original.values.mean() or 1)
        flagged, compared = verdict.distance > view.threshold, np.isfinite(verdict.distance)
        words = [
            "Not compared",
            "Not flagged",
            *(
                f"Flagged by {k}: {n}"
                for k, n in zip(comparison.kind, comparison.names, strict=True)
            ),
        ]
        readout = {
            "importance": importance,
            "distance": verdict.distance,
            "verdict": np.where(flagged, verdict.variant + 2, compared),
        }
        scale = Scale(
            "Importance",
            "",
            f"over its mean; {maps.units}",
            colours("viridis", 40),
            0,
            largest(importance) or 1,
        )
        paints = [
            self._map.prepare(
                maps, scale, readout | {"value": importance}, words, flagged if chosen else None
            ),
            self._distance.prepare(
                maps,
                _DISTANCE,
                readout | {"value": np.nan_to_num(verdict.distance, nan=NOT_COMPARED)},
                words,
                None,
            ),
        ]
        yield lambda: [paint() for paint in paints]
        self._later.follow(lambda _: [self._rest(view, study, comparison, maps, at, scale)], 0.1)

    def _rest(
        self,
        view: SimpleNamespace,
        study: xr.Dataset,
        comparison: Comparison,
        maps: StudyMap,
        at: tuple[int, ...],
        scale: Scale,
    ) -> Paint:
        paints = [
            self._shares.prepare(self._whole(comparison, view.eps, view.tolerance), view.threshold)
        ]
        if self._in_gallery != (comparison, at):
            paints.append(
                self._gallery.prepare(maps.members(at), comparison.names, comparison.failed, scale)
            )
        members = study[["skill", "baseline", "failed"]].to_dataframe()
        skill = render("members", members=list(members.itertuples()), study=study.attrs)
        about = render(
            "study",
            study=study.attrs,
            method=comparison.method,
            wanted=view.method,
            failed=comparison.failed,
        )

        def paint() -> None:
            self._in_gallery, self._skill.html, self._about.html = (comparison, at), skill, about
            self._toggles.offer(comparison.kinds)
            layout.show(self._slice, bool(maps.leading))
            for each in paints:
                each()

        return paint

    def dataset(self) -> xr.Dataset:
        view = self.state.snapshot()
        study, comparison, _ = self._opened(view, self._watched)
        return core.variant_masks(
            study, view.threshold, view.eps, view.tolerance, comparison.method
        )

    def figure(self) -> Any:
        from hookecho.dashboard.figures import study_figure

        view = self.state.snapshot()
        study, comparison, maps = self._opened(view, self._watched)
        return study_figure(
            study,
            view.threshold,
            view.eps,
            view.tolerance,
            comparison.method,
            self._at(view, comparison, maps),
        )
