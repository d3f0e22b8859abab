"""Do two models of one shape come from the same initial weights?"""

import re

import numpy as np
import pandas as pd

from explorer import verdicts
from explorer.api import analysis
from explorer.api.analysis import Analysis, Name, Plan
from explorer.errors import ExplorerError
from explorer.figures.findings import Findings
from explorer.models.files import ModelFiles

_CLEARLY_SHARED = 0.02


@Analysis
def compare_weights(source_model: Name, target_model: Name, *, seed: int = 0) -> Plan:
    """The correlation of two models' weight matrices, block by block, beside a shuffled control."""
    models = analysis.locate(source_model, target_model)
    if len({(model.depth, model.width) for model in models}) > 1:
        raise _other_shape(models)

    def compute() -> Findings:
        matrices = _correlations(models, seed)
        table = matrices.groupby("layer")[["correlation", "shuffled"]].mean().reset_index()
        mean, control = table["correlation"].mean(), table["shuffled"].abs().max()
        check = verdicts.by_size("shuffled weights", mean, max(_CLEARLY_SHARED, 5 * control))
        ruling = (
            "They seem to share their origin, and so their coordinates."
            if check.beaten
            else "That gives no sign of a shared origin."
        )
        verdict = (
            f"The weights correlate at {mean:z.3f} on average; shuffled, at most {control:.3f}. "
            f"{ruling}"
        )
        caption = (
            f"Pearson correlation between the weight matrices of {models[0].label} and "
            f"{models[1].label}, averaged within each block ({len(matrices)} matrices). Control: "
            f"one side's entries shuffled, seed {seed}."
        )
        return Findings(
            table,
            verdict,
            caption,
            {"matrices": matrices},
            {"correlation": float(mean)},
            [],
            check.beaten,
        )

    return Plan(compute, models)


def _correlations(models: list[ModelFiles], seed: int) -> pd.DataFrame:
    from explorer.models import loading

    # Blocks only: the models' vocabularies differ, so their embeddings' rows do not correspond.
    first, second = (
        {
            name: weight
            for name, weight in loading.load_module(model)[0].base_model.named_parameters()
            if weight.ndim == 2 and re.search(r"\.\d+\.", name)
        }
        for model in models
    )
    if {name: w.shape for name, w in first.items()} != {
        name: w.shape for name, w in second.items()
    }:
        raise _other_shape(models)
    random, rows = np.random.default_rng(seed), []
    for name in first:
        a, b = (weights[name].detach().numpy() for weights in (first, second))
        shuffled = b[random.permutation(b.shape[0])][:, random.permutation(b.shape[1])]
        layer = int(re.findall(r"\.(\d+)\.", name)[0]) + 1
        rows.append((layer, name, *np.corrcoef([a.ravel(), b.ravel(), shuffled.ravel()])[0, 1:]))
    return pd.DataFrame(rows, columns=["layer", "matrix", "correlation", "shuffled"])


def _other_shape(models: list[ModelFiles]) -> ExplorerError:
    return ExplorerError(
        f"{models[0].label} and {models[1].label} differ in shape, so their weights cannot be "
        "compared."
    )
