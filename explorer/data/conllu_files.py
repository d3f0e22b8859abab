"""CoNLL-U text as sentences of labelled words."""

import io
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import conllu
from conllu.exceptions import ParseException
from conllu.parser import parse_comment_line

from explorer.data import unimorph
from explorer.data.text import Span, is_unspaced, is_word
from explorer.errors import ExplorerError

_COLUMNS = 10


@dataclass(frozen=True)
class Word:
    span: Span
    lemma: str
    labels: dict[str, str]


@dataclass(frozen=True)
class Sentence:
    text: str
    words: list[Word]

    @property
    def withheld(self) -> bool:
        """Treebanks whose text has another licence put `_` in the place of every word."""
        return any(self.text[slice(*w.span)] == "_" for w in self.words) and not is_word(self.text)


def split(content: str, name: str) -> list[str]:
    """The text of each sentence's block, with every line's shape checked."""
    blocks: list[list[str]] = [[]]
    for number, line in enumerate(io.StringIO(content, newline=None), start=1):
        if not line.strip():
            blocks.append([])
            continue
        if not line.startswith("#") and line.rstrip().count("\t") != _COLUMNS - 1:
            raise ExplorerError(
                f"{name}, line {number}: a CoNLL-U word has {_COLUMNS} tab-separated columns, "
                f"and this line has {line.rstrip().count(chr(9)) + 1}."
            )
        blocks[-1].append(line.rstrip())
    return ["\n".join(lines) for lines in blocks if any(line[0] != "#" for line in lines)]


def comments(block: str) -> dict[str, str]:
    lines = (line for line in block.split("\n") if line.startswith("#"))
    return {key: value for line in lines for key, value in parse_comment_line(line) if value}


def parse(block: str, name: str) -> Sentence:
    """A multiword token is one word, with the labels on which its parts agree."""
    try:
        # The parser also takes two spaces for a tab, and a form may hold spaces.
        tokens = conllu.parse_token_and_metadata(_single_spaced(block), field_parsers=_UNUSED)
    except ParseException as error:
        raise ExplorerError(f"{name} is not valid CoNLL-U: {error}") from error
    surface = list(_surface_tokens(list(tokens)))
    forms = [unicodedata.normalize("NFC", token["form"]) for token, _ in surface]
    spaced = _spaces_as_written(forms, comments(block).get("text", ""))
    spaced = spaced or _spaces_as_annotated(forms, [token["misc"] or {} for token, _ in surface])
    text, words = "", []
    for form, space, (_, parts) in zip(forms, spaced, surface, strict=True):
        lemma = "+".join(p["form"] if p["lemma"] == "_" else p["lemma"] for p in parts)
        labels = unimorph.agreed(unimorph.labels(p["upos"], p["feats"] or {}) for p in parts)
        span = (len(text), len(text) + len(form))
        words.append(Word(span, unicodedata.normalize("NFC", lemma), labels))
        text += form + " " * space
    return Sentence(text.rstrip(" "), words)


def _spaces_as_written(forms: list[str], written: str) -> list[bool] | None:
    """Whether a space follows each form in the `# text` line. None if that spells other words."""
    rest, spaced = unicodedata.normalize("NFC", _single_spaced(written)), []
    for form in forms:
        if not rest.startswith(form):
            return None
        rest = rest.removeprefix(form)
        spaced.append(rest[:1].isspace())
        rest = rest.lstrip()
    return spaced


def _spaces_as_annotated(forms: list[str], notes: list[dict[str, str]]) -> list[bool]:
    """By `SpaceAfter=No`. A sentence that never says so follows its script's custom."""
    spaced = [note.get("SpaceAfter") != "No" for note in notes]
    if not all(spaced):
        return spaced
    following = zip(forms, [*forms[1:], ""], strict=False)
    return [not (is_unspaced(form[-1:]) and is_unspaced(after)) for form, after in following]


def _single_spaced(block: str) -> str:
    while "  " in block:
        block = block.replace("  ", " ")
    return block


_UNUSED: Any = dict.fromkeys(("head", "deps"), lambda _line, _column: None)


def _surface_tokens(tokens: list[Any]) -> Iterator[tuple[Any, list[Any]]]:
    by_number = {token["id"]: token for token in tokens if isinstance(token["id"], int)}
    covered = 0
    for token in tokens:
        match token["id"]:
            case (first, "-", last):
                covered = last
                yield token, [word for number, word in by_number.items() if first <= number <= last]
            case int(number) if number > covered:
                yield token, [token]
