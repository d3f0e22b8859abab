"""Packing figures for the browser. One with many states is first sent in its present state."""

import math
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

import cachetools
import streamlit as st

from explorer.analyses.common.figure import Series
from explorer.figures.live import State
from explorer.runtime import cache

_BUDGET = 4_000  # see live.varied
_MOST_STATES_AT_ONCE = 13

_guard = threading.Lock()
_known: cachetools.LRUCache[str, Any] = cachetools.LRUCache(
    100_000_000, getsizeof=lambda value: 2000 + len(value)
)
_packer = ThreadPoolExecutor(1)


def start() -> None:
    st.session_state["to pack"] = []


def packed(key: str, series: Series, state: State) -> str:
    """`key` identifies all that the series draws."""
    varying = remembered(f"{key} varies", lambda: series.varied(_BUDGET))
    whole = f"{key} {[value for name, value in state.items() if name not in varying]}"

    def pack() -> str:
        return remembered(whole, lambda: series.pack(varying, state))

    if whole in _known or math.prod(map(len, varying.values())) <= _MOST_STATES_AT_ONCE:
        return pack()
    st.session_state["to pack"].append(pack)
    return remembered(f"{key} only {state}", lambda: series.pack({}, state))


def finish() -> None:
    if todo := [_packer.submit(pack) for pack in st.session_state["to pack"]]:
        place = st.empty()
        while wait(todo, 0.05).not_done:
            place.empty()  # where Streamlit can stop this run, if the user does something
        for done in todo:
            done.result()
        st.rerun()


def remembered(key: str, compute: Callable[[], Any]) -> Any:
    with cache.only_thread_on(key):
        with _guard:
            if key in _known:
                return _known[key]
        value = compute()
        with _guard:
            _known[key] = value
        return value
