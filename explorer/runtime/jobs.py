"""Long runs in the background. They outlive the page that started them, and can be cancelled."""

import contextvars
import logging
import threading
import time
from collections.abc import Callable
from typing import Any

from explorer.errors import ExplorerError
from explorer.runtime import limits, progress, turns

_KEPT_WHEN_DONE = 24
_GRACE_SECONDS = 1.0

_guard = threading.Lock()
_jobs: dict[str, "Job"] = {}


class _Cancelled(BaseException):
    """Not an Exception, so that no handler on the way mistakes it for a failure."""


class Job:
    def __init__(self, work: Callable[[], Any]) -> None:
        self.result: Any = None
        self.error: ExplorerError | None = None
        self.cancelled = False
        self.label = "Starting"
        self.detail = ""
        self.fraction = 0.0
        self._left_at: float | None = None
        self._marks: list[tuple[float, float]] = []
        self._build_preview: Callable[[], Any] | None = None
        self._finished = threading.Event()
        context = contextvars.copy_context()
        self._thread = threading.Thread(target=context.run, args=(self._run, work), daemon=True)

    @property
    def done(self) -> bool:
        return self._finished.is_set()

    def wait(self, seconds: float) -> bool:
        """Whether it is done by then. Waiting for a job keeps it going."""
        self._left_at = None
        return self._finished.wait(seconds)

    def leave(self) -> None:
        """Cancels the job, unless somebody else turns out to be waiting for it."""
        self._left_at = self._left_at or time.monotonic()

    def preview(self) -> Any:
        """The result so far, where the analysis offers one."""
        build = self._build_preview
        try:
            return build() if build else None
        except ExplorerError:  # too little is done to say anything yet
            return None

    def seconds_left(self) -> float | None:
        # From the last few steps only: those before them may have come from the cache.
        if len(marks := self._marks[-6:]) < 2:
            return None
        (start, first), (end, last) = marks[0], marks[-1]
        left = (end - start) / (last - first) * (1 - last)
        return max(0.0, left - (time.monotonic() - end))

    def advanced(self, label: str, done: int, total: int, depth: int) -> None:
        self._stop_if_left()
        fraction = min(1.0, done / max(1, total))
        if depth:
            self.detail = label if fraction < 1 else ""  # the only fraction shown is the whole's
            return
        now = time.monotonic()
        if not done or not self._marks or now - self._marks[-1][0] < 0.05:
            self._marks = [(now, fraction)]
        elif fraction > self._marks[-1][1]:
            self._marks.append((now, fraction))
        self.label, self.fraction, self.detail = label, fraction, ""

    def queued(self, ahead: int) -> None:
        self._stop_if_left()
        self.detail = f"waiting for a turn, {ahead} ahead"

    def previewed(self, build: Callable[[], Any]) -> None:
        self._build_preview = build

    def _stop_if_left(self) -> None:
        left_at = self._left_at
        if left_at and time.monotonic() - left_at > _GRACE_SECONDS:
            self.cancelled = True
            raise _Cancelled

    def _run(self, work: Callable[[], Any]) -> None:
        try:
            with progress.listening(self), turns.no_more_urgent_than(turns.Urgency.LONG_JOB):
                self.result = work()
        except _Cancelled:
            pass
        except ExplorerError as error:
            self.error = error.with_traceback(None)
        except Exception as error:
            self.error = unexpected(error)
        finally:
            self._build_preview = None
            self._finished.set()


def unexpected(error: Exception) -> ExplorerError:
    """The traceback goes to the server's log, and a plain message to the page."""
    logging.getLogger(__name__).error("An analysis failed", exc_info=error)
    return ExplorerError(
        f"This run failed unexpectedly ({type(error).__name__}). The server's log has the details."
    )


def find(key: str) -> Job | None:
    with _guard:
        job = _jobs.get(key)
        return None if job is None or job.cancelled else job


def start(key: str, work: Callable[[], Any], counted: bool = True) -> Job:
    """The job with this key, started unless it is under way or finished already."""
    with _guard:
        job = _jobs.get(key)
        if job is None or job.cancelled:
            running = sum(not other.done and not other.cancelled for other in _jobs.values())
            if counted and running >= limits.most("long runs at once"):
                raise ExplorerError("The server is busy with other long runs. Try again shortly.")
            job = _jobs[key] = Job(work)
            job._thread.start()
            for old in [name for name, other in _jobs.items() if other.done][:-_KEPT_WHEN_DONE]:
                del _jobs[old]
        return job


def forget(key: str) -> None:
    """After this, a finished job's work can be started anew."""
    with _guard:
        if key in _jobs and _jobs[key].done:
            del _jobs[key]
