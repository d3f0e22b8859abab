"""Figures of the sentences and words behind one pair's CKA."""

import pandas as pd

from explorer.analyses.common.result import Result
from explorer.figures import bars, style
from explorer.figures.drawing import Drawing, Panel, Room, one
from explorer.figures.style import Spec, category, mark, quantity

_SHOWN_SENTENCES = 4


def sentences(found: Result, layer: int) -> Drawing:
    agreement = found.tables["agreement"]
    rows = agreement[agreement["layer"] == layer].merge(found.tables["sentences"])
    rows = rows.sort_values("agreement", ascending=False)[["agreement", "first", "second"]]
    rows = rows.set_axis(["Agreement", *found.labels], axis=1)
    panels = []
    for title, ordered in (("Agree most", rows), ("Agree least", rows[::-1])):
        shown = ordered.head(_SHOWN_SENTENCES)
        blocks = [[f"{value:z.2f}", *texts] for value, *texts in shown.to_numpy()]
        panels.append(bars.texts(shown, blocks, title))
    key = ["A sentence agrees when it lies alike to all other sentences on both sides."]
    return Drawing(panels, f"{' – '.join(found.labels)}, layer {layer}", key)


def links(found: Result, sentence: int) -> Drawing:
    """Two columns of words, read downwards, which suits every script and length."""
    words, joined = (
        found.tables[n][found.tables[n]["row"] == sentence] for n in ("words", "links")
    )
    sides = [words[words["side"] == side] for side in (0, 1)]
    count = int(words["place"].max()) + 1

    def draw(room: Room) -> Spec:
        width, height = min(room.width - 10, 640), min(20 * (count + 1), room.height)
        scale = {"domain": [-1, count], "reverse": True, "nice": False}
        y, edges = quantity("place", axis=None, scale=scale), (width * 0.36, width * 0.64)
        ends: Spec = {"x": {"value": edges[0] + 6}, "x2": {"value": edges[1] - 6}}
        ends |= {"y": y | {"field": "place_a"}, "y2": {"field": "place_b"}}
        layers = [mark("rule", joined, ends, color=style.BLUE, strokeWidth=1.5)]
        size = min(14, max(room.smallest, 0.9 * height / count))
        for own, edge, align in zip(sides, edges, ("right", "left"), strict=True):
            place = {"x": {"value": edge}, "y": y, "text": category("word")}
            layers.append(mark("text", own, place, align=align, fontSize=size, limit=edges[0]))
        return style.layered(layers, width, height)

    def table() -> pd.DataFrame:
        each = zip(found.labels, sides, ("place_a", "place_b"), strict=True)
        return pd.DataFrame(
            {label: joined[end].map(own.set_index("place")["word"]) for label, own, end in each}
        )

    return one(Panel(draw, table), title=f"{' – '.join(found.labels)}, row {sentence}")
