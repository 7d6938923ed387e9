"""The Variants page."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, NamedTuple
from urllib.parse import urlencode

import numpy as np
import param
import xarray as xr

from hookecho import core, data
from hookecho.core.variants.comparison import TRUTHS
from hookecho.core.variants.run import HERE, assemble, carried_out
from hookecho.dashboard.layout import controls, grids
from hookecho.dashboard.layout.live import Live, note, render
from hookecho.dashboard.pages.page import Page, Shown
from hookecho.dashboard.plots.study import StudyPlots
from hookecho.dashboard.runtime.scheduler import Job, Urgency
from hookecho.dashboard.runtime.tab import Paint, in_turn
from hookecho.dashboard.scenes.study import TRUTH_COLOURS, CachedComparison, StudyScene, study_scene
from hookecho.dashboard.state.stores import LEAKY_STORMS
from hookecho.dashboard.state.studies import Masks
from hookecho.dashboard.state.view import UNLINKED, Choices, State
from hookecho.dashboard.widgets import choosers
from hookecho.data import bundled

_RUNS = {
    "River, linear": "river-linear",
    "River, MLP": "river-mlp",
    "Rain, logistic": "rain-small",
    "Real: rain over Iberia": "iberia",
    "Real: rain at a Spanish station": "spain-station",
    "Real: the Amur, from your copy": "amur",
}
"""The studies that are trained on request, after any download."""
_OWN_RUN = "own-run"


@dataclass(frozen=True, eq=False)
class Result:
    """A study as far as it has been trained, ready to compare."""

    study: xr.Dataset
    comparison: CachedComparison


class Request(NamedTuple):
    """One of the library's studies, or the one that this tab is training."""

    study: Annotated[str, Choices(lambda state: list(state.library.studies.titles))]
    own_run: Annotated[Result | str | None, param.Parameter(precedence=UNLINKED)]
    """Until there is a result, the words to show in its place."""
    method: str


class Look(NamedTuple):
    """The masks, and which map to show of a study that has several."""

    masking: Masks
    field: str
    height: float
    hatched: Annotated[bool, param.Boolean(default=True)]
    """Whether every mask is on while none is chosen. Other pages then show none."""
    truth: Annotated[bool, param.Boolean(default=False)]
    truth_map: Annotated[str, param.Selector(objects=list(TRUTHS))]
    """Whose map to show, of a planted study that has several."""

    def kinds(self, comparison: CachedComparison) -> tuple[str, ...]:
        """Return the types of variant whose masks are on."""
        return self.masking.masks or (tuple(comparison.kinds) if self.hatched else ())


def _train(name: str, job: Job) -> Result:
    """Train a small study, and report it after each member."""
    from hookecho.data.studies.read import fetch_example

    fetch_example(name, job)
    shortened = {"epochs": 5} if "mlp" in name else {}
    study = data.read_study(name, methods=["saliency"], **shortened)
    members = {}
    for index, member in carried_out(study, range(len(study.members)), HERE):
        members[index] = member
        so_far = assemble(study, members)
        result = Result(so_far, CachedComparison(so_far))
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
        self.toggles = Live(self._toggle)
        self.truth = Live(self._reveal)
        self.about = Live()
        self.members = Live(**grids.FILL)
        self._slice = choosers.panel(state)
        self._titles = {title: name for name, title in state.library.studies.titles.items()}
        self.menu = controls.select(state.param.study, "Task and model", self._titles)
        small = controls.menu("A small study", list(_RUNS), value="River, MLP")
        self.threshold = controls.slider(state.param.threshold, "Threshold", 0.01)
        side = grids.stack(
            self.menu,
            choosers.method(state)[0],
            self._slice,
            self.toggles,
            self.threshold,
            controls.notched(state.param.eps, "eps"),
            controls.notched(state.param.tolerance, "Tolerance, cells or gauges"),
            grids.row(
                small, controls.button("Run", lambda: self.run(small.value)), columns="2fr 1fr"
            ),
            self.about,
        )
        maps = grids.grid(self._plots.importance, self._plots.distance, columns="1fr 1fr", gap=14)
        main = grids.grid(self.truth, maps, self._plots.gallery, rows="auto 2fr 1fr", gap=4)
        right = grids.grid(self._plots.shares, self.members, rows="2fr 3fr")
        self.view = grids.columns(side, main, right, self.cover)

    def run(self, title: str) -> None:
        """Train one of `_RUNS`, for every tab that asks. It goes on while other views are open."""
        state = self.state
        state.param.study.objects = [*self._titles.values(), _OWN_RUN]
        self.menu.options = self._titles | {f"{title} (your run)": _OWN_RUN}
        state.param.update(
            own_run="Getting the data, and training the first model…", study=_OWN_RUN
        )
        show = partial(setattr, state, "own_run")
        name = _RUNS[title]
        train = partial(_train, name)
        self._training.run(train, show, show, key=("study", name), title="Training variants")

    def _toggle(self, place: str) -> None:
        if self.shown:
            comparison = self.shown.result.comparison
            chosen = set(self.state.take(Look).kinds(comparison)) ^ {comparison.kinds[int(place)]}
            self.state.param.update(masks=tuple(sorted(map(str, chosen))), hatched=bool(chosen))

    def _reveal(self, what: str, name: str = "") -> None:
        if what == "truth":
            self.state.truth = not self.state.truth
        else:
            self.state.truth_map = name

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
        studies = self.state.library.studies
        return request.own_run or Result(
            studies.open(request.study), studies.comparison(request.study, request.method)
        )

    def scene(self, result: Result, look: Look) -> StudyScene:
        """Mask the map of the field and height in focus or, where it has no such, its first."""
        comparison = result.comparison
        original = comparison.original
        wanted = {"field": look.field, self.workspace.grid.vertical: look.height}
        at = [int(np.argmax(original[k].values == wanted.get(str(k)))) for k in original.dims[:-2]]
        if comparison.truth:
            at = list(comparison.map_of(look.truth_map))
        settings = look.masking._replace(masks=look.kinds(comparison))
        return study_scene(result.study, *settings, at=at, comparison=comparison, truth=look.truth)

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
        """Paint the maps, the shares, the gallery, and the toggles of the masks and the truth."""
        comparison = shown.result.comparison
        toggles = render("masks", kinds=comparison.kinds, on=shown.look.kinds(comparison))
        truth = self._truth(shown) if comparison.truth else ""

        def paint() -> None:
            self.toggles.html = toggles
            self.truth.html = truth

        return in_turn(paint, self._plots.painter(shown.scene))

    def _truth(self, shown: Shown) -> str:
        """Say that a leak was planted or, on request, what it is and how much of it is flagged."""
        study = shown.result.study
        storms = {}
        if study.attrs.get("model_hash") == bundled.leaky_model().hash:
            storms = {"store": LEAKY_STORMS, "model": study.model, "heights": "1,10"}
            storms["masks"] = ",".join(shown.result.comparison.kinds)
        return render(
            "truth",
            study=study.attrs,
            shown=shown.look.truth,
            is_hatched=shown.scene.importance.hatched is not None,
            flagged=shown.scene.truth_flagged,
            colours=TRUTH_COLOURS,
            maps=TRUTHS if shown.result.comparison.original.ndim > 2 else (),
            map=shown.look.truth_map,
            storms=urlencode(storms),
        )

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
            grids.show(self._slice, comparison.original.ndim > 2 and not comparison.truth)

        return paint
