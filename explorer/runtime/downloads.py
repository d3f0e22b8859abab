"""Verified downloads, and asking before one starts."""

import hashlib
import math
import tempfile
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from explorer.errors import ExplorerError, Unavailable, causes
from explorer.runtime import cache, progress, settings
from explorer.runtime.limits import readable_size

if TYPE_CHECKING:
    import requests

T = TypeVar("T")
R = TypeVar("R")

_TRIES, _LONGEST_WAIT = 5, 300

_approved: ContextVar[Collection[str] | None] = ContextVar("approved", default=None)


class NeedsConsent(ExplorerError):
    """Raised in place of a download that the user has not agreed to."""

    def __init__(self, sizes: dict[str, int]) -> None:
        super().__init__(sizes)
        self.sizes = sizes

    def __str__(self) -> str:
        known = all(self.sizes.values())
        total = f"about {readable_size(sum(self.sizes.values()))}" if known else "unknown size"
        return f"This needs a download of {total}: {', '.join(self.sizes)}."


@dataclass(frozen=True)
class Remote:
    """A file at a fixed address."""

    title: str
    url: str
    path: str  # below the downloads folder
    size: int | None  # None: ask the server
    sha256: str | None = None


@contextmanager
def only_approved(titles: Collection[str]) -> Iterator[None]:
    token = _approved.set(titles)
    try:
        yield
    finally:
        _approved.reset(token)


def require_consent(title: str, size: int | Callable[[], int]) -> None:
    """A size that takes a request to learn is given as a function."""
    approved = _approved.get()
    if approved is not None and title not in approved:
        raise NeedsConsent({title: size() if callable(size) else size})


def size_at(url: str) -> int:
    """0 if the server does not say."""
    import requests

    try:
        response = requests.head(
            url, headers={"Accept-Encoding": "identity"}, timeout=5, allow_redirects=True
        )
    except requests.RequestException:
        return 0
    return int(response.headers.get("Content-Length", 0)) * response.ok


def asking_once(get: Callable[[T], R], wanted: Iterable[T]) -> list[R]:
    """`get` of each, with one question for all the downloads in place of one for each."""
    found = []
    sizes: dict[str, int] = {}
    for item in wanted:
        try:
            found.append(get(item))
        except NeedsConsent as question:
            sizes |= question.sizes
    if sizes:
        raise NeedsConsent(sizes)
    return found


def responses(error: BaseException) -> list[Any]:
    """The server's answers behind an error."""
    every = (getattr(cause, "response", None) for cause in causes(error))
    return [response for response in every if response is not None]


def patiently(title: str, get: Callable[[], T]) -> T:
    """Waits as long as a server asks, when it has had too many requests from this address."""
    tries = 0
    while True:
        try:
            return get()
        except Exception as error:
            if not (seconds := math.ceil(max(map(_asked_wait, responses(error)), default=0))):
                raise
            if (tries := tries + 1) == _TRIES or seconds > _LONGEST_WAIT:
                raise Unavailable(
                    f"{title} could not be downloaded: the server has had too many requests from "
                    f"this address, which a whole class may share. Try again in {seconds} s, or "
                    "serve the class from one machine with crosslingual-explorer host."
                ) from error
        for _ in progress.track(range(seconds), "The server is busy, and asks to wait"):
            time.sleep(1)


def _asked_wait(response: Any) -> float:
    from urllib3.exceptions import InvalidHeader
    from urllib3.util import Retry

    headers = response.headers
    # GitHub answers 403 when an address has used up its requests, and says when they come back.
    if (
        headers.get("X-RateLimit-Remaining") == "0"
        and headers.get("X-RateLimit-Reset", "").isdecimal()
    ):
        return max(1, int(headers["X-RateLimit-Reset"]) - time.time())
    if response.status_code != 429:
        return 0
    try:
        return max(1, Retry().parse_retry_after(headers.get("Retry-After", "")))
    except InvalidHeader:
        return 10


def folder() -> Path:
    return settings.cache_folder() / "downloads"


def fetch(remote: Remote, check: Callable[[Path], object] | None = None) -> Path:
    """The local copy of a file. It appears only once it is whole and verified."""
    path = folder() / remote.path
    with cache.only_thread_on(str(path)):
        if path.exists() and remote.sha256 in (None, sha256_of(path)):
            return path
        import requests

        require_consent(remote.title, remote.size or (lambda: size_at(remote.url)))
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
                partial = Path(scratch) / path.name
                patiently(remote.title, lambda: _transfer(remote, partial))
                if remote.sha256 not in (None, sha256_of(partial)):
                    raise Unavailable(
                        f"The download of {remote.title} has the wrong checksum and was "
                        "discarded. Try again later."
                    )
                if check:
                    check(partial)
                partial.replace(path)
        except requests.RequestException as error:
            raise Unavailable(
                f"{remote.title} could not be downloaded: {_cause(error)}. Check the network, "
                "or set EXPLORER_DATA to a folder that holds it."
            ) from error
        except OSError as error:
            raise Unavailable(
                f"{remote.title} could not be saved ({error.strerror}). Free some space, or set "
                "EXPLORER_CACHE to a folder that can be written."
            ) from error
    return path


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _transfer(remote: Remote, path: Path) -> None:
    import requests

    with requests.get(remote.url, stream=True, timeout=(5, 60)) as response:
        response.raise_for_status()
        label = f"Downloading {remote.title}"
        size = remote.size or int(response.headers.get("Content-Length", 0))
        with path.open("wb") as file, progress.stage(label, size, "B") as advance:
            for block in response.iter_content(1 << 18):
                advance(file.write(block))


def _cause(error: "requests.RequestException") -> str:
    import requests

    if error.response is not None:
        return f"the server answered {error.response.status_code}"
    if isinstance(error, requests.exceptions.ChunkedEncodingError):
        return "the connection was cut"
    return "the server cannot be reached"
