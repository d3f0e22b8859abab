"""Probes of one treebank."""

import numpy as np
import pandas as pd

from explorer.api import analysis
from explorer.api.analysis import Analysis, Name, Plan
from explorer.api.compare import headline
from explorer.data import languages as language_table
from explorer.data import treebanks as treebank_files
from explorer.data import unimorph
from explorer.data.treebanks import Treebank
from explorer.errors import ExplorerError, require_count
from explorer.figures.findings import Findings
from explorer.models import catalogue, coverage
from explorer.models.files import ModelFiles
from explorer.neurons import atlas
from explorer.neurons.analyses import QUANTILES
from explorer.neurons.atlas import Study
from explorer.neurons.splits import FEWEST_PER_VALUE
from explorer.words import neurons as wording

MOST_NEURONS = 200
METHOD = (
    "A latent-variable probe is trained on a split by lemma, and neurons are chosen greedily on "
    "the dev split"
)


def chosen_layer(files: ModelFiles, layer: int | None) -> int:
    require_count("layer", files.depth if layer is None else layer, 0, files.depth)
    return files.depth if layer is None else layer


def remarks(files: ModelFiles, source: Treebank) -> list[str]:
    """What the model does not read of a treebank. Too much of that is refused."""
    sample = treebank_files.sample(source)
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


@Analysis
def probe(
    treebank: Name,
    category: str,
    model: Name,
    *,
    k: int = 50,
    layer: int | None = None,
    seed: int = 0,
) -> Plan:
    """Find the k neurons that tell most about a category: `.neurons`, `.nmi` and `.accuracy`.

    `treebank` is a language, a UD repository's name, a CoNLL-U file or a folder of them.
    """
    category = unimorph.category_named(category)
    source = treebank_files.find(treebank)
    (files,) = analysis.locate(model)
    require_count("k", k, 1, min(MOST_NEURONS, files.width))
    at = chosen_layer(files, layer)

    def compute() -> Findings:
        from explorer.neurons import study

        notes = remarks(files, source)
        found = study.run(
            files, {source.name: source}, [category], layer=at, k=k, seed=seed, second="control"
        )
        if not found.entries:
            raise too_little(source.name, category)
        return _probe_findings(found, notes)

    return Plan(compute, [files], source.describe())


def _probe_findings(study: Study, unread: list[str]) -> Findings:
    (entry,) = study.entries
    source = study.treebanks[entry["language"]]
    curves = [
        prefix + score for prefix in ("", "random_", "control_") for score in ("nmi", "accuracy")
    ]
    table = pd.DataFrame(
        {"k": np.arange(1, study.k + 1), "neuron": entry["neurons"]}
        | {name: entry[name] for name in curves}
    )
    last, weak = table.iloc[-1], atlas.is_weak(entry, study.k)
    verdict = wording.probe(entry, study.k)
    caption = (
        f"{entry['category']} ({', '.join(entry['values'])}) in layer {study.layer} of "
        f"{catalogue.label(study.model)}, on {sum(entry['tokens']):,} words of "
        f"{source['treebank']} {source['release'] or ''}".strip()
        + (
            f". {METHOD}; scores are on the test split, seed {study.seed}. Controls: random "
            "neurons, and shuffled labels."
        )
    )
    values = {name: entry[name] for name in ("neurons", "majority", "tokens")}
    values |= {
        "classes": entry["values"],
        "nmi": float(last["nmi"]),
        "accuracy": float(last["accuracy"]),
        "weak": weak,
    }
    notes = [
        f"{source['words']:,} of the treebank's words are used: the cap is {study.word_cap:,}."
    ] * source["capped"]
    notes += [
        f"{source['without_tokens']:,} words were left out: they have no token, or their sentence "
        "is too long."
    ] * bool(source["without_tokens"])
    return Findings(
        table,
        verdict.text,
        caption,
        {"headline": headline(table["k"], table["nmi"], table["random_nmi"])},
        values,
        notes + unread,
        verdict.passed,
    )


@Analysis
def neuron_values(
    treebank: Name, category: str, model: Name, neuron: int, *, layer: int | None = None
) -> Plan:
    """The spread of one neuron's values over the words of each class."""
    category = unimorph.category_named(category)
    source = treebank_files.find(treebank)
    (files,) = analysis.locate(model)
    require_count("neuron", neuron, 0, files.width - 1)
    at = chosen_layer(files, layer)

    def compute() -> Findings:
        from explorer.neurons import features

        notes = remarks(files, source)
        vectors, words = features.word_vectors(files, treebank_files.sample(source).sentences, at)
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
        verdict = (
            f"{category} explains {explained[neuron]:.1%} of this neuron's variance, against "
            f"{explained.median():.1%} for the layer's median neuron."
        )
        caption = (
            f"Neuron {neuron} of layer {at} of {files.label}, by {category}, over {len(labels):,} "
            f"words of {source.name}. Control: the layer's median neuron."
        )
        title = (
            f"{language_table.name(source.language) if source.language else source.name}, "
            f"{files.label}"
        )
        return Findings(
            table.reset_index(),
            verdict,
            caption,
            values={"neuron": neuron, "category": category, "title": title},
            notes=notes,
        )

    return Plan(compute, [files], source.describe())
