"""Fitting a map."""

from explorer.analyses.common import planning
from explorer.analyses.common.planning import Plan
from explorer.analyses.maps.request import FitMap
from explorer.analyses.maps.result import FitMapResult
from explorer.data import corpora, languages, user_files
from explorer.models import aligners, coverage
from explorer.runtime import limits


def fit_map(request: FitMap) -> Plan:
    corpus = user_files.named(request.corpus)
    codes, names = planning.unzipped(request.source, request.target, corpus=corpus)
    text = corpora.load(corpus, codes)
    rows = text.sample(request.n, request.seed)
    limits.require_within("sentences", len(rows))
    models, sampled = planning.locate(*names), text.at(rows)
    aligner, aligner_notes = (
        aligners.choose(request.aligner, sampled) if len(sampled) > 1 else (None, [])
    )

    def compute() -> FitMapResult:
        from explorer.analyses.maps import fitting
        from explorer.analyses.similarity.comparison import Comparison
        from explorer.engine import vectors

        texts, recipe = [sampled[code] for code in codes], vectors.Recipe("word", "last")
        notes = coverage.check_sides(zip(models, codes, texts, strict=True))
        with vectors.extracted(list(zip(models, texts, strict=True)), recipe) as sides:
            result = fitting.fit_layers(
                Comparison(texts, sides, recipe, 0, aligner), request.method
            )
        source, target = (
            f"{m.label}, {languages.name(c)}" for m, c in zip(models, codes, strict=True)
        )
        result.values |= {"source": source, "target": target, "models": [m.name for m in models]}
        result.notes += notes + aligner_notes * (aligner not in models)
        return result

    return Plan(compute, [*models, *filter(None, [aligner])], text.describe())
