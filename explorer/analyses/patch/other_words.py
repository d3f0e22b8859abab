"""The words that take a cue's place in the controls: like it in script, case, length or kind."""

from collections.abc import Callable, Collection, Sequence
from functools import cache, lru_cache

import numpy as np
import regex

from explorer.analyses.patch.cues import Cue
from explorer.data import corpora, languages
from explorer.data import text as writing
from explorer.errors import ExplorerError
from explorer.lazy import lazy

Embed = Callable[[Sequence[str]], np.ndarray]  # gives [word, channel]
Case = Callable[[str], str]

_STEM = 4  # letters
_UNICODE_SCRIPTS = {
    "Hans": ("Han",),
    "Hant": ("Han",),
    "Jpan": ("Han", "Hiragana", "Katakana"),
}
_NUMBERS = tuple(map(str, range(2100)))
# Words are ranked by their difference in length. These add to it: a change of case, and chance.
_RECASING, _LEEWAY = 6, 3


def language_for(cue: Cue, given: str | None) -> str | None:
    """Whose words to use: the given language's, unless the cue is in another script."""
    word = next((word for word in cue.words if any(map(str.isalpha, word))), None)
    if word is None or (given and _writes(given, word)):
        return given or languages.PAPER_LANGUAGES[0]
    at_hand = [code for code in languages.PAPER_LANGUAGES if _writes(code, word)]
    if at_hand:
        telling = cue.words + [cue.prompt[slice(*span)] for span in writing.words(cue.prompt)]
        return max(at_hand, key=lambda code: sum(w in _starter_words(code) for w in telling))
    in_flores = [e for e in languages.known().values() if e.flores and _writes(e.code, word)]
    return max(in_flores, key=lambda e: float(e.cc100_gib or 0)).code if in_flores else None


@lru_cache(maxsize=16)
def vocabulary(sentences: tuple[str, ...]) -> list[str]:
    """A sentence's first word counts as lower-case, so that capitals mark names and nouns."""
    every = (
        text[start:end] if number else text[start:end].lower()
        for text in sentences
        for number, (start, end) in enumerate(writing.words(text))
    )
    return [word for word in dict.fromkeys(every) if regex.fullmatch(r"[\p{L}\p{M}]+", word)]


def draw(
    cue: Cue, words: Sequence[str], count: int, avoided: Collection[str], seed: int, embed: Embed
) -> list[list[str]]:
    """For each control, a filler for each of the cue's spans. A repeated word gets one filler."""
    random = np.random.default_rng(seed)
    shunned = {word.lower() for word in (*avoided, *cue.words)}
    pools: dict[Case | None, _Pool] = {}
    drawn = {}
    for word in dict.fromkeys(cue.words):
        case = None if word.isdecimal() else _case_of(word)
        if case not in pools:
            pools[case] = _Pool(words if case else _NUMBERS, case or str.lower, shunned, embed)
        akin = pools[case].akin(word, count // 3) if case else []
        chosen = list(dict.fromkeys(akin + pools[case].alike(word, count, random)))[:count]
        if len(chosen) < count:
            raise ExplorerError(f"There are words for {len(chosen)} controls only. Ask for fewer.")
        drawn[word] = [chosen[number] for number in random.permutation(count)]
    return [[drawn[word][number] for word in cue.words] for number in range(count)]


class _Pool:
    """The words that can stand for a cue in one letter case."""

    def __init__(self, words: Sequence[str], case: Case, shunned: set[str], embed: Embed) -> None:
        others = [word for word in words if word.lower() not in shunned]
        self._cased = list(dict.fromkeys(map(case, others)))
        self._lengths = np.array([len(word) for word in self._cased])
        as_written = set(others)
        self._recased = np.array([word not in as_written for word in self._cased])
        # Forms of the cue or of an answer would carry its meaning.
        stems = {known[:_STEM] for known in shunned if len(known) >= _STEM}
        self._unrelated = [w for w in others if case(w) == w and w.lower()[:_STEM] not in stems]
        self._embed = embed

    @lazy
    def _space(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The unrelated words' centre, their vectors from it, and those vectors' lengths."""
        vectors = self._embed(self._unrelated)
        centre = vectors.mean(axis=0)
        vectors -= centre
        return centre, vectors, np.sqrt(np.einsum("wc,wc->w", vectors, vectors))

    def akin(self, word: str, count: int) -> list[str]:
        """The nearest words in the model's embedding: countries for a country.

        Any country raises every capital a little, so without these a wrong one would stand out.
        """
        if not count or not self._unrelated:
            return []
        centre, vectors, lengths = self._space
        # Not with @: numpy's BLAS threads would then compete with torch's.
        nearness = np.einsum("wc,c->w", vectors, self._embed([word])[0] - centre) / (1e-9 + lengths)
        return [self._unrelated[n] for n in np.argsort(-nearness.round(4), kind="stable")[:count]]

    def alike(self, word: str, count: int, random: np.random.Generator) -> list[str]:
        """The words most like this one in length and case, give or take."""
        distances = abs(self._lengths - len(word)) + _RECASING * self._recased
        order = np.argsort(distances + _LEEWAY * random.random(len(distances)))
        return [self._cased[number] for number in order[:count]]


def _case_of(word: str) -> Case:
    if word.isupper() and len(word) > 1:
        return str.upper
    return str.capitalize if word[0].isupper() else str.lower


def _writes(language: str, word: str) -> bool:
    script = language.split("_")[1]
    letters = "".join(rf"\p{{Script={name}}}" for name in _UNICODE_SCRIPTS.get(script, [script]))
    return bool(regex.search(f"[{letters}]", word))


@cache
def _starter_words(language: str) -> set[str]:
    return set(vocabulary(tuple(corpora.load("starter", [language]).columns[language])))
