"""A source prompt's cue: the words that should carry the answer. The rest is its frame.

source   The capital of Italy  is the city of
target   The capital of France is the city of
control  The capital of Table  is the city of
"""

from collections.abc import Sequence
from dataclasses import dataclass

import regex

from explorer.data import text as writing
from explorer.data.text import Span
from explorer.fields import Word

_MEANINGFUL = regex.compile(r"[\p{L}\p{N}\p{So}]")  # an emoji too can be a cue


@dataclass(frozen=True)
class Cue:
    prompt: str
    spans: Sequence[Span]  # in order, and apart
    framed: bool  # whether the source and the target prompt share a frame
    whole: bool = False  # nothing singles out a cue, so the whole prompt stands in

    @property
    def words(self) -> list[str]:
        return [self.prompt[start:end] for start, end in self.spans]

    def as_phrases(self) -> "Cue":
        """With neighbouring words joined, so that "South Korea" is replaced as one."""
        joined: list[Span] = []
        for start, end in self.spans:
            if joined and not self.prompt[joined[-1][1] : start].strip(" "):
                start = joined.pop()[0]
            joined.append((start, end))
        return Cue(self.prompt, joined, self.framed, self.whole)

    def replaced(self, fillers: Sequence[str], read: Span | None) -> tuple[str, Span | None]:
        """The prompt with a filler for each span, and where the word at `read` then is."""
        text, done, ends_at = "", 0, None
        for (start, end), filler in zip(self.spans, fillers, strict=True):
            if read and ends_at is None and read[1] <= end:
                own = read[1] > start
                ends_at = len(text) - done + (start + len(filler) if own else read[1])
            text, done = text + self.prompt[done:start] + filler, end
        if read and ends_at is None:
            ends_at = len(text) - done + read[1]
        return text + self.prompt[done:], None if ends_at is None else (ends_at - 1, ends_at)


def find(
    source: str,
    target: str,
    named: Sequence[Word],
    source_word: Word | None,
    read: Span | None = None,
) -> Cue:
    """The named words; else `source_word` if the target lacks it; else all that the target lacks.

    `read` is the token whose state is read. It stays, unless it alone is the cue.
    """
    source, target = writing.normalise_prompt(source), writing.normalise_prompt(target)
    pieces = writing.segments(source)
    plain = writing.without_blanks(source)
    words = [span for span in pieces if _MEANINGFUL.search(plain[slice(*span)])]

    def lacking(span: Span) -> bool:
        return not writing.occurrences(target.lower(), source[slice(*span)].lower())

    own = [span for span in words if lacking(span)]
    framed = _share_a_frame(len(pieces), len(words), sum(map(lacking, pieces)), len(own))
    if not named and source_word is not None:
        at = [(a, b) for a, b in words if read and a < read[1] and read[0] < b]
        if writing.token_number(source, source_word) is None:
            at = [_span_of(source, source_word)]
        named = [source[slice(*span)] for span in at if lacking(span)]
    if named:
        places = [span for word in named for span in _every_span_of(source, word)]
        parts = {(max(a, c), min(b, d)) for a, b in places for c, d in words if a < d and c < b}
        return Cue(source, _apart(sorted(parts or set(places))), framed)

    spans = own if framed else words or [s for s in pieces if plain[slice(*s)].strip()]
    unread = [(a, b) for a, b in spans if not (read and a < read[1] and read[0] < b)]
    return Cue(source, unread or spans, framed, whole=not framed)


def _share_a_frame(pieces: int, words: int, own_pieces: int, own_words: int) -> bool:
    """Half of the words and marks are common. Marks alone, such as `___.`, frame one word only."""
    return 0 < own_words < max(words, 2) and 2 * own_pieces <= pieces


def _span_of(source: str, word: Word) -> Span:
    return writing.find_word(source, word, "source")


def _every_span_of(source: str, word: Word) -> list[Span]:
    """A cue that is said twice is replaced twice, or the controls would still hold it."""
    every = writing.occurrences(source, writing.normalise(word)) if isinstance(word, str) else []
    return every or [_span_of(source, word)]


def _apart(spans: Sequence[Span]) -> list[Span]:
    """Two names for one word, such as `Italie` and `l'Italie`, give one span."""
    kept: list[Span] = []
    for start, end in spans:
        if kept and start < kept[-1][1]:
            first = kept.pop()
            start, end = first[0], max(end, first[1])
        kept.append((start, end))
    return kept
