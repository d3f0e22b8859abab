"""What the CKA comparisons return, and their words."""

from collections.abc import Callable, Sequence
from typing import ClassVar

import numpy as np
import pandas as pd

from explorer.analyses.common import verdicts
from explorer.analyses.common.figure import View
from explorer.analyses.common.result import Result
from explorer.analyses.common.verdicts import Check, Verdict
from explorer.analyses.similarity import figures, text_figures
from explorer.analyses.similarity.figures import MEASURES, at_layer, at_relative_layer
from explorer.figures import controls
from explorer.figures.controls import Control
from explorer.lazy import lazy

POOLINGS = {"mean": "mean", "weighted": "position-weighted mean", "last": "last token"}
_CONTROLS = {
    "shuffled": "shuffled sentences",
    "length_matched": "wrong sentences of the same length",
    "untrained": "untrained models",
}
# The usual choices of heatmaps, by their name in a link.
_PANELS = {
    "shuffled": ("matched", "shuffled", "difference"),
    "length_matched": ("matched", "length_matched"),
    "untrained": ("matched", "untrained"),
    "neighbours": ("matched", "neighbours"),
}


def _needs(table: str, message: str) -> Callable[[Result], str | None]:
    return lambda found: None if table in found.tables else message


def _too_many(found: Result) -> str | None:
    most = figures.MOST_SMALL_MULTIPLES
    return f"Small multiples show up to {most} languages." if len(found.labels) > most else None


def _no_neighbours(found: Result) -> str | None:
    lack = "For words, neighbours are measured for one pair: use cka_pair."
    return None if "neighbours" in found.measured else lack


class _Pairs(Result):
    labels: list[str]
    measure: str

    @lazy
    def measured(self) -> list[str]:
        return [name for name in MEASURES if name in self.table and self.table[name].notna().any()]

    @lazy
    def codes(self) -> dict[str, str]:
        """Each side's name in a link: its language, where that tells it from the others."""
        own: dict[str, str] = {}
        for end in "ab":
            once = self.table.drop_duplicates(f"label_{end}")
            own |= dict(zip(once[f"label_{end}"], once[f"language_{end}"], strict=True))
        every = list(own.values())
        named = {label: own.get(label, label) for label in self.labels}
        return {label: code if every.count(code) == 1 else label for label, code in named.items()}

    def choice_of_layer(self) -> Control:
        return controls.layers(self.table["layer"].unique(), self.table["layer"].max())

    def overview(self) -> pd.DataFrame:
        return self.table.set_index(["label_a", "label_b"]).select_dtypes("number").reset_index()


class CkaResult(_Pairs):
    VIEWS: ClassVar = {
        "heatmap": View("CKA between each two languages", figures.heatmap),
        "curves": View("CKA by layer", figures.curves),
        "neighbours": View("Nearest neighbours by layer", figures.neighbours, _no_neighbours),
        "all_pairs": View("All pairs by layer", figures.all_pairs, _too_many),
        "tree": View("Languages joined by their CKA", figures.tree),
        "syntax": View(
            "CKA against syntactic distance",
            figures.syntax,
            _needs("syntax", "This needs 4 to 60 different languages that URIEL describes."),
        ),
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

    def judge_curves(self, pair: tuple[str, str], layer: int) -> Verdict:
        return of_pairs(at_layer(self.rows_of(pair), layer))

    def judge_neighbours(self, pair: tuple[str, str], layer: int) -> Verdict:
        row = at_layer(self.rows_of(pair), layer).iloc[0]
        return Verdict(
            f"At layer {layer}, {row['neighbours']:.1%} of the nearest neighbours are mutual, "
            f"against {row['neighbours_chance']:.1%} by chance. This measures local structure "
            "only, and has no test.",
            None,
        )

    def judge_tree(self, layer: int) -> Verdict:
        return self.judge_heatmap(layer).after("The tree itself has no test.")

    def judge_syntax(self, layer: int) -> Verdict:
        test = at_layer(self.mantel, layer).iloc[0]
        if pd.isna(test["p"]):
            return Verdict(f"At layer {layer}, the correlation is undefined.", None)
        return verdicts.judge("It", [verdicts.by_p("permuted languages", test["p"])]).after(
            f"At layer {layer}, CKA's Spearman correlation with syntactic distance is "
            f"{test['rho']:z.2f}. The Mantel test is not corrected for trying other layers."
        )

    @lazy
    def pairs(self) -> dict[tuple[str, str], np.ndarray]:
        """Each pair's places in the table."""
        return self.table.groupby(["label_a", "label_b"], sort=False).indices

    def rows_of(self, pair: tuple[str, str]) -> pd.DataFrame:
        return self.table.take(self.pairs[pair])

    def choice_of_pair(self) -> Control:
        sides = {label: label for label in self.labels}
        return Control("Pair", sides, tuple(self.labels[:2]), "pair", "{}", codes=self.codes)

    def choice_of_measures(self) -> Control:
        """Python may ask for any of the measures, in any order."""
        usual = {own: name for name, own in _PANELS.items() if name in [*self.measured, "shuffled"]}
        names = {own: MEASURES[name] for own, name in usual.items()}
        first, every = _PANELS["shuffled"], {n: MEASURES[n] for n in MEASURES if n in self.table}
        return Control("Beside matched", names, first, link="panels", codes=usual, parts_of=every)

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
        **{name: CkaResult.VIEWS[name] for name in ("curves", "neighbours")},
        "layers": View(
            "Layer against layer",
            figures.layers,
            _needs("layers", "Layers are compared with across_layers=True."),
        ),
        "links": View(
            "Word links",
            text_figures.links,
            _needs("links", 'Links exist at word level only: use level="word".'),
        ),
        "sentences": View(
            "Sentences that agree most and least",
            text_figures.sentences,
            _needs("agreement", 'Agreement is measured for sentences: use level="sentence".'),
        ),
    }

    sentences: pd.DataFrame
    agreement: pd.DataFrame  # for sentences
    words: pd.DataFrame  # these two for words
    links: pd.DataFrame
    layers: pd.DataFrame  # with across_layers

    def judge_sentences(self, layer: int) -> Verdict:
        return self.judge_heatmap(layer)

    def choice_of_sentence(self) -> Control:
        texts = self.sentences.set_index("row")["first"]
        choices = {int(row): texts[row] for row in self.words["row"].unique()}
        first = int(self.links["row"].iloc[0])
        return Control("Sentence", choices, first, subject="“{}”", link="row")


class CkaSizesResult(_Pairs):
    VIEWS: ClassVar = {
        "heatmaps": View("CKA for each size of model", figures.size_heatmaps),
        "by_size": View("CKA by training size", figures.size_curve),
    }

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
    start = f"At layer {rows['layer'].iloc[0]}"
    defined = ~np.isnan(rows["matched"].to_numpy())
    if not defined.any():
        return Verdict(f"{start}, CKA is undefined.", None)
    names = [name for name in ("matched", "low", "high", "p", *_CONTROLS) if name in rows]
    columns = {name: rows[name].to_numpy()[defined] for name in names}
    run = [name for name in _CONTROLS if name in columns and not np.isnan(columns[name]).all()]
    each = zip(*columns.values(), strict=True)
    cases = [_checks(dict(zip(names, row, strict=True)), run) for row in each]
    value = f"{columns['matched'].mean():z.2f}{' on average' * (len(cases) > 1)}"
    if len(cases) == 1 and not np.isnan(low := columns["low"][0]):
        value += f" (95% interval {low:z.2f} to {columns['high'][0]:z.2f})"
    levels = [f"{np.nanmean(columns[name]):z.2f} for {_CONTROLS[name]}" for name in run]
    return verdicts.tally("It", cases, "pairs").after(
        f"{start}, matched CKA is {value}, against {verdicts.listed(levels)}."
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
