"""Starting the real server and a real browser, for tests and benchmarks alike."""

import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

from playwright.sync_api import expect, sync_playwright

_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@contextmanager
def serving(*arguments, program=("-m", "hookecho.cli"), **options):
    """Runs the command, and yields its process with the address that it printed."""
    command = [sys.executable, *program, *map(str, arguments), "--port", "0", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            process.url = re.search(r"http://\S+", process.stdout.readline())[0]
            yield process
        finally:
            process.send_signal(signal.SIGINT)
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.5)
            process.kill()


@contextmanager
def chromium():
    """The Chromium on PATH, or else Playwright's own."""
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=_QUIET)


def until(condition):
    deadline = time.monotonic() + 10
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.005)
    assert condition()


def choose(page, label, option):
    """Pick from one of the page's menus."""
    page.get_by_role("combobox", name=label).locator("visible=true").click()
    page.locator(".MuiMenuItem-root").get_by_text(option, exact=True).click()
    expect(page.locator(".MuiMenu-root")).to_have_count(0)
