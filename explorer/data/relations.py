"""Facts for the relation test: a subject, a prompt that holds it, and the answer that follows."""

import os
from dataclasses import dataclass

from explorer.data import facts, sources, user_tables
from explorer.data.pairs import rows_in
from explorer.errors import ExplorerError
from explorer.runtime import limits

COLUMNS = ("id", "language", "subject", "answer", "prompt")
FEWEST_FACTS = 6


@dataclass(frozen=True)
class Fact:
    id: str
    source_prompt: str
    source_subject: str
    target_prompt: str
    target_subject: str
    answer: str


def load(table: str | os.PathLike[str], source: str, target: str) -> tuple[str, list[Fact]]:
    """The table's name, and its facts that are in both languages."""
    if table == "starter":
        name, rows = "the starter capitals (model-written)", facts.rows("capitals", "starter")
    else:
        file = sources.find(table)
        name, rows = file.path.name, user_tables.unique(file, COLUMNS[:2], COLUMNS[2:])
    theirs = {row["id"]: row for row in rows_in(rows, source, name)}
    found = [
        Fact(r["id"], other["prompt"], other["subject"], r["prompt"], r["subject"], r["answer"])
        for r in rows_in(rows, target, name)
        if (other := theirs.get(r["id"]))
    ]
    if len(found) < FEWEST_FACTS:
        raise ExplorerError(
            f"The test needs {FEWEST_FACTS} facts in both languages, and {name} has {len(found)}."
        )
    limits.require_within("facts", len(found))
    return name, found
