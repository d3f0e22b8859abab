"""A category's words, split 80/10/10 so that no lemma is in two splits."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from explorer.data.conllu_files import Word

FEWEST_PER_VALUE = 20
TRAIN, DEV, TEST = range(3)
_HELD_OUT = 0.1  # of the words, for dev and for test
_LARGEST_LEMMA = 0.01


@dataclass(frozen=True)
class Task:
    values: list[str]
    words: np.ndarray  # indexes into the treebank's word vectors
    labels: np.ndarray  # indexes into `values`
    split: np.ndarray  # TRAIN, DEV or TEST

    def part(self, split: int) -> tuple[np.ndarray, np.ndarray]:
        chosen = self.split == split
        return self.words[chosen], self.labels[chosen]

    def with_shuffled_labels(self, seed: int) -> "Task":
        """The control task: the same words and class sizes, and nothing to learn."""
        labels, random = self.labels.copy(), np.random.RandomState(seed)
        for split in (TRAIN, DEV, TEST):
            labels[self.split == split] = random.permutation(labels[self.split == split])
        return Task(self.values, self.words, labels, self.split)


def make_task(words: Sequence[Word], category: str, seed: int) -> Task | None:
    """None unless two values have enough words in every split."""
    marked = [(i, w.lemma, w.labels[category]) for i, w in enumerate(words) if category in w.labels]
    # One article can fill a third of the dev split, and the neurons would be chosen for that word.
    # So frequent lemmas are held out only where a category has too few others.
    return _task(marked, _LARGEST_LEMMA, seed) or _task(marked, _HELD_OUT, seed)


def _task(marked: list[tuple[int, str, str]], largest_lemma: float, seed: int) -> Task | None:
    split_of = _split_lemmas(Counter(lemma for _, lemma, _ in marked), largest_lemma, seed)
    counts = Counter((value, split_of[lemma]) for _, lemma, value in marked)
    values = sorted(
        value
        for value in {value for _, _, value in marked}
        if min(counts[value, split] for split in (TRAIN, DEV, TEST)) >= FEWEST_PER_VALUE
    )
    if len(values) < 2:
        return None
    kept = [(i, values.index(v), split_of[lemma]) for i, lemma, v in marked if v in values]
    return Task(values, *np.array(kept).T)


def _split_lemmas(sizes: Counter[str], largest: float, seed: int) -> dict[str, int]:
    """Lemmas in random order go to dev or test while they fit its tenth of the words."""
    lemmas, total = sorted(sizes), sizes.total()
    room = dict.fromkeys((DEV, TEST), _HELD_OUT * total)
    split_of = {}
    for number in np.random.RandomState(seed).permutation(len(lemmas)):
        lemma = lemmas[number]
        split = max(room, key=room.__getitem__)
        if sizes[lemma] > min(room[split], largest * total):
            split = TRAIN
        else:
            room[split] -= sizes[lemma]
        split_of[lemma] = split
    return split_of
