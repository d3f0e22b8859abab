"""A patch's prompts as tokens, and how much work they will take."""

from explorer.analyses.patch.request import Continuation, Heads, Patch, PatchGrid
from explorer.analyses.patch.setup import Setup
from explorer.engine import prompts
from explorer.models import store

STRENGTHS = (-1, -0.5, 0.25, 0.5, 0.75, 1, 1.5, 2, 3, 4)
REMEDY = "Use fewer controls, or shorter prompts and answers."


class Prompts:
    def __init__(self, setup: Setup) -> None:
        self.setup, request = setup, setup.request
        self.source, self.target = store.get_pair(*setup.models)
        self.sources = [
            prompts.prompt(self.source, s.text, s.word, "source") for s in setup.sources
        ]
        self.question = prompts.question(
            self.target, request.target_prompt, request.answers, request.target_word
        )

    def tokens_to_run(self) -> int:
        """Each token counts once for every patch that reaches it, and for every text it is in."""
        request, depth = self.setup.request, self.target.network.depth
        draws, asked = 1 + self.setup.draws, self.question.prompt
        reading = draws * sum(len(source.tokens) for source in self.sources)
        whole = sum(len(part.text.ids) for part in self.question.parts)
        before = asked.position * len(self.question.parts) * self.target.network.causal
        if isinstance(request, Continuation):
            return reading + draws * (len(asked.tokens) + request.length)
        if isinstance(request, Heads):
            return reading + draws * len(asked.tokens)
        if isinstance(request, Patch):
            draws += request.random + request.permuted
        elif isinstance(request, PatchGrid) and request.over == "token":
            draws, before = draws * len(asked.tokens), len(asked.tokens) // 2 * bool(before)
        elif isinstance(request, PatchGrid):
            draws *= len(STRENGTHS) if request.over == "strength" else self.source.network.depth
        return reading + draws * depth * (whole - before)
