// The app's address, and the browser's history. explorer/ui/inputs.py is the other end.
//
// An edit makes a new entry in the history, and a figure's state rewrites the present one. The server
// never writes the address: it reports its inputs, and hears what changed here.
const QUIET_MS = 400; // a slider that is still moving is not yet reported
const PATIENCE_MS = 3000;

class Address {
  hasServer = true;
  listeners = [];
  query = new URLSearchParams(location.search);
  sent = 0; // the number of the last message
  unheard = null; // all that the server has not yet confirmed

  constructor(pages) {
    this.pages = pages;
    this.page = this.pageHere();
    addEventListener("popstate", (event) => this.moved(event), true);
    // A server that was restarted must learn the inputs before the next edit, or that is lost.
    new MutationObserver(([{ target }]) => {
      if (this.server && target.dataset.testConnectionState === "CONNECTED") this.restore();
    }).observe(document.body, { subtree: true, attributeFilter: ["data-test-connection-state"] });
    addEventListener("pagehide", () => this.flush());
    // Whatever is pressed next must find the server up to date.
    for (const kind of ["pointerdown", "keydown"]) {
      addEventListener(kind, (e) => e.target.closest?.(".live-figure") || this.flush(), true);
    }
  }

  get busy() {
    return Boolean(this.unheard || this.leaving);
  }

  pageHere() {
    const name = location.pathname.split("/").pop();
    return this.pages.includes(name) ? name : "Home";
  }

  get(name) {
    return this.query.getAll(name);
  }

  listen(listener) {
    this.listeners.push(listener);
  }

  show(query) {
    this.query = query;
    this.listeners.forEach((listener) => listener());
  }

  set(changes, isEdit = false) {
    if (isEdit) this.flush();
    this.show(overlaid(this.query, changes));
    this.tell(changes);
    if (isEdit) this.write(true);
    if (isEdit) this.flush();
  }

  tell(changes, whole = false) {
    const earlier = whole ? { whole } : (this.unheard ?? { whole });
    this.unheard = { ...earlier, query: { ...earlier.query, ...changes }, number: ++this.sent };
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.flush(), QUIET_MS);
  }

  flush() {
    if (!this.timer) return;
    clearTimeout(this.timer);
    this.timer = null;
    this.write(false);
    this.send("message", { ...this.unheard, arrival: this.server.arrival });
  }

  write(isNew) {
    const search = `${this.query}` && `?${this.query}`;
    if (search !== location.search) {
      history[isNew ? "pushState" : "replaceState"](null, "", location.pathname + search);
    }
    remember(this.page, this.query);
  }

  // The address is right, and the server takes all its inputs from it.
  restore() {
    this.show(new URLSearchParams(location.search));
    this.tell(asObject(this.query), true);
    this.flush();
  }

  moved(event) {
    const before = this.page;
    clearTimeout(this.timer);
    Object.assign(this, { page: this.pageHere(), timer: null, unheard: null, leaving: null });
    this.query = new URLSearchParams(location.search);
    if (this.page === before) event.stopImmediatePropagation(); // Streamlit changes pages
    if (this.page === this.server?.page) this.restore();
  }

  receive(server, send) {
    const before = this.server;
    Object.assign(this, { server, send });
    if (server.page !== this.page) return; // it has yet to follow
    const arrived = server.arrival !== before?.arrival;
    if (arrived) {
      this.unheard = null;
      // After a lost connection, Streamlit gives a new session the address that the tab began with.
      const here = asObject(new URLSearchParams(location.search));
      if (sorted(server.arrived_at) !== sorted(here)) return this.restore();
    }
    const restored = this.unheard?.whole;
    if (server.heard >= this.unheard?.number) this.unheard = null;
    if (this.unheard?.whole) return;
    this.show(overlaid(new URLSearchParams(), { ...server.query, ...this.unheard?.query }));
    this.write(!arrived && !restored && server.edits > before.edits);
    for (const [page, values] of Object.entries(server.carried)) {
      remember(page, overlaid(remembered(page), values));
    }
    if (!this.unheard) this.leaving?.();
  }

  // A page opens as it was left, but for what the link says.
  follow(link) {
    const page = link.dataset.page;
    const leave = () => {
      if (this.leaving !== leave) return;
      const query = overlaid(remembered(page), asObject(new URLSearchParams(link.search)));
      history.pushState(null, "", link.pathname + (`${query}` && `?${query}`));
      dispatchEvent(new PopStateEvent("popstate"));
    };
    this.leaving = leave;
    if (this.server?.page !== this.page) return leave();
    // Text that was typed just before the click must reach the address first.
    this.tell({});
    this.flush();
    setTimeout(leave, PATIENCE_MS);
  }
}

function overlaid(query, changes) {
  const merged = new URLSearchParams();
  for (const [name, values] of Object.entries({ ...asObject(query), ...changes })) {
    for (const value of values.length ? values : [""]) merged.append(name, value);
  }
  return merged;
}

function asObject(query) {
  return Object.fromEntries([...query.keys()].map((name) => [name, query.getAll(name)]));
}

function sorted(query) {
  return JSON.stringify(Object.entries(query).sort());
}

function remembered(page) {
  return new URLSearchParams(sessionStorage.getItem(`inputs of ${page}`) ?? "");
}

function remember(page, query) {
  sessionStorage.setItem(`inputs of ${page}`, query);
}
