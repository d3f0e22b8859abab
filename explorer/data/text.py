"""Text as people write it: normal form, words, and how an answer joins its prompt."""

import itertools
import unicodedata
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
_OPEN_END = regex.compile(r"(?:[(\[{¿¡„]|(?:^|\s)[\"“‘']|\p{L}-)$")
_CLINGING_START = regex.compile(r"[.,;:!?)\]}…،؟।]|['’]\p{L}{1,2}$")
_SURROGATE = regex.compile(r"\p{Cs}")
_WORDLIKE = regex.compile(r"[\p{L}\p{N}]")


def normalise(text: str) -> str:
    if not isinstance(text, str):
        raise ExplorerError(f"Expected text, not {text!r}.")
    if _SURROGATE.search(text):
        raise ExplorerError("The text holds bytes that are not valid Unicode. Type it again.")
    return unicodedata.normalize("NFC", text).strip()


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
    return [(start, end) for start, end in segments(text) if is_word(text[start:end])]


def joint(prompt: str, answer: str) -> str:
    """What is written between a prompt and its answer: a space, or nothing."""
    unspaced = _UNSPACED.match(prompt[-1:]) or (
        _UNSPACED.match(answer) and _UNSPACED.search(prompt)
    )
    clings = _ELIDED.search(prompt) or _OPEN_END.search(prompt) or _CLINGING_START.match(answer)
    return "" if unspaced or clings or not prompt else " "


def word_choices(text: str) -> dict[str, Span]:
    """Each word by a name that `find_word` takes: `der#2` is the second `der`."""
    choices = {}
    for start, end in words(text):
        word = text[start:end]
        same = _occurrences(text, word)
        name = f"{word}#{same.index((start, end)) + 1}" if len(same) > 1 else word
        choices[name] = (start, end)
    return choices


def find_word(text: str, word: str | int) -> Span:
    """A word or phrase by its text (its last occurrence, or `word#n`), or a word by its index."""
    if isinstance(word, int):
        found, index = words(text), word
    else:
        wanted = normalise(word)
        found, index = _occurrences(text, wanted), -1
        if not found and (numbered := regex.fullmatch(r"(.+)#([1-9]\d*)", wanted)):
            found, index = _occurrences(text, numbered[1]), int(numbered[2]) - 1
    if not -len(found) <= index < len(found):
        listed = ", ".join(list(word_choices(text))[:30])
        raise ExplorerError(f"The prompt has no word “{word}”. Its words are: {listed}.")
    return found[index]


def counterpart(text: str, word: str | int, other: str) -> str | None:
    """The other text's word in this one's place, if all before or after it is the same."""
    text, other = normalise(text), normalise(other)
    try:
        end = find_word(text, word)[1]
    except ExplorerError:
        return None
    by_end = {span[1]: name for name, span in word_choices(other).items()}
    if other.startswith(text[:end]) and end in by_end:
        return by_end[end]
    return by_end.get(len(other) - len(text[end:])) if other.endswith(text[end:]) else None


def _occurrences(text: str, phrase: str) -> list[Span]:
    """Whole words if there are any; else parts of one, such as the noun in `l'Italie`."""
    found = [m.span() for m in regex.finditer(regex.escape(phrase), text)] if phrase else []
    edges = {edge for span in segments(text) for edge in span}
    whole = [(start, end) for start, end in found if start in edges and end in edges]
    inside_word = regex.compile(r"[\p{Latin}\p{Cyrillic}\p{Greek}]{2}")
    return whole or [
        span for span in found if not any(inside_word.match(text, max(0, e - 1)) for e in span if e)
    ]
