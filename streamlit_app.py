"""The home page: the question that each page answers, with a real figure."""

import streamlit as st

from explorer import upkeep
from explorer.teaching import gallery
from explorer.ui import figure, page, running, text
from explorer.ui.inputs import Inputs

page.start(
    "Home",
    "Crosslingual Explorer",
    "Do language models represent different languages alike? Every result here comes with its "
    "control, and every figure can go straight into a paper. These ones are precomputed.",
)
Inputs({}).report()
with st.container(key="gallery"):
    for exhibit in gallery.exhibits():
        with st.container(border=True):
            label = f"{exhibit.page}: {exhibit.question}"
            st.html(page.anchor(exhibit.page, label, more='class="question"'))
            text.prose(exhibit.about, "note")
            figure.still(exhibit.figure, exhibit.page.lower())
    with st.container(border=True):
        st.html(page.anchor("Tour", "Tour: New to all this?", more='class="question"'))
        text.prose("Six steps for a 20-minute class, each with something to try.", "note")
        # Only on request, because it imports torch.
        if st.toggle("Show this machine's device and models"):
            with running.in_place("device"), st.spinner("Finding the device…"):
                for name, value in upkeep.in_use().items():
                    text.prose(f"{name}: {value}.", "note")
page.finish()
