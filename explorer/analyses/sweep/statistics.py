"""The first paper's Tables 1-3 from per-item changes, with paired tests clustered by concept."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from explorer.analyses.common import stats

BANDS = ("early", "middle", "late")


def by_layer(deltas: np.ndarray, conditions: Sequence[str], clusters: np.ndarray) -> pd.DataFrame:
    """`deltas` is [item, condition, layer from 1]."""
    layers = list(range(1, deltas.shape[2] + 1))
    return _summary(deltas, deltas > 0, conditions, clusters, {"layer": layers})


def by_band(deltas: np.ndarray, conditions: Sequence[str], clusters: np.ndarray) -> pd.DataFrame:
    """Of each item's mean over a third of the layers. `positive` is the layers' average."""
    thirds = [third for third in np.array_split(np.arange(deltas.shape[2]), 3) if len(third)]
    means, positive = (
        np.stack([values[..., third].mean(axis=2) for third in thirds], axis=2)
        for values in (deltas, deltas > 0)
    )
    spans = [f"{third[0] + 1}–{third[-1] + 1}" for third in thirds]
    columns = {"band": list(BANDS[: len(thirds)]), "layers": spans}
    return _summary(means, positive, conditions, clusters, columns)


def _summary(
    deltas: np.ndarray,
    positive: np.ndarray,
    conditions: Sequence[str],
    clusters: np.ndarray,
    columns: dict[str, list[str]] | dict[str, list[int]],
) -> pd.DataFrame:
    of = dict(zip(conditions, deltas.transpose(1, 0, 2), strict=True))
    frames = []
    for index, condition in enumerate(conditions):
        own = stats.clustered_mean(of[condition], clusters)
        frame = {
            "condition": condition,
            **columns,
            "mean": own.mean,
            "std": of[condition].std(axis=0, ddof=1),
            "low": own.low,
            "high": own.high,
            "positive": positive[:, index].mean(axis=0),
        }
        for rival, suffix in (("shuffled", ""), ("wrong", "_wrong")):
            tested = condition != "shuffled" if rival == "shuffled" else condition == "same"
            test = stats.clustered_mean(of[condition] - of[rival], clusters)
            columns_of_test = {"gain": test.mean, "p": test.p, "p_holm": stats.holm(test.p)}
            frame |= {name + suffix: v if tested else np.nan for name, v in columns_of_test.items()}
        frames.append(pd.DataFrame(frame))
    return pd.concat(frames, ignore_index=True)
