"""Looking into the atlas, and building it."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from explorer.analyses.common import planning
from explorer.analyses.neurons import atlas, probes
from explorer.data import treebanks, unimorph
from explorer.errors import ExplorerError, require_count
from explorer.fields import Count, Name, checked
from explorer.models import catalogue
from explorer.runtime import downloads


@checked
def neuron_uses(model: Name, neuron: Count, k: Count = 50) -> pd.DataFrame:
    """Every language and category of the atlas that has this neuron among its top k."""
    study = atlas.shipped_for(model)
    if study is None:
        raise ExplorerError("The atlas covers mBERT, XLM-R base and XLM-R large.")
    require_count("neuron", neuron, 0, study.width - 1)
    require_count("k", k, 1, study.k)
    rows = [
        (
            entry["language"],
            entry["category"],
            entry["neurons"].index(neuron) + 1,
            atlas.is_weak(entry, k),
        )
        for entry in study.entries
        if neuron in entry["neurons"][:k]
    ]
    return pd.DataFrame(rows, columns=["language", "category", "rank", "weak"]).sort_values(
        "rank", ignore_index=True
    )


@checked
def build_atlas(
    folder: Name, models: Sequence[Name] = catalogue.ENCODERS, languages: Sequence[str] = ()
) -> list[Path]:
    """Probe every pinned treebank for every category, and write one file a model. It resumes."""
    from explorer.analyses.neurons import study

    found = downloads.asking_once(treebanks.pinned, languages or treebanks.pinned_languages())
    sources = {str(treebank.language): treebank for treebank in found}
    located = planning.locate(*models)
    # Text that a model cannot read is refused now, before hours of work.
    for files in located:
        for treebank in found:
            probes.remarks(files, treebank)
    return [
        study.run(
            files, sources, unimorph.CATEGORIES, layer=files.depth, k=atlas.K, seed=0, transfer=True
        ).write(Path(folder))
        for files in located
    ]
