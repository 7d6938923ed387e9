"""From key to paint in Chromium, the time to the first picture, and the server's memory."""

import statistics
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import psutil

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
      && (all || view.model.name?.startsWith("panel")))
    const times = panels.map((view) => painted.get(view.canvas_view.primary.canvas) ?? 0)
    const last = Math.max(0, ...painted.values())
    if (times.length >= least && Math.min(...times) > (window.pressed ?? 0)
        && performance.now() - last > 400) {
      clearInterval(check)
      done([Math.max(...times) - (window.pressed ?? 0), last - (window.pressed ?? 0)])
    }
  }, 250)
})"""
_STEPS = {"storm": ["ArrowRight"] * 10, "height": ["ArrowUp", "ArrowDown"] * 5}


def open_page(browser: Any, url: str, plain: bool = False) -> tuple[Any, float]:
    """A loaded page, and the time on the clock at which its panels were first drawn."""
    page = browser.new_page(viewport={"width": 1366, "height": 768})
    page.add_init_script(_SPY)
    page.goto(url)
    page.wait_for_function("painted.size >= 12")
    drawn = time.time()
    page.evaluate(_SETTLED, [plain, 12])
    page.wait_for_timeout(1000)
    return page, drawn


def to_paint(
    page: Any, actions: Iterable[Callable[[], object]], plain: bool = False, least: int = 12
) -> list[float]:
    """Median seconds from an action until the panels are drawn, and until the whole page is."""
    times = []
    for action in actions:
        action()
        times.append(page.evaluate(_SETTLED, [plain, least]))
    return [statistics.median(column) / 1000 for column in zip(*times, strict=True)]


def key_to_paint(page: Any, keys: Sequence[str], **options: Any) -> list[float]:
    return to_paint(page, [partial(page.keyboard.press, key) for key in keys], **options)


def run() -> Iterator[Result]:
    with chromium() as browser:
        with serving(program=("-m", "benchmarks.holoviews_page")) as server:
            page, _ = open_page(browser, server.url, plain=True)
            plain = {step: key_to_paint(page, keys, plain=True)[0] for step, keys in _STEPS.items()}
            page.close()
        start = time.time()
        with serving() as server:
            page, drawn = open_page(browser, server.url)
            for step, keys in _STEPS.items():
                panels, whole = key_to_paint(page, keys)
                note = f"the rest of the page by {whole * 1000:.0f} ms"
                yield Result(f"Step to the next {step}, key to paint", panels, plain[step], 8, note)
            page.goto(f"{server.url}?page=variants&study=tornado&masks=sampling,size,location")
            page.wait_for_timeout(4000)
            moved = key_to_paint(page, ["ArrowRight", "ArrowLeft"] * 5, least=2)[0]
            yield Result(
                "Variants threshold, key to paint",
                moved,
                panels,
                1,
                "baseline: a step on the Storms page",
            )
            memory = psutil.Process(server.pid).memory_info().rss / 1e6
            yield Result("Command to first picture", drawn - start, note=f"{memory:.0f} MB at rest")
