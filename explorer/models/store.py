"""The one model store: each model is loaded once, and the least recently used make room."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import torch

from explorer.errors import ExplorerError, first_line
from explorer.models import device, loading
from explorer.models.files import ModelFiles, locate
from explorer.models.loading import Model
from explorer.runtime import cache, progress, settings, turns
from explorer.runtime.limits import readable_size

T = TypeVar("T")
R = TypeVar("R")


@dataclass
class _Held:
    model: Model
    size: int
    in_passing: bool


_guard = threading.Lock()
_held: OrderedDict[tuple[object, ...], _Held] = OrderedDict()


def get(
    model: str | ModelFiles,
    untrained_seed: int | None = None,
    *,
    in_passing: bool = False,
    beside: Model | None = None,
) -> Model:
    """A model loaded `in_passing` is evicted first; on a CPU, as soon as another such is loaded.

    So a run over many languages evicts nobody else's model, and reuses one model's memory.
    """
    files = model.here() if isinstance(model, ModelFiles) else locate(model)
    key = (files.name, files.revision, untrained_seed, device.current(), device.dtype())
    if found := _touch(key, in_passing):
        return found
    loads = cache.only_thread_on("model store")
    with turns.aside(), progress.stage(f"Loading {files.label}", 1), loads:
        if found := _touch(key, in_passing):
            return found
        held_in, size = room_for(files)
        _shrink_to(budget() - size, in_passing and device.current().type != "cuda", beside)
        loaded = _evicting_if_needed(lambda: loading.load(files, held_in, untrained_seed))
        with _guard:
            _held[key] = _Held(loaded, size, in_passing)
        return loaded


def get_pair(source: ModelFiles, target: ModelFiles) -> tuple[Model, Model]:
    """Neither evicts the other: both are in use, so that would free nothing and cost a load."""
    first = get(source)
    return first, get(target, beside=first)


def room_for(files: ModelFiles) -> tuple[torch.dtype, int]:
    """How a model's weights are held, and their bytes: in float32 if that fits, else as saved."""
    sizes = loading.sizes_in_memory(files)
    for dtype, size in sizes.items():
        if size <= budget():
            return dtype, size
    raise ExplorerError(
        f"{files.label} needs {readable_size(min(sizes.values()))} of memory, and models may use "
        f"{readable_size(budget())}. Choose a smaller one, or raise EXPLORER_MODEL_GB."
    )


def remarks(models: Sequence[ModelFiles]) -> list[str]:
    return [
        f"{files.label} does not fit in float32, so its weights are held in "
        f"{files.saved_precision}, as they were saved."
        for files in models
        if files.saved_precision != "float32"
        and loading.sizes_in_memory(files)[torch.float32] > budget()
    ]


def budget() -> int:
    return settings.model_budget() or device.memory() // 2


def in_use() -> list[str]:
    with _guard:
        return [held.model.label for held in _held.values()]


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
            except device.memory_errors():
                limit = cost // 2
                continue
        device.bound_slack()
        yield result
        start = end


def _evicting_if_needed(work: Callable[[], R]) -> R:
    for _ in range(2):
        try:
            return work()
        except device.memory_errors() as error:
            said = first_line(error)
        clear()  # outside the handler, whose traceback holds the failed attempt's tensors
    raise device.out_of_memory(said)


def _touch(key: tuple[object, ...], in_passing: bool) -> Model | None:
    with _guard:
        if key not in _held:
            return None
        _held.move_to_end(key)
        _held[key].in_passing &= in_passing
        return _held[key].model


def _shrink_to(room: int, drop_passing: bool = False, spared: Model | None = None) -> None:
    evicted = False
    with _guard:
        for key in sorted(_held, key=lambda key: not _held[key].in_passing):
            if _held[key].model is spared:
                continue
            if drop_passing and _held[key].in_passing:
                del _held[key]  # the next model reuses this memory, so it is not released
            elif sum(held.size for held in _held.values()) > room:
                del _held[key]
                evicted = True
    if evicted:
        device.release_memory()
