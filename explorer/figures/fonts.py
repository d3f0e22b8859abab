"""Which font sets which character: the Noto that comes with the app, or else a system font."""

import io
import os
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path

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
_SCRIPTS = (
    *("Arabic", "Devanagari", "Thai", "Armenian", "Bengali", "Ethiopic", "Georgian", "Gujarati"),
    *("Gurmukhi", "Hebrew", "Kannada", "Khmer", "Lao", "Malayalam", "Myanmar", "Oriya"),
    *("Sinhala", "Tamil", "Telugu"),
)
FOLDER = Path(__file__).parent / "noto"  # scripts/fetch_fonts.py fills it
LETTERS = ("Noto Sans", *(f"Noto Sans {script}" for script in _SCRIPTS))
SYMBOLS = ("Noto Sans Math", "Noto Sans Symbols", "Noto Emoji", "Noto Sans Symbols 2")
CJK_FACES = {"ja": 0, "ko": 1, "zh": 2}  # in the collection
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
    bold: hb.Face
    code_points: frozenset[int]

    def at(self, weight: int) -> hb.Face:
        return self.bold if weight > 400 else self.face


def prepare() -> None:
    """Check that the fonts are installed. Nothing is downloaded."""
    _packaged("zh")


def fonts_for(text: str) -> list[Font]:
    """The fonts that a label needs, in the order in which to try them."""
    packaged = _packaged(han_language(text))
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
    face = font.at(weight)
    request.pin_all_axes_to_default(face)  # a system font may be variable
    request.pin_axis_location(face, "wght", weight)
    small = TTFont(io.BytesIO(request.subset(face).blob.data), recalcTimestamp=False)

    # Both weights must go by the family's name, whatever their files are called.
    style = WEIGHTS[weight]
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
    for font in reversed(_packaged("zh")):
        sized = hb.Font(font.at(weight))
        sized.scale = (1000, 1000)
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


def han_language(text: str) -> str:
    """Han characters have regional forms. Kana or Hangul beside them tells which."""
    if regex.search(r"[\p{Hiragana}\p{Katakana}]", text):
        return "ja"
    return "ko" if regex.search(r"\p{Hangul}", text) else "zh"


def path_of(family: str, style: str) -> Path:
    return FOLDER / f"{family.replace(' ', '')}-{style}.ttf"


@cache
def _packaged(language: str) -> tuple[Font, ...]:
    math, *others = map(_shipped, SYMBOLS)
    return (*map(_shipped, LETTERS), math, _cjk(language), *others)


@cache
def _shipped(family: str) -> Font:
    regular = _face(path_of(family, "Regular"))
    return _font(family, regular, regular if family in SYMBOLS else _face(path_of(family, "Bold")))


@cache
def _cjk(language: str) -> Font:
    """The one bold font has every region's forms, and gives them by a text's language."""
    paths = []
    for package in ("noto-cjk-sans-otc", "noto-cjk-sans-jp-bold"):
        try:
            paths.append(import_module(package.replace("-", "_")).FONT_PATH)
        except ImportError:
            remedy = f"Install it with: pip install {package}"
            raise Unavailable(f"The font Noto Sans CJK is missing. {remedy}") from None
    regular = _face(paths[0], CJK_FACES[language])
    return _font(regular.get_name(1), regular, _face(paths[1]))


def _font(family: str, face: hb.Face, bold: hb.Face) -> Font:
    return Font(family, face, bold, frozenset(face.unicodes) & frozenset(bold.unicodes))


def _face(path: Path, index: int = 0) -> hb.Face:
    return hb.Face(hb.Blob.from_file_path(str(path)), index)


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
        face = _face(path)
    except hb.HarfBuzzError:
        return None
    tables = set(face.table_tags)
    if "sbix" in tables or tables.isdisjoint({"glyf", "CFF ", "CFF2"}):
        return None
    return _font(regex.sub(r"[^\w ]", "", face.get_name(1) or path.stem), face, face)
