"""CUDA against the CPU, offline, on random weights of the real shapes: pytest -m gpu."""

import numpy as np
import pytest
import torch

import explorer
from explorer.runtime import cache
from tests import tiny_models

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device"),
]


@pytest.fixture(scope="module")
def shaped(tmp_path_factory):
    return tiny_models.write_real_shapes(tmp_path_factory.mktemp("shapes"))


@pytest.fixture
def on_both(monkeypatch):
    def run(analysis):
        results = []
        for device in ("cpu", "cuda"):
            monkeypatch.setenv("EXPLORER_DEVICE", device)
            cache.clear()
            results.append(analysis())
        return results

    return run


@pytest.mark.parametrize(
    ("target", "prompt"), [("goldfish", "comme un"), ("xlmr", "comme un ___ ici")]
)
def test_patching(shaped, on_both, target, prompt):
    cpu, cuda = on_both(
        lambda: explorer.patch(
            shaped["other"],
            "wie ein",
            shaped[target],
            prompt,
            ["livre", "bon film"],
            source_language="deu",
        )
    )
    np.testing.assert_allclose(cuda.table["logprob"], cpu.table["logprob"], atol=1e-3)


def test_a_mapped_sweep(shaped, on_both):
    def run():
        fitted = explorer.fit_map(
            ("eng", shaped["other"]), ("eng", shaped["goldfish"]), "starter", method="ridge"
        )
        return explorer.sweep(
            shaped["other"], "eng", shaped["goldfish"], "eng", "starter", n=20, map=fitted
        )

    cpu, cuda = on_both(run)
    np.testing.assert_allclose(cuda.deltas["delta"], cpu.deltas["delta"], atol=2e-3)


@pytest.mark.parametrize("level", ["sentence", "word"])
def test_cka(shaped, on_both, level):
    cpu, cuda = on_both(
        lambda: explorer.cka(
            [("fra", shaped["goldfish"]), ("fra", shaped["xlmr"])], "starter", n=60, level=level
        )
    )
    columns = ["matched", "shuffled", "length_matched", "low", "high"]
    np.testing.assert_allclose(cuda.table[columns], cpu.table[columns], atol=1e-3)


def test_probes(shaped, on_both, treebank):
    cpu, cuda = on_both(lambda: explorer.probe(treebank, "Number", shaped["xlmr"], k=20))
    assert len(set(cpu.neurons) & set(cuda.neurons)) >= 15
    assert cuda.nmi == pytest.approx(cpu.nmi, abs=0.03)
