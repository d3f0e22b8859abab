"""The input of a CKA comparison: checked first, and embedded only to compute."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from explorer.analyses.common import planning
from explorer.analyses.common.planning import Plan
from explorer.analyses.common.result import Result
from explorer.analyses.similarity.request import CkaOfSides
from explorer.data import corpora, languages, user_files
from explorer.errors import ExplorerError
from explorer.models import aligners, coverage
from explorer.runtime import limits

if TYPE_CHECKING:
    from explorer.analyses.similarity.comparison import Comparison


_PAPER_POOL = 1000  # the authors' script samples among FLORES's first thousand rows
_MOST_KERNEL_ENTRIES = 120_000_000


class Setup:
    def __init__(self, request: CkaOfSides[Any]) -> None:
        self.request, sides, corpus = request, request.sides, user_files.named(request.corpus)
        if request.level == "word" and request.pooling == "weighted":
            raise ExplorerError(
                "A word is the mean of its tokens, or its last. Choose one of those."
            )
        if len(sides) < 2:
            raise ExplorerError("Choose at least two languages to compare.")
        limits.require_within("languages", len(sides))
        self.codes, names = planning.unzipped(*sides, corpus=corpus)
        self.text = corpora.load(corpus, self.codes)
        as_published = request.protocol == "paper" and corpus == "flores-devtest"
        self.rows = self.text.sample(request.n, request.seed, _PAPER_POOL if as_published else None)
        limits.require_within("sentences", len(self.rows))
        most = int((_MOST_KERNEL_ENTRIES / len(sides)) ** 0.5)
        if request.level == "sentence" and len(self.rows) > most:
            raise ExplorerError(f"With {len(sides)} languages, use at most {most:,} sentences.")
        self.models, self.sampled = planning.locate(*names), self.text.at(self.rows)
        self.aligner, self._aligner_notes = None, list[str]()
        if self.aligns(range(len(sides))):
            self.aligner, self._aligner_notes = aligners.choose(request.aligner, self.sampled)

    def plan(self, compute: Callable[[], Result]) -> Plan:
        return Plan(compute, [*self.models, *filter(None, [self.aligner])], self.text.describe())

    def aligns(self, sides: Iterable[int]) -> bool:
        """One text on all sides needs no aligner."""
        texts = {tuple(self.sampled[self.codes[side]]) for side in sides}
        return self.request.level == "word" and len(texts) > 1

    def remarks(self) -> list[str]:
        """On what the models cannot read. Too much of that is refused."""
        sides = zip(self.models, self.codes, strict=True)
        unknown = coverage.check_sides((model, code, self.sampled[code]) for model, code in sides)
        return unknown + self._aligner_notes * (self.aligner not in self.models)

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

    @contextmanager
    def comparison(self, untrained: bool = False) -> Iterator["Comparison"]:
        from explorer.analyses.similarity.comparison import Comparison
        from explorer.engine import vectors

        request, texts = self.request, [self.sampled[code] for code in self.codes]
        seed = request.seed if untrained else None
        recipe = vectors.Recipe(request.level, request.pooling, request.protocol == "paper", seed)
        with vectors.extracted(list(zip(self.models, texts, strict=True)), recipe) as found:
            yield Comparison(texts, found, recipe, request.seed, self.aligner, request.alignment)
