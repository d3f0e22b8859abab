"""The one model store: each model is loaded once, and the least recently used make room."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import torch

from explorer import cache, progress, settings
from explorer.downloads import readable_size
from explorer.errors import ExplorerError
from explorer.models import device, loading
from explorer.models.files import ModelFiles, locate
from explorer.models.loading import Model

T = TypeVar("T")
R = TypeVar("R")

_guard = threading.Lock()
_held: OrderedDict[tuple[object, ...], tuple[Model, int]] = OrderedDict()


def get(model: str | ModelFiles, untrained_seed: int | None = None) -> Model:
    files = model.here() if isinstance(model, ModelFiles) else locate(model)
    key = (files.name, files.revision, untrained_seed, device.current(), device.dtype())
    if found := _touch(key):
        return found
    with progress.stage(f"Loading {files.label}", 1), cache.only_thread_on("model store"):
        if found := _touch(key):
            return found
        size = loading.size_in_memory(files)
        if size > budget():
            raise ExplorerError(
                f"{files.label} needs {readable_size(size)} of memory, and models may use "
                f"{readable_size(budget())}. Choose a smaller one, or raise EXPLORER_MODEL_GB."
            )
        _shrink_to(budget() - size)
        loaded = _evicting_if_needed(lambda: loading.load(files, untrained_seed))
        with _guard:
            _held[key] = loaded, size
        return loaded


def budget() -> int:
    return settings.model_budget() or device.memory() // 2


def in_use() -> list[str]:
    with _guard:
        return [model.label for model, _ in _held.values()]


def clear() -> None:
    _shrink_to(0)


def in_batches(
    work: Callable[[Sequence[T]], R], items: Sequence[T], costs: Sequence[int], limit: int
) -> Iterator[R]:
    """`work` on runs of items that cost at most `limit` together, and less when memory runs out."""
    start = 0
    while start < len(items):
        end, cost = start + 1, costs[start]
        while end < len(items) and cost + costs[end] <= limit:
            end, cost = end + 1, cost + costs[end]
        batch = items[start:end]
        if len(batch) == 1:
            result = _evicting_if_needed(lambda: work(batch))  # noqa: B023
        else:
            try:
                result = work(batch)
            except torch.OutOfMemoryError:
                limit = cost // 2
                continue
        yield result
        start = end


def _evicting_if_needed(work: Callable[[], R]) -> R:
    for _ in range(2):
        try:
            return work()
        except torch.OutOfMemoryError:
            pass  # leave the handler first: its traceback holds the failed attempt's tensors
        clear()
    raise ExplorerError(
        "The device is out of memory, even for the smallest batch. Choose a smaller model, or "
        "set EXPLORER_DEVICE=cpu."
    )


def _touch(key: tuple[object, ...]) -> Model | None:
    with _guard:
        if key not in _held:
            return None
        _held.move_to_end(key)
        return _held[key][0]


def _shrink_to(room: int) -> None:
    with _guard:
        before = len(_held)
        while sum(size for _, size in _held.values()) > room:
            _held.popitem(last=False)
        if len(_held) == before:
            return
    device.release_memory()
