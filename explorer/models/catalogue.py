"""The models that the app knows by name."""

from dataclasses import dataclass
from functools import cache

from explorer.data import facts, languages
from explorer.errors import ExplorerError

GOLDFISH = "goldfish-models/"
GOLDFISH_SIZES = {
    "1000mb": "1000 MB",
    "full": "all data",
    "100mb": "100 MB",
    "10mb": "10 MB",
    "5mb": "5 MB",
}
MBERT = "google-bert/bert-base-multilingual-cased"
XLMR_BASE = "FacebookAI/xlm-roberta-base"
XLMR_LARGE = "FacebookAI/xlm-roberta-large"
GPT2 = "openai-community/gpt2"
DISTILGPT2 = "distilbert/distilgpt2"
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M"
ENCODERS = (MBERT, XLMR_BASE, XLMR_LARGE)


@dataclass(frozen=True)
class Entry:
    name: str
    label: str
    language: str | None = None  # None for a multilingual model
    size: str | None = None  # this and the next are for Goldfish only
    training_mb: float | None = None
    parameters: int | None = None


OTHERS = (
    Entry(MBERT, "mBERT", parameters=178_566_653),
    Entry(XLMR_BASE, "XLM-R base"),
    Entry(XLMR_LARGE, "XLM-R large"),
    Entry(GPT2, "GPT-2", "eng_Latn"),
    Entry(DISTILGPT2, "DistilGPT2", "eng_Latn"),
    Entry(SMOLLM2, "SmolLM2-135M", "eng_Latn"),
)


@cache
def entries() -> dict[str, Entry]:
    goldfish = [
        Entry(
            GOLDFISH + row["model"],
            f"Goldfish {languages.name(row['language'])} {GOLDFISH_SIZES[row['size']]}",
            row["language"],
            row["size"],
            float(row["training_mb"]),
            int(row["parameters"]),
        )
        for row in facts.rows("goldfish")
    ]
    return {entry.name: entry for entry in (*OTHERS, *goldfish)}


@cache
def _by_spelling() -> dict[str, Entry]:
    return {
        spelling.casefold(): entry
        for entry in entries().values()
        for spelling in (entry.name, entry.name.split("/")[1], entry.label)
    }


def find(name: str) -> Entry | None:
    """The entry with this hub name, with or without its owner, or with this label."""
    return _by_spelling().get(name.strip().casefold())


def hub_name(name: str) -> str:
    """A short name in full, with any `@revision` kept. Other names stay as they are."""
    plain, at, revision = name.partition("@")
    return entry.name + at + revision if (entry := find(plain)) else name


def label(name: str) -> str:
    plain, at, revision = name.partition("@")
    if entry := find(plain):
        return entry.label + at + revision
    return name.rstrip("/\\").replace("\\", "/").rsplit("/", 1)[-1]


def own_language(name: str) -> str | None:
    entry = find(name.partition("@")[0])
    return entry.language if entry else None


@cache
def goldfish_sizes(language: str) -> dict[str, str]:
    """The hub name of each Goldfish model of a language, by size, largest first."""
    code = languages.find(language).code
    names = {e.size: e.name for e in entries().values() if e.size and e.language == code}
    return {size: names[size] for size in GOLDFISH_SIZES if size in names}


def goldfish(language: str, size: str | None = None) -> str:
    """The hub name of a language's Goldfish model: the largest, unless a size is given."""
    sizes = goldfish_sizes(language)
    if not sizes:
        raise ExplorerError(f"Goldfish has no {languages.name(language)} model. Choose another.")
    if size is not None and size not in sizes:
        raise ExplorerError(
            f"Goldfish has no {languages.name(language)} model of size "
            f"{GOLDFISH_SIZES.get(size, size)}. It has: "
            f"{', '.join(GOLDFISH_SIZES[s] for s in sizes)}."
        )
    return sizes[size] if size else next(iter(sizes.values()))
