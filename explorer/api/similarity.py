"""Representational similarity between languages."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from explorer.api import analysis, cka_findings
from explorer.api.analysis import Analysis, Name, Plan, Side
from explorer.api.cka_setup import Setup
from explorer.errors import ExplorerError, require_count
from explorer.figures.findings import Findings
from explorer.models import catalogue
from explorer.runtime import cache, downloads, progress
from explorer.words import similarity as words

SIZES = ("5mb", "10mb", "100mb", "1000mb")


@Analysis
def cka(
    sides: Sequence[Side],
    corpus: Name,
    *,
    level: str = "sentence",
    n: int = 200,
    pooling: str = "mean",
    protocol: str = "default",
    seed: int = 0,
    alignment: str = "argmax",
    aligner: Name | None = None,
    untrained: bool = False,
) -> Plan:
    """Linear CKA with its controls, for every pair of sides and every layer.

    A side is (language, model). With more than two sides, word-level intervals and p-values are
    left to `cka_pair`. Words are aligned by mBERT, or by XLM-R base if mBERT cannot read a side.
    """
    setup = Setup(**locals())
    return Plan(lambda: cka_findings.of_all(setup), setup.all_models, setup.data)


@Analysis
def cka_pair(
    sides: Sequence[Side],
    corpus: Name,
    *,
    level: str = "sentence",
    n: int = 200,
    pooling: str = "mean",
    protocol: str = "default",
    seed: int = 0,
    alignment: str = "argmax",
    aligner: Name | None = None,
    untrained: bool = False,
    pair: Sequence[int] = (0, 1),
    across_layers: bool = False,
) -> Plan:
    """One pair of `cka`'s sides in depth: all tests, and sentences' agreement or links."""
    setup = Setup(sides, corpus, level, n, pooling, protocol, seed, alignment, aligner, untrained)
    for number in pair:
        require_count("pair", number, 0, len(sides) - 1)
    if len(pair) != 2 or pair[0] == pair[1]:
        raise ExplorerError("pair must be the numbers of two different sides.")
    chosen = (min(pair), max(pair))
    return Plan(
        lambda: cka_findings.of_pair(setup, chosen, across_layers), setup.all_models, setup.data
    )


@Analysis
def cka_sizes(
    languages: Sequence[str],
    corpus: Name,
    *,
    level: str = "sentence",
    n: int = 200,
    pooling: str = "mean",
    protocol: str = "default",
    seed: int = 0,
    alignment: str = "argmax",
    aligner: Name | None = None,
    sizes: Sequence[str] = ("100mb", "1000mb"),
) -> Plan:
    """`cka` between Goldfish models of one size, for each of several sizes."""
    shared: dict[str, Any] = {k: v for k, v in locals().items() if k not in ("languages", "sizes")}
    ordered = [size for size in SIZES if size in sizes]
    if not ordered or len(ordered) != len(set(sizes)):
        raise ExplorerError(f"sizes must be some of: {', '.join(SIZES)}.")
    sides = [[(code, catalogue.goldfish(code, size)) for code in languages] for size in ordered]
    models = analysis.locate(*(model for group in sides for _, model in group))
    calls = downloads.asking_once(lambda group: cka.prepare(group, **shared), sides)

    def compute() -> Findings:
        results = [call.run() for call in progress.track(calls, "Comparing each size")]
        table = pd.concat(
            [
                result.table.assign(
                    size=catalogue.GOLDFISH_SIZES[size], training_mb=int(size.removesuffix("mb"))
                )
                for size, result in zip(ordered, results, strict=True)
            ],
            ignore_index=True,
        )
        last = table[table["layer"] == table.groupby("size")["layer"].transform("max")]
        means = {column: (column, "mean") for column in ("matched", "shuffled", "length_matched")}
        groups = last.groupby(["size", "training_mb"], sort=False)
        by_size = groups.agg(
            **means, lowest=("matched", "min"), highest=("matched", "max")
        ).reset_index()
        verdict = words.of_sizes(table, None)
        return Findings(
            table,
            verdict.text,
            f"Goldfish models trained on {', '.join(by_size['size'])}. For the largest: "
            f"{results[-1].caption}",
            {"by_size": by_size},
            {name: results[0].values[name] for name in ("labels", "measure")},
            list(dict.fromkeys(note for result in results for note in result.notes)),
            verdict.passed,
        )

    data = calls[0].plan.data | {"runs": cache.digest([call.key for call in calls])}
    return Plan(compute, models, data)
