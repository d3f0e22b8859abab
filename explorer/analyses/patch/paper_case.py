"""The patch that the paper on monolingual models shows, as arguments of `patch`."""

from typing import Any

from explorer.models.catalogue import GOLDFISH

PAPER: dict[str, Any] = {
    "source_model": GOLDFISH + "deu_latn_1000mb",
    "source_language": "deu_Latn",
    "source_prompt": "Es ist etwas, das man lesen kann, wie ein",
    "target_model": GOLDFISH + "fra_latn_1000mb",
    "target_prompt": "C'est quelque chose qu'on peut regarder, comme un",
    "answers": ["livre", "film"],
    "cue": ["lesen"],
}
