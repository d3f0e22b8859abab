"""One table of languages, which reconciles the codes of FLORES, Goldfish and UD."""

import difflib
import re
import unicodedata
from dataclasses import dataclass
from functools import cache, lru_cache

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


def _folded(text: str) -> str:
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFC", text).strip().casefold())


@cache
def _spellings() -> dict[str, Language]:
    codes, names = {}, {}
    for row in facts.rows("languages"):
        language = known()[row["code"]]
        iso, script = language.code.split("_")
        names[_folded(language.name)] = language
        for code in (iso, *row["aliases"].split()):
            codes[_folded(f"{code}_{script}")] = language
            if row["usual_script"] == "1":
                codes[code] = language
    chinese = {"zh_cn": "zho_Hans", "chinese_(simplified)": "zho_Hans", "zh_tw": "zho_Hant"}
    return names | codes | {spelling: known()[code] for spelling, code in chinese.items()}


@lru_cache(maxsize=4096)
def recognise(text: str) -> Language | None:
    """A language by code or name, in any letter case. A full code need not be in the table."""
    spelling = _folded(text)
    if spelling in _spellings():
        return _spellings()[spelling]
    if regional := re.fullmatch(r"([a-z]{2})_[a-z]{2}", spelling):
        return _spellings().get(regional[1])
    full = re.fullmatch(r"([a-z]{3})_([a-z]{4})", spelling)
    if full and any(code.endswith(full[2].title()) for code in known()):
        code = f"{full[1]}_{full[2].title()}"
        return Language(code, code)
    return None


def find(text: str) -> Language:
    if language := recognise(str(text)):
        return language
    names = [language.name for language in known().values()]
    close = difflib.get_close_matches(str(text).title(), names, n=1)
    hint = f"Did you mean {close[0]}?" if close else "Use a name or a code, such as fra_Latn."
    raise ExplorerError(f"“{text}” is not a language that is known here. {hint}")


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
