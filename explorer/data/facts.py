"""The small tables that ship with the package. tables/README.md gives their sources."""

import csv
from functools import cache
from pathlib import Path

FOLDER = Path(__file__).parent


@cache
def rows(table: str, folder: str = "tables") -> list[dict[str, str]]:
    with (FOLDER / folder / f"{table}.tsv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
