"""`python -m benchmarks.screenshot` retakes the README's picture."""

from tests.browser import chromium, serving

if __name__ == "__main__":
    with chromium() as browser, serving() as server:
        page = browser.new_page(viewport={"width": 1600, "height": 900})
        page.goto(f"{server.url}?storm=sim1999-02399-1")
        page.locator('[data-test="MLCAPE"]').wait_for()
        page.wait_for_timeout(1500)
        page.screenshot(path="docs/storms.png")
