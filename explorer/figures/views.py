"""Which figures each analysis has. The first is its default."""

from collections.abc import Callable
from typing import Any

from explorer.errors import ExplorerError, require_choice
from explorer.figures import experiments, neurons, patching, similarity, style
from explorer.figures.findings import Findings
from explorer.figures.style import Spec

VIEWS: dict[str, dict[str, Callable[..., Spec]]] = {
    "patch": {
        "shares": patching.shares,
        "effect": patching.effect,
        "bars": patching.bars,
        "next_tokens": patching.next_tokens,
    },
    "patch_grid": {"grid": patching.grid},
    "patch_many": {"mean": patching.many},
    "continuation": {"texts": patching.texts},
    "heads": {"heads": patching.grid},
    "compare_weights": {"weights": patching.weights},
    "sweep": {"curves": experiments.sweep},
    "fit_map": {"retrieval": experiments.retrieval, "spaces": experiments.spaces},
    "relations": {"ranks": experiments.relations},
    "cka": {
        "heatmap": similarity.heatmap,
        "curves": similarity.curves,
        "neighbours": similarity.neighbours,
        "all_pairs": similarity.all_pairs,
        "tree": similarity.tree,
        "syntax": similarity.syntax,
    },
    "cka_pair": {
        "curves": similarity.curves,
        "neighbours": similarity.neighbours,
        "layers": similarity.layers,
        "links": similarity.links,
    },
    "cka_sizes": {"heatmaps": similarity.size_heatmaps, "by_size": similarity.size_curve},
    "probe": {"curve": neurons.probe},
    "overlap": {"matrix": neurons.overlap, "transfer": neurons.transfer},
    "neuron_values": {"classes": neurons.neuron_values},
    "atlas_summary": {
        "table_1": neurons.table_one,
        "distributions": neurons.distributions,
        "genus": neurons.genus,
        "correlations": neurons.correlations,
    },
    "compare": {"runs": experiments.compared},
    "hidden_states": {"states": experiments.hidden_states},
    "cka_traps": {"traps": experiments.traps},
}


def draw(
    analysis: str,
    found: Findings,
    view: str | None,
    width: int,
    *,
    title: str | None = None,
    x_title: str | None = None,
    y_title: str | None = None,
    **options: Any,
) -> Spec:
    """`width` is the whole figure's, in pixels."""
    views = VIEWS[analysis]
    view = view or next(iter(views))
    require_choice("view", view, views)
    if unknown := options.keys() - views[view].__annotations__.keys():
        raise ExplorerError(f"The view {view} has no option {min(unknown)}.")
    return style.finished(views[view](found, width, **options), title, x_title, y_title)
