"""The real scheduler, with its threads."""

import threading
import time

import pytest

from hookecho.core import HookechoError
from hookecho.dashboard.runtime.scheduler import Job, Scheduler, Urgency
from tests.browser import until


def heavy(function, key=None):
    return Job(function, Urgency.HEAVY, key, "Job")


def ignore(update):
    return None


def test_heavy_work_is_fair_bounded_and_shared():
    scheduler = Scheduler(longest_queue=3, head_start=60)
    began = threading.Event()
    gate = threading.Event()
    ran = []
    heard = {}

    def ask(owner, key):
        def work(job):
            began.set()
            gate.wait()
            ran.append(key)
            return key

        heard[owner, key] = []
        scheduler.submit(heavy(work, key), lambda update: heard[owner, key].append(update), owner)

    ask("a", "1")
    began.wait(10)
    for owner, key in ("a2", "a3", "b4", "c2", "d5"):
        ask(owner, key)
    assert "too much" in heard["d", "5"][-1].error
    assert heard["a", "3"][-1].status == "Job: waiting, number 3 in the queue"
    gate.set()
    until(lambda: heard["a", "3"][-1].value)
    assert ran == ["1", "2", "4", "3"]
    ask("e", "2")
    assert (heard["c", "2"][-1].value, heard["e", "2"][-1].value, len(ran)) == ("2", "2", 4)


def test_work_stops_when_its_last_listener_leaves():
    scheduler = Scheduler(head_start=60)
    ticks = []
    done = []

    def endless(job):
        while True:
            ticks.append(job())
            time.sleep(0.001)

    leave = [scheduler.submit(heavy(endless, "same"), lambda _: None, owner) for owner in "ab"]
    until(lambda: ticks)
    scheduler.submit(heavy(done.append), ignore, "c")
    leave[0]()
    count = len(ticks)
    until(lambda: len(ticks) > count + 5)
    assert not done
    leave[1]()
    until(lambda: done)


@pytest.mark.parametrize(("head_start", "overlap"), [(60, False), (0.01, True)])
def test_heavy_jobs_overlap_only_once_one_is_long(head_start, overlap):
    scheduler = Scheduler(head_start=head_start)
    gate = threading.Event()
    second = threading.Event()
    scheduler.submit(heavy(lambda job: gate.wait()), ignore, "a")
    scheduler.submit(heavy(lambda job: second.set()), ignore, "b")
    began = second.wait(10 if overlap else 0.2)
    gate.set()
    assert began == overlap
    assert second.wait(10)


def test_steps_start_in_the_order_of_their_keys_and_a_stuck_one_holds_none_up():
    scheduler = Scheduler()
    stuck = threading.Event()
    jobs = [Job(lambda job: stuck.wait()), *(Job(lambda job: 1) for _ in range(5))]
    finished = []
    for job in jobs:
        scheduler.submit(job, finished.append, "a")
    until(lambda: len(finished) == 5)
    stuck.set()
    assert sorted(jobs, key=lambda job: job.started) == jobs


def test_a_mistake_is_told_in_its_own_words_and_a_fault_is_logged(caplog):
    def refuse(job):
        raise HookechoError("too few storms")

    scheduler = Scheduler()
    heard = []
    for function in (refuse, lambda job: 1 / 0):
        scheduler.submit(Job(function), lambda update: heard.append(update.error), "a")
    until(lambda: len(heard) == 2)
    assert set(heard) == {
        "too few storms",
        "Something failed (ZeroDivisionError); the terminal has the details.",
    }
    assert "ZeroDivisionError" in caplog.text


@pytest.mark.parametrize("urgency", [Urgency.STEP, Urgency.DETAIL])
def test_heavy_work_stands_aside_for_a_step_and_its_details(urgency, monkeypatch):
    monkeypatch.setattr("hookecho.dashboard.runtime.scheduler._GIVE_WAY", 10)
    scheduler = Scheduler()
    scheduler._head_start[Urgency.STEP] = 10
    began = threading.Event()
    order = []

    def urgent(job):
        began.set()
        time.sleep(0.05)
        order.append("urgent")

    scheduler.submit(Job(urgent, urgency, delay=0.01), ignore, "tab")
    began.wait(10)
    scheduler.give_way(Urgency.HEAVY)
    order.append("heavy")
    assert order == ["urgent", "heavy"]
