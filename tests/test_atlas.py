"""The shipped atlas: that it is whole, that it can be rebuilt, and what is computed from it."""

import itertools
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import stats as scipy_stats
from statsmodels.stats.multitest import multipletests

import explorer
from explorer import ExplorerError
from explorer.analyses.neurons import atlas
from explorer.data import languages, treebanks, unimorph
from explorer.models.catalogue import ENCODERS, MBERT
from tests.conftest import real


@pytest.mark.parametrize("model", ENCODERS)
def test_the_atlas_covers_every_treebank_and_records_its_sources(model):
    study = atlas.shipped(model)
    assert list(study.treebanks) == treebanks.pinned_languages() and len(study.treebanks) == 43
    assert (len(study.revision), study.precision, study.word_cap) == (40, "float32", 40_000)
    assert all(
        t["release"] and t["files"] and 0 < t["words"] <= 40_000 for t in study.treebanks.values()
    )
    assert {entry["category"] for entry in study.entries} == set(unimorph.CATEGORIES) - {
        "Comparison"
    }
    for entry in study.entries:
        assert len(set(entry["neurons"])) == 50 and max(entry["neurons"]) < study.width
        assert entry["transfer"][entry["language"]] == pytest.approx(entry["nmi"][-1], abs=1e-3)
    assert sum(file.stat().st_size for file in atlas.FOLDER.iterdir()) < 5_000_000


def test_an_entry_is_rebuilt_from_its_treebank(data, tmp_path):
    real(MBERT)
    (path,) = explorer.build_atlas(tmp_path, [MBERT], ["Marathi"])
    rebuilt, shipped = atlas.Study(**json.loads(path.read_text())), atlas.shipped(MBERT)
    assert rebuilt.treebanks["mar_Deva"] == shipped.treebanks["mar_Deva"]
    ours, theirs = rebuilt.of("Number")["mar_Deva"], shipped.of("Number")["mar_Deva"]
    # Another processor rounds differently, which may swap a late, nearly tied choice.
    assert ours["neurons"][:10] == theirs["neurons"][:10]
    assert len(set(ours["neurons"]) & set(theirs["neurons"])) >= 45
    assert (ours["tokens"], ours["values"]) == (theirs["tokens"], theirs["values"])
    assert ours["nmi"][-1] == pytest.approx(theirs["nmi"][-1], abs=0.02)

    added = explorer.overlap(
        MBERT, "Number", languages=["mar", "hin"], treebanks=["UD_Marathi-UFAL"]
    ).table
    assert (
        added.query("language_a == 'mar_Deva' and language_b == '+ UD_Marathi-UFAL'")[
            "shared"
        ].item()
        >= 45
    )


@pytest.mark.parametrize(("k", "alpha"), [(50, 0.05), (20, 0.01)])
def test_the_matrix_equals_plain_set_arithmetic(k, alpha):
    result, study = (
        explorer.overlap("mbert", "gender", k=k, alpha=alpha, protocol="paper"),
        atlas.shipped(MBERT),
    )
    top = {code: set(entry["neurons"][:k]) for code, entry in study.of("Gender").items()}
    table = result.table
    assert len(table) == len(list(itertools.combinations(top, 2)))
    assert table["shared"].tolist() == [
        len(top[a] & top[b]) for a, b in zip(table["language_a"], table["language_b"], strict=True)
    ]
    np.testing.assert_allclose(table["p"], scipy_stats.hypergeom.sf(table["shared"] - 1, 768, k, k))
    assert table["significant"].tolist() == multipletests(table["p"], alpha, "holm")[0].tolist()
    floor = [
        len(neurons & set(e["neurons"][:k]))
        for code, neurons in top.items()
        for e in study.entries
        if e["category"] != "Gender" and e["language"] != code and e["language"] in top
    ]
    assert result.floor == pytest.approx(100 * np.mean(floor) / k)
    assert result.chance < table["percent"].mean() < result.ceiling


def test_the_atlas_opens_without_torch_or_a_download():
    code = (
        "import sys, explorer; explorer.overlap('mbert', 'Number').spec(); "
        "explorer.atlas_summary(); print('torch' in sys.modules)"
    )
    assert (
        subprocess.run(
            [sys.executable, "-c", code], capture_output=True, text=True, check=True
        ).stdout.strip()
        == "False"
    )


def test_languages_are_named_freely_and_those_without_the_category_are_reported():
    result = explorer.overlap(MBERT, "Number", languages=["Spanish", "FRA", "pes_Arab", "vie"])
    assert set(result.probes["language"]) == {"spa_Latn", "fra_Latn", "fas_Arab"}
    assert result.notes == ["Too little Number for a probe in: Vietnamese."]
    with pytest.raises(ExplorerError, match="name the languages"):
        explorer.overlap(MBERT, "Number", layer=3)


def test_a_neuron_lists_every_probe_that_uses_it():
    study = atlas.shipped(MBERT)
    neuron = study.of("Number")["spa_Latn"]["neurons"][0]
    uses = explorer.neuron_uses(MBERT, neuron)
    assert len(uses) == sum(neuron in entry["neurons"] for entry in study.entries)
    assert uses.query("language == 'spa_Latn' and category == 'Number'")["rank"].item() == 1


def test_the_summaries_equal_plain_computations():
    summary, pairs = (
        explorer.atlas_summary(),
        explorer.overlap(MBERT, "Case", protocol="paper").table,
    )
    where = "category == 'Case' and encoder == 'mBERT'"
    assert summary.table.query(where)[["significant", "paper", "pairs"]].values.tolist() == [
        [pairs["significant"].mean(), 0.10, len(pairs)]
    ]
    genera = [
        [languages.find(code).genus for code in pairs[side]]
        for side in ("language_a", "language_b")
    ]
    within = [
        percent for a, b, percent in zip(*genera, pairs["percent"], strict=True) if a and a == b
    ]
    assert summary.genus.query(where)["within"].item() == pytest.approx(np.mean(within))
    entries = atlas.shipped(MBERT).of("Case")
    means = [
        pairs["percent"][(pairs["language_a"] == code) | (pairs["language_b"] == code)].mean()
        for code in entries
    ]
    pairs["similarity"] = list(
        map(languages.syntactic_similarity, pairs["language_a"], pairs["language_b"])
    )
    gaps = pairs[pairs["similarity"].isna()]
    barely_described = (
        pd.concat([gaps["language_a"], gaps["language_b"]])
        .value_counts()
        .loc[lambda n: n > 2]
        .index
    )
    described = pairs[
        ~pairs[["language_a", "language_b"]].isin(list(barely_described)).any(axis=1)
    ].dropna()
    expected = {
        "values": (means, [len(entry["values"]) for entry in entries.values()]),
        "pretraining": (means, [float(languages.find(code).wikipedia_mib) for code in entries]),
        "syntax": (described["percent"], described["similarity"]),
    }
    for row in summary.correlations.query(where).itertuples():
        assert row.rho == pytest.approx(
            scipy_stats.spearmanr(*expected[row.correlate]).statistic, abs=0.02
        )


def test_an_added_treebank_joins_transfer_or_says_what_it_lacks(treebank):
    real("mbert")
    lacking = explorer.overlap("mbert", "Gender", treebanks=[treebank])
    assert lacking.table.equals(explorer.overlap("mbert", "Gender").table)
    assert "made-up.conllu has too little Gender" in lacking.notes[-1]
    joined = explorer.overlap("mbert", "Number", languages=["de", "fi"], treebanks=[treebank])
    own = joined.transfer[joined.transfer["probe"] == "+ made-up.conllu"]
    assert set(own["neurons"]) == {"deu_Latn", "fin_Latn", "+ made-up.conllu"}
    probe = explorer.probe(treebank, "Number", "mbert")
    assert own["nmi"][own["neurons"] == own["probe"]].item() == pytest.approx(probe.nmi, abs=2e-3)
