"""The views whose verdict is their own. Every other view has that of the whole result."""

from collections.abc import Callable

from explorer.verdicts import Verdict
from explorer.words import maps, neurons, similarity

VERDICTS: dict[tuple[str, str], Callable[..., Verdict]] = {
    ("relations", "ranks"): maps.relations,
    ("cka", "heatmap"): similarity.heatmap,
    ("cka", "curves"): similarity.curves,
    ("cka_pair", "curves"): similarity.curves,
    ("cka_sizes", "heatmaps"): similarity.size_heatmaps,
    ("overlap", "transfer"): neurons.transfer,
    ("atlas_summary", "distributions"): neurons.distributions,
    ("atlas_summary", "genus"): neurons.genus,
    ("atlas_summary", "correlations"): neurons.correlations,
}
