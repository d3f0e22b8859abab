"""What an analysis found: all that a figure is drawn from."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd


@dataclass(repr=False, eq=False)
class Findings:
    table: pd.DataFrame
    verdict: str
    caption: str  # models, data, n, method and control
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    values: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    passed: bool | None = None  # whether it beats every control; None if that was not decided
    arrays: dict[str, np.ndarray] = field(default_factory=dict)  # a map's matrices
