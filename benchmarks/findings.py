"""Print the findings that the docs quote.

python -m benchmarks.findings sweep|relations|atlas|precision
"""

import os
import sys
import tempfile

import numpy as np

import explorer


def markdown(frame):
    rows = [frame.columns, ["---"] * frame.shape[1], *frame.itertuples(index=False)]
    print("\n".join("| " + " | ".join(map(str, row)) + " |" for row in rows) + "\n", flush=True)


def sweep():
    from benchmarks import harness

    for n in (500, 5000):
        result = explorer.sweep("gpt2", "eng", "gpt2", "eng", harness.xcslb_pairs(), n=n)
        print(
            f"{result.n} items, {result.concepts} concepts, peak {harness.peak_memory()}.",
            *result.notes,
            flush=True,
        )
    bands = result.bands.query("condition in ('within', 'shuffled')")
    markdown(
        bands[["condition", "band", "mean", "low", "high", "positive"]]
        .round(2)
        .assign(p_holm=bands["p_holm"].map("{:.0e}".format))
    )


def relations():
    routes = [((code, "mbert"), ("eng", "gpt2")) for code in ("deu", "fra", "rus", "zho")]
    for source, target in [*routes, (("eng", "gpt2"), ("eng", "SmolLM2-135M"))]:
        fitted = explorer.fit_map(source, target, "flores")
        result = explorer.relations(source, target, map=fitted)
        there = result.table[result.table["layer"] == result.layer]
        print(
            source,
            target,
            f"layer {result.layer}, best retrieval {fitted.table['retrieval'].max():.0%}",
        )
        markdown(
            there.pivot(index="facts", columns="condition", values="first")
            .map("{:.0%}".format)
            .reset_index()
        )


def atlas():
    summary = explorer.atlas_summary()
    table = summary.table
    shares = table.assign(
        cell=table["significant"].map("{:.2f}".format) + table["paper"].map(" ({:.2f})".format)
    )
    pairs = table.groupby("category")[["pairs", "paper_pairs"]].first()
    counts = (pairs["pairs"].astype(str) + pairs["paper_pairs"].map(" ({})".format)).rename("Pairs")
    order = list(table["category"].unique())
    markdown(
        shares.pivot(index="category", columns="encoder", values="cell")[table["encoder"].unique()]
        .join(counts)
        .loc[order]
        .reset_index()
    )
    columns = ["mean_percent", "chance", "floor", "ceiling", "significant", "paper"]
    weights = {column: "paper_pairs" if column == "paper" else "pairs" for column in columns}
    means = (
        table.dropna()
        .groupby("encoder", sort=False)
        .apply(
            lambda rows: rows[columns].apply(lambda c: np.average(c, weights=rows[weights[c.name]]))
        )
    )
    markdown(means.round(2).reset_index())
    markdown(summary.genus.groupby("encoder")[["within", "outside"]].mean().round(1).reset_index())
    markdown(
        summary.correlations.pivot_table("rho", "encoder", "correlate", "median")
        .round(2)
        .reset_index()
    )


def precision():
    """bfloat16 against float32, on published weights."""
    from explorer.teaching.examples import CAPITAL

    runs = {
        "log-probabilities of a GPT-2 curve": lambda: explorer.patch(**CAPITAL, controls=0).table[
            "logprob"
        ],
        "CKA in mBERT": lambda: explorer.cka(
            [("eng", "mbert"), ("fra", "mbert")], "starter", n=50
        ).table["matched"],
    }
    for name, run in runs.items():
        with explorer.using_precision("bfloat16"):
            rough = run()
        print(f"Largest error in {name}: {(rough - run()).abs().max():.2g}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.setdefault("BENCHMARK_SCRATCH", scratch)
        {"sweep": sweep, "relations": relations, "atlas": atlas, "precision": precision}[
            sys.argv[1]
        ]()
