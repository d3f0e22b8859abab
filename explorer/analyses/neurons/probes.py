"""Probes of one treebank."""

import pandas as pd

from explorer.analyses.common import planning
from explorer.analyses.common.planning import Plan
from explorer.analyses.common.result import headline
from explorer.analyses.neurons import atlas
from explorer.analyses.neurons.request import NeuronValues, Probe
from explorer.analyses.neurons.result import NeuronValuesResult, ProbeResult
from explorer.analyses.neurons.splits import FEWEST_PER_VALUE
from explorer.analyses.neurons.summaries import QUANTILES
from explorer.data import languages, treebanks, unimorph
from explorer.data.treebanks import Treebank
from explorer.errors import ExplorerError, require_count
from explorer.models import coverage
from explorer.models.files import ModelFiles


def chosen_layer(files: ModelFiles, layer: int | None) -> int:
    require_count("layer", files.depth if layer is None else layer, 0, files.depth)
    return files.depth if layer is None else layer


def remarks(files: ModelFiles, source: Treebank) -> list[str]:
    """What the model does not read of a treebank. Too much of that is refused."""
    sample = treebanks.sample(source)
    texts = [sentence.text for sentence in sample.sentences]
    notes = coverage.check(files, {source.language or source.name: texts})
    if sample.withheld:
        notes.append(
            f"{sample.withheld:,} sentences of {source.name} were left out: they have no text."
        )
    return notes


def too_little(name: str, category: str) -> ExplorerError:
    return ExplorerError(
        f"{name} has too little {category} for a probe: it needs two values with at least "
        f"{FEWEST_PER_VALUE} words in each of the three splits. Choose another category or "
        "treebank."
    )


def probe(request: Probe) -> Plan:
    category, source = unimorph.category_named(request.category), treebanks.find(request.treebank)
    (files,) = planning.locate(request.model)
    require_count("k", request.k, 1, files.width)
    layer, k = chosen_layer(files, request.layer), request.k

    def compute() -> ProbeResult:
        from explorer.analyses.neurons import study

        notes = remarks(files, source)
        found = study.run(
            files,
            {source.name: source},
            [category],
            layer=layer,
            k=k,
            seed=request.seed,
            second="control",
        )
        if not found.entries:
            raise too_little(source.name, category)
        (entry,), read = found.entries, found.treebanks[source.name]
        curves = [of + score for of in ("", "random_", "control_") for score in ("nmi", "accuracy")]
        table = pd.DataFrame(
            {"k": range(1, k + 1), "neuron": entry["neurons"]} | {c: entry[c] for c in curves}
        )
        if read["capped"]:
            notes.append(
                f"{read['words']:,} of the treebank's words are used: the cap is "
                f"{found.word_cap:,}."
            )
        if lost := read["without_tokens"]:
            notes.append(
                f"{lost:,} words were left out: they have no token, or their sentence is too long."
            )
        return ProbeResult.of(
            table,
            notes,
            **{
                name: entry[name]
                for name in ("category", "neurons", "majority", "tokens", "random_sets")
            },
            model=files.label,
            layer=layer,
            classes=entry["values"],
            nmi=entry["nmi"][-1],
            accuracy=entry["accuracy"][-1],
            weak=atlas.is_weak(entry, k),
            headline=headline(table["k"], table["nmi"], table["random_nmi"]),
        )

    return Plan(compute, [files], source.describe())


def neuron_values(request: NeuronValues) -> Plan:
    category, source = unimorph.category_named(request.category), treebanks.find(request.treebank)
    (files,), neuron = planning.locate(request.model), request.neuron
    require_count("neuron", neuron, 0, files.width - 1)
    layer = chosen_layer(files, request.layer)

    def compute() -> NeuronValuesResult:
        from explorer.analyses.neurons import features

        notes = remarks(files, source)
        vectors, words = features.word_vectors(files, treebanks.sample(source).sentences, layer)
        labels = pd.Series([word.labels.get(category) for word in words], name="value")
        labels = labels[labels.map(labels.value_counts()) >= FEWEST_PER_VALUE]
        if labels.nunique() < 2:
            raise too_little(source.name, category)
        values = pd.DataFrame(vectors[labels.index], index=labels.index)
        groups = values[neuron].astype(float).groupby(labels)
        table = pd.DataFrame(
            {"words": groups.size()} | {name: groups.quantile(q) for name, q in QUANTILES.items()}
        )
        between = (values.groupby(labels).mean() - values.mean()) ** 2
        explained = between.mul(groups.size(), axis=0).sum() / (values.var(ddof=0) * len(values))
        return NeuronValuesResult.of(
            table.reset_index(),
            notes,
            neuron=neuron,
            category=category,
            model=files.label,
            layer=layer,
            title=f"{languages.name(source.language or source.name)}, {files.label}",
            explained=float(explained.fillna(0)[neuron]),
            median_explained=float(explained.median()),
        )

    return Plan(compute, [files], source.describe())
