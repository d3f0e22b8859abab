"""The correlation of two models' weights."""

import re

import numpy as np
import pandas as pd

from explorer.analyses.common import planning
from explorer.analyses.common.planning import Plan
from explorer.analyses.weights.request import CompareWeights
from explorer.analyses.weights.result import CompareWeightsResult
from explorer.errors import ExplorerError
from explorer.models.files import ModelFiles


def compare_weights(request: CompareWeights) -> Plan:
    models = planning.locate(request.source_model, request.target_model)
    if len({(model.depth, model.width) for model in models}) > 1:
        raise _other_shape(models)

    def compute() -> CompareWeightsResult:
        matrices = _correlations(models, request.seed)
        table = matrices.groupby("layer")[["correlation", "shuffled"]].mean().reset_index()
        mean, names = float(table["correlation"].mean()), [model.label for model in models]
        return CompareWeightsResult.of(table, matrices=matrices, correlation=mean, models=names)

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
