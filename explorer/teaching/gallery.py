"""One real figure for each page, with the question that the page answers."""

from dataclasses import dataclass
from functools import cache

from explorer.analyses.common.figure import Figure
from explorer.analyses.neurons.request import overlap
from explorer.models.catalogue import MBERT
from explorer.teaching import shipped

_LANGUAGES = ("eng", "deu", "fra", "spa", "rus", "pol", "hin", "fin", "est")


@dataclass(frozen=True)
class Exhibit:
    page: str
    question: str
    about: str  # what this figure shows
    figure: Figure


@cache
def exhibits() -> list[Exhibit]:
    return [
        Exhibit(
            "Patching",
            "Can a word in one language steer an answer in another?",
            "In mBERT, German “Italien” is patched over “France” in a French sentence.",
            shipped.result("german-into-french").figure(),
        ),
        Exhibit(
            "Sweep",
            "Does that hold for many concepts?",
            "French into German in mBERT, on 40 model-written minimal pairs.",
            shipped.result("sweep").figure(),
        ),
        Exhibit(
            "Maps",
            "Can one model's states be turned into another's?",
            "From German in mBERT to English in GPT-2, on model-written sentences.",
            shipped.result("map").figure(),
        ),
        Exhibit(
            "Similarity",
            "Do languages arrange their sentences alike?",
            "CKA in mBERT, on 200 model-written sentences.",
            shipped.result("cka").figure("curves", pair=["English", "Japanese"]),
        ),
        Exhibit(
            "Neurons",
            "Do languages use the same neurons for grammar?",
            "Nine of the atlas's 43 languages, on Universal Dependencies treebanks.",
            overlap(MBERT, "Number", languages=_LANGUAGES).figure(),
        ),
    ]
