"""The plan of a comparison of runs."""

import pandas as pd

from explorer.analyses.common.planning import Plan
from explorer.analyses.compare.request import Compare
from explorer.analyses.compare.result import CompareResult
from explorer.errors import ExplorerError


def compare(request: Compare) -> Plan:
    results, axes = request.results, request.results[0].AXES
    if axes is None or any(axes != result.AXES for result in results):
        raise ExplorerError("Only curves of one kind can share a chart: all patches, for instance.")
    names = request.labels or [f"Run {number}" for number in range(1, len(results) + 1)]
    if len(set(names)) != len(results) or len(names) != len(results):
        raise ExplorerError("Give each result a label of its own.")
    runs = dict(zip(names, results, strict=True))

    def compute() -> CompareResult:
        table = pd.concat(
            [run.headline.assign(run=name) for name, run in runs.items()], ignore_index=True
        )
        return CompareResult.of(
            table[["run", "x", "value", "control"]],
            runs={
                name: {"verdict": r.verdict, "passed": r.passed, "caption": r.caption}
                for name, r in runs.items()
            },
            x_title=axes[0],
            y_title=axes[1],
            control_name=axes[2],
        )

    return Plan(compute, worth_caching=False)
