"""The atlas as a whole: its summaries, and the command that builds it."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import pandas as pd

from explorer.api import analysis
from explorer.api.analysis import Analysis, Name, Plan
from explorer.api.neurons import require_alpha
from explorer.api.probes import remarks
from explorer.data import treebanks, unimorph
from explorer.errors import require_count
from explorer.figures.findings import Findings
from explorer.models import catalogue
from explorer.neurons import analyses, atlas
from explorer.runtime import downloads
from explorer.words import neurons as words


def _studies() -> list[atlas.Study]:
    return [study for model in catalogue.ENCODERS if (study := atlas.shipped(model))]


@lru_cache(maxsize=8)
def _summaries(k: int, alpha: float) -> dict[str, pd.DataFrame]:
    return analyses.summarise(_studies(), k, alpha)


@Analysis
def atlas_summary(*, k: int = 50, alpha: float = 0.05) -> Plan:
    """The second paper's Table 1, beside its published values, and its Figures 1, 3, 4 and 5."""
    require_count("k", k, 1, atlas.K)
    require_alpha(alpha)
    studies = _studies()

    def compute() -> Findings:
        tables = {name: table.copy() for name, table in _summaries(k, alpha).items()}
        table = tables.pop("table_1")
        caption = (
            f"Overlap of the top {k} last-layer neurons of {', '.join(table['encoder'].unique())} "
            f"between {len(studies[0].treebanks)} Universal Dependencies treebanks of at most "
            f"{studies[0].word_cap:,} words each, from latent-variable probes. Significance: "
            f"the paper's hypergeometric test, Holm, {alpha:g}. "
            "Controls: chance, and another category."
        )
        notes = ["The paper's values are for k = 50 and alpha = 0.05."] * ((k, alpha) != (50, 0.05))
        found = Findings(table, "", caption, tables, notes=notes)
        found.verdict = words.table_one(found).text
        return found

    return Plan(compute, (), {"atlas": {s.model: s.revision for s in studies}}, worth_caching=False)


def build_atlas(
    folder: Name, models: Sequence[Name] = catalogue.ENCODERS, languages: Sequence[str] = ()
) -> list[Path]:
    """Probe every pinned treebank for every category, and write one file a model. It resumes."""
    from explorer.neurons import study

    found = downloads.asking_once(treebanks.pinned, languages or treebanks.pinned_languages())
    sources = {str(treebank.language): treebank for treebank in found}
    located = analysis.locate(*models)
    for files in located:
        for treebank in found:
            remarks(files, treebank)  # refuses what the model cannot read, before hours of work
    return [
        study.run(
            files, sources, unimorph.CATEGORIES, layer=files.depth, k=atlas.K, seed=0, transfer=True
        ).write(Path(folder))
        for files in located
    ]
