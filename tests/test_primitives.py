"""Vectors out and edits in, against plain transformers."""

import numpy as np
import pandas as pd
import pytest
import torch

import explorer
from explorer import Edit, ExplorerError
from explorer.data import facts
from explorer.engine import primitives
from explorer.models import store
from explorer.models.network import Network
from tests.conftest import refuse_models
from tests.reference import biased_cka, plain, unbiased_cka

TEXTS = ["A dog can bark.", "Hi", "Le chat dort sur le lit."]
FIRST, SECOND = torch.randn(2, 32, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize("kind", ["goldfish", "bert"])
def test_activations_are_the_models_states_without_special_tokens(tiny, kind, monkeypatch):
    model = plain(tiny[kind])
    tokens = explorer.activations(tiny[kind], pd.Series(TEXTS), pooling=None)
    for text, found in zip(TEXTS, tokens, strict=True):
        ids = model.encode(text)
        embedded = model.model(torch.tensor([ids]), output_hidden_states=True).hidden_states[0][0]
        expected = torch.stack([embedded, *model.states(ids).values()])
        np.testing.assert_allclose(found, expected[:, 1 : 1 + len(model.bare(text))], atol=1e-4)
    mean = explorer.activations(tiny[kind], TEXTS)
    assert (mean.dtype, mean.shape) == (np.float32, (model.depth + 1, 3, 32))
    np.testing.assert_allclose(mean, np.stack([own.mean(axis=1) for own in tokens], 1), atol=1e-5)
    last = explorer.activations(tiny[kind], TEXTS, pooling="last", layers=[2, 0])
    np.testing.assert_allclose(last[:, 0], tokens[0][[2, 0], -1], atol=1e-5)
    refuse_models(monkeypatch)
    assert (explorer.activations(tiny[kind], TEXTS, layers=[1])[0] == mean[1]).all()


def test_an_encoders_blank_is_one_token_and_bad_texts_are_named(tiny):
    model = plain(tiny["bert"])
    (found,) = explorer.activations(tiny["bert"], ["A ___ can"], pooling=None, layers=[2])
    np.testing.assert_allclose(
        found[0], model.states(model.encode("A [MASK] can"))[2][1:-1], atol=1e-4
    )
    for bad in ("", "word " * 600):
        with pytest.raises(ExplorerError, match=r"texts\[1\] is empty, or too long"):
            explorer.activations(tiny["bert"], ["Hi", bad])
    with pytest.warns(UserWarning, match="unknown"):
        explorer.activations(tiny["bert"], [*TEXTS, "ሀ"])


def edited(model, ids, changes):
    """Log-probabilities with each (layer, site, change) made by a hook, in order."""

    def hook(change):
        def run(_module, _inputs, output):
            change((output[0] if isinstance(output, tuple) else output)[0])

        return run

    embedding = model.model.base_model.drop if model.causal else model.model.base_model.embeddings
    hooks = [(model.site(k, site) if k else embedding, hook(change)) for k, site, change in changes]
    return model.run(ids, hooks).log_softmax(-1)


def several_edits(at):
    def on_neurons(states):
        states[at, [3, 7]] += 0.5 * (SECOND[[3, 7]] - states[at, [3, 7]])

    def add(vector, where):
        return lambda states: states[where].add_(vector)

    edits = [
        Edit(0, FIRST, word="dog"),
        Edit(2, FIRST.numpy(), word="dog", strength=2),
        Edit(2, SECOND, word="dog", mode="replace", strength=0.5, neurons=np.array([3, 7])),
        Edit(1, SECOND / 4, word="*", site="mlp"),
    ]
    changes = [
        (0, "residual", add(FIRST, at)),
        (2, "residual", add(2 * FIRST, at)),
        (2, "residual", on_neurons),
        (1, "mlp", add(SECOND / 4, slice(None))),
    ]
    return edits, changes


@pytest.mark.parametrize("kind", ["goldfish", "bert"])
def test_several_edits_at_once_equal_hooks_in_their_order(tiny, kind):
    model, prompt = plain(tiny[kind]), "The dog can"
    edits, changes = several_edits(model.last_token(prompt, 7))
    table = explorer.score(tiny[kind], f"{prompt} ___", ["Buchstabe", "la"], edits=edits).table
    start = 1 + len(model.bare(prompt))
    for answer, found in zip(table["answer"], table["logprob"], strict=True):
        own = model.bare(answer)
        ids = model.encode(f"{prompt} {answer if model.causal else '[MASK] ' * len(own)}")
        logprobs = edited(model, ids, changes)[start - model.causal :]
        assert found == pytest.approx(
            sum(float(logprobs[i, t]) for i, t in enumerate(own)), abs=1e-3
        )
    assert table["share"].sum() == pytest.approx(1)
    if not model.causal:
        best = edited(model, model.encode(f"{prompt} [MASK]"), changes)[start].argmax()
        assert explorer.generate(
            tiny[kind], f"{prompt} ___", edits=edits
        ) == model.tokenizer.decode(best)


def test_a_replacing_edit_with_a_prompts_activations_is_a_patch(tiny):
    model, answers = tiny["goldfish"], ["bark", "meow"]
    vector = explorer.activations(model, ["A dog"], pooling="last")[2, 0]
    scored = explorer.score(model, "A cat", answers, edits=[Edit(2, vector, mode="replace")]).table
    table = explorer.patch(
        model, "A dog", model, "A cat", answers, mode="replace", controls=0
    ).table
    np.testing.assert_allclose(
        scored["logprob"],
        table.query("condition == 'patched' and layer == 2")["logprob"],
        atol=1e-4,
    )


def test_generate_equals_a_hook_loop_and_runs_each_token_once(tiny, monkeypatch):
    model, prompt = plain(tiny["goldfish"]), "The dog can"
    edits, changes = several_edits(model.last_token(prompt, 7))
    ids = model.encode(prompt)
    start, run, rows = len(ids), Network.run, []
    for _ in range(6):
        ids.append(int(edited(model, ids, changes)[-1].argmax()))
    store.get(tiny["goldfish"])
    monkeypatch.setattr(Network, "run", lambda *a, **k: rows.append(len(a[1].ids)) or run(*a, **k))
    for _ in range(2):  # the second comes from the cache
        found = explorer.generate(tiny["goldfish"], prompt, edits=edits, length=6)
        assert found == model.tokenizer.decode(ids[start:]) and rows == [start, 1, 1, 1, 1, 1]


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (Edit(9, FIRST), "layer must be a whole number from 0 to 4"),
        (Edit(0, FIRST, site="mlp"), "from 1 to 4"),
        (Edit(1, FIRST[:5]), "has 5 numbers"),
        (Edit(1, FIRST, neurons=[32]), "neuron must be"),
        (Edit(1, FIRST, word="cat"), "no word “cat”"),
    ],
)
def test_an_edit_that_does_not_fit_is_refused(tiny, edit, cause):
    with pytest.raises(ExplorerError, match=cause):
        explorer.score(tiny["goldfish"], "A dog", ["a"], edits=[edit])


@pytest.mark.parametrize("most_for_gram", [0, 2000])
def test_linear_cka_equals_the_textbook(monkeypatch, most_for_gram):
    monkeypatch.setattr(primitives, "_MOST_ITEMS_FOR_GRAM", most_for_gram)
    x = np.random.default_rng(0).normal(size=(50, 12))
    y = 1e4 * np.tanh(x[:, :7]) + 1e6
    assert explorer.linear_cka(x, y) == pytest.approx(unbiased_cka(x, y - y.mean(0)), abs=1e-5)
    assert explorer.linear_cka(pd.DataFrame(x), y, unbiased=False) == pytest.approx(
        biased_cka(x, y), abs=1e-5
    )
    for bad, cause in (
        (x[:9], "50 items"),
        (0 * x, "undefined"),
        (x[0], "y must be"),
        (x * np.nan, "finite"),
    ):
        with pytest.raises(ExplorerError, match=cause):
            explorer.linear_cka(x, bad)


def test_a_dataframe_gives_what_its_file_gives(tiny, tmp_path):
    model = tiny["llama"]
    sides = [("eng", model), ("fra", model)]
    prompts = pd.DataFrame(
        {"source_prompt": ['NA, "a"\nb'], "target_prompt": "007", "answers": "a|b", "cue": None}
    )
    for frame, run in [
        (pd.DataFrame(facts.rows("sentences", "starter")[:12]), lambda t: explorer.cka(sides, t)),
        (
            pd.DataFrame(facts.rows("pairs", "starter")).set_index("id"),
            lambda t: explorer.sweep(model, "eng", model, "fra", t, n=6),
        ),
        (
            pd.DataFrame(facts.rows("capitals", "starter")[:54]),
            lambda t: explorer.relations(*sides, facts=t),
        ),
        (prompts, lambda t: explorer.patch_many(model, model, t, controls=0)),
    ]:
        frame.reset_index().to_excel(tmp_path / "table.xlsx")
        assert run(frame).table.equals(run(tmp_path / "table.xlsx").table)
