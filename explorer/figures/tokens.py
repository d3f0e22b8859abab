"""Prompts as rows of tokens, in HTML."""

import html
import json
import re

import pandas as pd

_ROLES = {"source": "Read from", "target": "Patched into", "answer": "Answers"}
_VERBS = {"source": "Read", "target": "Patch"}
_RIGHT_TO_LEFT = re.compile(r"[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")


def as_html(table: pd.DataFrame, clickable: bool = False) -> str:
    """The read and the patched token are marked. A click chooses another."""
    rows: dict[str, list[str]] = {}
    for (role, text), group in table.groupby(["role", "text"], sort=False):
        # Further source prompts are read at the first one's word.
        verb = _VERBS.get(role) if clickable and role not in rows else None
        chips = "".join(_chip(token, role, verb) for token in group.to_dict("records"))
        letter = re.search(r"[^\W\d_]", text)
        direction = "rtl" if letter and _RIGHT_TO_LEFT.match(letter[0]) else "ltr"
        rows.setdefault(role, []).append(f'<span class="tokens" dir="{direction}">{chips}</span>')
    lines = (
        f"<span>{_ROLES[role]}</span><span>{''.join(own)}</span>" for role, own in rows.items()
    )
    return f'<div class="token-rows">{"".join(lines)}</div>'


def _chip(token: dict[str, str], role: str, verb: str | None) -> str:
    look = f'class="token{" patched" * bool(token["patched"])}"'
    shown = f"<bdi>{html.escape(token['token'].strip() or '␣')}</bdi>"
    if verb is None:
        return f"<span {look}>{shown}</span>"
    edit = html.escape(json.dumps({f"{role}_word": [token["word"]]}))
    return f'<button {look} title="{verb} here" data-edit="{edit}">{shown}</button>'
