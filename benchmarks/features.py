"""Every feature through the API, the command and the browser, on a store on disk.

The API is timed with its imports done, a command from start to exit, and a page from the click to
the finished result. Forecasts are cached for all but the first row, as they would be.
"""

import re
import tempfile
import time
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import xarray as xr

from benchmarks import gradients, pages
from benchmarks.timing import Result, cache_in, command, duration
from hookecho import core, data
from hookecho.dashboard import figures
from hookecho.dashboard.pages.review_report import review_report
from hookecho.dashboard.pages.review_room import Room
from hookecho.dashboard.runtime.scheduler import Scheduler
from hookecho.dashboard.scenes.sheets import set_sheet
from hookecho.dashboard.state.workspace import Workspace
from hookecho.data.bundled import shuffled_twin
from hookecho.data.reviews import Entry, Reviews
from tests.browser import choose, chromium, serving

SCANS, SET = 3000, "worst-false-alarms"  # the store has too few tornadoes for 100 best hits


class Feature(NamedTuple):
    title: str
    api: Callable[[], object]
    words: str
    """The command, with {inputs} for the store and model, and {out} for a new name."""
    page: Callable[[Any], float] | None = None


def _until(text: str, *steps: str | tuple[str, str]) -> Callable[[Any], float]:
    """Steps are buttons to press, or menus with their options. The last is timed."""

    def act(page: Any) -> float:
        for step in steps:
            if isinstance(step, str):
                page.get_by_role("button", name=step).locator("visible=true").first.click()
            else:
                choose(page, *step)
        page.get_by_text(re.compile(text)).locator("visible=true").first.wait_for(timeout=60_000)
        while page.locator('[data-test="busy"]').text_content():
            time.sleep(0.05)
        return page.evaluate("performance.now() - pressed") / 1000

    return act


def _method(title: str, page: Any) -> float:
    pages.key_to_paint(page, ["ArrowRight"])  # to a storm that no cache has under this method
    return pages.to_paint(page, [partial(choose, page, "Method", title)])[0]


def _download(label: str, page: Any) -> float:
    (button := page.get_by_role("button", name=label)).hover()
    start = time.perf_counter()
    with page.expect_download(timeout=120_000):
        button.click()
    return time.perf_counter() - start


def _figure(page: Any) -> float:
    page.keyboard.press("e")
    seconds = _download("PNG", page)
    page.keyboard.press("Escape")
    return seconds


def _review(page: Any) -> float:
    _until("press Create", "Review")(page)
    page.get_by_label("Your name").fill("me")
    page.get_by_label("Name of a new deck").fill("deck")
    _until("Case 1 of", "Create")(page)
    page.get_by_label("Your probability").fill("50")
    return _until("Saved", "Save and reveal")(page)


def _of_a_model(model: core.Model, storms: xr.Dataset, folder: Path) -> Iterator[Feature]:
    yield Feature(
        f"Forecasts of {SCANS:,} scans",
        partial(core.predict, model, storms),
        "predict {inputs} --out {out}.csv",
    )
    forecasts = core.score(model, storms)
    cases = storms.isel(storm=core.case_set(storms, forecasts, SET))
    one, count = cases.isel(storm=[0]), cases.sizes["storm"]
    chosen = f"{{inputs}} --storm {one['storm'].item()} --out {{out}}.nc"
    for name in [*list(core.METHODS)[2:], "saliency"]:
        title, api = core.METHODS[name].title, partial(core.attribute, model, one, name)
        yield Feature(title, api, f"explain {chosen} --method {name}", partial(_method, title))
    yield Feature(
        "Optimise a storm, storm-like (with reading the store)",
        partial(core.optimize, model, one, like=storms),
        f"optimize {chosen} --preset storm-like",
        _until(r"\bdone\b", "Optimise"),
    )
    yield Feature(
        "Optimise a storm, plainly",
        partial(core.optimize, model, one),
        f"optimize {chosen}",
        _until(r"\bdone\b", ("Preset", "plain")),
    )
    yield Feature(
        "What if, for a storm",
        partial(core.what_if, model, one),
        f"what-if {chosen}",
        _until("Each curve is", "What if"),
    )
    yield Feature(
        "Skill",
        partial(core.evaluate, forecasts, storms),
        "evaluate {inputs}",
        _until("correct nulls", "Skill"),
    )
    yield Feature(
        "Permutation importance by field, on 400 scans",
        partial(core.permutation_importance, model, storms, scans=400),
        "importance {inputs} --scans 400",
        _until("Each predictor is", ("Show", "Importance of each field")),
    )
    yield Feature(
        "Neurons (on the page, of a sample)",
        partial(core.rank_neurons, model, storms),
        "neurons {inputs}",
        _until(r"sample of 1,\d\d\d", "Neurons"),
    )

    def composite() -> Any:
        return set_sheet("", *core.composite_set(model, cases))

    yield Feature(
        f"Composite of {count} (on the page, two)",
        composite,
        "composite {inputs} --cases {set}",
        _until(f"Best nulls: {count} storms", "Composites"),
    )
    yield Feature(
        "That, as a figure",
        lambda: figures.save_figure(figures.sheets_figure([composite()]), folder / "a.png", True),
        "composite {inputs} --cases {set} --figure {out}.png",
        _figure,
    )
    yield Feature(
        "Edge-detector check (on the page, with deletion curves)",
        partial(core.sanity_check, model, cases, "edge"),
        "sanity {inputs} --cases {set} --check edge",
        _until("edge detector", ("Show", "Sanity checks")),
    )
    yield Feature(
        "Random-weights check",
        partial(core.sanity_check, model, cases, "parameters"),
        "sanity {inputs} --cases {set} --check parameters",
        _until("drawn at random", ("Check", "Random weights")),
    )
    yield Feature(
        "Untrained-networks check",
        partial(core.sanity_check, model, cases, "untrained"),
        "sanity {inputs} --cases {set} --check untrained",
        _until("untrained", ("Check", core.CHECKS["untrained"].title)),
    )
    yield Feature(
        "Deletion curves of 8",
        partial(core.deletion_curves, model, cases.isel(storm=slice(8))),
        "composite {inputs} --cases {set} --deletion --count 8",
    )
    yield Feature(
        "A set of 8, optimised both ways",
        partial(core.composite_optimised, model, cases.isel(storm=slice(8))),
        "composite {inputs} --cases {set} --optimised 0 --count 8",
    )


def _timed_once(model: core.Model, storms: xr.Dataset, folder: Path) -> Iterator[Feature]:
    """What doesn't depend on the network, or would have to train another."""
    cases = storms.isel(storm=core.case_set(storms, core.score(model, storms), SET))
    yield Feature(
        "Shuffled-labels check",
        lambda: core.sanity_check(model, cases, "data", shuffled=shuffled_twin(model, storms)),
        "sanity {inputs} --cases {set} --check data",
        _until("fitted to shuffled labels", ("Check", "Shuffled labels")),
    )
    yield Feature(
        "Simulate 2,000 scans",
        lambda: data.simulate_storms(2000).load(),
        "simulate --out {out}.zarr",
    )
    yield Feature(
        "A river study",
        lambda: core.run_study(
            data.read_study("river-linear"), tempfile.mkdtemp(dir=folder), "here"
        ),
        "variants river-linear --scheduler here --out {out}",
        _until("2 downstream", "Variants", ("A small study", "River, linear"), "Run"),
    )
    reviews = Reviews(folder / "api.sqlite")
    workspace, storm = Workspace(cases.isel(storm=[0]), model, Scheduler()), cases["storm"].item(0)
    deck = reviews.create("deck", "me", False, workspace.subject, [storm])
    save = partial(reviews.save, deck, storm, "me", Entry(0.5, 0.5, 0))
    yield Feature("Save a forecast", save, "", _review)
    yield Feature(
        "A review's report, of one case",
        lambda: review_report(workspace, Room(reviews.decks()[deck], reviews.entries(deck))),
        "",
        partial(_download, "Report"),
    )
    volume = data.fetch_sample("ktlx")
    yield Feature(
        "Import a radar volume",
        partial(data.import_radar, volume, motion="240/25"),
        f"import {volume} --motion 240/25 --out {{out}}.zarr",
        _until("1999-05-03 23:", "Storms", "Open", "Oklahoma, 3 May 1999"),
    )


def _timed(model: Any, storms: xr.Dataset, label: str, folder: Path) -> Iterator[Result]:
    model.save(folder / "model")
    data.save_storms(storms, store := folder / "storms.zarr")
    inputs, storms = f"{store} --model {folder / 'model'}", data.open_storms(store)
    features = [
        *_of_a_model(model, storms, folder),
        *(() if label else _timed_once(model, storms, folder)),
    ]
    with (
        chromium() as browser,
        serving(*inputs.split(), "--reviews", folder / "page.sqlite") as server,
    ):
        page, _ = pages.open_page(browser, f"{server.url}?first={SET}&second=best-nulls")
        for k, (title, api, words, act) in enumerate(features):
            seconds = timeit.timeit(api, number=1)
            if seconds < 3:  # the first call may have had something to load
                seconds = timeit.timeit(api, number=1)
            notes = []
            if words:
                with cache_in(f"{folder}/{'cache' if k else 'empty'}"):
                    line = words.format(inputs=inputs, set=SET, out=folder / str(k))
                    notes.append(f"command {duration(command(*line.split())[0])}")
            notes += [f"page {duration(act(page))}"] if act else []
            yield Result(title + label, seconds, note="; ".join(notes))


def run() -> Iterator[Result]:
    setups = {
        "": lambda: (data.teaching_model(), data.simulate_storms(SCANS, seed=80)),
        ", other network and grid": partial(gradients.other_model, SCANS),
    }
    for label, setup in setups.items():
        with tempfile.TemporaryDirectory() as folder, cache_in(f"{folder}/cache"):
            yield from _timed(*setup(), label, Path(folder))
