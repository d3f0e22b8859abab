"""What release 0.1.0 saved, for every analysis. The files were written by that release's code."""

import json
from pathlib import Path

import numpy as np
import pytest

import explorer
from tests.conftest import real

SAVED = Path(__file__).parent / "saved"
FILES = sorted(SAVED.glob("*.json"))


def test_each_of_the_releases_19_analyses_has_a_file():
    assert len({explorer.load(path).analysis for path in FILES}) == 19


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_it_opens_whole_with_its_own_words(path, tmp_path):
    stored, result = json.loads(path.read_bytes()), explorer.load(path)
    assert (result.verdict, result.caption) == (stored["verdict"], stored["caption"])
    assert result.notes[: len(stored["notes"])] == stored["notes"]
    assert stored["values"].items() <= result.values.items()
    for name, columns in (stored["tables"] | {"": stored["table"]}).items():
        table = result.tables[name] if name else result.table
        for column, content in columns.items():
            assert (
                table[column].astype(object).where(table[column].notna(), None).tolist()
                == content["values"]
            )
    assert all(result.spec(view) and result.verdict_of(view) for view in result.views)
    assert result.python() and result.command()
    assert explorer.load(result.save(tmp_path / "again.json")).notes == result.notes


@pytest.mark.parametrize(
    ("name", "column", "label"),
    [
        ("overlap", "p_holm", "the paper's null"),
        ("patch", "logprob", "unrelated states"),
        ("patch_mapped", "logprob", "unrelated states"),
    ],
)
def test_it_names_its_method_and_its_snippet_repeats_its_numbers(name, column, label):
    real("gpt2"), real("distilgpt2")
    result, names = explorer.load(SAVED / f"{name}-v1.json"), {}
    assert label in result.notes[-1]
    exec(result.python(), names)
    np.testing.assert_allclose(
        names["result"].table[column], result.table[column], rtol=1e-3, atol=1e-3
    )
