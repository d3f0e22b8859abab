"""Every limit on input, in one place. docs/limits.md lists them."""

import sys

from explorer.errors import ExplorerError
from explorer.runtime import hosting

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
UNPACKED_BYTES = 500 * 10**6
TABLE_ROWS = 1_000_000
TREEBANK_WORDS = 40_000

# On a user's own machine, and for a visitor to a hosted app.
_JOB_SIZES = {
    "sweep items": (5_000, 500),
    "sentences": (5_000, 1_000),
    "languages": (400, 12),
    "prompts": (500, 50),
    "facts": (200, 40),
    "long runs at once": (sys.maxsize, 32),
    "bytes of all uploads": (sys.maxsize, 2 * 10**9),
}


def most(what: str) -> int:
    own, hosted = _JOB_SIZES[what]
    return own if hosting.is_own_machine() else hosted


def require_within(what: str, count: int) -> None:
    if count > most(what):
        raise ExplorerError(f"{count:,} {what} are too many: the limit is {most(what):,}.")
