"""A verdict follows from every control that was run, and from the chart above it."""

import re

import numpy as np
import pandas as pd
import pytest
import scipy.stats

import explorer
from explorer.analyses.common import stats, verdicts
from explorer.analyses.common.verdicts import Check
from explorer.analyses.similarity import result as similarity
from explorer.analyses.sweep import result as sweep
from explorer.teaching import examples
from tests.conftest import real

WON, LOST, OPEN = Check("a", True), Check("b", False), Check("c", None, "too few")


@pytest.mark.parametrize(
    ("checks", "passed"),
    [
        ([], None),
        ([WON], True),
        ([WON, WON], True),
        ([WON, LOST], False),
        ([WON, OPEN], None),
        ([OPEN, LOST], False),
    ],
)
def test_a_result_is_as_weak_as_its_weakest_control(checks, passed):
    verdict = verdicts.judge("It", checks)
    assert verdict.passed is passed and ("beats" in verdict.text) == bool(passed)


def test_a_tally_counts_only_cases_that_could_pass():
    assert verdicts.tally("It", [[WON], [LOST], [OPEN]], "pairs").text.startswith(
        "It beats its control in 1 of 2 decided pairs. No verdict for 1 of 3 pairs: too few."
    )
    assert "beats" not in verdicts.tally("It", [[LOST], [OPEN]], "pairs").text


@pytest.mark.parametrize(
    ("observed", "count", "beaten"),
    [(1, 19, True), (1, 18, None), (-1, 19, False), (-3, 19, False)],
)
def test_a_rank_needs_enough_draws_and_a_gain(observed, count, beaten):
    assert verdicts.by_rank("it", observed, np.full(count, -2.0)).beaten is beaten


@pytest.fixture
def capital():
    real("gpt2")
    return lambda **changes: explorer.patch(**examples.CAPITAL | changes)


def test_every_control_of_a_patch_enters_its_verdict(capital):
    only_random = capital(controls=0, random=19)
    assert "random directions (19 draws" in only_random.verdict and only_random.passed is not True
    assert capital(controls=0).verdict.endswith("No control was run.")
    for country, passed in (("Spain", True), ("Italy", False)):
        contrast = f"The capital of {country} is the city of"
        assert capital(controls=19, contrast=contrast).passed is passed


@pytest.mark.parametrize("country", ["Italy", "Japan"])
def test_a_patchs_verdict_quotes_the_peak_of_its_curve(capital, country):
    prompt = f"The capital of {country} is the city of"
    result = capital(source_prompt=prompt, source_word=country, cue=country, controls=19)
    curve = result.table.query("condition == 'patched' and answer == 'Rome'").set_index("layer")
    assert f"{curve['share'].max():.1%} at layer {curve['share'].idxmax()}." in result.verdict
    assert ("its rivals only fall" in result.verdict) == (country == "Japan") == (not result.passed)


def test_an_untrained_value_inside_the_interval_is_not_beaten():
    common = {"layer": 12, "matched": 0.5, "low": 0.4, "high": 0.6, "p": 0.005, "shuffled": 0.0}
    rows = pd.DataFrame(common | {"length_matched": 0.1, "untrained": [0.2, 0.45, 0.7]})
    text, passed = similarity.of_pairs(rows)
    assert "all 3 controls in 1 of 3 pairs. It does not beat untrained models in 2" in text
    assert passed is False and similarity.of_pairs(rows.drop(columns="untrained")).passed


@pytest.mark.parametrize(("words", "layers"), [(40, 5), (129, 5), (1000, 13), (1000, 33)])
def test_a_map_that_guesses_seldom_passes_at_its_best_layer(words, layers):
    hits = np.random.default_rng(0).binomial(words, 1 / words, (1000, layers)).max(axis=1)
    passes = [
        verdicts.on_share("It", best / words, words, {"chance": 1 / words}, layers).passed
        for best in hits
    ]
    assert np.mean(passes) <= 0.05
    assert verdicts.on_share("It", 0.2, words, {"chance": 1 / words}, layers).passed


@pytest.mark.parametrize(("hits", "n"), [(0, 9), (3, 129), (18, 18), (480, 1000)])
def test_a_shares_interval_is_scipys_exact_one(hits, n):
    expected = scipy.stats.binomtest(hits, n).proportion_ci(0.99).low
    assert stats.share_low(hits / n, n, best_of=5) == pytest.approx(expected, abs=2e-6)


def test_a_cka_interval_stays_within_what_cka_can_be(tiny):
    sides = [(code, tiny["goldfish"]) for code in ("eng", "fra", "zho", "rus")]
    table = explorer.cka(sides, "starter", n=8).table
    assert (table["low"] >= table["matched"].clip(upper=0)).all() and table["high"].max() == 1
    assert (table["low"] <= table["matched"]).all()


def test_each_view_of_a_heatmap_speaks_of_its_own_layer_and_pair(tiny):
    sides = [(code, tiny["goldfish"]) for code in ("eng", "fra", "deu")]
    result = explorer.cka(sides, "starter", n=12)
    value = result.table.query("layer == 2 and label_a == 'French'")["matched"].item()
    said = result.verdict_of("curves", pair=["French", "German"], layer=2)
    assert said.startswith(f"At layer 2, matched CKA is {value:z.2f} (95% interval")
    assert result.verdict_of(layer=4) == result.verdict != result.verdict_of(layer=2)


def test_a_caption_names_an_aligner_only_if_it_ran(tiny):
    sides = [("eng", tiny["goldfish"]), ("eng", tiny["other"]), ("fra", tiny["other"])]
    shared = {"level": "word", "n": 10, "aligner": tiny["bert"]}
    assert "SimAlign" not in explorer.cka(sides[:2], "starter", **shared).caption
    assert "SimAlign" not in explorer.cka_pair(sides, "starter", **shared, pair=(0, 1)).caption
    assert "SimAlign, argmax, bert" in explorer.cka(sides, "starter", **shared).caption


def test_model_sizes_are_set_side_by_side_at_one_relative_depth(standins):
    result = explorer.cka_sizes(["eng", "fra"], "starter", n=12, sizes=["1000mb", "10mb"])
    titles = re.findall(r"Matched, (.*?layer \d of \d)", str(result.spec(layer=2)))
    assert titles == ["10 MB, layer 1 of 2", "1000 MB, layer 2 of 4"]
    assert re.findall(r"At layer (\d)", result.verdict_of(layer=2)) == ["1", "2"]


def test_the_relation_tests_verdict_is_about_the_facts_on_the_chart(tiny):
    result = explorer.relations(("zho", tiny["llama"]), ("zho", tiny["llama"]), facts="starter")
    for group in ("test", "other", "all"):
        row = result.table.query(
            f"facts == '{group}' and condition == 'unmapped' and layer == {result.layer}"
        ).iloc[0]
        said = result.verdict_of(facts=group)
        assert f"{row['first']:.0%} of the {row['pairs']} pairs" in said
        assert ("No verdict" in said) == (group != "test")
    assert result.passed is False


def test_a_sweep_passes_only_where_one_band_beats_both_controls_with_a_gain():
    def passed(mean, against_wrong, against_shuffled):
        bands = {"condition": "same", "band": ["early", "late"], "gain": 1, "gain_wrong": 1}
        tests = {"mean": mean, "p_holm_wrong": against_wrong, "p_holm": against_shuffled}
        return sweep.of_bands(pd.DataFrame(bands | tests)).passed

    assert passed(1, [0.01, 0.5], [0.01, 0.5]) is True
    assert passed(1, [0.01, 0.5], [0.5, 0.01]) is False
    assert passed(-1, [0.01, 0.01], [0.01, 0.01]) is False


def test_transfer_below_zero_is_no_success():
    result = explorer.overlap("mbert", "Number")
    below = result.transfer.query("nmi <= 0")
    assert len(below) >= 12 and not below["above_random"].any()
    foreign = result.transfer.query("probe != neurons")
    assert f"in {foreign['above_random'].sum():,} of {len(foreign):,}" in result.verdict_of(
        "transfer"
    )


def test_each_of_the_papers_analyses_has_its_own_summary():
    result = explorer.atlas_summary()
    assert len({result.verdict_of(view) for view in result.views}) == 4
    within = result.genus.query("encoder == 'mBERT'")["within"].mean()
    assert f"mBERT: {within:.1f}% against" in result.verdict_of("genus")
