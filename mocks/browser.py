"""Real Chromium, and an app served to it on loopback."""

import shutil
import threading
from contextlib import contextmanager

import pytest

from gptnt_ray.system.loopback import listen, server_for

_QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@contextmanager
def served(app):
    listener, server = listen(0), server_for(app)
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    address = f"http://localhost:{listener.getsockname()[1]}"
    thread.start()
    try:
        yield address
    finally:
        server.should_exit = True
        thread.join()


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
