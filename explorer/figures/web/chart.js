// One Vega view. It is compiled once, and then only its data and signals change.
const MOST_SVG_ROWS = 700; // beyond this, a canvas redraws several times quicker

class Chart {
  static async of(template, tables, signals, font, clicked) {
    const chart = Object.assign(new Chart(), { element: make("div"), shown: { ...tables } });
    const params = signals.map((value, number) => ({ name: `value${number}`, value }));
    const spec = structuredClone({ ...template, params, datasets: tables });
    const rows = Object.values(tables).reduce((sum, table) => sum + table.length, 0);
    await document.fonts.ready; // Vega measures its labels
    const { view, vgSpec } = await vegaEmbed(chart.element, spec, {
      renderer: rows > MOST_SVG_ROWS ? "canvas" : "svg",
      config: { font },
      logLevel: 1,
      actions: false,
      defaultStyle: false,
      tooltip: showTip,
    });
    view.addEventListener("click", (_, item) => item?.datum && clicked(item.datum));
    return Object.assign(chart, {
      view,
      tips: (template.concat?.[0] ?? template).layer[0].encoding?.tooltip ?? [],
      takesPicks: vgSpec.data.some(({ name }) => name === "picked"),
    });
  }

  async draw(tables, signals, picked) {
    signals.forEach((value, number) => this.view.signal(`value${number}`, value));
    for (const [name, rows] of Object.entries(tables)) this.replace(name, rows);
    if (this.takesPicks) this.view.data("picked", picked ? [{ ...picked }] : []);
    await this.view.resize().runAsync();
  }

  replace(name, rows) {
    if (this.shown[name] !== rows) this.view.data(name, rows.map((row) => ({ ...row })));
    this.shown[name] = rows;
  }
}

function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function showTip(_handler, event, _item, values) {
  const tip = document.getElementById("chart-tip") ?? make("div", { id: "chart-tip" });
  tip.hidden = !values;
  if (!values) return;
  const lines = Object.entries(values).map(([name, value]) =>
    make("div", {}, `${name}: `, make("bdi", {}, make("b", {}, String(value)))),
  );
  tip.replaceChildren(...lines);
  document.body.append(tip);
  tip.style.left = `${Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 6)}px`;
  tip.style.top = `${Math.min(event.clientY + 12, innerHeight - tip.offsetHeight - 6)}px`;
}
