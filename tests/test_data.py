"""Downloads, against a server on loopback, and the corpora."""

import dataclasses
import errno
import hashlib
import io
import json
import tarfile
import time

import pandas as pd
import pytest

import explorer
from explorer import ExplorerError
from explorer.data import corpora, facts, treebanks, user_files
from explorer.runtime import cache, downloads
from tests.made_up import treebank_text

LINES = {
    "eng_Latn": "One.\nTwo\u2028and\x85more\x0c.\n Three. \n",
    "swh_Latn": "Moja.\r\nMbili.\r\nTatu.\r\n",
}


@pytest.fixture
def flores(server, monkeypatch):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w:gz") as archive:
        for code, text in LINES.items():
            member = tarfile.TarInfo(f"./flores200_dataset/dev/{code}.dev")
            member.size = len(text.encode())
            archive.addfile(member, io.BytesIO(text.encode()))
    server.files["/flores"] = content = file.getvalue()
    remote = dataclasses.replace(
        corpora.FLORES, url=f"{server.url}/flores", sha256=hashlib.sha256(content).hexdigest()
    )
    monkeypatch.setattr(corpora, "FLORES", remote)
    return lambda: corpora.load("flores", list(LINES)).columns


def test_flores_is_downloaded_once_and_its_rows_stay_aligned(server, flores):
    assert (
        flores()
        == flores()
        == {
            "eng_Latn": ["One.", "Two\u2028and\x85more\x0c.", "Three."],
            "swh_Latn": ["Moja.", "Mbili.", "Tatu."],
        }
    )
    assert len(server.requests) == 1


@pytest.mark.parametrize("fault", ["cut", "checksum", "404", "space"])
def test_a_failed_download_keeps_nothing_and_the_next_one_works(server, flores, monkeypatch, fault):
    def full_disk(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as faulty, pytest.raises(ExplorerError, match=fault):
        if fault == "cut":
            faulty.setattr(server, "cut", {"/flores"})
        elif fault == "space":
            faulty.setattr(downloads, "_transfer", full_disk)
        else:
            faulty.setattr(server, "files", {"/flores": b"other"} if fault == "checksum" else {})
        flores()
    assert not [path for path in downloads.folder().rglob("*") if path.is_file()]
    assert len(flores()["eng_Latn"]) == 3


def test_a_damaged_download_is_fetched_again(server, flores):
    flores()
    cache.clear()
    (downloads.folder() / corpora.FLORES.path).write_bytes(b"damaged")
    assert len(flores()["eng_Latn"]) == 3 and len(server.requests) == 2


def test_a_page_asks_before_a_download(server, flores):
    with (
        downloads.only_approved([]),
        pytest.raises(downloads.NeedsConsent, match="about 26 MB: FLORES-200"),
    ):
        flores()
    assert not server.requests
    with downloads.only_approved(["FLORES-200"]):
        assert flores()


def test_a_pinned_treebank_is_downloaded_at_its_commit_and_verified(server, monkeypatch):
    monkeypatch.setattr(treebanks, "SERVER", server.url)
    rows = [row for row in facts.rows("treebanks") if row["repository"] == "UD_Spanish-GSD"]
    for row in rows:
        server.files[f"/UD_Spanish-GSD/85cc9ba98d7e91b536e5c3da2956e8c2f818ad1f/{row['file']}"] = (
            treebank_text(0, 2).encode()
        )
    with pytest.raises(ExplorerError, match="wrong checksum"):
        treebanks.find("Spanish")
    for row in rows:
        monkeypatch.setitem(row, "sha256", hashlib.sha256(treebank_text(0, 2).encode()).hexdigest())
    found = treebanks.find("Spanish")
    assert (found.release, len(treebanks.sample(found).sentences)) == ("r2.16", 4)


@pytest.mark.parametrize(
    ("name", "prefix", "parts"),
    [
        ("UD_Korean-GSD", "ko_gsd", ["test"]),
        ("UD_Gothic-PROIEL", "got_proiel", ["dev", "test", "train"]),
        ("UD_Old_French-PROFITEROLE", "fro_profiterole", ["test"]),
        ("UD_Classical_Chinese-Kyoto", "lzh_kyoto", ["test"]),
        ("UD_Russian-SynTagRus", "ru_syntagrus", ["dev", "test", "train-a", "train-b", "train-c"]),
        ("UD_German-HDT", "de_hdt", ["test", "train-a-1", "train-a-2"]),
    ],
)
def test_any_treebank_is_downloaded_whole_by_its_name(server, monkeypatch, name, prefix, parts):
    monkeypatch.setattr(treebanks, "SERVER", server.url)
    monkeypatch.setattr(treebanks, "LISTINGS", f"{server.url}/api")
    files = {f"{prefix}-ud-{part}.conllu": treebank_text(0, 3).encode() for part in parts}
    listed = [{"name": file, "size": 10**6} for file in (*files, "README.md", "../x.conllu")]
    server.files[f"/api/{name}/contents?ref=r2.16"] = json.dumps(listed).encode()
    server.files |= {f"/{name}/r2.16/{file}": content for file, content in files.items()}
    with (
        downloads.only_approved([]),
        pytest.raises(downloads.NeedsConsent, match=f"{len(parts)} MB"),
    ):
        treebanks.find(name)
    assert len(treebanks.sample(treebanks.find(name)).sentences) == 3 * len(parts)
    server.files.clear()
    with downloads.only_approved([]):
        assert len(treebanks.find(name).files) == len(parts)
    with pytest.raises(ExplorerError, match="404"):
        treebanks.find("UD_Korean-Nothing")


def test_a_busy_server_is_given_the_time_that_it_asks_for(server, flores):
    server.busy = ["3600"]
    with pytest.raises(ExplorerError, match=r"too many requests.*Try again in 3600 s"):
        flores()
    server.busy, start = ["1"], time.monotonic()
    assert flores() and time.monotonic() - start >= 1 and len(server.requests) == 3


def test_the_pins_are_those_of_the_data_folder(data):
    for collection in ("ud", "pud"):
        index = pd.read_csv(data / collection / "INDEX.tsv", sep="\t", keep_default_na=False)
        pins = {
            (r["repository"], r["release"], r["commit"])
            for r in facts.rows("treebanks")
            if r["collection"] == collection
        }
        assert pins == set(zip(index["repo"], index["tag"], index["commit"], strict=True))


def test_corpora_are_read_from_the_data_folder(data):
    assert [
        len(corpora.load(name, ["eng_Latn", "zho_Hans"])) for name in ("flores", "flores-devtest")
    ] == [997, 1012]
    # Icelandic's sentences are in another order than English's.
    columns = corpora.load("pud", ["eng_Latn", "isl_Latn"]).columns
    pairs = [pair for pair in zip(*columns.values(), strict=True) if "Obama" in pair[0]]
    assert len(pairs) >= 2 and all("Obama" in icelandic for _, icelandic in pairs)


def test_a_hub_data_set_is_read_by_its_language_columns(tmp_path, monkeypatch):
    import datasets

    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "datasets")
    (tmp_path / "set").mkdir()
    rows = [
        {"id": "1", "translation": {"en": "NA", "fr": "Deux."}},
        {"id": "2", "translation": {"en": "007", "fr": None}},
    ]
    pd.DataFrame(rows).to_parquet(tmp_path / "set" / "train.parquet")
    assert corpora.load(f"hub:{tmp_path / 'set'}:train", ["eng_Latn", "fra_Latn"]).columns == {
        "eng_Latn": ["NA", "007"],
        "fra_Latn": ["Deux.", ""],
    }
    with pytest.raises(ExplorerError, match="has no split test"):
        corpora.load(f"hub:{tmp_path / 'set'}:test", ["eng_Latn"])


def test_a_hub_data_sets_config_can_be_named_without_a_split(tmp_path, monkeypatch):
    import datasets

    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "datasets")
    (folder := tmp_path / "set").mkdir()
    listed = "".join(
        f"- config_name: {name}\n  data_files: {name}.csv\n" for name in ("news", "talks")
    )
    (folder / "README.md").write_text(f"---\nconfigs:\n{listed}---\n")
    for name in "news", "talks":
        (folder / f"{name}.csv").write_text(f"en,fr\n{name},x\n")
    for address in "talks", "talks:train":
        assert corpora.load(f"hub:{folder}:{address}", ["eng_Latn"]).sentences == ["talks"]


def test_a_corpus_that_lacks_a_language_is_never_replaced():
    with pytest.raises(ExplorerError, match="has no Finnish"):
        corpora.load("starter", ["eng_Latn", "fin_Latn"])
    with pytest.raises(ExplorerError, match="FLORES-200 has no Abkhazian"):
        corpora.load("flores", ["abk_Cyrl"])


def test_a_changed_corpus_never_gets_the_old_result(tiny, tmp_path):
    starter, path = pd.DataFrame(facts.rows("sentences", "starter")), tmp_path / "corpus.csv"
    results = []
    for start in (0, 10):
        starter[start : start + 10].to_csv(path)
        results.append(
            explorer.cka([("eng", tiny["goldfish"]), ("fra", tiny["other"])], path).table["matched"]
        )
    assert not results[0].equals(results[1])


def test_a_hosted_app_offers_its_own_models_and_uploads_only(tiny, tmp_path, monkeypatch):
    monkeypatch.setenv("EXPLORER_HOSTED_MODELS", f"{tiny['goldfish']},gpt2")
    content = pd.DataFrame(facts.rows("sentences", "starter")[:10]).to_csv().encode()
    (tmp_path / "secret.csv").write_bytes(content)
    sides, upload = (
        [("eng", tiny["goldfish"]), ("fra", tiny["goldfish"])],
        user_files.keep_upload({"../mine.csv": content}),
    )
    assert explorer.cka(sides, upload).n == 10
    refused = [
        (
            "only the models that its host",
            lambda: explorer.cka([sides[0], ("fra", tiny["other"])], "starter"),
        ),
        (
            "only the models that its host",
            lambda: explorer.cka([sides[0], ("fra", "mbert")], "starter"),
        ),
        ("cannot be named", lambda: explorer.cka(sides, tmp_path / "secret.csv")),
        (
            "cannot be named",
            lambda: explorer.cka(sides, upload.split("/")[0] + "/../../../secret.csv"),
        ),
        ("not on this server", lambda: explorer.cka(sides, upload.split("/")[0] + "/..")),
        ("not on this server", lambda: explorer.cka(sides, f"upload:{'0' * 32}/mine.csv")),
        ("cannot be named", lambda: explorer.probe(str(tmp_path), "Number", tiny["goldfish"])),
        ("does not fetch data sets", lambda: explorer.cka(sides, "hub:a/b")),
        ("the limit is 12", lambda: explorer.cka(sides * 7, "starter")),
    ]
    for cause, attempt in refused:
        with pytest.raises(ExplorerError, match=cause):
            attempt()
