"""Several runs on one chart."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from explorer import verdicts
from explorer.api.analysis import Analysis, Plan
from explorer.api.result import Result
from explorer.errors import ExplorerError
from explorer.figures.findings import Findings

MOST_RUNS = 4
_CKA = ("Layer", "CKA", "the shuffled control")

# Each analysis's headline curve: its x, its y, and its control.
_AXES = {
    "patch": ("Patched layer", "Effect (nats)", "the controls' 95th percentile"),
    "patch_many": ("Patched layer", "Mean effect (nats)", "the controls' mean"),
    "sweep": ("Patched layer", "Change for the same concept", "the shuffled control"),
    "fit_map": ("Target layer", "Held-out words retrieved", "chance"),
    "relations": ("Patched layer", "Donor's answer ranks first", "random directions"),
    "cka": _CKA,
    "cka_pair": _CKA,
    "probe": ("Neurons used (k)", "Test NMI", "random neurons"),
}


def headline(x: ArrayLike, value: ArrayLike, control: ArrayLike) -> pd.DataFrame:
    """The one curve by which a run is compared with others."""
    columns = np.broadcast_arrays(
        np.asarray(x), np.asarray(value), np.asarray(control, dtype=float)
    )
    return pd.DataFrame(dict(zip(("x", "value", "control"), columns, strict=True)))


def axes_of(result: Result) -> tuple[str, str, str] | None:
    """Runs can share a chart when these are equal."""
    return _AXES.get(result.analysis)


@Analysis
def compare(results: Sequence[Result], *, labels: Sequence[str] | None = None) -> Plan:
    """The headline curves of up to four results, each with its control."""
    if not 1 <= len(results) <= MOST_RUNS or not all(isinstance(r, Result) for r in results):
        raise ExplorerError(f"Give 1 to {MOST_RUNS} results to compare.")
    axes = axes_of(results[0])
    if axes is None or any(axes_of(result) != axes for result in results):
        raise ExplorerError("Only curves of one kind can share a chart: all patches, for instance.")
    names = labels or [f"Run {number}" for number in range(1, len(results) + 1)]
    if len(set(names)) != len(results) or len(names) != len(results):
        raise ExplorerError("Give each result a label of its own.")
    runs = dict(zip(names, results, strict=True))

    def compute() -> Findings:
        table = pd.concat(
            [r.tables["headline"].assign(run=name) for name, r in runs.items()], ignore_index=True
        )
        return Findings(
            table[["run", "x", "value", "control"]],
            " ".join(f"{name}: {result.verdict}" for name, result in runs.items()),
            " ".join(f"{name}: {result.caption}" for name, result in runs.items()),
            values=dict(zip(("x_title", "y_title", "control_name"), axes, strict=True)),
            passed=verdicts.all_of(result.passed for result in results),
        )

    return Plan(compute, worth_caching=False)
