import json
from collections import Counter

import numpy as np
import pytest
from scipy import stats as scipy_stats

import explorer
from explorer import ExplorerError
from explorer.analyses.common import stats
from explorer.analyses.sweep import statistics
from explorer.data import facts, languages, pairs, xcomps
from tests import reference
from tests.conftest import real
from tests.reference import plain

# The concept is in brackets: several tokens, in mid-sentence, and in Chinese.
ITEMS = {
    "eng": [
        ("[A dog] can bark.", "[An elephant] can bark."),
        (
            "In the yard, the [old rooster] crows at dawn.",
            "In the yard, the [hippopotamus] crows at dawn.",
        ),
        ("A [teddy bear] is a toy.", "A [volcano] is a toy."),
        ("The [knife] can cut bread.", "The [spoon] can cut bread."),
        ("Ripe [bananas] are yellow.", "Ripe [cherries] are yellow."),
    ],
    "zho": [
        ("[小狗]喜欢叫。", "[大象]喜欢叫。"),
        ("院子里的[公鸡]早上打鸣。", "院子里的[河马]早上打鸣。"),
        ("[玩具]可以送给孩子。", "[老虎]可以送给孩子。"),
        ("[剪刀]可以剪纸。", "[勺子]可以剪纸。"),
        ("熟的[香蕉]是黄色的。", "熟的[樱桃]是黄色的。"),
    ],
}


def unmarked(text):
    return text.replace("[", "").replace("]", ""), text.index("]") - 1


@pytest.fixture
def table(tmp_path):
    rows = [
        f"{i}\t{code}\t{unmarked(a)[0]}\t{unmarked(b)[0]}"
        for code, items in ITEMS.items()
        for i, (a, b) in enumerate(items)
    ]
    path = tmp_path / "pairs.tsv"
    path.write_text("\n".join(["id\tlanguage\tacceptable\tunacceptable", *rows]), encoding="utf-8")
    return path


@pytest.mark.parametrize(
    ("source", "first", "target", "second"),
    [
        ("other", "zho", "goldfish", "eng"),
        ("shallow", "eng", "goldfish", "zho"),
        ("bert", "eng", "llama", "zho"),
        ("goldfish", "eng", "goldfish", "eng"),
        ("bloom", "zho", "bloom", "eng"),
    ],
)
def test_deltas_equal_a_hook_loop(tiny, table, source, first, target, second):
    result = explorer.sweep(tiny[source], first, tiny[target], second, table)
    donor, model = plain(tiny[source]), plain(tiny[target])
    items = pairs.sample(
        pairs.load(table, *(languages.find(c).code for c in (first, second))), 5, 0
    )[0]
    assert result.n == 5
    for item in items:
        theirs, own = ITEMS[first][int(item.id)], ITEMS[second][int(item.id)]
        unrelated = next(
            unmarked(a)
            for a, _ in ITEMS[first]
            if unmarked(a)[0] == item.unrelated.text != unmarked(theirs[0])[0]
        )
        donors = [
            (model, *unmarked(own[0])),
            *((donor, *unmarked(text)) for text in theirs),
            (donor, *unrelated),
        ]
        found = result.deltas.query("id == @item.id")["delta"].to_numpy().reshape(4, -1)
        np.testing.assert_allclose(
            found, reference.sweep_deltas(model, donors, *unmarked(own[1])), atol=1e-3
        )
    summary = result.deltas.groupby(["condition", "layer"], sort=False)["delta"]
    np.testing.assert_allclose(
        result.table[["mean", "std"]], summary.agg(["mean", "std"]), atol=1e-9
    )
    np.testing.assert_allclose(result.table["positive"], summary.agg(lambda d: (d > 0).mean()))


@pytest.mark.parametrize("target", ["goldfish", "bert"])
def test_an_item_opened_as_a_live_patch_has_its_sweep_deltas(tiny, table, target):
    result = explorer.sweep(tiny["llama"], "zho", tiny[target], "eng", table)
    for number, name in result.items["id"].items():
        live = explorer.patch(**result.as_patch(number), controls=0)
        own = live.table[live.table["answer"] == live.answers[0]].set_index(["condition", "layer"])[
            "logprob"
        ]
        expected = result.deltas.query(f"id == '{name}' and condition == 'same'")["delta"]
        np.testing.assert_allclose(own["patched"] - own["baseline"], expected, atol=1e-3)


@pytest.mark.parametrize("concepts", [6, 20, 100])
def test_about_5_percent_of_null_tests_pass_on_clustered_items(concepts):
    random = np.random.default_rng(concepts)
    clusters = np.repeat(np.arange(concepts), random.integers(1, 30, concepts))
    deltas = random.normal(size=(concepts, 4, 1500))[clusters] + random.normal(
        size=(len(clusters), 4, 1500)
    )
    table = statistics.by_layer(deltas, ["within", "same", "wrong", "shuffled"], clusters)
    assert 0.03 < (table["p"].dropna() < 0.05).mean() < 0.075
    assert 0.03 < (table["p_wrong"].dropna() < 0.05).mean() < 0.075
    assert 0.925 < ((table["low"] < 0) & (table["high"] > 0)).mean() < 0.97
    assert (scipy_stats.ttest_rel(deltas[:, 1], deltas[:, 3]).pvalue < 0.05).mean() > 0.3


def test_without_clusters_the_test_is_students():
    values = np.random.default_rng(0).normal(0.4, size=(12, 3))
    np.testing.assert_allclose(
        stats.clustered_mean(values, np.arange(12)).p, scipy_stats.ttest_1samp(values, 0).pvalue
    )


def test_within_beats_shuffled_early_in_gpt2():
    name = real("gpt2").name
    early = explorer.sweep(name, "eng", name, "eng", "starter", n=20).bands.query(
        "band == 'early' and condition == 'within'"
    )
    assert early["gain"].item() > 1 and early["p_holm"].item() < 0.001


@pytest.mark.parametrize("language", languages.PAPER_LANGUAGES)
def test_the_starter_set_has_100_usable_pairs(language):
    items, _ = pairs.sample(pairs.load("starter", language, language), 5000, 0)
    assert len(items) >= 100
    assert all(item.unrelated.head != item.source.acceptable.head for item in items)
    assert len({row[language] for row in facts.rows("sentences", "starter")}) == 200


def test_unusable_rows_are_counted_by_reason():
    good = {
        str(i): (f"A {noun} can run.", "A stone can run.")
        for i, noun in enumerate(["dog", "cat", "fox", "hare", "horse"])
    }
    bad = {
        "a": ("", "A stone can run."),
        "b": ("A dog can run.", "A dog can run."),
        "f": ("A teddy bear is soft.", "A bear is soft."),
        "c": ("I see a dog.", "I see a cat."),
        "d": ("A dog is big and loud.", "A cat is small and loud."),
    }
    items, left_out = pairs.sample(
        pairs.PairTable("", good | bad, good | bad | {"e": good["0"]}, Counter()), 99, 0
    )
    assert len(items) == 5 and sorted((+left_out).values()) == [1] * 6
    with pytest.raises(
        ExplorerError, match=r"at least 5 usable items, and there are 0.*1 left out"
    ):
        pairs.sample(pairs.PairTable("", bad, bad, Counter()), 99, 0)


def test_a_repeated_id_is_refused_with_its_line(tiny, table):
    table.write_text(table.read_text() + "\n0\teng\tA b c.\tA d c.")
    with pytest.raises(ExplorerError, match=r"line 12.*line 2"):
        explorer.sweep(tiny["other"], "eng", tiny["other"], "eng", table)


@pytest.fixture
def serve_xcomps(server, monkeypatch):
    """Files in XCOMPS's inferred schema, made of the starter pairs."""
    monkeypatch.setattr(xcomps, "SERVER", server.url)

    def serve(code, change=lambda records: records):
        rows = [
            row
            for row in facts.rows("pairs", "starter")
            if row["language"] == languages.find(code).code
        ][:30]
        records = {
            row["id"]: {
                "acceptable_sent": row["acceptable"],
                "unacceptable_sent": row["unacceptable"],
                "acceptable_concept": f"{code} concept {i // 3}",
                "property": f"property {i}",
                "negative_sample_type": "random",
            }
            for i, row in enumerate(rows)
        }
        server.files[f"/{xcomps.COMMIT}/data/comps_{code}.json"] = json.dumps(
            change(records)
        ).encode()

    return serve


def test_xcomps_is_downloaded_once_and_rows_that_differ_are_counted(tiny, server, serve_xcomps):
    serve_xcomps("es")
    serve_xcomps("ru", lambda records: records | {"4": records["4"] | {"property": "another"}})
    for n in (5000, 10):
        result = explorer.sweep(
            tiny["other"], "Spanish", tiny["goldfish"], "Russian", "xcomps", n=n
        )
        assert result.n == min(n, 29) and "1 left out: the id names different items" in " ".join(
            result.notes
        )
    assert len(server.requests) == 2 and len({languages.find(c) for c in xcomps.CODES}) == 17


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda r: list(r.values()), "not a JSON object of records"),
        (lambda r: {k: {"sentence": "x"} for k in r}, "no field acceptable_sent; it has: sentence"),
        (lambda r: dict(zip(r, list(r.values())[::-1], strict=True)), "not the same item"),
        (lambda r: {f"x{k}": v for k, v in r.items()}, "share no item id"),
        (lambda r: {k: dict(list(v.items())[:2]) for k, v in r.items()}, "cannot be checked"),
    ],
)
def test_xcomps_files_that_do_not_fit_are_explained(serve_xcomps, change, cause):
    serve_xcomps("es")
    serve_xcomps("ru", change)
    with pytest.raises(ExplorerError, match=cause):
        pairs.load("xcomps", "spa_Latn", "rus_Cyrl")


def test_xcomps_checks_its_checksum_and_its_languages(serve_xcomps):
    serve_xcomps("de")
    with pytest.raises(ExplorerError, match="wrong checksum"):
        pairs.load("xcomps", "deu_Latn", "deu_Latn")
    with pytest.raises(ExplorerError, match="XCOMPS has no English"):
        pairs.load("xcomps", "eng_Latn", "eng_Latn")


def test_reproduce_never_passes_on_standins(standins):
    table = explorer.reproduce()
    assert set(table["status"]) == {"not run"} and table["ours"].isna().all()
    assert "stand-in" in table["reason"].iloc[0]
    assert len(table) == 2 + 48 + 2 * 156 and table["published"].iloc[:2].tolist() == [
        -14.7357,
        0.263,
    ]


def test_reproduce_runs_every_check_and_rejects_other_weights(
    standins, data, serve_xcomps, monkeypatch
):
    from explorer.analyses import reproduce
    from explorer.models import catalogue

    monkeypatch.setattr(
        reproduce, "_published", lambda code: catalogue.goldfish("deu" if "fra" in code else "eng")
    )
    monkeypatch.setattr(xcomps, "GIT_BLOBS", {})
    serve_xcomps("de")
    serve_xcomps("fr")
    checks = reproduce._checks
    monkeypatch.setattr(reproduce, "_checks", lambda: list(checks())[:6])
    table = explorer.reproduce()
    assert table.groupby("check")["ours"].count().min() >= 1
    assert all("differs" in set(rows) for _, rows in table.groupby("check")["status"])
