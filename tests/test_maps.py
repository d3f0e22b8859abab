import json

import numpy as np
import pandas as pd
import pytest
import torch

import explorer
from explorer import ExplorerError
from explorer.analyses.maps import fitting
from explorer.data import facts
from explorer.runtime import cache
from tests import reference
from tests.reference import plain


@pytest.fixture
def fitted(tiny):
    """From a narrow, shallow model to a wider, deeper one."""
    return explorer.fit_map(
        ("deu", tiny["narrow"]), ("eng", tiny["goldfish"]), "starter", n=60, aligner=tiny["bert"]
    )


def matrices(fitted):
    return torch.tensor(fitted.arrays["matrices"]), torch.tensor(fitted.arrays["shifts"])


@pytest.mark.parametrize(("method", "tolerance"), [("procrustes", 1e-4), ("ridge", 1e-3)])
@pytest.mark.parametrize("width", [16, 24])
def test_a_planted_rotation_shift_and_scale_are_recovered(method, tolerance, width):
    torch.manual_seed(0)
    x, shift = torch.randn(500, 16) + 3, torch.randn(width)
    planted = 2.5 * torch.linalg.qr(torch.randn(width, width))[0][:16]
    matrix, found_shift = fitting.fit(x, x @ planted + shift, method)
    np.testing.assert_allclose(matrix, planted, atol=tolerance)
    np.testing.assert_allclose(found_shift, shift, atol=10 * tolerance)


def test_procrustes_equals_scipys():
    from scipy.linalg import orthogonal_procrustes

    x, y = np.random.default_rng(0).normal(size=(2, 60, 8))
    np.testing.assert_allclose(
        fitting.procrustes(torch.tensor(x), torch.tensor(y)),
        orthogonal_procrustes(x, y)[0],
        atol=1e-9,
    )


def test_a_model_maps_onto_itself_and_not_onto_a_stranger(tiny):
    own, other = (
        explorer.fit_map(("eng", tiny["goldfish"]), ("eng", tiny[name]), "starter").table
        for name in ("goldfish", "other")
    )
    assert own["retrieval"][1:].min() > 0.97
    assert other["unmapped"].max() < 0.05


def test_patches_and_controls_pass_through_the_map(tiny, fitted):
    source, target, (matrix, shift) = (
        plain(tiny["narrow"]),
        plain(tiny["goldfish"]),
        matrices(fitted),
    )
    result = explorer.patch(
        tiny["narrow"],
        "Ein Hund",
        tiny["goldfish"],
        "A cat",
        ["barks", "can"],
        map=fitted,
        mode="replace",
        controls=3,
    )
    states, start = source.states(source.encode("Ein Hund")), len(target.encode("A cat"))
    for row in result.table.query("condition == 'patched'").itertuples():
        state = states[row.source_layer][-1] @ matrix[row.layer] + shift[row.layer]
        expected = target.continuation(
            target.encode(f"A cat {row.answer}"), start, {row.layer: state}, start - 1, "replace"
        )
        assert row.logprob == pytest.approx(expected, abs=1e-3)
    for draw, text in enumerate(result.control_prompts["text"]):
        alone = explorer.patch(
            tiny["narrow"],
            text,
            tiny["goldfish"],
            "A cat",
            ["barks", "can"],
            map=fitted,
            mode="replace",
            controls=0,
        )
        np.testing.assert_allclose(
            result.table.query(f"condition == 'cue' and draw == {draw}")["logprob"],
            alone.table.query("condition == 'patched'")["logprob"],
            atol=1e-4,
        )
    assert draw == 2


def test_the_unmapped_curve_is_drawn_beside_the_mapped_one(tiny):
    own = explorer.fit_map(("eng", tiny["other"]), ("eng", tiny["goldfish"]), "starter", n=30)
    for run, column, name in (
        (
            lambda **m: explorer.patch(
                tiny["other"], "A dog", tiny["goldfish"], "A cat", ["a", "b"], controls=0, **m
            ),
            "logprob",
            "patched",
        ),
        (
            lambda **m: explorer.sweep(
                tiny["other"], "eng", tiny["goldfish"], "eng", "starter", n=6, **m
            ),
            "mean",
            "same",
        ),
    ):
        mapped, without = (
            result.table.set_index("condition")[column] for result in (run(map=own), run())
        )
        np.testing.assert_allclose(mapped["unmapped"], without[name], atol=1e-4)
        assert np.abs(mapped[name].to_numpy() - without[name].to_numpy()).max() > 0.01


@pytest.fixture
def on_a_file(tiny, tmp_path, monkeypatch):
    """A map fitted on `c.csv` in the working folder, and a patch through any map."""
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(facts.rows("sentences", "starter")[:40]).to_csv("c.csv")
    fitted = explorer.fit_map(("eng", tiny["narrow"]), ("eng", tiny["goldfish"]), "c.csv")
    arguments = (tiny["narrow"], "A dog", tiny["goldfish"], "A cat", ["a", "b"])
    return fitted, lambda through: explorer.patch(*arguments, map=through, controls=0)


def test_a_saved_map_keeps_its_matrices_in_another_folder_and_precision(
    on_a_file, tmp_path, monkeypatch
):
    fitted, patch = on_a_file
    saved, before = fitted.save(tmp_path / "map.json"), patch(fitted)
    cache.clear()
    monkeypatch.chdir(tmp_path.parent)
    monkeypatch.setattr(fitting, "fit_layers", lambda *_: pytest.fail("it was fitted again"))
    assert patch(explorer.load(saved)).table.equals(before.table)
    with explorer.using_precision("bfloat16"):
        rough = patch(explorer.load(saved))
    assert rough.provenance["data"]["map"] == before.provenance["data"]["map"] and not rough.notes


def test_a_snippet_fits_the_map_in_the_maps_own_precision(on_a_file):
    fitted, patch = on_a_file
    with explorer.using_precision("bfloat16"):
        rough = patch(fitted)
    cache.clear()
    names = {}
    exec(rough.python(), names)
    assert names["result"].provenance == rough.provenance
    assert ["--precision" in line for line in rough.command().split("&&")] == [False, True]


def test_a_map_of_format_1_is_fitted_again_as_it_was_and_says_so(on_a_file, tmp_path, monkeypatch):
    fitted, patch = on_a_file
    content = json.loads(fitted.to_json()) | {"format_version": 1, "arrays": None}
    old = explorer.Result.from_json(json.dumps(content))
    with explorer.using_precision("bfloat16"):
        expected = patch(fitted).table
        cache.clear()
        again = patch(old)
    assert again.table.equals(expected) and "fitted again in float32" in again.notes[0]
    monkeypatch.chdir(tmp_path.parent)
    with pytest.raises(ExplorerError, match=r"without its matrices.*no file or folder c\.csv"):
        patch(old)


def test_too_little_text_and_a_map_of_other_models_are_refused(tiny, fitted, tmp_path):
    (tmp_path / "short.csv").write_text(
        "eng,fra\n" + "\n".join(f"{c} cat,{c} chat" for c in "abcdefghij")
    )
    with pytest.raises(ExplorerError, match=r"width 32 needs at least 32 linked words.*gives 16"):
        explorer.fit_map(("eng", tiny["other"]), ("eng", tiny["goldfish"]), tmp_path / "short.csv")
    with pytest.raises(ExplorerError, match="This map goes from narrow to goldfish"):
        explorer.patch(tiny["other"], "a", tiny["goldfish"], "b", ["c", "d"], map=fitted)


def test_the_relation_test_equals_a_hook_loop(tiny, fitted, tmp_path):
    rows = [
        row
        for row in facts.rows("capitals", "starter")
        if row["language"] in ("deu_Latn", "eng_Latn")
    ][:12]
    path = tmp_path / "facts.tsv"
    path.write_text(
        "\n".join("\t".join(row) for row in [rows[0], *(r.values() for r in rows)]),
        encoding="utf-8",
    )
    result = explorer.relations(
        ("deu", tiny["narrow"]), ("eng", tiny["goldfish"]), facts=path, test_facts=4, map=fitted
    )
    source, target, (matrix, shift) = (
        plain(tiny["narrow"]),
        plain(tiny["goldfish"]),
        matrices(fitted),
    )
    english, german = (
        [row for row in rows if row["language"] == code][:4] for code in ("eng_Latn", "deu_Latn")
    )

    def place(model, row):
        return model.last_token(
            row["prompt"], row["prompt"].index(row["subject"]) + len(row["subject"])
        )

    for layer in range(1, 5):
        wins = []
        for recipient, donor in ((r, d) for r in range(4) for d in range(4) if r != d):
            read = source.states(source.encode(german[donor]["prompt"]))[
                reference.paired(layer, target, source)
            ]
            patch = {layer: read[place(source, german[donor])] @ matrix[layer] + shift[layer]}
            prompt, at = english[recipient]["prompt"], place(target, english[recipient])
            scores = [
                target.continuation(
                    target.encode(f"{prompt} {f['answer']}"),
                    len(target.encode(prompt)),
                    patch,
                    at,
                    "replace",
                )
                for f in english
            ]
            wins.append(np.argmax(scores) == donor)
        assert result.table.query("facts == 'test' and condition == 'mapped' and layer == @layer")[
            "first"
        ].item() == np.mean(wins)
    others = result.table.query("facts == 'other' and condition == 'mapped'")
    assert result.layer == others["layer"][others["first"].idxmax()]


def test_skipping_hopeless_answers_changes_no_winner(tiny):
    from explorer.analyses.relations import ranking
    from explorer.engine import asking, prompts, routes
    from explorer.models import store

    model = store.get(tiny["goldfish"])
    route, answers = (
        routes.Route(model, model),
        ["la", "de", "the", "Buchstabe", "la ville", "ein Ei"],
    )
    question = prompts.question(model, "Das ist", answers, None)
    patches = route.patches(
        5 * torch.randn(4, 30, 32, generator=torch.Generator().manual_seed(0)), 1
    )
    exact = asking.ask(model, question, patches).logprobs[1:]
    for rivals in ([0, 3, 4], [3, 5]):
        quick = ranking._enough_to_rank(route, question, patches, rivals)
        assert (quick > exact + 1).any() == (0 in rivals)
        for among in (rivals, slice(None)):
            assert (quick[:, among].argmax(axis=1) == exact[:, among].argmax(axis=1)).all()


def test_weights_show_a_shared_origin(tiny):
    assert explorer.compare_weights(
        tiny["goldfish"], tiny["goldfish"]
    ).correlation == pytest.approx(1)
    strangers = explorer.compare_weights(tiny["goldfish"], tiny["other"])
    assert abs(strangers.correlation) < 0.02 and "no sign" in strangers.verdict
    with pytest.raises(ExplorerError, match="differ in shape"):
        explorer.compare_weights(tiny["goldfish"], tiny["narrow"])
