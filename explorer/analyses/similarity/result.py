"""What the CKA comparisons return, and their words."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
import pandas as pd

from explorer.analyses.common import verdicts
from explorer.analyses.common.result import Result
from explorer.analyses.common.verdicts import Check, Verdict
from explorer.analyses.similarity import figures
from explorer.analyses.similarity.figures import at_layer, at_relative_layer, pair_rows

POOLINGS = {"mean": "mean", "weighted": "position-weighted mean", "last": "last token"}
_CONTROLS = {
    "shuffled": "shuffled sentences",
    "length_matched": "wrong sentences of the same length",
    "untrained": "untrained models",
}


class _Pairs(Result):
    labels: list[str]
    measure: str

    def overview(self) -> pd.DataFrame:
        return self.table.set_index(["label_a", "label_b"]).select_dtypes("number").reset_index()


class CkaResult(_Pairs):
    VIEWS: ClassVar = {
        "heatmap": figures.heatmap,
        "curves": figures.curves,
        "neighbours": figures.neighbours,
        "all_pairs": figures.all_pairs,
        "tree": figures.tree,
        "syntax": figures.syntax,
    }
    AXES = ("Layer", "CKA", "the shuffled control")

    models: dict[str, list[str]]  # each one's languages
    aligner: str | None
    n: int
    headline: pd.DataFrame
    syntax: pd.DataFrame  # these two for 4 to 60 languages that URIEL describes
    mantel: pd.DataFrame

    def judge(self) -> Verdict:
        return self.judge_heatmap()

    def judge_heatmap(self, layer: int | None = None) -> Verdict:
        return of_pairs(at_layer(self.table, layer))

    def judge_curves(self, pair: Sequence[str] | None = None, layer: int | None = None) -> Verdict:
        return of_pairs(at_layer(pair_rows(self, pair), layer))

    def describe(self) -> str:
        given, links = self.settings, ""
        if given["level"] == "word":
            links = f"; SimAlign, {given['alignment']}, {self.aligner}"
            links = links if self.aligner else "; each word paired with itself"
        method = "as in the paper (biased estimator, special tokens included). Control: one shuffle"
        if given["protocol"] == "default":
            method = (
                "with the unbiased estimator, special tokens left out. Controls: shuffles, a "
                "length-matched swap"
            )
        models = "; ".join(f"{model} ({', '.join(own)})" for model, own in self.models.items())
        return (
            f"Linear CKA of {given['level']} vectors ({POOLINGS[given['pooling']]}{links}) on "
            f"{self.n:,} sentences of {self.provenance['data']['corpus']}, {method}"
            f"{', untrained models' * given['untrained']}; seed {given['seed']}. Models: {models}."
        )


class CkaPairResult(CkaResult):
    VIEWS: ClassVar = {
        "curves": figures.curves,
        "neighbours": figures.neighbours,
        "layers": figures.layers,
        "links": figures.links,
    }

    sentences: pd.DataFrame
    agreement: pd.DataFrame  # for sentences
    words: pd.DataFrame  # these two for words
    links: pd.DataFrame
    layers: pd.DataFrame  # with across_layers


class CkaSizesResult(_Pairs):
    VIEWS: ClassVar = {"heatmaps": figures.size_heatmaps, "by_size": figures.size_curve}

    by_size: pd.DataFrame
    largest_caption: str

    def judge(self) -> Verdict:
        return self.judge_heatmaps()

    def judge_heatmaps(self, layer: int | None = None) -> Verdict:
        each = {size: of_pairs(rows) for size, rows in at_relative_layer(self.table, layer).items()}
        text = " ".join(f"{size}: {verdict.text}" for size, verdict in each.items())
        return Verdict(text, verdicts.all_of(verdict.passed for verdict in each.values()))

    def describe(self) -> str:
        sizes = ", ".join(self.by_size["size"])
        return f"Goldfish models trained on {sizes}. For the largest: {self.largest_caption}"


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
