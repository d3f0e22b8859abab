"""Downloading a model from the Hugging Face hub."""

import re
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from explorer.errors import ExplorerError, Unavailable, causes
from explorer.runtime import downloads, progress

_POLL_SECONDS = 0.1


def download(
    repository: str, revision: str | None, label: str, check: Callable[[Path], None]
) -> None:
    """`check` gets a folder with the config, before anything large is fetched."""
    import huggingface_hub as hub

    fetch = partial(hub.hf_hub_download, repository, revision=revision)

    def sizes_of_files() -> dict[str, int]:
        listing = hub.model_info(repository, revision=revision, files_metadata=True, timeout=10)
        sizes = _wanted({file.rfilename: file.size or 0 for file in listing.siblings or []})
        for file in [file for file, size in sizes.items() if not size]:  # a mirror may list none
            address = hub.hf_hub_url(repository, file, revision=revision)
            sizes[file] = hub.get_hf_file_metadata(address).size or 0
        return sizes

    try:
        sizes = downloads.patiently(label, sizes_of_files)
        if "config.json" in sizes:
            check(Path(downloads.patiently(label, _Transfer(fetch, "config.json").run)).parent)
        downloads.require_consent(label, sum(sizes.values()))
        with progress.stage(f"Downloading {label}", sum(sizes.values()), "B") as advance:
            for file, size in sizes.items():
                downloads.patiently(label, _Transfer(fetch, file, size, advance).run)
    except ExplorerError:
        raise
    except Exception as error:  # the hub client raises its transport's errors as they come
        cause = _cause(error, repository)
        raise Unavailable(f"The model {label} could not be downloaded: {cause}") from error


class _Transfer:
    """One file, fetched on a thread of its own.

    Xet reports from its own threads, twice over, and ignores what a report raises. So reports only
    count bytes, and the caller's thread passes them on, where it can be cancelled.
    """

    def __init__(
        self,
        fetch: Callable[..., Any],
        file: str,
        size: int = 0,
        advance: Callable[[int], None] = lambda _: None,
    ) -> None:
        self._fetch, self._size, self._advance = partial(fetch, file), size, advance
        self._received = self._written = self._reported = 0
        self._abandoned = False

    def run(self) -> str:
        outcome: Future[str] = Future()
        threading.Thread(target=self._fetch_into, args=[outcome], daemon=True).start()
        try:
            while wait([outcome], _POLL_SECONDS).not_done:
                self._report(max(self._received, self._written))
        except BaseException:
            self._abandon()
            raise
        path = outcome.result()
        self._report(self._size)
        return path

    def _report(self, done: int) -> None:
        amount = max(0, min(done, self._size) - self._reported)
        self._reported += amount
        self._advance(amount)

    def _abandon(self) -> None:
        self._abandoned = True
        with suppress(ImportError):  # not public; without it the file is fetched to its end
            from huggingface_hub.utils._xet import abort_xet_session

            abort_xet_session()

    def _fetch_into(self, outcome: Future[str]) -> None:
        from tqdm import tqdm

        transfer, fetching = self, threading.current_thread()

        class Counter(tqdm):
            monitor_interval = 0  # or each such class would leave a thread behind

            def __init__(self, **options: Any) -> None:
                transfer._received, transfer._written = 0, options.get("initial", 0)
                super().__init__(total=options.get("total"), disable=True)

            def update(self, amount: float = 1) -> None:
                if transfer._abandoned and threading.current_thread() is fetching:
                    raise InterruptedError  # this is what stops plain HTTP
                transfer._written += int(amount)

            def update_transfer(self, amount: float = 1) -> None:
                transfer._received += int(amount)

            def set_transfer_postfix_str(self, *_: Any, **__: Any) -> None:
                pass

        try:
            outcome.set_result(self._fetch(tqdm_class=Counter))
        except BaseException as error:
            outcome.set_exception(error)


def _wanted(sizes: dict[str, int]) -> dict[str, int]:
    """The files to download. The weights come last, so a cut download never looks complete."""
    top = [file for file in sizes if "/" not in file]
    small = [file for file in top if file.endswith((".json", ".txt", ".model"))]
    safe = [file for file in top if re.fullmatch(r"model.*\.safetensors", file)]
    legacy = [file for file in top if re.fullmatch(r"pytorch_model.*\.bin", file)]
    return {file: sizes[file] for file in small + (safe or legacy)}


def _cause(error: BaseException, repository: str) -> str:
    login = "log in with `hf auth login`, or set HF_TOKEN"
    for response in downloads.responses(error):
        if response.headers.get("X-Error-Code") == "GatedRepo":
            return (
                f"it is gated. Accept its licence at https://huggingface.co/{repository}, and then "
                f"{login}, with that account."
            )
        if (status := response.status_code) in (401, 404):
            return (
                f"the hub knows no public model or revision so named ({status}). Check the "
                f"spelling. For a private one, {login}."
            )
        if status == 403:
            return "the hub refused access (403). The name may be wrong, or blocked here."
    for cause in causes(error):
        if isinstance(cause, OSError) and cause.filename:
            return f"{cause.strerror}. Free some space, or set HF_HUB_CACHE to another folder."
    return "the hub cannot be reached, or the connection was cut. Check the network and try again."
