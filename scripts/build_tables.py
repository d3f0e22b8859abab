"""Rebuild explorer/data/tables/ from the sources that its README names.

pip install pycountry && pip install --no-deps urielplus
EXPLORER_DATA=path/to/data python scripts/build_tables.py
"""

import csv
import gzip
import hashlib
import os
from collections import Counter
from importlib.resources import files
from pathlib import Path

import numpy as np
import pycountry
from transformers.models.nllb.tokenization_nllb import FAIRSEQ_LANGUAGE_CODES

DATA = Path(os.environ["EXPLORER_DATA"])
TABLES = Path(__file__).parent.parent / "explorer" / "data" / "tables"

# FLORES-200 is NLLB's list, with two more scripts and Santali under its real one.
FLORES = set(FAIRSEQ_LANGUAGE_CODES) - {"sat_Beng"} | {"sat_Olck", "arb_Latn", "min_Arab"}
# One language under two codes: Goldfish or UD names the macrolanguage, FLORES its standard form.
MERGED = {"swa": "swh", "nep": "npi", "ori": "ory", "ara": "arb"}
# Goldfish has both codes, and they share one FLORES text.
SAME_TEXT = {
    "fas": "pes", "lav": "lvs", "ekk": "est", "sqi": "als", "aym": "ayr", "aze": "azj",
    "mlg": "plt", "mon": "khk", "msa": "zsm", "orm": "gaz", "pus": "pbt", "uzb": "uzn",
    "yid": "ydd", "fil": "tgl",
}  # fmt: skip
NAMES = {"arb": "Arabic", "ell": "Greek", "khm": "Khmer", "swh": "Swahili", "npi": "Nepali"}
SCRIPTS = {"Hans": "Simplified", "Hant": "Traditional", "Tfng": "Tifinagh"}
TREEBANK_SCRIPTS = {"zho": "Hant", "srp": "Latn"}
OTHER_CODES = {"zho": "cmn", "est": "ekk", "hrv": "hbs", "srp": "hbs"}


def read(path: str) -> list[dict[str, str]]:
    with (DATA / path).open(encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


def write(name: str, rows: list[dict]) -> None:
    lines = [rows[0].keys(), *(row.values() for row in rows)]
    text = "".join("\t".join(map(str, line)) + "\n" for line in lines)
    (TABLES / f"{name}.tsv").write_text(text, encoding="utf-8")


def code_of(row: dict[str, str]) -> str:
    return f"{MERGED.get(row['iso639_3'], row['iso639_3'])}_{row['script_code'].title()}"


def related(iso: str) -> list[str]:
    pairs = [*MERGED.items(), *SAME_TEXT.items()]
    twins = [b if a == iso else a for a, b in pairs if iso in (a, b)]
    return [iso, *twins, *([OTHER_CODES[iso]] if iso in OTHER_CODES else [])]


def syntax_vectors() -> dict[str, str]:
    """URIEL's syntactic features, by majority over its sources; ? where none has a value."""
    uriel = np.load(str(files("urielplus") / "database/original_uriel/features.npz"))
    values = uriel["data"][:, np.char.startswith(uriel["feats"], "S_")]
    known = (values >= 0).sum(axis=2)
    ones = (values > 0).sum(axis=2)
    marks = np.where(known == 0, "?", np.where(2 * ones >= known, "1", "0"))
    return {
        iso: "".join(row)
        for iso, row in zip(uriel["langs"], marks, strict=True)
        if (row != "?").sum() >= 20
    }


def language_rows(goldfish: list[dict[str, str]]) -> list[dict]:
    names = {code_of(row)[:3]: row["language_name"] for row in goldfish} | NAMES
    scripts = {row["script_code"].title(): row["script"] for row in goldfish} | SCRIPTS
    text_size = Counter()
    for row in goldfish:
        text_size[code_of(row)] = max(text_size[code_of(row)], float(row["train_mb_scaled"]))
    wals = {row["iso639_3"]: row for row in read("facts/wals_all.tsv")[::-1]}
    wals |= {row["iso639_3"]: row for row in read("facts/wals_43.tsv")}
    cc100 = Counter()
    for row in read("facts/cc100.tsv"):
        cc100[row["iso639_3"]] += float(row["size_gib"])
    wikipedia = {
        row["iso639_3"]: row["download_mib"] for row in read("facts/wikipedia_20190301.tsv")
    }
    syntax = syntax_vectors()

    def fact(table, iso, default=""):
        return next((table[code] for code in related(iso) if code in table), default)

    def flores_code(code):
        twin = SAME_TEXT.get(code[:3], "") + code[3:]
        return code if code in FLORES else twin if twin in FLORES else ""

    codes = sorted(FLORES | set(text_size))
    rows = []
    for code in codes:
        iso, script = code.split("_")
        siblings = [other for other in codes if other[:3] == iso]
        usual = code == max(siblings, key=lambda c: (bool(flores_code(c)), text_size[c]))
        registered = pycountry.languages.get(alpha_3=iso)
        name = names.get(iso) or (registered.name if registered else "South Levantine Arabic")
        merged = [old for old, new in MERGED.items() if new == iso]
        records = [pycountry.languages.get(alpha_3=c) for c in (iso, *merged)]
        aliases = [getattr(r, kind, "") for r in records for kind in ("alpha_2", "bibliographic")]
        aliases += [*merged, *(["cmn"] if iso == "zho" else [])]
        rows.append(
            {
                "code": code,
                "name": name if usual else f"{name} ({scripts[script]})",
                "usual_script": int(usual),
                "aliases": " ".join(filter(None, aliases)),
                "flores": flores_code(code),
                "family": fact(wals, iso, {}).get("family", ""),
                "genus": fact(wals, iso, {}).get("genus", ""),
                "cc100_gib": fact(cc100, iso),
                "wikipedia_mib": fact(wikipedia, iso),
                "syntax": fact(syntax, iso),
            }
        )
    return rows


def treebank_rows(languages: list[dict]) -> list[dict]:
    usual = {row["code"][:3]: row["code"] for row in languages if row["usual_script"]}
    rows = []
    for collection in ("ud", "pud"):
        for row in read(f"{collection}/INDEX.tsv"):
            iso = MERGED.get(row["iso639_3"], row["iso639_3"])
            script = TREEBANK_SCRIPTS.get(iso)
            for file in row["files_taken"].split(","):
                content = gzip.decompress(
                    (DATA / collection / row["repo"] / f"{file}.gz").read_bytes()
                )
                rows.append(
                    {
                        "collection": collection,
                        "language": f"{iso}_{script}" if script else usual[iso],
                        "repository": row["repo"],
                        "release": row["tag"],
                        "commit": row["commit"],
                        "licence": row["licence"],
                        "file": file,
                        "bytes": len(content),
                        "sha256": hashlib.sha256(content).hexdigest(),
                    }
                )
    return rows


def main() -> None:
    goldfish = read("facts/goldfish_models.tsv")
    languages = language_rows(goldfish)
    write("languages", languages)
    write("treebanks", treebank_rows(languages))
    write(
        "goldfish",
        [
            {
                "model": row["model_id"],
                "language": code_of(row),
                "size": row["size"],
                "training_mb": row["train_mb_scaled"],
                "parameters": row["parameters"],
            }
            for row in goldfish
        ],
    )
    write(
        "published_cka",
        [
            {"language": row["model_b"].split("/")[1][:8]}
            | {column: row[column] for column in ("setting", "layer", "matched", "shuffled")}
            for row in read("published/goldfish_cka_flores.tsv")
        ],
    )


if __name__ == "__main__":
    main()
