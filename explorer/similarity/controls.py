"""Orders that break the match between two languages' sentences, and keep something else."""

import numpy as np

SENTENCE_SHUFFLES = 199
WORD_SHUFFLES = 19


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
    _, starts, counts = np.unique(sentences, return_index=True, return_counts=True)
    order = np.full(len(sentences), -1)
    for own, other in enumerate(length_matched(counts, seed)):
        steps = np.arange(min(counts[own], counts[other]))
        order[starts[own] + steps] = starts[other] + steps
    unused = np.setdiff1d(np.arange(len(order)), order)
    order[order < 0] = np.roll(unused, len(unused) // 2)
    return order
