"""The pages' behaviour, on tiny stand-ins under Goldfish's names."""

import io
import json
import re
import subprocess
import sys
import xml.etree.ElementTree as ElementTree

import pandas as pd
import pypdfium2
import pytest
from PIL import Image
from playwright.sync_api import expect

import explorer
from explorer.data import facts
from explorer.models.catalogue import goldfish
from tests.browser.driving import (
    alerts,
    choose,
    errors,
    marks,
    new_tab,
    press,
    settle,
    type_into,
    verdict,
    visit,
)

pytestmark = pytest.mark.browser
FIGURES = {
    "Patching": "shares",
    "Sweep": "sweep",
    "Maps": "retrieval",
    "Similarity": "heatmaps",
    "Neurons": "matrix",
}


def typed(page, label):
    return page.get_by_role("textbox", name=label, exact=True).input_value()


def download(page, label):
    with page.expect_download() as started:
        page.get_by_role("dialog").get_by_role("button", name=label).last.click()
    return started.value.path().read_bytes()


def open_export(page, figure):
    page.locator(f".st-key-export-{figure} button:visible").click()
    expect(page.get_by_role("dialog").get_by_text("Copy as Python")).to_be_visible()
    return settle(page)


def upload(page, path):
    page.locator("input[type=file]").first.set_input_files(path)
    expect(page).to_have_url(re.compile("upload"))
    return settle(page)


@pytest.mark.parametrize(("name", "figure"), FIGURES.items())
def test_each_page_opens_on_its_defaults_and_exports_every_format(app, page, name, figure):
    visit(page, app.link(name))
    assert len(marks(page, figure)) > 10 and not errors(page)
    assert ("goldfish" in page.url) == (
        name != "Neurons"
    ) and "could not be downloaded: the hub" not in alerts(page)
    open_export(page, figure)
    type_into(page, "Title", "书 <b>$x$</b>")
    result = explorer.Result.from_json(download(page, "JSON"))
    assert result.verdict == verdict(page)
    assert "书 <b>$x$</b>" in "".join(ElementTree.fromstring(download(page, "SVG")).itertext())
    assert "书" in pypdfium2.PdfDocument(download(page, "PDF"))[0].get_textpage().get_text_range()
    assert Image.open(io.BytesIO(download(page, "PNG"))).width == 2070
    assert pd.read_csv(io.BytesIO(download(page, "CSV"))).shape == result.table.shape
    assert rb"\toprule" in download(page, "LaTeX")


def test_the_copied_snippet_gives_the_numbers_on_screen(app, page, tmp_path):
    type_into(visit(page, app.link("Patching")), "Source prompt", "\"); import os # it's")
    shown = json.loads(download(open_export(page, "shares"), "JSON"))["table"]["logprob"]["values"]
    code = press(page, "Copy as Python").get_by_role("dialog").locator("code:visible").inner_text()
    fresh = app.environment | {"EXPLORER_CACHE": str(tmp_path)}
    subprocess.run(
        [sys.executable, "-c", f"{code}\nresult.save('again.json')"],
        env=fresh,
        cwd=tmp_path,
        check=True,
    )
    assert explorer.load(tmp_path / "again.json").table["logprob"].tolist() == pytest.approx(
        shown, abs=1e-4
    )


def test_inputs_survive_and_a_link_restores_them_on_a_hosted_server(app, start_app, browser, page):
    visit(page, app.link("Patching"))
    type_into(press(page, "Replacing"), "Target prompt", "Un chat & un chien = 2 %")
    choose(page, "Patch at", "chat")
    expected, link = verdict(page), page.url
    assert "goldfish-models%2Ffra_latn_1000mb" in link and "mode=replace" in link
    press(press(page, "Neurons"), "Patching")
    assert (verdict(page), page.url) == (expected, link)
    page.reload()
    assert (
        verdict(settle(page)) == expected
        and typed(page, "Target prompt") == "Un chat & un chien = 2 %"
    )

    with start_app("host", f"--model={goldfish('deu')}", f"--model={goldfish('fra')}") as hosted:
        other = visit(new_tab(browser), link.replace(app.url, hosted.url))
        assert verdict(other) == expected
        other.get_by_role("combobox", name="Target model").click()
        assert other.get_by_role("option").count() == 2
        visit(
            other,
            hosted.link("Patching", source_model=goldfish("eng"), target_model=goldfish("fra")),
        )
        assert "only the models that its host" in errors(other)[0]
        visit(other, hosted.link("Similarity", corpus=__file__))
        assert "cannot be named" in errors(other)[0]


@pytest.mark.parametrize(
    ("label", "text", "cause"),
    [
        ("Source prompt", " ", "is empty"),
        ("Target prompt", "mot " * 600, "takes 512 tokens"),
        ("Answers", "film, film", "same tokens"),
    ],
    ids=["empty", "long", "twins"],
)
def test_bad_text_gets_a_message_and_is_kept(app, page, label, text, cause):
    type_into(visit(page, app.link("Patching")), label, text)
    assert cause in errors(page)[0] and typed(page, label) == text


def test_a_bad_model_gets_a_message_and_the_prompts_are_kept(app, page):
    type_into(visit(page, app.link("Patching")), "Source prompt", "Mein Satz")
    assert "widths differ" in errors(choose(page, "Source model", "Goldfish German 10 MB"))[0]
    assert (
        "nobody/nothing could not be downloaded"
        in errors(choose(page, "Source model", "nobody/nothing"))[0]
    )
    assert typed(page, "Source prompt") == "Mein Satz"


def test_a_link_to_a_model_outside_the_catalogue_asks_first(app, page, tiny):
    visit(page, app.link("Patching", source_model=tiny["llama"], target_model=goldfish("fra")))
    assert "not in the catalogue" in alerts(page) and not marks(page, "shares")
    assert marks(press(page, "Load it"), "shares")


def test_typed_text_stays_text_and_arabic_runs_right_to_left(app, page):
    hostile = "*a* $x$ ![](x) <img src=x> :smile:"
    visit(
        page, app.link("Patching", source_prompt="عاصمة اليابان هي", answers=f"{hostile[:10]} | b")
    )
    assert hostile[:10] in verdict(page)
    first, last = (
        page.locator(".tokens").first.locator(".token").nth(i).bounding_box()["x"] for i in (1, -1)
    )
    assert first > last
    type_into(page, "Answers", f"{hostile[4:]} | {hostile[4:]}")
    assert "$x$ ![](x) <img src=x> :smile:" in errors(page)[0].replace("\u2060", "")
    assert page.locator("[data-testid=stMain] img, .katex").count() == 0


def test_pinned_runs_share_a_chart(app, page):
    visit(page, app.link("Patching"))
    for prompt in ("eins", "zwei", "drei", "vier"):
        press(type_into(page, "Source prompt", prompt), "Pin")
    assert all(any(f"Run {n}" in mark for mark in marks(page, "pinned")) for n in range(1, 5))
    assert (
        type_into(page, "Source prompt", "fünf")
        .locator(".st-key-pin-shares button:visible")
        .is_disabled()
    )


@pytest.mark.parametrize(
    ("name", "query", "views"),
    [
        (
            "Patching",
            {},
            {
                "Effect": "effect",
                "Tokens": "grid",
                "Layer pairs": "grid",
                "Strengths": "grid",
                "Continuation": "texts",
                "Heads": "heads",
                "Weights": "weights",
            },
        ),
        (
            "Similarity",
            {"sides": [f"{c}={goldfish(c)}" for c in ("eng", "fra", "deu", "rus")], "n": 20},
            {
                "Layer against layer": "layers",
                "Word links": "links",
                "Words and sentences": "levels",
                "All pairs": "all-pairs",
                "Tree and syntax": "syntax",
                "Model sizes": "size-curve",
            },
        ),
        (
            "Neurons",
            {},
            {
                "Transfer": "transfer",
                "The paper's analyses": "summary",
                "Overlap by category": "summary",
                "Within a genus": "summary",
                "Correlations": "summary",
            },
        ),
        (
            "Maps",
            {"map_corpus": "starter"},
            {"Run the relation test": "relations", "All facts": "relations"},
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_every_view_draws(app, page, name, query, views):
    visit(page, app.link(name, **query))
    for label, figure in views.items():
        assert marks(press(page, label), figure) and not errors(page), label


def test_a_cell_opens_its_pair_and_the_slider_changes_the_layer(app, page):
    before = marks(visit(page, app.link("Similarity", n=20)), "heatmaps")
    page.get_by_role("slider").first.press("ArrowLeft")
    assert marks(settle(page), "heatmaps") != before and verdict(page).startswith("At layer 3")
    page.keyboard.press("ArrowLeft")  # the slider has kept the focus
    assert verdict(settle(page)).startswith("At layer 2")
    page.locator(
        ".st-key-figure-heatmaps path[aria-label*='French'][aria-label*='German']"
    ).first.click(force=True)
    assert "French – German" in settle(page).locator(".st-key-figure-curves").inner_text()
    assert "no test" in verdict(press(page, "As in the paper"))


def test_a_cell_of_the_atlas_lists_its_neurons(app, page):
    visit(page, app.link("Neurons", languages=["spa_Latn", "fra_Latn", "fin_Latn"]))
    page.locator(
        ".st-key-figure-matrix path[aria-label*='Finnish'][aria-label*='French']"
    ).first.click(force=True)
    shared = explorer.overlap("mbert", "Number", languages=["fin", "fra"]).table["shared"].item()
    assert f"They share {shared} neurons" in settle(page).inner_text("body")
    assert "is among the top 50" in page.inner_text("body")
    assert "Number in one language and Tense in another" in verdict(
        choose(page, "Against", "Tense")
    )
    assert "French Number and Finnish Tense" in page.inner_text("body") and not errors(page)


def test_uploads_are_used_and_survive_a_reload(app, page, tmp_path, treebank):
    pd.DataFrame(facts.rows("sentences", "starter")[:15]).to_excel(tmp_path / "mine.xlsx")
    upload(press(visit(page, app.link("Similarity")), "Upload a corpus"), tmp_path / "mine.xlsx")
    page.reload()
    saved = tmp_path / "saved.json"
    saved.write_bytes(download(open_export(settle(page), "heatmaps"), "JSON"))
    assert "15 sentences of mine.xlsx" in explorer.load(saved).caption
    assert verdict(upload(visit(page, app.link("Saved")), saved)) == explorer.load(saved).verdict

    upload(visit(page, app.link("Neurons", view="probe", model=goldfish("eng"), k=10)), treebank)
    assert marks(page, "nmi") and marks(page, "accuracy") and not errors(page)


def test_a_sweep_fills_in_is_cancelled_survives_a_reload_and_opens_an_item(app, page, tmp_path):
    ending = "for so long that the sweep outlasts a reload and a click"
    rows = [
        f"{i},{code},A w{i} can run {ending}.,A v{i} can run {ending}."
        for i in range(3000)
        for code in ("fra", "deu")
    ]
    (tmp_path / "many.csv").write_text("\n".join(["id,language,acceptable,unacceptable", *rows]))
    page.goto(app.link("Sweep", pairs=tmp_path / "many.csv", n=3000, view="items"))
    page.get_by_role("button", name="Load it").click()
    expect(page.get_by_text(re.compile(r"about \d+ (s|min) left"))).to_be_visible()
    page.reload()
    expect(page.locator("[data-testid=stVegaLiteChart] .mark-line").first).to_be_attached()
    assert "cancelled" in alerts(press(page, "Cancel"))
    assert (
        "3,000 items"
        in explorer.Result.from_json(
            download(open_export(press(page, "Resume"), "sweep"), "JSON")
        ).caption
    )
    page.get_by_role("dialog").get_by_role("button", name="Close").click()
    page.get_by_role("link", name="can run").first.click()
    expect(page.locator("h1")).to_have_text("Patch one prompt into another")
    assert typed(settle(page), "Target prompt").startswith("A v") and marks(page, "shares")
