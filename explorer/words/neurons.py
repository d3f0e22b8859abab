"""Verdicts on probes, on the neurons that languages share, and on the atlas's summaries."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from explorer import stats, verdicts
from explorer.figures.findings import Findings
from explorer.figures.neurons import CORRELATES, sides_of
from explorer.neurons import atlas
from explorer.verdicts import Check, Verdict

NULLS = {
    "default": "neurons drawn as often as unrelated probes pick them",
    "paper": "neurons drawn uniformly",
}
_REFERENCES = {
    "chance": "by chance",
    "floor": "with another category",
    "ceiling": "with the same language on another split",
}


def probe(entry: atlas.Entry, k: int) -> Verdict:
    nmi, shuffled = entry["nmi"][-1], entry["control_nmi"][-1]
    weak = atlas.is_weak(entry, k)
    baseline = f"{entry['majority']:.0%}{', by enough for its neurons to mean much' * weak}"
    checks = [
        verdicts.by_rank("random neurons", nmi, np.array(entry["random_sets"])),
        verdicts.by_size("shuffled labels", nmi, shuffled)._replace(
            evidence=f"NMI {shuffled:z.2f}"
        ),
        Check("the commonest value", not weak, baseline),
    ]
    return verdicts.judge("It", checks).after(
        f"With {k} neurons the probe has accuracy {entry['accuracy'][-1]:.0%} and NMI {nmi:z.2f}, "
        f"against {entry['random_nmi'][-1]:z.2f} with random neurons."
    )


def references(levels: Mapping[str, Any]) -> str:
    known = [name for name in _REFERENCES if levels[name] is not None]
    return verdicts.listed([f"{levels[name]:.1f}% {_REFERENCES[name]}" for name in known])


def overlap(found: Findings, k: int) -> Verdict:
    table, values = found.table, found.values
    null, categories = NULLS[values["protocol"]], values["categories"]
    cases = [[Check(null, bool(marked))] for marked in table["significant"]]
    who = "Two languages"
    if len(categories) > 1:
        who = f"{categories[0]} in one language and {categories[1]} in another"
    text, passed = verdicts.tally("The overlap", cases, "pairs").after(
        f"{who} share {table['percent'].mean():.1f}% of their top {k} neurons on average, against "
        f"{references(values)}."
    )
    text += f" That control is {null}." * (len(table) > 1)
    text += " Unrelated categories can beat that too." * (values["protocol"] == "paper")
    marked, (rows, columns) = table[table["significant"]], sides_of(found)
    weak = (
        rows["weak"][marked["language_a"]].to_numpy()
        | columns["weak"][marked["language_b"]].to_numpy()
    )
    if weak.any():
        text += f" In {weak.sum()} of the marked pairs a probe is weak (†), so they say little."
    return Verdict(text, passed)


def transfer(found: Findings) -> Verdict:
    foreign = found.tables["transfer"].query("probe != neurons")
    if foreign.empty:
        return Verdict("Transfer is not measured here.", None)
    cases = [[Check("95% of random sets", bool(above))] for above in foreign["above_random"]]
    return verdicts.tally("Transfer", cases, "pairs").after(
        f"Another language's neurons give a median NMI of {foreign['nmi'].median():z.2f}, against "
        f"{foreign['random'].median():z.2f} for random ones. A pair counts when its NMI is above "
        "zero and above 95% of random sets."
    )


def table_one(found: Findings) -> Verdict:
    def shares(rows: pd.DataFrame) -> str:
        published = _mean(rows, "paper", "paper_pairs")
        return (
            f"{_mean(rows, 'significant'):.0%} (published: {published:.0%}"
            f"; with the default null: {_mean(rows, 'significant_default'):.0%})"
        )

    return _by_encoder("Pairs that are significant under the paper's null", found.table, shares)


def distributions(found: Findings) -> Verdict:
    def means(rows: pd.DataFrame) -> str:
        return (
            f"{_mean(rows, 'mean_percent'):.1f}% (another category {_mean(rows, 'floor'):.1f}%, "
            f"chance {rows['chance'].iloc[0]:.1f}%)"
        )

    return _by_encoder("Mean share of neurons over all pairs and categories", found.table, means)


def genus(found: Findings) -> Verdict:
    def means(rows: pd.DataFrame) -> str:
        return (
            f"{rows['within'].mean():.1f}% against {rows['outside'].mean():.1f}%, higher in "
            f"{(rows['within'] > rows['outside']).sum()} of {len(rows)} categories"
        )

    opening = "Mean share of neurons within a genus and across genera, without a test"
    return _by_encoder(opening, found.tables["genus"], means)


def correlations(found: Findings) -> Verdict:
    parts = []
    for correlate, rows in found.tables["correlations"].dropna().groupby("correlate", sort=False):
        significant = (stats.holm(rows["p"].to_numpy()) <= stats.ALPHA).sum()
        parts.append(
            f"{CORRELATES[str(correlate)]}: median ρ {rows['rho'].median():z.2f}, significant in "
            f"{significant} of {len(rows)} cells after Holm's correction."
        )
    return Verdict(" ".join(parts), None)


def _mean(rows: pd.DataFrame, column: str, weight: str = "pairs") -> float:
    known = rows.dropna(subset=column)
    return float(np.average(known[column], weights=known[weight]))


def _by_encoder(opening: str, table: pd.DataFrame, said: Callable[[pd.DataFrame], str]) -> Verdict:
    parts = [f"{name}: {said(rows)}" for name, rows in table.groupby("encoder", sort=False)]
    return Verdict(f"{opening}. {'. '.join(parts)}.", None)
