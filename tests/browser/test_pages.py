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
    upload,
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


def opened(app, page, name, **query):
    """On the Goldfish stand-ins."""
    models = {"source_model": goldfish("deu"), "target_model": goldfish("fra")}
    sides = {"sides": [f"{code}={goldfish(code)}" for code in ("eng", "fra", "deu")], "n": 20}
    usual = {"Patching": models, "Sweep": models | {"n": 10}, "Maps": models, "Similarity": sides}
    return visit(page, app.link(name, **usual.get(name, {}) | query))


@pytest.mark.parametrize(("name", "figure"), FIGURES.items())
def test_each_page_exports_every_format(app, page, name, figure):
    opened(app, page, name)
    assert len(marks(page, figure)) > 10 and not errors(page)
    open_export(page, figure)
    page.get_by_role("textbox", name="Title").fill("书 <b>$x$</b>")  # without Enter
    shown = explorer.Result.from_json(download(page, "JSON")).figure()
    assert (shown.verdict, shown.look.title) == (verdict(page), "书 <b>$x$</b>")
    assert "书 <b>$x$</b>" in "".join(ElementTree.fromstring(download(page, "SVG")).itertext())
    assert "书" in pypdfium2.PdfDocument(download(page, "PDF"))[0].get_textpage().get_text_range()
    assert Image.open(io.BytesIO(download(page, "PNG"))).width == 2070
    assert download(page, "CSV") == shown.export("csv")
    assert shown.verdict.split()[0].encode() in download(page, "HTML")
    assert rb"\toprule" in download(page, "LaTeX")


def test_the_copied_snippet_gives_the_numbers_on_screen(app, page, tmp_path):
    type_into(opened(app, page, "Patching"), "Source prompt", "\"); import os # it's")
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
    opened(app, page, "Patching")
    type_into(press(page, "Replacing"), "Target prompt", "Un chat & un chien = 2 %")
    choose(page, "Patch at", "chat")
    expected, link = verdict(page), page.url
    assert "goldfish-models%2Ffra_latn_1000mb" in link and "mode=replace" in link
    go_to(go_to(page, "Neurons"), "Patching")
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
    type_into(opened(app, page, "Patching"), label, text)
    assert cause in errors(page)[0] and typed(page, label) == text


def test_a_bad_model_gets_a_message_and_the_prompts_are_kept(app, page):
    type_into(opened(app, page, "Patching"), "Source prompt", "Mein Satz")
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
    opened(app, page, "Patching", source_prompt="عاصمة اليابان هي", answers=f"{hostile[:10]} | b")
    assert hostile[:10] in verdict(page)
    first, last = (
        page.locator(".tokens").first.locator(".token").nth(i).bounding_box()["x"] for i in (1, -1)
    )
    assert first > last
    type_into(page, "Answers", f"{hostile[4:]} | {hostile[4:]}")
    assert "$x$ ![](x) <img src=x> :smile:" in errors(page)[0].replace("\u2060", "")
    assert page.locator("[data-testid=stMain] img, .katex").count() == 0


def test_pinned_runs_share_a_chart(app, page):
    opened(app, page, "Patching")
    for prompt in ("eins", "zwei", "drei", "vier"):
        press(type_into(page, "Source prompt", prompt), "Pin")
    name = page.get_by_role("textbox", name="Name of the run").last
    name.fill("constructor")
    name.press("Enter")
    drawn = " ".join(marks(settle(page), "pinned"))
    assert all(label in drawn for label in ("Run 1", "Run 2", "Run 3", "constructor"))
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
                "Sentences": "sentences",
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
            {"Run the relation test": "relations"},
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_every_view_draws(app, page, name, query, views):
    opened(app, page, name, **query)
    for label, figure in views.items():
        page.get_by_text(label, exact=True).last.click()
        assert marks(settle(page), figure) and not errors(page), label


def test_the_open_pair_and_layer_outlast_other_changes_and_reach_saved(app, page, tmp_path):
    opened(app, page, "Similarity")
    control(page, "heatmaps", "Layer").press("ArrowLeft")
    page.keyboard.press("ArrowLeft")
    settle(click_cell(page, "heatmaps", "German", "French", 1))
    page.get_by_role("button", name="Remove English").click()
    assert "French and German, layer 2" in caption(settle(page), "curves")
    assert errors(choose(page, "Corpus", "no such corpus"))
    choose(page, "Corpus", "Starter corpus (model-written)")
    assert control(page, "heatmaps", "Layer").input_value() == "2" and "layer 2" in verdict(page)

    open_export(page, "curves").get_by_role("textbox", name="Title").fill("Mine")
    (saved := tmp_path / "saved.json").write_bytes(download(page, "JSON"))
    page.get_by_role("dialog").get_by_role("button", name="Close").click()
    assert typed(open_export(settle(page), "heatmaps"), "Title") == ""
    upload(visit(page, app.link("Saved")), saved)
    assert "French and German, layer 2" in caption(page, "saved")
    expect(page.locator(".figure-chart")).to_contain_text("Mine")
    control(page, "saved", "Layer").fill("1")
    assert verdict(press(page, "CKA between each two languages")).startswith("At layer 1")


def test_a_token_and_a_cell_of_the_token_map_choose_the_patch(app, page):
    opened(
        app, page, "Patching", more="token", target_prompt="Le chat voit", answers="oui, non\nsi"
    )
    assert "“oui, non”" in verdict(page)
    page.get_by_title("Read here").nth(2).click()
    expect(settle(page).get_by_title("Read here").nth(2)).to_have_class("token patched")
    cell = next(
        cell for cell in map(json.loads, marks(page, "grid")) if cell["row"].endswith("· 1")
    )
    settle(click_cell(page, "grid", cell["row"], "2"))
    expect(page.get_by_title("Patch here").nth(1)).to_have_class("token patched")
    assert control(page, "bars", "Patched layer").get_attribute("aria-valuetext") == "2"
    page.go_back()
    expect(settle(page).get_by_title("Patch here").last).to_have_class("token patched")

    prompt = page.get_by_role("textbox", name="Target prompt")
    prompt.press("End")
    prompt.press("Shift+Enter")
    prompt.press_sequentially("un")
    go_to(page, "Tour").go_back()  # left without Enter
    assert typed(settle(page), "Target prompt") == "Le chat voit\nun"


def test_a_cell_of_the_atlas_lists_its_neurons(app, page):
    visit(page, app.link("Neurons", languages=["spa_Latn", "fra_Latn", "fin_Latn"]))
    control(page, "matrix", "Neurons (k)").fill("39")
    click_cell(settle(page), "matrix", "Finnish", "French")
    ranks = explorer.overlap("mbert", "Number", languages=["fin", "fra"], k=40).ranks["neuron"]
    chips = settle(page).locator(".members button")
    assert set(map(int, chips.all_inner_texts())) == set(ranks[ranks.duplicated()])
    chips.first.click()
    assert "is among the top 40" in settle(page).inner_text("body")
    assert "Number in one language and Tense in another" in verdict(
        choose(page, "Against", "Tense")
    )


def test_an_upload_sets_the_languages_replaces_the_last_and_is_removed(app, page, tmp_path):
    rows = pd.DataFrame(facts.rows("sentences", "starter"))
    rows[["spa_Latn", "rus_Cyrl"]][:15].to_excel(tmp_path / "mine.xlsx")
    rows[["deu_Latn", "eng_Latn"]][:40].to_csv(tmp_path / "other.csv", index=False)
    upload(press(opened(app, page, "Similarity"), "Upload a corpus"), tmp_path / "mine.xlsx")
    assert "Spanish and Russian" in caption(page, "curves")
    upload(page, tmp_path / "other.csv").reload()
    assert "German and English" in caption(settle(page), "curves") and "other.csv" in caption(
        page, "curves"
    )
    press(press(page, "Upload a corpus"), "Remove")
    assert "Starter corpus" in caption(page, "curves")


def test_the_map_just_fitted_is_the_one_that_patching_uses(app, page, tmp_path):
    rows = pd.DataFrame(facts.rows("sentences", "starter"))
    rows[["deu_Latn", "fra_Latn"]][:40].to_csv(tmp_path / "mine.csv", index=False)
    opened(app, page, "Patching")
    upload(press(press(opened(app, page, "Maps"), "Ridge"), "Your own text"), tmp_path / "mine.csv")
    press(go_to(page, "Patching"), "Through a fitted map")
    assert "a ridge map fitted on mine.csv" in caption(page, "shares")
    press(go_to(page, "Maps"), "Sweep through it")
    assert "a ridge map fitted on mine.csv" in caption(page, "sweep")


def test_an_uploaded_treebank_is_probed_and_removed(app, page, treebank):
    upload(visit(page, app.link("Neurons", view="probe", model=goldfish("eng"), k=10)), treebank)
    assert marks(page, "probe") and not errors(page)
    link = page.url
    for asked, offered in ("4", "4"), ("48", "-1"):  # the stand-in has four layers
        visit(page, link.replace("layer=-1", f"layer={asked}"))
        assert inputs_in(page.url)["layer"] == [offered] and not errors(page)
    assert not marks(press(page, "Remove"), "probe") and "upload" not in page.url


def test_a_sweep_fills_in_stays_cancelled_and_opens_an_item_with_its_number(app, page, tmp_path):
    ending = "for so long that the sweep outlasts a reload and a click"
    rows = [
        f"{i},{code},A w{i} can run {ending}.,A v{i} can run {ending}."
        for i in range(3000)
        for code in ("fra", "deu")
    ]
    (tmp_path / "many.csv").write_text("\n".join(["id,language,acceptable,unacceptable", *rows]))
    models = {"source_model": goldfish("fra"), "target_model": goldfish("deu")}
    page.goto(app.link("Sweep", **models, pairs=tmp_path / "many.csv", n=3000, view="items"))
    page.get_by_role("button", name="Load it").click()
    expect(page.locator(".live-figure .mark-line").first).to_be_attached()
    assert "cancelled" in alerts(press(page, "Cancel"))
    page.reload()
    assert "cancelled" in alerts(settle(page))
    assert "3,000 items" in caption(press(page, "Resume"), "sweep")
    item = page.get_by_role("link", name="can run").first
    listed = item.inner_text().split()[0]
    item.click()
    expect(page.locator("h1")).to_have_text("Patch one prompt into another")
    assert typed(settle(page), "Target prompt").startswith("A v")
    assert re.search(
        rf"log-probability of “.*” changes by {re.escape(listed)}\.\n", page.inner_text("body")
    )


def test_the_page_shows_what_was_read_and_columns_can_be_assigned(app, page, tmp_path):
    rows = facts.rows("sentences", "starter")[:12]
    lines = (f"{n}\t{row['eng_Latn']}\t7\t{row['fra_Latn']}\n" for n, row in enumerate(rows))
    (tmp_path / "rows.tsv").write_text("".join(lines))
    upload(press(opened(app, page, "Similarity"), "Upload a corpus"), tmp_path / "rows.tsv")
    assert "assign the columns" in errors(page)[0]
    header = page.get_by_role("spinbutton", name="The header's line")
    header.fill("0")
    header.press("Enter")
    assert rows[0]["fra_Latn"] in settle(page).locator(".text-table").inner_text()
    for column, language in ("2. ", "English"), ("4. ", "French"):
        choose(choose(page, "Assign column", column), "Read it as", language)
    page.reload()
    assert "12 sentences of rows.tsv" in caption(settle(page), "curves")

    pairs = [
        {"sentence_good": f"A w{n} can run.", "sentence_bad": f"A v{n} can run."} for n in range(6)
    ]
    (tmp_path / "blimp.jsonl").write_text("\n".join(map(json.dumps, pairs)))
    upload(press(opened(app, page, "Sweep"), "More options"), tmp_path / "blimp.jsonl")
    for column, meaning in ("sentence_good", "acceptable"), ("sentence_bad", "unacceptable"):
        choose(choose(page, "Assign column", column), "Read it as", meaning)
    assert "6 items of blimp.jsonl" in caption(
        choose(page, "The language of every row", "English"), "sweep"
    )


def test_a_field_in_a_closed_popover_shows_its_value_and_follows_back(app, page):
    def sentences():
        return press(page, "More options").get_by_role("spinbutton", name="Sentences")

    def close_and_slide(layer):
        page.keyboard.press("Escape")
        control(settle(page), "heatmaps", "Layer").fill(layer)
        return caption(settle(page), "heatmaps")

    opened(app, page, "Similarity")
    close_and_slide("1")
    field = sentences()
    assert field.input_value() == "20"
    field.fill("30")
    field.press("Enter")
    assert "30 sentences" in close_and_slide("2")
    page.go_back()
    assert "20 sentences" in close_and_slide("3") and sentences().input_value() == "20"
