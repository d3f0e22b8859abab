"""The examples in the menus and on the tour, as arguments of the public functions."""

from typing import Any

from explorer.models.catalogue import DISTILGPT2, GOLDFISH, GPT2, MBERT, XLMR_BASE

Settings = dict[str, Any]

PAPER: Settings = {
    "source_model": GOLDFISH + "deu_latn_1000mb",
    "source_language": "deu_Latn",
    "source_prompt": "Es ist etwas, das man lesen kann, wie ein",
    "target_model": GOLDFISH + "fra_latn_1000mb",
    "target_prompt": "C'est quelque chose qu'on peut regarder, comme un",
    "answers": ["livre", "film"],
    "cue": ["lesen"],
}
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

# By their name in the menu. The page takes `target_language` and `mapped` for its own pickers.
PATCHES: dict[str, Settings] = {
    "The paper's case: German into French (Goldfish)": PAPER | {"target_language": "fra_Latn"},
    "Reading or watching (GPT-2)": READING | {"target_language": "eng_Latn"},
    "Another country's capital (GPT-2)": CAPITAL | {"target_language": "eng_Latn"},
    "German mBERT steers GPT-2, through a map": ACROSS_MODELS
    | {"target_language": "eng_Latn", "mapped": True},
    "German into French, with a blank (mBERT)": ACROSS_MODELS
    | {
        "target_model": MBERT,
        "target_language": "fra_Latn",
        "target_prompt": "La capitale de la France est ___.",
    },
    "Arabic into Chinese, with a blank (XLM-R)": {
        "source_model": XLMR_BASE,
        "source_language": "arb_Arab",
        "source_prompt": "عاصمة اليابان هي مدينة كبيرة",
        "source_word": "اليابان",
        "cue": ["اليابان"],
        "target_model": XLMR_BASE,
        "target_language": "zho_Hans",
        "target_prompt": "法国的首都是___。",
        "target_word": "法国",
        "answers": ["东京", "巴黎"],
        "mode": "replace",
    },
}

TOUR: dict[str, Settings] = {
    "hidden_states": {"model": GPT2, "prompt": "The river bank and the savings bank", "layer": 0},
    "cka": {"sides": [("eng_Latn", MBERT), ("fra_Latn", MBERT)], "corpus": "starter"},
    "cka_traps": {"sides": [("eng_Latn", GPT2), ("eng_Latn", DISTILGPT2)], "n": 200},
    "patch": CAPITAL,
    "fit_map": {"source": ("deu_Latn", MBERT), "target": ("eng_Latn", GPT2), "corpus": "starter"},
    "overlap": {"model": MBERT, "category": "Number"},
}
