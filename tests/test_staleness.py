"""A cached number is never given for other code or other libraries."""

import re
import shutil
import subprocess
import sys
from importlib import metadata

import pytest

from explorer import ExplorerError
from explorer.runtime import cache, fingerprint, settings, steps

# These fetch, store, draw or schedule, and change no number.
NO_ARITHMETIC = {
    "PIL", "altair", "annotated_types", "cachetools", "click", "diskcache", "distributed",
    "explorer", "fontTools", "huggingface_hub", "platformdirs", "psutil", "pydantic", "requests",
    "streamlit", "tqdm", "typst", "uharfbuzz", "urllib3", "vl_convert", "xxhash",
}  # fmt: skip


@pytest.fixture
def key_in(tmp_path):
    """A copy of the package, and the key that a new process computes from it."""
    shutil.copytree(settings.PACKAGE, tmp_path / "explorer")
    code = "from explorer.runtime import cache; print(cache.key('x'), end='')"
    return lambda: subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)


def test_a_key_follows_the_methods_and_the_shipped_tables_but_not_the_pages(key_in, tmp_path):
    keys = [key_in()]
    for name in ("ui/page.py", "engine/gram_cka.py", "data/starter/pairs.tsv"):
        with (tmp_path / "explorer" / name).open("a") as file:
            file.write("# changed\n")
        keys.append(key_in())
    assert keys[0] == keys[1] == cache.key("x") and len(set(keys)) == 3


def test_a_key_follows_the_libraries(key_in, tmp_path):
    (tmp_path / "torch-99.dist-info").mkdir()
    (tmp_path / "torch-99.dist-info" / "METADATA").write_text("Name: torch\nVersion: 99\n")
    assert key_in() != cache.key("x")


def test_every_library_that_computes_is_in_the_key():
    source = "".join(file.read_text("utf-8") for file in settings.PACKAGE.rglob("*.py"))
    imported = set(re.findall(r"(?m)^ *(?:import |from (?=\S+ import ))(\w+)", source))
    owners = metadata.packages_distributions()
    computing = imported - sys.stdlib_module_names - NO_ARITHMETIC
    assert {owners[name][0].replace("_", "-") for name in computing} == set(fingerprint.LIBRARIES)


def test_a_worker_with_other_code_is_refused():
    with pytest.raises(ExplorerError, match="other code"):
        steps._on_worker(steps.Step("key", dict), "float32", "older")
