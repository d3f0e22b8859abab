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
QUIET_SECONDS = 0.3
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
        self.command = [command, *arguments]

    def __enter__(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                self.command, env=self.environment, cwd=self.log.parent, stdout=log, stderr=log
            )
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


def new_tab(browser, theme="light", height=720, width=1280, **options):
    page = browser.new_context(
        viewport={"width": width, "height": height}, color_scheme=theme, **options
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
                const address = window.explorerApp?.address;
                const blank = !address || address.busy || address.server?.page !== address.page
                    || document.querySelector('.live-figure:not([aria-busy=false])');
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


def typed(page, label):
    return page.get_by_role("textbox", name=label, exact=True).input_value()


def go_to(page, name):
    page.locator("nav.menu").get_by_text(name, exact=True).click()
    return settle(page)


def upload(page, *paths):
    before = page.url
    page.locator("input[type=file]").first.set_input_files(paths)
    expect(page).not_to_have_url(before)
    return settle(page)


def open_export(page, figure):
    page.locator(f".st-key-export-{figure} button:visible").click()
    expect(page.get_by_role("dialog").get_by_text("Copy as Python")).to_be_visible()
    return settle(page)


def download(page, label):
    with page.expect_download() as started:
        page.get_by_role("dialog").get_by_role("button", name=label).first.click()
    return started.value.path().read_bytes()


def caption(page, figure):
    return page.locator(f".st-key-figure-{figure} p.caption").text_content()


def press(page, label):
    page.get_by_text(label, exact=True).first.click()
    return settle(page)


def verdict(page):
    return page.locator("p.verdict:visible").first.inner_text()


def alerts(page):
    return " ".join(page.get_by_test_id("stAlert").all_inner_texts())


def errors(page):
    failures = (
        "[data-testid=stAlertContentError], [data-testid=stException], .figure-chart [role=alert]"
    )
    return page.locator(failures).all_inner_texts()


def marks(page, figure):
    """The rows that a chart's marks are drawn from, as text. A canvas has no elements to read."""
    return page.evaluate(
        """name => {
            const viewer = document.querySelector(`${name} .live-figure`)?.viewer;
            const items = (mark) => mark.items.flatMap((item) =>
                item.items ? item.items.flatMap(items) : mark.role === "mark" ? [item] : []);
            const drawn = viewer?.chart ? items(viewer.chart.view.scenegraph().root) : [];
            return drawn.map((item) => JSON.stringify(item.datum));
        }""",
        f".st-key-figure-{figure}" if figure else "body",
    )


def click_cell(page, figure, row, column, panel=0):
    """With the mouse, where the cell is drawn."""
    chart = page.locator(f".st-key-figure-{figure} .figure-chart")
    chart.scroll_into_view_if_needed()
    x, y = chart.evaluate(
        """(element, [row, column, panel]) => {
            const view = element.closest(".live-figure").viewer.chart.view;
            const cells = (mark, x, y) => mark.items.flatMap((item) => {
                const [left, top, datum] = [x + (item.x ?? 0), y + (item.y ?? 0), item.datum];
                if (item.items) return item.items.flatMap((inner) => cells(inner, left, top));
                const there = item.tooltip && datum.row === row && datum.column === column;
                return there ? [[left + item.width / 2, top + item.height / 2]] : [];
            });
            const { left, top } = view.padding(), [ox, oy] = view.origin();
            const [x, y] = cells(view.scenegraph().root, left + ox, top + oy)[panel];
            const drawn = element.querySelector("svg, canvas"), box = drawn.getBoundingClientRect();
            const scale = box.width / (view._viewWidth + left + view.padding().right);
            return [box.left + x * scale, box.top + y * scale];
        }""",
        [row, column, panel],
    )
    page.mouse.click(x, y)
    return page


def control(page, figure, label):
    return page.locator(f".st-key-figure-{figure}").get_by_label(label, exact=True)


def inputs_in(url):
    return urllib.parse.parse_qs(urllib.parse.urlsplit(url).query, keep_blank_values=True)
