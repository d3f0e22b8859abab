"""Running an analysis for a page: with progress, consent for downloads, and errors in place."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from explorer.analyses.common.planning import Prepared
from explorer.analyses.common.request import Request
from explorer.analyses.common.result import Result
from explorer.analyses.maps.request import FitMap
from explorer.data import corpora, languages, user_files
from explorer.errors import ExplorerError
from explorer.models import catalogue
from explorer.runtime import cache, downloads, hosting, jobs, progress
from explorer.runtime.downloads import NeedsConsent
from explorer.teaching import shipped
from explorer.ui import inputs, text
from explorer.ui.inputs import LINKED

Analysis = Callable[..., Request[Result]]
Preview = Callable[[Result], None]

_KEY_IN_LINK = 12  # characters
_QUIET_SECONDS = 0.5
_POLL_SECONDS = 0.3
_PREVIEW_SECONDS = 2.0
_NAMING = ("model", "corpus", "pairs", "facts", "prompts", "treebank", "treebanks", "aligner")

# Names that were typed or confirmed on this server, so that a reload does not ask again.
_trusted: set[str] = {*corpora.NAMES, "xcomps"}


class _Bar:
    """A progress bar that appears only when work takes a while."""

    def __init__(self) -> None:
        self._place, self._next = st.empty(), time.monotonic() + _QUIET_SECONDS

    def advanced(self, label: str, done: int, total: int, depth: int) -> None:
        if time.monotonic() > self._next:
            self._next = time.monotonic() + _POLL_SECONDS
            self._place.progress(min(1.0, done / max(1, total)), text.plain(label))

    def queued(self, ahead: int) -> None:
        self._place.progress(0, f"Waiting for a turn: {ahead} ahead")

    def previewed(self, build: Callable[[], Any]) -> None:
        pass

    def clear(self) -> None:
        self._place.empty()


@contextmanager
def showing_progress() -> Iterator[None]:
    with st.spinner("Working…"):
        bar = _Bar()
        try:
            with progress.listening(bar):
                yield
        except Exception:
            bar.clear()
            raise
        bar.clear()


def approve(titles: Iterable[str]) -> None:
    """The user agrees to these downloads."""
    st.session_state.setdefault("approved downloads", set()).update(titles)


@contextmanager
def in_place(name: str) -> Iterator[None]:
    """Inside this block an error becomes a message, and a download a question."""
    approved = st.session_state.setdefault("approved downloads", set())
    try:
        with downloads.only_approved(approved):
            yield
    except NeedsConsent as question:
        st.info(text.plain(str(question)))
        st.button(
            "Download",
            key=f"download-{name}",
            type="primary",
            on_click=approve,
            args=[question.sizes],
        )
    except ExplorerError as error:
        st.error(text.plain(str(error)))
    except Exception as error:
        st.error(text.plain(str(jobs.unexpected(error))))


def precomputed(analysis: Analysis, **arguments: Any) -> Result | None:
    with suppress(ExplorerError):  # running it says what is wrong
        return shipped.find(analysis(**arguments))
    return None


def prepare(analysis: Analysis, name: str, **arguments: Any) -> Prepared[Result] | None:
    if not _confirmed(name, arguments):
        return None
    if (fitted := arguments.get("map")) and not fitted.arrays:  # it shipped without its matrices
        if not (fitting := prepare(FitMap, f"map-{name}", **fitted.settings)):
            return None
        if not (fitted := _in_background(fitting, f"map-{name}", None)):
            return None
        arguments["map"] = fitted
    with in_place(name), showing_progress():
        return analysis(**arguments).prepare()
    return None


def finish(work: Prepared[Result] | Request[Result], name: str) -> Result | None:
    with in_place(name), showing_progress():
        return (work if isinstance(work, Prepared) else work.prepare()).run()
    return None


def now(analysis: Analysis, name: str, **arguments: Any) -> Result | None:
    """For quick work. `name` tells a page's runs apart."""
    if found := precomputed(analysis, **arguments):
        return found
    prepared = prepare(analysis, name, **arguments)
    return finish(prepared, name) if prepared else None


def long(
    analysis: Analysis, name: str, preview: Preview | None = None, /, **arguments: Any
) -> Result | None:
    """For work that goes on in the background, through reloads, and can be cancelled."""
    if found := precomputed(analysis, **arguments):
        _supersede(name, "")
        return found
    prepared = prepare(analysis, name, **arguments)
    return _in_background(prepared, name, preview) if prepared else None


def _supersede(name: str, key: str) -> None:
    """The run that had this place on the page is no longer waited for."""
    slot = f"job of {st.session_state['page']} {name}"
    if st.session_state.get(slot, key) != key and (job := jobs.find(st.session_state[slot])):
        job.leave()
    st.session_state[slot] = key


def _in_background(prepared: Prepared[Result], name: str, preview: Preview | None) -> Result | None:
    key, page = prepared.key, inputs.current()
    _supersede(name, key)
    if key[:_KEY_IN_LINK] in page["cancelled"] and not cache.holds(key):
        st.info("This run is cancelled. What it had finished is kept.")
        st.button(
            "Resume", f"resume-{name}", type="primary", on_click=lambda: page.set(cancelled=[])
        )
        return None
    place = st.empty()  # reserved on every run, or the widgets below would lose the focus
    with in_place(name):
        job = jobs.start(key, prepared.run, counted=not cache.holds(key))
        if not job.wait(_POLL_SECONDS):
            if page.notes.get("dialog"):
                return None  # the dialog cannot answer until this run has ended
            _watch(place, job, key, name, preview)
        if job.error:
            jobs.forget(key)  # so that the next visit tries again
            raise job.error
        if job.cancelled:
            st.rerun()
        return job.result
    return None


def _watch(
    place: DeltaGenerator,
    job: jobs.Job,
    key: str,
    name: str,
    preview: Preview | None,
) -> None:
    def cancel() -> None:
        page = inputs.current()
        page.set(cancelled=[*page["cancelled"], key[:_KEY_IN_LINK]])
        job.leave()

    with place.container():
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            bar = st.empty()
            st.button("Cancel", key=f"cancel-{name}", on_click=cancel)
        picture = st.empty()
    next_preview = 0.0
    while True:
        seconds = job.seconds_left()
        left_over = (
            ""
            if seconds is None
            else f"about {seconds / 60:.0f} min left"
            if seconds > 90
            else f"about {seconds:.0f} s left"
        )
        bar.progress(
            job.fraction, text.plain(" · ".join(filter(None, (job.label, job.detail, left_over))))
        )
        if preview and time.monotonic() > next_preview and (so_far := job.preview()):
            with picture.container():
                preview(so_far)
            next_preview = time.monotonic() + _PREVIEW_SECONDS
        if job.wait(_POLL_SECONDS):
            break
    place.empty()


def _confirmed(name: str, arguments: dict[str, Any]) -> bool:
    """Anybody may have written the link, so ask about what it names outside the catalogue."""
    if not hosting.is_own_machine():
        return True  # nothing outside the host's list is ever loaded
    named = [value for key, value in arguments.items() if key.endswith(_NAMING)]
    named += [
        side[1]
        for side in (
            *arguments.get("sides", ()),
            *(arguments[k] for k in ("source", "target") if k in arguments),
        )
    ]
    names = {
        item for value in named for item in (value if isinstance(value, list) else [value])
    } - {None, *_trusted}
    foreign = {
        n
        for n in names
        if not (catalogue.find(n) or languages.recognise(n) or n.startswith(user_files.UPLOAD))
    }
    if doubtful := sorted(foreign & st.session_state.get(LINKED, set())):
        st.warning(
            text.plain(
                f"This link names {', '.join(doubtful)}, which is not in the catalogue. Load it "
                "only if you trust it."
            )
        )
        st.button("Load it", key=f"trust-{name}", on_click=_trusted.update, args=[doubtful])
        return False
    _trusted.update(foreign)
    return True
