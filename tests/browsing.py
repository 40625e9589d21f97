"""A server on a thread, and a headless Chromium to use its page. The tests and the benchmark share these."""

import shutil
import threading
import time
from contextlib import contextmanager
from urllib.parse import parse_qsl

from tsindex.ui.server import Server

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


@contextmanager
def serving(index):
    with Server(index) as server:
        server.is_warm.wait()
        yield server


def stall_discords(index, monkeypatch):
    """Make `discords` report progress until it is cancelled. Returns an Event that is set when it ends."""
    ended = threading.Event()

    def endless(*, progress, **options):
        try:
            for _ in range(3000):
                progress(0.25, "joining")
                time.sleep(0.01)
        finally:
            ended.set()

    monkeypatch.setattr(index, "discords", endless)
    return ended


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu", "--disable-quic"])


def settle(page):
    """Wait until the page has shown all that it was asked to."""
    page.wait_for_selector("#sequence-name:not(:empty)")
    page.wait_for_selector("body:not(:has([aria-busy=true]))")


def point(page, share):
    """The pixel at a share of the plot's width."""
    box = page.locator("#plot-area").bounding_box()
    return box["x"] + share * box["width"], box["y"] + 20


def drag(page, left, right):
    page.mouse.move(*point(page, left))
    page.mouse.down()
    page.mouse.move(*point(page, right), steps=2)
    page.mouse.up()


def state(page):
    """What the address holds."""
    return dict(parse_qsl(page.evaluate("location.hash.slice(1)")))
