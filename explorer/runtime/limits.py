"""Every limit on input, in one place. docs/limits.md lists them."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

from explorer.errors import ExplorerError
from explorer.runtime import hosting

Row = TypeVar("Row", bound=tuple[int, Sequence[object]])

PROMPT_TOKENS = 512
PROMPT_CHARACTERS = 20_000
SOURCE_PROMPTS = 16
ANSWERS = 8
SCORED_ANSWERS = 200
ANSWER_TOKENS = 32
CONTROLS = 199
STRENGTH = 100
NEW_TOKENS = 256
SEED = 2**32 - 1
FILE_BYTES = 200 * 10**6
RESULT_BYTES = 8 * 10**9
PACKING = 100  # real text packs to a third, and a sheet's XML to a twentieth
ANY_PACKING_BYTES = 10**6
TREEBANK_WORDS = 40_000

# On a user's own machine, and for a visitor to a hosted app.
_JOB_SIZES = {
    "sweep items": (5_000, 500),
    "sentences": (5_000, 1_000),
    "languages": (400, 12),
    "prompts": (500, 50),
    "facts": (200, 40),
    "tokens to run for one patch": (2_000_000, 150_000),
    "tokens to run for a table of prompts": (20_000_000, 1_500_000),
    "rows": (1_000_000, 200_000),
    "columns": (1_000, 1_000),
    "cells": (10_000_000, 2_000_000),
    "characters in a cell": (100_000, 100_000),
    "characters in a line": (1_000_000, 1_000_000),
    "unpacked bytes": (500 * 10**6, 50 * 10**6),
    "long runs at once": (sys.maxsize, 32),
    "bytes of all uploads": (sys.maxsize, 2 * 10**9),
}


def most(what: str) -> int:
    own, hosted = _JOB_SIZES[what]
    return own if hosting.is_own_machine() else hosted


def require_within(what: str, count: int, remedy: str = "") -> None:
    if count > most(what):
        raise ExplorerError(
            f"{count:,} {what} are too many: the limit is {most(what):,}. {remedy}".strip()
        )


def require_in_file(name: str, what: str, count: int) -> None:
    if count > min(_JOB_SIZES[what]) and count > most(what):  # the first test is the quicker
        raise ExplorerError(f"{name} has more than the limit of {most(what):,} {what}.")


def counted(rows: Iterable[Row], name: str) -> Iterator[Row]:
    """A table's lines and cells, refused as soon as there are too many."""
    cells = 0
    for row in rows:
        cells += len(row[1]) or 1
        require_in_file(name, "columns", len(row[1]))
        require_in_file(name, "cells", cells)
        if any(row[1]):
            require_in_file(name, "rows", row[0] - 1)
        yield row


def require_size(name: str, size: int, limit: int | None = None) -> None:
    if size > (limit := limit or FILE_BYTES):
        raise ExplorerError(f"{name} is larger than the limit of {readable_size(limit)}.")


def unpackable(packed: int) -> int:
    """So a small file cannot cost much."""
    return min(most("unpacked bytes"), max(ANY_PACKING_BYTES, PACKING * packed))


def require_unpackable(name: str, packed: int, unpacked: int) -> None:
    if unpacked > unpackable(packed):
        raise ExplorerError(
            f"{name} unpacks to more than the limit of {PACKING} times its size, or "
            f"{readable_size(most('unpacked bytes'))} in all. Use a part of it, or a plain CSV."
        )


def readable_size(size: float) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{max(1, round(size / 1e6))} MB"
