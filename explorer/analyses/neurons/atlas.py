"""The shipped probe results, one file an encoder. Reading them needs neither torch nor a model."""

import json
from dataclasses import asdict, dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from explorer.models import catalogue

FOLDER = Path(__file__).parent / "atlas_data"
K = 50
WEAK_NMI = 0.10
WEAK_ACCURACY_GAIN = 0.01

# One probe. docs/neurons.md lists its fields.
Entry = dict[str, Any]


@dataclass(frozen=True)
class Study:
    """Probes of one layer of one model: only those can be compared neuron by neuron."""

    model: str
    revision: str
    precision: str
    layer: int
    width: int
    k: int
    seed: int
    word_cap: int
    treebanks: dict[str, dict[str, Any]]  # by the name of their row: a language, as a rule
    entries: list[Entry]

    def of(self, category: str) -> dict[str, Entry]:
        return {entry["language"]: entry for entry in self.entries if entry["category"] == category}

    def joined(self, other: "Study") -> "Study":
        assert (self.revision, self.layer) == (other.revision, other.layer)
        treebanks, entries = self.treebanks | other.treebanks, self.entries + other.entries
        return replace(self, treebanks=treebanks, entries=entries)

    def write(self, folder: Path) -> Path:
        """One entry a line, so that a rebuild shows as a readable difference."""
        head = json.dumps(asdict(replace(self, entries=[])), indent=1).removesuffix("]\n}")
        lines = ",\n".join(json.dumps(entry, separators=(",", ":")) for entry in self.entries)
        path = folder / _file_name(self.model)
        folder.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{head}\n{lines}\n]}}\n", encoding="utf-8")
        return path


@cache
def shipped(model: str) -> Study | None:
    path = FOLDER / _file_name(model)
    study = Study(**json.loads(path.read_bytes())) if path.is_file() else None
    return study if study and study.model == model else None


def shipped_for(model: object) -> Study | None:
    """By any of a model's names."""
    return (
        shipped(entry.name) if isinstance(model, str) and (entry := catalogue.find(model)) else None
    )


def all_shipped() -> list[Study]:
    return [study for model in catalogue.ENCODERS if (study := shipped(model))]


def is_weak(entry: Entry, k: int) -> bool:
    """Whether a probe barely beats guessing from the class sizes: then its neurons mean little."""
    gain = entry["accuracy"][k - 1] - entry["majority"]
    return bool(entry["nmi"][k - 1] < WEAK_NMI or gain < WEAK_ACCURACY_GAIN)


def _file_name(model: str) -> str:
    return Path(model).name + ".json"
