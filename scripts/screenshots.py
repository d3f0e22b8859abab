"""Retake the pictures of the home page and the manual: python -m scripts.screenshots"""

import io
import tempfile
from pathlib import Path

from PIL import Image

from explorer.data.languages import PAPER_LANGUAGES
from explorer.models.catalogue import DISTILGPT2, GPT2, MBERT
from explorer.runtime import settings
from explorer.teaching.examples import CAPITAL
from explorer.ui.page import PICTURES
from tests.browser import driving

ENGLISH = {"target_language": "eng_Latn", "target_model": GPT2}
LINKS = {
    "Patching": CAPITAL | ENGLISH | {"answers": "Rome, Paris"},
    "Sweep": ENGLISH | {"source_language": "eng_Latn", "source_model": DISTILGPT2, "n": 20},
    "Maps": ENGLISH
    | {"source_language": "deu_Latn", "source_model": MBERT, "map_corpus": "starter"},
    "Similarity": {
        "sides": [f"{c}={MBERT}" for c in PAPER_LANGUAGES],
        "corpus": "starter",
        "layer": 8,
    },
    "Neurons": {},
    "Tour": {"step": "traps"},
}


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        driving.Server(Path(folder), EXPLORER_CACHE=settings.cache_folder()) as server,
        driving.chromium() as browser,
    ):
        page = driving.new_tab(browser)
        for name, query in LINKS.items():
            picture = Image.open(
                io.BytesIO(driving.visit(page, server.link(name, **query)).screenshot())
            )
            picture.convert("RGB").quantize(256).save(
                PICTURES / f"{name.lower()}.png", optimize=True
            )


if __name__ == "__main__":
    main()
