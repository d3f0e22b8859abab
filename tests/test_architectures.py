"""Every described family against plain hooks: 400 tokens, three sites, and a short window."""

import functools
import shutil

import numpy as np
import pytest
import torch
import transformers

import explorer
from explorer import Edit, ExplorerError
from explorer.models import architectures, store
from tests import tiny_models

GROUPED = {"num_key_value_heads": 2, "head_dim": 8}
WINDOW = GROUPED | {"sliding_window": 37}
MIXED = WINDOW | {"layer_types": ["sliding_attention", "full_attention", "sliding_attention"]}
DEBERTA = {"relative_attention": True, "pos_att_type": ["p2c", "c2p"]}
SELF, NORMED = ("self_attn", "mlp"), ("post_attention_layernorm", "post_feedforward_layernorm")
BERT = ("attention.output.dense", "output.dense")
# The config beyond the usual tiny shape, and the modules that the plain hooks go on.
FAMILIES = {
    "gpt2": ({"scale_attn_by_inverse_layer_idx": True}, ("attn", "mlp")),
    "llama": (WINDOW, SELF),  # which has no window, whatever its config says
    "mistral": (WINDOW, SELF),
    "qwen2": (MIXED | {"use_sliding_window": True}, SELF),
    "qwen3": (MIXED | {"use_sliding_window": True}, SELF),
    "gemma": (GROUPED, SELF),
    "gemma2": (MIXED | {"attn_logit_softcapping": 0.3, "final_logit_softcapping": 2.0}, NORMED),
    "gemma3_text": (MIXED, NORMED),
    "gemma3": (MIXED, NORMED),
    "cohere": (GROUPED | {"logit_scale": 0.5}, SELF),
    "cohere2": (MIXED | {"logit_scale": 0.5}, SELF),
    "olmo": (GROUPED | {"clip_qkv": 0.5}, SELF),
    "olmo2": (GROUPED, NORMED),
    "olmo3": (MIXED, NORMED),
    "gpt_neox": ({}, ("attention", "mlp")),
    "bloom": ({}, ("self_attention.dense", "mlp.dense_4h_to_h")),
    "xglm": ({"ffn_dim": 64, "init_std": 0.15}, ("self_attn", "fc2")),
    "bert": ({}, BERT),
    "xlm-roberta": ({}, BERT),
    "roberta": ({}, BERT),
    "camembert": ({}, BERT),
    "distilbert": ({"hidden_dim": 64}, ("attention", "ffn")),
    "modernbert": ({"local_attention": 36, "global_attn_every_n_layers": 2}, ("attn", "mlp")),
    "deberta": (DEBERTA, BERT),
    "deberta-v2": (DEBERTA | {"position_buckets": 64}, BERT),
}


@pytest.fixture(scope="module")
def write(tiny, tmp_path_factory):
    """Writes a tiny model of a family, and gives its folder."""
    words = {
        causal: transformers.PreTrainedTokenizerFast.from_pretrained(tiny[name])
        for causal, name in ((True, "llama"), (False, "bert"))
    }

    def folder_of(kind, causal, **shape):
        folder, own = tmp_path_factory.mktemp(kind), words[causal]
        ids = {
            "pad_token_id": 0,
            "bos_token_id": 0,
            "eos_token_id": 0,
            "max_position_embeddings": 514,
        }
        if kind != "gemma3":
            return tiny_models.write(folder, kind, own, **ids | shape)
        text = tiny_models.SHAPE | ids | shape | {"num_hidden_layers": 3, "intermediate_size": 64}
        vision = {
            "hidden_size": 8,
            "intermediate_size": 8,
            "num_hidden_layers": 3,
            "num_attention_heads": 2,
        }
        config = transformers.Gemma3Config(
            text_config=text | {"vocab_size": len(own)},
            vision_config=vision,
            initializer_range=0.15,
        )
        transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
        own.save_pretrained(folder)
        return folder

    return folder_of


class Hooked:
    def __init__(self, folder, causal, parts=None):
        maker = transformers.AutoModelForCausalLM if causal else transformers.AutoModelForMaskedLM
        self.model = maker.from_pretrained(folder, attn_implementation="eager").requires_grad_(
            False
        )
        lists = [
            (n, m) for n, m in self.model.named_modules() if isinstance(m, torch.nn.ModuleList)
        ]
        self.blocks = next(m for name, m in lists if "vision" not in name)
        self.parts = dict(zip(("residual", "attention", "mlp"), ("", *(parts or ())), strict=False))

    def run(self, ids, site="residual", layer=1, change=lambda states: None):
        """The log-probabilities, and one site's states before `change`."""
        seen = []

        def hook(_module, _inputs, output):
            states = (output[0] if isinstance(output, tuple) else output)[0]
            seen.append(states.clone())
            change(states)

        with self.blocks[layer - 1].get_submodule(self.parts[site]).register_forward_hook(hook):
            return self.model(torch.tensor([ids])).logits[0].log_softmax(-1), seen[0]


def test_every_described_family_is_verified():
    assert FAMILIES.keys() == architectures.FAMILIES.keys()


def check(folder, causal, parts):
    words = transformers.AutoTokenizer.from_pretrained(folder)
    plain, bare = (
        Hooked(folder, causal, parts),
        functools.partial(words.encode, add_special_tokens=False),
    )
    pool, text = " ".join(tiny_models.TEXT[:900:9]).split(), "Der Hund"
    while len(bare(text)) < 400:
        text += f" {pool.pop(0)}"
    opening, closing = ([0], []) if causal else ([words.cls_token_id], [words.sep_token_id])
    ids, position = opening + bare(text), len(bare("Der Hund"))
    answers = {answer: bare(f" {answer}") for answer in ("la", "Buchstabensuppe")}
    vector = 3 * torch.randn(32, generator=torch.Generator().manual_seed(0))

    def scores(site, layer, change):
        for own in answers.values():
            tail = own if causal else [words.mask_token_id] * len(own) + closing
            logprobs = plain.run(ids + tail, site, layer, change)[0][len(ids) - causal :]
            yield sum(float(logprobs[place, token]) for place, token in enumerate(own))

    for site in plain.parts:
        states = explorer.activations(
            folder, [text, "Hi."], pooling=None, layers=[2, 3], site=site
        )[0]
        for found, layer in zip(states, (2, 3), strict=True):
            np.testing.assert_allclose(
                found, plain.run(ids + closing, site, layer)[1][1 : len(ids)], atol=1e-3
            )
        # At an early word, whose reach a window limits, and where the answer is read.
        for word, at in (("Hund#1", position), (None, len(ids) - causal)):
            edit = Edit(1, vector, word=word, site=site)
            found = explorer.score(
                folder, text + " ___" * (not causal), list(answers), edits=[edit]
            )
            expected = list(scores(site, 1, lambda states, at=at: states[at].add_(vector)))
            np.testing.assert_allclose(found.table["logprob"], expected, atol=1e-3)
        assert np.abs(expected - np.array(list(scores(site, 1, lambda _: None)))).max() > 0.01
    if causal:
        for _ in range(4):
            ids.append(
                int(plain.run(ids, change=lambda states: states.add_(vector / 9))[0][-1].argmax())
            )
        written = explorer.generate(folder, text, edits=[Edit(1, vector / 9, word="*")], length=4)
        assert written == words.decode(ids[-4:])


@pytest.mark.parametrize("kind", FAMILIES)
def test_states_scores_and_continuations_equal_plain_hooks(write, kind):
    causal, (shape, parts) = "bert" not in kind, FAMILIES[kind]
    folder = write(kind, causal, **shape)
    check(folder, causal, parts)
    network = store.get(str(folder)).network
    assert (network.shares_rows, network.remembers) == (
        architectures.FAMILIES[kind].shares_rows,
        causal,
    )


@pytest.mark.parametrize(
    ("kind", "shape"),
    [("phi3", WINDOW), ("gpt_neo", {"attention_types": [[["local"], 3]], "window_size": 37})],
)
def test_an_undescribed_family_keeps_its_own_attention_and_is_right(write, kind, shape):
    check(write(kind, True, **shape), True, None)


@pytest.mark.parametrize(
    ("kind", "causal", "shape"),
    [
        ("xlm", False, {}),  # its blocks are spread over several lists
        ("deberta-v2", False, {"conv_kernel_size": 3}),  # a convolution runs beside the first block
        ("gemma3_text", True, GROUPED | {"use_bidirectional_attention": True}),  # it looks ahead
    ],
)
def test_a_model_that_we_would_get_wrong_is_refused(write, kind, causal, shape):
    with pytest.raises(ExplorerError, match="do not give its own output"):
        explorer.activations(write(kind, causal, **shape), ["Hi."])


def test_a_tokenizer_without_a_fast_form_is_refused(tiny, tmp_path):
    folder = shutil.copytree(tiny["llama"], tmp_path / "slow")
    (folder / "tokenizer.json").rename(folder / "vocab.json")
    transformers.ByT5Tokenizer().save_pretrained(folder)
    with pytest.raises(ExplorerError, match="no fast form"):
        explorer.activations(folder, ["Hi."])


@pytest.mark.parametrize("kind", ["gpt2", "gemma3_text", "bert"])
def test_a_model_too_large_for_float32_is_held_as_saved_with_the_same_numbers(
    write, kind, monkeypatch
):
    folder = write(kind, kind != "bert", **FAMILIES[kind][0])
    Hooked(folder, kind != "bert").model.bfloat16().save_pretrained(folder)
    arguments = (folder, "A dog can", folder, "A cat can ___", ["bark", "la"])
    full = explorer.patch(*arguments, controls=2)
    monkeypatch.setenv(
        "EXPLORER_MODEL_GB", str(1.3 * (folder / "model.safetensors").stat().st_size / 1e9)
    )
    monkeypatch.setenv("EXPLORER_CACHE", str(folder.parent / f"cache-{kind}"))
    store.clear()
    compact = explorer.patch(*arguments, controls=2)
    assert not full.notes and "held in bfloat16" in compact.notes[0]
    np.testing.assert_allclose(compact.table["logprob"], full.table["logprob"], atol=1e-4)
    weights = store.get(str(folder)).network.module.parameters()
    assert sum({w.data_ptr(): w.nbytes for w in weights}.values()) <= store.budget()
