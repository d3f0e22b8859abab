import streamlit as st

from explorer.analyses.patch.request import Patch
from explorer.figures import tokens
from explorer.runtime import cache
from explorer.ui import figure, mapping, page, patch_form, patch_views, running

page.start("Patching", "Patch one prompt into another")
inputs = patch_form.restore()
form, output = st.columns([1, 1.85], gap="medium")
with form:
    arguments = patch_form.draw(inputs)
inputs.report()

with output:
    with st.container():
        if (through := mapping.argument(inputs)) is None:
            st.stop()
        arguments |= through
        whole = arguments | patch_form.controls(inputs)
        result = running.precomputed(Patch, **whole)
        prepared = None if result else running.prepare(Patch, "patch", **whole)
    # The curve is drawn first, and its control band follows.
    slow = prepared and inputs["controls"] and not cache.holds(prepared.key)
    top = st.empty() if slow else st.container()
    with st.container():
        if slow:
            if (curve := running.now(Patch, "curve", **arguments, controls=0)) is None:
                st.stop()
            with top.container():
                st.html(tokens.as_html(curve.tokens, clickable=True))
                figure.preview(curve)
        if prepared:
            result = running.finish(prepared, "controls")
    if result is None:
        st.stop()
    with top.container() if slow else top:
        st.html(tokens.as_html(result.tokens, clickable=True))
        figure.show(result, "shares", pin=True)
        patch_views.remarks(result)

    st.subheader("Before and after")
    figure.show(result, "bars", "bars", parts=("controls", "verdict"))
    st.subheader("What the target would say next")
    figure.show(result, "next-tokens", "next_tokens", parts=())
    figure.pinned(result)
    patch_views.draw(inputs, arguments, result)
page.finish()
