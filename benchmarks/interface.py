"""What a user waits for, in Chromium and on the command line."""

import functools
import os
import statistics
import subprocess
import time
from pathlib import Path

import psutil

from benchmarks import harness
from tests.browser import driving

# Resolves with the milliseconds from the next key or click until each selector's content changes.
_STOPWATCH = """selectors => { window.lap = new Promise((done, fail) => {
    setTimeout(() => fail(`nothing changed in ${selectors}`), 10000);
    const content = s => document.querySelector(s)?.innerHTML;
    const before = selectors.map(content), times = selectors.map(() => null);
    let start = null;
    for (const kind of ['keydown', 'mouseup'])
        addEventListener(kind, () => start ??= performance.now(), {capture: true, once: true});
    const timer = setInterval(() => {
        selectors.forEach((s, i) => {
            if (start && !times[i] && content(s) && content(s) !== before[i])
                times[i] = performance.now() - start;
        });
        if (times.every(Boolean)) { clearInterval(timer); done(times); }
    }, 5);
}); }"""


def _laps(page, selectors, act):
    page.evaluate(_STOPWATCH, selectors)
    act()
    times = page.evaluate("window.lap")
    driving.settle(page)
    return [milliseconds / 1000 for milliseconds in times]


def _until(page, url, selector):
    start = time.perf_counter()
    page.goto(url)
    page.wait_for_selector(selector, state="attached")
    seconds = time.perf_counter() - start
    driving.settle(page)
    return seconds


def interface():
    helping = functools.partial(
        subprocess.run, [driving.COMMAND, "--help"], check=True, capture_output=True
    )
    row = harness.within("`--help`", harness.median_time(lambda _: helping(), range(4)), 0.3)
    row.memory = ""
    yield row

    prompts = harness.new_prompts()
    folder = Path(os.environ["EXPLORER_CACHE"]) / "server"
    with driving.Server(folder, **driving.offline()) as server, driving.chromium() as browser:
        page, matrix = (
            driving.new_tab(browser, height=1000),
            ".st-key-figure-matrix .mark-rect path",
        )
        waits = [
            (
                "The atlas on a server that has just started, in a new browser",
                _until(page, server.link("Neurons"), matrix),
                None,
            )
        ]
        driving.visit(page, server.link("Patching"))
        waits.append(
            ("A page's frame on a warm server", _until(page, server.link("Patching"), "input"), 2)
        )

        def retype(prompt):
            field = page.get_by_role("textbox", name="Source prompt", exact=True)
            field.fill(prompt)
            return _laps(
                page,
                ["[data-testid=stVegaLiteChart] .mark-line", "p.verdict"],
                lambda: field.press("Enter"),
            )

        curve, controls = zip(*map(retype, prompts[2:9]), strict=True)
        waits += [
            ("Enter to a new curve", statistics.median(curve), 0.4),
            ("Enter to its controls", statistics.median(controls), 1.2),
        ]

        def slide(chart):
            page.get_by_role("slider").first.focus()
            return statistics.median(
                _laps(page, [chart], lambda: page.keyboard.press("ArrowLeft"))[0] for _ in range(5)
            )

        def click(cells, changed):
            return statistics.median(
                _laps(page, [changed], lambda i=i: page.locator(cells).nth(i).click(force=True))[0]
                for i in (1, 2, 0, 1, 2)
            )

        driving.visit(page, server.link("Similarity"))
        heat = ".st-key-figure-heatmaps .mark-rect.role-mark"
        waits += [
            ("The layer slider", slide(heat), 0.2),
            (
                "A click on a CKA cell",
                click(f"{heat} path", ".st-key-figure-curves .mark-line"),
                0.2,
            ),
        ]
        waits.append(
            ("The atlas on a warm server", _until(page, server.link("Neurons"), matrix), 2)
        )
        waits += [
            ("The k slider", slide(".st-key-figure-matrix .mark-rect.role-mark"), 0.2),
            (
                "A click on an atlas cell",
                click(".st-key-figure-matrix .mark-rect.role-mark path", "h3"),
                0.2,
            ),
        ]
        memory = f"{psutil.Process(server.process.pid).memory_info().rss / 1e9:.1f} GB"
    for wait in waits:
        row = harness.within(*wait)
        row.memory = memory
        yield row
