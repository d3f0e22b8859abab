// A term's meaning opens on hover, on a tap, and when the keyboard reaches it.
function explainTerms(meanings) {
  const bubble = Object.assign(document.createElement("div"), { id: "term-meaning", hidden: true });
  bubble.setAttribute("role", "tooltip");
  document.body.append(bubble);

  function show(term) {
    bubble.hidden = !term;
    if (!term) return;
    bubble.textContent = meanings[term.dataset.term];
    term.setAttribute("aria-describedby", bubble.id);
    const { left, top, bottom } = term.getBoundingClientRect();
    const below = bottom + bubble.offsetHeight + 8 < innerHeight;
    bubble.style.left = `${Math.max(6, Math.min(left, innerWidth - bubble.offsetWidth - 6))}px`;
    bubble.style.top = `${below ? bottom + 4 : top - bubble.offsetHeight - 4}px`;
  }

  const termOf = (element) => element?.closest?.("dfn[data-term]");
  const focused = () => termOf(document.activeElement);
  for (const kind of ["mouseover", "focusin", "click"]) {
    document.addEventListener(kind, (event) => show(termOf(event.target) ?? focused()));
  }
  document.addEventListener("focusout", () => show(null));
  document.addEventListener("scroll", () => show(focused()), true);
  document.addEventListener("keydown", (event) => event.key === "Escape" && show(null));
}
