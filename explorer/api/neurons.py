"""The neurons that languages share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from explorer import downloads, limits, settings
from explorer.api import analysis
from explorer.api.analysis import Analysis, Name, Plan
from explorer.api.probes import METHOD, MOST_NEURONS, chosen_layer, too_little
from explorer.data import languages as language_table
from explorer.data import treebanks as treebank_files
from explorer.data import unimorph
from explorer.data.treebanks import Treebank
from explorer.errors import ExplorerError, require_count
from explorer.figures.findings import Findings
from explorer.models import catalogue
from explorer.neurons import atlas
from explorer.neurons import overlap as sharing
from explorer.neurons.atlas import Entry, Study


def require_alpha(alpha: float) -> None:
    if not isinstance(alpha, float) or not 0 < alpha < 1:
        raise ExplorerError(f"alpha must lie between 0 and 1, not {alpha!r}.")


def shipped_study(model: Name) -> Study | None:
    entry = catalogue.find(model) if isinstance(model, str) else None
    return atlas.shipped(entry.name) if entry else None


@Analysis
def overlap(
    model: Name,
    category: str,
    *,
    languages: Sequence[str] | None = None,
    k: int = 50,
    alpha: float = 0.05,
    treebanks: Sequence[Name] = (),
    layer: int | None = None,
) -> Plan:
    """How many of their top k neurons each two languages share.

    The atlas answers at once for the last layer of mBERT and XLM-R. Other models and layers are
    probed now, and so are `treebanks`, which become further rows.
    """
    category = unimorph.category_named(category)
    require_count("k", k, 1, MOST_NEURONS)
    require_alpha(alpha)
    if isinstance(languages, str) or isinstance(treebanks, str):
        raise ExplorerError("Give languages and treebanks as lists.")
    codes = None if languages is None else list(dict.fromkeys(map(_treebank_language, languages)))
    limits.require_within("languages", len(treebanks))
    known = shipped_study(model)
    if known and (layer not in (None, known.layer) or k > known.k):
        known = None
    if known is None and codes is None and not treebanks:
        raise ExplorerError(
            f"The atlas holds {atlas.K} neurons of the last layer of mBERT and XLM-R. For anything "
            "else, name the languages to probe now."
        )
    if known and not treebanks:
        data = {
            "atlas": known.model,
            "revision": known.revision,
            "treebanks": _sources(known, category, codes),
        }
        return Plan(
            lambda: _overlap_findings(known, category, codes, k, alpha),
            (),
            data,
            worth_caching=False,
        )

    (files,) = analysis.locate(model)
    require_count("k", k, 1, files.width)
    if known and (known.revision != files.revision or settings.precision() != "float32"):
        raise ExplorerError(
            f"The atlas was built in float32 from revision {known.revision[:8]} of {files.label}, "
            "and this run differs, so their neurons cannot be compared."
        )
    pinned = [] if known else codes or []
    limits.require_within("languages", len(pinned) + len(treebanks))
    found = downloads.asking_once(treebank_files.find, [*pinned, *treebanks])
    rows = [*pinned, *(f"+ {source.name}" for source in found[len(pinned) :])]
    if len(set(rows)) < len(rows):
        raise ExplorerError("Two of the treebanks have the same name. Rename one.")
    sources: dict[str, Treebank] = dict(zip(rows, found, strict=True))
    at = chosen_layer(files, layer)

    def compute() -> Findings:
        from explorer.neurons import study

        # Beside the atlas, only the new rows are probed. Else a second category gives the floor.
        second = "Number" if category == unimorph.POS else unimorph.POS
        wanted = [category] if known else [category, second]
        live = study.run(
            files,
            sources,
            wanted,
            layer=at,
            k=max(k, min(atlas.K, files.width)),
            seed=0,
            transfer=not known,
        )
        for row in rows[len(pinned) :]:
            if row not in live.of(category):
                raise too_little(sources[row].name, category)
        chosen = None if codes is None else [*codes, *rows[len(pinned) :]]
        return _overlap_findings(known.joined(live) if known else live, category, chosen, k, alpha)

    return Plan(compute, [files], {row: source.describe() for row, source in sources.items()})


def _treebank_language(language: str) -> str:
    return treebank_files.pinned_language(language) or language_table.find(language).code


def _sources(study: Study, category: str, codes: list[str] | None) -> dict[str, Any]:
    return {
        code: study.treebanks[code] for code in study.of(category) if codes is None or code in codes
    }


def _overlap_findings(
    study: Study, category: str, rows: list[str] | None, k: int, alpha: float
) -> Findings:
    every = study.of(category)
    entries: dict[str, Entry] = sharing.by_family(
        {row: every[row] for row in (every if rows is None else rows) if row in every}
    )
    lacking = [language_table.name(row) for row in rows or [] if row not in every]
    notes = [f"Too little {category} for a probe in: {', '.join(lacking)}."] * bool(lacking)
    if len(entries) < 2:
        have = ", ".join(map(language_table.name, every)) or "no language"
        raise ExplorerError(
            " ".join(
                [f"An overlap needs two languages, and {category} is probed in: {have}.", *notes]
            )
        )
    table = sharing.pairs(entries, k, study.width, alpha)
    levels, label = sharing.references(study, entries, k), catalogue.label(study.model)
    reference = {
        "chance": "by chance",
        "floor": "with another category",
        "ceiling": "with the same language on another split",
    }
    listed = ", ".join(
        f"{levels[name]:.1f}% {words}"
        for name, words in reference.items()
        if levels[name] is not None
    )
    verdict = (
        f"Two languages share {table['percent'].mean():.1f}% of their top {k} neurons on average, "
        f"against {listed}. {table['significant'].sum()} of {len(table)} pairs share "
        "significantly more than chance."
    )
    caption = (
        f"Overlap of the top {k} neurons for {category} in layer {study.layer} of {label}, "
        f"between {len(entries)} Universal Dependencies treebanks of at most {study.word_cap:,} "
        f"words each. {METHOD}, seed {study.seed}. Marked pairs are significant (hypergeometric "
        f"test, Holm, {alpha:g}). References: {listed}."
    )
    chosen = np.array([entry["neurons"][:k] for entry in entries.values()])
    ranks = pd.DataFrame(
        {
            "language": np.repeat(list(entries), k),
            "rank": np.tile(np.arange(1, k + 1), len(entries)),
            "neuron": chosen.flatten(),
        }
    )
    tables = {
        "probes": sharing.probes(study, entries, k),
        "ranks": ranks,
        "transfer": sharing.transfer(entries if k == study.k else {}),
    }
    return Findings(
        table,
        verdict,
        caption,
        tables,
        levels | {"title": f"{category} in {label}, layer {study.layer}"},
        notes,
    )


def neuron_uses(model: Name, neuron: int, k: int = 50) -> pd.DataFrame:
    """Every language and category of the atlas that has this neuron among its top k."""
    study = shipped_study(model)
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
