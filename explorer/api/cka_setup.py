"""The input of a CKA comparison: checked first, and embedded only to compute."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from explorer.api import analysis
from explorer.api.analysis import Name, Side
from explorer.data import corpora, languages
from explorer.errors import ExplorerError, require_choice, require_count
from explorer.lazy import lazy
from explorer.models import aligners, coverage
from explorer.runtime import limits

if TYPE_CHECKING:
    from explorer.similarity.comparison import Comparison

LEVELS = ("sentence", "word")
POOLINGS = {"mean": "mean", "weighted": "position-weighted mean", "last": "last token"}
PROTOCOLS = {"default": "Default", "paper": "As in the paper"}
ALIGNMENTS = ("argmax", "itermax", "matching")
_PAPER_POOL = 1000  # the authors' script samples among FLORES's first thousand rows
_MOST_KERNEL_ENTRIES = 120_000_000


@dataclass
class Setup:
    sides: Sequence[Side]
    corpus: Name
    level: str
    n: int
    pooling: str
    protocol: str
    seed: int
    alignment: str
    aligner: Name | None
    untrained: bool

    def __post_init__(self) -> None:
        require_choice("level", self.level, LEVELS)
        require_choice("pooling", self.pooling, POOLINGS)
        require_choice("protocol", self.protocol, PROTOCOLS)
        require_choice("alignment", self.alignment, ALIGNMENTS)
        require_count("n, the number of sentences,", self.n, 8, 10**9)
        if self.level == "word" and self.pooling == "weighted":
            raise ExplorerError(
                "A word is the mean of its tokens, or its last. Choose one of those."
            )
        if len(self.sides) < 2:
            raise ExplorerError("Choose at least two languages to compare.")
        limits.require_within("languages", len(self.sides))
        self.codes, names = analysis.unzipped(*self.sides, corpus=self.corpus)
        self.text = corpora.load(self.corpus, self.codes)
        as_published = self.protocol == "paper" and self.corpus == "flores-devtest"
        self.rows = self.text.sample(self.n, self.seed, _PAPER_POOL if as_published else None)
        limits.require_within("sentences", len(self.rows))
        if (
            self.level == "sentence"
            and len(self.sides) * len(self.rows) ** 2 > _MOST_KERNEL_ENTRIES
        ):
            most = int((_MOST_KERNEL_ENTRIES / len(self.sides)) ** 0.5)
            raise ExplorerError(
                f"With {len(self.sides)} languages, use at most {most:,} sentences."
            )
        self.models = analysis.locate(*names)
        self.data = self.text.describe()
        self.sampled = {c: [own[row] for row in self.rows] for c, own in self.text.columns.items()}
        self.aligning, self._aligner_notes = None, list[str]()
        if self.level == "word" and len({tuple(own) for own in self.sampled.values()}) > 1:
            self.aligning, self._aligner_notes = aligners.choose(self.aligner, self.sampled)
        self.all_models = [*self.models, *filter(None, [self.aligning])]

    @lazy
    def notes(self) -> list[str]:
        sides = zip(self.models, self.codes, strict=True)
        unknown = coverage.check_sides((model, code, self.sampled[code]) for model, code in sides)
        return unknown + self._aligner_notes * (self.aligning not in self.models)

    @property
    def labels(self) -> list[str]:
        """Each side's language, with its model where that is needed to tell two apart."""
        seen: Counter[str] = Counter()
        labels = []
        for code, model in zip(self.codes, self.models, strict=True):
            label = languages.name(code) + (
                f" ({model.label})" if self.codes.count(code) > 1 else ""
            )
            seen[label] += 1
            labels.append(label if seen[label] == 1 else f"{label} {seen[label]}")
        return labels

    @property
    def measure(self) -> str:
        return "CKA (as in the paper)" if self.protocol == "paper" else "CKA (unbiased)"

    @contextmanager
    def comparison(self, untrained: bool = False) -> Iterator["Comparison"]:
        from explorer.engine import vectors
        from explorer.similarity.comparison import Comparison

        seed = self.seed if untrained else None
        recipe = vectors.Recipe(self.level, self.pooling, self.protocol == "paper", seed)
        texts, _ = [self.sampled[code] for code in self.codes], self.notes  # which may refuse them
        with vectors.extracted(list(zip(self.models, texts, strict=True)), recipe) as found:
            yield Comparison(texts, found, recipe, self.seed, self.aligning, self.alignment)

    def caption(self, sides: Sequence[int], sentences: int) -> str:
        by_model: dict[str, list[str]] = {}
        for side in sides:
            by_model.setdefault(self.models[side].label, []).append(
                languages.name(self.codes[side])
            )
        models = "; ".join(f"{model} ({', '.join(names)})" for model, names in by_model.items())
        units = f"sentence vectors ({POOLINGS[self.pooling]})"
        if self.level == "word":
            links = "each word paired with itself"
            if self.aligning and len({tuple(self.sampled[self.codes[s]]) for s in sides}) > 1:
                links = f"SimAlign, {self.alignment}, {self.aligning.label}"
            units = f"word vectors ({POOLINGS[self.pooling]}; {links})"
        if self.protocol == "paper":
            method = (
                "as in the paper (biased estimator, special tokens included). Control: one shuffle"
            )
        else:
            method = (
                "with the unbiased estimator, special tokens left out. Controls: shuffles, a "
                "length-matched swap"
            )
        return (
            f"Linear CKA of {units} on {sentences:,} sentences of {self.text.name}, {method}"
            f"{', untrained models' * self.untrained}; seed {self.seed}. Models: {models}."
        )
