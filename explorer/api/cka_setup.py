"""The input of a CKA comparison: checked first, and embedded only to compute."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from explorer import limits
from explorer.api import analysis
from explorer.api.analysis import Name, Side
from explorer.data import corpora, languages
from explorer.errors import ExplorerError, require_choice, require_count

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
    aligner: Name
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
        self.codes, names = analysis.unzipped(*self.sides)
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
        aligned = self.level == "word" and len(set(self.codes)) > 1
        self.all_models = analysis.locate(*names, *([self.aligner] if aligned else []))
        self.models = self.all_models[: len(names)]
        self.data = self.text.describe()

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
        from explorer.similarity import vectors
        from explorer.similarity.comparison import Comparison

        seed = self.seed if untrained else None
        recipe = vectors.Recipe(self.level, self.pooling, self.protocol == "paper", seed)
        texts = [[self.text.columns[code][row] for row in self.rows] for code in self.codes]
        aligner = self.all_models[-1] if len(self.all_models) > len(self.models) else None
        with vectors.extracted(list(zip(self.models, texts, strict=True)), recipe) as found:
            yield Comparison(texts, found, recipe, self.seed, aligner, self.alignment)

    def caption(self, sides: Sequence[int], sentences: int) -> str:
        by_model: dict[str, list[str]] = {}
        for side in sides:
            by_model.setdefault(self.models[side].label, []).append(
                languages.name(self.codes[side])
            )
        models = "; ".join(f"{model} ({', '.join(names)})" for model, names in by_model.items())
        units = f"sentence vectors ({POOLINGS[self.pooling]})"
        if self.level == "word":
            aligner = self.all_models[-1].label
            units = (
                f"word vectors ({POOLINGS[self.pooling]}; SimAlign, {self.alignment}, {aligner})"
            )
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
