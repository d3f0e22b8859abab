"""A figure is one value: its chart, table, files, words and code all agree."""

import io
import json
import os
import re
import shlex
import shutil
import subprocess
import xml.etree.ElementTree as ElementTree

import numpy as np
import pandas as pd
import pypdfium2 as pdfium
import pytest

import explorer
from explorer import ExplorerError, cli
from explorer.figures import glossary, heatmaps, paper, style
from explorer.figures.drawing import one
from explorer.teaching import shipped
from tests.every_result import HOSTILE

LONG = "A title that is far too long for one line of a single column, and so has to wrap " * 2


@pytest.fixture
def figures(results):
    """Every view of every analysis, and the largest figures that ship."""
    large = [shipped.result("cka"), explorer.overlap("mbert", "POS")]
    every = [result.figure(view) for result in results[:-1] + large for view in result.views]
    kinds = {type(result) for result in results}
    assert {(type(f.result), f.view) for f in every} == {(k, v) for k in kinds for v in k.VIEWS}
    return every


def named(figure):
    return f"{figure.result.analysis} {figure.view}"


def plotted(figure):
    """The numbers that place or colour a mark on a visible scale, and the texts that are drawn."""
    numbers, texts = [], []
    for part in style.parts(figure.spec()):
        channels = part.get("encoding", {})
        for channel, encoding in channels.items():
            if channel not in ("x", "y", "x2", "y2", "color", "text") or "field" not in encoding:
                continue
            own = channels[channel.removesuffix("2")]
            values = [row[encoding["field"]] for row in part["data"]["values"]]
            if own["type"] == "quantitative" and own.get("axis", {}) is not None:
                numbers += values
            elif channel == "text":
                texts += values
    return {round(n, 9) for n in numbers if n is not None}, texts


def test_the_exported_table_holds_the_plotted_data(figures):
    for figure in figures:
        table = pd.read_csv(io.BytesIO(figure.export("csv")), keep_default_na=False, na_values=[""])
        assert not any(re.search(r"_|^[xy]$|^Unnamed", name) for name in table), named(figure)
        numbers, texts = plotted(figure)
        own = figure.table.select_dtypes("number")
        np.testing.assert_allclose(table[list(own)], own.astype(float))
        tabled = set(own.astype(float).stack().dropna().map(lambda n: round(n, 9)))
        assert numbers - {0} <= tabled, named(figure)
        # A table may add counts and p-values, which the chart gives on hover.
        extra = own.filter(regex="^(Words|Neurons shared|p .Holm.|Rank|Agreement)$")
        assert tabled <= numbers | {round(float(n), 9) for n in extra.stack()}, named(figure)
        if figure.view in ("texts", "sentences"):
            written = "".join("".join(figure.table.select_dtypes("str").sum()).split())
            assert all(
                "".join(t.split()) in written for t in texts if not re.fullmatch(r"[-.\d]+", t)
            )


def test_the_table_of_links_has_the_words_that_are_joined(results):
    figure = results[10].figure("links")
    rules, *sides = (layer["data"]["values"] for layer in figure.spec()["layer"])
    first, second = ({row["place"]: row["word"] for row in side} for side in sides)
    joined = [[first[rule["place_a"]], second[rule["place_b"]]] for rule in rules]
    assert joined and figure.table.to_numpy().tolist() == joined


def type_sizes(document):
    texts = (page.get_textpage() for page in document)
    for text in texts:
        for index in range(text.count_chars()):
            if text.get_text_range(index, 1).strip():
                matrix = pdfium.raw.FS_MATRIX()
                pdfium.raw.FPDFText_GetMatrix(text, index, matrix)
                yield pdfium.raw.FPDFText_GetFontSize(text, index) * np.hypot(matrix.a, matrix.b)


@pytest.mark.parametrize("columns", [1, 2])
def test_every_pdf_fits_its_column_and_page_with_text_of_six_points(figures, columns):
    for figure in figures:
        short = columns == 2 or figure.view == "all_pairs"
        document = pdfium.PdfDocument(
            figure.changed(title=None if short else LONG).export("pdf", columns=columns)
        )
        width, height = document[0].get_size()
        assert width == pytest.approx(72 * paper.COLUMN_INCHES[columns], abs=0.1)
        assert height <= 72 * 9 and min(type_sizes(document)) >= 6, named(figure)


def test_every_view_is_valid_vega_lite(figures):
    for figure in figures[:-8]:
        assert figure.chart().to_dict(validate=True)["config"], named(figure)


def test_every_latex_table_compiles_within_its_column(figures, results, tmp_path):
    if not shutil.which("lualatex") and not os.environ.get("EXPLORER_REQUIRE_BROWSER"):
        pytest.skip("needs TeX Live")
    tables = [f.export("tex", columns=columns) for f in figures[:-2] for columns in (1, 2)]
    tables += [result.export("tex", table="main") for result in results]
    tables += [results[7].export("tex", table="items", columns=1), figures[-2].export("tex")]
    for engine, fonts in ("pdflatex", "[T1]{fontenc}"), ("lualatex", "{fontspec}"):
        own = [table for table in tables if (b"fontspec" in table) == (engine == "lualatex")]
        start = (
            r"\documentclass[twocolumn]{article}\usepackage[text={6.9in,9in},columnsep=.3in]{geometry}"
            rf"\usepackage{{lmodern,array,booktabs,graphicx}}\usepackage{fonts}\begin{{document}}"
        )
        body = b"\\clearpage\n".join(own)
        (tmp_path / "t.tex").write_bytes(b"%s\n%s\\end{document}" % (start.encode(), body))
        run = subprocess.run(
            [engine, "-interaction=nonstopmode", "t"], cwd=tmp_path, capture_output=True
        )
        log = (tmp_path / "t.log").read_text(errors="replace")
        assert own and not re.findall(r"^(?:! |Overfull|.*Float too large).*", log, re.MULTILINE)
        sizes = np.array(list(type_sizes(pdfium.PdfDocument(tmp_path / "t.pdf"))))
        assert run.returncode == 0 and np.quantile(sizes, 0.01) >= 6  # all but exponents


@pytest.mark.parametrize("text", ["constructor", "__proto__", "two\nlines", 'a"\\', *HOSTILE])
def test_any_title_is_drawn_as_typed(text):
    for view in "heatmap", "curves":
        titles = {"title": text, "x_title": text, "y_title": text}
        drawn = ElementTree.fromstring(shipped.result("cka").export("svg", view, **titles))
        assert "".join("".join(drawn.itertext()).split()).count("".join(text.split())) >= 3


def test_any_name_of_a_curve_is_drawn():
    def lines(name):
        drawn = explorer.compare([shipped.result("reading")], labels=[name]).export("svg")
        return re.findall(rb'roledescription="line mark" d="(.+?)"', drawn)

    assert lines("constructor") == lines("toString") == lines("plain") != []


def test_panels_and_ranges_are_chosen():
    cka = shipped.result("cka")
    figure = cka.figure(layer=3, panels=["Shuffled"], colour_range=[-0.1, 0.1])
    assert figure.spec()["layer"][0]["encoding"]["color"]["scale"]["domain"] == [-0.1, 0.1]
    assert figure.table.iloc[:, 2].tolist() == cka.table.query("layer == 3")["shuffled"].tolist()
    for layer in cka.spec("curves", y_range=[0.4, 0.8])["layer"]:
        assert layer["encoding"]["y"]["scale"]["domain"] == [0.4, 0.8] and layer["mark"]["clip"]


@pytest.mark.parametrize(
    ("view", "options", "cause"),
    [
        ("heatmap", {"layer": 48}, "from 0 to 12"),
        ("heatmap", {"measures": ["untrained"]}, "must be a list of: matched"),
        ("heatmap", {"panels": ["Other"]}, "Matched, Shuffled"),
        ("heatmap", {"x_range": [0, 1]}, "no scale for x_range"),
        ("curves", {"y_range": [1, 0]}, "lower number"),
        ("curves", {"pair": ["English", "English"]}, "A pair is two of"),
        ("curves", {"title": 3}, "title must be text"),
        ("curves", {"colour": 3}, "no option colour. It has: pair, layer"),
        ("layers", {}, "Choose one of: heatmap"),
    ],
)
def test_a_bad_option_says_what_is_allowed(view, options, cause):
    with pytest.raises(ExplorerError, match=cause):
        shipped.result("cka").spec(view, **options)


def test_the_words_the_saved_file_and_both_snippets_are_about_the_figure(
    results, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    state = {"pair": ["Russian", "French"], "layer": 1, "title": HOSTILE[3], "y_range": [-1, 1]}
    figure = results[9].figure("curves", **state)
    assert figure.caption.startswith("CKA by layer, French and Russian, layer 1. ")
    assert figure.verdict.startswith("At layer 1,")
    names = {}
    exec(figure.python(), names)
    for again in names["figure"], explorer.load(figure.save("saved.json")).figure():
        assert (again.spec(), again.caption) == (figure.spec(), figure.caption)
    command = shlex.split(figure.command().replace("\\\n", ""))[1:]
    cli.commands([*command, "--out=figure.json"], standalone_mode=False)
    assert (tmp_path / "figure.csv").read_bytes() == figure.export("csv")
    assert explorer.load("figure.json").figure().spec() == figure.spec()
    cli.commands(["show", "saved.json", "--option=layer=2", "--out=t.tex"], standalone_mode=False)
    assert "French and Russian, layer 2" in (tmp_path / "t.tex").read_text()


def test_the_whole_table_stays_available():
    cka = shipped.result("cka")
    for file in cka.export("csv"), cka.export("csv", "curves", table="main"):
        assert pd.read_csv(io.BytesIO(file)).shape == cka.table.shape


@pytest.mark.parametrize(
    "more", [{}, {"against": "Case"}, {"protocol": "paper", "languages": ["de", "fi"]}]
)
def test_an_overlap_at_another_k_is_the_overlap_with_that_k(more):
    saved = explorer.Result.from_json(explorer.overlap("mbert", "Number", k=20, **more).to_json())
    for k in 7, 50:
        figure, direct = (
            saved.figure(k=k),
            explorer.overlap("mbert", "Number", k=k, **more).figure(),
        )
        assert (figure.spec(), figure.verdict, figure.caption, figure.python()) == (
            direct.spec(), direct.verdict, direct.caption, direct.python(),
        )  # fmt: skip


def test_controls_and_bands_can_be_told_apart(results):
    encoding = results[9].spec("curves")["layer"][-2]["encoding"]
    for channel in "color", "strokeDash":
        assert len(set(map(str, encoding[channel]["scale"]["range"]))) == 4
    band = results[0].spec()["layer"][0]
    assert band["encoding"]["color"]["field"] == "series"
    assert {row["series"] for row in band["data"]["values"]} == set(results[0].answers)


def test_a_mean_over_prompts_has_its_t_interval(results):
    from scipy import stats

    effects = results[3].effects.query("condition == 'patched' and layer == 1")["effect"]
    expected = stats.t.interval(0.95, len(effects) - 1, effects.mean(), stats.sem(effects))
    assert results[3].figure().table.iloc[0, 3:].tolist() == pytest.approx(expected)


def test_a_350_language_heatmap_draws_as_one_picture():
    labels = [f"Language {i}" for i in range(350)]
    rows = [(a, b, 0.5) for i, a in enumerate(labels) for b in labels[:i]]
    grid = heatmaps.Grid(labels, labels, "", "", mirrored=True)
    cells = pd.DataFrame(rows, columns=["row", "column", "value"])
    spec = paper.fitted(one(heatmaps.panel(cells, grid, heatmaps.Colours("CKA", 0, 1))), 2)
    assert [layer["mark"]["type"] for layer in spec["layer"]] == ["rect", "image"]
    assert len(json.dumps(spec)) < 200_000


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("The two models share no coordinates.", []),
        ("The share of “layer” rises at layer 3 (p = 0.1).", ["share", "layer", "p"]),
        ("Words split by chance; the chance of a token map.", ["chance", "token"]),
    ],
)
def test_only_the_technical_sense_is_explained(text, terms):
    assert re.findall(r'data-term="(.*?)"', glossary.explained(text)) == terms
