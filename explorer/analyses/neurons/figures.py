"""Figures of probes and of the neurons that languages share."""

from collections.abc import Callable
from functools import partial

import pandas as pd

from explorer.analyses.common.result import Result
from explorer.figures import heatmaps, lines, style
from explorer.figures.drawing import Clicks, Drawing, Panel, Room, one
from explorer.figures.heatmaps import Colours, Grid
from explorer.figures.lines import Axes
from explorer.figures.style import Spec, category, mark, quantity

CORRELATES = {
    "values": "Number of values",
    "syntax": "Syntactic similarity",
    "pretraining": "Pre-training size",
}
_QUANTILES = {"q05": "5%", "q25": "25%", "median": "Median", "q75": "75%", "q95": "95%"}
_BY_ENCODER = {"category": "Category", "encoder": "Encoder"}


def _order(found: Result, order: str) -> tuple[list[str], list[str]]:
    """The rows' and the columns' labels. They come by family and genus."""
    rows, columns = (list(side["label"]) for side in found.sides)
    if order == "clustering" and len(rows) > 2:
        from scipy.cluster import hierarchy

        linkage = hierarchy.linkage(
            100.0 - found.table["percent"], "average", optimal_ordering=True
        )
        rows = columns = [rows[i] for i in hierarchy.leaves_list(linkage)]
    return rows, columns


def _references(found: Result) -> list[str]:
    names = {"chance": "chance", "floor": "floor", "ceiling": "ceiling"}
    known = [
        f"{name} {found.values[key]:.1f}%"
        for key, name in names.items()
        if found.values[key] is not None
    ]
    weak = " † Weak probe." if found.tables["probes"]["weak"].any() else ""
    null = " under the paper's null" * (found.values["protocol"] == "paper")
    return [", ".join(known).capitalize() + ".", f"Orange outline: significant{null}.{weak}"]


def _families(found: Result, order: str) -> dict[str, str]:
    """Indo-European is most of the atlas, so its genera are named in its place."""
    rows = found.sides[0]
    names = rows["family"].where(rows["family"] != "Indo-European", rows["genus"]).fillna("")
    return dict(zip(rows["label"], names, strict=True)) if order == "family" else {}


def overlap(found: Result, k: int, order: str) -> Drawing:
    table, (first, second), categories = found.table, found.sides, found.values["categories"]
    crossed = len(categories) > 1
    pairs = table[["shared", "p_holm"]].assign(
        row=table["language_a"].map(first["label"]),
        column=table["language_b"].map(second["label"]),
        row_code=table["language_a"],
        column_code=table["language_b"],
        value=table["percent"],
        marked=table["significant"],
    )
    rows, columns = _order(found, order)
    titles = categories[::-1] if crossed else ["Second", "First"]
    grid = Grid(
        columns, rows, titles[0], titles[1], crossed, not crossed, None, _families(found, order)
    )
    colours = Colours("Neurons shared (%)", 0, max(10.0, found.values["largest"]), ".0f")
    details = {"shared": "Neurons shared", "p_holm": "p (Holm)"}
    neurons = found.tables["ranks"]["neuron"].to_numpy().reshape(-1, k).tolist()
    members = (
        dict(zip(first["label"], neurons, strict=False)),
        dict(zip(second["label"], neurons[-len(second) :], strict=True)),
    )
    hint = "Click a cell for the neurons that its pair has in common."
    clicks = Clicks({"pair": ["row_code", "column_code"]}, hint, False, members, "neuron")
    panel = heatmaps.panel(pairs, grid, colours, details=details)
    return Drawing([panel], f"{found.values['title']}, top {k}", _references(found), clicks)


def transfer(found: Result, order: str) -> Drawing:
    table, labels = found.tables["transfer"], found.sides[0]["label"]
    cells = pd.DataFrame(
        {
            "row": table["probe"].map(labels),
            "column": table["neurons"].map(labels),
            "value": table["nmi"],
            "marked": table["above_random"],
        }
    )
    random = cells.assign(column="Random neurons", value=table["random"], marked=False)
    names = [name for name in _order(found, order)[0] if name in set(cells["row"])]
    panel = heatmaps.panel(
        pd.concat([random.drop_duplicates("row"), cells], ignore_index=True),
        Grid(["Random neurons", *names], names, "Whose neurons", "Whose probe and words"),
        Colours("Test NMI", 0, max(0.1, float(cells["value"].max()))),
    )
    key = ["Orange outline: above 0, and above 95% of random sets.", "Below 0 is coloured as 0."]
    key += ["Blank: not measured."] * (len(cells) < len(names) ** 2)
    return one(panel, key, found.values["title"])


def probe(found: Result, measure: str) -> Drawing:
    names = {"": "chosen neurons", "random_": "random neurons", "control_": "shuffled labels"}
    curves = lines.long(found.table, "k", {of + measure: name for of, name in names.items()})
    axes, level, key = Axes("Test NMI", "Neurons used (k)"), lines.level(0), "no information"
    if measure == "accuracy":
        axes, key = Axes("Test accuracy", axes.x_title, ".0%"), "always the commonest value"
        level = lines.level(found.values["majority"], key)
    panel = lines.panel(curves, axes, controls=list(names.values())[1:], baselines=level)
    return one(panel, [f"Level line: {key}."])


def _ranged(
    rows: pd.DataFrame, headings: dict[str, str], pitch: int, layers: Callable[[Spec], list[Spec]]
) -> Panel:
    """A row of marks for each of the table's. `layers` gets their tooltip."""
    rows = rows[list(headings)]

    def draw(room: Room) -> Spec:
        width = room.width - style.widest(rows.iloc[:, 0]) - 40
        drawn = layers({"tooltip": style.tooltip(rows, headings)})
        return style.layered(drawn, width, min(pitch * len(rows) + 10, room.height - 90))

    return Panel(draw, lambda: rows.rename(columns=headings))


def _boxes(rows: pd.DataFrame, place: Spec, title: str, tips: Spec) -> list[Spec]:
    """From quantiles: whiskers at 5% and 95%, a box for the middle half, and the median."""

    def span(low: str, high: str) -> Spec:
        return place | {"x": quantity(low, title, axis={"tickCount": 6}), "x2": {"field": high}}

    median = {key: value for key, value in place.items() if key != "color"}
    diamond: Spec = {"shape": "diamond", "fill": "white", "stroke": "black", "strokeWidth": 1}
    return [
        mark("rule", rows, span("q05", "q95")),
        mark("bar", rows, span("q25", "q75") | tips),
        mark(
            "point", rows, median | {"x": quantity("median", title)}, size=40, opacity=1, **diamond
        ),
    ]


def neuron_values(found: Result) -> Drawing:
    rows, name = found.table, found.values["category"]
    place = {"y": category("value", name, sort=None), "color": {"value": style.BLUE}}
    title = f"Activation of neuron {found.values['neuron']}"
    headings = {"value": name, "words": "Words"} | _QUANTILES
    panel = _ranged(rows, headings, 30, partial(_boxes, rows, place, title))
    return one(panel, ["Median, middle half and middle 90% of the words."], found.values["title"])


def _by_encoder(rows: pd.DataFrame) -> tuple[Spec, Spec]:
    """Categories down the side, an encoder a colour; and a shape to go with the colour."""
    encoders = list(rows["encoder"].unique())
    colour, shape = (
        category(
            "encoder", scale={"domain": encoders, "range": list(looks[:3])}, legend={"columns": 3}
        )
        for looks in (style.COLOURS, style.SHAPES)
    )
    axis = {"ticks": False, "grid": True, "tickBand": "extent"}
    place = {"y": category("category", sort=None, axis=axis), "color": colour}
    return place | {"yOffset": category("encoder", scale={"domain": encoders})}, shape


def distributions(found: Result) -> Drawing:
    rows, title = found.tables["distributions"], "Neurons shared by a pair (%)"

    def layers(tips: Spec) -> list[Spec]:
        place = _by_encoder(rows)[0]
        at = {key: place[key] for key in ("y", "yOffset")} | {"x": quantity("chance", title)}
        chance = mark("tick", rows, at, color=style.GREY, thickness=2, size=13, opacity=1)
        return [*_boxes(rows, place, title, tips), chance]

    key = ["Median, middle half and middle 90% of pairs.", "Grey tick: chance."]
    return one(_ranged(rows, _BY_ENCODER | _QUANTILES | {"chance": "Chance"}, 13, layers), key)


def _dumbbells(rows: pd.DataFrame, ends: dict[str, str], title: str, number: str) -> Drawing:
    """`ends` has the filled and then the hollow mark's column, with their headings."""
    filled, hollow = ends

    def layers(tips: Spec) -> list[Spec]:
        place, shape = _by_encoder(rows)
        look: Spec = {"axis": {"format": number, "tickCount": 5}}
        look["scale"] = {"padding": 8, "nice": False}
        start, end = ({"x": quantity(column, title, **look)} for column in (hollow, filled))
        point, outline = (
            place | {"shape": shape} | tips,
            {"stroke": place["color"] | {"legend": None}},
        )
        solid: Spec = {"filled": True, "opacity": 1}
        return [
            mark("rule", rows, place | start | {"x2": {"field": filled}}),
            mark(
                "point",
                rows,
                point | start | outline,
                fillOpacity=0,
                size=50,
                strokeWidth=1.5,
                **solid,
            ),
            mark("point", rows, point | end, size=70, **solid),
        ]

    key = [f"Filled: {ends[filled].lower()}.", f"Hollow: {ends[hollow].lower()}."]
    return one(_ranged(rows, _BY_ENCODER | ends, 13, layers), key)


def genus(found: Result) -> Drawing:
    ends = {"within": "Within a genus", "outside": "Across genera"}
    return _dumbbells(found.tables["genus"], ends, "Mean share of neurons (%)", "~f")


def table_one(found: Result) -> Drawing:
    ends = {"significant": "Ours", "paper": "The paper's"}
    return _dumbbells(found.table, ends, "Pairs significant under the paper's null", ".0%")


def correlations(found: Result) -> Drawing:
    table, colours = found.tables["correlations"], Colours("Spearman's ρ", -1, 1, diverging=True)
    cells = table[["n", "p"]].assign(
        column=table["encoder"], row=table["category"], value=table["rho"]
    )
    columns, rows = (list(cells[axis].unique()) for axis in ("column", "row"))
    grid = Grid(columns, rows, "Encoder", "Category", titled=False, row_height=20)
    return Drawing(
        [
            heatmaps.panel(
                cells[table["correlate"] == name],
                grid,
                colours,
                title=title,
                hover={"n": "n", "p": "p"},
            )
            for name, title in CORRELATES.items()
        ],
        key=["Each one's correlation with the overlap."],
    )
