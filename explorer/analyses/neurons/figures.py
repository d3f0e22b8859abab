"""Figures of probes and of the neurons that languages share."""

import numpy as np
import pandas as pd

from explorer.analyses.common.result import Result
from explorer.errors import ExplorerError, require_choice
from explorer.figures import heatmaps, lines, style
from explorer.figures.heatmaps import Colours
from explorer.figures.lines import Axes
from explorer.figures.style import Spec, category, mark, quantity

CORRELATES = {
    "values": "Number of values",
    "syntax": "Syntactic similarity",
    "pretraining": "Pre-training size",
}


def sides_of(found: Result) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The probes of the matrix's rows and of its columns, by language, each with its label.

    A weak probe's label has a dagger.
    """
    probes = found.tables["probes"].set_index("language")
    probes["label"] = probes["name"] + np.where(probes["weak"], " †", "")
    sides = [rows for _, rows in probes.groupby("category", sort=False)]
    return sides[0], sides[-1]


def _order(found: Result, order: str) -> tuple[list[str], list[str]]:
    """The rows' and the columns' labels. They come by family and genus."""
    require_choice("order", order, ("family", "clustering"))
    rows, columns = (list(side["label"]) for side in sides_of(found))
    if order == "clustering" and len(rows) > 2 and len(found.values["categories"]) == 1:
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
    return [", ".join(known).capitalize() + ".", f"Orange square: significant{null}.{weak}"]


def overlap(found: Result, width: int, order: str = "family", clickable: bool = False) -> Spec:
    table, (first, second), categories = found.table, sides_of(found), found.values["categories"]
    crossed = len(categories) > 1
    pairs = table[["shared", "p_holm"]].assign(
        row=table["language_a"].map(first["label"]),
        column=table["language_b"].map(second["label"]),
        value=table["percent"],
        marked=table["significant"],
    )
    rows, columns = _order(found, order)
    colours = Colours("Neurons shared (%)", 0, max(10.0, found.values["largest"]), ".0f")
    spec = heatmaps.chart(
        pairs if crossed else heatmaps.mirrored(pairs),
        columns,
        rows,
        colours,
        width,
        x_title=categories[-1] if crossed else None,
        y_title=categories[0] if crossed else None,
        hover=["shared", "p_holm"],
        clickable=clickable,
    )
    return spec | {"title": {"text": found.values["title"], "subtitle": _references(found)}}


def transfer(found: Result, width: int, order: str = "family") -> Spec:
    table, labels = found.tables["transfer"], sides_of(found)[0]["label"]
    if table.empty:
        raise ExplorerError(
            "Transfer is measured for one category's 50 neurons: set k to 50, against no other."
        )
    cells = pd.DataFrame(
        {
            "row": table["probe"].map(labels),
            "column": table["neurons"].map(labels),
            "value": table["nmi"],
            "marked": table["above_random"],
        }
    )
    random = cells.assign(
        column="Random neurons", value=table["random"], marked=False
    ).drop_duplicates("row")
    names = [name for name in _order(found, order)[0] if name in set(cells["row"])]
    spec = heatmaps.chart(
        pd.concat([random, cells], ignore_index=True),
        ["Random neurons", *names],
        names,
        Colours("Test NMI (below 0 drawn as 0)", 0, max(0.1, float(cells["value"].max()))),
        width,
        x_title="Whose neurons",
        y_title="Whose probe and words",
    )
    key = "Orange square: above 0, and above 95% of random sets."
    return spec | {"title": {"text": found.values["title"], "subtitle": key}}


def probe(found: Result, width: int, measure: str = "nmi") -> Spec:
    require_choice("measure", measure, ("nmi", "accuracy"))
    series = {
        measure: "chosen neurons",
        f"random_{measure}": "random neurons",
        f"control_{measure}": "shuffled labels",
    }
    accuracy = measure == "accuracy"
    return lines.chart(
        lines.long(found.table, "k", series),
        Axes(
            "Test accuracy" if accuracy else "Test NMI",
            "Neurons used (k)",
            ".0%" if accuracy else "~f",
        ),
        width,
        controls=["random neurons", "shuffled labels"],
        baselines=lines.level(found.values["majority"] if accuracy else 0),
        key=["Dashed: always the commonest value." if accuracy else "Dashed: no information."],
    )


def _boxes(rows: pd.DataFrame, place: Spec, title: str) -> list[Spec]:
    """From quantiles: whiskers at 5% and 95%, a box for the middle half, and the median."""

    def span(low: str, high: str) -> Spec:
        return place | {"x": quantity(low, title, axis={"tickCount": 6}), "x2": {"field": high}}

    median = {key: value for key, value in place.items() if key != "color"} | {
        "x": quantity("median", title)
    }
    return [
        mark("rule", rows, span("q05", "q95")),
        mark("bar", rows, span("q25", "q75") | {"tooltip": style.tooltip(rows, *rows)}),
        mark(
            "point",
            rows,
            median,
            shape="diamond",
            fill="white",
            stroke="black",
            strokeWidth=1,
            size=40,
            opacity=1,
        ),
    ]


def neuron_values(found: Result, width: int) -> Spec:
    rows = found.table
    place = {
        "y": category("value", found.values["category"], sort=None),
        "color": {"value": style.BLUE},
    }
    layers = _boxes(rows, place, f"Activation of neuron {found.values['neuron']}")
    heading = {
        "text": found.values["title"],
        "subtitle": "Median, middle half and middle 90% of the words.",
    }
    return style.panel(layers, width - 110, 30 * len(rows) + 10, heading)


def _by_encoder(rows: pd.DataFrame) -> tuple[Spec, Spec]:
    """Categories down the side, an encoder a colour; and a shape to go with the colour."""
    encoders = list(rows["encoder"].unique())
    legend = {"orient": "bottom"}
    place = {
        "y": category(
            "category", sort=None, axis={"ticks": False, "grid": True, "tickBand": "extent"}
        ),
        "yOffset": category("encoder", scale={"domain": encoders}),
        "color": category(
            "encoder", scale={"domain": encoders, "range": list(style.COLOURS[:3])}, legend=legend
        ),
    }
    return place, category(
        "encoder", scale={"domain": encoders, "range": list(style.SHAPES[:3])}, legend=legend
    )


def distributions(found: Result, width: int) -> Spec:
    rows = found.tables["distributions"]
    title = "Neurons shared by a pair (%)"
    place = _by_encoder(rows)[0]
    chance = mark(
        "tick",
        rows,
        {key: place[key] for key in ("y", "yOffset")} | {"x": quantity("chance", title)},
        color=style.GREY,
        thickness=2,
        size=13,
        opacity=1,
    )
    heading = {
        "text": "",
        "subtitle": ["Median, middle half and middle 90% of pairs.", "Grey tick: chance."],
    }
    return style.panel([*_boxes(rows, place, title), chance], width - 110, 13 * len(rows), heading)


def _dumbbells(
    rows: pd.DataFrame, filled: str, hollow: str, title: str, key: str, width: int, number: str
) -> Spec:
    place, shape = _by_encoder(rows)
    look = {"axis": {"format": number, "tickCount": 5}, "scale": {"padding": 8, "nice": False}}
    start, end = (quantity(column, title, **look) for column in (hollow, filled))
    point = place | {"shape": shape, "tooltip": style.tooltip(rows, *rows)}
    layers = [
        mark("rule", rows, place | {"x": start, "x2": {"field": filled}}),
        mark(
            "point",
            rows,
            point | {"x": start},
            fillOpacity=0,
            filled=True,
            size=50,
            opacity=1,
            strokeWidth=1.5,
        ),
        mark("point", rows, point | {"x": end}, filled=True, size=70, opacity=1),
    ]
    layers[1]["encoding"]["stroke"] = place["color"] | {"legend": None}
    return style.panel(layers, width - 110, 13 * len(rows), {"text": "", "subtitle": key})


def genus(found: Result, width: int) -> Spec:
    key = "Filled: within a genus. Hollow: across genera."
    return _dumbbells(
        found.tables["genus"], "within", "outside", "Mean share of neurons (%)", key, width, "~f"
    )


def table_one(found: Result, width: int) -> Spec:
    title, key = "Pairs significant under the paper's null", "Filled: ours. Hollow: the paper's."
    return _dumbbells(found.table, "significant", "paper", title, key, width, ".0%")


def correlations(found: Result, width: int) -> Spec:
    table = found.tables["correlations"]
    across = 3 if width > 1.5 * style.NARROW else 1
    colours = Colours("Spearman's ρ with the overlap", -1, 1, diverging=True)
    columns, names = list(table["encoder"].unique()), list(table["category"].unique())
    panels = []
    for correlate, title in CORRELATES.items():
        rows = table[table["correlate"] == correlate]
        cells = rows[["n", "p"]].assign(
            column=rows["encoder"], row=rows["category"], value=rows["rho"]
        )
        panels.append(
            heatmaps.chart(
                cells,
                columns,
                names,
                colours,
                width / across - 20,
                title=title,
                hover=["n", "p"],
                row_height=20,
            )
        )
    return style.arranged(panels, across)
