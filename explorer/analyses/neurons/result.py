"""What the analyses of neurons return, and their words."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from explorer.analyses.common import stats, verdicts
from explorer.analyses.common.figure import View
from explorer.analyses.common.result import Result
from explorer.analyses.common.verdicts import Check, Verdict
from explorer.analyses.neurons import figures
from explorer.analyses.neurons.figures import CORRELATES
from explorer.figures.controls import Control
from explorer.lazy import lazy

_METHOD = (
    "A latent-variable probe is trained on a split by lemma, and neurons are chosen greedily on "
    "the dev split"
)
_NULLS = {
    "default": "neurons drawn as often as unrelated probes pick them",
    "paper": "neurons drawn uniformly",
}
_REFERENCES = {
    "chance": "by chance",
    "floor": "with another category",
    "ceiling": "with the same language on another split",
}


class ProbeResult(Result):
    VIEWS: ClassVar = {"curve": View("The probe by the number of neurons", figures.probe)}
    AXES = ("Neurons used (k)", "Test NMI", "random neurons")

    model: str
    layer: int
    category: str
    classes: list[str]
    tokens: list[int]  # words in the train, dev and test split
    neurons: list[int]
    nmi: float
    accuracy: float
    majority: float
    weak: bool
    random_sets: list[float]  # the NMI of each
    headline: pd.DataFrame

    def choice_of_measure(self) -> Control:
        return Control("Measure", {"nmi": "NMI", "accuracy": "accuracy"}, "nmi", subject="{}")

    def judge(self) -> Verdict:
        last = self.table.iloc[-1]
        shuffled = verdicts.by_size("shuffled labels", self.nmi, last["control_nmi"])
        baseline = f"{self.majority:.0%}{', by enough for its neurons to mean much' * self.weak}"
        checks = [
            verdicts.by_rank("random neurons", self.nmi, np.array(self.random_sets)),
            shuffled._replace(evidence=f"NMI {last['control_nmi']:z.2f}"),
            Check("the commonest value", not self.weak, baseline),
        ]
        return verdicts.judge("It", checks).after(
            f"With {len(self.neurons)} neurons the probe has accuracy {self.accuracy:.0%} and NMI "
            f"{self.nmi:z.2f}, against {last['random_nmi']:z.2f} with random neurons."
        )

    def describe(self) -> str:
        data = self.provenance["data"]
        treebank = f"{data['treebank']} {data['release'] or ''}".strip()
        return (
            f"{self.category} ({', '.join(self.classes)}) in layer {self.layer} of {self.model}, "
            f"on {sum(self.tokens):,} words of {treebank}. {_METHOD}; scores are on the test "
            f"split, seed {self.settings['seed']}. Controls: random neurons, and shuffled labels."
        )


class NeuronValuesResult(Result):
    VIEWS: ClassVar = {"classes": View("One neuron's values", figures.neuron_values)}

    model: str
    layer: int
    neuron: int
    category: str
    title: str
    explained: float
    median_explained: float

    def judge(self) -> Verdict:
        return Verdict(
            f"{self.category} explains {self.explained:.1%} of this neuron's variance, against "
            f"{self.median_explained:.1%} for the layer's median neuron.",
            None,
        )

    def describe(self) -> str:
        return (
            f"Neuron {self.neuron} of layer {self.layer} of {self.model}, by {self.category}, "
            f"over {self.table['words'].sum():,} words of {self.provenance['data']['treebank']}. "
            "Control: the layer's median neuron."
        )


def _no_transfer(found: Result) -> str | None:
    lack = "Transfer is measured for one category's 50 neurons: set k to 50, against no other."
    return lack if found.transfer.empty else None


class OverlapResult(Result):
    VIEWS: ClassVar = {
        "matrix": View("Shared neurons", figures.overlap),
        "transfer": View("Probes on other languages' neurons", figures.transfer, _no_transfer),
    }

    title: str
    categories: list[str]
    protocol: str
    word_cap: int
    seed: int
    chance: float  # these four are percentages
    floor: float | None
    ceiling: float | None
    largest: float
    probes: pd.DataFrame
    ranks: pd.DataFrame
    transfer: pd.DataFrame
    source: dict[str, Any]  # what matrix.of needs for another k. Format 1 has none

    @lazy
    def sides(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The probes of the rows and of the columns, by language. A weak one's label has a †."""
        probes = self.probes.set_index("language")
        probes["label"] = probes["name"] + np.where(probes["weak"], " †", "")
        sides = [rows for _, rows in probes.groupby("category", sort=False)]
        return sides[0], sides[-1]

    def choice_of_k(self) -> Control:
        own = self.settings["k"]
        every = range(1, self.source["study"]["k"] + 1) if "source" in self.values else [own]
        return Control("Neurons (k)", {k: str(k) for k in every}, own, "slider")

    def choice_of_order(self) -> Control:
        orders = {"family": "Family and genus", "clustering": "Clustering"}
        if len(self.categories) > 1:  # only a symmetric matrix can be clustered
            del orders["clustering"]
        return Control("Order", orders, "family")

    def in_state(self, options: Mapping[str, Any]) -> Result:
        from explorer.analyses.neurons import matrix

        k = options.get("k", self.settings["k"])
        return self if k == self.settings["k"] else matrix.with_k(self, k)

    def judge(self) -> Verdict:
        table, values = self.table, self.values
        null, categories = _NULLS[values["protocol"]], values["categories"]
        cases = [[Check(null, bool(marked))] for marked in table["significant"]]
        who = "Two languages"
        if len(categories) > 1:
            who = f"{categories[0]} in one language and {categories[1]} in another"
        text, passed = verdicts.tally("The overlap", cases, "pairs").after(
            f"{who} share {table['percent'].mean():.1f}% of their top {self.settings['k']} neurons "
            "on average, against "
            f"{self._references()}."
        )
        text += f" That control is {null}." * (len(table) > 1)
        text += " Unrelated categories can beat that too." * (values["protocol"] == "paper")
        marked, (rows, columns) = table[table["significant"]], self.sides
        weak = (
            rows["weak"][marked["language_a"]].to_numpy()
            | columns["weak"][marked["language_b"]].to_numpy()
        )
        if weak.any():
            text += f" In {weak.sum()} of the marked pairs a probe is weak (†), so they say little."
        return Verdict(text, passed)

    def judge_transfer(self) -> Verdict:
        foreign = self.tables["transfer"].query("probe != neurons")
        if foreign.empty:
            return Verdict("No other language's neurons were tried.", None)
        cases = [[Check("95% of random sets", bool(above))] for above in foreign["above_random"]]
        return verdicts.tally("Transfer", cases, "pairs").after(
            f"Another language's neurons give a median NMI of {foreign['nmi'].median():z.2f}, "
            f"against {foreign['random'].median():z.2f} for random ones. A pair counts when its "
            "NMI is above zero and above 95% of random sets."
        )

    def describe(self) -> str:
        return (
            f"Overlap of the top {self.settings['k']} neurons for {self.title}, between "
            f"{self.probes['language'].nunique()} Universal Dependencies treebanks of at most "
            f"{self.word_cap:,} words each. {_METHOD}, seed {self.seed}. Marked pairs share more "
            f"than {_NULLS[self.protocol]} (Holm, {self.settings['alpha']:g}). References: "
            f"{self._references()}."
        )

    def _references(self) -> str:
        known = [name for name in _REFERENCES if self.values[name] is not None]
        return verdicts.listed([f"{self.values[name]:.1f}% {_REFERENCES[name]}" for name in known])


class AtlasSummaryResult(Result):
    VIEWS: ClassVar = {
        "table_1": View("Significant pairs", figures.table_one),
        "distributions": View("Overlap by category", figures.distributions),
        "genus": View("Overlap within a genus", figures.genus),
        "correlations": View("Correlations of the overlap", figures.correlations),
    }

    treebanks: int
    word_cap: int
    distributions: pd.DataFrame
    genus: pd.DataFrame
    correlations: pd.DataFrame

    def judge(self) -> Verdict:
        def shares(rows: pd.DataFrame) -> str:
            published = _mean(rows, "paper", "paper_pairs")
            return (
                f"{_mean(rows, 'significant'):.0%} (published: {published:.0%}"
                f"; with the default null: {_mean(rows, 'significant_default'):.0%})"
            )

        return _by_encoder("Pairs that are significant under the paper's null", self.table, shares)

    def judge_distributions(self) -> Verdict:
        def means(rows: pd.DataFrame) -> str:
            return (
                f"{_mean(rows, 'mean_percent'):.1f}% (another category "
                f"{_mean(rows, 'floor'):.1f}%, chance {rows['chance'].iloc[0]:.1f}%)"
            )

        return _by_encoder("Mean share of neurons over all pairs and categories", self.table, means)

    def judge_genus(self) -> Verdict:
        def means(rows: pd.DataFrame) -> str:
            return (
                f"{rows['within'].mean():.1f}% against {rows['outside'].mean():.1f}%, higher in "
                f"{(rows['within'] > rows['outside']).sum()} of {len(rows)} categories"
            )

        opening = "Mean share of neurons within a genus and across genera, without a test"
        return _by_encoder(opening, self.tables["genus"], means)

    def judge_correlations(self) -> Verdict:
        parts = []
        for correlate, rows in (
            self.tables["correlations"].dropna().groupby("correlate", sort=False)
        ):
            significant = (stats.holm(rows["p"].to_numpy()) <= stats.ALPHA).sum()
            parts.append(
                f"{CORRELATES[str(correlate)]}: median ρ {rows['rho'].median():z.2f}, significant "
                f"in {significant} of {len(rows)} cells after Holm's correction."
            )
        return Verdict(" ".join(parts), None)

    def describe(self) -> str:
        return (
            f"Overlap of the top {self.settings['k']} last-layer neurons of "
            f"{', '.join(self.table['encoder'].unique())} between {self.treebanks} Universal "
            f"Dependencies treebanks of at most {self.word_cap:,} words each, from latent-variable "
            "probes. Significance: the paper's hypergeometric test, Holm, "
            f"{self.settings['alpha']:g}. Controls: chance, and another category."
        )


def _mean(rows: pd.DataFrame, column: str, weight: str = "pairs") -> float:
    known = rows.dropna(subset=column)
    return float(np.average(known[column], weights=known[weight]))


def _by_encoder(opening: str, table: pd.DataFrame, said: Callable[[pd.DataFrame], str]) -> Verdict:
    parts = [f"{name}: {said(rows)}" for name, rows in table.groupby("encoder", sort=False)]
    return Verdict(f"{opening}. {'. '.join(parts)}.", None)
