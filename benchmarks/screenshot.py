"""`python -m benchmarks.screenshot` retakes the manual's picture of each page."""

import tempfile
from pathlib import Path
from typing import Any

from tests.browser import chromium, serving

FOLDER = Path(__file__).parents[1] / "docs/pages"
VIEWS = {
    "storms": "storm=sim1999-02399-1",
    "event": "store=Oklahoma, 3 May 1999",
    "optimise": "",
    "what-if": "",
    "composites": "",
    "neurons": "",
    "variants": "",
    "skill": "",
    "review": "",
}
_IS_BUSY = '[data-test="busy"]:not(:empty), .cover:visible, #loader:visible'


def _wait_until_still(page: Any) -> None:
    page.locator("nav").wait_for()
    quiet = 0
    while quiet < 8:
        page.wait_for_timeout(500)
        quiet = 0 if page.locator(_IS_BUSY).count() else quiet + 1


def main() -> None:
    """Save each page at 1366 by 768."""
    with (
        tempfile.TemporaryDirectory() as folder,
        chromium() as browser,
        serving("--reviews", Path(folder, "reviews.sqlite")) as server,
    ):
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        for key, query in VIEWS.items():
            page.goto(f"{server.url}?page={key}&{query}")
            _wait_until_still(page)
            page.screenshot(path=FOLDER / f"{key}.png")


if __name__ == "__main__":
    main()
