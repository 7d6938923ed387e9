"""The Variants page."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, NamedTuple

import numpy as np
import param
import xarray as xr

from hookecho import core, data
from hookecho.core.variants.comparison import Comparison
from hookecho.core.variants.run import HERE, assemble, carried_out
from hookecho.dashboard.layout import controls, grids
from hookecho.dashboard.layout.live import Live, note, render
from hookecho.dashboard.pages.page import Page, Shown
from hookecho.dashboard.plots.study import StudyPlots
from hookecho.dashboard.runtime.scheduler import Job, Urgency
from hookecho.dashboard.runtime.tab import Paint
from hookecho.dashboard.scenes.study import StudyScene, study_scene
from hookecho.dashboard.state.library import Masks
from hookecho.dashboard.state.view import UNLINKED, Choices, State
from hookecho.dashboard.widgets import choosers

_SMALL_STUDIES = {
    "River, linear": "river-linear",
    "River, MLP": "river-mlp",
    "Rain, logistic": "rain-small",
}
_OWN_RUN = "own-run"


@dataclass(frozen=True, eq=False)
class Result:
    """A study as far as it has been trained, ready to compare."""

    study: xr.Dataset
    comparison: Comparison


class Request(NamedTuple):
    """One of the library's studies, or the one that this tab is training."""

    study: Annotated[str, Choices(lambda state: list(state.library.study_titles))]
    own_run: Annotated[Result | str | None, param.Parameter(precedence=UNLINKED)]
    """Until there is a result, the words to show in its place."""
    method: str


class Look(NamedTuple):
    """The masks, and which map to show of a study that has several."""

    masking: Masks
    field: str
    height: float


def _train(name: str, job: Job) -> Result:
    """Train a small study, and report it after each member."""
    shortened = {"epochs": 5} if "mlp" in name else {}
    study = data.read_study(name, methods=["saliency"], **shortened)
    members = {}
    for index, member in carried_out(study, range(len(study.members)), HERE):
        members[index] = member
        so_far = assemble(study, members)
        result = Result(so_far, Comparison(so_far))
        job(len(members), len(study.members), result)
    return result


class VariantsPage(Page):
    """A study's description under its masks."""

    key = "variants"
    title = "Variants"
    summary = (
        "What doesn't survive a change of task is probably spurious. What does isn't proved causal."
    )
    right_column = "Skill"
    request_type = Request
    look_type = Look

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._training = state.slot(Urgency.HEAVY)
        self._plots = StudyPlots()
        self._toggles = choosers.MaskToggles(state)
        self.about = Live()
        self.members = Live(**grids.FILL)
        self._slice = choosers.panel(state)
        self._titles = {title: name for name, title in state.library.study_titles.items()}
        self.menu = controls.select(state.param.study, "Task and model", self._titles)
        small = controls.menu("A small study", list(_SMALL_STUDIES), value="River, MLP")
        self.threshold = controls.slider(state.param.threshold, "Threshold", 0.01)
        side = grids.stack(
            self.menu,
            choosers.method(state)[0],
            self._slice,
            self._toggles.view,
            self.threshold,
            controls.notched(state.param.eps, "eps"),
            controls.notched(state.param.tolerance, "Tolerance, cells"),
            grids.row(
                small, controls.button("Run", lambda: self.run(small.value)), columns="2fr 1fr"
            ),
            self.about,
        )
        maps = grids.grid(self._plots.importance, self._plots.distance, columns="1fr 1fr", gap=14)
        main = grids.grid(maps, self._plots.gallery, rows="3fr 2fr")
        right = grids.grid(self._plots.shares, self.members, rows="2fr 3fr")
        self.view = grids.columns(side, main, right, self.cover)

    def run(self, title: str) -> None:
        """Train one of the small studies. It goes on while other pages or studies are open."""
        state = self.state
        state.param.study.objects = [*self._titles.values(), _OWN_RUN]
        self.menu.options = self._titles | {f"{title} (your run)": _OWN_RUN}
        state.param.update(own_run="Training the first model…", study=_OWN_RUN)
        show = partial(setattr, state, "own_run")
        self._training.run(
            partial(_train, _SMALL_STUDIES[title]), show, show, title="Training variants"
        )

    def step(self, by: int) -> None:
        """Move the threshold by a twentieth."""
        self.state.threshold = float(np.clip(round(self.state.threshold + by / 20, 2), 0, 1))

    def narrowed(self, request: Request) -> Request:
        """Ignore this tab's own run while another study is on show."""
        return request if request.study == _OWN_RUN else request._replace(own_run=None)

    def compute(self, request: Request, job: Job) -> Result:
        """Open the study."""
        if isinstance(request.own_run, str):
            raise core.HookechoError(request.own_run)
        library = self.state.library
        return request.own_run or Result(
            library.study(request.study), library.comparison(request.study, request.method)
        )

    def scene(self, result: Result, look: Look) -> StudyScene:
        """Mask the map of the field and height in focus or, where it has no such, its first."""
        original = result.comparison.original
        wanted = {"field": look.field, self.workspace.grid.vertical: look.height}
        at = [int(np.argmax(original[k].values == wanted.get(str(k)))) for k in original.dims[:-2]]
        return study_scene(result.study, *look.masking, at=at, comparison=result.comparison)

    def dataset(self, shown: Shown) -> xr.Dataset:
        """Return the masks of every type of variant."""
        _, threshold, eps, tolerance = shown.look.masking
        study = shown.result.study
        return core.variant_masks(study, threshold, eps, tolerance, shown.result.comparison.method)

    def exportable(self) -> Shown:
        """Refuse a run that is still training."""
        if self.state.study == _OWN_RUN and self._training.is_busy:
            raise core.HookechoError("There is nothing to export until this study is trained.")
        return super().exportable()

    def painter(self, shown: Shown) -> Paint:
        """Paint the maps, the shares and the gallery."""
        return partial(self._plots.show, shown.scene)

    def details(self, shown: Shown) -> Paint:
        """Paint the words and the table of skill."""
        study = shown.result.study
        comparison = shown.result.comparison
        members = study[["skill", "baseline", "failed"]].to_dataframe()
        table = render("members", members=list(members.itertuples()), study=study.attrs)
        about = render(
            "study",
            study=study.attrs,
            method=comparison.method,
            wanted=shown.request.method,
            failed=comparison.failed,
        )

        def paint() -> None:
            self.members.html = table
            self.about.html = about + note(" ".join(shown.scene.map.notes))
            self._toggles.offer(comparison.kinds)
            grids.show(self._slice, comparison.original.ndim > 2)

        return paint
