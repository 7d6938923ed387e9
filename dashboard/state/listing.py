"""Keeping a tab's list of cases up to date."""

from functools import partial
from typing import Any

from hookecho.dashboard.runtime.scheduler import Job, Urgency
from hookecho.dashboard.runtime.tab import Paint
from hookecho.dashboard.state.view import POLL_SECONDS, Filters, State


def keep_listed(state: State) -> None:
    """Keep a state's list and sets true to its filters and to the forecasts so far."""
    filtering = state.slot()
    watching = state.slot(Urgency.DETAIL)

    def show(listing: dict[str, Any], to_first: bool, was_filtered: bool) -> None:
        if to_first and len(listing["listed"]):
            listing["storm"] = int(listing["listed"][0])
        if not was_filtered and listing["tenths_scored"] == state.tenths_scored:
            del listing["sets"]  # Pages that work on a set start again only at each tenth.
        state.param.update(listing)
        watch()

    def watch() -> None:
        if state.tenths_scored < 10:
            filters = state.take(Filters)
            watching.run(
                lambda job: state.listing(filters), lambda new: show(new, False, False), delay=1
            )

    def refilter(*events: Any) -> None:
        changed = {event.name for event in events}
        is_filtered = not changed.isdisjoint(Filters._fields)
        if not is_filtered and "withheld" not in changed:
            return
        watching.cancel()
        if "listed" in changed:  # A link, or another page, has brought its own list and storm.
            filtering.cancel()
            watch()
        else:
            filters = state.take(Filters)
            filtering.run(
                lambda job: state.listing(filters), lambda new: show(new, is_filtered, True)
            )

    state.param.watch(refilter, [*Filters._fields, "listed", "withheld"])
    watch()


def keep_blind(state: State) -> None:
    """Keep from a guest the cases of blind decks that they haven't answered, as those change."""
    polling = state.slot(Urgency.DETAIL)
    reviews = state.library.reviews

    def look(seen: tuple[int, str] | None, job: Job) -> Paint:
        now = reviews.changes, state.reviewer
        withheld = state.withheld if now == seen else state.find_withheld()

        def paint() -> None:
            if withheld != state.withheld:
                state.withheld = withheld
            polling.run(partial(look, now), delay=POLL_SECONDS)

        return paint

    if state.tab.access == "guest":
        polling.run(partial(look, None), delay=POLL_SECONDS)
