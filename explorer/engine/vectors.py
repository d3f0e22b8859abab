"""Sentence, word and token vectors of one language in one model, at every layer. Computed once."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import astuple, dataclass
from functools import partial
from pathlib import Path

import numpy as np

from explorer.data import text as writing
from explorer.data.text import Splitter
from explorer.engine import prompts, states
from explorer.engine.states import Reading
from explorer.errors import ExplorerError
from explorer.models import device, store
from explorer.models.architectures import Site
from explorer.models.files import ModelFiles
from explorer.models.loading import Model
from explorer.models.tokenizer import NO_SPAN
from explorer.runtime import cache, steps

SENTENCES_PER_STEP = 100
_MOST_IN_MEMORY = 500_000_000


@dataclass(frozen=True)
class Recipe:
    level: str  # "sentence", "word" or "token"
    pooling: str  # "mean", "weighted" or "last"
    as_in_paper: bool = False
    untrained_seed: int | None = None
    site: Site = "residual"
    masks: bool = False  # whether an encoder reads a blank as its mask token

    @property
    def splitter(self) -> Splitter:
        return "spaces" if self.as_in_paper else "icu"


class Vectors:
    """Kept in memory, or in a file a layer when all sides together would be too large."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._parts: list[np.ndarray] = []
        self._found: list[np.ndarray] = []
        self._lengths: list[np.ndarray] = []
        self._counts: list[np.ndarray] = []
        self.depth = self.width = 0

    def add(self, step: cache.Arrays) -> None:
        vectors = step["vectors"]
        self.depth, self.width = len(vectors) - 1, vectors.shape[2]
        self._found.append(step["found"])
        self._lengths.append(step["lengths"])
        self._counts.append(step["counts"])
        if self._folder is None:
            self._parts.append(vectors)
            return
        for layer, values in enumerate(vectors):
            with (self._folder / str(layer)).open("ab") as file:
                file.write(values.data)

    @property
    def lengths(self) -> np.ndarray:
        """Each sentence's tokens; 0 if it is empty or too long for the model."""
        return np.concatenate(self._lengths)

    @property
    def counts(self) -> np.ndarray:
        """Each sentence's vectors."""
        return np.concatenate(self._counts)

    @property
    def found(self) -> np.ndarray:
        """For each sentence or word, whether it has a vector."""
        return np.concatenate(self._found)

    def at(self, layer: int, units: np.ndarray) -> np.ndarray:
        """[unit, channel], for sentences or words that have a vector."""
        if self._folder is None:
            if len(self._parts) > 1:
                self._parts = [np.concatenate(self._parts, axis=1)]
            every = self._parts[0][layer]
        else:
            every = np.memmap(self._folder / str(layer), np.float32, "r").reshape(-1, self.width)
        return np.asarray(every[self.found.cumsum()[units] - 1])


@contextmanager
def extracted(
    sides: Sequence[tuple[ModelFiles, list[str]]], recipe: Recipe, keep_models: bool = False
) -> Iterator[list[Vectors]]:
    todo, owners, size = [], [], 0
    for number, (files, texts) in enumerate(sides):
        units = len(texts) if recipe.level == "sentence" else sum(map(len, texts)) // 4
        size += 4 * units * files.width * (files.depth + 1)
        for start in range(0, len(texts), SENTENCES_PER_STEP):
            part = texts[start : start + SENTENCES_PER_STEP]
            # The name seeds untrained weights.
            name = files.name if recipe.untrained_seed is not None else None
            key = cache.key("vectors", files.revision, name, astuple(recipe), part)
            todo.append(steps.Step(key, partial(_step, files, part, recipe, keep_models)))
            owners.append(number)
    label = "Embedding with untrained models" if recipe.untrained_seed is not None else "Embedding"
    with ExitStack() as cleanup:
        try:
            folders = [
                Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
                if size > _MOST_IN_MEMORY
                else None
                for _ in sides
            ]
            vectors = [Vectors(folder) for folder in folders]
            for owner, result in zip(owners, steps.run(todo, label), strict=True):
                vectors[owner].add(result)
        except OSError as error:
            raise ExplorerError(
                f"The vectors do not fit the temporary folder ({error.strerror}). Free some space, "
                "or use fewer sentences."
            ) from error
        yield vectors


def pooling_weights(counted: np.ndarray, pooling: str) -> np.ndarray:
    """Weights that sum to one over the counted tokens. "weighted" is by position, 1..T (SGPT)."""
    rank = counted.cumsum() * counted
    weights = {"mean": counted, "weighted": rank, "last": rank == rank.max()}[pooling]
    return weights / weights.sum()


@device.work()
def _step(files: ModelFiles, texts: list[str], recipe: Recipe, keep: bool) -> cache.Arrays:
    model = store.get(files, recipe.untrained_seed, in_passing=not keep)
    model.require_site(recipe.site)
    readings, found = zip(*(_reading(model, text, recipe) for text in texts), strict=True)
    vectors = states.read(model, readings, site=recipe.site, final_norm=recipe.as_in_paper)
    if not vectors.isfinite().all():
        raise ExplorerError(
            f"{model.label} gives states that are not finite on {device.describe()}."
        )
    return {
        "vectors": vectors.cpu().numpy(),
        "found": np.concatenate(found),
        "lengths": np.array([len(r.ids) if len(r.weights) else 0 for r in readings]),
        "counts": np.array([len(r.weights) for r in readings]),
    }


def _reading(model: Model, text: str, recipe: Recipe) -> tuple[Reading, np.ndarray]:
    tokens = model.tokenizer.encode(text, stock_specials=recipe.as_in_paper)
    if recipe.masks and not model.network.causal and writing.blanks(text):
        tokens = prompts.prompt(model, text, None, "typed").tokens
    if recipe.level == "word":
        words = writing.segments(text, recipe.splitter)
        return states.word_reading(model, tokens, words, last=recipe.pooling == "last")
    written = np.array([span != NO_SPAN for span in tokens.spans], dtype=bool)
    if not written.any() or len(tokens) > model.max_tokens:
        return Reading(tokens.ids, np.zeros((0, len(tokens)))), np.array([False])
    if recipe.level == "token":
        return Reading(tokens.ids, np.eye(len(tokens))[written]), np.ones(written.sum(), dtype=bool)
    weights = pooling_weights(written | recipe.as_in_paper, recipe.pooling)
    return Reading(tokens.ids, weights[None]), np.array([True])
