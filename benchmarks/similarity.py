"""CKA from cold, on models of Goldfish's shape, against scripts."""

import functools
import json
import logging

import numpy as np
import torch

import explorer
from benchmarks import harness
from benchmarks.harness import CORPUS, Row, against, timed
from explorer.data import corpora
from explorer.data.languages import PAPER_LANGUAGES
from explorer.engine import vectors
from explorer.models import device, files, store
from explorer.runtime import cache
from tests import reference

SAMPLED_PAIR = ("eng_Latn", "fra_Latn")
PAIRS = 36


def _sides():
    return [(code, harness.goldfish_shaped(code)) for code in PAPER_LANGUAGES]


def _sentences(code):
    corpus = corpora.load(CORPUS, [code])
    return [corpus.columns[code][row] for row in corpus.sample(200, 0)]


def _embed(model, texts, size, head):
    pooled = []
    for start in range(0, len(texts), size):
        batch = model.tokenizer(
            texts[start : start + size],
            padding=True,
            return_tensors="pt",
            return_token_type_ids=False,
        ).to(device.current())
        hidden = (model.model if head else model.model.base_model)(
            **batch, output_hidden_states=True, use_cache=False
        ).hidden_states
        mask = batch["attention_mask"][..., None]
        pooled.append(torch.stack([(states * mask).sum(1) / mask.sum(1) for states in hidden]))
    return torch.cat(pooled, dim=1).cpu().numpy()


def _pair_script():
    """Seconds for one pair as the authors run it: both models, batches of 8, the whole model."""

    def run():
        x, y = (
            _embed(
                reference.Plain(harness.goldfish_shaped(c), device.current()),
                _sentences(c),
                8,
                True,
            )
            for c in SAMPLED_PAIR
        )
        for a, b in zip(x, y, strict=True):
            reference.biased_cka(a, b), reference.biased_cka(a, b[::-1])

    noted = harness.SCRATCH / "pair-script.json"  # both levels need it
    if not noted.exists():
        noted.write_text(json.dumps(timed(run)))
    return json.loads(noted.read_text())


def heatmap():
    sides = _sides()
    ours = timed(explorer.cka, sides, CORPUS)
    memory = harness.peak_memory()
    if harness.ON_GPU:
        yield harness.within("Nine-language heatmap, from the models' files", ours, 1)
        cache.clear()
        loaded = timed(explorer.cka, sides, CORPUS)
        yield harness.within("The same with the models loaded, and nothing cached", loaded, 1)
    store.clear()
    yield against(
        "Nine-language heatmap, 200 sentences",
        ours,
        "pairwise script (1 pair timed)",
        PAIRS * _pair_script(),
        30,
        memory,
    )


def word_level():
    import simalign

    logging.disable(logging.INFO)
    aligner, results = harness.encoder(), []
    ours = timed(
        lambda: results.append(explorer.cka(_sides(), CORPUS, level="word", aligner=aligner))
    )
    memory = harness.peak_memory()
    store.clear()
    stock = simalign.SentenceAligner(aligner, matching_methods="a", device=str(device.current()))
    sample = list(zip(*map(_sentences, SAMPLED_PAIR), strict=True))[:26]
    stock.get_word_aligns(*sample[0])
    aligning = 8 * sum(timed(stock.get_word_aligns, *pair) for pair in sample[1:])
    x, y = np.random.default_rng(0).standard_normal(
        (2, int(results[0].table["n"].mean()), 768), dtype=np.float32
    )

    def feature_space():  # twenty times quicker than the authors' n x n centring
        a, b = x - x.mean(0), y - y.mean(0)
        return np.square(a.T @ b).sum() / np.linalg.norm(a.T @ a) / np.linalg.norm(b.T @ b)

    theirs = PAIRS * (
        _pair_script() + aligning + 2 * 13 * min(timed(feature_space) for _ in range(3))
    )
    yield against(
        "Word level, 36 pairs",
        ours,
        "pairwise script with SimAlign (parts of 1 pair timed)",
        theirs,
        20,
        memory,
    )


def one_language():
    name, texts = harness.goldfish_shaped("deu_Latn"), _sentences("deu_Latn")
    found = []

    def embed(some):
        with vectors.extracted(
            [(files.locate(name), some)], vectors.Recipe("sentence", "mean")
        ) as (side,):
            found.append(side.at(side.depth, np.arange(len(some))))

    embed(texts[:2])
    with harness.counting_products() as flops:
        ours = timed(embed, texts)
    memory = harness.peak_memory()
    yield harness.share_of_limit("Embedding throughput", sum(flops), ours)
    with explorer.using_precision("bfloat16"):
        embed(texts[:2])
        rough = timed(embed, texts)
    error = np.linalg.norm(found[3] - found[1]) / np.linalg.norm(found[1] - found[1].mean(0))
    yield Row(
        f"One language in bfloat16 (error {error:.1%} of the vectors' spread)",
        harness.duration(rough),
        f"float32: {harness.duration(ours)}",
        f"{ours / rough:.1f}x",
    )
    careful = functools.partial(
        _embed, reference.Plain(name, device.current()), size=16, head=False
    )
    careful(texts[:2])
    theirs = timed(careful, sorted(texts, key=lambda text: len(careful.args[0].bare(text))))
    yield against("One language, 200 sentences", ours, "sorted batches, no head", theirs, 2, memory)
