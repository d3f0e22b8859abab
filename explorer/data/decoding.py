"""A file's bytes as text."""

import gzip
import io
import zlib
from pathlib import Path

import chardet

from explorer.errors import ExplorerError
from explorer.runtime import limits

# Rarer encodings, and those that pass for ASCII such as UTF-7, would only add wrong guesses.
_ENCODINGS = (
    "ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32",
    "cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp1258",
    "cp874", "cp932", "cp949", "gb18030", "big5", "euc-jp", "koi8-r", "mac-roman",
)  # fmt: skip


def read_bytes(path: Path, most: int | None = None) -> bytes:
    """The contents, unpacked if they are gzip."""
    try:
        limits.require_size(path.name, size := path.stat().st_size, most)
        with path.open("rb") as file:
            data = file.read(size or limits.FILE_BYTES)  # a pipe has no size
        if data.startswith(b"\x1f\x8b"):
            size = len(data)
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(limits.unpackable(size) + 1)
            limits.require_unpackable(path.name, size, len(data))
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or "it is a damaged gzip file"
        raise ExplorerError(f"{path.name} cannot be read: {reason}.") from error
    return data


def decode(data: bytes, name: str) -> str:
    guess = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS)
    try:
        return data.decode(guess["encoding"] or "utf-8")
    except UnicodeDecodeError as error:
        raise ExplorerError(f"{name} is not text. Save it as UTF-8 text or as xlsx.") from error


def read_text(path: Path) -> str:
    return decode(read_bytes(path), path.name)
