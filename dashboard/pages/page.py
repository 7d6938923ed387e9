"""What every page has: a request becomes a result, and that a scene, which is drawn or exported."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, ClassVar, NamedTuple

import xarray as xr

from hookecho.core.support.errors import HookechoError
from hookecho.dashboard.layout import grids
from hookecho.dashboard.layout.live import Live, render
from hookecho.dashboard.runtime.scheduler import Job, Urgency
from hookecho.dashboard.runtime.tab import Paint
from hookecho.dashboard.scenes.words import sentence
from hookecho.dashboard.state.view import State
from hookecho.dashboard.state.workspace import Workspace

_DETAILS_DELAY = 0.1
"""The seconds after which a page's slower parts follow, so that they never hold up the next key."""
_QUICK = 0.5
"""The seconds for which a quick page keeps its last picture while the next is worked out."""
_WITHHELD = "This would give away a case of a blind deck. Answer it on the Review page first."


class Shown(NamedTuple):
    """What is on a page, and what it was made from."""

    request: Any
    look: Any
    result: Any
    scene: Any
    is_final: bool
    """False for a first glimpse, or for a run that is still going."""


class Page:
    """A page is built when it is first opened. While hidden it does no work.

    A subclass declares the parameters that it reads, as the named tuples `request_type` and `look_type` (see
    `state.view`). It gives `compute`, `scene`, `painter` and `dataset`, none of which runs on the
    event loop, and sets `view`, with `cover` over the part that shows the result.
    """

    key: ClassVar[str]
    title: ClassVar[str]
    summary: ClassVar[str]
    """One plain sentence on what the page shows."""
    working: ClassVar[str] = ""
    """For heavy work, what to call it. Its results are kept, and shared between tabs."""
    request_type: ClassVar[type]
    """The parameters that decide the result."""
    look_type: ClassVar[type]
    """The parameters that decide only how it is drawn."""

    shares_scenes: ClassVar[bool] = False
    """Whether a request and a look give every tab the same scene, so that followers can share one."""
    is_blind: ClassVar[bool] = False
    """Whether its link holds only its own parameters, since others could hint at an answer."""

    view: Any
    right_column = ""
    """The name of the column at the right, if the page has one."""

    def __init__(self, state: State) -> None:
        self.state = state
        self.workspace = state.workspace
        self.cover = Live(**grids.FILL)
        self.shown: Shown | None = None
        self.result: Any = None
        """The latest result of heavy work, even if it couldn't be drawn."""
        self.mount: Paint | None = None
        """Puts the page in the window. It is None once that has been done."""
        self._request: Any = None
        self._mounting = state.slot(Urgency.DETAIL)
        self._computing = state.slot(Urgency.HEAVY)
        # Heavy work sends picture after picture, which mustn't hold up other tabs' keys.
        self._drawing = state.slot(Urgency.DETAIL if self.working else Urgency.STEP)
        self._detailing = state.slot(Urgency.DETAIL)
        state.param.watch(self.refresh, [*state.read_by(self), "withheld"])

    @classmethod
    def suits(cls, workspace: Workspace) -> bool:
        """Return whether to offer the page for this store and model."""
        return True

    def keys(self) -> dict[str, Callable[[], Any]]:
        """Return what the page's own keys do. They come before those that all pages share."""
        return {}

    def other_exports(self) -> dict[str, tuple[str, Callable[[Shown, Job], bytes]]]:
        """Return the title, and the function that makes it, of each other kind of file by its ending."""
        return {}

    def narrowed(self, request: Any) -> Any:
        """Return a request without whatever can't affect its result."""
        return request

    def gives_away(self, request: Any) -> bool:
        """Return whether the result would show a storm that a blind deck keeps from this tab."""
        return getattr(request, "storm", None) in self.state.withheld

    def compute(self, request: Any, job: Job) -> Any:
        """Return the result. Heavy work reports its progress, and any result so far, to `job`."""
        raise NotImplementedError

    def scene(self, result: Any, look: Any) -> Any:
        """Return what to draw of a result."""
        raise NotImplementedError

    def painter(self, shown: Shown) -> Paint:
        """Return the paint that puts a scene on the page."""
        raise NotImplementedError

    def details(self, shown: Shown) -> Paint | None:
        """Return a paint of any slower parts, which follows once the view has come to rest."""
        return None

    def dataset(self, shown: Shown) -> xr.Dataset:
        """Return the result, to save as NetCDF."""
        raise NotImplementedError

    def step(self, by: int) -> None:
        """Do what the left and right keys do."""
        self.state.step(by)

    def focus(self) -> None:
        """Put the cursor in the page's form, if it has one."""

    def arrange(self) -> None:
        """Show the controls that apply to the view, and hide the others."""

    def exportable(self) -> Shown:
        """Return what is on the page, if that is the finished answer to its controls."""
        shown = self.shown
        if shown is None or not shown.is_final or (shown.request, shown.look) != self._asked():
            raise HookechoError("There is nothing to export until this page has a finished result.")
        return shown

    def open_with_picture(self) -> None:
        """Draw here and now, so that the page's first picture arrives with the page itself."""
        request, look = self._asked()
        if not self.gives_away(request):
            with suppress(HookechoError):  # The refresh that follows will say why.
                self._prepare(request, look, None, True, Job(print))()

    def refresh(self, *events: Any) -> None:
        """Bring the page up to date with the state or, if it is hidden, withdraw its work."""
        if self.state.page != self.key:
            if self._computing.is_busy:
                self._request = None
            for slot in (self._computing, self._drawing, self._detailing, self._mounting):
                slot.cancel()
            return
        self.arrange()
        request, look = self._asked()
        if self.gives_away(request):
            self.result = None
            self._computing.cancel()
            self._refuse(_WITHHELD)
        elif not self.working:
            self._draw(request, look, None, True)
            self._appear_soon()
            self._detailing.later(_QUICK, self._wait)
        elif request != self._request:
            self._request = request
            self.result = None
            self._drawing.cancel()
            self._detailing.cancel()
            self._wait()
            self._appear_soon()
            job = self.job()
            self._computing.run(
                job.function, self._arrived, self._refuse, key=job.key, title=job.title
            )
        elif self.result is not None:
            self._arrived(self.result)

    def job(self) -> Job:
        """Return the heavy work that the page's controls ask for."""
        request, _ = self._asked()
        key = self.workspace.key, self.key, request
        return Job(partial(self.compute, request), Urgency.HEAVY, key, self.working)

    def _asked(self) -> tuple[Any, Any]:
        return self.narrowed(self.state.take(self.request_type)), self.state.take(self.look_type)

    def _arrived(self, result: Any) -> None:
        self.result = result
        is_final = not self._computing.is_busy
        if is_final:
            self._mounting.cancel()
        self._draw(self._request, self.state.take(self.look_type), result, is_final)

    def _draw(self, request: Any, look: Any, result: Any, is_final: bool) -> None:
        prepare = partial(self._prepare, request, look, result, is_final)
        self._drawing.run(prepare, failed=self._refuse)

    def _prepare(self, request: Any, look: Any, result: Any, is_final: bool, job: Job) -> Paint:
        def work_out() -> Shown:
            found = self.compute(request, job) if result is None else result
            return Shown(request, look, found, self.scene(found, look), is_final)

        if self.shares_scenes:
            shown = self.workspace.lately((self.key, request, look, result, is_final), work_out)
        else:
            shown = work_out()
        paint = self.painter(shown)
        # A browser lays a new page out only once if it arrives whole. A crowd gets pictures first.
        arrives_whole = self.mount and is_final and not self.state.tab.scheduler.is_crowded
        details = self.details(shown) if arrives_whole else None

        def show() -> None:
            self.shown = shown
            self.cover.html = ""
            self._detailing.cancel()
            if details is None:
                self._detailing.run(lambda job: self.details(shown), delay=_DETAILS_DELAY)
            paint()
            if details:
                details()
            self.appear()

        return show

    def appear(self) -> None:
        """Put the page in the window, if it isn't there yet."""
        mount = self.mount
        self.mount = None
        if mount:
            mount()

    def _appear_soon(self) -> None:
        """Put a new page in the window without its first picture, if that is slow to come."""
        if self.mount:
            self._mounting.later(_QUICK, self.appear)

    def _wait(self) -> None:
        self.shown = None
        self.cover.html = render("cover", text=f"{self.working or 'Working'}…", pending=True)

    def _refuse(self, reason: str) -> None:
        self.shown = None
        self._detailing.cancel()
        self._drawing.cancel()
        if self.result is None:
            self._request = None  # The next change asks again.
        self.cover.html = render("cover", text=sentence(reason), pending=False)
        self.appear()
