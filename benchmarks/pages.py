"""From key to paint in Chromium, the time to the first picture, and the server's memory."""

import statistics
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import psutil

from benchmarks.load import WARM_UP
from benchmarks.released import COMMIT, released, server
from benchmarks.timing import Result
from tests.browser import chromium, serving

# Notes the time of each key press or click, and for each canvas the end of the last frame that drew on it.
_SPY = """
window.painted = new Map()
for (const kind of ["keydown", "click", "input"])
  window.addEventListener(kind, (event) => { window.pressed = event.timeStamp }, true)
const clear = CanvasRenderingContext2D.prototype.stroke
const waiting = new Set()
CanvasRenderingContext2D.prototype.stroke = function (...args) {
  if (!waiting.size) setTimeout(() => {
    for (const canvas of waiting) painted.set(canvas, performance.now())
    waiting.clear()
  })
  waiting.add(this.canvas)
  return clear.apply(this, args)
}
"""
# The times since the key at which the panels, and then everything, had been drawn for the last time.
_SETTLED = """([all, least]) => new Promise((done, fail) => {
  setTimeout(() => fail(new Error("the panels were not drawn again")), 30000)
  const check = setInterval(() => {
    const plots = [...Bokeh.index.query((view) => view.canvas_view && view.model.renderers)]
    const panels = plots.filter((view) => view.el.checkVisibility({visibilityProperty: true})
      && (all || view.model.name == "radar"))
    const times = panels.map((view) => painted.get(view.canvas_view.primary.canvas) ?? 0)
    const last = Math.max(0, ...painted.values())
    if (times.length >= least && Math.min(last, ...times) > (window.pressed ?? 0)
        && performance.now() - last > 400) {
      clearInterval(check)
      done([Math.max(...times) - (window.pressed ?? 0), last - (window.pressed ?? 0)])
    }
  }, 250)
})"""
_PANELS_DRAWN = """() => {
  const plots = window.Bokeh?.index ? [...Bokeh.index.query((view) => view.canvas_view)] : []
  const drawn = plots.filter((view) => painted.has(view.canvas_view.primary.canvas))
  return drawn.length >= 12 || drawn.some((view) => view.model.name == "radar")
}"""
_IS_FINISHED = """() => {
  const texts = [...Bokeh.documents[0].all_models].map((model) => model.html ?? "")
  return !texts.some((text) => /data-test="(cover"|busy">[^<])/.test(text))
}"""
_PAGES = ("Optimise", "What if", "Composites", "Neurons", "Variants", "Skill", "Review")
_STEPS = {"storm": ["ArrowRight"] * 10, "height": ["ArrowUp", "ArrowDown"] * 5}


def open_page(browser: Any, url: str, plain: bool = False) -> tuple[Any, float]:
    """Return a loaded page, and the time on the clock at which its panels were first drawn."""
    page = browser.new_page(viewport={"width": 1366, "height": 768})
    page.add_init_script(_SPY)
    page.goto(url)
    page.wait_for_function(_PANELS_DRAWN)
    drawn = time.time()
    page.evaluate(_SETTLED, [True, 12] if plain else [False, 0])
    page.wait_for_timeout(1000)
    return page, drawn


def to_paint(
    page: Any, actions: Iterable[Callable[[], object]], plain: bool = False, least: int = 1
) -> list[float]:
    """Median seconds from an action until the panels are drawn, and until the whole page is."""
    times = []
    for action in actions:
        action()
        times.append(page.evaluate(_SETTLED, [plain, least]))
    return [statistics.median(column) / 1000 for column in zip(*times, strict=True)]


def key_to_paint(page: Any, keys: Sequence[str], **options: Any) -> list[float]:
    return to_paint(page, [partial(page.keyboard.press, key) for key in keys], **options)


def _first_visit(page: Any, title: str) -> float:
    """Return the seconds from a click on a page's name until the last of its plots is drawn."""
    page.locator("nav").get_by_role("button", name=title).click()
    page.wait_for_url(f"**page={title.lower().replace(' ', '-')}*")
    page.wait_for_function(_IS_FINISHED)
    return float(page.evaluate(_SETTLED, [False, 0])[1] / 1000)


def _first_picture(browser: Any, **options: Any) -> float:
    start = time.time()
    with server(**options) as process:
        page, drawn = open_page(browser, process.url)
        page.close()
    return drawn - start


def run() -> Iterator[Result]:
    """Yield the times of steps, of each page's first picture, and of the command's."""
    with chromium() as browser:
        with serving(program=("-m", "benchmarks.holoviews_page")) as process:
            page, _ = open_page(browser, process.url, plain=True)
            plain = {
                k: key_to_paint(page, keys, plain=True, least=12)[0] for k, keys in _STEPS.items()
            }
            page.close()
        with server() as process:
            page, _ = open_page(browser, process.url)
            time.sleep(WARM_UP)
            for step, keys in _STEPS.items():
                panels, whole = key_to_paint(page, keys)
                note = f"the rest of the page by {whole * 1000:.0f} ms"
                yield Result(
                    f"Step to the next {step}, key to paint", panels, plain[step], 10, note
                )
            page.keyboard.press("r")
            time.sleep(1)
            for title in _PAGES:
                yield Result(f"{title}, click to finished picture", _first_visit(page, title))
            page.goto(f"{process.url}?page=variants&study=tornado&masks=sampling,size,location")
            page.wait_for_timeout(4000)
            moved = key_to_paint(page, ["ArrowRight", "ArrowLeft"] * 5, least=0)[1]
            yield Result("Variants threshold, key to paint", moved)
            memory = psutil.Process(process.pid).memory_info().rss / 1e6
            page.close()
        with released() as options:
            pairs = [
                (_first_picture(browser), _first_picture(browser, **options)) for _ in range(3)
            ]
        now, before = map(statistics.median, zip(*pairs, strict=True))
        note = f"baseline: {COMMIT}; {memory:.0f} MB once every page has been opened"
        yield Result("Command to first picture", now, before, 2, note)
