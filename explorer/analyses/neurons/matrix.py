"""A matrix of shared neurons as a result's tables."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
import pandas as pd

from explorer.analyses.neurons import overlap
from explorer.analyses.neurons.atlas import Entry, Study
from explorer.analyses.neurons.request import Overlap
from explorer.analyses.neurons.result import OverlapResult
from explorer.data import languages
from explorer.errors import ExplorerError
from explorer.models import catalogue

_NAMING = ("language", "category", "neurons")  # all that is needed of another category's probe


def of(
    request: Overlap,
    categories: list[str],
    study: Study,
    rows: list[str] | None,
    background: list[list[int]],
    remarks: Sequence[str] = (),
) -> OverlapResult:
    """`categories` has that of the rows, and that of the columns if it is another."""
    k, crossed = request.k, len(categories) > 1
    sides, notes = [], list(remarks)
    for category in categories:
        every = study.of(category)
        kept = {row: every[row] for row in (every if rows is None else rows) if row in every}
        sides.append(overlap.by_family(kept))
        if lacking := [languages.name(row) for row in rows or [] if row not in every]:
            notes.append(f"Too little {category} for a probe in: {', '.join(lacking)}.")
    if not all(sides) or len(set().union(*sides)) < 2:
        have = "; ".join(
            f"{name} is probed in: "
            + (", ".join(map(languages.name, study.of(name))) or "no language")
            for name in categories
        )
        raise ExplorerError(" ".join([f"An overlap needs two languages, and {have}.", *notes]))

    null = None if request.protocol == "paper" else background
    table = overlap.pairs(sides[0], sides[-1], k, study.width, request.alpha, null)
    levels = overlap.references(study, sides[0], k)
    levels |= dict.fromkeys(("floor", "ceiling")) if crossed else {}
    tables = {
        "probes": pd.concat([overlap.probes(study, s, k) for s in sides], ignore_index=True),
        "ranks": pd.concat([_ranks(side, k) for side in sides], ignore_index=True),
        "transfer": overlap.transfer(sides[0] if k == study.k and not crossed else {}),
    }
    return OverlapResult.of(
        table,
        notes,
        **tables,
        **levels,
        title=(
            f"{' against '.join(categories)} in {catalogue.label(study.model)}, layer {study.layer}"
        ),
        categories=categories,
        protocol=request.protocol,
        word_cap=study.word_cap,
        seed=study.seed,
        source={
            "study": vars(replace(study, entries=_needed(study, sides))),
            "rows": rows,
            "background": null or [],
        },
        # A control is drawn in the colours of the matrix that it is the control for.
        largest=max(map(float, [*table["percent"], *overlap.percents(sides[0], k, study.width)])),
    )


@lru_cache(maxsize=4)  # a figure's states come one k after the other
def with_k(found: OverlapResult, k: int) -> OverlapResult:
    """What the same call gives with another k."""
    settings, source = {**found.settings, "k": k}, found.source
    study = Study(**source["study"])
    other = of(Overlap(**settings), found.categories, study, source["rows"], source["background"])
    return replace(other, notes=found.notes, provenance=found.provenance | {"settings": settings})


def _needed(study: Study, sides: list[dict[str, Entry]]) -> list[Entry]:
    shown = {id(entry) for side in sides for entry in side.values()}
    return [
        entry if id(entry) in shown else {name: entry[name] for name in _NAMING}
        for entry in study.entries
        if any(entry["language"] in side for side in sides)
    ]


def _ranks(entries: dict[str, Entry], k: int) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "language": np.repeat(list(entries), k),
            "category": next(iter(entries.values()))["category"],
            "rank": np.tile(np.arange(1, k + 1), len(entries)),
            "neuron": np.ravel([entry["neurons"][:k] for entry in entries.values()]),
        }
    )
