"""Plain, slow versions of the fast paths. They use no code of the package."""

import functools
import json
from pathlib import Path

import numpy as np
import torch
import transformers


class Plain:
    """A stock transformers model, read and patched with hooks, one sequence at a time."""

    def __init__(self, folder, device="cpu"):
        folder = Path(folder)
        kind = json.loads((folder / "config.json").read_text())["model_type"]
        self.causal = kind not in ("bert", "xlm-roberta")
        maker = (
            transformers.AutoModelForCausalLM if self.causal else transformers.AutoModelForMaskedLM
        )
        self.model = (
            maker.from_pretrained(folder, dtype=torch.float32)
            .eval()
            .requires_grad_(False)
            .to(device)
        )
        goldfish = (folder / "spiece.model").exists()
        loader = transformers.PreTrainedTokenizerFast if goldfish else transformers.AutoTokenizer
        self.tokenizer = loader.from_pretrained(folder)
        base = self.model.base_model
        self.blocks = (
            base.encoder.layer if not self.causal else base.h if hasattr(base, "h") else base.layers
        )
        self.depth = len(self.blocks)

    def bare(self, text):
        return self.tokenizer(text, add_special_tokens=False).input_ids

    def encode(self, text):
        return (
            [self.tokenizer.bos_token_id, *self.bare(text)]
            if self.causal
            else self.tokenizer(text).input_ids
        )

    def last_token(self, text, end):
        """The position of the token that holds the character before `end`."""
        spans = self.tokenizer(
            text, add_special_tokens=False, return_offsets_mapping=True
        ).offset_mapping
        return 1 + max(i for i, (start, stop) in enumerate(spans) if start < end <= stop)

    def site(self, layer, site):
        block = self.blocks[layer - 1]
        if site == "residual":
            return block
        if not self.causal:
            return block.attention.output.dense if site == "attention" else block.output.dense
        return (
            block.mlp
            if site == "mlp"
            else block.attn
            if hasattr(block, "attn")
            else block.self_attn
        )

    def run(self, ids, hooks):
        handles = [module.register_forward_hook(hook) for module, hook in hooks]
        try:
            return self.model(
                torch.tensor([ids], device=self.model.device), use_cache=False
            ).logits[0]
        finally:
            for handle in handles:
                handle.remove()

    def states(self, ids, site="residual"):
        """By layer from 1: [token, channel]."""
        seen = {}

        def keep(layer, _module, _inputs, output):
            seen[layer] = (output[0] if isinstance(output, tuple) else output)[0].clone()

        layers = range(1, self.depth + 1)
        self.run(ids, [(self.site(k, site), functools.partial(keep, k)) for k in layers])
        return seen

    def logprobs(self, ids, states=None, position=None, mode="add", strength=1.0, site="residual"):
        """[token, vocabulary], with `states` (by layer) patched in."""

        def write(state, _module, _inputs, output):
            hidden = (output[0] if isinstance(output, tuple) else output).clone()
            kept = 1 if mode == "add" else 1 - strength
            hidden[0, position] = kept * hidden[0, position] + strength * state
            return (hidden, *output[1:]) if isinstance(output, tuple) else hidden

        hooks = [
            (self.site(k, site), functools.partial(write, s)) for k, s in (states or {}).items()
        ]
        return self.run(ids, hooks).log_softmax(dim=-1)

    def continuation(self, ids, start, *patch, **options):
        """The summed log-probability of ids[start:]."""
        logprobs = self.logprobs(ids, *patch, **options)
        return sum(float(logprobs[i - 1, ids[i]]) for i in range(start, len(ids)))

    def filled(self, before, answer, after, *patch, **options):
        """The summed log-probability of an answer's tokens, at as many masks."""
        ids = before + [self.tokenizer.mask_token_id] * len(answer) + after
        logprobs = self.logprobs(ids, *patch, **options)
        return sum(float(logprobs[len(before) + i, token]) for i, token in enumerate(answer))


plain = functools.cache(Plain)


def sweep_deltas(target, donors, sentence, concept_end):
    """[donor, layer] for one item. A donor is (model, sentence, end of its concept)."""
    ids, position = target.encode(sentence), target.last_token(sentence, concept_end)
    baseline = target.continuation(ids, position + 1)
    rows = []
    for model, text, end in donors:
        states, at = model.states(model.encode(text)), model.last_token(text, end)
        rows.append(
            [
                target.continuation(
                    ids,
                    position + 1,
                    {k: states[paired(k, target, model)][at]},
                    position,
                    "replace",
                )
                - baseline
                for k in range(1, target.depth + 1)
            ]
        )
    return np.array(rows)


def paired(layer, target, source):
    return max(1, int(layer * source.depth / target.depth + 0.5))


def biased_cka(x, y):
    """Kornblith et al. (2019), with explicit n x n centring."""
    n = len(x)
    h = np.eye(n) - 1 / n
    k, m = h @ (x @ x.T) @ h, h @ (y @ y.T) @ h
    return (k * m).sum() / np.sqrt((k * k).sum() * (m * m).sum())


def unbiased_hsic(x, y):
    """Song et al. (2012), equation 5, as printed."""
    n, one = len(x), np.ones(len(x))
    k, m = x @ x.T, y @ y.T
    np.fill_diagonal(k, 0)
    np.fill_diagonal(m, 0)
    middle = (one @ k @ one) * (one @ m @ one) / ((n - 1) * (n - 2))
    return ((k * m).sum() + middle - 2 / (n - 2) * (one @ k @ m @ one)) / (n * (n - 3))


def unbiased_cka(x, y):
    x, y = np.asarray(x, dtype=float), np.asarray(y, dtype=float)
    return unbiased_hsic(x, y) / np.sqrt(unbiased_hsic(x, x) * unbiased_hsic(y, y))


def subset_likelihood(weight, bias, states, labels, neurons):
    mask = torch.zeros(states.shape[1], device=states.device)
    mask[neurons] = 1
    return -torch.nn.functional.cross_entropy((states * mask) @ weight.T + bias, labels)


def greedy(weight, bias, states, labels, k):
    """One forward pass for each candidate."""
    chosen = []
    for _ in range(k):
        left = [j for j in range(states.shape[1]) if j not in chosen]
        chosen.append(
            max(left, key=lambda j: subset_likelihood(weight, bias, states, labels, [*chosen, j]))
        )
    return chosen
