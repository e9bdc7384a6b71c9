from contextlib import ExitStack

import browsing
import pytest


@pytest.fixture(scope="module")
def browser():
    with browsing.chromium() as started:
        yield started


@pytest.fixture
def launch(tmp_path):
    """Starts `fedomics ui` on a computer of that name."""
    with ExitStack() as stack:

        def start(name):
            stack.callback((ui := browsing.Ui(tmp_path / name)).kill)
            return ui

        yield start


@pytest.fixture
def visit(browser):
    with ExitStack() as stack:
        yield lambda address: stack.enter_context(browsing.tab(browser, address))
