"""A file's bytes as text."""

import gzip
import io
import threading
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import ParamSpec, TypeVar

import cachetools
import chardet
import xxhash

from explorer.errors import ExplorerError
from explorer.runtime import limits
from explorer.runtime.downloads import readable_size

P = ParamSpec("P")
T = TypeVar("T")

# Rarer encodings, and those that pass for ASCII such as UTF-7, would only add wrong guesses.
_ENCODINGS = (
    "ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32",
    "cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp1258",
    "cp874", "cp932", "cp949", "gb18030", "big5", "euc-jp", "koi8-r", "mac-roman",
)  # fmt: skip
_LEAST_CONFIDENCE = 0.15


def read_bytes(path: Path, most: int | None = None) -> bytes:
    """The contents, unpacked if they are gzip."""
    most = most or limits.FILE_BYTES
    try:
        if path.is_dir():
            raise ExplorerError(f"{path.name} is a folder. Choose a file.")
        with path.open("rb") as file:
            if path.stat().st_size > most:
                raise ExplorerError(
                    f"{path.name} is larger than the limit of {readable_size(most)}. "
                    "Use a part of it."
                )
            data = file.read(path.stat().st_size or limits.FILE_BYTES)  # a pipe has no size
        if data.startswith(b"\x1f\x8b"):
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(limits.UNPACKED_BYTES + 1)
            require_unpackable(path.name, len(data))
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ExplorerError(
            f"{path.name} is a damaged gzip file. Download or pack it again."
        ) from error
    except OSError as error:
        raise unreadable(path, error) from error
    return data


def require_unpackable(name: str, size: int) -> None:
    if size > limits.UNPACKED_BYTES:
        raise ExplorerError(
            f"{name} unpacks to more than the limit of {readable_size(limits.UNPACKED_BYTES)}. "
            "Use a part of it."
        )


def unreadable(path: Path, error: OSError) -> ExplorerError:
    return ExplorerError(
        f"{path.name} cannot be read: {error.strerror}. Check its name and permissions."
    )


def decode(data: bytes, name: str) -> str:
    guess = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS)
    encoding = guess["encoding"] if guess["confidence"] >= _LEAST_CONFIDENCE else None
    try:
        text = data.decode(encoding or "utf-8")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ExplorerError(
            f"{name}, line {line}: this is not text, or its encoding cannot be told for sure. "
            "Save the file as UTF-8 text."
        ) from error
    if encoding and not encoding.lower().startswith(("utf", "ascii")):
        _refuse_mixed(data, name, one_byte_each=len(text) == len(data))
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise ExplorerError(
            f"{name}, line {line}: this is binary data (a NUL character). Remove it, or save the "
            "file as UTF-8 text."
        )
    return text


def _refuse_mixed(data: bytes, name: str, one_byte_each: bool) -> None:
    """A UTF-8 line among lines in another encoding would come out garbled."""
    least = 1 if one_byte_each else 8  # a few characters of GBK can be valid UTF-8 by chance
    for number, line in enumerate(data.splitlines(), start=1):
        with suppress(UnicodeDecodeError):
            if len(line.decode()) - len(line.decode("ascii", "ignore")) >= least:
                raise ExplorerError(
                    f"{name}, line {number}: this line is UTF-8, and others are not. Save the "
                    "whole file as UTF-8 text."
                )


def read_text(path: Path) -> str:
    return decode(read_bytes(path), path.name)


def once_per_content(parse: Callable[P, T]) -> Callable[P, T]:
    """Keeps the last few results, since a page names its files anew at every click.

    A path among the arguments counts by its name and its bytes.
    """

    def key(*arguments: object) -> tuple[object, ...]:
        return tuple(
            (given.name, xxhash.xxh3_128_digest(read_bytes(given)))
            if isinstance(given, Path)
            else given
            for given in arguments
        )

    return cachetools.cached(cachetools.LRUCache(4), key, threading.Lock())(parse)
