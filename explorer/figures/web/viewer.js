// A live figure: its controls, chart, verdict and caption. explorer/figures/live.py packs it.
//
// Its state is in an address, which has get(name), set(changes, isEdit) and listen(callback).
// Figures that share an address, and a control's name, move together.
const MOST_CHARTS = 12;

class Viewer {
  // `parts` names what is shown besides the chart: "controls", "verdict", "notes" and "caption".
  // With "members", the items that a clicked cell lists can be clicked too.
  constructor(element, address, parts) {
    Object.assign(this, { element, address, parts, drawing: Promise.resolve() });
    this.bar = make("div", { className: "figure-controls" });
    this.stage = make("div", { className: "figure-chart" });
    this.readout = make("div", { className: "figure-readout", ariaLive: "polite" });
    this.words = ["verdict", "note", "caption"].map((className) => make("p", { className }));
    this.body = make("div", { className: "figure-body" }, this.stage, this.readout);
    element.classList.add("live-figure");
    element.replaceChildren(this.bar, this.body, ...this.words);
    element.viewer = this;
    this.charts = new Map();
    address.listen(() => this.update());
    element.addEventListener("transitionend", () => this.update()); // the theme has changed
    new ResizeObserver(() => this.width === element.clientWidth || this.update()).observe(element);
  }

  load(text) {
    if (text === this.text) return this.update();
    Object.assign(this, JSON.parse(text), { text, tables: new Map(), showing: null });
    const described = JSON.stringify(this.controls.map(({ packed, ...rest }) => rest));
    if (described !== this.described) this.buildControls(); // else a slider being dragged stays
    this.described = described;
    if (this.charts.size > MOST_CHARTS) {
      for (const chart of this.charts.values()) chart.view.finalize();
      this.charts.clear();
    }
    this.update();
  }

  // The places of a control's chosen choices: two for a pair, else one.
  chosen(control) {
    const named = control.packed || this.address.hasServer ? this.address.get(control.link) : [];
    const found = control.choices.flatMap(([code], place) => (named.includes(code) ? [place] : []));
    return found.length === control.default.length ? found : control.default;
  }

  buildControls() {
    this.fields = this.controls.map((control) => {
      const inputs = control.default.map((_, side) => this.input(control, side));
      const value = make("output");
      const label = make("div", { className: control.kind }, make("span", {}, control.label));
      label.append(...inputs, ...(control.kind === "slider" ? [value] : []));
      return { inputs, value, label };
    });
    this.bar.replaceChildren(...this.fields.map(({ label }) => label));
  }

  input(control, side) {
    const options = () => control.choices.map(([, label], value) => make("option", { value }, label));
    const input =
      control.kind === "slider"
        ? make("input", { type: "range", min: 0, max: control.choices.length - 1 })
        : make("select", {}, ...options());
    input.ariaLabel =
      control.kind === "pair" ? `${["First", "Second"][side]} of the pair` : control.label;
    input.addEventListener("input", () => {
      const places = [...this.chosen(control)];
      if (places[1 - side] !== Number(input.value)) places[side] = Number(input.value);
      this.address.set({ [control.link]: places.map((place) => control.choices[place][0]) });
    });
    return input;
  }

  update() {
    if (!this.text || this.waiting || !this.element.isConnected) return;
    this.waiting = true; // changes that come during a redraw are drawn as one
    this.element.ariaBusy = "true";
    this.drawing = this.drawing.then(() => this.redraw()).catch((error) => {
      this.stage.replaceChildren(make("p", { role: "alert" }, `The chart failed: ${error}`));
      this.element.ariaBusy = "false";
    });
  }

  async redraw() {
    this.waiting = false;
    this.width = this.element.clientWidth;
    const places = this.controls.map((control) => this.chosen(control));
    this.fields.forEach(({ inputs, value, label }, number) => {
      const { choices, packed } = this.controls[number];
      inputs.forEach((input, side) => (input.value = places[number][side]));
      value.textContent = inputs[0].ariaValueText = choices[places[number][0]][1];
      label.hidden = choices.length <= inputs.length || !(packed || this.address.hasServer);
    });
    this.bar.hidden = !this.parts.includes("controls") || this.fields.every((f) => f.label.hidden);

    const scene = this.scenes[places.join("|")];
    this.element.classList.toggle("stale", !scene); // until the server sends that state
    if (!scene) return;
    const [drawing, ...words] = scene.map((number) => this.pool[number]);
    const shown = ["verdict", "notes", "caption"].map((part) => this.parts.includes(part));
    this.words.forEach((line, number) => {
      if (line.written !== words[number]) line.innerHTML = line.written = words[number];
      line.hidden = !shown[number] || !words[number];
    });
    await this.drawChart(drawing);
    this.element.ariaBusy = String(this.waiting);
  }

  async drawChart(drawing) {
    this.clicks = drawing.clicks === null ? null : this.pool[drawing.clicks];
    const beside = this.clicks?.members && this.width >= 760; // room for the readout
    const room = this.width - (beside ? 150 : 0);
    const layout = drawing.layouts[Math.max(0, this.widths.findLastIndex((w) => w <= room * 1.1))];
    const [template, data, numbers] = layout.map((number) => this.pool[number]);
    const signals = numbers.map((number) => this.pool[number]);
    const tables = Object.fromEntries(Object.entries(data).map(([n, at]) => [n, this.table(at)]));

    // A canvas does not follow the page's colour by itself.
    const { color, fontFamily: font } = getComputedStyle(this.element);
    const name = JSON.stringify(template).replaceAll('"currentColor"', JSON.stringify(color));
    if (!this.charts.has(name)) {
      const clicked = (datum) => this.clicked(datum);
      this.charts.set(name, await Chart.of(JSON.parse(name), tables, signals, font, clicked));
    }
    this.chart = this.charts.get(name);
    const picked = this.clicks && tables.table0.find((cell) => this.isPicked(cell));
    const showing = JSON.stringify([layout, picked, color]);
    if (showing !== this.showing) await this.chart.draw(tables, signals, picked);
    this.showing = showing;
    if (this.stage.firstChild !== this.chart.element) this.stage.replaceChildren(this.chart.element);
    this.body.classList.toggle("beside", Boolean(beside));
    this.body.classList.toggle("clickable", Boolean(this.clicks));
    this.describe(picked);
  }

  table(number) {
    if (!this.tables.has(number)) {
      const rows = [];
      for (const [name, [distinct, places]] of Object.entries(this.pool[number])) {
        const values = this.pool[distinct];
        this.pool[places].forEach((place, row) => ((rows[row] ??= {})[name] = values[place] ?? null));
      }
      this.tables.set(number, rows);
    }
    return this.tables.get(number);
  }

  settings(cell) {
    const each = Object.entries(this.clicks.sets);
    return each.map(([link, fields]) => [link, fields.map((field) => String(cell[field]))]);
  }

  isPicked(cell) {
    return this.settings(cell).every(([link, codes]) => `${this.address.get(link)}` === `${codes}`);
  }

  clicked(datum) {
    // A marker that lies on a cell knows only its place.
    const same = ({ row, column }) => row === datum.row && column === datum.column;
    const cell = this.clicks && this.chart.shown.table0.find(same);
    if (!cell) return;
    const changes = Object.fromEntries(this.settings(cell));
    if (this.clicks.member_link) changes[this.clicks.member_link] = [];
    this.address.set(changes, this.clicks.is_edit && this.address.hasServer);
  }

  describe(cell) {
    const content = JSON.stringify([cell, this.showing, this.address.get(this.clicks?.member_link)]);
    this.readout.hidden = !this.clicks;
    if (!this.clicks || content === this.readout.content) return;
    this.readout.content = content;
    this.readout.classList.toggle("picked", Boolean(cell));
    if (!cell) return this.readout.replaceChildren(this.clicks.hint);
    const [row, column, ...others] = this.chart.tips;
    const written = ({ field, format }) =>
      String(format && cell[field] ? Number(cell[field].toPrecision(3)) : (cell[field] ?? "none"));
    const heading = this.clicks.is_edit
      ? `${written(row)}, layer ${written(column)}`
      : `${written(row)} and ${written(column)}`;
    const facts = others.map((tip) => make("span", {}, `${tip.title}: `, make("b", {}, written(tip))));
    this.readout.replaceChildren(make("strong", {}, heading), ...facts, ...this.members(cell));
  }

  members(cell) {
    if (!this.clicks.members) return [];
    const [first, second] = [this.clicks.members[0][cell.row], this.clicks.members[1][cell.column]];
    const rank = (item) => first.indexOf(item) + second.indexOf(item);
    const shared = first.filter((item) => second.includes(item)).sort((a, b) => rank(a) - rank(b));
    const link = this.clicks.member_link;
    const chips = shared.map((item) =>
      make("button", {
        textContent: item,
        title: `Ranks ${first.indexOf(item) + 1} and ${second.indexOf(item) + 1}`,
        ariaPressed: String(this.address.get(link).includes(String(item))),
        disabled: !this.parts.includes("members"),
        onclick: () => this.address.set({ [link]: [String(item)] }),
      }),
    );
    return [make("div", { className: "members" }, ...chips)];
  }
}

// The address of a figure in a file of its own: the part after #, so that a link opens its state.
class FileAddress {
  hasServer = false;
  listeners = [];
  query = new URLSearchParams(location.hash.slice(1));

  constructor() {
    addEventListener("hashchange", () => {
      this.query = new URLSearchParams(location.hash.slice(1));
      this.set({});
    });
  }

  get(name) {
    return this.query.getAll(name);
  }

  set(changes) {
    for (const [name, codes] of Object.entries(changes)) {
      this.query.delete(name);
      for (const code of codes) this.query.append(name, code);
    }
    if (window === top) history.replaceState(null, "", `#${this.query}`); // a notebook's has none
    this.listeners.forEach((listener) => listener());
  }

  listen(listener) {
    this.listeners.push(listener);
  }
}

// Starts every figure of a static page.
function showFigures() {
  for (const element of document.querySelectorAll("[data-figure]")) {
    const [packed, parts] = [element.textContent, ["controls", "verdict", "notes", "caption"]];
    new Viewer(element, new FileAddress(), parts).load(packed);
  }
  // In a notebook, the frame takes the figure's height.
  new ResizeObserver(() => {
    if (window.frameElement) frameElement.style.height = `${document.body.offsetHeight + 24}px`;
  }).observe(document.body);
}
