import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from hookecho.core.explain.optimize.settings import Settings
from hookecho.dashboard.pages import PagesState
from hookecho.dashboard.runtime.tab import Tab
from hookecho.dashboard.state import links
from hookecho.dashboard.state.stores import simulated
from hookecho.dashboard.state.workspace import RADAR_ONLY, Aim
from tests.pages.inline import library_of, open_tab


@pytest.fixture(scope="module")
def new_state(model):
    library = library_of(simulated(), model)
    return lambda: PagesState(
        library.workspace(*library.first), library, Tab(library.scheduler, print)
    )


def test_a_link_holds_the_whole_view(new_state):
    state = new_state()
    other = new_state()
    view = {
        "page": "optimise",
        "storm": 17,
        "fields": ("reflectivity", "vorticity"),
        "heights": (1000, 8000),
        "field": "vorticity",
        "height": 8000,
        "method": "lrp",
        "masks": ("size",),
        "eps": 0.1,
        "percent": (5, 80),
        "point": (3, 4),
        "environment": RADAR_ONLY,
        "aim": Aim("radar 3", 5, 0.25, 2.0),
        "cases": "all",
        "cutoff": 0.35,
        "optimiser": Settings(l2=30.0, target=0.95, physical=False),
    }
    state.param.update(view)
    assert links.restore(other, links.encode(state)) == []
    assert {name: getattr(other, name) for name in view} == view


def test_a_stale_or_greedy_link_says_what_was_lost(new_state):
    state = new_state()
    asked = {
        "storm": "gone",
        "steps": "99999999",
        "smoothing": "nan",
        "store2": "/etc",
        "heights": "2,40",
        "masks": "size,colour",
        "reviewer": "Ann",
        "method": "lrp",
    }
    assert [item.split("=")[0] for item in links.restore(state, asked)] == list(asked)[:-1]
    assert (state.method, state.optimiser.steps) == ("lrp", 200)


@settings(suppress_health_check=[HealthCheck.too_slow])
@given(
    st.dictionaries(
        st.sampled_from(
            ["aim", "point", "percent", "fields", "height", "card", "target", "picked"]
        ),
        st.text("0123456789,.-e infradr|", max_size=12),
    )
)
def test_no_link_breaks_the_state(new_state, view):
    state = new_state()
    links.restore(state, view)
    assert state.height in state.heights
    assert links.restore(state, links.encode(state)) == []


def test_every_lesson_step_restores_in_full(new_state):
    state = new_state()
    lessons = state.library.lessons.values()
    views = [lesson.view(k) for lesson in lessons for k in range(len(lesson.steps))]
    assert len(views) >= 20
    for view in (view for view in views if view["model"] != "leaky model"):
        assert (view.pop("store"), view.pop("model")) == ("simulated storms", "teaching model")
        assert links.restore(state, view) == []


def test_heights_climb_without_passing(new_state):
    state = new_state()
    for _ in range(20):
        state.climb(1)
    assert state.heights == (10000, 11000, 12000)


def test_a_list_from_the_neurons_page_is_in_the_link(library):
    tab = open_tab(library, page="neurons", theme="dark")
    tab.click(tab.page.actions, "similar")
    again = open_tab(library, **tab.link)
    assert again.state.listed.tolist() == tab.state.listed.tolist()
    assert again.state.picked.title.startswith("Most like")
    assert again.link["theme"] == "dark"
