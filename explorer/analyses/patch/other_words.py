"""The words that take a cue's place in the controls: like it in script, case, length or kind."""

from collections.abc import Callable, Collection, Sequence
from functools import cache, lru_cache

import numpy as np
import regex

from explorer.analyses.patch.cues import Cue
from explorer.data import corpora, languages
from explorer.data import text as writing
from explorer.errors import ExplorerError

Embed = Callable[[Sequence[str]], np.ndarray]  # gives [word, channel]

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
    drawn = {}
    for word in dict.fromkeys(cue.words):
        others = [w for w in (_NUMBERS if word.isdecimal() else words) if w.lower() not in shunned]
        akin = [] if word.isdecimal() else _akin(word, others, shunned, embed)[: count // 3]
        chosen = list(dict.fromkeys(akin + _alike(word, others, random)))[:count]
        if len(chosen) < count:
            raise ExplorerError(f"There are words for {len(chosen)} controls only. Ask for fewer.")
        drawn[word] = [chosen[number] for number in random.permutation(count)]
    return [[drawn[word][number] for word in cue.words] for number in range(count)]


def _akin(word: str, others: Sequence[str], shunned: set[str], embed: Embed) -> list[str]:
    """Words in the cue's case, nearest first in the model's embedding: countries for a country.

    Any country raises every capital a little, so without these a wrong one would stand out. Forms
    of the cue or of an answer are left out, since they would carry its meaning.
    """
    stems = {known[:_STEM] for known in shunned if len(known) >= _STEM}
    kept = [w for w in others if _in_case_of(word, w) == w and w.lower()[:_STEM] not in stems]
    if not kept:
        return []
    vectors = embed([word, *kept])
    vectors = vectors - vectors[1:].mean(axis=0)
    nearness = vectors[1:] @ vectors[0] / (1e-9 + np.linalg.norm(vectors[1:], axis=1))
    return [kept[number] for number in np.argsort(-nearness.round(4), kind="stable")]


def _alike(word: str, others: Sequence[str], random: np.random.Generator) -> list[str]:
    """All words in the cue's case, those most like it in length and case first, give or take."""
    distances: dict[str, int] = {}
    for other in others:
        cased = _in_case_of(word, other)
        distance = abs(len(other) - len(word)) + _RECASING * (cased != other)
        distances[cased] = min(distance, distances.get(cased, distance))
    order = np.argsort(list(distances.values()) + _LEEWAY * random.random(len(distances)))
    candidates = list(distances)
    return [candidates[number] for number in order]


def _in_case_of(model: str, word: str) -> str:
    if model.isupper() and len(model) > 1:
        return word.upper()
    return word.capitalize() if model[0].isupper() else word.lower()


def _writes(language: str, word: str) -> bool:
    script = language.split("_")[1]
    letters = "".join(rf"\p{{Script={name}}}" for name in _UNICODE_SCRIPTS.get(script, [script]))
    return bool(regex.search(f"[{letters}]", word))


@cache
def _starter_words(language: str) -> set[str]:
    return set(vocabulary(tuple(corpora.load("starter", [language]).columns[language])))
