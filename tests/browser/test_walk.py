"""A seeded random walk. A plain model of a browser's history says what each page must show."""

import os
import random

import pandas as pd
import pytest

from explorer.data import facts
from explorer.models.catalogue import goldfish
from tests.browser.driving import (
    caption,
    choose,
    click_cell,
    control,
    errors,
    go_to,
    marks,
    press,
    settle,
    type_into,
    typed,
    upload,
    visit,
)

pytestmark = pytest.mark.browser
STEPS = 50
SIDES = {"eng_Latn": "English", "fra_Latn": "French", "deu_Latn": "German"}
MODELS = {"source_model": goldfish("deu"), "target_model": goldfish("fra")}
LINKS = {
    "Patching": MODELS
    | {"source_prompt": "Ein Hund", "answers": "a, b", "controls": 2, "layer": 1},
    "Similarity": {"sides": [f"{code}={goldfish(code)}" for code in SIDES], "n": 12, "layer": 1},
    "Neurons": {"languages": ["deu_Latn", "fin_Latn", "rus_Cyrl"]},
}
START = {
    "Patching": {"prompt": "Ein Hund", "answers": "a, b", "layer": 1},
    "Similarity": {"corpus": "Starter", "layer": 1, "pair": ("English", "French")},
    "Neurons": {"category": "Number", "k": 50},
}


class Walk:
    def __init__(self, page, folder, seed):
        self.page, self.folder, self.random = page, folder, random.Random(seed)
        self.history, self.at, self.left = [], -1, dict(START)

    @property
    def name(self):
        return self.history[self.at][0]

    @property
    def state(self):
        return self.history[self.at][1]

    @property
    def broken(self):
        return self.state.get("answers") == "a, a" or self.state.get("corpus", "").startswith("bad")

    def push(self, name, state):
        self.history[self.at + 1 :] = [(name, state)]
        self.at += 1

    def edit(self, number):
        if self.name == "Patching":
            field = self.random.choice(["prompt", "answers"])
            text = f"Ein Hund {number}" if field == "prompt" else f"a, b{number}"
            text = "a, a" if field == "answers" and not self.broken and number % 2 else text
            type_into(self.page, "Source prompt" if field == "prompt" else "Answers", text)
        elif self.name == "Similarity":
            field, text = "corpus", f"{'good' if number % 3 else 'bad'}{number}.csv"
            rows = pd.DataFrame(facts.rows("sentences", "starter"))[number : number + 20]
            rows = rows[list(SIDES)].set_axis(list(SIDES) if number % 3 else list("xyz"), axis=1)
            rows.to_csv(self.folder / text, index=False)
            upload(press(self.page, "Upload a corpus"), self.folder / text).keyboard.press("Escape")
        else:
            field = "category"
            text = self.random.choice(
                [c for c in ("Number", "Case", "Tense") if c != self.state[field]]
            )
            choose(self.page, "Category", text)
        self.push(self.name, self.state | {field: text})

    def browse(self, _):
        """A figure's state makes no new entry in the history."""
        if self.broken:
            return
        number = self.random.randint(1, 4)
        if self.name == "Patching":
            control(self.page, "bars", "Patched layer").fill(str(number - 1))
            changes = {"layer": number}
        elif self.name == "Neurons":
            control(self.page, "matrix", "Neurons (k)").fill(str(10 * number - 1))
            changes = {"k": 10 * number}
        else:
            control(self.page, "heatmaps", "Layer").fill(str(number))
            pair = self.random.sample(list(SIDES.values()), 2)
            click_cell(self.page, "heatmaps", *pair, self.random.randrange(3))
            changes = {"layer": number, "pair": tuple(s for s in SIDES.values() if s in pair)}
        self.history[self.at] = self.name, self.state | changes

    def leave(self, _):
        name = self.random.choice([name for name in LINKS if name != self.name])
        go_to(self.page, name)
        self.push(name, self.left[name])

    def back(self, _):
        if self.at > len(LINKS) - 1:
            self.page.go_back()
            self.at -= 1

    def forward(self, _):
        if self.at < len(self.history) - 1:
            self.page.go_forward()
            self.at += 1

    def reload(self, _):
        self.page.reload()

    def check(self):
        page, state = settle(self.page), self.state
        self.left[self.name] = state
        assert f"/{self.name}?" in page.url and page.title().startswith(self.name)
        assert bool(errors(page)) == self.broken
        if self.name == "Patching":
            assert (typed(page, "Source prompt"), typed(page, "Answers")) == (
                state["prompt"],
                state["answers"],
            )
        elif self.name == "Similarity":
            assert (
                page.get_by_role("combobox", name="Corpus")
                .input_value()
                .startswith(state["corpus"])
            )
        if self.broken:
            assert not marks(page, "")
        elif self.name == "Patching":
            said = caption(page, "bars")
            assert f"“{state['prompt']}”" in said and f"Answers: {state['answers']}." in said
            self.shows(
                "bars", "Patched layer", state["layer"], f"Patched at layer {state['layer']}"
            )
        elif self.name == "Similarity":
            said = caption(page, "curves")
            assert " and ".join(state["pair"]) in said and state["corpus"] in said
            self.shows("heatmaps", "Layer", state["layer"], f"Matched, layer {state['layer']}")
            self.shows("curves", "Layer", state["layer"], " – ".join(state["pair"]))
        else:
            title = f"{state['category']} in mBERT, layer 12, top {state['k']}"
            assert page.get_by_role("combobox", name="Category").input_value() == state["category"]
            self.shows("matrix", "Neurons (k)", state["k"], title)

    def shows(self, figure, slider, value, title):
        assert control(self.page, figure, slider).get_attribute("aria-valuetext") == str(value)
        assert title in self.page.locator(f".st-key-figure-{figure} svg.marks").text_content()


def test_nothing_is_lost_and_the_figure_matches_its_controls(app, page, tmp_path):
    walk = Walk(page, tmp_path, int(os.environ.get("WALK_SEED", 0)))
    for name, query in LINKS.items():
        visit(page, app.link(name, **query))
        walk.push(name, START[name])
    moves = [walk.edit, walk.browse, walk.leave, walk.back, walk.forward, walk.reload]
    for number in range(STEPS):
        (move,) = walk.random.choices(moves, [5, 3, 4, 5, 3, 1])
        print(number, move.__name__, walk.name)
        move(number)
        walk.check()
