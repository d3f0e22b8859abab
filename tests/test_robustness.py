"""The cache, long jobs, and many users at once."""

import errno
import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import diskcache
import numpy as np
import pytest

import explorer
from explorer.analyses.sweep import deltas as sweep_engine
from explorer.models import store
from explorer.models.rows import Rows
from explorer.runtime import cache, jobs, progress, settings, turns
from tests.conftest import refuse_models


def sweep(tiny, n=100):
    return explorer.sweep(tiny["other"], "fra", tiny["goldfish"], "deu", "starter", n=n)


def count_steps(monkeypatch, pause=0.0):
    started, step = [], sweep_engine._step
    monkeypatch.setattr(
        sweep_engine, "_step", lambda *a: (started.append(1), time.sleep(pause), step(*a))[-1]
    )
    return started


def test_thirty_patches_at_once_equal_their_solo_results(tiny):
    def patch(number):
        prompt = f"Ich habe {number} Hunde und " + "eine Katze " * (number % 4)
        return explorer.patch(
            tiny["goldfish"],
            prompt,
            tiny["goldfish"],
            f"{number} chats",
            ["a", "les"],
            source_language="deu",
            controls=5,
        ).table["logprob"]

    with ThreadPoolExecutor(30) as pool:
        together = list(pool.map(patch, range(30)))
    cache.clear()
    for number, found in enumerate(together):
        np.testing.assert_allclose(found, patch(number), atol=1e-4)


def test_a_patch_does_not_wait_while_another_users_model_loads(tiny, monkeypatch):
    loading, done, get = threading.Event(), threading.Event(), store.get

    def slow_for_bert(model, **options):
        if model.name == tiny["bert"]:
            loading.set()
            assert done.wait(20)
        return get(model, **options)

    def patch(source):
        return explorer.patch(tiny[source], "un chat", tiny["goldfish"], "un", ["a", "les"])

    monkeypatch.setattr(store, "get", slow_for_bert)
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(patch, "bert")
        assert loading.wait(20) and patch("goldfish").p
        done.set()
        assert slow.result().p


def test_identical_work_runs_once_and_is_then_cached(tiny, monkeypatch):
    started = count_steps(monkeypatch)
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda _: sweep(tiny, 40), range(8)))
    assert len(started) == 2
    refuse_models(monkeypatch)
    assert all(result.table.equals(sweep(tiny, 40).table) for result in results)


class Queue(progress.Listener):
    """Threads that each want one turn."""

    def __init__(self):
        self.served, self.told, self.threads = [], [], []

    def queued(self, ahead):
        if threading.current_thread() not in dict(self.told):
            self.told.append((threading.current_thread(), ahead))

    def add(self, name, urgency, work=lambda: None):
        def take():
            with progress.listening(self), turns.no_more_urgent_than(urgency), turns.turn():
                work()
                self.served.append(name)

        self.threads.append(threading.Thread(target=take))
        self.threads[-1].start()
        while len(self.told) < len(self.threads):
            time.sleep(0.001)

    def order(self):
        for thread in self.threads:
            thread.join()
        return "".join(self.served)


@pytest.fixture
def queue(monkeypatch):
    monkeypatch.setattr(turns, "_SECONDS_BETWEEN_REPORTS", 0.01)
    return Queue()


def test_turns_go_by_urgency_and_then_by_arrival_and_those_who_wait_are_told(queue):
    with turns.turn():
        for name, urgency in zip("abcde", map(turns.Urgency, (2, 1, 0, 1, 0)), strict=True):
            queue.add(name, urgency)
    assert queue.order() == "cebda"
    assert [ahead for _, ahead in queue.told] == [1, 1, 1, 3, 2]


@pytest.mark.parametrize(
    ("share", "order"), [(60, "curve mine equal job "), (0, "curve equal mine job ")]
)
def test_within_a_turn_only_urgent_work_gets_in_until_a_share_is_used(
    queue, monkeypatch, share, order
):
    monkeypatch.setattr(turns, "_SECONDS_PER_PLACE", share)
    with turns.no_more_urgent_than(turns.Urgency.CONTROLS), turns.turn():
        for name, urgency in zip(("curve ", "equal ", "job "), turns.Urgency, strict=True):
            queue.add(name, urgency)
        turns.give_way()
        queue.served.append("mine ")
    assert queue.order() == order


def test_waiting_for_a_lock_frees_the_device_for_whoever_holds_it(queue):
    has_lock = threading.Event()

    def holder():
        with cache.only_thread_on("shared"):
            has_lock.set()
            with turns.turn():
                queue.served.append("holder ")

    with turns.turn():
        threading.Thread(target=holder).start()
        assert has_lock.wait(20)
        with cache.only_thread_on("shared"):
            queue.served.append("waiter" * turns.is_mine())
    assert queue.order() == "holder waiter"


def test_a_curve_gets_in_between_a_long_jobs_blocks_and_neither_is_changed(tiny, queue):
    network = store.get(tiny["goldfish"]).network
    rows, results = Rows.of([[5, 6, 7]], True, network.device), []

    def visit(site, layer, states):
        if site == "residual":
            queue.served.append(str(layer))
            if layer == 1:
                queue.add("curve", turns.Urgency.CURVE, lambda: results.append(plain_pass()))
                queue.add("job", turns.Urgency.LONG_JOB)
        return states

    def plain_pass():
        return network.run(rows, lambda site, layer, states: states)

    with turns.no_more_urgent_than(turns.Urgency.LONG_JOB), turns.turn():
        paused = network.run(rows, visit)
    assert queue.order() == "01curve234job"
    assert paused.equal(plain_pass()) and results[0].equal(paused)


def test_work_that_nobody_wants_leaves_the_queue_unserved(queue, monkeypatch):
    monkeypatch.setattr(jobs, "_GRACE_SECONDS", 0)

    def work():
        with turns.turn():
            queue.served.append("unwanted")

    with turns.turn():
        job = jobs.start("unwanted", work)
        while "1 ahead" not in job.detail:
            time.sleep(0.001)
        job.leave()
        while not job.done:
            time.sleep(0.001)
        queue.add("next", turns.Urgency.LONG_JOB)
    assert job.cancelled and queue.order() == "next"


def test_a_job_previews_is_cancelled_and_resumes(tiny, monkeypatch):
    monkeypatch.setattr(jobs, "_GRACE_SECONDS", 0)
    started = count_steps(monkeypatch, pause=0.2)
    job = jobs.start("cancelled", lambda: sweep(tiny))
    while len(started) < 3:
        job.wait(0.01)
    assert job.fraction == 0.4 and job.seconds_left() is not None and job.preview().n == 40
    assert jobs.start("cancelled", pytest.fail) is job
    job.leave()
    while not job.done:
        time.sleep(0.01)
    assert job.cancelled and job.result is None
    again = jobs.start("cancelled", lambda: sweep(tiny))
    assert again.wait(60) and again.result.n == 100 and len(started) <= 6


def test_a_job_goes_on_while_somebody_else_waits_for_it():
    def work():
        for _ in progress.track(range(150), "waiting"):
            time.sleep(0.01)
        return "finished"

    job = jobs.start("shared", work)
    job.leave()
    assert job.wait(60) and job.result == "finished"


def test_a_failing_job_gives_a_message_and_no_traceback():
    job = jobs.start("failing", lambda: 1 / 0)
    assert job.wait(60) and "failed unexpectedly (ZeroDivisionError)" in str(job.error)


def test_a_killed_process_resumes_with_the_same_result(tiny, monkeypatch):
    # The first two writes say what the models can read. It dies inside the third step's,
    # with the file written and the index not.
    code = f"""
import os, signal, diskcache, explorer
insert, writes = diskcache.Cache._row_insert, []
def dying(*arguments):
    insert(*arguments); writes.append(1)
    if len(writes) == 5: os.kill(os.getpid(), signal.SIGKILL)
diskcache.Cache._row_insert = dying
explorer.sweep({tiny["other"]!r}, "fra", {tiny["goldfish"]!r}, "deu", "starter", n=100)
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == -9
    started = count_steps(monkeypatch)
    resumed = sweep(tiny)
    assert len(started) == 3
    cache.clear()
    np.testing.assert_allclose(resumed.deltas["delta"], sweep(tiny).deltas["delta"], atol=1e-4)


def test_two_processes_share_one_cache():
    code = """
from explorer.runtime import cache
for number in list(range(60)) * 3:
    value = str(number).encode() * 30000
    assert cache.remember(cache.key(number), lambda: value) == value
"""
    processes = [subprocess.Popen([sys.executable, "-c", code]) for _ in range(2)]
    assert [process.wait() for process in processes] == [0, 0]
    assert cache.read(cache.key(59)) == b"59" * 30000


@pytest.mark.parametrize(
    "damage", ["flipped bit", "cut file", "deleted file", "index", "deleted folder"]
)
def test_a_damaged_cache_is_recomputed_and_then_works(damage):
    key, value = cache.key("entry"), bytes(range(256)) * 400
    cache.write(key, value)
    folder = settings.cache_folder() / "computed"
    (file,) = folder.rglob("*.val")
    if damage == "index":
        cache._store().close()
        (folder / "cache.db").write_bytes(b"not a database" * 100)
    elif damage.startswith("deleted"):
        file.unlink() if damage.endswith("file") else cache.clear()
    else:
        content = file.read_bytes()
        file.write_bytes(content[:500] if damage == "cut file" else content[:-1] + b"\0")
    assert cache.read(key) is None
    assert cache.remember(key, lambda: value) == value == cache.read(key)


def test_a_pickle_in_the_cache_is_never_opened(tmp_path):
    class Planted:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    diskcache.Cache(str(settings.cache_folder() / "computed")).set(cache.key("entry"), Planted())
    assert cache.remember(cache.key("entry"), lambda: b"right") == b"right"
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "failure",
    [
        OSError(errno.ENOSPC, "No space left on device"),
        sqlite3.OperationalError("attempt to write a readonly database"),
        "no folder",
    ],
    ids=str,
)
def test_a_cache_that_cannot_be_written_costs_only_time(tiny, tmp_path, monkeypatch, failure):
    expected = sweep(tiny, 10).table
    cache.clear()

    def fail(*_):
        raise failure

    if failure == "no folder":
        (tmp_path / "file").touch()
        monkeypatch.setenv("EXPLORER_CACHE", str(tmp_path / "file" / "cache"))
    else:
        monkeypatch.setattr(diskcache.Cache, "set", fail)
    assert sweep(tiny, 10).table.equals(expected)
