"""Files that users name or upload."""

import hashlib
import os
import re
import tempfile
from collections.abc import Mapping
from pathlib import Path

from explorer.errors import ExplorerError
from explorer.runtime import limits, settings
from explorer.runtime.downloads import readable_size

UPLOAD = "upload:"
_REFERENCE = re.compile(UPLOAD + r"([0-9a-f]{32})/([^/\\]+)")


def resolve(name: str | os.PathLike[str]) -> Path:
    """The file or folder behind a path or an upload's reference. Visitors cannot name paths."""
    text = os.fspath(name)
    if upload := _REFERENCE.fullmatch(text):
        path = _uploads() / upload[1] / upload[2]
        if upload[2].strip(".") and os.path.exists(path):
            return path
        raise ExplorerError(f"The upload {upload[2]} is not on this server. Upload it again.")
    if settings.hosted_models():
        raise ExplorerError("Files on this server cannot be named. Upload your file instead.")
    if not exists(text):
        raise ExplorerError(f"There is no file or folder {text}.")
    return Path(text).expanduser()


def exists(name: str) -> bool:
    return not settings.hosted_models() and os.path.exists(os.path.expanduser(name))


def keep_upload(contents: Mapping[str, bytes]) -> str:
    """Store one file, or several as a folder. Only who has the contents can know the reference."""
    if sum(map(len, contents.values())) > limits.FILE_BYTES:
        raise ExplorerError(f"An upload may be at most {readable_size(limits.FILE_BYTES)}.")
    files = {re.sub(r"^\.|[/\\\0]", "_", name)[-120:]: data for name, data in contents.items()}
    digests = sorted((name, hashlib.sha256(data).hexdigest()) for name, data in files.items())
    folder = _uploads() / hashlib.sha256(repr(digests).encode()).hexdigest()[:32]
    if settings.hosted_models() and not folder.exists():
        kept = sum(file.stat().st_size for file in _uploads().rglob("*") if file.is_file())
        if kept > limits.HOSTED_UPLOAD_BYTES:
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


def _uploads() -> Path:
    return settings.cache_folder() / "uploads"
