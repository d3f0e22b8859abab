"""Verdicts on maps, and on the relation test."""

from typing import Any

import numpy as np
import pandas as pd

from explorer import stats, verdicts
from explorer.errors import require_choice
from explorer.figures.findings import Findings
from explorer.verdicts import Verdict

_GROUPS = {"test": "the test facts", "other": "the other facts", "all": "all facts"}
_RIVALS = {"unmapped": "unmapped states", "random": "random directions"}


def retrieval(row: "pd.Series[Any]", words: int) -> Verdict:
    levels = {"no map": row["unmapped"], "chance": row["chance"]}
    return _against("The map", row["retrieval"], words, levels).after(
        f"At layer {row['layer']:.0f}, the map finds the partner of {row['retrieval']:.1%} of "
        f"{words:,} held-out words."
    )


def relations(found: Findings, facts: str = "test") -> Verdict:
    require_choice("facts", facts, _GROUPS)
    layer = found.values["layer"]
    rows = found.table[(found.table["facts"] == facts) & (found.table["layer"] == layer)]
    first, chance = rows.set_index("condition")["first"], rows["chance"].iloc[0]
    main = "mapped" if "mapped" in first else "unmapped"
    levels = {name: first[c] for c, name in _RIVALS.items() if c in first and c != main}
    said = (
        f"At layer {layer}, the donor's answer ranks first in {first[main]:.0%} of the "
        f"{rows['pairs'].iloc[0]} pairs of {_GROUPS[facts]} with {main} states "
        f"({first['within']:.0%} within the target)."
    )
    # Pairs with one donor succeed or fail together, so each answer counts as one case.
    verdict = _against("That", first[main], round(1 / chance), levels | {"chance": chance})
    if facts == "test":
        return verdict.after(said, "The layer was chosen on the other facts.")
    rates = verdicts.listed([f"{level:.0%} for {name}" for name, level in levels.items()])
    return Verdict(
        f"{said} The controls give {rates}, and chance {chance:.1%}. No verdict: the layer was "
        f"chosen on {'these' if facts == 'other' else 'some of these'} facts.",
        None,
    )


def _against(subject: str, share: float, cases: int, levels: dict[str, float]) -> Verdict:
    low = stats.wilson_low(share, cases)
    checks = [
        verdicts.by_interval(name, low, level)._replace(evidence=f"{level:.1%}")
        for name, level in levels.items()
        if not np.isnan(level)
    ]
    return verdicts.judge(subject, checks).after(f"Its 95% interval starts at {max(low, 0):.1%}.")
