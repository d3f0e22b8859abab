import os
import shutil

import pytest

from explorer.models import catalogue
from tests.browser import driving
from tests.conftest import DATA, real

REQUIRED = bool(os.environ.get("EXPLORER_REQUIRE_BROWSER"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if REQUIRED and report.skipped:
        report.outcome, report.longrepr = "failed", f"A browser test was skipped: {report.longrepr}"
    return report


@pytest.fixture(scope="package")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("needs chromium on PATH")
    with driving.chromium() as running:
        yield running


@pytest.fixture
def page(browser):
    tab = driving.new_tab(browser)
    failures = []
    tab.on("pageerror", lambda error: failures.append(error.stack))
    yield tab
    for context in browser.contexts:
        context.close()
    assert not failures


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    """A fresh server with no model, no data and no network."""
    folder = tmp_path_factory.mktemp("bare")
    with driving.Server(folder, HF_HUB_CACHE=folder / "hub", **driving.offline()) as server:
        yield server
    assert "Traceback" not in server.log.read_text()


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    """A fresh server with GPT-2, DistilGPT2 and mBERT, and no Goldfish, data or network."""
    hub = tmp_path_factory.mktemp("hub")
    for name in (catalogue.GPT2, catalogue.DISTILGPT2, catalogue.MBERT):
        repository = real(name).folder.parent.parent
        (hub / repository.name).symlink_to(repository)
    folder = tmp_path_factory.mktemp("published")
    with driving.Server(folder, HF_HUB_CACHE=hub, **driving.offline()) as server:
        yield server


@pytest.fixture(scope="package")
def start_app(standin_hub, tmp_path_factory):
    """Starts a fresh server with the tiny stand-ins, and the data folder if there is one."""

    def start(*arguments):
        data = {"EXPLORER_DATA": DATA} if DATA and DATA.is_dir() else {}
        folder = tmp_path_factory.mktemp("app")
        return driving.Server(
            folder, *arguments, HF_HUB_CACHE=standin_hub, **data, **driving.offline()
        )

    return start


@pytest.fixture(scope="package")
def app(start_app):
    with start_app() as server:
        yield server
    assert "Traceback" not in server.log.read_text()
