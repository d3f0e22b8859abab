"""A small file, or one request, must not take a host down."""

import gzip
import io
import json
import subprocess
import sys

import openpyxl
import pytest

import explorer
from explorer import ExplorerError
from explorer.data import user_files
from explorer.models.network import Network

READ = """
import json, pathlib, re, resource, sys, time
import explorer, openpyxl, pydantic
from explorer.data import corpora
load, status = explorer.load, pathlib.Path("/proc/self/status")
megabytes = lambda name: int(re.search(name + r":\\s+(\\d+)", status.read_text())[1]) / 1e3
resource.setrlimit(resource.RLIMIT_DATA, (2 * 10**9,) * 2)
before = megabytes("VmRSS")
for path in sys.argv[1:]:
    start = time.perf_counter()
    try:
        load(path) if "saved" in path else corpora.load(path, ["eng_Latn", "fra_Latn"])
        said = "read"
    except explorer.ExplorerError as error:
        said = str(error)
    print(json.dumps([said, megabytes("VmHWM") - before, time.perf_counter() - start]))
"""


def wide_workbook(rows, far_cell):
    book, data = openpyxl.Workbook(), io.BytesIO()
    for row in [("en", "fr"), *((f"Row {n}", f"Ligne {n}") for n in range(rows))]:
        book.active.append(row)
    book.active[far_cell] = "notes"
    book.save(data)
    return data.getvalue()


def uploads():
    """Each file, with what is said of it."""
    packed, cell = gzip.compress, b"en,fr\n" + b"word " * 3_800_000 + b",mot\n"
    keys = "".join(json.dumps({"en": "a", "fr": "b", f"k{n}": 1}) + "\n" for n in range(20_000))
    return {
        "cell.csv.gz": (packed(cell), "limit of 100 times its size, or 50 MB in all"),
        "cell.csv": (cell, "limit of 1,000,000 characters in a line"),
        "cell.tsv": (b"en\tfr\n" + b"word " * 30_000 + b"\tmot", "100,000 characters in a cell"),
        "wide.xlsx": (wide_workbook(10_000, "XFD1"), "limit of 1,000 columns"),
        "tall.xlsx": (wide_workbook(5, "B1048576"), "limit of 200,000 rows"),
        "lists.jsonl.gz": (
            packed(b'{"en": [' + b"[]," * 7_000_000 + b"[]]}"),
            "limit of 100 times",
        ),
        "saved.json.gz": (packed(b"[" + b"[]," * 7_000_000 + b"[]]"), "limit of 100 times"),
        "keys.jsonl": (keys.encode(), "limit of 1,000 columns"),
        "commas.csv.gz": (packed(b"en,fr" + b"," * 900_000), "limit of 1,000 columns"),
        "rows.csv.gz": (packed(b"en,fr\n" + b"a,b\n" * 190_000), "read"),
    }


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_each_is_read_or_refused_within_200_mb(tmp_path, monkeypatch):
    monkeypatch.setenv("EXPLORER_HOSTED_MODELS", "gpt2")
    files = uploads()
    kept = [user_files.keep_upload({name: own[0]}) for name, own in files.items()]
    output = subprocess.run([sys.executable, "-c", READ, *kept], capture_output=True, check=True)
    outcomes = list(map(json.loads, output.stdout.splitlines()))
    print(dict(zip(files, outcomes, strict=True)))
    for (name, (_, expected)), (said, _, _) in zip(files.items(), outcomes, strict=True):
        assert expected in said, name
    assert 0 < max(megabytes for _, megabytes, _ in outcomes) < 200


@pytest.mark.parametrize(("hosted", "limit"), [(False, "2,000,000"), (True, "150,000")])
def test_a_patch_near_every_limit_is_refused_before_it_runs(tiny, monkeypatch, hosted, limit):
    model, long = tiny["goldfish"], "a " * 450
    explorer.activations(model, ["loads the model"])
    monkeypatch.setenv("EXPLORER_HOSTED_MODELS", model * hosted)
    monkeypatch.setattr(Network, "run", lambda *_: pytest.fail("a model ran"))
    sources = [f"{long}dog {n}" for n in range(16)]
    most = dict.fromkeys(("controls", "random", "permuted"), 199)
    with pytest.raises(ExplorerError, match=f"the limit is {limit}. Use fewer controls"):
        explorer.patch(model, sources, model, f"cat {long}", ["b", "c"], target_word="cat", **most)


def test_a_table_of_prompts_is_limited_as_a_whole(tiny, tmp_path, monkeypatch):
    model = tiny["goldfish"]
    rows = "".join(f"{n} dog,cat {'a ' * 300},b|c,cat\n" for n in range(50))
    content = f"source_prompt,target_prompt,answers,target_word\n{rows}".encode()
    monkeypatch.setenv("EXPLORER_HOSTED_MODELS", model)
    with pytest.raises(ExplorerError, match="for a table of prompts are too many"):
        explorer.patch_many(model, model, user_files.keep_upload({"p.csv": content}))
