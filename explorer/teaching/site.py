"""Static pages: the tour and the gallery, or a teacher's own results."""

import html
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from explorer.analyses.common import saving
from explorer.analyses.common.figure import Figure
from explorer.errors import ExplorerError
from explorer.figures import glossary, webpage
from explorer.teaching import gallery, tour

_SCRIPT = "crosslingual-explorer.js"


@dataclass(frozen=True)
class _Page:
    title: str
    body: str


def write(
    folder: Path, figures: Sequence[Figure] = (), title: str = "Crosslingual Explorer"
) -> Path:
    """The path of its first page. An earlier site in that folder is replaced, and nothing else."""
    sections = {"": list(map(_of_figure, figures))} if figures else _tour_and_gallery()
    pages = [page for own in sections.values() for page in own]
    names = [f"page-{number}.html" for number in range(1, len(pages) + 1)]
    files = {"index.html": _index(title, sections, names)}
    for number, page in enumerate(pages):
        links = {"Contents": "index.html"} | ({"Previous": names[number - 1]} if number else {})
        links |= {"Next": names[number + 1]} if number + 1 < len(names) else {}
        menu = "".join(f'<a href="{name}">{label}</a>' for label, name in links.items())
        body = (
            f"<nav>{menu}</nav>\n<h1>{html.escape(page.title)}</h1>\n{page.body}\n<nav>{menu}</nav>"
        )
        files[names[number]] = webpage.page(page.title, body, _SCRIPT)
    folder = _cleared(folder.expanduser(), list(files))
    for name, text in (files | {_SCRIPT: webpage.script()}).items():
        saving.write(folder / name, text.encode())
    return folder / "index.html"


def _cleared(folder: Path, names: list[str]) -> Path:
    """Pages that are left over from a longer site must not stay on the web."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        old = [*folder.glob("index.html"), *folder.glob("page-*.html")]
        ours = {file for file in old if f'src="{_SCRIPT}"'.encode() in file.read_bytes()}
        if foreign := [file for file in old if file.name in names and file not in ours]:
            raise ExplorerError(
                f"{foreign[0]} is not a page of such a site. Choose another folder."
            )
        for file in ours - {folder / name for name in names}:
            file.unlink()
    except OSError as error:
        raise ExplorerError(
            f"The site could not be written to {folder}: {error.strerror}."
        ) from error
    return folder


def _paragraph(text: str, kind: str = "prose") -> str:
    return f'<p class="{kind}">{glossary.explained(text)}</p>\n'


def _of_figure(shown: Figure) -> _Page:
    return _Page(shown.name, shown.series().as_html())


def _tour_and_gallery() -> dict[str, list[_Page]]:
    steps = [
        _Page(
            step.title,
            "".join(map(_paragraph, step.paragraphs))
            + _paragraph(f"Try it: {step.task}", "prose task")
            + step.figures().as_html(),
        )
        for step in tour.STEPS.values()
    ]
    shown = [
        _Page(exhibit.question, _paragraph(exhibit.about) + exhibit.figure.series().as_html())
        for exhibit in gallery.exhibits()
    ]
    return {"The tour": steps, "The gallery": shown}


def _index(title: str, sections: dict[str, list[_Page]], names: list[str]) -> str:
    body, files = [f"<h1>{html.escape(title)}</h1>"], iter(names)
    for heading, pages in sections.items():
        items = (
            f'<li><a href="{next(files)}">{html.escape(page.title)}</a></li>' for page in pages
        )
        body += [f"<h2>{heading}</h2>" * bool(heading), f"<ol>{''.join(items)}</ol>"]
    return webpage.page(title, "\n".join(body), _SCRIPT)
