import csv

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats as scipy_stats

import explorer
from explorer import ExplorerError
from explorer.analyses.common import stats
from explorer.analyses.similarity import controls, measures
from explorer.data import corpora
from explorer.data import text as writing
from explorer.engine import feature_cka, gram_cka, states, vectors
from explorer.engine.feature_cka import Features
from tests.conftest import refuse_models
from tests.reference import biased_cka, plain, unbiased_cka, unbiased_hsic

STARTER = corpora.load("starter", ["eng_Latn", "fra_Latn", "zho_Hans"]).columns


def kernels(*features, unbiased=True):
    return torch.stack(
        [gram_cka.normalised(gram_cka.gram(torch.as_tensor(f)), unbiased) for f in features]
    )


def by_gram(x, y, unbiased=True):
    both = kernels(x, y, unbiased=unbiased)
    return float(gram_cka.cka(both, both)[0, 1])


def by_features(x, y, unbiased=True):
    a, b = (Features(torch.as_tensor(f, dtype=torch.float32)) for f in (x, y))
    xy, xx, yy = (feature_cka.hsic(*pair, unbiased) for pair in ((a, b), (a, a), (b, b)))
    return float(xy / (xx * yy).sqrt())


def related(random, n, width=12):
    """Two views of one signal, and their population CKA."""
    signal = random.normal(size=(n, width))
    return signal + random.normal(size=(n, width)), signal + random.normal(size=(n, width)), 0.25


def token_states(folder, text, paper):
    """[layer, token, channel], and each token's span."""
    model = plain(folder)
    encoded = model.tokenizer(
        text, add_special_tokens=paper or not model.causal, return_offsets_mapping=True
    )
    start = [model.tokenizer.bos_token_id] * (model.causal and not paper)
    ids, spans = start + encoded.input_ids, [(0, 0)] * len(start) + list(encoded.offset_mapping)
    hidden = [
        h[0] for h in model.model(torch.tensor([ids]), output_hidden_states=True).hidden_states
    ]
    if not paper:
        hidden[-1] = model.states(ids)[model.depth]
    return torch.stack(hidden).double().numpy(), spans


def sentence_vectors(folder, texts, pooling, paper):
    rows = []
    for text in texts:
        hidden, spans = token_states(folder, text, paper)
        hidden = hidden if paper else hidden[:, [span != (0, 0) for span in spans]]
        weights = np.arange(1, hidden.shape[1] + 1) if pooling == "weighted" else None
        rows.append(
            hidden[:, -1] if pooling == "last" else np.average(hidden, axis=1, weights=weights)
        )
    return np.stack(rows, axis=1)


def write_table(path, columns):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([list(columns), *zip(*columns.values(), strict=True)])
    return path


@pytest.mark.parametrize("protocol", ["default", "paper"])
@pytest.mark.parametrize(
    ("pooling", "second"),
    [("mean", "narrow"), ("weighted", "bert"), ("last", "other"), ("mean", "llama")],
)
def test_sentence_cka_equals_the_textbook(tiny, protocol, pooling, second):
    sides = [("eng_Latn", tiny["goldfish"]), ("zho_Hans", tiny[second])]
    table = explorer.cka(sides, "starter", n=24, pooling=pooling, protocol=protocol, seed=3).table
    rows, paper = np.random.RandomState(3).choice(200, 24, replace=False), protocol == "paper"
    x, y = (
        sentence_vectors(model, [STARTER[code][i] for i in rows], pooling, paper)
        for code, model in sides
    )
    formula, orders = (
        biased_cka if paper else unbiased_cka,
        controls.shuffles(24, 1 if paper else 199, 3),
    )
    assert table["layer_b"].iloc[-1] == len(y) - 1
    for row in table.itertuples():
        a, b = x[row.layer_a], y[row.layer_b]
        assert row.matched == pytest.approx(formula(a, b), abs=1e-3)
        null = np.array([formula(a, b[order]) for order in orders])
        assert row.shuffled == pytest.approx(null.mean(), abs=1e-3)
        if not paper:
            assert row.p == pytest.approx((1 + (null >= row.matched).sum()) / 200, abs=0.006)
            lengths = np.array(
                [len(plain(sides[1][1]).encode(STARTER["zho_Hans"][i])) for i in rows]
            )
            assert row.length_matched == pytest.approx(
                formula(a, b[controls.length_matched(lengths, 3)]), abs=1e-3
            )
            left_out = [formula(np.delete(a, i, 0), np.delete(b, i, 0)) for i in range(24)]
            margin = scipy_stats.t.ppf(0.975, 23) * np.sqrt(23 * np.var(left_out))
            assert row.high == pytest.approx(min(1, row.matched + margin), abs=1e-3)


@pytest.mark.parametrize("protocol", ["default", "paper"])
def test_word_cka_equals_the_textbook_on_its_links(tiny, protocol):
    sides, paper = (
        [("eng_Latn", tiny["goldfish"]), ("zho_Hans", tiny["other"])],
        protocol == "paper",
    )
    result = explorer.cka_pair(
        sides,
        "starter",
        level="word",
        n=20,
        protocol=protocol,
        aligner=tiny["bert"],
        across_layers=True,
    )
    both = []
    for (code, model), column in zip(sides, ("place_a", "place_b"), strict=True):
        words = []
        for row, place in zip(result.links["row"], result.links[column], strict=True):
            text = STARTER[code][row - 1]
            hidden, spans = token_states(model, text, paper)
            start, end = writing.segments(text, "spaces" if paper else "icu")[place]
            words.append(hidden[:, [a < end and b > start for a, b in spans]].mean(axis=1))
        both.append(np.stack(words, axis=1))
    formula = biased_cka if paper else unbiased_cka
    np.testing.assert_allclose(
        result.table["matched"], [formula(a, b) for a, b in zip(*both, strict=True)], atol=1e-3
    )
    np.testing.assert_allclose(
        result.layers["matched"], [formula(a, b) for a in both[0] for b in both[1]], atol=1e-3
    )
    assert result.table["p"].notna().all() != paper


def test_a_word_level_cell_equals_its_opened_pair(tiny):
    sides = [(code, tiny["goldfish"]) for code in STARTER]
    shared = {"level": "word", "n": 20, "aligner": tiny["bert"]}
    cell = explorer.cka(sides, "starter", **shared).table.query("label_a == 'French'")
    opened = explorer.cka_pair(sides, "starter", **shared, pair=(2, 1)).table
    columns = ["matched", "shuffled", "length_matched", "n"]
    np.testing.assert_allclose(cell[columns], opened[columns])
    assert cell["low"].isna().all() and opened["low"].notna().all()


@settings(max_examples=30, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 999),
    n=st.integers(8, 40),
    scale=st.sampled_from([1e-3, 1, 1e4]),
    unbiased=st.booleans(),
)
def test_cka_ignores_rotation_scale_shift_and_order(seed, n, scale, unbiased):
    random = np.random.default_rng(seed)
    x, y, _ = related(random, n)
    expected, order = (unbiased_cka if unbiased else biased_cka)(x, y), random.permutation(n)
    moved = scale * (x @ np.linalg.qr(random.normal(size=(12, 12)))[0] + 5)
    for fast in (by_gram, by_features):
        assert fast(moved[order], y[order], unbiased) == pytest.approx(expected, abs=1e-4)
        assert fast(y, x, unbiased) == pytest.approx(expected, abs=1e-4)
        assert fast(x, moved, unbiased) == pytest.approx(1, abs=1e-4)


def test_feature_space_stays_exact_with_outliers_and_several_blocks():
    x, y, _ = related(np.random.default_rng(0), 5000)
    x[:, 0] += 3000
    x[::200, 1] += 300
    assert by_features(x, y) == pytest.approx(unbiased_cka(x, y), abs=1e-5)


def test_noise_scores_zero_by_default_and_high_in_the_paper():
    x, y = np.random.default_rng(0).normal(size=(2, 200, 768))
    assert abs(by_gram(x, y)) < 0.02
    assert by_gram(x, y, unbiased=False) == pytest.approx(0.79, abs=0.01)


def test_sentence_intervals_cover_the_truth():
    random, covered = np.random.default_rng(1), []
    for _ in range(400):
        x, y, truth = related(random, 200)
        margin = stats.jackknife_margin(
            gram_cka.leave_one_out(gram_cka.contributions(kernels(x, y)))[:, 0, 1].numpy()
        )
        covered.append(abs(by_gram(x, y) - truth) <= margin)
    assert 0.92 <= np.mean(covered) <= 0.985


def test_word_intervals_cover_the_truth_when_sentences_bind_their_words():
    random, covered = np.random.default_rng(2), []
    for _ in range(200):
        sentences = np.repeat(np.arange(100), random.integers(4, 16, 100))
        (a, b, truth), (c, d, _) = related(random, 100, 4), related(random, len(sentences), 4)
        x, y = 0.5 * a[sentences] + c, 0.5 * b[sentences] + d
        margin = measures.word_margin(
            *(Features(torch.as_tensor(f).float()) for f in (x, y)), sentences
        )
        covered.append(abs(by_features(x, y) - truth) <= margin)
    assert 0.91 <= np.mean(covered) <= 0.99


def test_leaving_out_a_sentence_equals_recomputing_without_its_words():
    sentences = np.repeat(np.arange(9), np.arange(2, 11))
    x, y, _ = related(np.random.default_rng(0), len(sentences))
    fast = feature_cka.hsic_without_each_group(
        *(Features(torch.as_tensor(f).float()) for f in (x, y)), sentences
    )
    for sentence, value in enumerate(fast):
        kept, n = sentences != sentence, (sentences != sentence).sum()
        assert float(value) / (n * (n - 3)) == pytest.approx(
            unbiased_hsic(x[kept], y[kept]), rel=1e-4
        )


@pytest.mark.parametrize("n", [8, 9, 200])
def test_the_length_matched_swap_moves_all_and_keeps_lengths(n):
    lengths = np.random.default_rng(n).integers(3, 30, n)
    order = controls.length_matched(lengths, 0)
    assert sorted(order) == list(range(n)) and (order != np.arange(n)).all()
    assert np.abs(lengths[order] - lengths).mean() < 60 / n
    sentences = np.repeat(np.arange(n), lengths)
    words = controls.length_matched_words(sentences, 0)
    assert (
        sorted(words) == list(range(len(sentences)))
        and (sentences[words] == sentences).mean() < 0.05
    )


def test_mutual_neighbours_equal_a_plain_count_and_chance_for_noise():
    x, y, _ = related(np.random.default_rng(0), 300)

    def nearest(features):
        unit = (features - features.mean(0)) / np.linalg.norm(
            features - features.mean(0), axis=1, keepdims=True
        )
        return [set(row[1:11]) for row in np.argsort(-unit @ unit.T)]

    marks = torch.stack(
        [gram_cka.neighbours(gram_cka.gram(torch.as_tensor(f))) for f in (x, y, y[::-1].copy())]
    )
    found = gram_cka.mutual_neighbours(marks)
    assert float(found[0, 1]) == pytest.approx(
        np.mean([len(a & b) / 10 for a, b in zip(nearest(x), nearest(y), strict=True)])
    )
    assert float(found[0, 2]) == pytest.approx(10 / 299, abs=0.012)


def test_the_mantel_test_is_calibrated_and_finds_a_relation():
    random = np.random.default_rng(0)

    def distances():
        return np.abs((points := random.normal(size=9))[:, None] - points)

    assert (
        0.02
        <= np.mean([stats.mantel(distances(), distances(), seed)[1] <= 0.05 for seed in range(300)])
        <= 0.085
    )
    first, other = distances(), distances()
    rho, p = stats.mantel(first, first + 0.3 * other, 0)
    upper = np.triu_indices(9, 1)
    assert (
        rho
        == pytest.approx(
            scipy_stats.spearmanr(first[upper], (first + 0.3 * other)[upper]).statistic
        )
        and p < 0.01
    )


def test_a_further_language_embeds_only_itself_and_browsing_runs_nothing(tiny, monkeypatch):
    sides, read, seen = [(code, tiny["goldfish"]) for code in STARTER], states.read, []
    explorer.cka(sides[:2], "starter", n=30)
    monkeypatch.setattr(
        states,
        "read",
        lambda model, readings, **options: (
            seen.extend(readings) or read(model, readings, **options)
        ),
    )
    result = explorer.cka(sides, "starter", n=30)
    assert len(seen) == 30
    refuse_models(monkeypatch)
    assert explorer.cka_pair(sides, "starter", n=30, pair=(0, 2)).table[
        "matched"
    ].tolist() == pytest.approx(
        result.table.query("label_a == 'English' and label_b == 'Chinese'")["matched"].tolist()
    )


def test_vectors_on_disk_give_the_same_result(tiny, monkeypatch):
    sides = [("eng", tiny["goldfish"]), ("fra", tiny["narrow"])]
    in_memory = explorer.cka(sides, "starter", n=120).table
    monkeypatch.setattr(vectors, "_MOST_IN_MEMORY", 0)
    assert explorer.cka_pair(sides, "starter", n=120).table.equals(in_memory)


def test_a_bad_row_goes_in_every_language_and_the_rest_stay_aligned(tiny, tmp_path):
    clean = {"English": STARTER["eng_Latn"][:20], "FRA": STARTER["fra_Latn"][:20]}
    messy = {
        "English": ["Alone.", "word " * 600, clean["English"][3], *clean["English"]],
        "FRA": ["", "Long.", clean["FRA"][3], *clean["FRA"]],
    }
    sides = [("eng", tiny["goldfish"]), ("fra", tiny["other"])]
    expected, found = (
        explorer.cka(sides, write_table(tmp_path / f"{i}.csv", c))
        for i, c in enumerate((clean, messy))
    )
    np.testing.assert_allclose(found.table["matched"], expected.table["matched"], atol=1e-5)
    assert (
        found.n == 20
        and len(found.notes) == 3
        and all(note.startswith("1 left out") for note in found.notes)
    )


@pytest.mark.parametrize("rows", [[0, 1, 2], [0] * 20])
def test_too_few_different_sentences_get_a_message(tiny, tmp_path, rows):
    path = write_table(
        tmp_path / "few.csv", {code: [texts[i] for i in rows] for code, texts in STARTER.items()}
    )
    with pytest.raises(ExplorerError, match="at least 8 different sentences"):
        explorer.cka([("eng", tiny["goldfish"]), ("fra", tiny["other"])], path)


def test_constant_vectors_give_no_number(tiny, tmp_path):
    path = write_table(
        tmp_path / "same-end.csv",
        {code: [f"{text} la" for text in texts[:12]] for code, texts in STARTER.items()},
    )
    result = explorer.cka([("eng", tiny["llama"]), ("fra", tiny["llama"])], path, pooling="last")
    assert (
        result.table.loc[0, ["matched", "p", "neighbours"]].isna().all()
        and result.table["matched"][1:].notna().all()
    )
    assert "undefined" in result.notes[0]


def test_untrained_models_are_other_weights_and_repeatable(tiny):
    sides = [("eng", tiny["goldfish"]), ("fra", tiny["other"])]
    table = explorer.cka(sides, "starter", n=20, untrained=True).table
    assert (table["untrained"] - table["matched"]).abs().max() > 0.01
    assert explorer.cka_pair(sides, "starter", n=20, untrained=True).table.equals(table)


def test_sizes_repeat_the_comparison_for_each_size(standins):
    result = explorer.cka_sizes(["eng", "fra"], "starter", n=12, sizes=["1000mb", "10mb"])
    single = explorer.cka(
        [(c, f"goldfish-models/{c}_latn_10mb") for c in ("eng", "fra")], "starter", n=12
    ).table
    assert result.by_size["training_mb"].tolist() == [10, 1000]
    assert result.by_size["matched"][0] == single["matched"].iloc[-1]


def test_the_word_level_test_is_calibrated_when_sentences_bind_their_words():
    random, by_word, by_sentence = np.random.default_rng(3), [], []
    for seed in range(100):
        sentences = np.repeat(np.arange(60), random.integers(4, 16, 60))
        x, y = (
            Features(torch.as_tensor(random.normal(size=(60, 6))[sentences] + noise).float())
            for noise in random.normal(size=(2, len(sentences), 6))
        )
        for found, orders in (
            (by_word, controls.shuffles(len(sentences), 19, seed)),
            (by_sentence, controls.sentence_shuffles_of_words(sentences, seed)),
        ):
            null = [float(feature_cka.hsic(x, y.reordered(order), True)) for order in orders]
            found.append(float(feature_cka.hsic(x, y, True)) > max(null))
    assert np.mean(by_word) > 0.9 and np.mean(by_sentence) <= 0.1
