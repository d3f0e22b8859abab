"""What every result can do: be saved, reopened, and repeated from its snippets."""

import errno
import inspect
import io
import json
import os
import pickle
import shlex
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

import explorer
from explorer import ExplorerError, cli
from explorer.analyses.common import request
from tests.conftest import refuse_models


def test_each_analysis_is_among_them(results):
    assert {result.analysis for result in results} == set(request.names())
    for result in results:
        assert result.verdict and result.caption
        assert result.provenance["version"] == explorer.__version__


def test_every_result_reopens_whole_without_a_model(results, tmp_path, monkeypatch):
    refuse_models(monkeypatch)
    for result in results:
        again = explorer.load(result.save(tmp_path / "result.json"))
        pd.testing.assert_frame_equal(again.table, result.table)
        assert (again.values, again.provenance, again.verdict, again.notes) == (
            result.values,
            result.provenance,
            result.verdict,
            result.notes,
        )
        assert again.digest == result.digest != replace(result, table=result.table[::-1]).digest
        assert again.passed is result.passed and again.arrays.keys() == result.arrays.keys()
        assert all(again.spec(view) == result.spec(view) for view in result.views)


def test_every_python_snippet_repeats_its_result(results, capsys):
    for result in results:
        names = {}
        exec(result.python(), names)
        assert names["result"].provenance == result.provenance
        assert result.verdict in capsys.readouterr().out


def test_every_command_repeats_its_result(results, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for result in results:
        for line in result.command().replace("\\\n", "").split(" &&\n"):
            cli.commands(shlex.split(line)[1:], standalone_mode=False)
        assert (tmp_path / "result.csv").read_bytes() == result.export("csv")


def test_typed_text_stays_text_in_a_shell_a_spreadsheet_and_latex(results, tmp_path):
    live = results[0]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(
        ["bash", "-c", live.command()], cwd=tmp_path, check=True, env=os.environ | {"PATH": path}
    )
    assert sorted(file.name for file in tmp_path.iterdir()) == ["fit_map-1.json", "result.csv"]
    table = pd.read_csv(tmp_path / "result.csv")
    assert table["answer"][0] == "'=1+1" and table["logprob"].tolist() == pytest.approx(
        live.table["logprob"].tolist()
    )
    assert "\\input{x}" not in live.export("tex").decode()


def test_a_file_that_is_no_result_is_refused(results, tmp_path):
    good = json.loads(results[0].to_json())
    call = good["provenance"]
    for content, cause in [
        ("{", "not a whole result"),
        ("[]", "not a whole result"),
        (json.dumps(good | {"format_version": 3}), "newer version"),
        (json.dumps(good | {"provenance": call | {"function": "os.system"}}), "not a whole result"),
        (
            json.dumps(good | {"provenance": call | {"settings": {"x); import os #": 1}}}),
            "not a whole result",
        ),
    ]:
        (tmp_path / "file.json").write_text(content)
        with pytest.raises(ExplorerError, match=cause):
            explorer.load(tmp_path / "file.json")
    with pytest.raises(ExplorerError, match="csv, json, tex, svg, pdf, png, html"):
        results[0].save(tmp_path / "figure.jpg")


def test_a_damaged_result_is_refused_or_draws_every_view(results, tmp_path):
    refused = 0
    for result in results[0], results[9]:
        whole = result.to_json()
        good = json.loads(whole)
        places = [(part, name) for part in ("values", "table", "tables") for name in good[part]]
        for part, name in places:
            content = json.loads(whole)
            del content[part][name]
            try:
                opened = explorer.Result.from_json(json.dumps(content))
            except ExplorerError:
                refused += 1
            else:
                assert all(opened.export("csv", view) for view in opened.views), name
    assert refused > 10


def test_saving_keeps_a_link_and_a_mode(results, tmp_path):
    (target := tmp_path / "real.csv").write_text("old")
    target.chmod(0o640)
    (link := tmp_path / "link.csv").symlink_to(target)
    results[0].save(link)
    assert link.is_symlink() and target.stat().st_mode & 0o777 == 0o640
    assert target.read_bytes() == results[0].export("csv")
    assert results[0].save(tmp_path / ("x" * 250 + ".csv")).exists()


def test_a_full_disk_costs_neither_the_old_file_nor_a_traceback(results, tmp_path, monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    (folder := tmp_path / "out").mkdir()
    for suffix in "csv", "pdf":
        (folder / f"old.{suffix}").write_text("old")
    monkeypatch.setattr(Path, "write_bytes", full)
    for file in list(folder.iterdir()):
        with pytest.raises(ExplorerError, match="No space left"):
            results[0].save(file)
    assert [file.read_text() for file in folder.iterdir()] == ["old", "old"]


def test_every_entry_of_a_result_is_declared_in_its_class(results):
    for result in results:
        declared = set().union(*map(inspect.get_annotations, type(result).__mro__))
        assert result.values.keys() | result.tables.keys() <= declared, result.analysis
        assert pickle.loads(pickle.dumps(result)).verdict == result.verdict


def test_a_results_words_follow_its_numbers(results):
    content = json.loads(results[0].to_json())
    content["values"]["largest"] = {"patched": [2.0], "cue": [1.0] * 19}
    content["values"]["cue"] = ["os"]
    assert not results[0].passed and explorer.Result.from_json(json.dumps(content)).passed


def test_bad_input_exits_2_with_its_message(monkeypatch, capsys):
    monkeypatch.setattr(
        sys, "argv", ["crosslingual-explorer", "overlap", "--model=mbert", "--category=Colour"]
    )
    with pytest.raises(SystemExit) as stop:
        cli.main()
    assert stop.value.code == 2 and "no category “Colour”" in capsys.readouterr().err


def test_help_imports_nothing_heavy():
    code = """
import sys
from explorer import cli
cli.commands(["patch", "--help"], standalone_mode=False)
print({"torch", "numpy", "pandas", "pydantic"} & set(sys.modules))
"""
    output = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout
    assert "--source-prompt" in output and output.strip().endswith("set()")


def test_doctor_reports_the_device_the_models_and_the_cache(standins, monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.StringIO())
    cli.commands(["doctor"], standalone_mode=False)
    assert all(
        part in sys.stdout.getvalue()
        for part in ("Device: CPU", "Goldfish French 1000 MB", "Cache: ")
    )
