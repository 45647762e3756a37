"""Real Chromium, and an app served to it on loopback."""

import shutil
import threading
from contextlib import contextmanager

import httpx2
import pytest

from gptnt_ray.system.loopback import PageServer

_QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@contextmanager
def served(app, port=0):
    """Yields the address with its token, as the commands print it."""
    page = PageServer(app, port)
    thread = threading.Thread(target=page.server.run, args=(page.listeners,), daemon=True)
    thread.start()
    try:
        yield page.address
    finally:
        page.server.should_exit = True
        thread.join()


@contextmanager
def client_of(address):
    """An HTTP client that sends a printed address's token, as the page does."""
    home, _, token = address.partition("?token=")
    with httpx2.Client(base_url=home, headers={"X-Token": token}, trust_env=False, timeout=30) as client:
        yield client


@contextmanager
def chromium_page(**options):
    """The test fails if a script on the page throws."""
    from playwright.sync_api import sync_playwright

    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not installed")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=_QUIET)
        page, errors = browser.new_page(**options), []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
        browser.close()
    assert not errors
