import functools
import http.server
import os
import shutil
import threading
from pathlib import Path

import huggingface_hub
import pytest

from explorer.errors import Unavailable
from explorer.models import catalogue, files
from tests import tiny_models
from tests.every_result import every_result
from tests.made_up import treebank_text

DATA = Path(os.environ["EXPLORER_DATA"]).resolve() if os.environ.get("EXPLORER_DATA") else None


def pytest_ignore_collect(collection_path, config):
    """A bare GPU node lacks what the other tests import."""
    if config.getoption("markexpr") == "gpu" and collection_path.parent.name == "tests":
        return collection_path.name != "test_gpu.py" or None
    return None


@pytest.fixture(autouse=True)
def own_settings(monkeypatch, tmp_path):
    """Each test starts with an empty cache, on the CPU, with no data folder."""
    for name in [name for name in os.environ if name.startswith("EXPLORER_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("EXPLORER_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("EXPLORER_DEVICE", "cpu")


@pytest.fixture(scope="session")
def data_folder():
    if DATA is None or not DATA.is_dir():
        pytest.skip("needs FLORES and UD: set EXPLORER_DATA")
    return DATA


@pytest.fixture
def data(data_folder, monkeypatch):
    monkeypatch.setenv("EXPLORER_DATA", str(data_folder))
    return data_folder


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    folders = tiny_models.write_all(tmp_path_factory.mktemp("models"))
    return {name: str(folder.resolve()) for name, folder in folders.items()}


@pytest.fixture(scope="session")
def standin_hub(tiny, tmp_path_factory):
    """A hub cache with tiny models under Goldfish's and mBERT's names."""
    hub = tmp_path_factory.mktemp("hub")
    names = {catalogue.MBERT: "bert"}
    for number, language in enumerate(("eng", "fra", "deu", "spa", "rus")):
        names[catalogue.goldfish(language, "1000mb")] = ("goldfish", "other")[number % 2]
        names[catalogue.goldfish(language, "100mb")] = ("other", "goldfish")[number % 2]
        names[catalogue.goldfish(language, "10mb")] = "narrow"
    for name, kind in names.items():
        shutil.copytree(tiny[kind], tiny_models.hub_folder(hub, name))
    return hub


@pytest.fixture
def standins(standin_hub, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(standin_hub))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)


@functools.cache
def real(name):
    """A published model's files. Without a network, the test is skipped."""
    try:
        return files.locate(name)
    except Unavailable as error:
        pytest.skip(str(error))


@pytest.fixture
def server():
    """A file server on loopback. `files` maps a path to its bytes; paths in `cut` stop half way."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            running.requests.append(self.path)
            if running.busy:
                self.send_response(429)
                self.send_header("Retry-After", running.busy.pop())
                return self.end_headers()
            content = running.files.get(self.path)
            if content is None:
                return self.send_error(running.refusal)
            self.send_response(200)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content[: len(content) // 2] if self.path in running.cut else content)

        def log_message(self, *_):
            pass

    running = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    running.files, running.cut, running.requests, running.refusal = {}, set(), [], 404
    running.busy = []  # the Retry-After of each 429 to come
    running.url = f"http://127.0.0.1:{running.server_port}"
    threading.Thread(target=running.serve_forever, args=[0.02], daemon=True).start()
    yield running
    running.shutdown()
    running.server_close()


@pytest.fixture
def treebank(tmp_path):
    path = tmp_path / "made-up.conllu"
    path.write_text(treebank_text())
    return path


def refuse_models(monkeypatch):
    """From here on, running any model fails the test."""
    from explorer.models.network import Network

    monkeypatch.setattr(Network, "run", lambda *_: pytest.fail("a model ran"))


@pytest.fixture
def results(tiny, standins, tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.getbasetemp() / "results"
    monkeypatch.setenv("EXPLORER_CACHE", str(folder))
    if not hasattr(every_result, "made"):
        folder.mkdir()
        every_result.made = every_result(tiny, folder)
    return every_result.made
