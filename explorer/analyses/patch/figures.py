"""Figures of live patches."""

import pandas as pd

from explorer.analyses.common.result import Result
from explorer.figures import heatmaps, lines, style
from explorer.figures.heatmaps import Colours
from explorer.figures.lines import Axes
from explorer.figures.style import Spec, category, mark, quantity

CONTROL_NAMES = {
    "cue": "other words for the cue",
    "unrelated": "unrelated states",
    "random": "random directions",
    "permuted": "permuted coordinates",
}
_EXTRA_CURVES = {"unmapped": "without the map", "contrast": "contrast prompt"}
_EFFECT = "Effect (nats)"


def _bands(table: pd.DataFrame, column: str) -> tuple[pd.DataFrame, list[str]]:
    """The middle 90% of each kind of control, whose top edge is the one-sided 5% level."""
    drawn = table[table["condition"].isin(CONTROL_NAMES)]
    if drawn.empty:
        return drawn, []
    groups = drawn.groupby(["condition", "answer", "layer"], sort=False)[column]
    band = pd.DataFrame({"low": groups.quantile(0.05), "high": groups.quantile(0.95)}).reset_index()
    band = band.assign(series=band["condition"] + band["answer"], x=band["layer"])
    looks = zip(lines.BAND_LOOKS, drawn["condition"].unique(), strict=False)
    key = [f"{look}: middle 90% of {CONTROL_NAMES[kind]}." for look, kind in looks]
    return band.rename(columns={"condition": "kind"})[["kind", "series", "x", "low", "high"]], key


def _curves(found: Result, table: pd.DataFrame, column: str) -> pd.DataFrame:
    extra = table["condition"].isin(_EXTRA_CURVES) & (table["answer"] == found.values["answers"][0])
    rows = table[(table["condition"] == "patched") | extra]
    suffix = rows["condition"].map(
        {"patched": ""} | {k: f", {v}" for k, v in _EXTRA_CURVES.items()}
    )
    return pd.DataFrame({"series": rows["answer"] + suffix, "x": rows["layer"], "y": rows[column]})


def shares(found: Result, width: int) -> Spec:
    table = found.table
    before = table[(table["condition"] == "baseline") & (table["layer"] == 1)]
    bands, key = _bands(table, "share")
    return lines.chart(
        _curves(found, table, "share"),
        Axes("Share among the answers", "Patched layer", ".0%", (0, 1)),
        width,
        bands=bands,
        baselines=pd.DataFrame({"series": before["answer"], "y": before["share"]}),
        key=["Dashed: without a patch.", *key],
    )


def effect(found: Result, width: int) -> Spec:
    first = found.table[found.table["answer"] == found.values["answers"][0]]
    bands, key = _bands(first, "effect")
    axes = Axes(_EFFECT, "Patched layer")
    return lines.chart(
        _curves(found, first, "effect"), axes, width, bands=bands, baselines=lines.level(0), key=key
    )


def bars(found: Result, width: int, layer: int | None = None) -> Spec:
    layer = layer or found.values["best_layer"]
    names = {"baseline": "before", "patched": f"patched at layer {layer}"}
    names |= {kind: f"{name} (mean)" for kind, name in CONTROL_NAMES.items()}
    rows = found.table[(found.table["layer"] == layer) & found.table["condition"].isin(names)]
    rows = rows.groupby(["condition", "answer"], sort=False)["share"].mean().reset_index()
    rows["condition"] = rows["condition"].map(names)
    order = list(rows["condition"].unique())
    colours = [style.COLOURS[4], style.COLOURS[2], "#B5B5B5", style.GREY, "#5A5A5A"][: len(order)]
    place = {
        "y": category("answer", sort=None, axis={"ticks": False}),
        "yOffset": category("condition", scale={"domain": order}),
        "x": quantity(
            "share",
            "Share among the answers",
            scale={"domain": [0, 1.1]},
            axis={"format": ".0%", "values": [0, 0.25, 0.5, 0.75, 1]},
        ),
    }
    legend = {"orient": "bottom", "columns": 1 if width < style.NARROW else 3}
    colour = category("condition", scale={"domain": order, "range": colours}, legend=legend)
    layers = [
        mark("bar", rows, place | {"color": colour}),
        mark(
            "text",
            rows,
            place | {"text": quantity("share", format=".1%")},
            align="left",
            dx=4,
        ),
    ]
    return style.panel(layers, width - 90, 24 * len(rows))


def next_tokens(found: Result, width: int) -> Spec:
    rows = found.tables["next_tokens"]
    rows = rows[rows["rank"] <= (5 if width > style.NARROW else 3)]
    rows = rows.assign(
        patch=rows["layer"].fillna(0).map(lambda layer: f"{layer:.0f}" if layer else "none"),
        text=rows["token"].str.strip().str.slice(0, 12).replace("", "␣"),
        percent=rows["probability"].map(lambda p: f"{p:.0%}" if p >= 0.005 else "<1%"),
        ink=(rows["probability"] > 0.55).map({True: "white", False: "black"}),
    )
    place = {
        "x": category(
            "rank",
            "Most likely next tokens",
            axis={"orient": "top", "ticks": False, "domain": False},
        ),
        "y": category("patch", "Patched layer", sort=None, axis={"ticks": False, "domain": False}),
    }
    fill = quantity(
        "probability",
        scale={"domain": [0, 1], "range": ["#F2F7FB", style.BLUE], "interpolate": "rgb"},
        legend=None,
    )
    inked = place | {"fill": category("ink", scale=None)}
    layers = [
        mark(
            "rect",
            rows,
            place | {"color": fill, "tooltip": style.tooltip(rows, "token", "probability")},
            stroke="white",
        ),
        mark("text", rows, inked | {"text": category("text")}, align="right", dx=14),
        mark("text", rows, inked | {"text": category("percent")}, align="left", dx=19, fontSize=11),
    ]
    return style.panel(layers, width - 70, 22 * rows["patch"].nunique())


def grid(found: Result, width: int) -> Spec:
    """A map of effects or of heads, beside the same map for the controls."""
    names, table = found.values["axes"], found.table
    colours = Colours.around_zero(names["value"], table["effect"])
    conditions = list(table["condition"].unique())
    across = len(conditions) if width > 1.5 * style.NARROW else 1
    panels = []
    for condition in conditions:
        rows = table[table["condition"] == condition]
        cells = pd.DataFrame(
            {"column": rows["layer"].astype(str), "row": rows["label"], "value": rows["effect"]}
        )
        title = (
            "Patched" if condition == "patched" else f"Control: mean of {CONTROL_NAMES[condition]}"
        )
        order = [list(cells[axis].unique()) for axis in ("column", "row")]
        panels.append(
            heatmaps.chart(
                cells,
                order[0],
                order[1],
                colours,
                width / across - 20,
                title=title,
                x_title=names["layer"],
                y_title=names["row"],
                row_height=20,
            )
        )
    return style.arranged(panels, across)


def many(found: Result, width: int) -> Spec:
    table = found.table
    names = table["condition"].map({"patched": "patched", **CONTROL_NAMES})
    curves = pd.DataFrame({"series": names, "x": table["layer"], "y": table["mean"]})
    curves = curves.assign(low=table["mean"] - table["std"], high=table["mean"] + table["std"])
    return lines.chart(
        curves,
        Axes(f"Mean {_EFFECT.lower()}", "Patched layer"),
        width,
        controls=list(CONTROL_NAMES.values()),
        baselines=lines.level(0),
        key=["Bands: one standard deviation over the prompts."],
    )


def texts(found: Result, width: int) -> Spec:
    names = {"baseline": "no patch", "patched": "patched", **CONTROL_NAMES}
    rows = found.table.assign(condition=found.table["condition"].map(names))
    place = {
        "y": category("condition", sort=None, axis={"ticks": False, "domain": False}),
        "x": {"value": 8},
        "text": category("text"),
    }
    rows["text"] = "… " + rows["text"].str.replace("\n", "↵")
    words = mark("text", rows, place, align="left", fontSize=14, limit=width - 130)
    return style.panel([words], width - 120, 30 * len(rows))
