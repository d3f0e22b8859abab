"""Figures of representational similarity."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from explorer.analyses.common.result import Result
from explorer.errors import ExplorerError
from explorer.figures import heatmaps, lines, style
from explorer.figures.heatmaps import Colours
from explorer.figures.lines import Axes
from explorer.figures.style import Spec, category, mark, quantity
from explorer.models.depth import paired_layer

MEASURES = {
    "matched": "Matched",
    "shuffled": "Shuffled",
    "difference": "Matched − shuffled",
    "length_matched": "Length-matched swap",
    "untrained": "Untrained models",
    "neighbours": "Mutual nearest neighbours",
}
_CONTROLS = ("shuffled", "length_matched", "untrained")
_MOST_SMALL_MULTIPLES = 66


def at_layer(table: pd.DataFrame, layer: int | None) -> pd.DataFrame:
    rows = table[table["layer"] == (table["layer"].max() if layer is None else layer)]
    if rows.empty:
        raise ExplorerError(f"There is no layer {layer}: the last is {table['layer'].max()}.")
    return rows


def at_relative_layer(table: pd.DataFrame, layer: int | None) -> dict[str, pd.DataFrame]:
    """For each model size, its rows at the same relative depth as `layer` of the deepest."""
    depth, chosen = int(table["layer"].max()), int(at_layer(table, layer)["layer"].iloc[0])
    return {
        str(size): at_layer(rows, paired_layer(chosen, depth, int(rows["layer"].max())))
        for size, rows in table.groupby("size", sort=False)
    }


def matrix(rows: pd.DataFrame, labels: Sequence[str], column: str = "matched") -> np.ndarray:
    """One layer's pairs as a symmetric matrix."""
    index = pd.Index(labels)
    a, b = index.get_indexer(rows["label_a"]), index.get_indexer(rows["label_b"])
    values = np.ones((len(labels), len(labels)))
    values[a, b] = values[b, a] = rows[column]
    return values


def _heatmap(
    found: Result, rows: pd.DataFrame, measure: str, width: float, title: str, clickable: bool
) -> Spec:
    pairs = pd.DataFrame(
        {"row": rows["label_a"], "column": rows["label_b"], "value": rows[measure]}
    )
    name = "Share of neighbours" if measure == "neighbours" else found.values["measure"]
    labels = found.values["labels"]
    return heatmaps.chart(
        heatmaps.mirrored(pairs),
        labels,
        labels,
        Colours(name, 0, 1),
        width,
        title=title,
        clickable=clickable,
    )


def _across(found: Result, width: int, most: int) -> int:
    """How many heatmaps fit side by side with legible labels."""
    return max(1, min(most, width // (110 + 13 * max(10, len(found.values["labels"])))))


def heatmap(
    found: Result,
    width: int,
    layer: int | None = None,
    measures: Sequence[str] = ("matched", "shuffled", "difference"),
    clickable: bool = False,
) -> Spec:
    rows = at_layer(found.table, layer)
    across, where = _across(found, width, min(3, len(measures))), f", layer {rows['layer'].iloc[0]}"
    panels = [
        _heatmap(found, rows, m, width / across - 20, MEASURES[m] + where, clickable)
        for m in measures
    ]
    return style.arranged(panels, across)


def pair_rows(found: Result, pair: Sequence[str] | None) -> pd.DataFrame:
    table = found.table
    pair = pair or (table["label_a"].iloc[0], table["label_b"].iloc[0])
    rows = table[table["label_a"].isin(pair) & table["label_b"].isin(pair)]
    if rows.empty:
        raise ExplorerError(f"A pair is two of: {', '.join(found.values['labels'])}.")
    return rows


def _curves(found: Result, rows: pd.DataFrame, width: int, small: bool) -> Spec:
    curves = lines.long(rows, "layer", {m: MEASURES[m].lower() for m in ("matched", *_CONTROLS)})
    for edge in ("low", "high"):
        curves[edge] = pd.Series(rows[edge].to_numpy())  # the matched curve comes first
    lowest = min(0.0, float(np.floor(curves["y"].min() * 10 + 0.5) / 10))
    return lines.chart(
        curves,
        Axes("CKA" if small else found.values["measure"], y_domain=(lowest, 1)),
        width,
        controls=[MEASURES[m].lower() for m in _CONTROLS],
        key=["Band: 95% interval."] if rows["low"].notna().any() and not small else [],
        title=f"{rows['label_a'].iloc[0]} – {rows['label_b'].iloc[0]}",
        height=100 if small else None,
    )


def curves(found: Result, width: int, pair: Sequence[str] | None = None) -> Spec:
    return _curves(found, pair_rows(found, pair), width, small=False)


def all_pairs(found: Result, width: int) -> Spec:
    groups = found.table.groupby(["label_a", "label_b"], sort=False)
    if len(groups) > _MOST_SMALL_MULTIPLES:
        raise ExplorerError("Small multiples show up to 12 languages. Choose fewer.")
    across = max(2, width // 185)
    return style.arranged(
        [_curves(found, rows, width // across, small=True) for _, rows in groups], across
    )


def neighbours(found: Result, width: int, pair: Sequence[str] | None = None) -> Spec:
    rows = pair_rows(found, pair)
    if rows["neighbours"].isna().all():
        raise ExplorerError("For words, neighbours are measured for one pair: use cka_pair.")
    chance = float(rows["neighbours_chance"].iloc[0])
    return lines.chart(
        lines.long(rows, "layer", {"neighbours": MEASURES["neighbours"].lower()}),
        Axes("Neighbours in common", y_format=".0%", y_domain=(0, 1)),
        width,
        baselines=lines.level(chance),
        key=[f"Dashed: chance, {chance:.1%}."],
        title=MEASURES["neighbours"],
    )


def tree(found: Result, width: int, layer: int | None = None) -> Spec:
    from scipy.cluster import hierarchy

    labels, rows = found.values["labels"], at_layer(found.table, layer)
    distances = 1 - matrix(rows, labels)[np.triu_indices(len(labels), 1)]
    if np.isnan(distances).any():
        raise ExplorerError("CKA is undefined for a pair at this layer. Choose another layer.")
    drawn = hierarchy.dendrogram(hierarchy.linkage(distances.clip(min=0), "average"), no_plot=True)
    branches = pd.DataFrame(
        [
            (xs[i], ys[i], xs[i + 1], ys[i + 1])
            for xs, ys in zip(drawn["dcoord"], drawn["icoord"], strict=True)
            for i in range(3)
        ],
        columns=["x", "y", "x2", "y2"],
    )
    leaves = pd.DataFrame(
        {
            "label": [labels[i] for i in drawn["leaves"]],
            "x": 0.0,
            "y": 5 + 10 * np.arange(len(labels)),
        }
    )
    place = {
        "x": quantity(
            "x", "1 − CKA (average linkage)", scale={"reverse": True}, axis={"tickCount": 5}
        ),
        "y": quantity("y", axis=None, scale={"domain": [0, 10 * len(labels)], "nice": False}),
    }
    layers = [
        mark(
            "rule",
            branches,
            place | {"x2": {"field": "x2"}, "y2": {"field": "y2"}},
            color=style.BLUE,
            strokeWidth=2,
            strokeCap="square",
        ),
        mark(
            "text",
            leaves,
            place | {"text": category("label")},
            align="left",
            dx=6,
            fontSize=13,
        ),
    ]
    return style.panel(layers, width - 150, 22 * len(labels), f"Layer {rows['layer'].iloc[0]}")


def syntax(found: Result, width: int, layer: int | None = None) -> Spec:
    if "syntax" not in found.tables:
        raise ExplorerError("This needs 4 to 60 different languages that URIEL describes.")
    rows = at_layer(found.table, layer).merge(found.tables["syntax"], on=["label_a", "label_b"])
    test = at_layer(found.tables["mantel"], layer).iloc[0]
    rows = rows.assign(pair=rows["label_a"] + " – " + rows["label_b"])[
        ["pair", "distance", "matched"]
    ]
    place = {
        "x": quantity(
            "distance",
            "Syntactic distance (URIEL)",
            scale={"zero": False, "padding": 12},
            axis={"tickCount": 6},
        ),
        "y": quantity(
            "matched",
            found.values["measure"],
            scale={"zero": False, "padding": 12},
            axis={"tickCount": 5},
        ),
        "tooltip": style.tooltip(rows, *rows),
    }
    points = mark("point", rows, place, filled=True, size=60, color=style.BLUE)
    title = {
        "text": f"Layer {test['layer']:.0f}",
        "subtitle": f"Spearman's ρ = {test['rho']:.2f}, Mantel p = {test['p']:.3f}",
    }
    return style.panel([points], width - 70, min(290, 0.6 * width), title)


def layers(found: Result, width: int) -> Spec:
    table, (first, second) = found.tables["layers"], found.values["labels"]
    across = 2 if width > 1.5 * style.NARROW else 1
    panels = []
    for measure in ("matched", "shuffled"):
        cells = pd.DataFrame(
            {
                "row": table["layer_a"].astype(str),
                "column": table["layer_b"].astype(str),
                "value": table[measure],
            }
        )
        columns, rows = (list(cells[axis].unique()) for axis in ("column", "row"))
        colours = Colours(found.values["measure"], 0, 1)
        titles: Spec = {
            "title": MEASURES[measure],
            "x_title": f"Layer: {second}",
            "y_title": f"Layer: {first}",
        }
        panels.append(
            heatmaps.chart(
                cells, columns, rows[::-1], colours, width / across - 20, row_height=22, **titles
            )
        )
    return style.arranged(panels, across)


def links(found: Result, width: int, sentence: int | None = None) -> Spec:
    """Two columns of words, read downwards, which suits every script and length."""
    if "links" not in found.tables:
        raise ExplorerError('Links exist at word level only: use level="word".')
    words, joined = found.tables["words"], found.tables["links"]
    sentence = int(joined["row"].iloc[0]) if sentence is None else sentence
    words, joined = words[words["row"] == sentence], joined[joined["row"] == sentence]
    if words.empty:
        raise ExplorerError(f"Row {sentence} is not among the sampled sentences.")
    count = int(words["place"].max()) + 1
    y = quantity("place", axis=None, scale={"domain": [-1, count], "reverse": True, "nice": False})
    edges = [round(width * 0.33), round(width * 0.62)]
    ends = {
        "x": {"value": edges[0] + 6},
        "x2": {"value": edges[1] - 6},
        "y": y,
        "y2": {"field": "place_b"},
    }
    marks = [
        mark(
            "rule",
            joined.rename(columns={"place_a": "place"}),
            ends,
            color=style.BLUE,
            strokeWidth=1.5,
        )
    ]
    for side, (edge, align) in enumerate(zip(edges, ("right", "left"), strict=True)):
        encoding = {"x": {"value": edge}, "y": y, "text": category("word")}
        marks.append(
            mark(
                "text",
                words[words["side"] == side],
                encoding,
                align=align,
                fontSize=14,
            )
        )
    return style.panel(
        marks,
        width - 20,
        20 * (count + 1),
        " – ".join(found.values["labels"]) + f", row {sentence}",
    )


def size_heatmaps(found: Result, width: int, layer: int | None = None) -> Spec:
    depths = found.table.groupby("size")["layer"].max()
    across = _across(found, width, 2)
    panels = []
    for measure in ("matched", "shuffled"):
        for size, rows in at_relative_layer(found.table, layer).items():
            title = f"{MEASURES[measure]}, {size}, layer {rows['layer'].iloc[0]} of {depths[size]}"
            panels.append(_heatmap(found, rows, measure, width / across - 20, title, False))
    return style.arranged(panels, across)


def size_curve(found: Result, width: int) -> Spec:
    table = found.tables["by_size"]
    curves = lines.long(
        table, "training_mb", {m: MEASURES[m].lower() for m in ("matched", *_CONTROLS)}
    )
    curves = curves.assign(low=table["lowest"], high=table["highest"])
    return lines.chart(
        curves,
        Axes(found.values["measure"], "Training text (MB)", log_x=True),
        width,
        controls=[MEASURES[m].lower() for m in _CONTROLS],
        key=["Last layer, mean over pairs.", "Band: lowest to highest pair."],
    )
