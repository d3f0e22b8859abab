"""Every limit on input, in one place. docs/limits.md lists them."""

from explorer.errors import ExplorerError
from explorer.runtime import settings

PROMPT_TOKENS = 512
PROMPT_CHARACTERS = 20_000
ANSWERS = 8
ANSWER_TOKENS = 32
CONTROLS = 199
SEED = 2**32 - 1
FILE_BYTES = 200 * 10**6
RESULT_BYTES = 8 * 10**9
UNPACKED_BYTES = 500 * 10**6
HOSTED_UPLOAD_BYTES = 2 * 10**9  # of all visitors together
TABLE_ROWS = 1_000_000
TREEBANK_WORDS = 40_000

# On a user's own machine, and for a visitor to a hosted app.
_JOB_SIZES = {
    "sweep items": (5_000, 500),
    "sentences": (5_000, 1_000),
    "languages": (400, 12),
    "prompts": (500, 50),
    "facts": (200, 40),
}


def most(what: str) -> int:
    own, hosted = _JOB_SIZES[what]
    return hosted if settings.hosted_models() else own


def require_within(what: str, count: int) -> None:
    if count > most(what):
        raise ExplorerError(f"{count:,} {what} are too many: the limit is {most(what):,}.")
