"""Text to token ids, with character spans. Typed text is always text, never a special token."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tokenizers
from transformers import AutoTokenizer, PreTrainedTokenizerFast

from explorer.data.text import Span
from explorer.errors import ExplorerError
from explorer.models import spiece

NO_SPAN = (0, 0)


@dataclass(frozen=True)
class Tokens:
    ids: list[int]
    spans: list[Span]  # NO_SPAN for a special token

    def __len__(self) -> int:
        return len(self.ids)

    def __add__(self, other: "Tokens") -> "Tokens":
        return Tokens(self.ids + other.ids, self.spans + other.spans)

    def within(self, words: Sequence[Span]) -> np.ndarray:
        """[word, token]: whether the two overlap."""
        start, end = np.array(self.spans, dtype=np.int64).reshape(-1, 2).T
        word = np.array(words, dtype=np.int64).reshape(-1, 2)
        return np.maximum(start, word[:, :1]) < np.minimum(end, word[:, 1:])

    def last_of(self, word: Span) -> int | None:
        spans = enumerate(self.spans)
        return max((i for i, (a, b) in spans if max(a, word[0]) < min(b, word[1])), default=None)


def special(ids: Sequence[int]) -> Tokens:
    return Tokens(list(ids), [NO_SPAN] * len(ids))


def load_pretrained(folder: Path, **options: Any) -> Any:
    """The transformers tokenizer in a folder."""
    config = folder / "tokenizer_config.json"
    settings = json.loads(config.read_bytes()) if config.exists() else {}
    if not str(settings.get("tokenizer_class")).startswith("Albert"):
        return AutoTokenizer.from_pretrained(folder, trust_remote_code=False, **options)
    # Goldfish: the ALBERT class rebuilds the tokenizer and crashes; tokenizer.json is right as is.
    if (folder / "tokenizer.json").exists():
        return PreTrainedTokenizerFast.from_pretrained(folder, **options)
    return spiece.as_albert(folder, settings, **options)


class Tokenizer:
    """Never changed once made, so threads can share it."""

    def __init__(self, folder: Path, causal: bool, config_start: int | None = None) -> None:
        """`config_start` is the start token that the model's config names."""
        pretrained = load_pretrained(folder)
        if not pretrained.is_fast:
            raise ExplorerError(
                f"This model's tokenizer ({type(pretrained).__name__}) has no fast form, so it "
                "cannot say which token is which word. Choose a model with a tokenizer.json."
            )
        self._backend: tokenizers.Tokenizer = pretrained.backend_tokenizer
        self._backend.no_truncation()
        self._backend.no_padding()
        self._treat_specials_as_text(pretrained.all_special_tokens)
        self.mask_id: int | None = pretrained.mask_token_id
        self.unknown_id: int | None = None
        if pretrained.unk_token_id not in (pretrained.bos_token_id, pretrained.eos_token_id):
            self.unknown_id = pretrained.unk_token_id
        self.end_id: int | None = pretrained.eos_token_id

        sample = self._backend.encode("a")
        text = [i for i, flag in enumerate(sample.special_tokens_mask) if not flag]
        self._stock = special(sample.ids[: text[0]]), special(sample.ids[text[-1] + 1 :])
        self.opening, self.closing = self._stock
        if causal:
            self.closing = special([])
        if causal and not self.opening:
            # The end token comes last: in a chat model's tokenizer it ends a turn, not a text.
            starts = (pretrained.bos_token_id, config_start, pretrained.eos_token_id)
            usable = [t for t in starts if t is not None and self._backend.id_to_token(t)]
            if not usable:
                raise ExplorerError("Neither this model nor its tokenizer names a start token.")
            self.opening = special(usable[:1])
        self.reads_line_breaks = self.bare("a\nb").ids != self.bare("a b").ids

    def encode(self, text: str, *, stock_specials: bool = False) -> Tokens:
        """A model's input. `stock_specials` gives the tokenizer's own special tokens."""
        opening, closing = self._stock if stock_specials else (self.opening, self.closing)
        return opening + self.bare(text) + closing

    def bare(self, text: str) -> Tokens:
        encoding = self._backend.encode(text, add_special_tokens=False)
        return Tokens(encoding.ids, encoding.offsets)

    def continuation(self, before: str, text: str) -> Tokens:
        """The tokens of `text` when it follows `before`, none of them shared with `before`."""
        # If a token would span both texts, encode after a character that never merges instead.
        for anchor in (before, "¤", "0", ")"):
            head, whole = self.bare(anchor), self.bare(anchor + text)
            if whole.ids[: len(head)] == head.ids and len(whole) > len(head):
                shift = len(before) - len(anchor)
                spans = [(start + shift, end + shift) for start, end in whole.spans[len(head) :]]
                return Tokens(whole.ids[len(head) :], spans)
        return Tokens([], [])

    def show(self, token: int) -> str:
        """A token as a reader would write it."""
        piece = self._backend.id_to_token(token) or f"<{token}>"
        if isinstance(self._backend.decoder, tokenizers.decoders.ByteLevel):
            text = self._backend.decode([token], skip_special_tokens=False)
            piece = f"<byte {token}>" if "\ufffd" in text else text
        return piece.replace("▁", " ").replace("\n", "↵")

    def decode(self, ids: Sequence[int]) -> str:
        return str(self._backend.decode(list(ids)))

    def _treat_specials_as_text(self, specials: Sequence[str]) -> None:
        backend = self._backend
        backend.encode_special_tokens = True
        # Unigram vocabularies also list special tokens as plain pieces. A split prevents a match.
        pieces = [s for s in specials if len(s) > 1 and backend.model.token_to_id(s) is not None]
        if pieces and isinstance(backend.model, tokenizers.models.Unigram):
            pattern = "|".join(f"{re.escape(s[0])}(?={re.escape(s[1:])})" for s in pieces)
            steps = tokenizers.pre_tokenizers
            split = steps.Split(tokenizers.Regex(pattern), "merged_with_previous")
            existing = [backend.pre_tokenizer] if backend.pre_tokenizer else []
            backend.pre_tokenizer = steps.Sequence([*existing, split])
