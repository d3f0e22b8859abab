"""What `fit_map` returns."""

from typing import ClassVar

import pandas as pd

from explorer.analyses.common import verdicts
from explorer.analyses.common.figure import View
from explorer.analyses.common.result import Result
from explorer.analyses.common.verdicts import Verdict
from explorer.analyses.maps import figures
from explorer.figures import controls
from explorer.figures.controls import Control

METHODS = {"procrustes": "Procrustes", "ridge": "ridge"}


class FitMapResult(Result):
    """`.arrays` has the matrices [layer, source channel, target channel] and the shifts."""

    VIEWS: ClassVar = {
        "retrieval": View("Retrieval by layer", figures.retrieval),
        "spaces": View("Both spaces", figures.spaces),
    }
    AXES = ("Target layer", "Held-out words retrieved", "chance")

    source: str
    target: str
    models: list[str]
    sentences: int
    fitted_pairs: int
    held_out_pairs: int
    best_layer: int
    picture: pd.DataFrame
    headline: pd.DataFrame

    @property
    def description(self) -> str:
        return (
            f"a {METHODS[self.settings['method']]} map fitted on "
            f"{self.provenance['data']['corpus']}"
        )

    def judge(self) -> Verdict:
        row = self.table.loc[self.best_layer]
        levels = {"no map": row["unmapped"], "chance": row["chance"]}
        layers = len(self.table)
        verdict = verdicts.on_share(
            "The map", row["retrieval"], self.held_out_pairs, levels, layers
        )
        return verdict.after(
            f"At layer {self.best_layer}, the map finds the partner of {row['retrieval']:.1%} of "
            f"{self.held_out_pairs:,} held-out words."
        )

    def judge_spaces(self, layer: int) -> Verdict:
        row = self.table.loc[layer]
        unmapped = "" if pd.isna(row["unmapped"]) else f"{row['unmapped']:.1%} without it and "
        return Verdict(
            f"At layer {layer}, retrieval is {row['retrieval']:.1%} with the map, against "
            f"{unmapped}{row['chance']:.1%} by chance. The picture has two dimensions only.",
            None,
        )

    def choice_of_layer(self) -> Control:
        return controls.layers(self.table["layer"], self.best_layer)

    def describe(self) -> str:
        return (
            f"From {self.source} to {self.target}: {self.description}, one for each layer, on "
            f"{self.fitted_pairs:,} aligned word pairs of {self.sentences:,} sentences. Retrieval "
            "is by cosine among the words of held-out sentences. Controls: no map, and chance."
        )
