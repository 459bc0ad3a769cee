// Puts the parts together, around what they share: the search, and what is selected.

const view = {
  selected: undefined,
  /** Null where every step is meant. */
  found: null,
  members: null,

  matches(item) {
    return !this.found || this.found.has(item) || Boolean(item.members?.some((step) => this.found.has(step)));
  },

  isLit(vertex) {
    return this.matches(vertex) && (!this.members || this.members.has(vertex));
  },

  select(subject) {
    this.selected = subject;
    this.members = subject?.members ? new Set(subject.members) : null;
    byId("details").replaceChildren(...(subject ? detailsOf(subject, this) : []));
    byId("details").scrollTop = 0;
    const vertex = subject?.members ? subject.members[0] : subject;
    if (vertex) graph.reveal(vertex);
    table.reveal(subject);
    repaintAll();
  },

  search(query) {
    const words = query.toLowerCase().split(/\s+/).filter(Boolean);
    const hasWords = (vertex) => {
      vertex.text ??= [vertex.name, vertex.op, vertex.device, vertex.kernel, vertex.reason, vertex.sources].join(" ").toLowerCase();
      return words.every((word) => vertex.text.includes(word));
    };
    this.found = words.length ? new Set(vertices.filter(hasWords)) : null;
    const { members, share } = group(steps.filter((step) => this.matches(step)));
    byId("found").textContent = this.found ? `${countText(members.length, "step")} · ${percentText(share)}` : "";
    table.show();
    repaintAll();
  },
};

function showHeader() {
  const file = profile.model.split("/").at(-1);
  document.title = `${file} · Offramp profile`;
  Object.assign(byId("model"), { textContent: file, title: profile.model });
  const inputs = profile.inputs.map((input) => `${input.name} ${typeText(input)}`);
  const conditions = [profile.entry, countText(profile.threads, "thread"), profile.instruction_set, ...inputs].filter(Boolean).join(" · ");
  Object.assign(byId("conditions"), { textContent: conditions, title: conditions });
  const totals = [
    ["time", timeText(totalTime)],
    ["GFLOP/s", rateText(group(steps).rate)],
    ["steps", steps.length.toLocaleString("en")],
    ["peak tensors", bytesText(peakBytes)],
  ];
  byId("totals").append(...facts(totals));
  const part = ({ name, share }) => element("span", { style: { flex: 1000 * share, background: `var(${colourOf(name)})` } });
  const key = ({ name, share }) => element("span", {}, deviceDot(name), `${name} ${percentText(share)}`);
  byId("devices").append(element("div", { className: "shares", title: "Shares of the time" }, ...devices.map(part)), ...devices.map(key));
}

function repaintAll() {
  for (const part of [graph, chart, table]) part.repaint();
}

function setDark(dark) {
  document.documentElement.classList.toggle("dark", dark);
  repaintAll();
}

showHeader();
const graph = new Graph(byId("graph"), view);
const chart = new MemoryChart(byId("memory"), byId("readout"), view);
const table = new Table(byId("table"), view);
offerChoice(byId("tabs"), makeLists(), (list) => table.show(list));

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
prefersDark.onchange = () => setDark(prefersDark.matches);
setDark(prefersDark.matches);
byId("theme").onclick = () => setDark();
byId("zoom-in").onclick = () => graph.zoom(1.5);
byId("zoom-out").onclick = () => graph.zoom(1 / 1.5);
byId("fit").onclick = () => graph.fit();
byId("search").oninput = (event) => view.search(event.target.value);
document.onkeydown = (event) => {
  const searching = event.target === byId("search");
  const by = { ArrowDown: 1, ArrowUp: -1, Enter: searching && 1 }[event.key];
  if (by) view.select(table.neighbour(by) ?? view.selected);
  else if (event.key === "/" && !searching) byId("search").focus();
  else if (event.key === "Escape" && !searching) view.select(undefined);
  else return;
  event.preventDefault();
};
