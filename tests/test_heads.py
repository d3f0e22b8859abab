"""The heads' contributions against a plain computation, or else a refusal."""

import numpy as np
import pytest
import torch

import explorer
from explorer import ExplorerError
from tests import tiny_models
from tests.reference import plain

SOURCE, TARGET = "Es ist etwas, wie ein", "C'est quelque chose, comme un"


@pytest.fixture(scope="module")
def made(tiny, tmp_path_factory):
    """A tiny model of a family, whose norms have weights of their own."""
    words = plain(tiny["llama"]).tokenizer

    def write(kind, **shape):
        shape |= {"num_key_value_heads": 2, "head_dim": 8, "pad_token_id": 0}
        folder = tiny_models.write(tmp_path_factory.mktemp(kind), kind, words, **shape)
        model = plain.__wrapped__(folder).model
        for name, weight in model.named_parameters():
            weight += 0.3 * torch.randn_like(weight) * ("norm" in name)
        model.save_pretrained(folder)
        return str(folder)

    return write


def frozen(norm, state, part):
    """What a part of `state` becomes in a norm whose scale is held at the whole state's."""
    centre = (lambda v: v - v.mean()) if "RMS" not in type(norm).__name__ else (lambda v: v)
    eps = getattr(norm, "eps", None) or norm.variance_epsilon
    gain = norm.weight + type(norm).__name__.startswith("Gemma")
    return gain * centre(part) / (centre(state).square().mean() + eps).sqrt()


def contributions(target, kind, *patch):
    base, ids = target.model.base_model, target.encode(TARGET)
    norm, unembed = (base.ln_f if kind == "goldfish" else base.norm), target.model.lm_head.weight
    first, second = (target.encode(f"{TARGET} {answer}")[len(ids)] for answer in ("la", "de"))
    outputs = [b.attn.c_proj if kind == "goldfish" else b.self_attn.o_proj for b in target.blocks]
    seen = []
    handles = [
        m.register_forward_pre_hook(lambda _, x: seen.append(x[0][0, -1])) for m in (*outputs, norm)
    ]
    target.logprobs(ids, *patch)
    for handle in handles:
        handle.remove()
    *mixed, final = seen
    direction = (unembed[first] - unembed[second]) * getattr(target.model, "logit_scale", 1)
    rows = []
    for block, projection, z in zip(target.blocks, outputs, mixed, strict=True):
        for head in torch.eye(4).repeat_interleave(8, dim=1):
            written = projection(z * head) - projection(0 * z)
            if kind in ("gemma3_text", "olmo2"):
                written = frozen(block.post_attention_layernorm, projection(z), written)
            rows.append(float(frozen(norm, final, written) @ direction))
    return np.array(rows)


@pytest.mark.parametrize("kind", ["goldfish", "llama", "gemma", "gemma3_text", "olmo2", "cohere"])
def test_head_contributions_equal_a_plain_computation(tiny, made, kind):
    folder = tiny.get(kind) or made(kind)
    source, target = plain(tiny["other"]), plain(folder)
    result = explorer.heads(
        tiny["other"], SOURCE, folder, TARGET, ["la", "de"], layer=1, controls=1
    )
    patch = {1: source.states(source.encode(SOURCE))[1][-1]}, len(target.encode(TARGET)) - 1
    before = contributions(target, kind)
    change = contributions(target, kind, *patch) - before
    assert np.abs(change).max() > 0.005
    rows = result.table.query("condition == 'patched'")
    np.testing.assert_allclose(rows[["before", "effect"]].T, [before, change], atol=2e-4)


@pytest.mark.parametrize(
    ("kind", "shape"),
    [("gemma2", {"final_logit_softcapping": 1.0}), ("granite", {"residual_multiplier": 0.3})],
)
def test_a_model_whose_parts_do_not_add_up_to_its_logits_is_refused(tiny, made, kind, shape):
    with pytest.raises(ExplorerError, match="do not add up"):
        explorer.heads(tiny["other"], SOURCE, made(kind, **shape), TARGET, ["la", "de"], controls=0)
