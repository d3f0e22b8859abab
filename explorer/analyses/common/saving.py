"""Writing a result or a figure to a file."""

import os
import shutil
import uuid
from contextlib import suppress
from pathlib import Path

from explorer.errors import ExplorerError, require_choice

SUFFIXES = ("csv", "json", "tex", "svg", "pdf", "png", "html")


def suffix(path: str | os.PathLike[str]) -> str:
    return Path(path).suffix.lstrip(".").lower()


def require_savable(path: Path) -> None:
    require_choice("The file's suffix", suffix(path), SUFFIXES)
    if not path.expanduser().parent.is_dir():
        raise ExplorerError(f"{path} cannot be saved: there is no folder {path.parent}.")


def write(path: str | os.PathLike[str], content: bytes) -> Path:
    """The old file stays until the new one is whole. A link stays a link, and a mode is kept."""
    named = Path(path).expanduser()
    file = Path(os.path.realpath(named))
    partial = file.with_name(f".{uuid.uuid4().hex}.part")
    try:
        if file.exists() and not file.is_file():  # a device or a pipe must not be replaced
            file.write_bytes(content)
            return named
        partial.touch()
        if file.exists():
            shutil.copymode(file, partial)
        partial.write_bytes(content)
        partial.replace(file)
    except OSError as error:
        with suppress(OSError):
            partial.unlink()
        raise ExplorerError(f"{named} could not be saved: {error.strerror}.") from error
    return named
