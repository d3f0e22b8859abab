"""Results that earlier releases saved, brought to today's format.

Their verdicts and captions stay as they were stored, with a note on the method behind them.
"""

from typing import Any

Content = dict[str, Any]

_PATCHES = ("patch", "patch_grid", "patch_many", "continuation", "heads")
# The settings that give format 1's methods, so that its snippets repeat its numbers.
_SETTINGS_OF_1 = {name: {"control": "unrelated"} for name in _PATCHES} | {
    "overlap": {"protocol": "paper"}
}
_METHODS_OF_1 = {
    **dict.fromkeys(_PATCHES, "control was unrelated states, which a wrong concept can beat"),
    "overlap": "marks use the paper's null, which unrelated categories can beat",
    **dict.fromkeys(
        ("cka", "cka_pair"), "verdict left untrained models out, and whose p shuffled single words"
    ),
}


def upgrade(content: Content) -> None:
    if content["format_version"] == 1:
        _from_1(content)


def _from_1(content: Content) -> None:
    call = content["provenance"]
    content["old_words"] = content["verdict"], content["caption"]
    if _method_differs(call):
        method = _METHODS_OF_1[call["function"]]
        content["notes"].append(f"Saved by version {call['version']}, whose {method}.")
    _name_the_methods(call)
    if call["function"] == "overlap":
        category, tables = call["settings"]["category"], content["tables"]
        largest = max(content["table"]["percent"]["values"])
        content["values"] |= {"categories": [category], "protocol": "paper", "largest": largest}
        for table in (tables["probes"], tables["ranks"]):
            table["category"] = {
                "type": "str",
                "values": [category] * len(table["language"]["values"]),
            }
        marks, nmi = (tables["transfer"][name]["values"] for name in ("above_random", "nmi"))
        marks[:] = [marked and value > 0 for marked, value in zip(marks, nmi, strict=True)]


def _method_differs(call: Content) -> bool:
    settings = call["settings"]
    if call["function"] in ("cka", "cka_pair"):
        return settings["untrained"] or (settings["level"], settings["protocol"]) == (
            "word",
            "default",
        )
    return call["function"] in _METHODS_OF_1 and settings.get("controls") != 0


def _name_the_methods(call: Content) -> None:
    call["settings"] |= _SETTINGS_OF_1.get(call["function"], {})
    for inner in call["settings"].get("results") or []:
        _name_the_methods(inner)
