"""A table of prompts, each patched as by `patch`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from explorer import stats, verdicts
from explorer.api.analysis import Analysis, Name, Plan
from explorer.api.compare import headline
from explorer.api.patch import patch
from explorer.api.result import Result
from explorer.data import user_files, user_tables
from explorer.errors import ExplorerError
from explorer.figures.findings import Findings
from explorer.runtime import cache, limits, progress
from explorer.verdicts import Check

COLUMNS = ("source_prompt", "target_prompt", "answers")
OPTIONAL_COLUMNS = ("source_word", "target_word", "cue", "source_language")


@Analysis
def patch_many(
    source_model: Name,
    target_model: Name,
    prompts: Name,
    *,
    mode: str = "add",
    strength: float = 1.0,
    source_language: str | None = None,
    controls: int = 39,
    map: Result | None = None,
    seed: int = 0,
    site: str = "residual",
    span: int = 1,
    control: str = "cue",
) -> Plan:
    """`patch` for each row of a table, with the mean and spread of the effects by layer.

    Columns: source_prompt, target_prompt, answers (separated by |), and perhaps source_word,
    target_word, cue (separated by |) and source_language. A filled cell overrides the argument.
    """
    shared = {name: value for name, value in locals().items() if name != "prompts"}
    path = user_files.resolve(prompts)
    rows = user_tables.records(path, COLUMNS, OPTIONAL_COLUMNS)
    limits.require_within("prompts", len(rows))

    def on_line(row: user_tables.Record, error: ExplorerError) -> ExplorerError:
        return (
            error
            if type(error) is not ExplorerError
            else ExplorerError(f"{path.name}, line {row.line}: {error}")
        )

    calls = []
    for row in rows:
        own: dict[str, Any] = {
            name: cell.split("|") if name in ("answers", "cue") else cell
            for name, cell in row.cells.items()
            if cell or name in COLUMNS
        }
        try:
            calls.append(patch.prepare(**shared | own))
        except ExplorerError as error:
            raise on_line(row, error) from None

    def compute() -> Findings:
        results = []
        for row, call in zip(rows, progress.track(calls, "Patching the prompts"), strict=True):
            try:
                results.append(call.run())
            except ExplorerError as error:
                raise on_line(row, error) from None
        return _pooled(path.name, rows, results)

    data = {"prompts": path.name, "sha256": cache.digest([call.key for call in calls])}
    return Plan(compute, calls[0].plan.models, data)


def _pooled(name: str, rows: Sequence[user_tables.Record], results: Sequence[Result]) -> Findings:
    firsts = [
        r.table[r.table["answer"] == r.answers[0]].assign(line=row.line)
        for row, r in zip(rows, results, strict=True)
    ]
    every = pd.concat(firsts).query("condition not in ('baseline', 'unmapped')")
    each = every.groupby(["line", "condition", "layer"], sort=False)["effect"].mean().reset_index()
    table = (
        each.groupby(["condition", "layer"], sort=False)["effect"]
        .agg(["mean", "std"])
        .reset_index()
    )
    summary = pd.DataFrame(
        [
            {
                "line": row.line,
                **row.cells,
                "best_layer": r.best_layer,
                "effect": r.effect,
                "p": np.nan if r.p is None else r.p,
                "passed": {True: "yes", False: "no", None: "no verdict"}[r.passed],
                "cue": " | ".join(r.cue or []),
            }
            for row, r in zip(rows, results, strict=True)
        ]
    )
    own = table[table["condition"] == "patched"]
    control = each[each["condition"] != "patched"].groupby("layer")["effect"].mean()
    best = own.loc[own["mean"].idxmax()]
    text, passed = verdicts.tally("The patch", [_checks(r) for r in results], "prompts").after(
        f"The mean effect is largest at layer {best['layer']}: {best['mean']:z.2f} nats."
    )
    if len(results) > 1 and (decided := sum(r.passed is not None for r in results)):
        text += f" Of {decided}, chance would let {stats.ALPHA * decided:.1f} pass."
    curve = headline(own["layer"], own["mean"], control if len(control) else np.nan)
    caption = (
        f"Mean and standard deviation over the {len(rows)} prompts of {name}. The first of them: "
        f"{results[0].caption}"
    )
    notes = list(dict.fromkeys(note for result in results for note in result.notes))
    tables = {"prompts": summary, "effects": each, "headline": curve}
    return Findings(table, text, caption, tables, notes=notes, passed=passed)


def _checks(result: Result) -> list[Check]:
    """A row's checks as one, so that rows with different cues are counted together."""
    reasons = [check["evidence"] for check in result.checks if check["beaten"] is None]
    return [Check("its control", result.passed, "; ".join(reasons))] if result.checks else []
