"""Fills explorer/figures/noto/ with Google Fonts' files: python -m scripts.fetch_fonts

It needs npm, because the @expo-google-fonts packages hold each family whole and unmodified.
"""

import subprocess
import tarfile
import tempfile
from pathlib import Path

from explorer.figures import fonts

STYLES = {"400Regular": "Regular", "700Bold": "Bold"}


def fetch(family: str, scratch: str) -> str:
    """Gives the family's licence."""
    package = "@expo-google-fonts/" + family.lower().replace(" ", "-")
    packing = ["npm", "pack", "--silent", package]
    name = subprocess.run(packing, cwd=scratch, check=True, capture_output=True, text=True).stdout
    with tarfile.open(Path(scratch) / name.strip()) as archive:
        members = {Path(member.name).name: member for member in archive}
        for theirs, style in STYLES.items():
            file = members.get(f"{family.replace(' ', '')}_{theirs}.ttf")
            if file and (style == "Regular" or family not in fonts.SYMBOLS):
                fonts.path_of(family, style).write_bytes(archive.extractfile(file).read())
        return archive.extractfile(members["LICENSE_FONT"]).read().decode().replace("\r\n", "\n")


if __name__ == "__main__":
    fonts.FOLDER.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        licences = [fetch(family, folder) for family in (*fonts.LETTERS, *fonts.SYMBOLS)]
    # They differ only in the copyright notice, which comes first.
    notices = dict.fromkeys(text.strip().partition("\n")[0] for text in licences)
    terms = licences[0].strip().partition("\n")[2]
    (fonts.FOLDER / "OFL.txt").write_text("\n".join([*notices, terms, ""]), encoding="utf-8")
