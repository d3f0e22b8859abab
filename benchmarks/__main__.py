"""Print the table of docs/performance.md: python -m benchmarks [JOB ...]

Each job runs in a process of its own, with an empty cache, so that its peak memory is its own.
"""

import argparse
import importlib
import os
import platform
import subprocess
import sys
import tempfile
from pathlib import Path

# Each job's module, and whether it runs offline, on random weights, without a browser.
JOBS = {
    "curve": ("patching", True),
    "token_map": ("patching", True),
    "sweep": ("patching", True),
    "heatmap": ("similarity", True),
    "word_level": ("similarity", True),
    "one_language": ("similarity", True),
    "probe": ("probing", True),
    "many_models": ("memory", True),
    "many_sentences": ("memory", False),
    "many_words": ("memory", False),
    "many_languages": ("memory", True),
    "interface": ("interface", False),
    "beside_a_long_job": ("classroom", False),
    "classroom": ("classroom", False),
    "features": ("features", False),  # a table of its own, so it comes last
}


def hardware():
    import torch

    from explorer.models import device

    information = Path("/proc/cpuinfo").read_text() if Path("/proc/cpuinfo").exists() else ""
    names = [
        line.split(": ")[1] for line in information.splitlines() if line.startswith("model name")
    ]
    processor = (
        f"{(names or [platform.processor()])[0]} ({torch.backends.cpu.get_cpu_capability()})"
    )
    return f"{processor}; {device.describe()}; torch {torch.__version__}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=", ".join(JOBS))
    parser.add_argument("--device", default="cpu")
    parser.add_argument(
        "--offline", action="store_true", help="random weights and the starter data"
    )
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.inside:
        (job,) = options.jobs
        for row in getattr(importlib.import_module(f"benchmarks.{JOBS[job][0]}"), job)():
            print(row, flush=True)
        return

    os.environ.update(
        EXPLORER_DEVICE=options.device, TQDM_DISABLE="1", BENCHMARK_OFFLINE="1" * options.offline
    )
    print(f"Hardware: {hardware()}.\n")
    print(
        "| Job | Peer | Ours | Ratio | Goal | Peak memory |\n|---|---|---|---|---|---|", flush=True
    )
    failed = []
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.setdefault("BENCHMARK_SCRATCH", scratch)
        for job in options.jobs or [
            name for name, (_, offline) in JOBS.items() if offline or not options.offline
        ]:
            with tempfile.TemporaryDirectory() as cache:
                command = [sys.executable, "-m", "benchmarks", "--inside", job]
                if subprocess.run(command, env=os.environ | {"EXPLORER_CACHE": cache}).returncode:
                    failed.append(job)
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


main()
