"""Other people's machines, pretended: Windows, no wheel of torch, a GPU that cannot be used."""

import io
import os
import platform
import runpy
import shutil
import subprocess
import sys

import pytest
import torch

import explorer
import start
from explorer import ExplorerError, cli, upkeep
from explorer.models import device
from explorer.runtime import settings


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    folder = tmp_path / "My Projects" / "explorer"
    (folder / ".venv").mkdir(parents=True)
    for name in "requirements.txt", "pyproject.toml":
        shutil.copy(start.HERE / name, folder)
    monkeypatch.setattr(start, "HERE", folder)
    return folder


@pytest.mark.parametrize(("task", "last"), [("run", "crosslingual-explorer"), ("test", "python")])
def test_both_commands_work_on_windows_in_a_folder_with_a_space(checkout, monkeypatch, task, last):
    calls = []

    def record(command, **_):
        calls.append(command)
        return subprocess.CompletedProcess(command, 0)

    monkeypatch.setattr(platform, "system", lambda: "Windows")
    monkeypatch.setattr(subprocess, "run", record)
    monkeypatch.setattr(subprocess, "call", lambda command, **_: record(command).returncode)
    assert start.main(task) == 0 and len(calls) == 5 and calls[1][-1].startswith("torch==")
    assert {call[0] for call in calls[1:]} == {
        str(checkout / ".venv/Scripts" / n) for n in ("python", last)
    }
    assert start.main(task) == 0 and len(calls) == 6  # nothing is installed again


def test_an_old_python_is_told_before_anything_is_installed(checkout, monkeypatch):
    monkeypatch.setattr(sys, "version_info", (3, 9, 6))
    with pytest.raises(SystemExit, match=r"needs Python 3\.11"):
        start.main()
    assert not list((checkout / ".venv").iterdir())


def test_a_platform_without_a_wheel_is_told_at_once(tmp_path):
    (tmp_path / "torch-0.0.9-cp311-cp311-plan9_mips.whl").touch()
    pip = [sys.executable, "-m", "pip", "--isolated", "install", "--no-index", "--ignore-installed"]
    with pytest.raises(SystemExit, match=r"no wheel of torch==0.0.9 for Python 3\.\d+.* on Linux"):
        start.require_torch([*pip, "--dry-run", "--find-links", str(tmp_path)], "torch==0.0.9")


def test_the_app_starts_in_this_process_with_its_path_whole(monkeypatch, tmp_path):
    started = []
    monkeypatch.setattr(sys, "argv", ["crosslingual-explorer"])
    monkeypatch.setattr(settings, "app_folder", lambda: tmp_path / "My Projects")
    monkeypatch.setattr(os, "execv", lambda *_: pytest.fail("Windows splits exec's arguments"))
    monkeypatch.setattr(
        runpy, "run_module", lambda name, **_: started.append([name, *sys.argv[1:]])
    )
    cli.commands([], standalone_mode=False)
    assert started == [["streamlit", "run", str(tmp_path / "My Projects/streamlit_app.py")]]


@pytest.fixture
def gpu(monkeypatch):
    """Gives this machine an NVIDIA card with one of three faults."""

    def old_driver():
        raise RuntimeError("The NVIDIA driver on your system is too old (found version 11040).")

    def no_kernel(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

    def with_fault(fault):
        monkeypatch.delenv("EXPLORER_DEVICE")
        monkeypatch.setattr(shutil, "which", lambda name: f"/bin/{name}")
        monkeypatch.setattr(torch.version, "cuda", None if fault == "build" else "13.0")
        monkeypatch.setattr(torch.cuda, "is_available", lambda: fault == "card")
        monkeypatch.setattr(torch.cuda, "init", old_driver)
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda: "Tesla V100")
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: (7, 0))
        own = torch.ones
        monkeypatch.setattr(
            torch,
            "ones",
            lambda *a, **k: (no_kernel if k.get("device") == "cuda" else own)(*a, **k),
        )
        forget()

    def forget():
        device.gpu_problem.cache_clear()
        device._named.cache_clear()

    yield with_fault
    forget()


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ("driver", "Update the driver"),
        ("build", "built without CUDA"),
        ("card", "Tesla V100 (compute capability 7.0)"),
    ],
)
def test_a_gpu_that_cannot_be_used_gets_one_line(gpu, tiny, monkeypatch, caplog, fault, said):
    gpu(fault)
    assert device.current().type == "cpu" and said in caplog.text
    assert said in upkeep.gpu_problem() and "pytorch.org" in upkeep.gpu_problem()
    monkeypatch.setattr(sys, "stdout", io.StringIO())
    cli.commands(["doctor"], standalone_mode=False)
    assert f"\nGPU: {upkeep.gpu_problem()}\n" in sys.stdout.getvalue()
    monkeypatch.setenv("EXPLORER_DEVICE", "cuda")
    with pytest.raises(ExplorerError, match="The GPU cannot be used"):
        explorer.activations(tiny["llama"], ["Hi."])


def test_the_app_says_so_too(gpu):
    from streamlit.testing.v1 import AppTest

    gpu("card")
    app = AppTest.from_file(
        str(settings.app_folder() / "pages/7_Saved.py"), default_timeout=60
    ).run()
    assert not app.exception and "V100" in app.warning[0].value
