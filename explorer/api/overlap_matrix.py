"""A matrix of shared neurons as tables, a caption and a verdict."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from explorer.api.probes import METHOD
from explorer.data import languages
from explorer.errors import ExplorerError
from explorer.figures.findings import Findings
from explorer.models import catalogue
from explorer.neurons import overlap
from explorer.neurons.atlas import Entry, Study
from explorer.words import neurons as words

PROTOCOLS = {"default": "Default", "paper": "As in the paper"}


@dataclass(frozen=True)
class Matrix:
    categories: list[str]  # of the rows, and of the columns if that is another
    k: int
    alpha: float
    protocol: str

    def findings(
        self, study: Study, rows: list[str] | None, background: list[list[int]]
    ) -> Findings:
        k, crossed = self.k, len(self.categories) > 1
        sides, notes = [], []
        for category in self.categories:
            every = study.of(category)
            kept = {row: every[row] for row in (every if rows is None else rows) if row in every}
            sides.append(overlap.by_family(kept))
            if lacking := [languages.name(row) for row in rows or [] if row not in every]:
                notes.append(f"Too little {category} for a probe in: {', '.join(lacking)}.")
        if not all(sides) or len(set().union(*sides)) < 2:
            have = "; ".join(
                f"{name} is probed in: "
                + (", ".join(map(languages.name, study.of(name))) or "no language")
                for name in self.categories
            )
            raise ExplorerError(" ".join([f"An overlap needs two languages, and {have}.", *notes]))

        null = None if self.protocol == "paper" else background
        table = overlap.pairs(sides[0], sides[-1], k, study.width, self.alpha, null)
        levels, label = overlap.references(study, sides[0], k), catalogue.label(study.model)
        levels |= dict.fromkeys(("floor", "ceiling")) if crossed else {}
        tables = {
            "probes": pd.concat([overlap.probes(study, s, k) for s in sides], ignore_index=True),
            "ranks": pd.concat([_ranks(side, k) for side in sides], ignore_index=True),
            "transfer": overlap.transfer(sides[0] if k == study.k and not crossed else {}),
        }
        subject = " against ".join(self.categories)
        caption = (
            f"Overlap of the top {k} neurons for {subject} in layer {study.layer} of {label}, "
            f"between {len(set().union(*sides))} Universal Dependencies treebanks of at most "
            f"{study.word_cap:,} words each. {METHOD}, seed {study.seed}. Marked pairs share more "
            f"than {words.NULLS[self.protocol]} (Holm, {self.alpha:g}). References: "
            f"{words.references(levels)}."
        )
        values = levels | {
            "title": f"{subject} in {label}, layer {study.layer}",
            "categories": self.categories,
            "protocol": self.protocol,
            # A control is drawn in the colours of the matrix that it is the control for.
            "largest": max(
                map(float, [*table["percent"], *overlap.percents(sides[0], k, study.width)])
            ),
        }
        found = Findings(table, "", caption, tables, values, notes)
        found.verdict, found.passed = words.overlap(found, k)
        return found


def _ranks(entries: dict[str, Entry], k: int) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "language": np.repeat(list(entries), k),
            "category": next(iter(entries.values()))["category"],
            "rank": np.tile(np.arange(1, k + 1), len(entries)),
            "neuron": np.ravel([entry["neurons"][:k] for entry in entries.values()]),
        }
    )
