"""The disk cache. It holds checksummed bytes, never pickles, and its failure costs only time."""

import hashlib
import json
import logging
import shutil
import sqlite3
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TypeVar

import diskcache
import numpy as np
import safetensors.numpy
import xxhash

from explorer.runtime import fingerprint, settings, turns

T = TypeVar("T")
Arrays = dict[str, np.ndarray]

_log = logging.getLogger(__name__)
_FAILURES = (OSError, sqlite3.Error, diskcache.Timeout, ValueError, TypeError)
_CHECKSUM_BYTES = 8
_guard = threading.Lock()
_open: dict[Path, diskcache.Cache] = {}
_in_progress: "weakref.WeakValueDictionary[str, Any]" = weakref.WeakValueDictionary()


class _BytesOnly(diskcache.Disk):
    """Whoever can write to a cache that unpickles can run code (CVE-2025-69872)."""

    def fetch(self, mode: int, filename: str, value: object, read: bool) -> object:
        if mode not in (diskcache.core.MODE_RAW, diskcache.core.MODE_BINARY):
            raise ValueError("the cache holds an entry that is not plain bytes")
        return super().fetch(mode, filename, value, read)


def digest(*parts: object) -> str:
    """A stable name for JSON-like values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def digest_arrays(arrays: Arrays) -> str:
    return digest(
        {n: xxhash.xxh3_128_hexdigest(np.ascontiguousarray(a).data) for n, a in arrays.items()}
    )


def key(*parts: object) -> str:
    """The cache key of a value. `parts` hold all that changes it, besides code and precision."""
    return digest(fingerprint.CODE, fingerprint.VERSIONS, settings.precision(), *parts)


def read(name: str) -> bytes | None:
    try:
        stored = _store().get(name)
    except _FAILURES as error:
        _give_up(error)
        return None
    if not isinstance(stored, bytes):
        return None
    value = stored[_CHECKSUM_BYTES:]
    return value if stored[:_CHECKSUM_BYTES] == xxhash.xxh3_64_digest(value) else None


def write(name: str, value: bytes) -> None:
    try:
        _store().set(name, xxhash.xxh3_64_digest(value) + value)
    except _FAILURES as error:
        _give_up(error)


def holds(name: str) -> bool:
    try:
        return name in _store()
    except _FAILURES:
        return False


def remember(name: str, compute: Callable[[], bytes]) -> bytes:
    """The cached value, or else a computed one. Threads that want the same value share one run."""
    return _remember(name, compute, bytes, bytes)


def remember_arrays(name: str, compute: Callable[[], Arrays]) -> Arrays:
    return _remember(name, compute, pack, unpack)


def _remember(
    name: str, compute: Callable[[], T], encode: Callable[[T], bytes], decode: Callable[[bytes], T]
) -> T:
    with only_thread_on(name):
        if (stored := read(name)) is not None:
            return decode(stored)
        value = compute()
        write(name, encode(value))
        return value


def pack(arrays: Arrays) -> bytes:
    return safetensors.numpy.save({name: np.asarray(a, order="C") for name, a in arrays.items()})


def unpack(value: bytes) -> Arrays:
    return safetensors.numpy.load(value)


def as_array(value: object) -> np.ndarray:
    """A JSON value, to store beside arrays."""
    return np.frombuffer(json.dumps(value).encode(), dtype=np.uint8)


def from_array(array: np.ndarray) -> Any:
    return json.loads(array.tobytes())


@contextmanager
def only_thread_on(name: str) -> Iterator[None]:
    with _guard:
        lock = _in_progress.setdefault(name, threading.RLock())
    with ExitStack() as holding:
        if lock.acquire(blocking=False):
            holding.callback(lock.release)
        else:
            with turns.aside():  # whoever has the lock may need the device to finish
                holding.enter_context(lock)
        yield


def size_in_bytes() -> int:
    return sum(f.stat().st_size for f in settings.cache_folder().rglob("*") if f.is_file())


def clear() -> None:
    """Forget everything computed. Downloads and uploads stay."""
    shutil.rmtree(_folder(), ignore_errors=True)


def _folder() -> Path:
    return settings.cache_folder() / "computed"


def _store() -> diskcache.Cache:
    folder = _folder()
    with _guard:
        if folder not in _open or not (folder / diskcache.core.DBNAME).exists():
            _open[folder] = diskcache.Cache(
                str(folder), disk=_BytesOnly, size_limit=settings.cache_budget(), timeout=10
            )
        return _open[folder]


def _give_up(error: Exception) -> None:
    _log.warning("Working without the cache in %s: %s", _folder(), error)
    damaged = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
    if getattr(error, "sqlite_errorcode", None) in damaged:
        clear()
