"""The paths for Apple's GPU and for CUDA, on a pretend accelerator."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import explorer
from explorer import Edit, ExplorerError
from explorer.models import device, store
from explorer.models.network import Network
from explorer.runtime import cache, turns
from tests.pretend_device import Pretend


@pytest.fixture
def pretend(monkeypatch):
    """Switches to a pretend device, and gives a function that runs work on it."""
    failures = []

    def switch(kind):
        cache.clear()
        monkeypatch.setattr(device, "current", lambda: torch.device(kind))
        monkeypatch.setattr(device, "memory", lambda: 4 * 10**9)
        monkeypatch.setattr(device, "describe", lambda: kind)
        monkeypatch.setattr(getattr(torch, kind), "empty_cache", lambda: None)

        def run(work):
            with Pretend(kind, failures) as mode:
                result = work()
            assert mode.operations > 10
            return result

        return run

    yield switch
    assert not failures
    monkeypatch.undo()
    store.clear()


def analyses(tiny, treebank):
    source, target, bert = tiny["other"], tiny["goldfish"], tiny["bert"]
    prompts, edit = (
        (source, "A dog can", target, "A cat can", ["la", "bark"]),
        Edit(1, [0.3] * 32, neurons=[1]),
    )
    sides = [("eng", target), ("fra", tiny["bloom"])]

    def mapped():
        fitted = explorer.fit_map(("eng", source), ("eng", target), "starter", n=20, method="ridge")
        return explorer.sweep(source, "eng", target, "eng", "starter", n=5, map=fitted).table[
            "mean"
        ]

    return [
        lambda: explorer.patch(
            *prompts, controls=3, random=1, permuted=1, contrast="A cow can"
        ).table["logprob"],
        lambda: explorer.patch(
            bert,
            "A dog",
            bert,
            "A ___.",
            ["la", "bark"],
            controls=2,
            control="unrelated",
            source_language="eng",
        ).table["logprob"],
        lambda: explorer.patch_grid(*prompts, controls=1).table["effect"],
        lambda: explorer.continuation(*prompts, length=3).table["text"].map(len),
        lambda: explorer.score(tiny["neox"], "A dog", ["a"], edits=[edit]).table["logprob"],
        lambda: len(explorer.generate(tiny["bloom"], "A dog", edits=[edit], length=3)),
        lambda: explorer.activations(bert, ["A dog"]),
        lambda: explorer.hidden_states(target, "A dog").table["value"],
        mapped,
        lambda: explorer.cka_pair(sides, "starter", n=10, across_layers=True).table[
            ["matched", "high"]
        ],
        lambda: explorer.cka(
            sides, "starter", n=10, level="word", aligner=bert, untrained=True
        ).table[["matched", "high"]],
        lambda: explorer.probe(treebank, "Number", bert, k=3, layer=0).table["nmi"],
    ]


@pytest.mark.parametrize("kind", ["mps", "cuda"])
def test_every_analysis_from_several_threads_equals_the_cpus(tiny, treebank, pretend, kind):
    work = analyses(tiny, treebank)
    expected = [each() for each in work]
    run = pretend(kind)
    with ThreadPoolExecutor(3) as pool:
        for found, own in zip(pool.map(run, work), expected, strict=True):
            np.testing.assert_allclose(found, own, atol=5e-3)


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda t: t + torch.ones(2), "two devices"),
        (lambda t: t.double(), "float64"),
        (lambda t: t.numpy(), "not on the CPU"),
        (lambda t: turns.aside()(t.exp)(), "another thread"),
    ],
)
def test_the_pretend_device_is_strict(mistake, cause):
    with Pretend("mps", []), turns.turn(), pytest.raises(AssertionError, match=cause):
        mistake(torch.ones(2, device="mps"))


def test_a_full_apple_gpu_gets_smaller_batches_and_then_a_message(tiny, pretend, monkeypatch):
    texts, own = [f"{n} dogs can bark" for n in range(20)], Network.run
    expected, run = explorer.activations(tiny["goldfish"], texts), pretend("mps")

    def with_room_for(rows):
        def limited(network, batch, *rest):
            if len(batch.ids) > rows:
                raise RuntimeError("MPS backend out of memory")
            return own(network, batch, *rest)

        monkeypatch.setattr(Network, "run", limited)
        return run(lambda: explorer.activations(tiny["goldfish"], texts[: 20 - (not rows)]))

    np.testing.assert_allclose(with_room_for(40), expected, atol=1e-4)
    with pytest.raises(ExplorerError, match=r"out of memory\. Choose a smaller model"):
        with_room_for(0)
