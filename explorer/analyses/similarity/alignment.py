"""Word alignment by SimAlign's rules (mBERT, layer 8, subwords), from batched and cached states."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np

from explorer.data import text as writing
from explorer.data.text import Splitter
from explorer.engine import states
from explorer.engine.states import Reading
from explorer.engine.vectors import SENTENCES_PER_STEP
from explorer.models import device, store
from explorer.models.files import ModelFiles
from explorer.runtime import cache, steps

LAYER = 8

Words = tuple[tuple[str, ...], ...]  # of each sentence


@dataclass(frozen=True)
class Links:
    """Linked words, numbered through all the sentences of their language."""

    sentence: np.ndarray
    first: np.ndarray
    second: np.ndarray
    fallback: np.ndarray  # the sentences that the aligner could not link

    def where(self, keep: np.ndarray) -> "Links":
        return Links(self.sentence[keep], self.first[keep], self.second[keep], self.fallback)


def words_of(texts: Sequence[str], splitter: Splitter) -> Words:
    return tuple(tuple(text[a:b] for a, b in writing.segments(text, splitter)) for text in texts)


def align(aligner: ModelFiles | None, first: Words, second: Words, method: str) -> Links:
    """Without an aligner the two texts are one, and each word is linked to itself."""
    if aligner is None:
        sentence = np.repeat(np.arange(len(first)), [len(words) for words in first])
        return Links(sentence, np.arange(len(sentence)), np.arange(len(sentence)), sentence[:0])
    starts = range(0, len(first), SENTENCES_PER_STEP)
    todo = []
    for start in starts:
        a, b = (words[start : start + SENTENCES_PER_STEP] for words in (first, second))
        key = cache.key("links", aligner.revision, method, a, b)
        todo.append(steps.Step(key, partial(_step, aligner, a, b, method)))
    parts = list(zip(starts, steps.run(todo, "Aligning words"), strict=True))
    sentence, i, j = np.concatenate([part["links"] + [start, 0, 0] for start, part in parts]).T
    offsets = [np.cumsum([0, *map(len, words)]) for words in (first, second)]
    fallback = np.concatenate([part["fallback"] + start for start, part in parts])
    return Links(sentence, offsets[0][sentence] + i, offsets[1][sentence] + j, fallback)


def matches(similarity: np.ndarray, method: str) -> tuple[np.ndarray, ...]:
    """The linked rows and columns of a matrix of similarities between subwords."""
    if method == "matching":  # SimAlign's maximum-weight matching, by a much faster solver
        from scipy.optimize import linear_sum_assignment

        return linear_sum_assignment(similarity, maximize=True)
    from simalign import SentenceAligner

    if method == "itermax":
        return np.nonzero(SentenceAligner.iter_max(similarity))
    forward, backward = SentenceAligner.get_alignment_matrix(similarity)
    return np.nonzero(forward * backward)


def _step(aligner: ModelFiles, first: Words, second: Words, method: str) -> cache.Arrays:
    links, fallback = [], []
    sides = zip(_subwords(aligner, first), _subwords(aligner, second), strict=True)
    for sentence, ((x, x_words), (y, y_words)) in enumerate(sides):
        if len(x) and len(y):
            rows, columns = matches((x @ y.T + 1) / 2, method)
            pairs = set(zip(x_words[rows].tolist(), y_words[columns].tolist(), strict=True))
        else:  # the paper's fallback: identical words
            fallback.append(sentence)
            places = {word.lower(): j for j, word in enumerate(second[sentence])}
            lowered = enumerate(word.lower() for word in first[sentence])
            pairs = {(i, places[word]) for i, word in lowered if word in places}
        links += [(sentence, *pair) for pair in sorted(pairs)]
    return {
        "links": np.array(links, dtype=np.int64).reshape(-1, 3),
        "fallback": np.array(fallback, dtype=np.int64),
    }


def _subwords(aligner: ModelFiles, sentences: Words) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each sentence, its subwords' unit vectors and the word that each belongs to."""
    stored = _stored_subwords(
        cache.key("subwords", aligner.revision, sentences), aligner, sentences
    )
    cuts = stored["counts"].cumsum()[:-1]
    return list(
        zip(np.split(stored["vectors"], cuts), np.split(stored["words"], cuts), strict=True)
    )


@lru_cache(maxsize=4)  # so that a cache that cannot be written does not cost a pass for each pair
def _stored_subwords(key: str, aligner: ModelFiles, sentences: Words) -> cache.Arrays:
    return cache.remember_arrays(key, partial(_embed, aligner, sentences))


@device.work()
def _embed(aligner: ModelFiles, sentences: Words) -> cache.Arrays:
    model = store.get(aligner)
    opening, closing = model.tokenizer.opening.ids, model.tokenizer.closing.ids
    readings, owners = [], []
    for words in sentences:
        pieces = [(i, t) for i, word in enumerate(words) for t in model.tokenizer.bare(word).ids]
        if len(opening) + len(pieces) + len(closing) > model.max_tokens:
            pieces = []
        ids = opening + [token for _, token in pieces] + closing
        readings.append(Reading(ids, np.eye(len(pieces), len(ids), len(opening))))
        owners += [word for word, _ in pieces]
    vectors = states.read(model, readings, [min(LAYER, model.network.depth)])[0]
    return {
        "vectors": (vectors / vectors.norm(dim=1, keepdim=True)).cpu().numpy(),
        "words": np.array(owners, dtype=np.int64),
        "counts": np.array([len(reading.weights) for reading in readings]),
    }
