"""ALBERT's kind of tokenizer, as Goldfish has, from its SentencePiece model alone."""

import json
from pathlib import Path
from typing import Any

from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors
from transformers import PreTrainedTokenizerFast

_ROLES = {"bos": "[CLS]", "cls": "[CLS]", "eos": "[SEP]", "sep": "[SEP]"}
_ROLES |= {"unk": "<unk>", "pad": "<pad>", "mask": "[MASK]"}
_SPLIT_OFF = 100  # ALBERT splits the comma from a piece such as "9,"


def as_albert(folder: Path, settings: dict[str, Any], **options: Any) -> Any:
    """`settings` are those of tokenizer_config.json."""
    from transformers.convert_slow_tokenizer import import_protobuf

    proto = import_protobuf().ModelProto.FromString((folder / "spiece.model").read_bytes())
    pieces = [
        (p.piece, p.score - _SPLIT_OFF * (p.piece.endswith(",") and p.piece[-2:-1].isdigit()))
        for p in proto.pieces
    ]
    backend = Tokenizer(models.Unigram(pieces, unk_id=proto.trainer_spec.unk_id))
    steps: list[Any] = [normalizers.Replace(quotes, '"') for quotes in ("``", "''")]
    if not settings.get("keep_accents", False):
        steps += [normalizers.NFKD(), normalizers.StripAccents()]
    if settings.get("do_lower_case", True):
        steps.append(normalizers.Lowercase())
    if rules := proto.normalizer_spec.precompiled_charsmap:
        steps.append(normalizers.Precompiled(rules))
    backend.normalizer = normalizers.Sequence([*steps, normalizers.Replace(Regex(" {2,}"), " ")])
    backend.pre_tokenizer, backend.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()

    listing = folder / "added_tokens.json"
    added = json.loads(listing.read_bytes()) if listing.exists() else {}
    backend.add_special_tokens(sorted(added, key=added.__getitem__))
    named = {f"{role}_token": settings.get(f"{role}_token", own) for role, own in _ROLES.items()}
    named = {role: t["content"] if isinstance(t, dict) else t for role, t in named.items()}
    ids: dict[str, Any] = {token: backend.token_to_id(token) for token in (*added, *named.values())}
    if None in ids.values() or not added.items() <= ids.items():
        raise ValueError("its special tokens do not fit spiece.model and added_tokens.json.")
    first, last = named["cls_token"], named["sep_token"]
    backend.post_processor = processors.BertProcessing((last, ids[last]), (first, ids[first]))
    return PreTrainedTokenizerFast(tokenizer_object=backend, **named, **options)
