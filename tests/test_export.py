"""Exported figures and tables, checked by reading the files back."""

import base64
import csv
import io
import re
import sys
import unicodedata
import xml.etree.ElementTree as ET
from concurrent.futures import ThreadPoolExecutor

import altair as alt
import numpy as np
import pandas as pd
import pypdfium2 as pdfium
import pytest
import uharfbuzz as hb
from fontTools.ttLib import TTFont
from PIL import Image

from explorer.errors import ExplorerError
from explorer.figures import export, fonts
from explorer.figures.table_export import to_csv, to_latex

SVG = "{http://www.w3.org/2000/svg}"
WORDS = ["书", "本を読む", "किताब", "राजधानी क्षेत्र", "كتاب", "หนังสือ", "книга"]
MIXED = ["hi: क्षेत्र", "ar: كتاب", "→ ↵ × − ≤ α Δ ●", "책 ספר βιβλίο புத்தகம் መጽሐፍ"]


@pytest.fixture(autouse=True)
def no_system_fonts(monkeypatch):
    monkeypatch.setattr(fonts, "SYSTEM_FOLDERS", ())


def bars(labels, title="Title"):
    table = pd.DataFrame({"label": labels, "value": range(len(labels))})
    rows = alt.Y("label:N", title=None, axis=alt.Axis(labelLimit=0))
    chart = alt.Chart(table, width=120, height=20 * len(labels), title=title)
    return chart.mark_bar().encode(x="value:Q", y=rows).to_dict()


def lone_label(text, **style):
    """Size 40 text on a page that is 400 units wide."""
    mark = {"type": "text", "text": text, "fontSize": 40, "x": 200, "y": 50} | style
    frame = {"width": 400, "height": 100, "padding": 0, "autosize": "none"}
    return {"data": {"values": [{}]}, "mark": mark, "config": {"view": {"stroke": None}}} | frame


def pixels(spec, format, inches=2):
    file = export.render(spec, format, inches)
    if format == "png":
        return np.asarray(Image.open(io.BytesIO(file)).convert("RGB"))
    return np.asarray(pdfium.PdfDocument(file)[0].render(scale=300 / 72).to_pil().convert("RGB"))


def ink_span(image):
    columns = np.flatnonzero((image.min(axis=2) < 128).any(axis=0))
    return columns[0], columns[-1] + 1


def svg_texts(file):
    return ["".join(text.itertext()) for text in ET.fromstring(file).iter(f"{SVG}text")]


@pytest.mark.parametrize("inches", [3.25, 6.75, 3.031])
def test_each_format_has_the_width_asked_for(inches):
    spec = bars(["a", "b"])
    png = Image.open(io.BytesIO(export.render(spec, "png", inches)))
    assert png.width == round(300 * inches)
    assert png.info["dpi"] == pytest.approx((300, 300), abs=0.01)
    page = pdfium.PdfDocument(export.render(spec, "pdf", inches))[0]
    assert page.get_width() == pytest.approx(72 * inches, abs=0.01)
    svg = ET.fromstring(export.render(spec, "svg", inches))
    assert svg.get("width") == f"{inches}in"
    assert float(svg.get("height")[:-2]) == pytest.approx(page.get_height() / 72, abs=0.01)


def test_the_background_is_white_and_the_spec_is_left_alone():
    spec = bars(["a"]) | {"background": "black"}
    before = repr(spec)
    for format in "png", "pdf":
        assert (pixels(spec, format)[0] == 255).all()
    assert ET.fromstring(export.render(spec, "svg", 2)).find(f"{SVG}rect").get("fill") == "white"
    assert repr(spec) == before


@pytest.mark.parametrize("word", [*WORDS, "น้ำ"])
@pytest.mark.parametrize("prefix", ["", "H "])
def test_a_label_is_as_wide_as_harfbuzz_shapes_it(word, prefix):
    """Boxes, unjoined Arabic and broken conjuncts all have another width."""
    left, right, pen = [], [], 0
    for run in filter(None, [prefix, word]):
        for piece in re.split("( )", run):
            font = hb.Font(fonts.fonts_for(piece)[-1].face)
            font.scale = (6000, 6000)  # hundredths of a pixel: 40 units are 60 pixels
            buffer = hb.Buffer()
            buffer.add_str(piece)
            buffer.guess_segment_properties()
            hb.shape(font, buffer)
            for glyph, at in zip(buffer.glyph_infos, buffer.glyph_positions or [], strict=True):
                box = font.get_glyph_extents(glyph.codepoint)
                if box.width:
                    left.append(pen + at.x_offset + box.x_bearing)
                    right.append(left[-1] + box.width)
                pen += at.x_advance
    centred = 300 + (np.array([min(left), max(right)]) - pen / 2) / 100
    for format in "png", "pdf":
        assert ink_span(pixels(lone_label(prefix + word), format)) == pytest.approx(centred, abs=2)


@pytest.mark.parametrize("text", ["book", "书", "किताब", "كتاب", "หนังสือ"])
def test_bold_is_heavier(text):
    plain = pixels(lone_label(text), "png")
    bold = pixels(lone_label(text, fontWeight="bold"), "png")
    assert (bold < 128).sum() > 1.2 * (plain < 128).sum()


@pytest.mark.parametrize("weight", ["normal", "bold"])
def test_a_han_character_has_its_regions_form(weight):
    chinese, japanese = (
        pixels(lone_label(f"骨{other}", fontWeight=weight), "png") for other in "一の"
    )
    assert (chinese[:, :300] != japanese[:, :300]).mean() > 0.001


@pytest.mark.parametrize("weight", ["normal", "bold"])
def test_every_promised_script_is_set_in_its_own_font(weight):
    text = "Ա অ ሀ ა અ ਅ א ಅ ក ກ അ က ଅ අ அ అ ∰ ☯ 🙂"
    page = pdfium.PdfDocument(
        export.render(lone_label(text, fontWeight=weight, fontSize=12), "pdf", 3)
    )[0]
    used = {
        o.get_font().get_base_name() for o in page.get_objects() if isinstance(o, pdfium.PdfTextObj)
    }
    assert len(used) >= len(text.split()) and set(text.split()) <= set(
        page.get_textpage().get_text_range()
    )


@pytest.mark.parametrize("label", [*MIXED, "book 书书书书 किताब كتاب หนังสือ"])
def test_long_labels_are_not_clipped(label):
    image = pixels(bars([label * 2], title=label * 4), "png", 6)
    left, right = ink_span(image)
    assert left > 0 and right < image.shape[1]


@pytest.mark.parametrize("label", ["▁ि", "#ั", "书\u0301"])
def test_a_lone_mark_does_not_swallow_its_neighbour(label):
    page = pdfium.PdfDocument(export.render(lone_label(label), "pdf", 2))[0]
    left, right = ink_span(pixels(lone_label(label), "png"))
    base_left, base_right = ink_span(pixels(lone_label(label[0]), "png"))
    assert "◌" in page.get_textpage().get_text_range()
    assert right - left > base_right - base_left + 20


def test_the_pdf_is_vector_with_real_text_in_embedded_fonts():
    file = export.render(bars([*WORDS, *MIXED, "##ि", "▁ั"]), "pdf", 3.25)
    page = pdfium.PdfDocument(file)[0]
    objects = list(page.get_objects())
    assert not any(isinstance(found, pdfium.PdfImage) for found in objects)
    used = [found.get_font() for found in objects if isinstance(found, pdfium.PdfTextObj)]
    assert all(font.is_embedded and "Noto" in font.get_base_name() for font in used)
    text = page.get_textpage().get_text_range()
    assert all(word in text for word in ["书", "本を読む", "книга", "↵", "##", "▁"])


def test_the_svg_carries_a_glyph_for_every_character():
    file = export.render(bars(WORDS + MIXED, title="书 क्षेत्र"), "svg", 3.25)
    svg = ET.fromstring(file)
    faces = re.findall(r"'(.+?)'; font-weight: (\d+).+base64,(.+?)\)", svg.find(f"{SVG}style").text)
    covered = {
        (family, weight): TTFont(io.BytesIO(base64.b64decode(data))).getBestCmap()
        for family, weight, data in faces
    }
    for text in svg.iter(f"{SVG}text"):
        families = re.findall("'(.+?)'", text.get("font-family"))
        maps = [covered[family, text.get("font-weight")] for family in families]
        assert all(any(ord(character) in found for found in maps) for character in text.text)
    assert set(WORDS + MIXED) <= set(svg_texts(file))
    assert len(file) < 300_000


def test_typed_text_stays_text():
    labels = ["<script>alert(1)</script>", "a & b ]]>", '"); #panic() $x$ *a*', "![](x)"]
    spec = bars([*labels, "\x00", "\x1b", "\uffff"], title="</svg>")
    file = export.render(spec, "svg", 3.25)
    assert {*labels, "</svg>", "<U+0000>", "<U+001B>", "<U+FFFF>"} <= set(svg_texts(file))
    assert b"<script" not in file
    text = pdfium.PdfDocument(export.render(spec, "pdf", 3.25))[0].get_textpage().get_text_range()
    assert all(label in text for label in labels)


def test_a_script_without_a_font_is_named():
    with pytest.raises(ExplorerError, match="Install the font Noto Sans Thaana"):
        export.render(bars(["ދިވެހި"]), "png", 3.25)


def test_a_system_font_fills_in(monkeypatch, tmp_path):
    letter = unicodedata.lookup("THAANA LETTER HAA")
    font = TTFont(io.BytesIO(fonts.subset(fonts.fonts_for("H")[0], 400, "H")))
    for table in font["cmap"].tables:
        table.cmap = {ord(letter): table.cmap[ord("H")]}
    font["name"].setName("Local", 1, 3, 1, 0x409)
    font.save(tmp_path / "local.ttf")
    (tmp_path / "broken.ttf").write_bytes(b"not a font")
    monkeypatch.setattr(fonts, "SYSTEM_FOLDERS", (str(tmp_path),))
    assert (pixels(lone_label(letter), "png") == pixels(lone_label("H"), "png")).all()


def test_a_missing_font_package_is_named(monkeypatch):
    fonts.prepare()
    monkeypatch.setitem(sys.modules, "noto_cjk_sans_otc", None)
    fonts._packaged.cache_clear()
    fonts._cjk.cache_clear()
    with pytest.raises(ExplorerError, match=r"Noto Sans CJK.*noto-cjk-sans-otc"):
        fonts.prepare()


def image_chart(url):
    mark = {"type": "image", "x": 200, "y": 50, "width": 400, "height": 100, "aspect": False}
    return lone_label("") | {"mark": mark, "encoding": {"url": {"value": url}}}


def test_inline_images_are_drawn():
    file = io.BytesIO()
    Image.new("RGB", (4, 4), "red").save(file, "PNG")
    spec = image_chart("data:image/png;base64," + base64.b64encode(file.getvalue()).decode())
    for format in "png", "pdf":
        assert tuple(pixels(spec, format)[75, 300]) == (255, 0, 0)


def test_nothing_is_loaded_from_disk(tmp_path):
    Image.new("RGB", (4, 4), "red").save(tmp_path / "red.png")
    (tmp_path / "rows.json").write_text('[{"label": "private", "value": 1}]')
    from_file = bars(["a"]) | {"data": {"url": (tmp_path / "rows.json").as_uri()}}
    for spec in image_chart(str(tmp_path / "red.png")), from_file:
        with pytest.raises(ExplorerError):
            export.render(spec, "svg", 2)


@pytest.mark.parametrize(("format", "inches"), [("gif", 3), ("png", 0), ("png", float("nan"))])
def test_bad_arguments_are_refused(format, inches):
    with pytest.raises(ExplorerError):
        export.render(bars(["a"]), format, inches)


def test_a_large_chart_is_complete_from_two_threads():
    def heatmaps(colour):
        cells = [{"x": x, "y": y, "z": z} for x in range(43) for y in range(43) for z in range(3)]
        chart = alt.Chart(width=215, height=215, title=colour).mark_rect(color=colour)
        spec = chart.encode(x="x:O", y="y:O", column="z:O").to_dict()
        return spec | {"data": {"values": cells}}

    with ThreadPoolExecutor(2) as pool:
        svg = pool.submit(export.render, heatmaps("red"), "svg", 6.75)
        pdf = pool.submit(export.render, heatmaps("blue"), "pdf", 6.75)
    assert len(ET.fromstring(svg.result()).findall(".//*[@fill='red']")) == 43 * 43 * 3
    page = pdfium.PdfDocument(pdf.result())[0]
    assert len(list(page.get_objects(filter=[pdfium.raw.FPDF_PAGEOBJ_PATH]))) > 43 * 43 * 3
    assert "blue" in page.get_textpage().get_text_range()


def test_csv_reads_back_at_full_precision():
    table = pd.DataFrame({"text": ["书", 'a,"b"\nc'], "x": [-1 / 3, 1e-300], "n": [-1, 2**60]})
    file = to_csv(table)
    assert file.startswith(b"\xef\xbb\xbf")
    pd.testing.assert_frame_equal(pd.read_csv(io.BytesIO(file)), table, check_exact=True)


@pytest.mark.parametrize("dtype", ["str", "object", "category"])
def test_csv_neutralises_formulas(dtype):
    formulas = ["=1+1", "+1", "-a", "@SUM(A1)", "\t=1", "\r=1", " =1"]
    table = pd.DataFrame({"=head": pd.Series(formulas, dtype=dtype), "mixed": [-1.5, *"abcdef"]})
    rows = list(csv.reader(io.StringIO(to_csv(table).decode("utf-8-sig"), newline="")))
    assert [row[0] for row in rows] == [f"'{text}" for text in ["=head", *formulas]]
    assert rows[1][1] == "-1.5"
    assert list(table["=head"]) == formulas


@pytest.mark.parametrize(
    ("value", "cell"),
    [
        (0.12345, "0.123"),
        (-0.5, "$-$0.500"),
        (2.5, "2.50"),
        (1234.5678, "1235"),
        (3.2e-12, r"$3.2 \times 10^{-12}$"),
        (-12345678, "$-$12345678"),
        (-0.0, "0"),
        (float("nan"), "--"),
        (None, "--"),
        (float("-inf"), r"$-\infty$"),
        (True, "yes"),
        ("[a] *b", "{[}a{]} {*}b"),
        ("a\n\nb--c", "a b-{}-c"),
        (r"\input{x} 5% $_&#", r"\textbackslash{}input\{x\} 5\% \$\_\&\#"),
        ("<|>~^", r"\textless{}\textbar{}\textgreater{}\textasciitilde{}\textasciicircum{}"),
    ],
)
def test_latex_cells(value, cell):
    assert f"\\midrule\n{cell} \\\\\n" in to_latex(pd.DataFrame({"a": [value]}), "Caption")


def test_a_latex_column_has_steady_digits():
    table = pd.DataFrame(
        {"x": [12.345, 0.00123, -0.001], "p": [0.5, 0.002, 1], "p (Holm)": [1, 0.5, 1e-9]}
    )
    rows = to_latex(table, "").split("\\midrule\n")[1].splitlines()[:3]
    assert [row.split(" & ")[:2] for row in rows] == [
        ["12.3", "0.500"],
        ["0.0", "0.002"],
        ["0.0", "1.000"],
    ]
    assert all(r"\times 10^" in row for row in rows)


def test_each_part_of_a_wide_latex_table_says_what_its_rows_are():
    table = pd.DataFrame({"side": list("aabb"), "model": "m", "layer": [0, 1] * 2})
    table[[f"measure {n}" for n in range(12)]] = 0.5
    text = to_latex(table, "", inches=3.3)
    assert text.count("side & layer & ") == text.count("toprule") > 1 and text.count("0.500") == 48


def test_latex_layout_and_needs():
    table = pd.DataFrame({"a_b": ["é"], "x": [1.5], "ok": [True]})
    short = to_latex(table, "100%", inches=3.3)
    assert r"\begin{tabular}{@{}lrl@{}}" in short and r"a\_b & x & ok \\" in short
    assert r"\caption{100\%}" in short and "table*" not in short and "XeLaTeX" not in short
    long = to_latex(pd.concat([table] * 50), "书")
    assert "XeLaTeX" in long.splitlines()[0] and long.count(r"\begin{table*}") == 2
    assert long.count("é & 1.50 & yes") == 50
