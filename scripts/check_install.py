"""Install into a new environment outside the checkout, and open every page from there.

python -m scripts.check_install wheel|git
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from tests.browser import driving

CHECKOUT = Path(__file__).resolve().parent.parent
THEME_COLOUR = "rgb(0, 114, 178)"
COMPUTED = {"Patching": {"controls": 0}}  # the other pages open on what ships


def install(kind: str, folder: Path) -> Path:
    source = f"git+{CHECKOUT.as_uri()}"
    if kind == "wheel":
        subprocess.run(
            [sys.executable, "-m", "build", "--wheel", "--outdir", folder, CHECKOUT], check=True
        )
        source = str(next(folder.glob("*.whl")))
    subprocess.run([sys.executable, "-m", "venv", folder / "env"], check=True)
    pins = ["--constraint", CHECKOUT / "requirements.txt"]
    subprocess.run(
        [folder / "env/bin/pip", "install", "--quiet", "--no-compile", *pins, source],
        cwd=folder,
        check=True,
    )
    return folder / "env/bin/crosslingual-explorer"


def main(kind: str) -> None:
    with tempfile.TemporaryDirectory() as name:
        command = install(kind, Path(name))
        with (
            driving.Server(Path(name), command=str(command)) as server,
            driving.chromium() as browser,
        ):
            page = driving.new_tab(browser)
            for title in ["", *driving.PAGES]:
                driving.visit(page, server.link(title, **COMPUTED.get(title, {})))
                assert not driving.errors(page), (title, driving.errors(page))
                shown = "input[type=file]" if title == "Saved" else ".figure-chart :is(svg, canvas)"
                assert page.locator(shown).count(), title
                if title == "Tour":
                    button = page.get_by_test_id("stBaseButton-primary").first
                    assert (
                        button.evaluate("e => getComputedStyle(e).backgroundColor") == THEME_COLOUR
                    )
    print(f"The {kind} install serves every page.")


if __name__ == "__main__":
    main(sys.argv[1])
