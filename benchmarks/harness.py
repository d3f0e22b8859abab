"""Timing, and the models and text that the benchmarks run on."""

import csv
import itertools
import os
import resource
import shutil
import statistics
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import transformers

from explorer.data import corpora, pairs
from explorer.models import device, files, kernels
from explorer.runtime import settings
from tests import tiny_models

SCRATCH = Path(os.environ["BENCHMARK_SCRATCH"])
OFFLINE = bool(os.environ.get("BENCHMARK_OFFLINE"))
CORPUS = "starter" if OFFLINE else "flores"
ON_GPU = device.current().type == "cuda"

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


@dataclass
class Row:
    job: str
    ours: str
    peer: str = ""
    ratio: str = ""
    goal: str = ""
    met: bool | None = None

    def __post_init__(self):
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        self.memory = f"{peak * (1 if sys.platform == 'darwin' else 1024) / 1e9:.1f} GB"
        if ON_GPU:
            self.memory += f", and {torch.cuda.max_memory_allocated() / 1e9:.1f} GB on the GPU"

    def __str__(self):
        outcome = {None: "", True: ": met", False: ": **missed**"}[self.met]
        return (
            f"| {self.job} | {self.peer} | {self.ours} | {self.ratio} | {self.goal}{outcome} | "
            f"{self.memory} |"
        )


def duration(seconds):
    return (
        f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:,.{int(seconds < 100)}f} s"
    )


def against(job, ours, peer, theirs, goal, memory=None):
    """`ours` and `theirs` are seconds. `memory` is our peak, where a peer has since raised it."""
    row = Row(job, duration(ours), f"{peer}: {duration(theirs)}", f"{theirs / ours:.1f}x")
    if goal:
        row.goal, row.met = f"{goal}x", theirs / ours >= goal
    row.memory = memory or row.memory
    return row


def within(job, ours, goal):
    if goal is None:
        return Row(job, duration(ours))
    return Row(job, duration(ours), goal=duration(goal), met=ours <= goal)


def peak_memory():
    return Row("", "").memory


def timed(work, *arguments, **options):
    start = time.perf_counter()
    work(*arguments, **options)
    if ON_GPU:
        torch.cuda.synchronize()
    return time.perf_counter() - start


def median_time(work, inputs):
    """The first input only warms up."""
    return statistics.median([timed(work, given) for given in inputs][1:])


def best_product_rate():
    """FLOP/s of the faster of torch's and oneDNN's float32 products, at their best size."""
    rates = []
    for rows, inner, outer in [(512, 768, 3072), (2048, 768, 3072), (2048, 2048, 2048)] + [
        (8192,) * 3
    ] * ON_GPU:
        x, weight = (torch.randn(n, inner, device=device.current()) for n in (rows, outer))
        packed = kernels.FastLinear(weight, None, torch.float32)
        for product in (packed, lambda x, weight=weight: x @ weight.T):
            rates.append(2 * rows * inner * outer / min(timed(product, x) for _ in range(6)))
    return max(rates)


@contextmanager
def counting_products():
    """Yields a list whose sum is the FLOPs of the models' linear layers."""
    counts, forward = [], kernels.FastLinear.forward
    kernels.FastLinear.forward = lambda self, rows: (
        counts.append(2 * rows.numel() * self.weight.shape[0]),
        forward(self, rows),
    )[1]
    try:
        yield counts
    finally:
        kernels.FastLinear.forward = forward


def share_of_limit(job, flops, seconds):
    best = best_product_rate()
    share = flops / seconds / best
    return Row(
        job,
        f"{flops / seconds / 1e9:,.0f} GFLOP/s",
        f"best float32 product: {best / 1e9:,.0f} GFLOP/s",
        f"{share:.0%}",
        "80%",
        share >= 0.8,
    )


def goldfish_shaped(language, copy=0, small=False):
    """Random weights in Goldfish's shape and format, with a tokenizer for the language."""
    folder = SCRATCH / f"{language}-{copy}-{small}"
    if not folder.exists():
        shape = tiny_models.GOLDFISH_SHAPE | (
            {"hidden_size": 512, "num_attention_heads": 8, "num_hidden_layers": 4} if small else {}
        )
        names = [CORPUS] if OFFLINE else ["flores", "flores-devtest"]
        text = [line for name in names for line in corpora.load(name, [language]).columns[language]]
        first = next((path.parent for path in SCRATCH.glob(f"*-{small}/pytorch_model.bin")), None)
        tiny_models.write_goldfish(
            folder, tiny_models.unigram_tokenizer(text, 16_000), 0, first, **shape
        )
    return str(folder)


def linked_copy(folder, number):
    """Another model, as far as the store can tell, that takes no room on the disk."""
    copy = Path(f"{folder}-copy-{number}")
    return copy if copy.exists() else shutil.copytree(folder, copy, copy_function=os.link)


def causal_model():
    return goldfish_shaped("eng_Latn", 1) if OFFLINE else str(files.locate("gpt2").folder)


def encoder():
    if not OFFLINE:
        return str(files.locate("mbert").folder)
    if not (SCRATCH / "encoder").exists():
        tokenizer = tiny_models.roberta_tokenizer(tiny_models.unigram_tokenizer())
        tiny_models.write(SCRATCH / "encoder", "xlm-roberta", tokenizer, **tiny_models.XLMR_SHAPE)
    return str(SCRATCH / "encoder")


def new_prompts(words=9):
    sentences = corpora.load(CORPUS, ["eng_Latn"]).columns["eng_Latn"]
    return [
        " ".join(sentence.split()[:words])
        for sentence in sentences
        if len(sentence.split()) > words
    ]


def xcslb_pairs():
    """English minimal pairs from XCSLB: a true property, and a concept that lacks it."""
    folder = settings.data_folder() / "xcomps" / "xcslb"

    def rows(name):
        return list(csv.DictReader((folder / name).read_text(encoding="utf-8").splitlines()))

    subjects = {row["concept"]: row["article"].capitalize() for row in rows("concept_senses.csv")}
    true = {
        (row["concept"], row["feature"]): None
        for row in rows("xcslb_compressed.csv")
        if row["concept"] in subjects
    }
    random, concepts, found = np.random.default_rng(0), list(subjects), {}
    for number, (concept, feature) in enumerate(true):
        other = concepts[random.integers(len(concepts))]
        if (other, feature) not in true:
            found[number] = [f"{subjects[c]} {feature}." for c in (concept, other)]
    return _pairs_file(found)


def recombined_pairs():
    """Each of the starter pairs' concepts with each of their endings: nonsense, to be timed."""
    marked = [
        pairs.mark(*both) for both in pairs.load("starter", "eng_Latn", "eng_Latn").target.values()
    ]
    usable = [pair for pair in marked if isinstance(pair, pairs.Pair)]
    rows = dict.fromkeys(
        tuple(
            own.text[: own.span[1]] + other.acceptable.text[other.acceptable.span[1] :]
            for own in (pair.acceptable, pair.unacceptable)
        )
        for pair, other in itertools.product(usable, usable)
    )
    return _pairs_file(dict(enumerate(rows)))


def _pairs_file(rows):
    path = SCRATCH / "pairs.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file)
        table.writerow(["id", "language", "acceptable", "unacceptable"])
        table.writerows([number, "eng", *row] for number, row in rows.items())
    return path
