import threading
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hookecho.core.explain.optimize.settings import Settings
from hookecho.dashboard import links, priority, tabs
from hookecho.dashboard.library import Library, Store
from hookecho.dashboard.state import State
from hookecho.dashboard.work_queue import Queue
from hookecho.dashboard.workspace import RADAR_ONLY, Aim
from hookecho.data.bundled import archive_forecasts
from tests.browser import until


def test_the_queue_is_fair_bounded_and_shares():
    queue, gate, ran, heard = Queue(workers=1, longest=3), threading.Event(), [], {}

    def ask(owner, key):
        def work(report):
            gate.wait()
            ran.append(key)
            return key

        news = heard[owner, key] = []
        return queue.request(owner, key, "Job", work, lambda item: news.append(item))

    for owner, key in ("a1", "a2", "a3", "b4", "c2", "d5"):
        ask(owner, key)
    assert "too much" in heard["d", "5"][-1].error
    assert heard["a", "3"][-1].status == "Job: waiting, number 3 in the queue"
    gate.set()
    until(lambda: len(ran) == 4 and heard["a", "3"][-1].value)
    assert ran == ["1", "4", "2", "3"]
    ask("e", "2")
    assert (heard["c", "2"][-1].value, heard["e", "2"][-1].value, len(ran)) == ("2", "2", 4)


def test_work_stops_when_its_last_listener_leaves():
    queue, ticks, done = Queue(workers=1), [], []

    def endless(report):
        while True:
            report(ticks.append(1) or 0)
            time.sleep(0.001)

    leave = [queue.request(owner, "same", "Job", endless, lambda news: None) for owner in "ab"]
    queue.request("c", "next", "Job", lambda report: done.append(1), lambda news: None)
    leave[0]()
    count = len(ticks)
    until(lambda: len(ticks) > count + 5)
    assert not done
    leave[1]()
    until(lambda: done)


@pytest.mark.parametrize(
    ("open_tabs", "head_start", "overlap"), [(1, 60, True), (30, 60, False), (30, 0.01, True)]
)
def test_a_crowds_work_overlaps_only_once_it_is_long(monkeypatch, open_tabs, head_start, overlap):
    monkeypatch.setattr(tabs, "count", lambda: open_tabs)
    queue, gate, second = Queue(head_start=head_start), threading.Event(), threading.Event()
    queue.request("a", 1, "Job", lambda report: gate.wait(), lambda news: None)
    queue.request("b", 2, "Job", lambda report: second.set(), lambda news: None)
    began = second.wait(10 if overlap else 0.2)
    gate.set()
    assert began == overlap
    assert second.wait(10)


def test_steps_run_in_the_order_of_their_keys(monkeypatch):
    monkeypatch.setattr(priority, "LONGEST", 10)
    monkeypatch.setattr(priority, "_line", {})  # nothing expires, however slow the machine
    claims, order = [priority.Claim() for _ in range(5)], []

    def step(k):
        claims[k].wait_turn()
        order.append(k)
        claims[k].release()

    for k in (4, 2, 0, 3, 1):
        threading.Thread(target=step, args=(k,)).start()
    priority.stand_aside()
    assert order == [0, 1, 2, 3, 4]


def test_a_stuck_step_does_not_stop_the_next():
    stuck, following = priority.Claim(), priority.Claim()
    (waiter := threading.Thread(target=following.wait_turn)).start()
    waiter.join(5)
    assert not waiter.is_alive()
    stuck.release()
    following.release()


@pytest.fixture(scope="module")
def new_state(archive, model):
    library = Library({"storms": Store(archive, forecasts=archive_forecasts())}, {"model": model})
    return lambda: State(library.workspace(*library.first), library, None)


def test_a_link_holds_the_whole_view(new_state):
    state, other = new_state(), new_state()
    view = {
        **{
            "page": "optimise",
            "storm": 77,
            "fields": [0, 2],
            "heights": [0, 7],
            "field": 2,
            "height": 7,
        },
        **{"method": "lrp", "masks": ["size"], "eps": 0.1, "percent": (5, 80), "point": (3, 4)},
        **{"environment": RADAR_ONLY, "aim": Aim("radar 3", 5, 0.25, 2.0), "cases": "all"},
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
        "method": "lrp",
    }
    assert [item.split("=")[0] for item in links.restore(state, asked)] == list(asked)[:6]
    assert (state.method, state.optimiser.steps) == ("lrp", 200)


@given(
    st.dictionaries(
        st.sampled_from(["aim", "point", "percent", "fields", "height", "card", "target", "eps"]),
        st.text("0123456789,.-e infradr", max_size=12),
    )
)
def test_no_link_breaks_the_state(new_state, view):
    state = new_state()
    links.restore(state, view)
    assert state.height in state.heights
    assert links.restore(state, links.encode(state)) == []


def test_every_lesson_step_restores_in_full(new_state):
    state = new_state()
    assert len(state.library.lessons) == 5
    for lesson in state.library.lessons.values():
        assert [links.restore(state, step.view) for step in lesson.steps] == [[]] * len(
            lesson.steps
        )


def test_heights_climb_without_passing(new_state):
    state = new_state()
    for _ in range(20):
        state.climb(1)
    assert state.heights == [9, 10, 11]
