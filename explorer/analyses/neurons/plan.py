"""The plans of the analyses of neurons."""

from collections.abc import Sequence
from typing import Any

from explorer.analyses.common import planning
from explorer.analyses.common.planning import Plan
from explorer.analyses.neurons import atlas, matrix, probes, summaries
from explorer.analyses.neurons import overlap as sharing
from explorer.analyses.neurons.atlas import Study
from explorer.analyses.neurons.request import AtlasSummary, Overlap
from explorer.analyses.neurons.result import AtlasSummaryResult, OverlapResult
from explorer.data import languages, treebanks, unimorph
from explorer.data.treebanks import Treebank
from explorer.errors import ExplorerError, require_count
from explorer.runtime import downloads, limits, settings

_FEWEST_IN_BACKGROUND = 4  # with fewer probes of other categories, shuffled labels are probed too

probe, neuron_values = probes.probe, probes.neuron_values


def atlas_summary(request: AtlasSummary) -> Plan:
    studies = atlas.all_shipped()

    def compute() -> AtlasSummaryResult:
        tables = {n: t.copy() for n, t in summaries.of_atlas(request.k, request.alpha).items()}
        as_published = (request.k, request.alpha) == (50, 0.05)
        notes = ["The paper's values are for k = 50 and alpha = 0.05."] * (not as_published)
        sizes = {"treebanks": len(studies[0].treebanks), "word_cap": studies[0].word_cap}
        return AtlasSummaryResult.of(tables.pop("table_1"), notes, **tables, **sizes)

    return Plan(compute, (), {"atlas": {s.model: s.revision for s in studies}}, worth_caching=False)


def overlap(request: Overlap) -> Plan:
    model, k, layer, added = request.model, request.k, request.layer, request.treebanks
    category = unimorph.category_named(request.category)
    compared = list(dict.fromkeys([category, unimorph.category_named(request.against or category)]))
    named = request.languages
    codes = None if named is None else list(dict.fromkeys(map(_treebank_language, named)))
    limits.require_within("languages", len(added))
    known = atlas.shipped_for(model)
    if known and (layer not in (None, known.layer) or k > known.k):
        known = None
    if known is None and codes is None and not added:
        raise ExplorerError(
            f"The atlas holds {atlas.K} neurons of the last layer of mBERT and XLM-R. For anything "
            "else, name the languages to probe now."
        )
    if known and not added:
        data = {
            "atlas": known.model,
            "revision": known.revision,
            "treebanks": _sources(known, compared, codes),
        }
        return Plan(
            lambda: matrix.of(request, compared, known, codes, sharing.background(known, compared)),
            (),
            data,
            worth_caching=False,
        )

    (files,) = planning.locate(model)
    require_count("k", k, 1, files.width)
    if known and (known.revision != files.revision or settings.precision() != "float32"):
        raise ExplorerError(
            f"The atlas was built in float32 from revision {known.revision[:8]} of {files.label}, "
            "and this run differs, so their neurons cannot be compared."
        )
    pinned = [] if known else codes or []
    limits.require_within("languages", len(pinned) + len(added))
    found = downloads.asking_once(treebanks.find, [*pinned, *added])
    rows = [*pinned, *(f"+ {source.name}" for source in found[len(pinned) :])]
    if len(set(rows)) < len(rows):
        raise ExplorerError("Two of the treebanks have the same name. Rename one.")
    sources: dict[str, Treebank] = dict(zip(rows, found, strict=True))
    at = probes.chosen_layer(files, layer)

    def compute() -> OverlapResult:
        from explorer.analyses.neurons import study

        def probed(categories: Sequence[str], **options: Any) -> Study:
            most = max(k, min(atlas.K, files.width))
            return study.run(files, sources, categories, layer=at, k=most, seed=0, **options)

        notes = [note for source in found for note in probes.remarks(files, source)]
        # With atlas rows, only the new rows are probed. Without, a second category is the baseline.
        floor = "Number" if category == unimorph.POS else unimorph.POS
        wanted = compared if known else list(dict.fromkeys([*compared, floor]))
        live = probed(wanted, transfer=True, donors=known.entries if known else ())
        lacking = [
            row for row in rows[len(pinned) :] if not any(row in live.of(c) for c in compared)
        ]
        notes += [str(probes.too_little(sources[row].name, category)) for row in lacking]
        rows_added = [row for row in rows[len(pinned) :] if row not in lacking]
        background = sharing.background(known or live, compared)
        if request.protocol == "default" and not known:
            others = [name for name in unimorph.CATEGORIES if name not in wanted]
            background += sharing.background(probed(others, second=None), compared)
            if len(background) < _FEWEST_IN_BACKGROUND:
                background += sharing.background(probed(compared, second="control"), compared)
        chosen = None if codes is None else [*codes, *rows_added]
        every = known.joined(live) if known else live
        return matrix.of(request, compared, every, chosen, background, notes)

    return Plan(compute, [files], {row: source.describe() for row, source in sources.items()})


def _treebank_language(language: str) -> str:
    return treebanks.pinned_language(language) or languages.find(language).code


def _sources(study: Study, categories: list[str], codes: list[str] | None) -> dict[str, Any]:
    probed = (code for category in categories for code in study.of(category))
    return {code: study.treebanks[code] for code in probed if codes is None or code in codes}
