"""Tiny models with random weights and real tokenizers, trained here on the starter corpus."""

import hashlib
import io
import json

import sentencepiece
import torch
import transformers
from tokenizers import (
    Tokenizer,
    decoders,
    models,
    normalizers,
    pre_tokenizers,
    processors,
    trainers,
)

from explorer.data import facts

TEXT = [cell for row in facts.rows("sentences", "starter") for cell in row.values()]
TEXT += [row[column] for row in facts.rows("pairs", "starter") for column in list(row)[2:]]
PIECES = 4000
# Large enough that every block changes the states, so that a wrong patch shows.
SHAPE = {"hidden_size": 32, "num_attention_heads": 4, "initializer_range": 0.15}
_BASE = {
    "hidden_size": 768,
    "num_attention_heads": 12,
    "num_hidden_layers": 12,
    "initializer_range": 0.02,
}
GOLDFISH_SHAPE = _BASE | {"vocab_size": 51_200}
XLMR_SHAPE = _BASE | {
    "intermediate_size": 3072,
    "vocab_size": 250_002,
    "max_position_embeddings": 514,
}


def unigram_tokenizer(text=TEXT, pieces=PIECES):
    """The SentencePiece model's bytes, and the same vocabulary as a fast tokenizer."""
    file = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(text),
        model_writer=file,
        vocab_size=pieces,
        hard_vocab_limit=False,
        character_coverage=1.0,
        normalization_rule_name="identity",
        num_threads=1,
        minloglevel=2,
    )
    trained = sentencepiece.SentencePieceProcessor(model_proto=file.getvalue())
    vocabulary = [(trained.id_to_piece(i), trained.get_score(i)) for i in range(len(trained))]
    tokenizer = Tokenizer(models.Unigram(vocabulary, unk_id=0))
    tokenizer.normalizer = normalizers.Sequence(
        [normalizers.NFKC(), normalizers.Replace("\u200b", "")]
    )
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    return file.getvalue(), tokenizer


def write_goldfish(folder, unigram, seed, weights_of=None, **shape):
    """Goldfish's layout: ALBERT's tokenizer class with added specials, and a legacy .bin."""
    folder.mkdir(parents=True)
    spiece, plain = unigram
    tokenizer = Tokenizer.from_str(plain.to_str())
    added = ["[CLS]", "[SEP]", "<pad>", "[MASK]", *(f"[XXXXX{i}]" for i in range(12))]
    tokenizer.add_special_tokens(["<unk>", *added])
    ids = {token: tokenizer.token_to_id(token) for token in added}
    tokenizer.post_processor = processors.TemplateProcessing(
        "[CLS] $A [SEP]", special_tokens=[(token, ids[token]) for token in added[:2]]
    )
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "spiece.model").write_bytes(spiece)
    roles = {"bos": "[CLS]", "cls": "[CLS]", "eos": "[SEP]", "sep": "[SEP]", "unk": "<unk>"}
    specials = {
        f"{role}_token": t for role, t in (roles | {"pad": "<pad>", "mask": "[MASK]"}).items()
    }
    config = transformers.GPT2Config(
        **SHAPE | {"num_hidden_layers": 4, "vocab_size": PIECES + len(added)} | shape,
        n_positions=512,
        activation_function="gelu",
        bos_token_id=ids["[CLS]"],
        eos_token_id=ids["[SEP]"],
    )
    contents = {
        "config": config.to_dict(),
        "added_tokens": ids,
        "special_tokens_map": specials | {"additional_special_tokens": added[4:]},
        "tokenizer_config": specials
        | {"tokenizer_class": "AlbertTokenizer", "do_lower_case": False, "keep_accents": True},
    }
    for name, content in contents.items():
        (folder / f"{name}.json").write_text(json.dumps(content))
    if weights_of:
        (folder / "pytorch_model.bin").hardlink_to(weights_of / "pytorch_model.bin")
        return folder
    torch.manual_seed(seed)
    weights = transformers.GPT2LMHeadModel(config).state_dict()
    for layer in range(config.n_layer):
        weights[f"transformer.h.{layer}.attn.bias"] = torch.ones(1, 1, 8, 8).tril()
        weights[f"transformer.h.{layer}.attn.masked_bias"] = torch.tensor(-1e4)
    torch.save(weights, folder / "pytorch_model.bin")
    return folder


def hub_folder(hub_cache, name):
    """Where a model of this hub name goes in a hub cache."""
    repository = hub_cache / f"models--{name.replace('/', '--')}"
    revision = hashlib.sha1(f"tiny {name}".encode()).hexdigest()
    (repository / "refs").mkdir(parents=True)
    (repository / "refs" / "main").write_text(revision)
    return repository / "snapshots" / revision


def wordpiece_tokenizer():
    tokenizer = Tokenizer(models.WordPiece(unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer(lowercase=False, strip_accents=False)
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    specials = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    trainer = trainers.WordPieceTrainer(
        vocab_size=PIECES, special_tokens=specials, show_progress=False
    )
    tokenizer.train_from_iterator(TEXT, trainer)
    vocabulary = {
        token: i
        for i, token in enumerate(specials + sorted(tokenizer.get_vocab().keys() - set(specials)))
    }
    return transformers.BertTokenizer(vocab=vocabulary, do_lower_case=False)


def roberta_tokenizer(unigram):
    pieces = json.loads(unigram[1].to_str())["model"]["vocab"][3:]
    specials = [(token, 0.0) for token in ("<s>", "<pad>", "</s>", "<unk>")]
    return transformers.XLMRobertaTokenizer(vocab=[*specials, *map(tuple, pieces), ("<mask>", 0.0)])


def byte_tokenizer():
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    end, alphabet = "<|endoftext|>", pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=PIECES, special_tokens=[end], initial_alphabet=alphabet, show_progress=False
    )
    tokenizer.train_from_iterator(TEXT, trainer)
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, bos_token=end, eos_token=end
    )


def write(folder, kind, tokenizer, seed=0, **shape):
    masked = "bert" in kind or kind == "xlm"
    settings = SHAPE | {
        "num_hidden_layers": 3,
        "intermediate_size": 64,
        "vocab_size": len(tokenizer),
    }
    config = transformers.AutoConfig.for_model(kind, **settings | shape)
    torch.manual_seed(seed)
    maker = transformers.AutoModelForMaskedLM if masked else transformers.AutoModelForCausalLM
    maker.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def write_all(root):
    """By a short name, the folder of a model of each layout that the forward pass has."""
    unigram, bytewise = unigram_tokenizer(), byte_tokenizer()
    return {
        "goldfish": write_goldfish(root / "goldfish", unigram, 1),
        "other": write_goldfish(root / "other", unigram, 2),
        "shallow": write_goldfish(root / "shallow", unigram, 3, num_hidden_layers=2),
        "narrow": write_goldfish(root / "narrow", unigram, 4, num_hidden_layers=2, hidden_size=16),
        "bert": write(root / "bert", "bert", wordpiece_tokenizer()),
        "roberta": write(
            root / "roberta", "xlm-roberta", roberta_tokenizer(unigram), max_position_embeddings=514
        ),
        "llama": write(root / "llama", "llama", bytewise, num_key_value_heads=2),
        "neox": write(root / "neox", "gpt_neox", bytewise),  # checked at load
        "bloom": write(root / "bloom", "bloom", bytewise),  # runs padded
        "opt": write(
            root / "opt", "opt", bytewise, ffn_dim=64, word_embed_proj_dim=32
        ),  # undescribed
    }


def write_real_shapes(root):
    """Random weights in the shapes of Goldfish 1000 MB and XLM-R base. Needs no network."""
    unigram = unigram_tokenizer()
    return {
        "goldfish": write_goldfish(root / "goldfish", unigram, 1, **GOLDFISH_SHAPE),
        "other": write_goldfish(root / "other", unigram, 2, **GOLDFISH_SHAPE),
        "xlmr": write(root / "xlmr", "xlm-roberta", roberta_tokenizer(unigram), **XLMR_SHAPE),
    }
