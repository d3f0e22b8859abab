"""Files that users name or upload."""

import csv
import hashlib
import os
import re
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from explorer.errors import ExplorerError
from explorer.runtime import hosting, limits, settings

if TYPE_CHECKING:
    import pandas as pd

UPLOAD = "upload:"
_MOST_NAME_BYTES = 240
_REFERENCE = re.compile(UPLOAD + r"([0-9a-f]{32})/([^/\\]+)")


def resolve(name: str | os.PathLike[str]) -> Path:
    """The file or folder behind a path or an upload's reference. Visitors cannot name paths."""
    text = os.fspath(name)
    if upload := _REFERENCE.fullmatch(text):
        path = _uploads() / upload[1] / upload[2]
        if upload[2].strip(".") and os.path.exists(path):
            return path
        raise ExplorerError(f"The upload {upload[2]} is not on this server. Upload it again.")
    hosting.require_allowed("name a path")
    if not exists(text):
        raise ExplorerError(f"There is no file or folder {text}.")
    return Path(text).expanduser()


def exists(name: str) -> bool:
    return hosting.is_own_machine() and os.path.exists(os.path.expanduser(name))


def keep_upload(contents: Mapping[str, bytes]) -> str:
    """Store one file, or several as a folder. Only who has the contents can know the reference."""
    limits.require_size("The upload", sum(map(len, contents.values())))
    files = {_storable(name): data for name, data in contents.items()}
    if len(files) < len(contents):
        raise ExplorerError("Two of the files have nearly the same name. Rename one.")
    digests = sorted((name, hashlib.sha256(data).hexdigest()) for name, data in files.items())
    folder = _uploads() / hashlib.sha256(repr(digests).encode()).hexdigest()[:32]
    if not folder.exists():
        kept = sum(file.stat().st_size for file in _uploads().rglob("*") if file.is_file())
        if kept > limits.most("bytes of all uploads"):
            raise ExplorerError("This server has no room for more uploads. Ask its host.")
    inner = folder if len(files) == 1 else folder / "files"
    try:
        inner.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            for name, data in files.items():
                (Path(scratch) / name).write_bytes(data)
            for name in files:
                (Path(scratch) / name).replace(inner / name)
    except OSError as error:
        raise ExplorerError(f"The upload could not be saved: {error.strerror}.") from error
    return f"{UPLOAD}{folder.name}/{next(iter(files)) if len(files) == 1 else inner.name}"


def _storable(name: str) -> str:
    """A name that every file system takes. Its end is kept, which has the language and the kind."""
    short = name[-120:].encode(errors="replace")[-_MOST_NAME_BYTES:].decode(errors="ignore")
    return re.sub(r'^\.|[/\\\0-\x1f:*?"<>|]|[. ]$', "_", short) or "_"


def keep_frame(frame: "pd.DataFrame") -> str:
    """A DataFrame is kept as an upload is, so that it is read, cached and named like any table."""
    text = frame.to_csv(index=any(frame.index.names), quoting=csv.QUOTE_ALL, lineterminator="\n")
    return keep_upload({"DataFrame.csv": text.encode(errors="replace")})


def named(table: "str | os.PathLike[str] | pd.DataFrame") -> str | os.PathLike[str]:
    return table if isinstance(table, str | os.PathLike) else keep_frame(table)


def _uploads() -> Path:
    return settings.cache_folder() / "uploads"
