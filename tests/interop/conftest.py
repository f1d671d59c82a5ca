"""The fixtures that tests in several folders share."""

import os
import shutil
import signal

import pytest
from playwright.sync_api import sync_playwright

from support.server import Server


def pytest_configure():
    # Nothing may look for credentials on the network.
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    # Either signal then lets the fixtures stop their servers, also where a shell has put pytest in the background.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)


@pytest.fixture(scope="session")
def real_log(pytestconfig):
    """The file that `--access-log` names, if any."""
    return pytestconfig.getoption("access_log")


@pytest.fixture
def in_tmp_path(tmp_path, monkeypatch):
    """Runs the test in an empty folder, so that its commands can name files as a user would."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def server():
    with Server("--retention 1GiB") as server:
        yield server


@pytest.fixture(scope="module")
def browser():
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=shutil.which("chromium")) as browser,
    ):
        yield browser
