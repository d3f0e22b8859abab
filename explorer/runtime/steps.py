"""Long work as cached steps, here or on a Dask cluster.

Each finished step is in the cache, so a run that was cancelled or killed resumes where it stopped.
A step carries its own data, so workers need no shared disk.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from explorer.errors import ExplorerError
from explorer.fields import checked
from explorer.runtime import cache, fingerprint, progress, settings, turns

_client: ContextVar[Any] = ContextVar("dask_client", default=None)


@dataclass(frozen=True)
class Step:
    key: str
    work: Callable[[], cache.Arrays]  # picklable: a functools.partial of a module's function


@checked
@contextmanager
def cluster(scheduler: str) -> Iterator[None]:
    """Inside this block, sweeps, CKA and probes run on the Dask cluster at this address."""
    try:
        from distributed import Client
    except ImportError:
        raise ExplorerError(
            "Running on a cluster needs Dask. In the checkout: pip install '.[cluster]'"
        ) from None
    try:
        client = Client(scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ExplorerError(f"No Dask scheduler answers at {scheduler}.") from error
    token = _client.set(client)
    try:
        with client:
            yield
    finally:
        _client.reset(token)


def on_cluster() -> bool:
    return _client.get() is not None


def run(steps: Sequence[Step], label: str) -> Iterator[cache.Arrays]:
    """The steps' results, in order."""
    client = _client.get()
    results = _on_cluster(client, steps) if client else map(_here, steps)
    with progress.stage(label, len(steps)) as advance:
        for result in results:
            yield result
            advance(1)


def _here(step: Step) -> cache.Arrays:
    with turns.no_more_urgent_than(turns.Urgency.LONG_JOB):
        return cache.remember_arrays(step.key, step.work)


def _on_worker(step: Step, precision: Any, code: str) -> bytes:
    if code != fingerprint.CODE:
        raise ExplorerError("A worker runs other code than this machine. Update and restart it.")
    with settings.using_precision(precision):
        # The step's key holds the client's libraries, and the worker's may differ.
        return cache.remember(cache.key(step.key), lambda: cache.pack(step.work()))


def _on_cluster(client: Any, steps: Sequence[Step]) -> Iterator[cache.Arrays]:
    pending: deque[tuple[Step, Any]] = deque()

    def oldest() -> cache.Arrays:
        step, future = pending.popleft()
        if future is None:
            return _here(step)
        with turns.aside():
            value = future.result()
        cache.write(step.key, value)
        return cache.unpack(value)

    for step in steps:
        order = (_on_worker, step, settings.precision(), fingerprint.CODE)
        job = None if cache.holds(step.key) else client.submit(*order, key=step.key)
        pending.append((step, job))
        # Four steps for each worker keep it busy. More would pile up results in its memory.
        while len(pending) > 4 * max(1, len(client.nthreads())):
            yield oldest()
    while pending:
        yield oldest()
