// What the server can ask of the browser. explorer/ui/browser.py calls these by name.
function startApp(pages) {
  const address = new Address(pages);
  const viewers = new Map(); // by name. A viewer outlives its place, so its charts stay compiled
  const done = new Set();
  const once = (act) => (component) => {
    if (!done.has(component.data.id)) act(component.data);
    done.add(component.data.id);
  };

  document.addEventListener("click", (event) => {
    const [link, edit] = ["a[data-page]", "[data-edit]"].map((kind) => event.target.closest(kind));
    if (edit) address.set(JSON.parse(edit.dataset.edit), true);
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    if (link.dataset.page !== address.page) address.follow(link);
  });

  // In a prompt, Enter runs and Shift+Enter starts a line. A touch keyboard has no Shift+Enter.
  addEventListener("keydown", (event) => {
    const plain = event.key === "Enter" && !(event.shiftKey || event.ctrlKey || event.isComposing);
    const inPrompt = event.target.matches?.("[class*=st-key-prompt-] textarea");
    if (!plain || !inPrompt || matchMedia("(pointer: coarse)").matches) return;
    event.preventDefault();
    const apply = { key: "Enter", ctrlKey: true, bubbles: true };
    event.target.dispatchEvent(new KeyboardEvent("keydown", apply));
  }, true);

  return {
    address,
    report: ({ data, setStateValue }) => address.receive(data, setStateValue),
    figure({ data: { name, parts, packed }, parentElement }) {
      if (!viewers.has(name)) {
        viewers.set(name, new explorer.Viewer(document.createElement("div"), address, parts));
      }
      const viewer = Object.assign(viewers.get(name), { parts });
      if (viewer.element.parentNode !== parentElement) parentElement.append(viewer.element);
      viewer.load(packed);
    },
    save: once(({ file, content }) => {
      const bytes = Uint8Array.from(atob(content), (character) => character.charCodeAt(0));
      const href = URL.createObjectURL(new Blob([bytes]));
      Object.assign(document.createElement("a"), { href, download: file }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60_000);
    }),
    reveal: once(({ selector, block }) =>
      setTimeout(() => document.querySelector(selector)?.scrollIntoView({ block }), 100),
    ),
  };
}
