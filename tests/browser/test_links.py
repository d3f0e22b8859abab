"""Links as release 0.1.0 wrote them into the address bar, one for each page."""

from urllib.parse import parse_qs, urlsplit

import pytest

import explorer
from tests.browser.driving import errors, verdict, visit
from tests.test_saved import SAVED

pytestmark = pytest.mark.browser
LINKS = (SAVED / "links-v1.txt").read_text().split()


def inputs(link):
    return parse_qs(urlsplit(link).query, keep_blank_values=True)


@pytest.mark.parametrize("link", LINKS, ids=lambda link: urlsplit(link).path)
def test_it_opens_with_every_input(app, page, link):
    visit(page, f"{app.url}/{link}")
    assert (inputs(link) | {"v": ["2"]}).items() <= inputs(page.url).items()
    assert page.locator(".role-mark [aria-label]").count() and not errors(page)


def test_it_keeps_its_methods(app, page):
    visit(page, app.link("Patching", v=1, source_prompt="wie ein", contrast="wie eine"))
    assert "unrelated states" in verdict(page)
    assert "unrelated states as the control, a contrast prompt" in page.inner_text("body")
    paper = explorer.overlap("mbert", "Case", protocol="paper").verdict
    assert verdict(visit(page, app.link("Neurons", v=1, category="Case"))) == paper
