"""Verdicts on CKA."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from explorer import verdicts
from explorer.figures.findings import Findings
from explorer.figures.similarity import at_layer, at_relative_layer, pair_rows
from explorer.verdicts import Check, Verdict

_CONTROLS = {
    "shuffled": "shuffled sentences",
    "length_matched": "wrong sentences of the same length",
    "untrained": "untrained models",
}


def heatmap(found: Findings, layer: int | None = None) -> Verdict:
    return of_pairs(at_layer(found.table, layer))


def curves(found: Findings, pair: Sequence[str] | None = None, layer: int | None = None) -> Verdict:
    return of_pairs(at_layer(pair_rows(found, pair), layer))


def size_heatmaps(found: Findings, layer: int | None = None) -> Verdict:
    return of_sizes(found.table, layer)


def of_sizes(table: pd.DataFrame, layer: int | None) -> Verdict:
    each = {size: of_pairs(rows) for size, rows in at_relative_layer(table, layer).items()}
    text = " ".join(f"{size}: {verdict.text}" for size, verdict in each.items())
    return Verdict(text, verdicts.all_of(verdict.passed for verdict in each.values()))


def of_pairs(rows: pd.DataFrame) -> Verdict:
    """Whether matched beats every control that was run, for the pairs at one layer."""
    start, rows = f"At layer {rows['layer'].iloc[0]}", rows.dropna(subset="matched")
    if rows.empty:
        return Verdict(f"{start}, CKA is undefined.", None)
    run = [name for name in _CONTROLS if name in rows and rows[name].notna().any()]
    cases = [_checks(row, run) for row in rows[["matched", "low", "p", *run]].to_dict("records")]
    value = f"{rows['matched'].mean():z.2f}{' on average' * (len(rows) > 1)}"
    if len(rows) == 1 and rows["low"].notna().all():
        value += f" (95% interval {rows['low'].iloc[0]:z.2f} to {rows['high'].iloc[0]:z.2f})"
    levels = verdicts.listed([f"{rows[name].mean():z.2f} for {_CONTROLS[name]}" for name in run])
    return verdicts.tally("It", cases, "pairs").after(
        f"{start}, matched CKA is {value}, against {levels}."
    )


def _checks(row: dict[str, float], run: Sequence[str]) -> list[Check]:
    if np.isnan(row["p"]):
        paper = "length_matched" not in run
        why = (
            "the paper's protocol has no test" if paper else "words are tested once a pair is open"
        )
        return [verdicts.by_size(_CONTROLS[name], row["matched"], row[name], why) for name in run]
    levels = [verdicts.by_interval(_CONTROLS[name], row["low"], row[name]) for name in run[1:]]
    return [verdicts.by_p(_CONTROLS["shuffled"], row["p"]), *levels]
