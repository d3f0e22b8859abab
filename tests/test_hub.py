"""Downloading a model, from a hub on loopback."""

import hashlib
import http.server
import json
import shutil
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import huggingface_hub
import numpy as np
import pytest
import safetensors.torch

import explorer
from explorer import ExplorerError
from explorer.data import corpora
from explorer.models import files, store
from explorer.models.tokenizer import Tokenizer
from explorer.runtime import jobs, progress

COMMITS = {"main": "a" * 40, "step100": "b" * 40}
CHUNK = 4096


def xet_chunks(content):
    """Xet stores a file as chunks, each with its two lengths. These are not compressed."""
    pieces = [content[start : start + CHUNK] for start in range(0, len(content), CHUNK)]
    return [2 * (b"\0" + len(piece).to_bytes(3, "little")) + piece for piece in pieces]


@pytest.fixture
def hub(tiny, tmp_path, monkeypatch):
    """`lab/model`, whose branch step100 has other weights. Its state can be set and read."""
    folders = {COMMITS["main"]: Path(tiny["llama"]), COMMITS["step100"]: Path(tiny["neox"])}
    state = SimpleNamespace(fetched=[], xet=False, gated=False, busy=0, pause=0, hung_up=False)
    weights = (folders[COMMITS["main"]] / "model.safetensors").read_bytes()
    chunks, xet_hash = xet_chunks(weights), hashlib.sha256(weights).hexdigest()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            *_, before, last = self.path.split("?")[0].split("/")
            listing = self.path.startswith("/api/")
            if state.busy:
                state.busy -= 1
                return self.answer(429, {"Retry-After": 1})
            if before in ("xet", "reconstructions"):
                return self.as_xet(last)
            if state.gated and not listing:
                return self.answer(401, {"X-Error-Code": "GatedRepo"})
            revision = before if not listing else last if before == "revision" else "main"
            if not (folder := folders.get(commit := COMMITS.get(revision, revision))):
                return self.send_error(404)
            if listing:
                own = [{"rfilename": f.name, "size": f.stat().st_size} for f in folder.iterdir()]
                content = json.dumps({"id": "lab/model", "sha": commit, "siblings": own}).encode()
            else:
                content = (folder / last).read_bytes()
            headers = {"ETag": hashlib.sha256(content).hexdigest(), "X-Repo-Commit": commit}
            if state.xet and content == weights:
                headers |= {"X-Xet-Hash": xet_hash, "X-Xet-Refresh-Route": f"{url}/xet/token"}
            state.fetched += [last] * (self.command == "GET")
            self.answer(200, headers, content)

        do_HEAD = do_GET

        def as_xet(self, what):
            stored = b"".join(chunks)
            if what == "token":
                token = {
                    "X-Xet-Access-Token": "t",
                    "X-Xet-Token-Expiration": int(time.time()) + 999,
                }
                return self.answer(200, {"X-Xet-Cas-Url": url, **token})
            if what == "chunks":
                state.fetched.append("chunks")
                return self.answer(206, {}, stored)
            if not self.path.startswith("/v1/"):
                return self.answer(404, {})
            if int(self.headers.get("Range", "=0-").split("=")[1].split("-")[0]) >= len(weights):
                return self.answer(416, {})
            every = {"start": 0, "end": len(chunks)}
            place = {"url": f"{url}/xet/chunks", "url_range": {"start": 0, "end": len(stored) - 1}}
            recipe = {
                "offset_into_first_range": 0,
                "terms": [{"hash": xet_hash, "unpacked_length": len(weights), "range": every}],
                "fetch_info": {xet_hash: [{"range": every, **place}]},
            }
            self.answer(200, {"Content-Type": "application/json"}, json.dumps(recipe).encode())

        def answer(self, status, headers, content=b""):
            self.send_response(status)
            for name, value in (headers | {"Content-Length": len(content)}).items():
                self.send_header(name, str(value))
            self.end_headers()
            try:
                for start in range(0, len(content) * (self.command == "GET"), CHUNK):
                    time.sleep(state.pause * (len(content) >= len(weights)))
                    self.wfile.write(content[start : start + CHUNK])
            except ConnectionError:
                state.hung_up = True

        def log_message(self, *_):
            pass

    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    url = f"http://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
    client = huggingface_hub.HfApi(endpoint=url, token=False)
    settings = {"HF_HUB_CACHE": str(tmp_path / "hub"), "HF_HUB_OFFLINE": False}
    for name, value in (
        settings | {"HF_HUB_DISABLE_XET": False, "DOWNLOAD_CHUNK_SIZE": CHUNK}
    ).items():
        monkeypatch.setattr(huggingface_hub.constants, name, value)
    monkeypatch.setenv("HF_XET_CACHE", str(tmp_path / "xet"))
    for name in ("model_info", "hf_hub_download"):
        monkeypatch.setattr(huggingface_hub, name, getattr(client, name))
    yield state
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
    assert hub.fetched.count("model.safetensors") == 2
    for name, cause in (("lab/model@never", "404"), ("lab/model@../../x", "neither a folder")):
        with pytest.raises(ExplorerError, match=cause):
            explorer.activations(name, ["Hi."])


def test_a_model_that_would_not_fit_is_refused_before_its_weights_are_fetched(hub, monkeypatch):
    monkeypatch.setenv("EXPLORER_MODEL_GB", "0.0001")
    with pytest.raises(ExplorerError, match="needs 1 MB of memory"):
        explorer.activations("lab/model", ["Hi."])
    assert "config.json" in hub.fetched and "model.safetensors" not in hub.fetched


@pytest.mark.parametrize("xet", [False, True], ids=["http", "xet"])
def test_progress_comes_on_the_callers_thread_and_counts_each_byte_once(tiny, hub, xet):
    hub.xet, hub.pause, reports = xet, 0.004, []

    class Page:
        queued = previewed = None

        def advanced(self, label, done, total, depth):
            reports.append((threading.current_thread(), done, total))

    with progress.listening(Page()):
        found = files.locate("lab/model")
    assert ("chunks" in hub.fetched, "model.safetensors" in hub.fetched) == (xet, not xet)
    assert found.weights[0].read_bytes() == Path(tiny["llama"], "model.safetensors").read_bytes()
    threads, done, totals = zip(*reports, strict=True)
    assert set(threads) == {threading.current_thread()} and list(done) == sorted(done)
    assert done[-1] == totals[0] and any(0.5 * totals[0] < n < totals[0] for n in done)


@pytest.mark.parametrize("xet", [False, True], ids=["http", "xet"])
def test_cancel_stops_the_transfer_and_the_next_one_works(hub, xet):
    hub.xet, hub.pause = xet, 0.1
    job = jobs.start(f"download {xet}", lambda: files.locate("lab/model"))
    while not {"chunks", "model.safetensors"} & set(hub.fetched):
        assert not job.wait(0.05), job.error
    job.leave()
    while not (job.done and hub.hung_up):
        assert job.result is None
        time.sleep(0.05)
    assert job.cancelled and files.at_hand("lab/model") is None
    hub.pause = 0
    assert files.locate("lab/model").weights


def test_a_gated_model_says_how_to_get_in(hub):
    hub.gated = True
    with pytest.raises(
        ExplorerError, match=r"licence at https://huggingface.co/lab/model.*hf auth login"
    ):
        files.locate("lab/model")


def test_a_busy_hub_is_waited_for(hub):
    hub.busy, start = 2, time.monotonic()
    assert files.locate("lab/model").weights and time.monotonic() - start >= 2


def test_a_cut_index_and_nan_weights_are_named(tiny, tmp_path):
    folder = shutil.copytree(tiny["llama"], tmp_path / "model")
    weights = safetensors.torch.load_file(folder / "model.safetensors")
    weights["model.layers.1.mlp.up_proj.weight"][2, 3] = float("nan")
    safetensors.torch.save_file(weights, folder / "new")
    (folder / "new").replace(folder / "model.safetensors")
    with pytest.raises(
        ExplorerError, match=r"damaged: model.layers.1.mlp.up_proj.weight holds NaN"
    ):
        explorer.score(folder, "A dog", ["can"])
    (folder / "model.safetensors").unlink()
    (folder / "model.safetensors.index.json").write_text('{"weight_map": {"a": "mod')
    with pytest.raises(ExplorerError, match=r"index\.json is damaged"):
        explorer.score(folder, "A dog", ["can"])


def without_tokenizer_json(folder, copy):
    return shutil.copytree(folder, copy, ignore=shutil.ignore_patterns("tokenizer.json"))


def test_goldfish_loads_from_its_sentencepiece_model_alone(tiny, tmp_path):
    folder, call = (
        without_tokenizer_json(tiny["goldfish"], tmp_path / "m"),
        ("Der Hund", ["Été", "书"]),
    )
    assert explorer.score(folder, *call).table.equals(explorer.score(tiny["goldfish"], *call).table)
    assert (
        explorer.to_lens(folder).to_tokens("Der Hund")[0, 0]
        == store.get(str(folder)).tokenizer.opening.ids[0]
    )


def test_that_tokenizer_equals_the_one_that_goldfishs_own_tools_saved(data, tmp_path):
    if not (replicas := sorted(data.parent.glob("goldfish-format/*_*"))):
        pytest.skip("needs tokenizers in Goldfish's format beside the data folder")
    for folder in replicas:
        saved, rebuilt = (
            Tokenizer(f, True)
            for f in (folder, without_tokenizer_json(folder, tmp_path / folder.name))
        )
        code = folder.name[:4] + folder.name[4:].title()
        for text in [*corpora.load("flores", [code]).sentences, "1, 29, ``a''  [SEP] ｶﾞ"]:
            assert rebuilt.encode(text, stock_specials=True) == saved.encode(
                text, stock_specials=True
            )
