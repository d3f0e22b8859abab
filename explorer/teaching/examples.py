"""The examples in the menus, on the pages and on the tour, as arguments of the public functions."""

from typing import Any

from explorer.analyses.patch.paper_case import PAPER
from explorer.data.languages import PAPER_LANGUAGES
from explorer.models.catalogue import DISTILGPT2, GPT2, MBERT, XLMR_BASE

Settings = dict[str, Any]

READING: Settings = {
    "source_model": GPT2,
    "source_language": "eng_Latn",
    "source_prompt": "At the library I borrowed and read a",
    "target_model": GPT2,
    "target_prompt": "At the cinema I sat down and watched a",
    "answers": ["book", "movie"],
    "cue": ["library", "borrowed", "read"],
}
CAPITAL: Settings = READING | {
    "source_prompt": "The capital of Italy is the city of",
    "source_word": "Italy",
    "cue": ["Italy"],
    "target_prompt": "The capital of France is the city of",
    "target_word": "France",
    "answers": ["Rome", "Paris"],
    "mode": "replace",
}
ACROSS_MODELS: Settings = CAPITAL | {
    "source_model": MBERT,
    "source_language": "deu_Latn",
    "source_prompt": "Die Hauptstadt von Italien ist die Stadt",
    "source_word": "Italien",
    "cue": ["Italien"],
}

GERMAN_INTO_FRENCH: Settings = ACROSS_MODELS | {
    "target_model": MBERT,
    "target_prompt": "La capitale de la France est ___.",
}
ARABIC_INTO_CHINESE: Settings = {
    "source_model": XLMR_BASE,
    "source_language": "arb_Arab",
    "source_prompt": "عاصمة اليابان هي مدينة كبيرة",
    "source_word": "اليابان",
    "cue": ["اليابان"],
    "target_model": XLMR_BASE,
    "target_prompt": "法国的首都是___。",
    "target_word": "法国",
    "answers": ["东京", "巴黎"],
    "mode": "replace",
}
SWEEP: Settings = {
    "source_model": MBERT,
    "source_language": "fra_Latn",
    "target_model": MBERT,
    "target_language": "deu_Latn",
    "pairs": "starter",
    "n": 40,
}
MAP: Settings = {"source": ("deu_Latn", MBERT), "target": ("eng_Latn", GPT2), "corpus": "starter"}
CKA: Settings = {"sides": [(code, MBERT) for code in PAPER_LANGUAGES], "corpus": "starter"}
STATES: Settings = {"model": GPT2, "prompt": "The river bank and the savings bank"}
TRAPS: Settings = {"sides": [("eng_Latn", GPT2), ("eng_Latn", DISTILGPT2)]}

LAYERS = range(13)  # of GPT-2
SENTENCES = range(20, 201, 20)
COUNTRIES = ("Italy", "Japan", "cheese")

# By their name in the menu. The page takes `target_language` and `mapped` for its own pickers.
PATCHES: dict[str, Settings] = {
    "German into French, with a blank (mBERT)": GERMAN_INTO_FRENCH
    | {"target_language": "fra_Latn"},
    "German mBERT steers GPT-2, through a map": ACROSS_MODELS
    | {"target_language": "eng_Latn", "mapped": True},
    "Arabic into Chinese, with a blank (XLM-R)": ARABIC_INTO_CHINESE
    | {"target_language": "zho_Hans"},
    "Reading or watching (GPT-2)": READING | {"target_language": "eng_Latn"},
    "Another country's capital (GPT-2)": CAPITAL | {"target_language": "eng_Latn"},
    "The paper's case: German into French (Goldfish)": PAPER | {"target_language": "fra_Latn"},
}


def capital_of(country: str) -> Settings:
    prompt = f"The capital of {country} is the city of"
    return CAPITAL | {"source_prompt": prompt, "source_word": country, "cue": [country]}


# Those whose results ship, by their file's name. A `map` names another of them.
SHIPPED: dict[str, tuple[str, Settings]] = {
    "map": ("fit_map", MAP),
    "german-into-french": ("patch", GERMAN_INTO_FRENCH),
    "german-into-french-tokens": ("patch_grid", GERMAN_INTO_FRENCH | {"target_word": None}),
    "arabic-into-chinese": ("patch", ARABIC_INTO_CHINESE),
    "reading": ("patch", READING),
    "mapped": ("patch", ACROSS_MODELS | {"map": "map"}),
    "unmapped": ("patch", ACROSS_MODELS),
    "sweep": ("sweep", SWEEP),
    "cka": ("cka", CKA),
    **{f"capital-{name.lower()}": ("patch", capital_of(name)) for name in COUNTRIES},
    **{f"states-{layer}": ("hidden_states", STATES | {"layer": layer}) for layer in LAYERS},
    **{f"traps-{n}": ("cka_traps", TRAPS | {"n": n}) for n in SENTENCES},
}
