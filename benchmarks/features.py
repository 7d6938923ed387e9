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
from hookecho.dashboard import figures, sheets
from hookecho.data.reviews import Entry, Reviews, Subject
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
        page.get_by_text(re.compile(text)).locator("visible=true").first.wait_for(timeout=300_000)
        while page.locator('[data-test="busy"]').text_content():
            time.sleep(0.05)
        return page.evaluate("performance.now() - pressed") / 1000

    return act


def _method(title: str, page: Any) -> float:
    pages.key_to_paint(page, ["ArrowRight"])  # to a storm that no cache has under this method
    return pages.to_paint(page, [partial(choose, page, "Method", title)])[0]


def _figure(page: Any) -> float:
    page.keyboard.press("e")
    (button := page.get_by_role("button", name="PNG")).hover()
    start = time.perf_counter()
    with page.expect_download(timeout=120_000):
        button.click()
    seconds = time.perf_counter() - start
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
        "Optimise a storm",
        partial(core.optimize, model, one),
        f"optimize {chosen}",
        _until(r"\bdone\b", "Optimise"),
    )
    yield Feature(
        "Skill",
        partial(core.evaluate, forecasts, storms),
        "evaluate {inputs}",
        _until(r"\d misses", "Skill"),
    )
    yield Feature(
        "Neurons (on the page, of a sample)",
        partial(core.rank_neurons, model, storms),
        "neurons {inputs}",
        _until(r"sample of 1,\d\d\d", "Neurons"),
    )
    composite = partial(sheets.set_sheet, "", model, cases, core.Method())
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
        partial(core.sanity_check, model, cases),
        "sanity {inputs} --cases {set}",
        _until("untrained edge detector", ("Show", "Sanity checks")),
    )
    yield Feature(
        "Random-weights check",
        partial(core.sanity_check, model, cases, "parameters"),
        "sanity {inputs} --cases {set} --check parameters",
        _until("drawn at random", ("Check", "Random weights")),
    )
    yield Feature(
        "Deletion curves of 8",
        partial(core.deletion_curves, model, cases.isel(storm=slice(8))),
        "composite {inputs} --cases {set} --deletion --count 8",
    )


def _of_no_model(folder: Path) -> Iterator[Feature]:
    yield Feature(
        "A river study",
        lambda: core.run_study(
            data.read_study("river-linear"), tempfile.mkdtemp(dir=folder), "here"
        ),
        "variants river-linear --scheduler here --out {out}",
        _until("2 downstream", "Variants", ("A small study", "River, linear"), "Run"),
    )
    reviews = Reviews(folder / "api.sqlite")
    deck = reviews.create("deck", "me", False, Subject(*"abcde"), ["storm"])
    yield Feature(
        "Save a forecast", partial(reviews.save, deck, "storm", "me", Entry(0.5)), "", _review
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
    features = [*_of_a_model(model, storms, folder), *(() if label else _of_no_model(folder))]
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
