"""Install into .venv, and then run the app or its tests, on any system.

python start.py          opens the app
python start.py test     runs the tests
python start.py install  only installs

An old Python must get as far as saying that it is too old, so this file keeps to what that reads.
"""

import os
import platform
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
OLDEST = (3, 11)


def program(name: str) -> str:
    return str(HERE / ".venv" / ("Scripts" if platform.system() == "Windows" else "bin") / name)


def install() -> None:
    done, pins = HERE / ".venv" / "installed", HERE / "requirements.txt"
    changed = max(file.stat().st_mtime for file in (pins, HERE / "pyproject.toml"))
    if done.exists() and done.stat().st_mtime >= changed:
        return
    if sys.version_info < OLDEST:
        sys.exit(f"This needs Python 3.11 or later, and this is {platform.python_version()}.")
    if not (HERE / ".venv" / "pyvenv.cfg").exists():
        subprocess.run([sys.executable, "-m", "venv", str(HERE / ".venv")], check=True)
    pip = [program("python"), "-m", "pip", "install", "--disable-pip-version-check"]
    print("Installing into .venv. The first time, this takes some minutes.", flush=True)
    require_torch(pip, next(pin for pin in pins.read_text().split() if pin.startswith("torch==")))
    subprocess.run([*pip, "--quiet", "-r", str(pins)], check=True)
    subprocess.run([*pip, "--quiet", "--no-deps", "--editable", str(HERE)], check=True)
    done.touch()


def require_torch(pip: "list[str]", pin: str) -> None:
    """First, since it has wheels for the fewest platforms, and pip would say so only much later."""
    wanted = [*pip, "--quiet", "--no-deps", "--only-binary=:all:", pin]
    said = subprocess.run(wanted, stderr=subprocess.PIPE, text=True, errors="replace")
    if not said.returncode:
        return
    none_fits = "No matching distribution" in said.stderr or "ResolutionImpossible" in said.stderr
    if not none_fits or "Retrying" in said.stderr:
        sys.exit(f"{pin} could not be installed. Check the network and the disk.\n{said.stderr}")
    system = f"{platform.system()} {platform.release()} on {platform.machine()}"
    sys.exit(
        f"There is no wheel of {pin} for Python {platform.python_version()} on {system}. Delete "
        ".venv, and use Python 3.11 on 64-bit Linux or Windows, or on a Mac with Apple silicon."
    )


def main(task: str = "run") -> int:
    tasks = {
        "run": [program("crosslingual-explorer")],
        "test": [program("python"), "-m", "pytest", "--numprocesses", "2", "--dist", "loadfile"],
        "install": [],
    }
    if task not in tasks:
        sys.exit(__doc__)
    try:
        install()
        if task == "install":
            return 0
        threads = {"OMP_NUM_THREADS": "1"} if task == "test" else {}
        return subprocess.call(tasks[task], cwd=HERE, env={**os.environ, **threads})
    except subprocess.CalledProcessError:
        sys.exit("The installation failed, for the reason above.")
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:2]))
