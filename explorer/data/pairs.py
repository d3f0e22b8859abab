"""Minimal pairs: two sentences that differ in a concept, in a source and a target language."""

import itertools
import operator
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from explorer.data import facts, languages, sources, user_tables, xcomps
from explorer.data import text as writing
from explorer.data.sources import Source, once_per_content
from explorer.data.text import Span
from explorer.errors import ExplorerError
from explorer.lazy import lazy
from explorer.runtime import cache, downloads

COLUMNS = ("id", "language", "acceptable", "unacceptable")
FEWEST_ITEMS = 5
_LONGEST_CONCEPT = 4  # words, with the article

# By item id: the acceptable and the unacceptable sentence.
Sentences = dict[str, tuple[str, str]]


@dataclass(frozen=True)
class Marked:
    """A sentence, and where its concept is."""

    text: str
    span: Span

    @property
    def concept(self) -> str:
        return self.text[self.span[0] : self.span[1]]

    @lazy
    def head(self) -> str:
        """The concept without its article: its last word."""
        start, end = writing.words(self.concept)[-1]
        return self.concept[start:end].casefold().replace("’", "'").rsplit("'", 1)[-1]


@dataclass(frozen=True)
class Pair:
    acceptable: Marked
    unacceptable: Marked

    @property
    def texts(self) -> tuple[str, str]:
        return self.acceptable.text, self.unacceptable.text


@dataclass(frozen=True)
class Item:
    id: str
    source: Pair
    target: Pair
    unrelated: Marked  # another item's acceptable source sentence


@dataclass(frozen=True)
class PairTable:
    name: str
    source: Sentences
    target: Sentences
    left_out: Counter[str]

    @lazy
    def description(self) -> dict[str, Any]:
        fingerprint = cache.digest(list(self.source.items()), list(self.target.items()))
        return {"pairs": self.name, "sha256": fingerprint}


def load(pairs: str | os.PathLike[str], source: str, target: str) -> PairTable:
    if pairs == "xcomps":
        first, second = downloads.asking_once(xcomps.file, (source, target))
        return _from_xcomps(first, second, source, target)
    if pairs == "starter":
        name, rows = "the starter pairs (model-written)", facts.rows("pairs", "starter")
        return _from_rows(name, rows, source, target)
    return _from_file(sources.find(pairs), source, target)


def languages_in(file: str, columns: Sequence[str] = COLUMNS) -> list[str]:
    """Of a table of minimal pairs, or of facts."""
    rows = user_tables.records(sources.find(file), columns)
    return list(dict.fromkeys(row.cells["language"] for row in rows))


@once_per_content
def _from_xcomps(first: Path, second: Path, source: str, target: str) -> PairTable:
    return PairTable("XCOMPS", *xcomps.joined(first, second, source, target))


@once_per_content
def _from_file(file: Source, source: str, target: str) -> PairTable:
    rows = user_tables.unique(file, COLUMNS[:2], COLUMNS[2:])
    return _from_rows(file.path.name, rows, source, target)


def _from_rows(name: str, rows: list[dict[str, str]], source: str, target: str) -> PairTable:
    sides = [
        {r["id"]: (r["acceptable"], r["unacceptable"]) for r in rows_in(rows, language, name)}
        for language in (source, target)
    ]
    return PairTable(name, sides[0], sides[1], Counter())


def rows_in(rows: list[dict[str, str]], language: str, name: str) -> list[dict[str, str]]:
    if chosen := [row for row in rows if row["language"] == language]:
        return chosen
    present = ", ".join(dict.fromkeys(languages.name(row["language"]) for row in rows))
    raise ExplorerError(f"There is no {languages.name(language)} in {name}, only: {present}.")


def mark(acceptable: str, unacceptable: str) -> Pair | str:
    """The pair with its concept, the words in which the sentences differ; or why it has none."""
    texts = (acceptable, unacceptable)
    if not all(texts):
        return "a sentence is empty"
    spans = [writing.segments(text) for text in texts]
    first, second = ([text[a:b] for a, b in own] for text, own in zip(texts, spans, strict=True))
    if first == second:
        return "the two sentences are the same"
    before, after = _shared_start(first, second), _shared_start(first[::-1], second[::-1])
    # In a compound, the concept may be at either end.
    if before + after >= min(len(first), len(second)):
        return "one sentence only adds words to the other"
    concepts = [words[before : len(words) - after] for words in (first, second)]
    if not after or not any(map(writing.is_word, first[-after:])):
        return "no shared words follow the concept"
    if max(map(len, concepts)) > _LONGEST_CONCEPT or set(concepts[0][1:-1]) & set(
        concepts[1][1:-1]
    ):
        return "the sentences differ in more than one concept"
    if not all(any(map(writing.is_word, concept)) for concept in concepts):
        return "the sentences differ in punctuation only"
    marked = [
        Marked(t, (own[before][0], own[-after - 1][1])) for t, own in zip(texts, spans, strict=True)
    ]
    return Pair(*marked)


def _shared_start(first: list[str], second: list[str]) -> int:
    return sum(1 for _ in itertools.takewhile(bool, map(operator.eq, first, second)))


def sample(table: PairTable, n: int, seed: int) -> tuple[list[Item], Counter[str]]:
    """Up to n usable items in random order, and how many were passed over on the way, by reason."""
    random = np.random.RandomState(seed)
    left_out = table.left_out + Counter(
        {"the item is in one language only": len(table.source.keys() ^ table.target.keys())}
    )
    shared = [key for key in table.target if key in table.source]
    found: list[tuple[str, Pair, Pair]] = []
    for number in random.permutation(len(shared)):
        if len(found) == n:
            break
        key = shared[number]
        source, target = mark(*table.source[key]), mark(*table.target[key])
        if isinstance(source, Pair) and isinstance(target, Pair):
            found.append((key, source, target))
        else:
            left_out[source if isinstance(source, str) else str(target)] += 1
    require_enough(len(found), left_out)

    heads = np.array([source.acceptable.head for _, source, _ in found])
    _, concept = np.unique(heads, return_inverse=True)
    number_of = dict(zip(heads.tolist(), concept.tolist(), strict=True))
    items = []
    for own, (key, source, target) in zip(concept, found, strict=True):
        others = concept != own
        if not others.any():
            raise ExplorerError("All items have one concept, so none can serve as a control.")
        unrelated = others & (concept != number_of.get(source.unacceptable.head, -1))
        donor = random.choice(np.flatnonzero(unrelated if unrelated.any() else others))
        items.append(Item(key, source, target, found[donor][1].acceptable))
    return items, left_out


def require_enough(count: int, left_out: Counter[str]) -> None:
    if count < FEWEST_ITEMS:
        reasons = " ".join(describe_left_out(left_out))
        raise ExplorerError(
            f"A sweep needs at least {FEWEST_ITEMS} usable items, and there are {count}. {reasons}"
        )


def describe_left_out(left_out: Counter[str]) -> list[str]:
    return [f"{count:,} left out: {reason}." for reason, count in (+left_out).most_common()]
