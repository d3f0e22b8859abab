"""Orders that break the match between two languages' sentences, and keep something else."""

import numpy as np

SENTENCE_SHUFFLES = 199
WORD_SHUFFLES = 19
_SENTENCES_OF_LIKE_LENGTH = 8


def shuffles(n: int, count: int, seed: int) -> np.ndarray:
    random = np.random.default_rng(seed)
    return np.array([random.permutation(n) for _ in range(count)])


def length_matched(lengths: np.ndarray, seed: int) -> np.ndarray:
    """Each sentence swapped for its neighbour in length. None stays in place."""
    by_length = np.lexsort((np.random.default_rng(seed).random(len(lengths)), lengths))
    partner = np.arange(len(lengths)) ^ 1
    if len(lengths) % 2:
        partner[-3:] = np.roll(np.arange(len(lengths))[-3:], 1)
    order = np.empty_like(by_length)
    order[by_length] = by_length[partner]
    return order


def length_matched_words(sentences: np.ndarray, seed: int) -> np.ndarray:
    """The same swap word by word, which keeps positions and each sentence's words together."""
    counts = np.unique(sentences, return_counts=True)[1]
    return _word_by_word(counts, length_matched(counts, seed))


def sentence_shuffles_of_words(sentences: np.ndarray, seed: int) -> list[np.ndarray]:
    """Whole sentences shuffled among those of like length: the null of the word-level test.

    A sentence's words resemble each other in any two texts, so a shuffle of single words would
    call unrelated texts alike.
    """
    counts, random = np.unique(sentences, return_counts=True)[1], np.random.default_rng(seed)
    orders = []
    for _ in range(WORD_SHUFFLES):
        by_length = np.lexsort((random.random(len(counts)), counts))
        groups = np.array_split(by_length, max(1, len(counts) // _SENTENCES_OF_LIKE_LENGTH))
        order = np.empty_like(by_length)
        order[by_length] = np.concatenate([random.permutation(group) for group in groups])
        orders.append(_word_by_word(counts, order))
    return orders


def _word_by_word(counts: np.ndarray, sentence_order: np.ndarray) -> np.ndarray:
    """Words that their partner sentence is too short for take the words that are left over."""
    starts, order = counts.cumsum() - counts, np.full(counts.sum(), -1)
    for own, other in enumerate(sentence_order):
        steps = np.arange(min(counts[own], counts[other]))
        order[starts[own] + steps] = starts[other] + steps
    unused = np.setdiff1d(np.arange(len(order)), order)
    order[order < 0] = np.roll(unused, len(unused) // 2)
    return order
