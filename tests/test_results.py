"""What every result can do: be drawn, saved, reopened, and repeated from its snippets."""

import inspect
import io
import json
import os
import pickle
import shlex
import subprocess
import sys
import xml.etree.ElementTree as ElementTree
from pathlib import Path

import pandas as pd
import pytest

import explorer
from explorer import ExplorerError, cli
from explorer.analyses.common import request
from tests.conftest import refuse_models
from tests.made_up import treebank_text

HOSTILE = ["*a* $x$ ![](x)", "=1+1", '"); import os', "'$(touch ran)' <b> \\input{x}", "--help"]


def every_result(tiny, folder):
    """One result of each analysis, on tiny models."""
    source, target = tiny["other"], tiny["goldfish"]
    prompts = (source, HOSTILE[2], target, HOSTILE[3], [HOSTILE[1], "书", HOSTILE[4]])
    sides = [(code, target) for code in ("eng", "fra", "deu", "rus")]
    (folder / "a.conllu").write_text(treebank_text())
    (folder / "prompts.csv").write_text("source_prompt,target_prompt,answers\na,b,c|d\ne,f,g|h")
    fitted = explorer.fit_map(
        ("deu", source), ("eng", target), "starter", n=30, aligner=tiny["bert"]
    )
    live = explorer.patch(*prompts, map=fitted, contrast="a", random=2, permuted=2, controls=3)
    return [
        live,
        fitted,
        explorer.patch_grid(*prompts, controls=1),
        explorer.patch_many(source, target, folder / "prompts.csv", controls=2),
        explorer.continuation(*prompts, length=3),
        explorer.heads(source, "a", target, "b", ["la", "de"], controls=1),
        explorer.compare_weights(source, target),
        explorer.sweep(source, "deu", target, "eng", "starter", n=6, map=fitted),
        explorer.relations(("zho", source), ("zho", tiny["shallow"])),
        explorer.cka(sides, "starter", n=12, untrained=True),
        explorer.cka_pair(
            sides,
            "starter",
            n=12,
            level="word",
            aligner=tiny["bert"],
            pair=[1, 3],
            across_layers=True,
        ),
        explorer.cka_sizes(["eng", "fra"], "starter", n=12),
        explorer.probe(folder / "a.conllu", "Number", target, k=6),
        explorer.overlap("mbert", "Case"),
        explorer.neuron_values(folder / "a.conllu", "Number", target, 3),
        explorer.atlas_summary(k=30),
        explorer.compare([live, explorer.patch(*prompts, controls=0)], labels=HOSTILE[:2]),
        explorer.hidden_states(target, HOSTILE[0], layer=1),
        explorer.cka_traps(sides[:2], n=12),
        explorer.score(target, "a b", ["c", "d"], edits=[explorer.Edit(1, [0.5] * 32, word="*")]),
        explorer.patch(
            source,
            ["a dog", "ein Hund"],
            target,
            "a cat",
            ["b", "c"],
            source_word=[1, 1],
            controls=2,
        ),
    ]


@pytest.fixture
def results(tiny, standins, tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.getbasetemp() / "results"
    monkeypatch.setenv("EXPLORER_CACHE", str(folder))
    if not hasattr(every_result, "made"):
        folder.mkdir()
        every_result.made = every_result(tiny, folder)
    assert {result.analysis for result in every_result.made} == set(request.names())
    return every_result.made


def test_every_view_is_valid_vega_lite_and_exports(results):
    for result in results:
        assert (
            result.verdict
            and result.caption
            and result.provenance["version"] == explorer.__version__
        )
        for view in result.views:
            result.chart(view).to_dict(validate=True)
            drawing = ElementTree.fromstring(
                result.export("svg", view, columns=1, title=HOSTILE[3])
            )
            assert HOSTILE[3] in "".join(drawing.itertext()), (result.analysis, view)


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
    with pytest.raises(ExplorerError, match="csv, json, tex, svg, pdf, png"):
        results[0].save(tmp_path / "figure.jpg")


def test_a_350_language_heatmap_draws_as_one_picture():

    from explorer.analyses.similarity.figures import heatmap

    labels = [f"Language {i}" for i in range(350)]
    rows = [(a, b, 0, 0.5) for i, a in enumerate(labels) for b in labels[:i]]
    found = explorer.Result(
        pd.DataFrame(rows, columns=["label_a", "label_b", "layer", "matched"]),
        values={"labels": labels, "measure": "CKA"},
    )
    spec = heatmap(found, 760, measures=["matched"])
    assert [layer["mark"]["type"] for layer in spec["layer"]] == ["rect", "image"] and len(
        json.dumps(spec)
    ) < 200_000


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
