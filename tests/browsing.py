"""Chromium, and `fedomics ui` as users start it."""

import re
import shutil
from contextlib import contextmanager

import helpers
from consortium import DEADLINE, Process
from playwright.sync_api import expect, sync_playwright

FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
]
HOSTILE = "<img src=x onerror=alert(1)>"


@contextmanager
def chromium():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    helpers.require(program, "Chromium on the PATH")
    expect.set_options(timeout=1000 * DEADLINE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=FLAGS)


@contextmanager
def tab(browser, address):
    """Fails on a script's error, a dialog, a breach of the content policy, or a request to any other place."""
    faults, home = [], re.match(r"file:|http://[^/]+/", address)[0]
    with browser.new_context(viewport={"width": 1200, "height": 900}) as context:
        context.set_default_timeout(1000 * DEADLINE)
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda sent: sent.url.startswith((home, "blob:", "data:")) or faults.append(sent.url))
        page.goto(address)
        yield page
    assert not faults


class Ui(Process):
    def __init__(self, folder):
        folder.mkdir(exist_ok=True)
        super().__init__(folder / "ui.log", ["ui", "--no-browser"])
        self.workspace = folder / "fedomics-ui"

    @property
    def address(self):
        return re.search(r"http://\S+", self.says("Ctrl-C").output)[0]


def settle(page):
    """Until the answer to a form is shown."""
    expect(page.locator("body[aria-busy]")).to_have_count(0)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()
    settle(page)


def download(page, target, folder):
    with page.expect_download() as started:
        target.click()
    started.value.save_as(path := folder / started.value.suggested_filename)
    return path
