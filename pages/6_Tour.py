import streamlit as st

from explorer.ui import page, text, tour
from explorer.ui.inputs import Inputs

page.start("Tour", "A tour in six steps")
inputs = Inputs(tour.DEFAULTS)
names = {key: f"{number}. {step.title}" for number, (key, step) in enumerate(tour.STEPS.items(), 1)}
key = inputs.buttons("step", "Step", names, label_visibility="collapsed")
step = tour.STEPS[key]

words, picture = st.columns([1, 1.85], gap="medium")
with words:
    for paragraph in step.paragraphs:
        text.prose(paragraph)
    with st.container(border=True):
        text.prose(f"Try it: {step.task}")
        step.ask(inputs)
    if following := list(names)[list(names).index(key) + 1 :]:
        st.button("Next step", type="primary", on_click=inputs.set, kwargs={"step": following[0]})
inputs.remember()
with picture:
    step.show(inputs)
