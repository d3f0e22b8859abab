"""What a user waits for, in Chromium and on the command line."""

import os
import statistics
import subprocess
import time
from functools import partial
from pathlib import Path

from benchmarks import harness
from explorer.teaching.examples import READING
from tests.browser import driving

# Resolves with the milliseconds from the next key or click until each figure's part has changed,
# and the browser has painted it.
_STOPWATCH = """parts => { window.lap = new Promise((done, fail) => {
    setTimeout(() => fail(`nothing changed in ${parts}`), 10000);
    const content = ([figures, part]) => [...document.querySelectorAll(`${figures} .live-figure`)]
        .map(({viewer, ariaBusy}) => ariaBusy === "true" ? null
            : part === "chart" ? viewer.showing && viewer.showing + viewer.text.length
            : viewer.words[0].textContent)[0];
    const before = parts.map(content), times = parts.map(() => null);
    let start = null;
    for (const kind of ["keydown", "mouseup"])
        addEventListener(kind, (event) => start ??= event.timeStamp, {capture: true, once: true});
    const look = () => {
        const changed = parts.map((part, i) => content(part) && content(part) !== before[i]);
        setTimeout(() => {
            changed.forEach((is, i) => start && is && (times[i] ??= performance.now() - start));
            times.every(Boolean) ? done(times) : requestAnimationFrame(look);
        });
    };
    requestAnimationFrame(look);
}); }"""
_CHART = ".figure-chart :is(svg, canvas)"


def _laps(page, selectors, act):
    page.evaluate(_STOPWATCH, selectors)
    act()
    times = page.evaluate("window.lap")
    driving.settle(page)
    return [milliseconds / 1000 for milliseconds in times]


def _until_drawn(browser, url):
    """In a new browser profile, which has nothing cached."""
    page, start = driving.new_tab(browser), time.perf_counter()
    page.goto(url)
    page.wait_for_selector(_CHART)
    seconds = time.perf_counter() - start
    driving.settle(page).context.close()
    return seconds


def _first_visits(browser, folder):
    with driving.Server(folder, HF_HUB_CACHE=folder / "hub", **driving.offline()) as server:
        yield "Home on a server that has just started", _until_drawn(browser, server.link()), None
        for name in driving.PAGES[:-1]:
            yield (
                f"{name}: a figure, with no model or data",
                _until_drawn(browser, server.link(name)),
                2,
            )


def _browsing(page, server):
    def slowest(figure, acts):
        return max(_laps(page, [[f".st-key-figure-{figure}", "chart"]], act)[0] for act in acts)

    def slide(figure, label):
        driving.control(page, figure, label).focus()
        return slowest(figure, [lambda: page.keyboard.press("ArrowLeft")] * 10)

    def click(figure, changed):
        rows = ("French", "Hindi", "Spanish", "Russian", "Arabic") * 2
        return slowest(
            changed, (partial(driving.click_cell, page, figure, r, "German") for r in rows)
        )

    driving.visit(page, server.link("Similarity"))
    yield "The layer slider, nine languages", slide("heatmaps", "Layer"), 0.05
    yield "A click on a CKA cell, to its curves", click("heatmaps", "curves"), 0.05
    driving.visit(page, server.link("Neurons", category="Part of Speech"))
    yield "The k slider, 43 languages", slide("matrix", "Neurons (k)"), 0.05
    yield "A click on an atlas cell", click("matrix", "matrix"), 0.05


def _typing(page, server):
    def retype(prompt):
        field = page.get_by_role("textbox", name="Source prompt", exact=True)
        field.fill(prompt)
        parts = [["[class*=st-key-preview-]", "chart"], [".st-key-figure-shares", "verdict"]]
        return _laps(page, parts, lambda: field.press("Enter"))

    driving.visit(page, server.link("Patching", **READING | {"answers": "book, movie"}))
    prompts = harness.new_prompts()
    driving.type_into(page, "Source prompt", prompts[0])  # loads the model
    curve, controls = zip(*map(retype, prompts[2:9]), strict=True)
    yield "Enter to a new curve", statistics.median(curve), 0.4
    yield "Enter to its controls", statistics.median(controls), 1.2


def interface():
    helping = partial(subprocess.run, [driving.COMMAND, "--help"], check=True, capture_output=True)
    waits = [("`--help`", harness.median_time(lambda _: helping(), range(4)), 0.3)]
    folder = Path(os.environ["EXPLORER_CACHE"])
    with driving.chromium() as browser:
        waits += _first_visits(browser, folder / "bare")
        with driving.Server(folder / "server", **driving.offline()) as server:
            page = driving.new_tab(browser, height=1000)
            waits += [*_typing(page, server), *_browsing(page, server)]
    for wait in waits:
        row = harness.within(*wait)
        row.memory = ""
        yield row
