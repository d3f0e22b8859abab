"""The catalogue, the loader and the store."""

import gc
import json
import os
import shutil
import subprocess
import sys
import weakref
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
import torch
import transformers

import explorer
from explorer import ExplorerError
from explorer.data import corpora, languages
from explorer.models import catalogue, files, kernels, loading, store
from explorer.models.network import Network
from explorer.runtime import cache
from tests.reference import plain


def curve(model):
    return explorer.patch(model, "wie ein", model, "comme un", ["livre", "film"], controls=0).table[
        "logprob"
    ]


def test_the_catalogue_has_every_goldfish_model():
    assert sum(entry.size is not None for entry in catalogue.entries().values()) == 1154
    assert catalogue.goldfish("Swahili", "100mb") == "goldfish-models/swa_latn_100mb"
    assert catalogue.goldfish("ARA") == "goldfish-models/arb_arab_1000mb"
    assert catalogue.label("goldfish-models/fra_latn_10mb") == "Goldfish French 10 MB"
    assert len({entry.label for entry in catalogue.entries().values()}) == len(catalogue.entries())
    with pytest.raises(ExplorerError, match="It has: all data, 10 MB, 5 MB"):
        catalogue.goldfish("abk", "1000mb")


def test_one_table_reconciles_the_language_codes():
    assert len({language.flores for language in languages.known().values()} - {""}) == 204
    for spelling in ("fra_Latn", "FRA_LATN", "fra-latn", "fr", "fre", " french "):
        assert languages.find(spelling).code == "fra_Latn"
    assert [languages.find(c).flores for c in ("swa", "fas", "ara", "cmn_Hans", "nan")] == [
        "swh_Latn",
        "pes_Arab",
        "arb_Arab",
        "zho_Hans",
        "",
    ]


def test_the_goldfish_format_crashes_the_auto_tokenizer_and_loads_here(tiny):
    with pytest.raises(TypeError):
        transformers.AutoTokenizer.from_pretrained(tiny["goldfish"])
    stock = plain(tiny["goldfish"]).tokenizer("Schön ist es.").input_ids
    assert store.get(tiny["goldfish"]).tokenizer.encode("Schön ist es.").ids == stock[:-1]


def test_goldfish_loads_by_hub_name_and_knows_its_language(standins):
    result = explorer.patch(
        "goldfish-models/deu_latn_1000mb",
        "wie ein",
        "fra_latn_1000mb",
        "comme un",
        ["livre", "film"],
    )
    assert result.provenance["data"]["controls"] == [
        corpora.load("starter", ["deu_Latn"]).describe()
    ]
    assert list(result.provenance["models"]) == [
        catalogue.goldfish("deu"),
        catalogue.goldfish("fra"),
    ]


def test_replicas_of_the_real_goldfish_files_load_by_hub_name(data_folder, tmp_path, monkeypatch):
    tool = data_folder.parent / "tools" / "goldfish_standins.py"
    if not tool.exists():
        pytest.skip("needs the Goldfish replicas beside EXPLORER_DATA")
    subprocess.run(
        [sys.executable, tool, tmp_path / "hub", "--languages", "zho_hans", "--narrow"], check=True
    )
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    name = catalogue.goldfish("Chinese")
    result, slow = (
        explorer.patch(name, "我喜欢", name, "我喜欢图书", ["馆", "人"]),
        plain(files.locate(name).folder),
    )
    ids = [*slow.encode("我喜欢图书"), slow.tokenizer.convert_tokens_to_ids("人")]
    assert result.table["logprob"][1] == pytest.approx(
        slow.continuation(ids, len(ids) - 1), abs=1e-3
    )


@pytest.mark.parametrize(
    ("status", "cause"), [(403, "refused access"), (404, "knows no public model")]
)
def test_an_unknown_or_refused_model_names_the_cause(server, monkeypatch, status, cause):
    server.refusal = status
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(
        huggingface_hub,
        "model_info",
        huggingface_hub.HfApi(endpoint=server.url, token=False).model_info,
    )
    with pytest.raises(ExplorerError, match=cause):
        curve("nobody/nothing")


@pytest.fixture
def copy(tiny, tmp_path):
    return Path(shutil.copytree(tiny["goldfish"], tmp_path / "copy"))


def test_a_changed_folder_never_gets_the_old_result(tiny, copy):
    before, times = curve(copy), (copy / "pytorch_model.bin").stat()
    shutil.copy(Path(tiny["other"]) / "pytorch_model.bin", copy)
    os.utime(copy / "pytorch_model.bin", ns=(times.st_atime_ns, times.st_mtime_ns))
    assert not curve(copy).equals(before)
    np.testing.assert_allclose(curve(copy), curve(tiny["other"]))


def test_a_damaged_or_incomplete_model_is_refused(copy):
    weights = torch.load(copy / "pytorch_model.bin")
    del weights["transformer.h.1.mlp.c_fc.weight"]
    torch.save(weights, copy / "pytorch_model.bin")
    with pytest.raises(ExplorerError, match="incomplete"):
        curve(copy)
    (copy / "pytorch_model.bin").write_bytes(b"half a download")
    with pytest.raises(ExplorerError, match="could not be loaded"):
        curve(copy)
    (copy / "pytorch_model.bin").unlink()
    with pytest.raises(ExplorerError, match="has no weights"):
        curve(copy)


def test_a_models_own_code_is_never_run(copy):
    config = json.loads((copy / "config.json").read_text())
    (copy / "config.json").write_text(
        json.dumps(config | {"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}})
    )
    (copy / "own.py").write_text(f"open({str(copy / 'ran')!r}, 'w')")
    with pytest.raises(ExplorerError, match="its own code"):
        curve(copy)
    assert not (copy / "ran").exists()


def test_an_encoder_without_a_head_is_a_source_only(tiny, tmp_path):
    folder = shutil.copytree(tiny["bert"], tmp_path / "headless")
    transformers.AutoModel.from_pretrained(folder).save_pretrained(folder)
    assert (
        len(explorer.patch(folder, "ein", tiny["goldfish"], "un", ["a", "b"], controls=0).table)
        == 16
    )
    with pytest.raises(ExplorerError, match="no language-model head"):
        explorer.patch(folder, "ein", folder, "un ___", ["a", "b"])


def test_the_store_keeps_to_its_budget_and_evicts_the_least_recently_used(tiny, copy, monkeypatch):
    size = loading.sizes_in_memory(files.locate(copy))[torch.float32]
    monkeypatch.setenv("EXPLORER_MODEL_GB", str(2.5 * size / 1e9))
    store.clear()
    first = store.get(tiny["goldfish"])
    for name in (tiny["other"], tiny["goldfish"], str(copy)):
        store.get(name)
    assert store.in_use() == ["goldfish", "copy"] and store.get(tiny["goldfish"]) is first
    monkeypatch.setenv("EXPLORER_MODEL_GB", str(0.5 * size / 1e9))
    with pytest.raises(ExplorerError, match=r"needs .* of memory"):
        store.get(tiny["other"])


def test_two_models_that_fit_only_one_at_a_time_are_loaded_once_for_a_sweep(tiny, monkeypatch):
    size, load, loaded = store.room_for(files.locate(tiny["other"]))[1], loading.load, []
    monkeypatch.setenv("EXPLORER_MODEL_GB", str(1.5 * size / 1e9))
    monkeypatch.setattr(loading, "load", lambda *given: loaded.append(1) or load(*given))
    store.clear()
    explorer.sweep(tiny["other"], "fra", tiny["goldfish"], "deu", "starter", n=60)
    assert len(loaded) == 2


def test_an_evicted_models_tokenizer_is_freed(tiny):
    name = tiny["shallow"]
    for control in ("cue", "unrelated"):
        explorer.patch(name, "a b", name, "c b", ["d", "e"], control=control, source_language="eng")
    tokenizer = weakref.ref(store.get(name).tokenizer)
    store.clear()
    assert tokenizer() is None


def test_a_comparison_of_many_models_keeps_one_of_them(tiny):
    store.clear()
    store.get(tiny["goldfish"])
    explorer.cka(
        [("eng", tiny[name]) for name in ("other", "goldfish", "bert", "llama")], "starter", n=8
    )
    assert store.in_use() == ["goldfish", "llama"]


@pytest.mark.parametrize("kind", ["goldfish", "bert", "roberta", "llama", "neox", "bloom"])
def test_an_evicted_models_weights_are_freed_without_a_collection(tiny, kind):
    store.clear()
    gc.disable()
    try:
        model = store.get(tiny[kind], in_passing=True)
        parts = [weakref.ref(part) for part in model.network.module.modules()]
        del model
        store.get(tiny["other"], in_passing=True)
        assert not any(part() is not None for part in parts)
    finally:
        gc.enable()


def test_a_full_device_gets_smaller_batches_then_eviction_then_a_message(tiny, monkeypatch):
    def sweep(seed):
        return explorer.sweep(
            tiny["other"], "fra", tiny["goldfish"], "deu", "starter", n=12, seed=seed
        ).table["mean"]

    expected, run, cleared = sweep(0), Network.run, []
    cache.clear()
    monkeypatch.setattr(store, "clear", lambda: cleared.append(True))

    def with_room_for(rows):
        def limited(network, batch, *rest):
            if len(batch.ids) > rows * (1 + 20 * bool(cleared)):
                raise torch.OutOfMemoryError
            return run(network, batch, *rest)

        monkeypatch.setattr(Network, "run", limited)

    with_room_for(40)
    np.testing.assert_allclose(sweep(0), expected, atol=1e-4)
    assert cleared
    with_room_for(0)
    with pytest.raises(ExplorerError, match="out of memory"):
        sweep(1)


def test_a_failed_run_leaves_nothing_behind(tiny):
    from explorer.models.rows import Rows

    expected, network = curve(tiny["goldfish"]), store.get(tiny["goldfish"]).network
    cache.clear()
    with pytest.raises(ZeroDivisionError):
        network.run(
            Rows.of([[5, 6]], True, network.device),
            lambda site, layer, states: states * (1 / (2 - layer)),
        )
    assert curve(tiny["goldfish"]).equals(expected)


@pytest.mark.parametrize("avx512", [False, True])
@pytest.mark.parametrize("rows", [3, 600])
@pytest.mark.parametrize("gelu", [None, "none", "tanh"])
def test_each_processors_linear_layer_equals_float64(monkeypatch, avx512, rows, gelu):
    monkeypatch.setattr(kernels, "AVX512", avx512)
    random = torch.Generator().manual_seed(0)
    x, weight, bias = (torch.randn(s, generator=random) for s in [(1, rows, 24), (70, 24), (70,)])
    layer = kernels.FastLinear(weight, bias, torch.float32)
    layer.gelu = gelu
    expected = x.double() @ weight.double().T
    np.testing.assert_allclose(kernels.product(x[0], weight), expected[0], atol=1e-4)
    expected += bias
    expected = torch.nn.functional.gelu(expected, approximate=gelu) if gelu else expected
    np.testing.assert_allclose(layer(x), expected, atol=1e-4)


def test_a_processor_without_bfloat16_multiplies_the_rounded_numbers_in_float32(monkeypatch):
    monkeypatch.setattr(kernels, "_ONEDNN", False)
    x, weight = torch.randn(2, 9, 24, generator=torch.Generator().manual_seed(0))
    layer = kernels.FastLinear(weight, None, torch.bfloat16)
    assert layer.weight.dtype == torch.float32
    expected = x.bfloat16().double() @ weight.bfloat16().double().T
    np.testing.assert_allclose(layer(x), expected, atol=1e-5)
