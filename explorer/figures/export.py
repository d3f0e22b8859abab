"""A Vega-Lite chart as an SVG, PDF or PNG file of a given width.

vl-convert only lays the chart out. Even given the right font, it overlaps Devanagari syllables
and drops glyphs from mixed labels, so Typst sets the labels of the PDF and the PNG.
"""

import base64
import io
import json
import math
import tempfile
import threading
import xml.etree.ElementTree as ET
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal

import regex
import typst
import vl_convert
from PIL import Image, ImageColor

from explorer.errors import ExplorerError, require_choice
from explorer.figures import fonts

FORMATS = ("svg", "pdf", "png")
DPI = 300
SVG = "http://www.w3.org/2000/svg"
XLINK = "http://www.w3.org/1999/xlink"
UNPRINTABLE = regex.compile(r"(?![\t\n\r])[\p{Cc}\p{Cs}\p{Co}\p{Cn}]")
# A token such as "##ि" has a mark with no letter to sit on, and no one font for both.
BEFORE_LONE_MARK = regex.compile(
    r"(?<=^|\p{Latin}|[^\p{L}\p{M}\p{Cf}\u25cc])"
    r"(?![\u0300-\u036f\u20d0-\u20ff\p{Default_Ignorable_Code_Point}])(?=\p{M})"
    r"|(?<![\p{Latin}\p{Greek}\p{Cyrillic}\p{M}\u25cc])(?=[\u0300-\u036f])"
)
RIGHT_TO_LEFT = regex.compile(r"[\p{Bidi_Class=R}\p{Bidi_Class=AL}]")
LEFT_TO_RIGHT = regex.compile(r"\p{Bidi_Class=L}")
BOLD = ("bold", "bolder", "600", "700", "800", "900")
ANCHORS = {"start": 0.0, "middle": 0.5, "end": 1.0}

# The labels arrive as JSON strings, so none can be read as Typst markup.
PAGE = """
#let chart = json("chart.json")
#set page(width: chart.width * 1pt, height: chart.height * 1pt, margin: 0pt, fill: white)
#set text(top-edge: "baseline", bottom-edge: "baseline", overhang: false, cjk-latin-spacing: none)
#place(top + left, image("shapes.svg", width: 100%, height: 100%))
#for it in chart.labels {
  let body = text(
    it.text, font: it.families, size: it.size * 1pt, weight: it.weight, lang: it.language,
    fill: rgb(..it.fill), dir: if it.rtl { rtl } else { ltr },
    stroke: if it.stroke_width > 0 { rgb(..it.stroke) + it.stroke_width * 1pt },
  )
  place(top + left, dx: it.x * 1pt, dy: it.y * 1pt, rotate(
    it.angle * 1deg, origin: top + left, context {
      let width = measure(body).width
      place(top + left, dx: -it.anchor * width, box(width: width + 0.01pt, body))
    },
  ))
}
"""

ET.register_namespace("", SVG)
ET.register_namespace("xlink", XLINK)
_one_at_a_time = threading.Lock()


@dataclass(frozen=True)
class Pen:
    """A position on the chart, and a direction in degrees."""

    x: float = 0
    y: float = 0
    angle: float = 0

    def moved(self, dx: float, dy: float) -> "Pen":
        cos, sin = math.cos(math.radians(self.angle)), math.sin(math.radians(self.angle))
        return Pen(self.x + dx * cos - dy * sin, self.y + dx * sin + dy * cos, self.angle)

    def transformed(self, transform: str) -> "Pen":
        pen = self
        for step, values in regex.findall(r"(translate|rotate)\(([^)]*)\)", transform):
            numbers = [float(value) for value in values.split(",")]
            if step == "translate":
                pen = pen.moved(*numbers)
            else:
                pen = Pen(pen.x, pen.y, pen.angle + numbers[0])
        return pen


@dataclass(frozen=True)
class Line:
    """One line of a label. `element` is the SVG <text> that holds its style."""

    text: str
    pen: Pen
    element: ET.Element


FontFiles = dict[tuple[fonts.Font, int], bytes]


def render(
    spec: dict[str, Any], format: Literal["svg", "pdf", "png"], width_inches: float
) -> bytes:
    """The chart on white, scaled as a whole to `width_inches`."""
    require_choice("format", format, FORMATS)
    if not 0.5 <= width_inches <= 30:
        raise ExplorerError(f"The width must be from 0.5 to 30 inches, not {width_inches!r}.")
    with _scratch_space():
        return _rendered(spec, format, width_inches)


@contextmanager
def _scratch_space() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ExplorerError(
            f"The figure's temporary files could not be written: {error.strerror}."
        ) from error


def _rendered(
    spec: dict[str, Any], format: Literal["svg", "pdf", "png"], width_inches: float
) -> bytes:
    # vl-convert and HarfBuzz's faces are shared by the whole process.
    with _one_at_a_time:
        svg = _lay_out(spec)
        lines = list(_lines(svg, Pen()))
        files = _assign_fonts(lines)
    if format == "svg":
        return _as_svg(svg, files, width_inches)
    if format == "pdf":
        return _typeset(svg, lines, files, "pdf", width_inches)
    return _with_dpi(_typeset(svg, lines, files, "png", round(width_inches * DPI) / DPI))


def measure(spec: dict[str, Any]) -> tuple[float, float]:
    """The chart's width and height in pixels, labels included."""
    with _one_at_a_time, _scratch_space():
        return _size(_lay_out(spec))


def _lay_out(spec: dict[str, Any]) -> ET.Element:
    if _links_to_data(spec):
        raise ExplorerError("An exported chart must hold its data, not the address of a file.")
    _register_ruler()
    spec = _printable(spec)
    spec["background"] = "white"
    spec["config"] = spec.get("config", {}) | {"font": fonts.RULER}
    try:
        svg = ET.fromstring(vl_convert.vegalite_to_svg(spec, allowed_base_urls=[]))
    except (ValueError, ET.ParseError) as error:
        reason = " ".join(str(error).splitlines()[:2])
        raise ExplorerError(f"The chart could not be drawn. {reason}") from error
    for image in svg.iter(f"{{{SVG}}}image"):
        if not (image.get(f"{{{XLINK}}}href") or "data:").startswith("data:"):
            raise ExplorerError("An exported chart can only hold images given as data: URLs.")
    return svg


def _links_to_data(value: object) -> bool:
    if isinstance(value, list):
        return any(map(_links_to_data, value))
    if not isinstance(value, dict):
        return False
    if isinstance(value.get("data"), dict) and "url" in value["data"]:
        return True
    inner = (item for key, item in value.items() if key not in ("values", "datasets"))
    return any(map(_links_to_data, inner))


@cache
def _ruler_folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="explorer-fonts-", ignore_cleanup_errors=True)


def _register_ruler() -> None:
    """vl-convert reads the files at each measurement, and a system may clear out old ones."""
    folder = Path(_ruler_folder().name)
    paths = {weight: folder / f"{weight}.ttf" for weight in fonts.WEIGHTS}
    if not all(path.exists() for path in paths.values()):
        folder.mkdir(mode=0o700, exist_ok=True)
        for weight, path in paths.items():
            path.write_bytes(fonts.ruler(weight))
        vl_convert.register_font_directory(str(folder))


def _printable(value: Any) -> Any:
    """A copy that spells out what XML forbids or no font has, so labels stay distinct."""
    if isinstance(value, str):
        if value.isascii() and value.isprintable():
            return value
        spelled = UNPRINTABLE.sub(lambda found: f"<U+{ord(found[0]):04X}>", value)
        return BEFORE_LONE_MARK.sub(fonts.DOTTED_CIRCLE, spelled)
    if isinstance(value, dict):
        return {_printable(key): _printable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_printable(item) for item in value]
    return value


def _lines(element: ET.Element, pen: Pen) -> Iterator[Line]:
    pen = pen.transformed(element.get("transform", ""))
    if element.tag != f"{{{SVG}}}text":
        for child in element:
            yield from _lines(child, pen)
        return
    for part in list(element) or [element]:
        pen = pen.moved(0, float(part.get("dy", 0)))
        if text := " ".join((part.text or "").split()):
            yield Line(text, pen, element)


def _assign_fonts(lines: list[Line]) -> FontFiles:
    """Name each label's fonts on its element, and cut those fonts down to what is used."""
    labels: dict[ET.Element, str] = defaultdict(str)
    for line in lines:
        labels[line.element] += line.text
    used: dict[tuple[fonts.Font, int], str] = defaultdict(str)
    for element, text in labels.items():
        needed = fonts.fonts_for(text)
        families = "".join(f"'{font.family}', " for font in needed)
        element.set("font-family", f"{families}sans-serif")
        element.set("font-weight", str(_weight(element)))
        if any("CJK" in font.family for font in needed):
            element.set("lang", fonts.han_language(text))
        if _is_right_to_left(text):
            element.set("style", "unicode-bidi: plaintext")
        for font in needed:
            used[font, _weight(element)] += text
    return {key: fonts.subset(*key, text) for key, text in used.items()}


def _weight(element: ET.Element) -> int:
    return 700 if element.get("font-weight") in BOLD else 400


def _is_right_to_left(text: str) -> bool:
    """Mixed labels, such as "كتاب → book", keep the order in which they were put together."""
    return bool(RIGHT_TO_LEFT.search(text)) and not LEFT_TO_RIGHT.search(text)


def _size(svg: ET.Element) -> tuple[float, float]:
    *_, width, height = svg.attrib["viewBox"].split()
    return float(width), float(height)


def _as_svg(svg: ET.Element, files: FontFiles, inches: float) -> bytes:
    width, height = _size(svg)
    svg.set("width", f"{inches:g}in")
    svg.set("height", f"{inches * height / width:g}in")
    for element in svg.iterfind(f".//*[@font-family='{fonts.RULER}']"):
        del element.attrib["font-family"]
    style = ET.Element(f"{{{SVG}}}style")
    style.text = "\n".join(
        f"@font-face {{ font-family: '{font.family}'; font-weight: {weight}; "
        f"src: url(data:font/otf;base64,{base64.b64encode(file).decode()}); }}"
        for (font, weight), file in files.items()
    )
    svg.insert(0, style)
    return ET.tostring(svg, encoding="utf-8", xml_declaration=True)


def _typeset(
    svg: ET.Element,
    lines: list[Line],
    files: FontFiles,
    format: Literal["pdf", "png"],
    inches: float,
) -> bytes:
    width, height = _size(svg)
    scale = inches * 72 / width
    # Vega hides the axis labels that would overlap by making them transparent.
    labels = [_label(line, scale) for line in lines if line.element.get("opacity") != "0"]
    chart = {"width": width * scale, "height": height * scale, "labels": labels}
    for parent in svg.findall(f".//{{{SVG}}}text/.."):
        parent[:] = [child for child in parent if child.tag != f"{{{SVG}}}text"]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for number, file in enumerate(files.values()):
            (folder / f"{number}.otf").write_bytes(file)
        (folder / "shapes.svg").write_bytes(ET.tostring(svg, encoding="utf-8"))
        (folder / "chart.json").write_text(json.dumps(chart))
        (folder / "page.typ").write_text(PAGE)
        only_ours = typst.Fonts(
            include_system_fonts=False, include_embedded_fonts=False, font_paths=[scratch]
        )
        try:
            return typst.compile(
                str(folder / "page.typ"), font_paths=only_ours, format=format, ppi=DPI
            )
        except typst.TypstError as error:
            raise ExplorerError(f"The {format.upper()} could not be made: {error}") from error


def _label(line: Line, scale: float) -> dict[str, object]:
    element = line.element
    stroke_width = float(element.get("stroke-width", 1)) if element.get("stroke") else 0
    return {
        "text": line.text,
        "x": line.pen.x * scale,
        "y": line.pen.y * scale,
        "angle": line.pen.angle,
        "anchor": ANCHORS[element.get("text-anchor", "start")],
        "rtl": _is_right_to_left(line.text),
        "families": regex.findall(r"'([^']+)'", element.attrib["font-family"]),
        "size": float(element.attrib["font-size"].removesuffix("px")) * scale,
        "weight": _weight(element),
        "language": element.get("lang", "en"),
        "fill": _rgba(element, "fill"),
        "stroke": _rgba(element, "stroke"),
        "stroke_width": stroke_width * scale,
    }


def _rgba(element: ET.Element, paint: str) -> list[int]:
    colour = element.get(paint, "none")
    if colour in ("none", "transparent"):
        return [0, 0, 0, 0]
    opacity = float(element.get("opacity", 1)) * float(element.get(f"{paint}-opacity", 1))
    # Pillow reads the alpha of rgba() as 0 to 255, CSS as 0 to 1.
    if translucent := regex.fullmatch(r"rgba\((.*),(.*)\)", colour):
        colour, opacity = f"rgb({translucent[1]})", opacity * float(translucent[2])
    red, green, blue, alpha = (*ImageColor.getrgb(colour), 255)[:4]
    return [red, green, blue, round(alpha * opacity)]


def _with_dpi(png: bytes) -> bytes:
    file = io.BytesIO()
    Image.open(io.BytesIO(png)).convert("RGB").save(file, "PNG", dpi=(DPI, DPI))
    return file.getvalue()
