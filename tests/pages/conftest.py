import os
from urllib.parse import urlsplit

import numpy as np
import pytest
from playwright.sync_api import expect

from hookecho import core
from hookecho.data.bundled import archive_forecasts
from tests.browser import choose, chromium, serving
from tests.pages.inline import library_of

PATIENCE = int(os.environ.get("HOOKECHO_PATIENCE", 60)) * 1000
expect.set_options(timeout=PATIENCE)
_KEEP_SOCKETS = """
window.sockets = []
const send = WebSocket.prototype.send
WebSocket.prototype.send = function (data) {
  sockets.includes(this) || sockets.push(this)
  send.call(this, data)
}
"""


@pytest.fixture(scope="session")
def few(archive):
    """Six storms from each case set of the default archive, in memory."""
    forecasts = archive_forecasts()
    rows = [core.case_set(archive, forecasts, name)[:6] for name in core.CASE_SETS]
    return archive.isel(storm=np.sort(np.concatenate(rows))).load()


@pytest.fixture
def library(few, model, tmp_path):
    """A library of those, for tabs without a browser."""
    return library_of(few, model, reviews=tmp_path / "reviews.sqlite")


class BrowserTab:
    """A tab in Chromium, with the ways that the tests look into it."""

    def __init__(self, page):
        self.page = page

    def __getitem__(self, name):
        return self.page.locator(f'[data-test="{name}"]:visible').first

    def open(self, title):
        self.page.locator("nav").get_by_role("button", name=title).click()

    def button(self, name):
        return self.page.get_by_role("button", name=name).locator("visible=true").first

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def choose(self, label, option):
        choose(self.page, label, option)

    def sees(self, text):
        expect(self.page.get_by_text(text).locator("visible=true").first).to_be_visible()

    @staticmethod
    def _source(name):
        return f"[...Bokeh.documents[0].all_models].findLast(m => m.name == '{name}')?.data"

    def data(self, source, expression):
        """Evaluate JavaScript on the columns `d` of the newest data source of that name."""
        return self.page.evaluate(f"(d => {expression})({self._source(source)})")

    def wait(self, source, expression):
        self.page.wait_for_function(f"(d => d && ({expression}))({self._source(source)})")

    def box(self, plot):
        """Where a named plot's frame is on the screen."""
        return self.page.evaluate(
            """name => {
                const shown = v => v.el.checkVisibility({visibilityProperty: true})
                const [view] = Bokeh.index.query(v => v.model.name == name && shown(v))
                const outer = view.el.getBoundingClientRect(), {x, y, width, height} = view.frame.bbox
                return {x: outer.x + x, y: outer.y + y, width, height}
            }""",
            plot,
        )

    def point(self, plot, across, down):
        box = self.box(plot)
        return box["x"] + across * box["width"], box["y"] + down * box["height"]


@pytest.fixture(scope="session")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with serving("--reviews", tmp_path_factory.mktemp("server") / "reviews.sqlite") as server:
        yield server


@pytest.fixture
def visit(browser):
    """Opens tabs. A script error, or any request that leaves this computer, fails the test."""
    contexts = []
    faults = []

    def guard(route):
        faults.append(route.request.url)
        route.abort()

    def visit(url, size=(1366, 768), ready='[data-test="probability"]', spy=None):
        contexts.append(browser.new_context(viewport={"width": size[0], "height": size[1]}))
        page = contexts[-1].new_page()
        page.set_default_timeout(PATIENCE)
        page.route(
            lambda address: urlsplit(address).hostname not in ("localhost", "127.0.0.1"), guard
        )
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.add_init_script(_KEEP_SOCKETS)
        if spy is not None:
            page.on(
                "websocket", lambda ws: ws.on("framereceived", lambda text: spy.append(str(text)))
            )
        page.goto(url)
        if ready:
            expect(page.locator(ready).first).to_be_visible()
            expect(page.locator("#loader")).to_be_hidden()
        return BrowserTab(page)

    yield visit
    for context in contexts:
        context.close()
    assert not faults
