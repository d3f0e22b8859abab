"""Whether the marks on shared neurons mean what they say."""

import itertools

import numpy as np
import pytest
from scipy import stats as scipy_stats

import explorer
from explorer.analyses.neurons import atlas, null
from explorer.analyses.neurons.overlap import membership
from explorer.models.catalogue import ENCODERS
from tests.made_up import treebank_text


def test_the_tail_equals_an_enumeration_of_all_sets():
    random = np.random.default_rng(0)
    lists = [random.choice(9, 3, replace=False, p=np.arange(9) ** 2 / 204) for _ in range(12)]
    chosen, background = np.split(membership(lists, 3, 9), [2])
    rates = null.pick_rates(chosen, background)
    assert rates[:, -1].min() > 3 * rates[:, 0].max()
    sets = membership(list(map(list, itertools.combinations(range(9), 3))), 3, 9)
    for own, rate, tail in zip(chosen, rates, null.tails(chosen, background), strict=True):
        chances = np.where(sets, rate, 1 - rate).prod(axis=1)
        expected = [chances[sets @ own >= m].sum() / chances.sum() for m in range(4)]
        np.testing.assert_allclose(tail, expected)


def test_without_favourite_neurons_it_is_the_papers_null():
    even = membership(np.arange(200).reshape(10, 20).tolist(), 20, 200)
    expected = scipy_stats.hypergeom.sf(np.arange(21) - 1, 200, 20, 20)
    np.testing.assert_allclose(null.tails(even[:1], even)[0], expected, rtol=1e-3)


@pytest.mark.parametrize("model", ENCODERS)
def test_few_matrices_of_two_categories_have_a_mark_and_close_relatives_keep_theirs(model):
    study = atlas.shipped(model)
    large = sorted({e["category"] for e in study.entries if len(study.of(e["category"])) >= 10})
    marked = [
        explorer.overlap(model, first, against=second).table["significant"].any()
        for first, second in itertools.combinations(large, 2)
    ]
    assert len(marked) == 45 and sum(marked) <= 5
    number = explorer.overlap(model, "Number").table.query("significant")
    pairs = set(map(frozenset, zip(number["language_a"], number["language_b"], strict=True)))
    assert {frozenset(p) for p in (("spa_Latn", "por_Latn"), ("rus_Cyrl", "ukr_Cyrl"))} <= pairs


def test_one_category_against_another_equals_plain_set_arithmetic():
    result, study = explorer.overlap("mbert", "Case", against="tense"), atlas.shipped(ENCODERS[0])
    expected = {
        (a, b): len(set(first["neurons"]) & set(second["neurons"]))
        for a, first in study.of("Case").items()
        for b, second in study.of("Tense").items()
        if a != b
    }
    assert result.table.set_index(["language_a", "language_b"])["shared"].to_dict() == expected
    result.chart().to_dict(validate=True)
    assert "Case against Tense" in result.caption


def test_live_probes_take_their_null_from_other_categories_or_shuffled_labels(tiny, tmp_path):
    paths = [tmp_path / f"{seed}.conllu" for seed in range(2)]
    for seed, path in enumerate(paths):
        path.write_text(treebank_text(seed, 250).replace("ADJ", "NOUN"))
    default, paper = (
        explorer.overlap(tiny["bert"], "Number", treebanks=paths, k=8, layer=0, protocol=name).table
        for name in ("default", "paper")
    )
    assert default["shared"].equals(paper["shared"]) and paper["p"][0] < default["p"][0] < 1
