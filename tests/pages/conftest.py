"""Headless Chromium, on pages that may load nothing from elsewhere and must raise no error."""

import re
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import pytest
from playwright.sync_api import Browser, Page, expect, sync_playwright

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
PATIENCE_MS = 60_000
EXPECTED = re.compile("status of (400|401|404|422)|net::ERR_")


# Playwright holds an event loop while it runs, so it must not outlive these tests.
@pytest.fixture(scope="module")
def browser() -> Iterator[Browser]:
    path = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
    if path is None:
        pytest.skip("Chromium is not on PATH.")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@contextmanager
def watched_page(browser: Browser, url: str, **options) -> Iterator[Page]:
    faults = []

    def check_origin(request):
        if not request.url.startswith((f"{url}/", "data:", f"blob:{url}/")):
            faults.append(request.url)

    def check_message(message):
        # Chromium also logs the refusals and outages that the tests provoke, and free names.
        if message.type == "error" and not EXPECTED.search(message.text):
            faults.append(message.text)

    with browser.new_context(base_url=url, **options) as context:
        page = context.new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.on("request", check_origin)
        page.on("console", check_message)
        page.on("pageerror", lambda error: faults.append(error))
        yield page
    assert faults == []


@pytest.fixture
def open_page(browser):
    with ExitStack() as stack:
        yield lambda url, **options: stack.enter_context(watched_page(browser, url, **options))


@pytest.fixture
def page(open_page, server) -> Page:
    return open_page(server.url)
