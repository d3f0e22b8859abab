"""The live patch's controls, and whether its p-value means what it says."""

import numpy as np
import pytest

import explorer
from explorer.analyses.patch import controls
from explorer.data import facts
from explorer.data import text as writing
from explorer.engine import prompts, routes
from explorer.models import store
from explorer.teaching import examples
from tests.conftest import real
from tests.reference import plain

SENTENCES = [row["eng_Latn"] for row in facts.rows("sentences", "starter")]


def beginnings(sentences, seed):
    """Each sentence up to the end of one of its words."""
    random = np.random.default_rng(seed)
    return [
        text[: writing.words(text)[:10][random.integers(2, min(10, len(writing.words(text))))][1]]
        for text in sentences
    ]


@pytest.mark.parametrize("kind", ["goldfish", "bert"])
def test_about_5_percent_of_unrelated_prompts_pass(tiny, kind):
    target = "You can watch a" + " ___" * (kind == "bert")
    p = np.array(
        [
            explorer.patch(
                tiny[kind],
                prompt,
                tiny[kind],
                target,
                ["la", "de"],
                source_language="eng",
                controls=19,
                control="unrelated",
                seed=seed,
            ).p
            for seed, prompt in enumerate(beginnings(SENTENCES, 0))
        ]
    )
    assert 0.015 <= (p <= 0.05).mean() <= 0.095
    assert 0.4 <= (p <= 0.5).mean() <= 0.6


@pytest.mark.parametrize("example", [examples.READING, examples.CAPITAL])
def test_a_real_effect_in_gpt2_passes(example):
    real("gpt2")
    result = explorer.patch(**example)
    assert result.p <= 0.05 and result.passed is True
    assert "The patch beats its control" in result.verdict


@pytest.mark.parametrize("control", ["cue", "unrelated"])
def test_p_is_the_rank_of_the_largest_effect(tiny, control):
    result = explorer.patch(
        tiny["other"],
        "A dog can",
        tiny["goldfish"],
        "A cat can",
        ["bark", "meow", "fly"],
        source_language="English",
        control=control,
    )
    scores = result.table.pivot(
        index=["condition", "draw", "layer"], columns="answer", values="logprob"
    )
    own, odds = scores["bark"], scores["bark"] - np.logaddexp(scores["meow"], scores["fly"])
    effect = np.minimum(own - own["baseline"].iloc[0], odds - odds["baseline"].iloc[0])
    largest = effect.groupby(["condition", "draw"]).max()
    assert len(largest[control]) == 39
    assert result.p == (1 + (largest[control] >= largest["patched", 0]).sum()) / 40
    np.testing.assert_allclose(
        result.table.groupby(["condition", "draw", "layer"])["share"].sum(), 1
    )


def test_controls_are_word_ends_near_the_position_in_other_sentences(tiny):
    model, slow = store.get(tiny["goldfish"]), plain(tiny["goldfish"])
    source = prompts.prompt(model, "Light from the Sun takes", None, "source")
    places = controls.unrelated(model, source, SENTENCES[:30], 12, 0)
    drawn = controls.states_at(model, places, "residual")[1]
    candidates = []
    for number, text in enumerate(SENTENCES[:30]):
        states = slow.states(slow.encode(text))[1]
        ends = [slow.last_token(text, end) for _, end in writing.words(text)]
        candidates += [(number, end, states[end]) for end in ends]
    found = [
        next((n, at) for n, at, state in candidates if (state - own).abs().max() < 1e-4)
        for own in drawn
    ]
    assert all(abs(at - source.position) <= 2 for _, at in found)
    assert len({number for number, _ in found}) >= 11


@pytest.mark.parametrize("control", ["cue", "unrelated"])
def test_random_directions_stand_in_and_say_so(tiny, control):
    result = explorer.patch(
        tiny["other"],
        "Собака can",
        tiny["goldfish"],
        "Кошка can",
        ["bark", "meow"],
        source_language="abk",
        control=control,
    )
    assert set(result.table["condition"]) == {"baseline", "patched", "random"}
    assert "No Abkhazian text is at hand, so random directions stand in" in result.notes[0]


def test_a_contrast_prompt_is_read_at_the_corresponding_word(tiny):
    def curve(prompt, word, condition, **more):
        table = explorer.patch(
            tiny["other"],
            prompt,
            tiny["goldfish"],
            "A cat can",
            ["bark", "meow"],
            source_word=word,
            controls=0,
            **more,
        ).table
        return table.query("condition == @condition")["logprob"].to_numpy()

    contrast = curve("A dog can run", "dog", "contrast", contrast="A big horse can run")
    np.testing.assert_allclose(
        contrast, curve("A big horse can run", "horse", "patched"), atol=1e-4
    )


def test_the_extra_controls_keep_what_they_should(tiny):
    state = plain(tiny["goldfish"]).states([5, 6, 7])[2]
    np.testing.assert_allclose(
        routes.random_directions(state, 4, 0).norm(dim=2).T,
        state.norm(dim=1).expand(4, -1),
        rtol=1e-5,
    )
    permuted = controls.permuted_coordinates(state, 4, 0)
    assert permuted[:, 0].sort().values.equal(state.sort().values) and not permuted[:, 0].equal(
        state
    )


def test_a_table_of_prompts_gives_their_mean_and_spread(tiny, tmp_path):
    rows = [
        ("A dog can", "A cat can", "bark|meow"),
        ("Le chien", "Un chat", "aboie | dort"),
        ("NA", "007", "a|b"),
    ]
    path = tmp_path / "prompts.csv"
    path.write_text("source_prompt,target_prompt,answers\n" + "\n".join(map(",".join, rows)))
    result = explorer.patch_many(tiny["other"], tiny["goldfish"], path, controls=0)
    singles = [
        explorer.patch(tiny["other"], s, tiny["goldfish"], t, a.split("|"), controls=0).headline[
            "value"
        ]
        for s, t, a in rows
    ]
    np.testing.assert_allclose(result.table["mean"], np.mean(singles, axis=0))
    np.testing.assert_allclose(result.table["std"], np.std(singles, axis=0, ddof=1))
    path.write_text(path.read_text() + "\nx,y,film|film")
    with pytest.raises(explorer.ExplorerError, match=r"line 5: .*same tokens"):
        explorer.patch_many(tiny["other"], tiny["goldfish"], path, controls=0)


def test_a_table_gives_each_row_its_language_and_cue_and_counts_only_what_was_tested(
    tiny, tmp_path
):
    path = tmp_path / "prompts.csv"
    path.write_text(
        "source_prompt,target_prompt,answers,source_language,cue\n"
        "Ein Hund kann,A cat can,bark|meow,German,Hund\nA dog can,A cat can,bark|meow,,"
    )
    shared = {"controls": 3, "source_language": "fra"}
    result = explorer.patch_many(tiny["other"], tiny["goldfish"], path, **shared)
    for line, prompt, own in (
        (2, "Ein Hund kann", {"source_language": "deu", "cue": "Hund"}),
        (3, "A dog can", {}),
    ):
        alone = explorer.patch(
            tiny["other"], prompt, tiny["goldfish"], "A cat can", ["bark", "meow"], **shared | own
        ).table.query("condition == 'cue' and answer == 'bark'")
        np.testing.assert_allclose(
            result.effects.query(f"line == {line} and condition == 'cue'")["effect"],
            alone.groupby("layer")["effect"].mean(),
        )
    assert result.passed is None and "No verdict for 2 of 2 prompts" in result.verdict
    assert "beats" not in result.verdict and "chance" not in result.verdict
