"""Figures of representational similarity."""

import itertools
from collections.abc import Sequence

import numpy as np
import pandas as pd

from explorer.analyses.common.result import Result
from explorer.errors import ExplorerError
from explorer.figures import heatmaps, lines, style
from explorer.figures.drawing import Clicks, Drawing, Panel, Room, one
from explorer.figures.heatmaps import Colours, Grid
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
_CURVES = {m: MEASURES[m].lower() for m in ("matched", "shuffled", "length_matched", "untrained")}
_CONTROLS = list(_CURVES.values())[1:]
MOST_SMALL_MULTIPLES = 12  # languages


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


def _heatmap(found: Result, rows: pd.DataFrame, measure: str, name: str, where: str) -> Panel:
    codes, own = found.codes, "Share of neighbours" if measure == "neighbours" else found.measure
    others = {m: MEASURES[m] for m in _CURVES if m != measure and m in found.measured}
    pairs = pd.DataFrame(
        {
            "row": rows["label_a"],
            "column": rows["label_b"],
            "value": rows[measure],
            "row_code": [codes[label] for label in rows["label_a"].tolist()],
            "column_code": [codes[label] for label in rows["label_b"].tolist()],
            **{m: rows[m] for m in others},
        }
    )
    grid = Grid(found.labels, found.labels, "Second", "First", titled=False, mirrored=True)
    title = f"{name}, {where}"
    return heatmaps.panel(pairs, grid, Colours(own, 0, 1), name=name, title=title, hover=others)


def heatmap(found: Result, layer: int, measures: Sequence[str]) -> Drawing:
    rows = at_layer(found.table, layer)
    panels = [_heatmap(found, rows, m, MEASURES[m], f"layer {layer}") for m in measures]
    clicks = Clicks({"pair": ["row_code", "column_code"]}, "Click a cell to choose its pair.")
    return Drawing(panels, clicks=clicks if 2 * len(rows) <= heatmaps.MOST_DRAWN_CELLS else None)


def _curves(found: Result, rows: pd.DataFrame, small: bool) -> Panel:
    curves = lines.long(rows, "layer", _CURVES)
    for edge in ("low", "high"):
        curves[edge] = pd.Series(rows[edge].to_numpy())  # the matched curve comes first
    lowest = min(0.0, float(np.floor(curves["y"].min() * 10 + 0.5) / 10))
    return lines.panel(
        curves,
        Axes(found.measure, y_domain=(lowest, 1)),
        controls=_CONTROLS,
        title=f"{rows['label_a'].iloc[0]} – {rows['label_b'].iloc[0]}",
        small=small,
    )


def _band_key(rows: pd.DataFrame) -> list[str]:
    return ["Band: 95% interval."] * bool(rows["low"].notna().any())


def curves(found: Result, pair: tuple[str, str]) -> Drawing:
    rows = found.rows_of(pair)
    return one(_curves(found, rows, small=False), _band_key(rows))


def all_pairs(found: Result) -> Drawing:
    pairs = itertools.combinations(found.labels, 2)
    panels = [_curves(found, found.rows_of(pair), small=True) for pair in pairs]
    return Drawing(panels, key=[f"{found.measure} by layer.", *_band_key(found.table)])


def neighbours(found: Result, pair: tuple[str, str]) -> Drawing:
    rows = found.rows_of(pair)
    chance = float(rows["neighbours_chance"].iloc[0])
    panel = lines.panel(
        lines.long(rows, "layer", {"neighbours": MEASURES["neighbours"].lower()}),
        Axes("Neighbours in common", y_format=".0%", y_domain=(0, 1)),
        baselines=lines.level(chance, "chance"),
        title=" – ".join(pair),
    )
    return one(panel, [f"Dashed: chance, {chance:.1%}."])


def tree(found: Result, layer: int) -> Drawing:
    from scipy.cluster import hierarchy

    labels, rows = found.labels, at_layer(found.table, layer)
    distances = 1 - matrix(rows, labels)[np.triu_indices(len(labels), 1)]
    defined = not np.isnan(distances).any()
    linkage = hierarchy.linkage(np.nan_to_num(distances).clip(min=0), "average")
    drawn = hierarchy.dendrogram(linkage, no_plot=True)
    corners = zip(drawn["dcoord"], drawn["icoord"], strict=True)
    branches = pd.DataFrame(
        [(xs[i], ys[i], xs[i + 1], ys[i + 1]) for xs, ys in corners for i in range(3 * defined)],
        columns=["x", "y", "x2", "y2"],
    )
    leaves = pd.DataFrame({"label": [labels[i] for i in drawn["leaves"]], "x": 0.0})
    leaves["y"], title = 5 + 10 * leaves.index, "1 − CKA (average linkage)"

    def draw(room: Room) -> Spec:
        place = {
            "x": quantity("x", title, scale={"reverse": True}, axis={"tickCount": 5}),
            "y": quantity("y", axis=None, scale={"domain": [0, 10 * len(labels)], "nice": False}),
        }
        ends = {"x2": {"field": "x2"}, "y2": {"field": "y2"}}
        height, limit = min(22 * len(labels), room.height - 50), 0.45 * room.width
        words: Spec = {"align": "left", "dx": 6, "limit": limit}
        words["fontSize"] = min(13, max(room.smallest, 0.9 * height / len(labels)))
        layers = [
            mark(
                "rule", branches, place | ends, color=style.BLUE, strokeWidth=2, strokeCap="square"
            ),
            mark("text", leaves, place | {"text": category("label")}, **words),
        ]
        return style.layered(layers, room.width - min(limit, style.widest(labels, 13)) - 20, height)

    def table() -> pd.DataFrame:
        groups, joins = list(labels), []
        for first, second, distance, _ in linkage[: len(linkage) * defined]:
            joins.append((groups[int(first)], groups[int(second)], distance))
            groups.append(", ".join(joins[-1][:2]))
        return pd.DataFrame(joins, columns=["Group", "Joined with", title])

    key = ["No tree: CKA is undefined for a pair."] * (not defined)
    return one(Panel(draw, table), key, f"Layer {layer}")


def syntax(found: Result, layer: int) -> Drawing:
    rows = at_layer(found.table, layer).merge(found.tables["syntax"], on=["label_a", "label_b"])
    test = at_layer(found.tables["mantel"], layer).iloc[0]
    headings = {"pair": "Pair", "distance": "Syntactic distance (URIEL)", "matched": found.measure}
    rows = rows.assign(pair=rows["label_a"] + " – " + rows["label_b"])[list(headings)]

    def draw(room: Room) -> Spec:
        look: Spec = {"scale": {"zero": False, "padding": 12}, "axis": {"tickCount": 5}}
        axes = (("x", "distance"), ("y", "matched"))
        place: Spec = {axis: quantity(name, headings[name], **look) for axis, name in axes}
        place["tooltip"] = style.tooltip(rows, headings)
        points = mark("point", rows, place, filled=True, size=60, color=style.BLUE)
        return style.layered([points], room.width - 62, min(290, 0.6 * room.width))

    key = [f"Spearman's ρ = {test['rho']:.2f}, Mantel p = {test['p']:.3f}"]
    return one(Panel(draw, lambda: rows.rename(columns=headings)), key, f"Layer {layer}")


def layers(found: Result) -> Drawing:
    table, (first, second) = found.tables["layers"], found.labels
    cells = pd.DataFrame({"row": table["layer_a"], "column": table["layer_b"]}).astype(str)
    columns, rows = (list(cells[axis].unique()) for axis in ("column", "row"))
    grid = Grid(columns, rows[::-1], f"Layer: {second}", f"Layer: {first}", row_height=22)
    colours = Colours(found.measure, 0, 1)
    return Drawing(
        [
            heatmaps.panel(cells.assign(value=table[m]), grid, colours, title=MEASURES[m])
            for m in ("matched", "shuffled")
        ]
    )


def size_heatmaps(found: Result, layer: int) -> Drawing:
    depths = found.table.groupby("size")["layer"].max()
    return Drawing(
        [
            _heatmap(
                found,
                rows,
                measure,
                f"{MEASURES[measure]}, {size}",
                f"layer {rows['layer'].iloc[0]} of {depths[size]}",
            )
            for size, rows in at_relative_layer(found.table, layer).items()
            for measure in ("matched", "shuffled")
        ]
    )


def size_curve(found: Result) -> Drawing:
    table = found.tables["by_size"]
    curves = lines.long(table, "training_mb", _CURVES)
    curves = curves.assign(low=table["lowest"], high=table["highest"])
    ends = ("Lowest pair", "Highest pair")
    axes = Axes(found.measure, "Training text (MB)", log_x=True, spread=ends)
    key = ["Last layer, mean over pairs.", "Band: lowest to highest pair."]
    return one(lines.panel(curves, axes, controls=_CONTROLS), key)
