"""Downloading a model, from a hub on loopback."""

import hashlib
import http.server
import json
import threading
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest

import explorer
from explorer import ExplorerError

COMMITS = {"main": "a" * 40, "step100": "b" * 40}


@pytest.fixture
def hub(tiny, tmp_path, monkeypatch):
    """`lab/model`, whose branch step100 has other weights. Gives the files that were fetched."""
    folders = {COMMITS["main"]: Path(tiny["llama"]), COMMITS["step100"]: Path(tiny["neox"])}
    fetched = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            *_, before, last = self.path.split("?")[0].split("/")
            listing = self.path.startswith("/api/")
            revision = before if not listing else last if before == "revision" else "main"
            if not (folder := folders.get(commit := COMMITS.get(revision, revision))):
                return self.send_error(404)
            if listing:
                files = [{"rfilename": f.name, "size": f.stat().st_size} for f in folder.iterdir()]
                content = json.dumps({"id": "lab/model", "sha": commit, "siblings": files}).encode()
            else:
                content = (folder / last).read_bytes()
            self.send_response(200)
            self.send_header("Content-Length", str(len(content)))
            self.send_header("ETag", hashlib.sha256(content).hexdigest())
            self.send_header("X-Repo-Commit", commit)
            self.end_headers()
            if self.command == "GET":
                fetched.append(last)
                self.wfile.write(content)

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
    client = huggingface_hub.HfApi(endpoint=f"http://127.0.0.1:{server.server_port}", token=False)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
    for name in ("model_info", "hf_hub_download"):
        monkeypatch.setattr(huggingface_hub, name, getattr(client, name))
    yield fetched
    server.shutdown()
    server.server_close()


def test_a_revision_is_a_model_of_its_own(tiny, hub):
    for name, kind in (
        ("lab/model", "llama"),
        ("lab/model@step100", "neox"),
        (f"lab/model@{'b' * 40}", "neox"),
    ):
        np.testing.assert_array_equal(
            explorer.activations(name, ["Hi."]), explorer.activations(tiny[kind], ["Hi."])
        )
    result = explorer.cka([("eng", "lab/model"), ("eng", "lab/model@step100")], "starter", n=8)
    assert list(result.provenance["models"].values()) == list(COMMITS.values())
    assert result.labels == ["English (model)", "English (model@step100)"]
    assert hub.count("model.safetensors") == 2
    for name, cause in (("lab/model@never", "404"), ("lab/model@../../x", "neither a folder")):
        with pytest.raises(ExplorerError, match=cause):
            explorer.activations(name, ["Hi."])


def test_a_model_that_would_not_fit_is_refused_before_its_weights_are_fetched(hub, monkeypatch):
    monkeypatch.setenv("EXPLORER_MODEL_GB", "0.0001")
    with pytest.raises(ExplorerError, match="needs 1 MB of memory"):
        explorer.activations("lab/model", ["Hi."])
    assert "config.json" in hub and "model.safetensors" not in hub
