"""A table of prompts, each patched as by `patch`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from explorer.analyses.common import verdicts
from explorer.analyses.common.planning import Plan
from explorer.analyses.common.result import headline
from explorer.analyses.patch.request import Patch, PatchMany, PatchOptions
from explorer.analyses.patch.result import OUTCOMES, PatchManyResult, PatchResult
from explorer.analyses.patch.setup import Setup
from explorer.data import sources, user_files, user_tables
from explorer.data.user_tables import Record
from explorer.errors import ExplorerError
from explorer.runtime import cache, limits, progress

COLUMNS = ("source_prompt", "target_prompt", "answers")
OPTIONAL_COLUMNS = ("source_word", "target_word", "cue", "source_language")


def plan(request: PatchMany) -> Plan:
    file = sources.find(user_files.named(request.prompts))
    path, rows = file.path, user_tables.records(file, COLUMNS, OPTIONAL_COLUMNS)
    limits.require_within("prompts", len(rows))
    shared: dict[str, Any] = request.shared(PatchOptions) | {
        "source_model": request.source_model,
        "target_model": request.target_model,
    }
    requests, calls = [], []
    for row in rows:
        own: dict[str, Any] = {
            name: cell.split("|") if name in ("answers", "cue") else cell
            for name, cell in row.cells.items()
            if cell or name in COLUMNS
        }
        with _naming(path, row):
            requests.append(Patch(**shared | own))
            calls.append(requests[-1].prepare())

    def compute() -> PatchManyResult:
        from explorer.analyses.patch import work

        results, tokens = [], 0
        for row, each in zip(rows, requests, strict=True):
            with _naming(path, row):
                tokens += work.Prompts(Setup(each)).tokens_to_run()
        limits.require_within("tokens to run for a table of prompts", tokens, work.REMEDY)
        for row, call in zip(rows, progress.track(calls, "Patching the prompts"), strict=True):
            with _naming(path, row):
                results.append(call.run())
        return _pooled(rows, results)

    data = {"prompts": path.name, "sha256": cache.digest([call.provenance for call in calls])}
    return Plan(compute, calls[0].plan.models, data)


@contextmanager
def _naming(path: Path, row: Record) -> Iterator[None]:
    try:
        yield
    except ExplorerError as error:
        # A question about a download is not an error in this row.
        if type(error) is not ExplorerError:
            raise
        raise ExplorerError(f"{path.name}, line {row.line}: {error}") from None


def _pooled(rows: Sequence[Record], results: Sequence[PatchResult]) -> PatchManyResult:
    firsts = [
        result.table[result.table["answer"] == result.answers[0]].assign(line=row.line)
        for row, result in zip(rows, results, strict=True)
    ]
    every = pd.concat(firsts).query("condition not in ('baseline', 'unmapped')")
    each = every.groupby(["line", "condition", "layer"], sort=False)["effect"].mean().reset_index()
    table = (
        each.groupby(["condition", "layer"], sort=False)["effect"]
        .agg(["mean", "std"])
        .reset_index()
    )
    summary = pd.DataFrame(
        {
            "line": row.line,
            **row.cells,
            "cue": " | ".join(result.cue or []),
            "best_layer": result.best_layer,
            "effect": result.effect,
            "p": np.nan if result.p is None else result.p,
            "passed": OUTCOMES[result.passed],
            "why_no_verdict": verdicts.reasons(result.checks()),
        }
        for row, result in zip(rows, results, strict=True)
    )
    own = table[table["condition"] == "patched"]
    control = each[each["condition"] != "patched"].groupby("layer")["effect"].mean()
    return PatchManyResult.of(
        table,
        [note for result in results for note in result.notes],
        prompts=summary,
        effects=each,
        headline=headline(own["layer"], own["mean"], control if len(control) else np.nan),
        first_caption=results[0].caption,
    )
