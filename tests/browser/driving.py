"""Starting the app and driving it in Chromium. The benchmarks and the screenshots use this too."""

import os
import shutil
import socket
import subprocess
import sys
import time
import urllib.parse
import urllib.request
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

COMMAND = str(Path(sys.executable).with_name("crosslingual-explorer"))
PAGES = ["Patching", "Sweep", "Maps", "Similarity", "Neurons", "Tour", "Saved"]
PATIENCE = 180_000
QUIET_SECONDS = 0.5
expect.set_options(timeout=PATIENCE)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def offline():
    """Settings under which nothing can be downloaded: the proxy is a closed port on loopback."""
    return {"HF_HUB_OFFLINE": "1", "HTTPS_PROXY": f"http://127.0.0.1:{free_port()}"}


class Server:
    def __init__(self, folder, *arguments, command=COMMAND, **settings):
        folder.mkdir(parents=True, exist_ok=True)
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.environment = {
            k: v for k, v in os.environ.items() if not k.startswith("EXPLORER_")
        } | {
            "EXPLORER_CACHE": str(folder / "cache"),
            "STREAMLIT_SERVER_PORT": str(self.port),
            "STREAMLIT_SERVER_HEADLESS": "true",
            **{name: str(value) for name, value in settings.items()},
        }
        self.log = folder / "server.log"
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [command, *arguments], env=self.environment, cwd=folder, stdout=log, stderr=log
            )

    def __enter__(self):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        for _ in range(600):
            try:
                direct.open(f"{self.url}/_stcore/health", timeout=1)
                return self
            except OSError:
                if self.process.poll() is not None:
                    break
                time.sleep(0.1)
        self.__exit__()
        raise RuntimeError(f"The app did not start:\n{self.log.read_text()}")

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def link(self, page="", **query):
        return f"{self.url}/{page}?{urllib.parse.urlencode(query, doseq=True)}".rstrip("?")


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic", "--no-proxy-server"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        yield browser
        browser.close()


def new_tab(browser, theme="light", height=720):
    page = browser.new_context(
        viewport={"width": 1280, "height": height}, color_scheme=theme
    ).new_page()
    page.set_default_timeout(PATIENCE)
    return page


def settle(page):
    """Wait until the page's script has ended and stays ended, and its charts are drawn."""
    page.wait_for_selector("h1")
    page.evaluate(
        """quiet => new Promise((done, fail) => {
            const began = Date.now(); let quietSince = began;
            const timer = setInterval(() => {
                const state = document.querySelector('[data-testid=stApp]').dataset.testScriptState;
                const blank = [...document.querySelectorAll('[data-testid=stVegaLiteChart]')]
                    .some(chart => !chart.querySelector('svg.marks, canvas'));
                const loading = document.querySelector('[data-testid=stSkeleton]');
                if (state !== 'notRunning' || blank || loading) quietSince = Date.now();
                if (Date.now() - quietSince > quiet) { clearInterval(timer); done(); }
                if (Date.now() - began > 180000) { clearInterval(timer); fail('still busy'); }
            }, 50);
        })""",
        1000 * QUIET_SECONDS,
    )
    return page


def visit(page, url):
    page.goto(url)
    return settle(page)


def type_into(page, label, text):
    field = page.get_by_role("textbox", name=label, exact=True)
    field.fill(text)
    field.press("Enter")
    return settle(page)


def choose(page, label, option):
    field = page.get_by_role("combobox", name=label)
    field.first.click()
    field.first.fill(option)
    page.get_by_role("option", name=option).first.click()
    return settle(page)


def press(page, label):
    page.get_by_text(label, exact=True).first.click()
    return settle(page)


def verdict(page):
    return page.locator("p.verdict").first.inner_text()


def alerts(page):
    return " ".join(page.get_by_test_id("stAlert").all_inner_texts())


def errors(page):
    failures = '[data-testid="stAlertContentError"], [data-testid="stException"]'
    return page.locator(failures).all_inner_texts()


def marks(page, figure):
    """What a chart draws, as Vega describes each mark for a screen reader."""
    drawn = page.locator(f".st-key-figure-{figure} .role-mark [aria-label]")
    return drawn.evaluate_all("marks => marks.map(mark => mark.getAttribute('aria-label'))")
