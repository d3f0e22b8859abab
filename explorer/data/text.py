"""Text as people write it: normal form, words, and how an answer joins its prompt."""

import itertools
import unicodedata
from functools import lru_cache
from typing import Literal

import regex
from icu4py.breakers import WordBreaker

from explorer.errors import ExplorerError

Span = tuple[int, int]
Splitter = Literal["icu", "spaces"]

_UNSPACED = regex.compile(
    r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
    r"\u3000-\u303f\u30fc\uff00-\uff65]"
)
# l' and qu', but neither a plural's possessive nor the end of a quotation.
_ELIDED = regex.compile(r"(?<!(?:^|\s)['‘][^'’]*)(?:\b\p{L}|\p{L}[^\Ws])['’]$")
_OPEN_END = regex.compile(r"(?:[\p{Ps}¿¡\n]|\p{L}[-/]|(?:^|\s)[#@])\Z")
_CLINGING_START = regex.compile(r"[.,;:!?)\]}…،؟।]|['’]\p{L}{1,2}$")
# Each quotation mark that can open a quotation, and the marks that then close it.
_QUOTES = {
    '"': '"”', "“": '”"', "„": '“”"', "”": "”", "«": "»", "»": "«»",
    "'": "'’", "‘": "’'", "‚": "‘’'", "‹": "›", "›": "‹›",
}  # fmt: skip
_CURRENCY_AT_END = regex.compile(r"\p{Sc}\Z")
_AMOUNT_OR_FORMULA_AT_END = regex.compile(r"(?:\d\s?\p{Sc}|\$\S+\$)\Z")
_VISIBLE = regex.compile(r"[^\s\p{Cc}\p{Cf}\p{Default_Ignorable_Code_Point}\u2800]")
_BLANK = regex.compile(r"_{3,}|<mask>|\[mask\]", regex.IGNORECASE)
_SURROGATE = regex.compile(r"\p{Cs}")
_TOKEN_NAME = regex.compile(r"token:(-?\d{1,6})")
_WORDLIKE = regex.compile(r"[\p{L}\p{N}]")


def normalise(text: str) -> str:
    """Trimmed and in NFC. Text of which nothing can be seen is empty."""
    if not isinstance(text, str):
        raise ExplorerError(f"Expected text, not {text!r}.")
    if _SURROGATE.search(text):
        raise ExplorerError("The text holds bytes that are not valid Unicode. Type it again.")
    return unicodedata.normalize("NFC", text).strip() if _VISIBLE.search(text) else ""


def normalise_prompt(text: str) -> str:
    """As `normalise`, but line breaks at the end stay: the answer then starts a new line."""
    trimmed = normalise(text).replace("\r\n", "\n")
    return trimmed and trimmed + "\n" * text[len(text.rstrip()) :].count("\n")


def blanks(text: str) -> list[Span]:
    """Where `___` stands, or a mask token in either of its usual spellings."""
    return [match.span() for match in _BLANK.finditer(text)]


def without_blanks(text: str) -> str:
    """With spaces in their place, so that all else stays where it is."""
    return _BLANK.sub(lambda blank: " " * len(blank[0]), text)


def segments(text: str, splitter: Splitter = "icu") -> list[Span]:
    """The words and punctuation marks of a text."""
    if splitter == "spaces":
        return [match.span() for match in regex.finditer(r"\S+", text)]
    # ICU's own offsets count UTF-16 units, so they are rebuilt from the pieces' lengths.
    pieces = list(WordBreaker(text, "und"))
    ends = itertools.accumulate(map(len, pieces))
    return [(end - len(p), end) for p, end in zip(pieces, ends, strict=True) if p.strip()]


def is_word(text: str) -> bool:
    return bool(_WORDLIKE.search(text))


def words(text: str) -> list[Span]:
    plain = without_blanks(text)
    return [(start, end) for start, end in segments(text) if is_word(plain[start:end])]


def joint(prompt: str, answer: str, typed: str | None = None) -> str:
    """What is written between a prompt and its answer: a space, or nothing.

    `typed` is what the user put between the prompt and a blank, if there is one.
    """
    if not prompt or typed == "" or prompt.endswith("\n") or _CLINGING_START.match(answer):
        return ""
    if is_unspaced(prompt[-1]) or (is_unspaced(answer) and _UNSPACED.search(prompt)):
        return ""
    return " " if typed or not _ends_open(prompt, answer) else ""


def is_unspaced(text: str) -> bool:
    """Whether a text begins in a script that puts no spaces between words."""
    return bool(_UNSPACED.match(text))


def _ends_open(prompt: str, answer: str) -> bool:
    if _CURRENCY_AT_END.search(prompt):
        return answer[:1].isdigit() or not _AMOUNT_OR_FORMULA_AT_END.search(prompt)
    return bool(_ELIDED.search(prompt) or _OPEN_END.search(prompt)) or _opens_quotation(prompt)


def _opens_quotation(text: str) -> bool:
    """Whether the last character does. » opens in German and closes in French: marks are paired."""
    unclosed: list[int] = []
    for place, mark in enumerate(text):
        before, after = text[place - 1 : place], text[place + 1 : place + 2]
        apostrophe = mark in "'’" and before.isalpha() and after.isalpha()
        if unclosed and mark in _QUOTES[text[unclosed[-1]]] and not apostrophe:
            unclosed.pop()
        elif mark in _QUOTES:
            ends_a_word = before.isalnum() and not is_unspaced(before)
            # French and others put a space after an opening guillemet.
            if not ends_a_word and (mark in "«‹" or not after.isspace()):
                unclosed.append(place)
    return unclosed[-1:] == [len(text) - 1]


def word_choices(text: str) -> dict[str, Span]:
    """Each word by a name that `find_word` takes: `der#2` is the second `der`."""
    choices = {}
    for start, end in words(text):
        word = text[start:end]
        same = occurrences(text, word)
        name = f"{word}#{same.index((start, end)) + 1}" if len(same) > 1 else word
        choices[name] = (start, end)
    return choices


def find_word(text: str, word: str | int, role: str = "typed") -> Span:
    """A word or phrase by its text (its last occurrence, or `word#n`), or a word by its index."""
    if isinstance(word, int):
        found, index = words(text), word
    else:
        wanted = normalise(word)
        found, index = occurrences(text, wanted), -1
        if not found and (numbered := regex.fullmatch(r"(.+)#([1-9]\d*)", wanted)):
            found, index = occurrences(text, numbered[1]), int(numbered[2]) - 1
    if not -len(found) <= index < len(found):
        listed = ", ".join(list(word_choices(text))[:30])
        raise ExplorerError(f"The {role} prompt has no word “{word}”. Its words are: {listed}.")
    return found[index]


def token_number(text: str, word: object) -> int | None:
    """`token:3` names no word, but the model's token of that number, from 0 or back from -1."""
    named = _TOKEN_NAME.fullmatch(word) if isinstance(word, str) and word not in text else None
    return int(named[1]) if named else None


def has_word(text: str, word: str | int) -> bool:
    try:
        return bool(find_word(normalise(text), word))
    except ExplorerError:
        return False


def counterpart(text: str, word: str | int, other: str) -> str | None:
    """The other text's word in this one's place, if all before or after it is the same."""
    try:
        text, other = normalise(text), normalise(other)
        end = find_word(text, word)[1]
    except ExplorerError:
        return None
    by_end = {span[1]: name for name, span in word_choices(other).items()}
    if other.startswith(text[:end]) and end in by_end:
        return by_end[end]
    return by_end.get(len(other) - len(text[end:])) if other.endswith(text[end:]) else None


def occurrences(text: str, phrase: str) -> list[Span]:
    """Whole words if there are any; else parts of one, such as the noun in `l'Italie`."""
    found = [m.span() for m in regex.finditer(regex.escape(phrase), text)] if phrase else []
    edges = _word_edges(text)
    whole = [(start, end) for start, end in found if start in edges and end in edges]
    inside_word = regex.compile(r"[\p{Latin}\p{Cyrillic}\p{Greek}]{2}")
    return whole or [
        span for span in found if not any(inside_word.match(text, max(0, e - 1)) for e in span if e)
    ]


@lru_cache(maxsize=16)  # one text is searched for each word of another
def _word_edges(text: str) -> frozenset[int]:
    return frozenset(edge for span in segments(text) for edge in span)
