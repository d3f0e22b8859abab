"""Each attention head's direct contribution to the answers' log-odds, at the last token.

With every norm's scale held fixed, a logit is a sum over all that is written to the stream:

    logit = unembedding . final norm(embedding + the heads' outputs + the MLPs' outputs)

Architectures depart from this in many ways. So the norms are measured and not assumed, and the
parts must add up to the model's own logits, or the model is refused.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from explorer.engine import patching, prompts
from explorer.engine.patching import Patches
from explorer.errors import ExplorerError
from explorer.models.loading import Model
from explorer.runtime import settings

_SITES = {"residual": "hook_out", "attention": "hook_attn_out", "mlp": "hook_mlp_out"}
_TOLERANCES = {"float32": 2e-4, "bfloat16": 2e-2}  # of the contributions' total size


class Attribution:
    def __init__(
        self, lens: Any, model: Model, ids: list[int], answers: Sequence[int], site: str
    ) -> None:
        """`lens` is a TransformerLens bridge. `answers` are tokens: the first against the rest."""
        self._lens, self._label, self._site = lens, model.label, _SITES[site]
        self._architecture = model.network.architecture
        self._tokens, self._answers = torch.tensor([ids], device=lens.cfg.device), list(answers)
        firsts = prompts.branching(ids, {number: [t] for number, t in enumerate(answers)}).text
        scores = patching.run(model.network, [(firsts, Patches.none(model.network))])[0].logprobs[0]
        own = torch.tensor(scores, dtype=torch.float32, device=lens.cfg.device)
        # The other answers are weighted by their unpatched shares: the gradient of the log-odds.
        self._signs = torch.cat([own.new_ones(1), -own[1:].softmax(dim=0)])
        self.before, rest = self._contributions([])
        error = abs(self.before.sum() + rest - float(own @ self._signs))
        if not error <= _TOLERANCES[settings.precision()] * (1 + abs(self.before).sum()):
            raise self._refusal()

    def change(self, patches: Patches) -> np.ndarray:
        def write(index: int) -> tuple[str, Callable[..., Tensor]]:
            def hook(states: Tensor, hook: Any) -> Tensor:
                token, states = patches.token[index], states.clone()
                added = float(patches.amount[index]) * patches.states[patches.state[index]]
                states[0, token] = float(patches.keep[index]) * states[0, token] + added
                return states

            return f"blocks.{patches.layer[index] - 1}.{self._site}", hook

        hooks = [write(index) for index in range(len(patches.layer))]
        return self._contributions(hooks)[0] - self.before

    def _contributions(self, patches: list[Any]) -> tuple[np.ndarray, float]:
        """The heads' [layer, head], and the sum of all others."""
        try:
            with torch.no_grad():
                heads, rest = self._decomposed(patches)
        except (AttributeError, KeyError, ValueError) as error:  # a hook or a part that it lacks
            raise self._refusal() from error
        return heads.cpu().double().numpy(), float(rest)

    def _decomposed(self, patches: list[Any]) -> tuple[Tensor, Tensor]:
        lens, seen = self._lens, dict[str, Tensor]()
        parts = ("attn.hook_z", "attn.hook_out", "hook_mlp_out")
        names = [f"blocks.{block}.{part}" for block in range(lens.cfg.n_layers) for part in parts]
        readers = [
            (name, lambda states, hook, name=name: seen.update({name: states[0, -1]}))
            for name in (*names, "blocks.0.hook_in", "ln_final.hook_in")
        ]
        lens.run_with_hooks(self._tokens, fwd_hooks=patches + readers)

        signs = self._signs * getattr(
            lens.original_model.config, self._architecture.logit_scale or "", 1
        )
        unembedding = lens.W_U[:, self._answers] @ signs
        readout, rest = _through_norm(unembedding, lens.ln_final, seen["ln_final.hook_in"])
        rest = rest + lens.b_U[self._answers] @ signs + readout @ seen["blocks.0.hook_in"]
        heads = []
        for number, block in enumerate(lens.blocks):
            mixed, output, mlp = (seen[f"blocks.{number}.{part}"] for part in parts)
            own = readout
            if self._architecture.norms_attention:
                own, shift = _through_norm(readout, block.ln1_post, output)
                rest = rest + shift
            heads.append((mixed * (block.attn.W_O @ own)).sum(dim=-1))
            bias = block.attn.b_O
            rest = rest + readout @ mlp + (0 if bias is None else own @ bias)
        return torch.stack(heads), rest

    def _refusal(self) -> ExplorerError:
        return ExplorerError(
            f"The heads view cannot split the logits of {self._label} into its heads' parts: they "
            "do not add up to the model's own output. Its other views are not affected."
        )


def _through_norm(direction: Tensor, norm: Any, state: Tensor) -> tuple[Tensor, Tensor]:
    """(readout, shift), such that direction . norm(state) = readout . state + shift."""
    signs = 1.0 - 2 * (torch.arange(len(state), device=state.device) % 2)
    large = 1e3  # so that the norm's epsilon does not count
    probes = torch.stack([0 * signs, large * signs.abs(), large * signs, state])
    bias, of_constant, of_signs, normed = norm.original_component(probes[None])[0]
    gain = (of_signs - bias) * signs
    centres = (of_constant - bias).norm() < 0.5 * gain.norm()
    unscaled = gain * (state - state.mean() * centres)
    readout = direction * gain * ((normed - bias) @ unscaled / unscaled.square().sum())
    return readout - readout.mean() * centres, direction @ bias
