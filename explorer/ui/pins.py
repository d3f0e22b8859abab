"""Runs that are kept under a name, to be compared on one chart."""

from functools import partial
from typing import Any

import streamlit as st

from explorer.analyses.common import planning
from explorer.analyses.common.request import Request
from explorer.analyses.common.result import Result
from explorer.analyses.compare.request import MOST_RUNS
from explorer.ui import text

Runs = dict[str, Result]


def like(result: Result | type[Result]) -> Runs:
    return st.session_state.setdefault("pins", {}).setdefault(result.AXES, {})


def button(run: Result | Request[Any], name: str) -> bool:
    """Whether it was pressed."""
    if isinstance(run, Result):
        runs, settings = like(run), run.settings
    else:
        runs, settings = like(run.result_class()), planning.recorded_settings(run)
    pinned, full = any(own.settings == settings for own in runs.values()), len(runs) >= MOST_RUNS
    hint = "Keep this run, to compare it with others"
    return st.button(
        "Pinned" if pinned else "Pin",
        icon=":material/keep:",
        type="tertiary",
        key=f"pin-{name}",
        disabled=pinned or full,
        help="Four runs are pinned: remove one first" if full else hint,
    )


def add(result: Result | None) -> None:
    if result is not None:
        runs = like(result)
        names = (f"Run {number}" for number in range(1, len(runs) + 2))
        runs[next(name for name in names if name not in runs)] = result
        st.rerun()


def listing(runs: Runs, name: str) -> None:
    for label, run in list(runs.items()):
        # After a refusal, a new field shows the old name again.
        key = f"{name}-{id(run)}-{st.session_state.get('refused names')}"
        with st.container(horizontal=True, vertical_alignment="center"):
            rename = partial(_rename, runs, label, key)
            options: dict[str, Any] = {
                "label_visibility": "collapsed",
                "width": 260,
                "max_chars": 60,
            }
            st.text_input("Name of the run", label, key=key, on_change=rename, **options)
            st.button(
                "Remove", f"{key}-remove", type="tertiary", on_click=partial(_remove, runs, label)
            )
        text.prose(f"{run.verdict} {run.caption}", "note")


def _remove(runs: Runs, label: str) -> None:
    runs.pop(label, None)


def _rename(runs: Runs, old: str, key: str) -> None:
    new = " ".join(st.session_state[key].split())
    if not new or new in runs:
        st.session_state["refused names"] = st.session_state.get("refused names", 0) + 1
        st.toast("Each run needs a name of its own.")
        return
    renamed = {new if label == old else label: run for label, run in runs.items()}
    runs.clear()
    runs.update(renamed)
