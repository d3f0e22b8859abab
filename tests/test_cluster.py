"""A real Dask cluster of two worker processes, whose caches are not the client's."""

import os
import signal

import numpy as np
import pytest

import explorer
from explorer.runtime import cache, progress, steps
from tests.conftest import refuse_models
from tests.made_up import treebank_text

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def workers(tmp_path_factory):
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, memory_limit=0
    ) as cluster:
        root = str(tmp_path_factory.mktemp("workers"))

        class OwnDisk(distributed.WorkerPlugin):
            def setup(self, worker):
                os.environ.update(EXPLORER_CACHE=f"{root}/{os.getpid()}", EXPLORER_DEVICE="cpu")

        with distributed.Client(cluster, set_as_default=False) as client:
            client.register_plugin(OwnDisk())
            yield client


def check(workers, monkeypatch, run, columns):
    local = run().table[columns]
    cache.clear()
    refuse_models(monkeypatch)
    with explorer.cluster(workers.scheduler.address):
        np.testing.assert_allclose(run().table[columns], local, atol=1e-4)


@pytest.mark.parametrize("level", ["sentence", "word"])
def test_cka_equals_a_local_run(workers, tiny, monkeypatch, level):
    sides = [(code, tiny["goldfish"]) for code in ("eng", "fra", "zho")]
    check(
        workers,
        monkeypatch,
        lambda: explorer.cka(sides, "starter", n=120, level=level, aligner=tiny["bert"]),
        ["matched", "shuffled"],
    )


def test_probes_equal_a_local_run(workers, tiny, monkeypatch, treebank, tmp_path):
    (tmp_path / "other.conllu").write_text(treebank_text(seed=1))
    sources = [treebank, tmp_path / "other.conllu"]
    check(
        workers,
        monkeypatch,
        lambda: explorer.overlap(tiny["bert"], "Number", languages=[], treebanks=sources, k=8),
        ["shared", "p"],
    )


def test_a_sweep_equals_a_local_run_when_a_worker_is_killed(workers, tiny, monkeypatch):
    from explorer.analyses.sweep import deltas

    monkeypatch.setattr(deltas, "_ITEMS_PER_STEP", 4)
    victims = list(workers.run(os.getpid).values())[:1]

    class Killer(progress.Listener):
        def advanced(self, label, done, total, depth):
            if done == 2 and depth == 0 and victims and steps._client.get():
                os.kill(victims.pop(), signal.SIGKILL)

    with progress.listening(Killer()):
        check(
            workers,
            monkeypatch,
            lambda: explorer.sweep(tiny["other"], "fra", tiny["goldfish"], "deu", "starter"),
            ["mean", "std"],
        )
    assert not victims
