"""A newcomer's machine: published models, but no Goldfish, no data folder and no network."""

import re
import subprocess

import psutil
import pytest

from tests.browser.driving import (
    COMMAND,
    alerts,
    choose,
    errors,
    marks,
    press,
    settle,
    type_into,
    verdict,
    visit,
)

pytestmark = pytest.mark.browser


@pytest.mark.parametrize(
    ("name", "figure", "notice"),
    [
        ("Neurons", "matrix", ""),
        ("Patching", "shares", "opened on GPT-2"),
        ("Sweep", "sweep", "opened on GPT-2"),
        ("Similarity", "heatmaps", "starter corpus, which is model-written"),
        ("Maps", "retrieval", "opened on mBERT and GPT-2"),
    ],
)
def test_a_deep_link_ends_in_a_chart_and_says_what_was_used(bare, page, name, figure, notice):
    visit(page, bare.link(name))
    assert len(marks(page, figure)) > 10 and verdict(page) and not errors(page)
    assert notice in alerts(page)
    assert page.evaluate(
        "[...document.querySelectorAll('[data-testid=stMain], "
        "[data-testid=stVegaLiteChart]')].every(e => e.scrollWidth <= e.clientWidth + 1)"
    )


def test_new_prompts_change_the_curve_and_get_a_verdict_once_they_have_a_cue(bare, page):
    visit(page, bare.link("Patching"))
    before = marks(page, "shares")
    assert "beats its control" in verdict(page) and "“library”" in verdict(page)
    type_into(page, "Source prompt", "The weather was cold and")
    assert marks(page, "shares") != before and "No verdict" in verdict(page)
    assert "click the word" in alerts(page)
    page.get_by_role("button", name="cold", exact=True).click()
    assert "does not beat its control, other words in place of “cold”" in verdict(settle(page))
    assert "Its controls read like “The weather was " in page.inner_text("body")


def test_a_menu_shows_the_current_label_of_its_choice(bare, page):
    visit(page, bare.link("Patching"))
    layers = set()
    for _ in range(2):
        layer = re.search(r"effect is largest at layer (\d+)", verdict(page))[1]
        menu = page.get_by_role("combobox", name="Patched at")
        assert menu.input_value() == f"Largest effect (layer {layer})"
        layers.add(layer)
        choose(page, "Example", "Another country")
    assert len(layers) == 2


def test_the_mapped_example_draws_both_curves(bare, page):
    choose(visit(page, bare.link("Patching")), "Example", "German mBERT steers GPT-2")
    assert any("without the map" in mark for mark in marks(page, "shares")) and not errors(page)


def test_a_model_that_was_asked_for_is_never_replaced(bare, page):
    visit(
        page,
        bare.link("Patching", source_model="goldfish-models/deu_latn_1000mb", target_model="gpt2"),
    )
    assert "could not be downloaded" in errors(page)[0] and not marks(page, "shares")


def test_after_prepare_the_tour_runs_offline(bare, page):
    subprocess.run([COMMAND, "prepare"], env=bare.environment, check=True)
    visit(page, bare.link("Tour"))
    verdicts = [verdict(page)] + [
        verdict(press(page, "Next step")) for _ in range(5) if marks(page, "step")
    ]
    assert len(set(verdicts)) == 6 and marks(page, "step") and not errors(page)
    assert "0.79 for pure noise" in verdicts[2]


def test_the_app_is_private(bare, page):
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    visit(page, bare.link())
    assert "Device: " in page.inner_text("body") and not errors(page)
    assert page.locator("img").count() == 6
    assert [url for url in requested if not url.startswith((bare.url, "data:", "blob:"))] == []
    listening = [
        c for c in psutil.Process(bare.process.pid).net_connections() if c.status == "LISTEN"
    ]
    assert [connection.laddr.ip for connection in listening] == ["127.0.0.1"]
