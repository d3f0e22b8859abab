import streamlit as st

from explorer.analyses.patch.request import Patch
from explorer.runtime import cache
from explorer.ui import figure, mapping, opening, page, patch_form, patch_views, running, text

page.start("Patching", "Patch one prompt into another")
inputs = patch_form.restore()
form, output = st.columns([1, 1.85], gap="medium")
with form:
    arguments = patch_form.draw(inputs)
inputs.remember()

with output:
    opening.notices()
    top = st.empty()
    with st.container():
        if (through := mapping.argument(inputs)) is None:
            st.stop()
        arguments |= through
        whole = running.prepare(Patch, "patch", **arguments, **patch_form.controls(inputs))
        if whole is None:
            st.stop()
        # The curve is drawn first, and its control band follows.
        if inputs["controls"] and not cache.holds(whole.key):
            curve = running.now(Patch, "curve", **arguments, controls=0)
            if curve is None:
                st.stop()
            with top.container():
                text.tokens(curve.tokens)
                figure.chart(curve)
        result = running.finish(whole, "controls")
        if result is None:
            st.stop()
    with top.container():
        text.tokens(result.tokens)
        figure.whole(result, "shares")
        patch_views.controls(result)

    st.subheader("Before and after")
    layers = range(int(result.table["layer"].max()) + 1)
    names = {layer: f"Layer {layer}" for layer in layers}
    names[0] = f"Largest effect (layer {result.best_layer})"
    layer = inputs.select("layer", "Patched at", names, width=220) or result.best_layer
    figure.show(result, "bars", "bars", layer=layer)

    st.subheader("What the target would say next")
    figure.show(result, "next-tokens", "next_tokens", table="next_tokens")
    figure.pinned(result)
    patch_views.draw(inputs, arguments, result, layer)
