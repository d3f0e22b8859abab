"""Retake the manual's pictures: python -m scripts.screenshots"""

import io
import tempfile
from pathlib import Path

from PIL import Image

from tests.browser import driving

PICTURES = Path(__file__).parent.parent / "docs" / "pictures"
LINKS = {
    "Patching": {},
    "Sweep": {},
    "Maps": {},
    "Similarity": {"layer": 8},
    "Neurons": {"pair": ["fra_Latn", "spa_Latn"]},
    "Tour": {"step": "traps"},
}


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        driving.Server(Path(folder)) as server,
        driving.chromium() as browser,
    ):
        page = driving.new_tab(browser, height=800)
        for name, query in LINKS.items():
            picture = Image.open(
                io.BytesIO(driving.visit(page, server.link(name, **query)).screenshot())
            )
            picture.convert("RGB").quantize(256).save(
                PICTURES / f"{name.lower()}.png", optimize=True
            )


if __name__ == "__main__":
    main()
