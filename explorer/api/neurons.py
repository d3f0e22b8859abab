"""The neurons that languages share."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from explorer.api import analysis
from explorer.api.analysis import Analysis, Name, Plan
from explorer.api.overlap_matrix import PROTOCOLS, Matrix
from explorer.api.probes import MOST_NEURONS, chosen_layer, remarks, too_little
from explorer.data import languages as language_table
from explorer.data import treebanks as treebank_files
from explorer.data import unimorph
from explorer.data.treebanks import Treebank
from explorer.errors import ExplorerError, require_choice, require_count
from explorer.figures.findings import Findings
from explorer.models import catalogue
from explorer.neurons import atlas
from explorer.neurons import overlap as sharing
from explorer.neurons.atlas import Study
from explorer.runtime import downloads, limits, settings

_FEWEST_IN_BACKGROUND = 4  # with fewer probes of other categories, shuffled labels are probed too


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
    protocol: str = "default",
    against: str | None = None,
) -> Plan:
    """How many of their top k neurons each two languages share.

    The atlas answers at once for the last layer of mBERT and XLM-R. Other models and layers are
    probed now, and so are `treebanks`, which become further rows.

    A pair is marked when it shares more than probes of other categories would; with
    `protocol="paper"`, more than neurons drawn uniformly. `against` names another category for the
    columns, as a control: that matrix should have no marks.
    """
    category = unimorph.category_named(category)
    compared = list(dict.fromkeys([category, unimorph.category_named(against or category)]))
    require_choice("protocol", protocol, PROTOCOLS)
    matrix = Matrix(compared, k, alpha, protocol)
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
            "treebanks": _sources(known, compared, codes),
        }
        return Plan(
            lambda: matrix.findings(known, codes, sharing.background(known, compared)),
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

        def probed(categories: Sequence[str], **options: Any) -> Study:
            most = max(k, min(atlas.K, files.width))
            return study.run(files, sources, categories, layer=at, k=most, seed=0, **options)

        notes = [note for source in found for note in remarks(files, source)]
        # Beside the atlas, only the new rows are probed. Else a second category gives the floor.
        floor = "Number" if category == unimorph.POS else unimorph.POS
        wanted = compared if known else list(dict.fromkeys([*compared, floor]))
        live = probed(wanted, transfer=not known)
        for row in rows[len(pinned) :]:
            if not any(row in live.of(name) for name in compared):
                raise too_little(sources[row].name, category)
        background = sharing.background(known or live, compared)
        if protocol == "default" and not known:
            others = [name for name in unimorph.CATEGORIES if name not in wanted]
            background += sharing.background(probed(others, second=None), compared)
            if len(background) < _FEWEST_IN_BACKGROUND:
                background += sharing.background(probed(compared, second="control"), compared)
        chosen = None if codes is None else [*codes, *rows[len(pinned) :]]
        result = matrix.findings(known.joined(live) if known else live, chosen, background)
        result.notes += notes
        return result

    return Plan(compute, [files], {row: source.describe() for row, source in sources.items()})


def _treebank_language(language: str) -> str:
    return treebank_files.pinned_language(language) or language_table.find(language).code


def _sources(study: Study, categories: list[str], codes: list[str] | None) -> dict[str, Any]:
    probed = (code for category in categories for code in study.of(category))
    return {code: study.treebanks[code] for code in probed if codes is None or code in codes}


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
