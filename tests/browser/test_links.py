"""Links as release 0.1.0 wrote them into the address bar, one for each page."""

from urllib.parse import urlsplit

import pytest

import explorer
from tests.browser.driving import caption, errors, inputs_in, marks, verdict, visit
from tests.test_saved import SAVED

pytestmark = pytest.mark.browser
LINKS = (SAVED / "links-v1.txt").read_text().split()


@pytest.mark.parametrize("link", LINKS, ids=lambda link: urlsplit(link).path)
def test_it_opens_with_every_input(app, page, link):
    visit(page, f"{app.url}/{link}")
    assert (inputs_in(link) | {"v": ["2"]}).items() <= inputs_in(page.url).items()
    assert marks(page, "") and not errors(page)


def test_it_keeps_its_methods(app, page):
    visit(page, app.link("Patching", v=1, source_prompt="wie ein", contrast="wie eine"))
    assert "unrelated states" in verdict(page)
    assert "unrelated states as the control, a contrast prompt" in page.inner_text("body")
    paper = explorer.overlap("mbert", "Case", protocol="paper").verdict
    assert verdict(visit(page, app.link("Neurons", v=1, category="Case"))) == paper


def test_it_keeps_its_pair_and_its_k(app, page):
    sides = [f"{code}_Latn=goldfish-models/{code}_latn_1000mb" for code in ("eng", "fra", "deu")]
    visit(page, app.link("Similarity", v=1, sides=sides, n=20, pair=[2, 1], layer=1))
    assert "French and German, layer 1" in caption(page, "curves")
    assert "top 30 neurons" in verdict(visit(page, app.link("Neurons", v=1, k=30)))
