"""The examples' results, which ship with the package. `scripts/build_examples.py` makes them."""

import gzip
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from explorer.analyses.common import planning, request
from explorer.analyses.common.request import Request
from explorer.analyses.common.result import Result
from explorer.models import files
from explorer.runtime import hosting, settings
from explorer.teaching.examples import SHIPPED

FOLDER = Path(__file__).parent / "results"


@cache
def result(name: str) -> Result:
    found = Result.parse(gzip.decompress((FOLDER / f"{name}.json.gz").read_bytes()))
    return replace(found, precomputed=True)


def find(asked: Request[Any]) -> Result | None:
    """The shipped result of this very call, unless the models here would give another."""
    wanted = _call({"function": asked.name(), "settings": planning.recorded_settings(asked)})
    for name, (function, _) in SHIPPED.items():
        if function == asked.name() and _call((found := result(name)).provenance) == wanted:
            same = all(map(_is_as_shipped, found.provenance["models"].items()))
            return found if same and settings.precision() == "float32" else None
    return None


def compute(name: str) -> Result:
    """With the models, now."""
    function, given = SHIPPED[name]
    through = {"map": compute(given["map"])} if "map" in given else {}
    return request.named(function)(**given | through).prepare().run()


def write(name: str) -> Path:
    """A map's matrices are 30 MB, so they are left out, and fitted when they are needed."""
    path = FOLDER / f"{name}.json.gz"
    text = replace(compute(name), arrays={}).to_json(words=False)
    path.write_bytes(gzip.compress(text, mtime=0))
    return path


def _call(value: Any) -> Any:
    """A call's function and settings, and likewise of a map among them."""
    if not isinstance(value, dict) or "function" not in value:
        return value
    return value["function"], {name: _call(own) for name, own in value["settings"].items()}


def _is_as_shipped(model: tuple[str, str]) -> bool:
    name, revision = model
    here = files.at_hand(name) if name in hosting.models([name]) else None
    return here is None or here.revision == revision
