"""One table of languages, which reconciles the codes of FLORES, Goldfish and UD."""

import difflib
import re
import unicodedata
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cache, lru_cache

import langcodes
import numpy as np

from explorer.data import facts
from explorer.errors import ExplorerError

PAPER_LANGUAGES = (
    "eng_Latn", "zho_Hans", "spa_Latn", "arb_Arab", "hin_Deva",
    "fra_Latn", "rus_Cyrl", "deu_Latn", "jpn_Jpan",
)  # fmt: skip
_FEWEST_SHARED_FEATURES = 15


@dataclass(frozen=True)
class Language:
    code: str  # ISO 639-3 and script: fra_Latn
    name: str
    flores: str = ""  # its code in FLORES-200, if it is there
    family: str = ""
    genus: str = ""
    cc100_gib: str = ""
    wikipedia_mib: str = ""
    syntax: str = ""  # URIEL's features: 0, 1 or ? each


@cache
def known() -> dict[str, Language]:
    fields = Language.__dataclass_fields__
    return {r["code"]: Language(**{f: r[f] for f in fields}) for r in facts.rows("languages")}


@cache
def names() -> dict[str, str]:
    """By code, in the order of the names."""
    return {one.code: one.name for one in sorted(known().values(), key=lambda one: one.name)}


def _folded(text: str) -> str:
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFC", text).strip().casefold())


@cache
def _spellings() -> dict[str, Language]:
    codes, named = {}, {}
    for row in facts.rows("languages"):
        language = known()[row["code"]]
        iso, script = language.code.split("_")
        named[_folded(language.name)] = language
        if qualified := re.fullmatch(r"(.+) \((.+)\)", language.name):  # Traditional Chinese
            for words in (f"{qualified[2]} {qualified[1]}", f"{qualified[1]} {qualified[2]}"):
                named[_folded(words)] = language
        for code in (iso, *row["aliases"].split()):
            codes[_folded(f"{code}_{script}")] = language
            if row["usual_script"] == "1":
                codes[code] = language
    simplified = ("chinese_(simplified)", "simplified_chinese", "chinese_simplified")
    return named | codes | dict.fromkeys(simplified, known()["zho_Hans"])


@lru_cache(maxsize=4096)
def recognise(text: str) -> Language | None:
    """A language by code or name, in any letter case. A full code need not be in the table."""
    spelling = _folded(text)
    if spelling in _spellings():
        return _spellings()[spelling]
    if tagged := _by_tag(spelling):
        return tagged
    full = re.fullmatch(r"([a-z]{3})_([a-z]{4})", spelling)
    if full and any(code.endswith(full[2].title()) for code in known()):
        code = f"{full[1]}_{full[2].title()}"
        return Language(code, code)
    return None


def _by_tag(spelling: str) -> Language | None:
    """A BCP 47 tag with a script or a region, such as pt-BR, zho-TW or sr-Latn-RS."""
    shape = re.fullmatch(r"([a-z]{2,3})(_[a-z]{4})?(_[a-z]{2}|_\d{3})?", spelling)
    if not shape or not (usual := _spellings().get(shape[1])):
        return None
    # People write en_UK. But with three letters, only a real region tells a tag from two words.
    if len(shape[1]) > 2 and not langcodes.tag_is_valid(spelling):
        return None
    tag = langcodes.Language.get(spelling)
    bare = langcodes.Language.make(tag.language).maximize().script
    script = tag.maximize().script
    if tag.script is None and script == bare:  # the region implies no other script
        return usual
    return _spellings().get(_folded(f"{usual.code[:3]}_{script}"))


def of_heading(heading: str) -> str | None:
    language = recognise(re.sub(r"(?i)^\s*(?:sentence|text)[_ ]", "", heading))
    return language.code if language else None


def of_files(files: Iterable[str]) -> dict[str, str]:
    """The codes of those of a folder's files whose names tell a language."""
    found = {}
    for name in files:
        parts = list(enumerate(name.split(".")))[::-1]
        tails = [(n, part[cut.end() :]) for n, part in parts for cut in re.finditer("[ _-]", part)]
        # From the end, as in news.de-en.en; but a full code or a name outranks a short code.
        whole = sorted(parts, key=lambda part: not re.search(r"[^\W_]{4}", part[1]))
        each = ((n, language) for n, text in (*whole, *tails) if (language := recognise(text)))
        if first := next(each, None):
            found[name] = first
    # Beside Films.de-en.en, the de-en of Films.de-en.ids is only part of the corpus's name.
    stems = {tuple(name.split(".")[:n]) for name, (n, _) in found.items()}
    own = ((name, n, language) for name, (n, language) in found.items())
    return {name: it.code for name, n, it in own if tuple(name.split(".")[: n + 1]) not in stems}


def require_among(wanted: Iterable[str], present: Collection[str], place: str) -> None:
    if lacking := next((code for code in wanted if code not in present), None):
        raise ExplorerError(
            f"{place} has no {name(lacking)}. It has: {', '.join(map(name, present))}."
        )


def find(text: str, place: str = "") -> Language:
    """`place` starts the message if there is no such language."""
    if language := recognise(str(text)):
        return language
    if not text:
        raise ExplorerError(f"{place}the language is empty. Give a name or a code.")
    close = difflib.get_close_matches(str(text).title()[:100], names().values(), n=1)
    hint = f"Did you mean {close[0]}?" if close else "Use a name or a code, such as fra_Latn."
    raise ExplorerError(f"{place}“{text}” is not a language that is known here. {hint}")


def names_script(text: str) -> bool:
    """Whether a language is given with its script: `srp_Cyrl` is, and `Serbian` or `sr` is not."""
    language = find(text)
    usual = recognise(language.code[:3])
    return language != usual or _folded(text) not in _bare_spellings(language)


def _bare_spellings(language: Language) -> list[str]:
    spellings = [spelling for spelling, meant in _spellings().items() if meant == language]
    return [_folded(language.name), *(spelling for spelling in spellings if "_" not in spelling)]


def name(text: str) -> str:
    """The name to show. A label that is no language, such as a file's name, stays as it is."""
    language = recognise(text)
    return language.name if language else text


@cache
def syntactic_similarity(first: str, second: str) -> float:
    """The cosine of two URIEL vectors over the features known for both; NaN if those are few."""
    vectors = [language.syntax if (language := recognise(c)) else "" for c in (first, second)]
    both = [(a == "1", b == "1") for a, b in zip(*vectors, strict=False) if "?" not in (a, b)]
    if len(both) < _FEWEST_SHARED_FEATURES:
        return float("nan")
    a, b = np.array(both, dtype=float).T
    return float(a @ b / np.sqrt(a.sum() * b.sum())) if a.any() and b.any() else float("nan")
