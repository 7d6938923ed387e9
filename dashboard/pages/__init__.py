"""One module a page."""

from hookecho.dashboard.pages.composites import CompositesPage
from hookecho.dashboard.pages.event import EventPage
from hookecho.dashboard.pages.neurons import NeuronsPage
from hookecho.dashboard.pages.optimise import OptimisePage
from hookecho.dashboard.pages.page import Page
from hookecho.dashboard.pages.review import ReviewPage
from hookecho.dashboard.pages.skill import SkillPage
from hookecho.dashboard.pages.storms import StormsPage
from hookecho.dashboard.pages.variants import VariantsPage
from hookecho.dashboard.pages.what_if import WhatIfPage
from hookecho.dashboard.state.view import State

_IN_ORDER: list[type[Page]] = [
    StormsPage,
    EventPage,
    OptimisePage,
    WhatIfPage,
    CompositesPage,
    NeuronsPage,
    VariantsPage,
    SkillPage,
    ReviewPage,
]
PAGES = {page.key: page for page in _IN_ORDER}
PagesState = State.with_pages(PAGES)
"""The class of a tab's state, with the parameters of every page."""
