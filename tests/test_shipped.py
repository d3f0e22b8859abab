"""The results that ship are what the models give, and stand in only for their own calls."""

import numpy as np
import pandas as pd
import pytest

import explorer
from explorer import ExplorerError, cli, upkeep
from explorer.analyses.patch.request import Patch
from explorer.teaching import examples, shipped
from tests.conftest import real

REBUILD = "Run python -m scripts.build_examples"


def test_there_is_a_file_for_each_example_and_no_other():
    assert {file.name for file in shipped.FOLDER.iterdir()} == {
        f"{n}.json.gz" for n in examples.SHIPPED
    }


def test_each_equals_a_fresh_run():
    real("mbert"), real("gpt2"), real("distilgpt2")
    assert "network off" in list(upkeep.prepare())[-1]
    for name in examples.SHIPPED:
        stored = shipped.result(name)
        for model in stored.provenance["models"]:
            real(model)
        fresh = shipped.compute(name)
        assert (fresh.caption, fresh.passed, fresh.notes) == (
            stored.caption,
            stored.passed,
            stored.notes,
        )
        assert fresh.provenance["models"] == stored.provenance["models"], REBUILD
        assert (fresh.values.keys(), fresh.tables.keys()) == (
            stored.values.keys(),
            stored.tables.keys(),
        )
        for part, table in (fresh.tables | {"": fresh.table}).items():
            other = stored.tables.get(part, stored.table)
            # On another processor, a near tie may fall the other way, and an axis may flip.
            if part == "picture":
                table, other = (t.assign(x=t["x"].abs(), y=t["y"].abs()) for t in (table, other))
            if part == "next_tokens":
                table, other = (t.drop(columns="token") for t in (table, other))
            pd.testing.assert_frame_equal(
                table, other, check_dtype=False, atol=1e-2, obj=f"{name} {part}"
            )
        if "p" in fresh.values:
            assert np.isclose(fresh.p, stored.p), name


def test_only_the_very_same_call_finds_one():
    same = examples.GERMAN_INTO_FRENCH
    assert shipped.find(Patch(**same)) is shipped.result("german-into-french")
    assert shipped.find(Patch(**same, seed=1)) is None
    assert shipped.find(Patch(**examples.ACROSS_MODELS, map=shipped.result("map"))).through
    with explorer.using_precision("bfloat16"):
        assert shipped.find(Patch(**same)) is None


def test_another_revision_of_a_model_is_run_instead(standins):
    assert shipped.find(Patch(**examples.GERMAN_INTO_FRENCH)) is None


def test_a_site_keeps_its_order_and_replaces_only_its_own_pages(tmp_path):
    def site(*names):
        cli.commands(
            ["site", str(tmp_path / "web"), *(str(tmp_path / n) for n in names)],
            standalone_mode=False,
        )
        return sorted(file.name for file in (tmp_path / "web").glob("*.html"))

    shipped.result("cka").save(tmp_path / "b.json", "curves", title="<b>First</b>")
    shipped.result("sweep").save(tmp_path / "a.json")
    assert site("b.json", "a.json") == ["index.html", "page-1.html", "page-2.html"]
    contents = (tmp_path / "web/index.html").read_text()
    assert contents.index("&lt;b&gt;First") < contents.index("The mean change by layer")
    (tmp_path / "web/page-notes.html").write_text("mine")
    assert site("a.json") == ["index.html", "page-1.html", "page-notes.html"]
    (tmp_path / "web/index.html").write_text("mine")
    with pytest.raises(ExplorerError, match="not a page of such a site"):
        site("a.json")
    assert (tmp_path / "web/index.html").read_text() == "mine"
