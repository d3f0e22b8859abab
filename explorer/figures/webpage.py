"""Live figures as HTML that needs no network and no server."""

import html
import json
from functools import cache
from importlib import metadata
from pathlib import Path

from explorer.figures.glossary import GLOSSARY
from explorer.runtime import cache as disk

_FOLDER = Path(__file__).parent / "web"
_CREDIT = (
    "/* Holds Vega, Vega-Lite and Vega-Embed: copyright University of Washington Interactive Data "
    "Lab, BSD 3-Clause licence, https://github.com/vega/vega/blob/main/LICENSE */"
)


def asset(name: str) -> str:
    return (_FOLDER / name).read_text(encoding="utf-8")


@cache
def script() -> str:
    """Vega and the viewer. It defines `window.explorer`."""

    def bundle() -> bytes:
        import vl_convert

        return vl_convert.javascript_bundle("window.vegaEmbed = vegaEmbed;").encode()

    vega = disk.remember(
        disk.digest("vega", metadata.version("vl-convert-python")), bundle
    ).decode()
    own = "\n".join(map(asset, ("terms.js", "chart.js", "viewer.js")))
    start = f"explainTerms({json.dumps(GLOSSARY)});\nwindow.explorer = {{ Viewer, showFigures }};"
    return f"{_CREDIT}\n(() => {{\n{vega}\n}})();\n(() => {{\n{own}\n{start}\n}})();\n"


def figure(packed: str) -> str:
    safe = packed.replace("<", "\\u003c")  # so that typed text cannot end the element
    return f'<div data-figure><script type="application/json">{safe}</script></div>'


def page(title: str, body: str, script_file: str | None = None) -> str:
    """The script is inside the page, unless a site's pages share it as a file."""
    code = (
        f'<script src="{script_file}" charset="utf-8"></script>'
        if script_file
        else f"<script>{script()}</script>"
    )
    return (
        '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f'<link rel="icon" href="data:,">\n<title>{html.escape(title)}</title>\n'
        f"<style>\n{asset('page.css')}{asset('viewer.css')}</style>\n</head>\n"
        f"<body>\n{body}\n{code}\n<script>explorer.showFigures()</script>\n</body>\n</html>\n"
    )


def framed(document: str) -> str:
    """For a notebook, whose own styles and scripts then stay apart from the figure's."""
    look = "width: 100%; height: 640px; border: 0; background: white; color-scheme: light"
    return f'<iframe style="{look}" srcdoc="{html.escape(document)}"></iframe>'
