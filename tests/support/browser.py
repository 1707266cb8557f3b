"""The system's Chromium, driven by Playwright."""

import shutil
import warnings
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

_PROGRAMS = ("chromium", "chromium-browser", "google-chrome")
_ON_MACOS = Path("/Applications/Google Chrome.app/Contents/MacOS/Google Chrome")


@contextmanager
def chromium():
    program = next(filter(None, map(shutil.which, (*_PROGRAMS, _ON_MACOS))), None)
    assert program, "Chromium is missing: `make test` installs it"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        yield browser
        browser.close()


def visit(page, url, address):
    """Returns once the page at that address is drawn."""
    page.goto(f"{url}/#/{address}")
    drawn(page)


def drawn(page):
    # Chromium drops requests in flight when any network interface changes, as when a container starts. The UI repeats
    # its own requests, but not those for its scripts.
    page.wait_for_load_state()
    for _ in range(3):
        if page.locator("#app > *").count():
            break
        warnings.warn(f"the scripts of {page.url} did not load", stacklevel=2)
        page.reload()
    page.wait_for_selector(f".page[data-address={_quoted(page.evaluate('location.hash'))}]")


def _quoted(text):
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"
