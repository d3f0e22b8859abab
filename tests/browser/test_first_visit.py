"""A newcomer's machine, which has no network: first with no model at all, then with a few."""

import re
import subprocess

import psutil
import pytest
from playwright.sync_api import expect

import explorer
from explorer.teaching import shipped
from tests.browser.driving import (
    COMMAND,
    alerts,
    caption,
    choose,
    click_cell,
    control,
    download,
    errors,
    go_to,
    inputs_in,
    marks,
    new_tab,
    open_export,
    press,
    settle,
    type_into,
    typed,
    verdict,
    visit,
)

pytestmark = pytest.mark.browser
FIGURES = {"Patching": "shares", "Sweep": "sweep", "Maps": "retrieval", "Similarity": "heatmaps"}
FITS = """[...document.querySelectorAll('[data-testid=stMain], .live-figure, .figure-chart > *')]
    .every(e => e.scrollWidth <= e.clientWidth + 1
        && e.getBoundingClientRect().right <= innerWidth)"""


def test_every_page_opens_on_a_real_figure_without_torch_or_a_request_elsewhere(bare, page):
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.set_viewport_size({"width": 390, "height": 800})
    visit(page, bare.link())
    assert all(len(marks(page, name.lower())) > 10 for name in [*FIGURES, "Neurons"])
    for name, figure in (FIGURES | {"Neurons": "matrix"}).items():
        assert page.evaluate(FITS)
        go_to(page, name)
        assert len(marks(page, figure)) > 10 and verdict(page) and not alerts(page)
        assert ("Precomputed" in page.inner_text("body")) == (name in FIGURES)
    server = psutil.Process(bare.process.pid)
    assert not any("libtorch" in library.path for library in server.memory_maps())
    assert [url for url in requested if not url.startswith((bare.url, "data:", "blob:"))] == []
    assert [c.laddr.ip for c in server.net_connections() if c.status == "LISTEN"] == ["127.0.0.1"]


def test_the_examples_need_no_model_and_goldfish_is_one_click(bare, page):
    visit(page, bare.link("Patching", more="token"))
    assert marks(page, "grid") and not errors(page)
    press(page, "None")
    for example in "Arabic into Chinese", "Reading or", "Another country", "German mBERT steers":
        assert "Precomputed" in choose(page, "Example", example).inner_text("body")
    assert any("without the map" in mark for mark in marks(page, "shares"))
    press(page, "Run the paper's Goldfish case (downloads 998 MB)")
    assert "Goldfish German 1000 MB could not be downloaded" in errors(page)[0]
    assert not marks(page, "shares") and "wie ein" in typed(page, "Source prompt")


def test_the_tour_fits_a_phone_starts_each_step_at_its_top_and_explains_on_a_tap(bare, browser):
    page = visit(new_tab(browser, width=390, has_touch=True), bare.link("Tour"))
    verdicts = [verdict(page)]
    for _ in range(5):
        verdicts.append(verdict(press(page, "Next step")))
        expect(page.locator("h1")).to_be_in_viewport()
        assert marks(page, "step") and page.evaluate(FITS)
    assert len(set(verdicts)) == 6 and "0.79 for pure noise" in verdicts[2]
    page.locator("dfn", has_text="probe").first.tap()
    expect(page.get_by_role("tooltip")).to_contain_text("small classifier")
    page.keyboard.press("Tab")
    expect(page.get_by_role("tooltip")).to_contain_text("A grammatical distinction")


def test_sliders_and_clicks_need_no_server_and_the_address_follows(bare, page):
    visit(page, bare.link("Similarity"))
    server, cka = psutil.Process(bare.process.pid), shipped.result("cka")
    server.suspend()
    try:
        control(page, "heatmaps", "Layer").fill("3")
        for panel, pair in (2, ["French", "German"]), (0, ["Arabic", "Hindi"]):
            click_cell(page, "heatmaps", *pair, panel)
            expected = cka.verdict_of("curves", pair=pair, layer=3)
            expect(page.locator(".st-key-figure-curves .verdict")).to_have_text(expected)
        assert verdict(page) == cka.verdict_of(layer=3)
        expect(page).to_have_url(re.compile("layer=3.*pair=arb_Arab&pair=hin_Deva"))
    finally:
        server.resume()
    page.reload()
    assert "Arabic and Hindi, layer 3" in caption(settle(page), "curves")
    open_export(page, "curves")
    assert download(page, "CSV") == cka.export("csv", "curves", pair=pair)


def test_a_restart_of_the_server_loses_neither_the_inputs_nor_the_next_edit(bare, page):
    choose(visit(page, bare.link("Neurons")), "Category", "Case")
    bare.__exit__()
    page.wait_for_selector("[data-testid=stApp]:not([data-test-connection-state=CONNECTED])")
    bare.__enter__()
    page.wait_for_selector("[data-test-connection-state=CONNECTED]")
    assert "Case in one language and Tense" in verdict(choose(settle(page), "Against", "Tense"))


def test_the_whole_atlas_and_a_cells_details_are_in_view_on_a_laptop(bare, browser):
    page = visit(new_tab(browser, height=800), bare.link("Neurons", category="Part of Speech"))
    settle(click_cell(page, "matrix", "Hungarian", "Finnish"))
    for part in ".figure-chart canvas", ".figure-readout":
        expect(page.locator(part)).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.querySelector('[data-testid=stMain]').scrollTop") == 0
    drawn = " ".join(marks(page, "matrix"))
    assert "Slavic" in drawn and len(set(re.findall(r'"row":"(.+?)"', drawn))) == 43


def test_a_charts_text_follows_the_theme(page, tmp_path):
    page.goto(explorer.overlap("mbert", "Number").save(tmp_path / "atlas.html").as_uri())
    ink = """() => {
        const canvas = document.querySelector("canvas");
        const title = canvas?.getContext("2d").getImageData(0, 0, 200, 20).data ?? [];
        return title[title.findIndex((alpha, place) => place % 4 === 3 && alpha > 200) - 3];
    }"""
    page.wait_for_function(f"({ink})() === 0")
    page.emulate_media(color_scheme="dark")
    page.wait_for_function(f"({ink})() === 255")
    assert not errors(page)


def test_a_file_and_a_site_work_with_no_server(page, tmp_path):
    page.context.set_offline(True)
    figure = shipped.result("cka").figure("curves", pair=["Hindi", "French"], title="</script>")
    page.goto(figure.save(tmp_path / "figure.html").as_uri())
    expect(page.locator(".caption")).to_have_text(figure.caption)
    page.get_by_label("Layer", exact=True).fill("2")
    page.get_by_label("First of the pair").select_option("English")
    moved = figure.changed(layer=2, pair=["English", "French"])
    expect(page.locator(".verdict")).to_have_text(moved.verdict)
    page.reload()
    expect(page.locator("svg")).to_contain_text("</script>")
    expect(page.locator(".verdict")).to_have_text(moved.verdict)

    page.set_content(figure.result._repr_html_())
    expect(page.frame_locator("iframe").locator(".verdict")).to_have_text(figure.result.verdict)

    subprocess.run([COMMAND, "site", tmp_path / "site"], check=True)
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto((tmp_path / "site/index.html").as_uri())
    count = page.locator("li").count()
    page.get_by_role("link", name="Hidden states").click()
    for number in range(count):
        if number:
            page.get_by_role("link", name="Next").first.click()
        page.wait_for_selector(".live-figure[aria-busy=false]")
        assert marks(page, "") and verdict(page) and page.evaluate(FITS)
    assert count == 11


def test_new_prompts_change_the_curve_and_get_a_verdict_once_they_have_a_cue(published, page):
    choose(visit(page, published.link("Patching")), "Example", "Reading or")
    before = marks(page, "shares")
    assert "beats its control" in verdict(page) and "“library”" in verdict(page)
    type_into(page, "Source prompt", "The weather was cold and")
    assert marks(page, "shares") != before and "No verdict" in verdict(page)
    assert "click the word" in alerts(page) and "Precomputed" not in page.inner_text("body")
    assert page.get_by_role("combobox", name="Example").input_value() == ""
    page.locator("[class*=st-key-Patching-cue]").get_by_text("cold", exact=True).click()
    assert "does not beat its control, other words in place of “cold”" in verdict(settle(page))
    assert "Its controls read like “The weather was " in page.inner_text("body")


def test_the_word_that_is_read_can_be_typed_over(published, page):
    choose(visit(page, published.link("Patching")), "Example", "Another country")
    type_into(page, "Source prompt", "The capital of Spain is the city of")
    assert not errors(page) and inputs_in(page.url)["source_word"] == ["Spain"]
    type_into(page, "Source prompt", "Madrid lies in the middle")
    assert not errors(page) and inputs_in(page.url)["source_word"] == [""]
    type_into(
        visit(page, published.link("Tour", step="patch")),
        "Or type your own, which runs GPT-2",
        "Peru",
    )
    assert "“Peru”" in verdict(page)


def test_home_names_the_device_on_request(published, page):
    press(visit(page, published.link()), "Show this machine's device and models")
    assert "Device: " in page.inner_text("body") and "DistilGPT2" in page.inner_text("body")


def test_a_model_that_was_asked_for_is_never_replaced(published, page):
    models = {"source_model": "goldfish-models/deu_latn_1000mb", "target_model": "gpt2"}
    visit(page, published.link("Patching", **models))
    assert "could not be downloaded" in errors(page)[0] and not marks(page, "shares")
