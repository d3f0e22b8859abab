"""One description for each family of models. `tests/test_architectures.py` verifies them all.

Two things need no entry, because they are taken from the model itself: its ending (final norm, head
and any scaling) is its own forward pass with the blocks skipped, and its start token is the
tokenizer's or the config's.
"""

from dataclasses import dataclass, replace
from typing import Any, Literal

Site = Literal["residual", "attention", "mlp"]
SITES: tuple[Site, ...] = ("residual", "attention", "mlp")


@dataclass(frozen=True)
class Architecture:
    blocks: str | None
    """The path from the base model to its list of blocks. None: search for it."""
    attention: str | None = None
    """Within a block, the module whose output the attention adds to the residual stream."""
    mlp: str | None = None
    """The same for the MLP."""
    shares_rows: bool = True
    """Whether our attention can take the place of its own, so that patches share their prompt."""
    window_margin: int | None = None
    """None without local attention. Else a token sees less far than `sliding_window` plus this."""
    norms_attention: bool = False
    """Whether the attention's output passes through a norm before it is added."""
    logit_scale: str | None = None
    """The config's name for a factor on the logits."""
    tuned: bool = False
    """Tested on published weights: it gets the fast kernels, and is not checked at each load."""
    gelu: tuple[str, str] | None = None
    """Within a block, a linear layer and the activation that can be fused into it."""

    def windows(self, config: Any) -> list[int | None]:
        """For each block, the distance from which on a token is out of sight."""
        size = getattr(config, "sliding_window", None)
        if self.window_margin is None or not size:
            return [None] * config.num_hidden_layers
        kinds = (
            getattr(config, "layer_types", None) or ["sliding_attention"] * config.num_hidden_layers
        )
        return [
            size + self.window_margin if kind == "sliding_attention" else None for kind in kinds
        ]


_LLAMA = Architecture("layers", "self_attn.o_proj", "mlp.down_proj")
_WINDOWED = replace(_LLAMA, window_margin=0)
_NORMED_AFTER = Architecture(
    "layers",
    "post_attention_layernorm",
    "post_feedforward_layernorm",
    window_margin=0,
    norms_attention=True,
)
_BERT = Architecture("encoder.layer", "attention.output.dense", "output.dense")
_TUNED_BERT = replace(
    _BERT, tuned=True, gelu=("intermediate.dense", "intermediate.intermediate_act_fn")
)

# By the `model_type` in config.json.
FAMILIES = {
    # Goldfish, mGPT
    "gpt2": Architecture(
        "h", "attn.c_proj", "mlp.c_proj", tuned=True, gelu=("mlp.c_fc", "mlp.act")
    ),
    "llama": replace(_LLAMA, tuned=True),  # SmolLM2
    "mistral": _WINDOWED,
    "qwen2": _WINDOWED,
    "qwen3": _WINDOWED,
    "gemma": _LLAMA,
    "gemma2": _NORMED_AFTER,
    "gemma3_text": _NORMED_AFTER,
    "gemma3": replace(_NORMED_AFTER, blocks="language_model.layers"),  # 4B and larger
    "cohere": replace(_LLAMA, logit_scale="logit_scale"),  # Aya
    "cohere2": replace(_WINDOWED, logit_scale="logit_scale"),
    "olmo": _LLAMA,
    "olmo2": replace(_NORMED_AFTER, window_margin=None),
    "olmo3": _NORMED_AFTER,
    "gpt_neox": Architecture("layers", "attention.dense", "mlp.dense_4h_to_h"),  # Pythia
    "bloom": Architecture("h", "self_attention.dense", "mlp.dense_4h_to_h", shares_rows=False),
    "xglm": Architecture("layers", "self_attn.out_proj", "fc2", shares_rows=False),
    "bert": _TUNED_BERT,  # mBERT, LaBSE, E5
    "xlm-roberta": _TUNED_BERT,  # multilingual E5
    "roberta": _BERT,
    "camembert": _BERT,
    "distilbert": Architecture("transformer.layer", "attention.out_lin", "ffn.lin2"),
    "modernbert": Architecture("layers", "attn.Wo", "mlp.Wo", window_margin=1),  # mmBERT
    "deberta": replace(_BERT, shares_rows=False),
    "deberta-v2": replace(_BERT, shares_rows=False),  # and version 3
}
# Any other model keeps its own attention, and must pass the check in `verification`.
UNDESCRIBED = Architecture(None, shares_rows=False)


def of(config: Any) -> Architecture:
    return FAMILIES.get(config.model_type, UNDESCRIBED)
