"""The engine against plain hook loops and TransformerLens."""

import numpy as np
import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import explorer
from explorer.engine import patching, prompts, scoring
from explorer.models import store
from tests import reference
from tests.conftest import real
from tests.reference import plain

SOURCE, TARGET = (
    "Es ist etwas, das man lesen kann, wie ein",
    "C'est quelque chose qu'on regarde, comme un",
)
ANSWERS = ["livre", "film", "Buchstabensuppe", "Buch"]


def logprobs(result, condition="patched"):
    rows = result.table[result.table["condition"] == condition]
    return rows["logprob"].to_numpy().reshape(-1, len(result.answers))


def causal_loop(source, target, position=None, source_position=-1, span=1, **options):
    states, prompt = (
        source.states(source.encode(SOURCE), options.get("site", "residual")),
        target.encode(TARGET),
    )
    rows = []
    for first in range(1, target.depth + 1):
        layers = range(first, min(first + span, target.depth + 1))
        patch = {k: states[reference.paired(k, target, source)][source_position] for k in layers}
        at = len(prompt) - 1 if position is None else position
        rows.append(
            [
                target.continuation(
                    target.encode(f"{TARGET} {a}"), len(prompt), patch, at, **options
                )
                for a in ANSWERS
            ]
        )
    return np.array(rows)


@pytest.mark.parametrize("mode", ["add", "replace"])
@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("other", "goldfish"),
        ("shallow", "goldfish"),
        ("goldfish", "llama"),
        ("llama", "neox"),
        ("bloom", "bloom"),
    ],
)
def test_causal_targets_equal_a_hook_loop(tiny, source, target, mode):
    result = explorer.patch(
        tiny[source], SOURCE, tiny[target], TARGET, ANSWERS, mode=mode, controls=0
    )
    expected = causal_loop(plain(tiny[source]), plain(tiny[target]), mode=mode)
    assert np.abs(expected - logprobs(result, "baseline")).max() > 0.1
    np.testing.assert_allclose(logprobs(result), expected, atol=1e-3)


def test_each_architecture_gets_the_layout_that_is_exact_for_it(tiny):
    assert store.get(tiny["neox"]).network.shares_rows
    assert not store.get(tiny["bloom"]).network.shares_rows


@pytest.mark.parametrize("target", ["goldfish", "llama"])
@pytest.mark.parametrize(
    "options",
    [
        {"site": "attention"},
        {"site": "mlp", "mode": "replace"},
        {"span": 2},
        {"span": 3, "site": "mlp"},
        {"strength": -0.5},
        {"strength": 0.3, "mode": "replace"},
    ],
    ids=str,
)
def test_other_kinds_of_patch_equal_a_hook_loop(tiny, target, options):
    source, model = plain(tiny["other"]), plain(tiny[target])
    result = explorer.patch(
        tiny["other"],
        SOURCE,
        tiny[target],
        TARGET,
        ANSWERS,
        source_word="lesen",
        target_word="chose",
        controls=0,
        **options,
    )
    places = (
        model.last_token(TARGET, TARGET.index(" qu'on")),
        source.last_token(SOURCE, SOURCE.index(" kann")),
    )
    np.testing.assert_allclose(
        logprobs(result), causal_loop(source, model, *places, **options), atol=1e-3
    )


def check_encoder(folder, mode, word, site="residual"):
    model, left, right = plain(folder), "La capitale est", " et la ville est belle."
    result = explorer.patch(
        folder,
        SOURCE,
        folder,
        f"{left} ___{right}",
        ANSWERS[1:],
        mode=mode,
        target_word=word,
        site=site,
        controls=0,
    )
    states = model.states(model.encode(SOURCE), site)
    before, after = model.encode(left)[:-1], model.encode(right.strip())[1:]
    for column, answer in enumerate(map(model.bare, ANSWERS[1:])):
        position = len(before) + (len(answer) + len(model.bare("et la ville")) - 1 if word else 0)
        expected = [
            model.filled(before, answer, after, {k: states[k][-2]}, position, mode, site=site)
            for k in states
        ]
        np.testing.assert_allclose(logprobs(result)[:, column], expected, atol=1e-3)
        assert logprobs(result, "baseline")[0, column] == pytest.approx(
            model.filled(before, answer, after), abs=1e-3
        )


@pytest.mark.parametrize("kind", ["bert", "roberta"])
@pytest.mark.parametrize(
    ("mode", "word", "site"),
    [
        ("add", None, "residual"),
        ("replace", "ville", "residual"),
        ("replace", None, "attention"),
        ("add", "ville", "mlp"),
    ],
)
def test_encoders_equal_a_hook_loop(tiny, kind, mode, word, site):
    check_encoder(tiny[kind], mode, word, site)


@pytest.mark.parametrize(("name", "mode"), [("mbert", "add"), ("xlm-roberta-base", "replace")])
def test_published_encoders_equal_a_hook_loop(name, mode):
    check_encoder(real(name).folder, mode, None)
    plain.cache_clear()


@pytest.mark.parametrize(
    ("name", "mode"),
    [
        ("gpt2", "add"),
        ("gpt2", "replace"),
        ("distilgpt2", "add"),
        ("SmolLM2-135M", "replace"),
        ("goldfish", "add"),
    ],
)
def test_causal_models_equal_transformer_lens(tiny, name, mode):
    name = tiny.get(name) or real(name).name
    lens, source, target, answers = (
        explorer.to_lens(name),
        "You can read a",
        "You can watch a",
        ["good book", "film"],
    )

    def ids(text):
        bare = lens.tokenizer(text, add_special_tokens=False).input_ids
        return torch.tensor([[lens.tokenizer.bos_token_id, *bare]])

    result = explorer.patch(name, source, name, target, answers, mode=mode, controls=0)
    end = ids(target).shape[1] - 1
    with torch.no_grad():
        cache = lens.run_with_cache(ids(source))[1]
        for block in range(lens.cfg.n_layers):

            def write(states, hook):
                states[0, end] = (mode == "add") * states[0, end] + cache[hook.name][0, -1]
                return states

            tokens = ids(f"{target} {answers[0]}")
            scores = lens.run_with_hooks(tokens, fwd_hooks=[(f"blocks.{block}.hook_out", write)])[
                0
            ].log_softmax(-1)
            expected = sum(scores[i - 1, tokens[0, i]] for i in range(end + 1, tokens.shape[1]))
            assert logprobs(result)[block, 0] == pytest.approx(float(expected), abs=1e-3)


@settings(max_examples=25, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(data=st.data())
def test_any_batch_of_patches_equals_a_hook_loop(tiny, monkeypatch, data):
    monkeypatch.setattr(patching, "_ROWS_PER_BATCH", data.draw(st.sampled_from([8, 40, 1536])))
    monkeypatch.setattr(scoring, "_LOGITS_AT_ONCE", data.draw(st.sampled_from([1, 10**7])))
    monkeypatch.setattr(patching, "_ROWS_PER_TILE", data.draw(st.sampled_from([1, 5, 32])))
    tokens, model, trials, cases = st.integers(3, 9), plain(tiny["goldfish"]), [], []
    for number in range(data.draw(st.integers(1, 3))):
        prompt = data.draw(st.lists(tokens, min_size=1, max_size=7))
        answers = data.draw(
            st.lists(st.lists(tokens, min_size=1, max_size=3), min_size=1, max_size=3)
        )
        places = data.draw(
            st.lists(
                st.tuples(st.integers(1, 4), st.integers(0, len(prompt) - 1)),
                min_size=1,
                max_size=6,
            )
        )
        states = torch.randn(len(places), 32, generator=torch.Generator().manual_seed(number))
        part = prompts.branching(prompt, dict(enumerate(answers)))
        each, ones = np.arange(len(places)), np.ones(len(places))
        patches = patching.Patches(each, 0 * each, *np.array(places).T, ones, ones, each, states)
        trials.append((part.text, patches))
        cases.append((prompt, answers, places, states, part))
    for outcome, (prompt, answers, places, states, part) in zip(
        patching.run(store.get(tiny["goldfish"]).network, trials), cases, strict=True
    ):
        for row, (layer, position), state in zip(outcome.logprobs[1:], places, states, strict=True):
            expected = [
                model.continuation(prompt + answer, len(prompt), {layer: state}, position)
                for answer in answers
            ]
            np.testing.assert_allclose(np.bincount(part.answer_of_read, row), expected, atol=1e-3)


@pytest.mark.parametrize("over", ["token", "source_layer", "strength"])
def test_grids_equal_a_hook_loop(tiny, over):
    source, target = plain(tiny["shallow"]), plain(tiny["goldfish"])
    table = explorer.patch_grid(
        tiny["shallow"], SOURCE, tiny["goldfish"], TARGET, ANSWERS, over=over, controls=2
    ).table
    assert set(table["condition"]) == {"patched", "cue"}
    states, start = source.states(source.encode(SOURCE)), len(target.encode(TARGET))
    for row in table[table["condition"] == "patched"].to_dict("records"):
        state = states[row.get("source_layer", reference.paired(row["layer"], target, source))][-1]
        expected = target.continuation(
            target.encode(f"{TARGET} livre"),
            start,
            {row["layer"]: state},
            row.get("token", start - 1),
            strength=row.get("strength", 1),
        )
        assert row["logprob"] == pytest.approx(expected, abs=1e-3)


def test_next_tokens_and_continuation_equal_a_hook_loop(tiny):
    source, target = plain(tiny["other"]), plain(tiny["goldfish"])
    arguments = (tiny["other"], SOURCE, tiny["goldfish"], TARGET, ANSWERS)
    ids = target.encode(TARGET)
    patch, start = ({2: source.states(source.encode(SOURCE))[2][-1]}, len(ids) - 1), len(ids)
    shown = explorer.patch(*arguments, controls=0).next_tokens.query("layer == 2")
    np.testing.assert_allclose(
        shown["probability"], target.logprobs(ids, *patch)[-1].exp().topk(5).values, atol=1e-4
    )
    for _ in range(5):
        ids.append(int(target.logprobs(ids, *patch)[-1].argmax()))
    texts = explorer.continuation(*arguments, layer=2, length=5).table.set_index("condition")[
        "text"
    ]
    assert texts["patched"] == target.tokenizer.decode(ids[start:]) != texts["baseline"]


def test_bfloat16_is_close_and_has_its_own_cache_entries(tiny):
    arguments = (tiny["other"], SOURCE, tiny["goldfish"], TARGET, ANSWERS)
    exact = explorer.patch(*arguments, controls=0)
    with explorer.using_precision("bfloat16"):
        rough = explorer.patch(*arguments, controls=0)
    assert 1e-4 < np.abs(logprobs(rough) - logprobs(exact)).max() < 0.5
    assert "using_precision('bfloat16')" in rough.python()
    assert explorer.patch(*arguments, controls=0).table.equals(exact.table)
