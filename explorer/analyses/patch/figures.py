"""Figures of live patches."""

import pandas as pd

from explorer.analyses.common import stats
from explorer.analyses.common.result import Result
from explorer.figures import bars as bar_charts
from explorer.figures import heatmaps, lines, style
from explorer.figures.drawing import Clicks, Drawing, Panel, Room, one
from explorer.figures.heatmaps import Colours, Grid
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
_SHARE = "Share among the answers"
_BAND = ("Low (5%)", "High (95%)")


def _bands(table: pd.DataFrame, column: str) -> tuple[pd.DataFrame | None, list[str]]:
    """The middle 90% of each kind of control, whose top edge is the one-sided 5% level."""
    drawn = table[table["condition"].isin(CONTROL_NAMES)]
    if drawn.empty:
        return None, []
    groups = drawn.groupby(["condition", "answer", "layer"], sort=False)[column]
    band = pd.DataFrame({"low": groups.quantile(0.05), "high": groups.quantile(0.95)}).reset_index()
    kinds = band["condition"].map(CONTROL_NAMES)
    band = band.assign(kind=kinds, series=band["answer"], x=band["layer"])
    own = ", in each answer's colour" * (band["answer"].nunique() > 1)
    looks = zip(lines.BAND_LOOKS, kinds.unique(), strict=False)
    key = [f"{look}: middle 90% of {kind}{own}." for look, kind in looks]
    return band[["kind", "series", "x", "low", "high"]], key


def _curves(found: Result, table: pd.DataFrame, column: str) -> pd.DataFrame:
    extra = table["condition"].isin(_EXTRA_CURVES) & (table["answer"] == found.values["answers"][0])
    rows = table[(table["condition"] == "patched") | extra]
    suffix = rows["condition"].map(
        {"patched": ""} | {k: f", {v}" for k, v in _EXTRA_CURVES.items()}
    )
    return pd.DataFrame({"series": rows["answer"] + suffix, "x": rows["layer"], "y": rows[column]})


def shares(found: Result) -> Drawing:
    table = found.table
    before = table[(table["condition"] == "baseline") & (table["layer"] == 1)]
    bands, key = _bands(table, "share")
    levels = pd.DataFrame({"kind": "no patch", "series": before["answer"], "y": before["share"]})
    axes = Axes(_SHARE, "Patched layer", ".0%", (0, 1), spread=_BAND)
    curves = lines.panel(_curves(found, table, "share"), axes, bands=bands, baselines=levels)
    return one(curves, ["Dashed: without a patch.", *key])


def effect(found: Result) -> Drawing:
    first = found.table[found.table["answer"] == found.values["answers"][0]]
    bands, key = _bands(first, "effect")
    axes, curves = Axes(_EFFECT, "Patched layer", spread=_BAND), _curves(found, first, "effect")
    return one(lines.panel(curves, axes, bands=bands, baselines=lines.level(0)), key)


def bars(found: Result, layer: int) -> Drawing:
    names = {"baseline": "before", "patched": "patched"}
    names |= {kind: f"{name} (mean)" for kind, name in CONTROL_NAMES.items()}
    rows = found.table[(found.table["layer"] == layer) & found.table["condition"].isin(names)]
    rows = rows.groupby(["condition", "answer"], sort=False)["share"].mean().reset_index()
    rows = pd.DataFrame(
        {"label": rows["answer"], "series": rows["condition"].map(names), "value": rows["share"]}
    )
    headings = {"label": "Answer", "series": "Condition", "value": _SHARE}
    colours = [style.COLOURS[4], style.COLOURS[2], *style.CONTROL_COLOURS]
    return one(bar_charts.panel(rows, headings, ".1%", colours, f"Patched at layer {layer}"))


def next_tokens(found: Result) -> Drawing:
    rows = found.tables["next_tokens"]
    rows = rows.assign(
        patch=rows["layer"].fillna(0).map(lambda layer: f"{layer:.0f}" if layer else "none"),
        text=rows["token"].str.strip().replace("", "␣"),
        percent=rows["probability"].map(lambda p: f"{p:.0%}" if p >= 0.005 else "<1%"),
        ink=(rows["probability"] > 0.55).map({True: "white", False: "black"}),
    )
    headings = {"patch": "Patched layer", "rank": "Rank", "text": "Token"}
    headings |= {"probability": "Probability"}

    def draw(room: Room) -> Spec:
        bare = {"ticks": False, "domain": False}
        place = {
            "x": category("rank", "Most likely next tokens", axis=bare | {"orient": "top"}),
            "y": category("patch", "Patched layer", sort=None, axis=bare),
        }
        scale = {"domain": [0, 1], "range": ["#F2F7FB", style.BLUE], "interpolate": "rgb"}
        fill = {"color": quantity("probability", scale=scale, legend=None)}
        width, count = room.width - 60, rows["patch"].nunique()
        cell, inked = width / rows["rank"].max(), place | {"fill": category("ink", scale=None)}
        # In a narrow cell the percentage goes below its token.
        token: Spec = {"align": "right", "dx": cell / 2 - 40, "limit": cell - 44}
        percent: Spec = {"align": "right", "dx": cell / 2 - 4}
        if stacked := cell < 100:
            token, percent = {"dy": -6, "limit": cell - 3, "fontSize": 10}, {"dy": 7}
        tips = {"tooltip": style.tooltip(rows, headings)}
        layers = [
            mark("rect", rows, place | fill | tips, stroke="white"),
            mark("text", rows, inked | {"text": category("text")} | tips, **token),
            mark("text", rows, inked | {"text": category("percent")}, fontSize=10, **percent),
        ]
        return style.layered(layers, width, min((22 + 7 * stacked) * count, room.height - 50))

    return one(Panel(draw, lambda: rows[list(headings)].rename(columns=headings)))


def grid(found: Result) -> Drawing:
    """A map of effects or of heads, beside the same map for the controls."""
    names, table = found.values["axes"], found.table
    colours = Colours.around_zero(names["value"], table["effect"])
    cells = table.filter(["word"]).assign(
        column=table["layer"].astype(str), row=table["label"], value=table["effect"]
    )
    columns, rows = (list(cells[axis].unique()) for axis in ("column", "row"))
    places = Grid(columns, rows, names["layer"], names["row"], row_height=20)
    panels = [
        heatmaps.panel(
            own,
            places,
            colours,
            title="Patched" if name == "patched" else f"Control: mean of {CONTROL_NAMES[name]}",
        )
        for name, own in cells.groupby(table["condition"], sort=False)
    ]
    opens = {"target_word": ["word"], "layer": ["column"]}
    clicks = Clicks(opens, "Click a cell to choose that patch.", is_edit=True)
    return Drawing(panels, clicks=clicks if "word" in cells else None)


def many(found: Result) -> Drawing:
    frames = []
    for condition, rows in found.tables["effects"].groupby("condition", sort=False):
        effects = rows.pivot(index="line", columns="layer", values="effect")
        test = stats.clustered_mean(effects.to_numpy(), effects.index.to_numpy())
        name = CONTROL_NAMES.get(condition, condition)
        columns = {"x": effects.columns, "y": test.mean, "low": test.low, "high": test.high}
        frames.append(pd.DataFrame({"series": name, **columns}))
    curves = pd.concat(frames, ignore_index=True)
    axes, controls = Axes(f"Mean {_EFFECT.lower()}", "Patched layer"), [*CONTROL_NAMES.values()]
    key = ["Bands: 95% intervals of the mean."] * bool(curves["low"].notna().any())
    return one(lines.panel(curves, axes, controls=controls, baselines=lines.level(0)), key)


def texts(found: Result) -> Drawing:
    names = {"baseline": "no patch", "patched": "patched", **CONTROL_NAMES}
    table = pd.DataFrame(
        {
            "Condition": found.table["condition"].map(names),
            "Continuation": "… " + found.table["text"].str.replace("\n", "↵"),
        }
    )
    groups = table.groupby("Condition", sort=False)["Continuation"]
    return one(bar_charts.texts(table, [[name, *own] for name, own in groups]))
