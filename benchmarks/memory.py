"""Peak memory at the largest sizes."""

import os

import pandas as pd

import explorer
from benchmarks import harness
from benchmarks.harness import Row, timed
from explorer.data import corpora
from explorer.data.languages import PAPER_LANGUAGES

PAIR = ["eng_Latn", "spa_Latn"]


def _under(job, seconds, gigabytes=6):
    row = Row(job, harness.duration(seconds), goal=f"{gigabytes} GB")
    row.met = float(row.memory.split()[0]) < gigabytes
    return row


def _all_of_flores():
    """One language on both sides: it is embedded once, and all that follows is as for two."""
    path = harness.SCRATCH / "flores.csv"
    splits = (corpora.load(name, PAIR).columns for name in ("flores", "flores-devtest"))
    pd.concat(map(pd.DataFrame, splits)).to_csv(path)
    return [(PAIR[0], harness.goldfish_shaped(PAIR[0]))] * 2, path


def many_models():
    """Nine languages in four sizes: two of 12 x 768 and two of 4 x 512, as in Goldfish."""
    os.environ["EXPLORER_MODEL_GB"] = "4"
    names = [
        harness.goldfish_shaped(c, copy, small)
        for c in PAPER_LANGUAGES
        for copy in (0, 2)
        for small in (False, True)
    ]
    seconds = sum(
        timed(explorer.patch, n, "a b", n, "c d", ["e", "o a"], source_language="eng", controls=3)
        for n in names
    )
    yield _under("Visiting 36 models with a 4 GB budget", seconds)


def many_sentences():
    yield _under(
        "CKA of 2,000 sentences (English on both sides)",
        timed(explorer.cka, *_all_of_flores(), n=2000),
    )


def many_words():
    results = []
    seconds = timed(lambda: results.append(explorer.cka(*_all_of_flores(), n=2009, level="word")))
    yield _under(
        f"CKA of {results[0].table['n'].max():,} word pairs with tests (English on both sides)",
        seconds,
    )


def many_languages():
    """The statistics and the figure of 350 sides. Their vectors are nine languages' over again."""
    sides = [(code, harness.goldfish_shaped(code, small=True)) for code in PAPER_LANGUAGES] * 39

    def run():
        explorer.cka(sides[:350], "starter").save(harness.SCRATCH / "350.png", measures=["matched"])

    yield _under("350 x 350 heatmap at Goldfish 5 MB's shape, drawn as PNG", timed(run))
