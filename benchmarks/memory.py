"""Peak memory at the largest sizes."""

import os

import pandas as pd

import explorer
from benchmarks import harness
from explorer.data import corpora
from explorer.data.languages import PAPER_LANGUAGES

GOAL_GB = 6


def _peak(job):
    peak = harness.peak_memory()
    return harness.Row(job, peak, goal=f"{GOAL_GB} GB", met=float(peak.split()[0]) < GOAL_GB)


def _all_of_flores():
    """One language on both sides: it is embedded once, and all that follows is as for two."""
    path, codes = harness.SCRATCH / "flores.csv", PAPER_LANGUAGES[:2]
    splits = (corpora.load(name, codes).columns for name in ("flores", "flores-devtest"))
    pd.concat(map(pd.DataFrame, splits)).to_csv(path)
    return [(codes[0], harness.goldfish_shaped(codes[0]))] * 2, path


def many_models():
    """Half of 12 x 768 and half of 4 x 512, as nine languages in Goldfish's four sizes are."""
    os.environ["EXPLORER_MODEL_GB"] = "4"
    for copy in range(18):
        for small in (False, True):
            name = harness.linked_copy(harness.goldfish_shaped("eng_Latn", small=small), copy)
            explorer.patch(
                name, "a b", name, "c d", ["e", "o a"], source_language="eng", controls=1
            )
    yield _peak("Visiting 36 models with a 4 GB budget")


def many_sentences():
    explorer.cka(*_all_of_flores(), n=2000)
    yield _peak("CKA of 2,000 sentences (English on both sides)")


def many_words():
    pairs = explorer.cka(*_all_of_flores(), n=2009, level="word").table["n"].max()
    yield _peak(f"CKA of {pairs:,} word pairs, with tests (English on both sides)")


def many_languages():
    """The statistics and the figure of 350 sides. Their vectors are nine languages' over again."""
    sides = [(code, harness.goldfish_shaped(code, small=True)) for code in PAPER_LANGUAGES] * 39
    explorer.cka(sides[:350], "starter").save(harness.SCRATCH / "350.png", measures=["matched"])
    yield _peak("350 x 350 heatmap at Goldfish 5 MB's shape, drawn as PNG")
