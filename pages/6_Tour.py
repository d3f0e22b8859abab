import streamlit as st

from explorer.analyses.patch.request import Patch
from explorer.teaching import examples, tour
from explorer.ui import browser, figure, page, running, text
from explorer.ui.inputs import Inputs

DEFAULTS = {
    "step": "states", "layer": 0, "language": "fra_Latn", "n": 200, "country": "Italy",
    "mapped": True, "category": "Number", "pair": [],
}  # fmt: skip

page.start("Tour", "A tour in six steps")
inputs = Inputs(DEFAULTS)
names = {key: f"{number}. {step.title}" for number, (key, step) in enumerate(tour.STEPS.items(), 1)}
key = inputs.buttons("step", "Step", names, label_visibility="collapsed", wrap=True)
step = tour.STEPS[key]

words, picture = st.columns([1, 2.2], gap="medium")
with words:
    for paragraph in step.paragraphs:
        text.prose(paragraph)
    with st.container(border=True):
        text.prose(f"Try it: {step.task}")
        if key == "patch":
            inputs.text("country", "Or type your own, which runs GPT-2")
inputs.report()
if inputs.notes.get("step") != key:
    inputs.notes.update(step=key, since=inputs.occasion)
browser.reveal("nav.menu", inputs.notes["since"], "end")

with picture:
    word = inputs["country"]
    if key != "patch" or word in examples.COUNTRIES:
        figure.series(step.figures(), "step", f"tour {key}")
    elif own := running.now(Patch, "step", **examples.capital_of(word.strip())):
        figure.series(tour.patches({word: own}), "step", f"tour {word} {own.digest}")
    if following := list(names)[list(names).index(key) + 1 :]:
        st.button("Next step", type="primary", on_click=lambda: inputs.edit(step=following[0]))
page.finish()
