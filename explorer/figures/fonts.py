"""Which font sets which character. Noto comes in packages; system fonts are the last resort."""

import io
import os
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib import import_module, resources
from pathlib import Path
from types import ModuleType

import regex
import uharfbuzz as hb
from fontTools import unicodedata as scripts
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from fontTools.ttLib import TTFont
from fontTools.ttLib.tables._c_m_a_p import CmapSubtable

from explorer.errors import ExplorerError, Unavailable

RULER = "Explorer Ruler"
WEIGHTS = {400: "Regular", 700: "Bold"}
SCRIPTS = (
    *("Arabic", "Devanagari", "Thai", "Armenian", "Bengali", "Ethiopic", "Georgian", "Gujarati"),
    *("Gurmukhi", "Hebrew", "Kannada", "Khmer", "Lao", "Malayalam", "Myanmar", "Oriya"),
    *("Sinhala", "Tamil", "Telugu"),
)
CJK_FACES = {"JP": 0, "KR": 1, "SC": 2}
SYSTEM_FOLDERS = (
    *("/usr/share/fonts", "/usr/local/share/fonts", "~/.local/share/fonts", "~/.fonts"),
    *("/System/Library/Fonts", "/Library/Fonts", "~/Library/Fonts"),
    *("$WINDIR/Fonts", "$LOCALAPPDATA/Microsoft/Windows/Fonts"),
)
INVISIBLE = regex.compile(r"[\p{Default_Ignorable_Code_Point}\s]")
DOTTED_CIRCLE = "\u25cc"


@dataclass(frozen=True, eq=False)
class Font:
    family: str
    face: hb.Face
    code_points: frozenset[int]
    style: str = "normal"


def prepare() -> None:
    """Check that the fonts are installed. They come in packages, so nothing is downloaded."""
    _packaged("SC", italic=False)


def fonts_for(text: str, italic: bool = False) -> list[Font]:
    """The fonts that a label needs, in the order in which to try them."""
    packaged = _packaged(_han_region(text), italic)
    needed = {packaged[0]}
    for character in set(INVISIBLE.sub("", text)):
        covering = (font for font in packaged if ord(character) in font.code_points)
        needed.add(next(covering, None) or _system_font(character))
    extra = sorted(needed.difference(packaged), key=lambda font: font.family)
    return [font for font in packaged if font in needed] + extra


def subset(font: Font, weight: int, text: str) -> bytes:
    """A small font file at one weight, with all that shaping `text` can ask for."""
    # Shapers compose and split characters (Thai ำ), and put a lone mark on a dotted circle.
    forms = unicodedata.normalize("NFC", text) + unicodedata.normalize("NFKD", text)
    request = hb.SubsetInput()
    request.unicode_set.update(set(map(ord, f"{text}{forms} {DOTTED_CIRCLE}")))
    request.flags = hb.SubsetFlags.NO_HINTING | hb.SubsetFlags.DOWNGRADE_CFF2
    request.pin_all_axes_to_default(font.face)
    request.pin_axis_location(font.face, "wght", weight)
    small = TTFont(io.BytesIO(request.subset(font.face).blob.data), recalcTimestamp=False)

    # An instance keeps the names of the variable font's default, such as "Thin".
    style = WEIGHTS[weight] + ("Italic" if font.style == "italic" else "")
    postscript = regex.sub(r"[^A-Za-z0-9]", "", font.family) + f"-{style}"
    for name_id, name in {1: font.family, 2: style, 4: postscript, 6: postscript}.items():
        small["name"].removeNames(nameID=name_id)
        small["name"].setName(name, name_id, platformID=3, platEncID=1, langID=0x409)
    file = io.BytesIO()
    small.save(file)
    return file.getvalue()


def ruler(weight: int) -> bytes:
    """A font of plain bars, as wide as the packaged characters, for Vega to measure with.

    vl-convert gives up on font fallback within mixed text, and prefers whatever the system has.
    One font that covers everything makes the layout the same on every machine.
    """
    widths: dict[int, int] = {}
    for font in reversed(_packaged("SC", italic=False)):
        sized = hb.Font(font.face)
        sized.scale = (1000, 1000)
        sized.set_variations({"wght": weight})
        for point in font.code_points:
            widths[point] = sized.get_glyph_h_advance(sized.get_nominal_glyph(point))

    bars = {".notdef": 1000} | {f"w{width}": width for width in sorted(set(widths.values()))}
    builder = FontBuilder(unitsPerEm=1000)
    builder.setupGlyphOrder(list(bars))
    # The builder's own 16-bit character map overflows with this many characters.
    mapping = CmapSubtable.newSubtable(12)
    mapping.platformID, mapping.platEncID, mapping.language = 3, 10, 0
    mapping.cmap = {point: f"w{width}" for point, width in widths.items()}
    builder.setupCharacterMap({})
    builder.font["cmap"].tables = [mapping]
    builder.setupGlyf({name: _bar(width) for name, width in bars.items()})
    builder.setupHorizontalMetrics({name: (width, 0) for name, width in bars.items()})
    builder.setupHorizontalHeader(ascent=800, descent=-200)
    style = WEIGHTS[weight]
    builder.setupNameTable({"familyName": RULER, "styleName": style, "psName": f"Ruler-{style}"})
    builder.setupOS2(usWeightClass=weight)
    builder.setupPost()
    file = io.BytesIO()
    builder.save(file)
    return file.getvalue()


def _bar(width: int) -> object:
    pen = TTGlyphPen(None)
    pen.moveTo((0, 0))
    for corner in (0, 700), (width, 700), (width, 0):
        pen.lineTo(corner)
    pen.closePath()
    return pen.glyph()


def _han_region(text: str) -> str:
    """Han characters have regional forms. Kana or Hangul beside them tells which."""
    if regex.search(r"[\p{Hiragana}\p{Katakana}]", text):
        return "JP"
    return "KR" if regex.search(r"\p{Hangul}", text) else "SC"


@cache
def _packaged(region: str, italic: bool) -> tuple[Font, ...]:
    return (
        _variable("Noto Sans", "italic" if italic else "normal"),
        *(_variable(f"Noto Sans {script}") for script in SCRIPTS),
        _symbols("Noto Sans Math", "math"),
        _cjk(region),
        _variable("Noto Sans Symbols"),
        _variable("Noto Emoji"),
        _symbols("Noto Sans Symbols2", "symbol2"),
    )


@cache
def _variable(family: str, style: str = "normal") -> Font:
    name = family.replace(" ", "") + ("-Italic" if style == "italic" else "")
    return _font(family, _face(family, "manimgx_fonts", f"{name}[wght].ttf"), style)


@cache
def _cjk(region: str) -> Font:
    family = f"Noto Sans CJK {region}"
    face = _face(family, "manimgx_fonts_cjk", "NotoSansCJK-VF.otf.ttc", CJK_FACES[region])
    return _font(family, face)


@cache
def _symbols(family: str, code: str) -> Font:
    return _font(family, hb.Face(_package(family, "pymupdf_fonts").myfont(code)))


def _font(family: str, face: hb.Face, style: str = "normal") -> Font:
    return Font(family, face, frozenset(face.unicodes), style)


def _face(family: str, package: str, file: str, index: int = 0) -> hb.Face:
    path = resources.files(_package(family, package)) / file
    if not path.is_file():
        raise _not_installed(family, package)
    return hb.Face(hb.Blob.from_file_path(str(path)), index)


def _package(family: str, name: str) -> ModuleType:
    try:
        return import_module(name)
    except ImportError:
        raise _not_installed(family, name) from None


def _not_installed(family: str, package: str) -> Unavailable:
    command = f"pip install --force-reinstall {package.replace('_', '-')}"
    return Unavailable(f"The font {family} is missing. Install it with: {command}")


def _system_font(character: str) -> Font:
    script = scripts.script_name(scripts.script(character))
    wanted = "Noto Sans " + {"Common": "Symbols 2", "Inherited": "Symbols 2"}.get(script, script)
    stem = wanted.replace(" ", "")
    for path in sorted(
        _system_files(), key=lambda path: (stem not in path.name, "Regular" not in path.name, path)
    ):
        font = _installed(path)
        if font and ord(character) in font.code_points:
            return font
    advice = f"Install the font {wanted}" if script != "Han" else "Install a font that has it"
    name = unicodedata.name(character, script)
    raise ExplorerError(
        f"No font on this machine has the character {character} (U+{ord(character):04X}, {name}). "
        f"{advice}, then export again."
    )


def _system_files() -> Iterator[Path]:
    for folder in SYSTEM_FOLDERS:
        for path in Path(os.path.expanduser(os.path.expandvars(folder))).rglob("*"):
            # Apple's LastResort covers every character, with a box.
            if path.suffix.lower() in (".ttf", ".otf", ".ttc") and "LastResort" not in path.name:
                yield path


@cache
def _installed(path: Path) -> Font | None:
    """None for a file that cannot be read, or that holds bitmaps and no outlines."""
    try:
        face = hb.Face(hb.Blob.from_file_path(str(path)))
    except hb.HarfBuzzError:
        return None
    tables = set(face.table_tags)
    if "sbix" in tables or tables.isdisjoint({"glyf", "CFF ", "CFF2"}):
        return None
    return _font(regex.sub(r"[^\w ]", "", face.get_name(1) or path.stem), face)
