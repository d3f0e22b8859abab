"""The home page: what this is, a picture of each page, and the device and models in use."""

import streamlit as st

from explorer import upkeep
from explorer.ui import page, running, text

ABOUT = {
    "Patching": (
        "Type two prompts, and watch one model's hidden state steer another, layer by layer."
    ),
    "Sweep": "The same patch on up to 5,000 minimal pairs, with its controls and tests.",
    "Maps": "Fit a map between two models, and see whether it carries meaning across.",
    "Similarity": (
        "Pick languages, and see by CKA how alike their models arrange sentences and words."
    ),
    "Neurons": "Browse the neurons that 43 languages share for 14 grammatical categories.",
    "Tour": "New to this? Six steps for a 20-minute class, each with something to try.",
}

page.start(
    "Home",
    "Crosslingual Explorer",
    "Do language models represent different languages alike? Every result here comes with its "
    "control, and every figure can go straight into a paper.",
)
names = list(ABOUT)
for row in (names[:3], names[3:]):
    for column, name in zip(st.columns(3, border=True), row, strict=True):
        with column:
            st.page_link(page.PAGES[name], label=f"**{name}**", icon=":material/arrow_forward:")
            st.image(page.PICTURES / f"{name.lower()}.png", width="stretch")
            text.prose(ABOUT[name])

# Last, because it imports torch.
with running.in_place("device"), st.spinner("Finding the device…"):
    from explorer.models import device, store

    at_hand, loaded = (", ".join(m) or "none" for m in (upkeep.models_at_hand(), store.in_use()))
    text.prose(
        f"Device: {device.describe()}. Models at hand: {at_hand}. In memory: {loaded}.", "note"
    )
