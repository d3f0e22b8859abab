"""What two or more sides are compared on: their shared sentences, or their linked words."""

import copy
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from explorer.analyses.similarity import alignment
from explorer.analyses.similarity.alignment import Links, Words
from explorer.data import text as writing
from explorer.engine.vectors import Recipe, Vectors
from explorer.errors import ExplorerError
from explorer.lazy import lazy
from explorer.models import device
from explorer.models.depth import paired_layer
from explorer.models.files import ModelFiles

FEWEST_SENTENCES = 8


@dataclass
class Comparison:
    texts: Sequence[list[str]]  # of each side
    vectors: Sequence[Vectors]
    recipe: Recipe
    seed: int
    aligner: ModelFiles | None = None
    method: str = "argmax"

    def __post_init__(self) -> None:
        """A row that fails in one language goes in all, so that the rest stay aligned."""
        self.depth = max(vectors.depth for vectors in self.vectors)
        self.left_out: Counter[str] = Counter()
        usable = np.all([vectors.lengths > 0 for vectors in self.vectors], axis=0)
        seen, kept = set(), []
        for number, row in enumerate(zip(*self.texts, strict=True)):
            if not all(row):
                self.left_out["the row has an empty cell"] += 1
            elif not usable[number]:
                self.left_out["the sentence is too long for a model, or has no tokens"] += 1
            elif row in seen:  # repeats would look like agreement
                self.left_out["the row repeats another"] += 1
            else:
                seen.add(row)
                kept.append(number)
        self.rows = np.array(kept, dtype=np.int64)
        distinct = min(len({texts[row] for row in kept}) for texts in self.texts)
        if distinct < FEWEST_SENTENCES:
            reasons = "".join(f" {n:,} left out: {why}." for why, n in self.left_out.items())
            raise ExplorerError(
                f"This needs at least {FEWEST_SENTENCES} different sentences in every language, "
                f"and there are {distinct}.{reasons}"
            )

    def of_sides(self, sides: Sequence[int]) -> "Comparison":
        """Some of the sides, on the same rows and layers."""
        part = copy.copy(self)
        part.texts, part.vectors = [self.texts[s] for s in sides], [self.vectors[s] for s in sides]
        return part

    def own_layer(self, side: int, layer: int) -> int:
        return paired_layer(layer, self.depth, self.vectors[side].depth)

    def states(self, side: int, own_layer: int, units: np.ndarray) -> Tensor:
        return torch.as_tensor(self.vectors[side].at(own_layer, units), device=device.for_float64())

    @lazy
    def words(self) -> list[Words]:
        return [alignment.words_of(texts, self.recipe.splitter) for texts in self.texts]

    def links(self, a: int, b: int) -> tuple[Links, int]:
        """The links between real words that have vectors, and how many lacked a vector."""
        aligner = None if self.texts[a] == self.texts[b] else self.aligner
        links = alignment.align(aligner, self.words[a], self.words[b], self.method)
        wanted = np.isin(links.sentence, self.rows)
        if not self.recipe.as_in_paper:  # full stops match everywhere, and say nothing
            wanted &= self._is_word[a][links.first] & self._is_word[b][links.second]
        found = self.vectors[a].found[links.first] & self.vectors[b].found[links.second]
        usable = links.where(wanted & found)
        if len(np.unique(usable.sentence)) < FEWEST_SENTENCES:
            raise ExplorerError(f"Fewer than {FEWEST_SENTENCES} sentences have linked words.")
        return usable, int((wanted & ~found).sum())

    @lazy
    def _is_word(self) -> list[np.ndarray]:
        return [np.array([writing.is_word(w) for s in side for w in s]) for side in self.words]
