// The list of turns.

class TurnList {
  static PAGE = 200;

  constructor() {
    const linked = report.turns.filter((turn) => turn.kind).length;
    const spans = report.turns.reduce((sum, turn) => sum + turn.spans, 0);
    const title = counted(report.turns.length - linked, "turn");
    byId("list-title").textContent = linked ? `${title} and ${counted(linked, "linked subagent")}` : title;
    byId("list-usage").textContent = joined(counted(spans, "span"), report.usage);
    byId("list-time").append(barWithLegend(report.time));
    byId("filter").oninput = byId("order").onchange = () => this.arrange();
    byId("more").onclick = () => this.focus(this.links.length);
    this.arrange();

    const at = () => this.links.indexOf(document.activeElement);
    const by = (step) => () => this.focus(at() + step);
    this.keys = {
      ArrowDown: by(1), j: by(1), ArrowUp: by(-1), k: by(-1), PageDown: by(10), PageUp: by(-10),
      Home: () => this.focus(0),
      End: () => this.focus(this.links.length - 1),
      "/": () => byId("filter").select(),
    };
    byId("filter").onkeydown = (event) => {
      if (event.key !== "Enter" && event.key !== "ArrowDown") return;
      event.preventDefault();
      this.focus(0);
    };
  }

  arrange() {
    const query = byId("filter").value.trim().toLowerCase();
    const has = (text) => text.toLowerCase().includes(query);
    const matches = (turn) =>
      has(turn.trace) || has(turn.session) || has(turn.kind) || turn.rows.some((row) => has(titleOf(row)) || has(row.outcome));
    this.turns = report.turns.filter(matches);
    if (byId("order").value === "last") this.turns.reverse();
    if (byId("order").value === "slowest") this.turns.sort((a, b) => b.root.duration - a.root.duration);
    this.longest = this.turns.reduce((most, turn) => Math.max(most, turn.root.duration), 0);
    byId("filter-count").textContent = query && `${this.turns.length} of ${report.turns.length}`;
    this.links = [];
    byId("turns").replaceChildren();
    this.extend(0);
  }

  extend(through) {
    const end = Math.min(this.turns.length, through + TurnList.PAGE);
    for (const turn of this.turns.slice(this.links.length, end)) {
      this.links.push(this.entry(turn));
      byId("turns").append(make("li", "", this.links.at(-1)));
    }
    byId("more").hidden = end === this.turns.length;
    byId("more").textContent = `Show more (${this.turns.length - end} left)`;
  }

  entry(turn) {
    const { root } = turn;
    const length = make("div", "against-longest");
    length.style.width = `${(100 * root.duration) / (this.longest || 1)}%`;
    const about = joined(
      turn.kind && (turn.invoker ? `${turn.kind}, from #${turn.invoker.turn.number + 1}` : turn.kind),
      counted(turn.spans, "span"),
      !turn.kind && turn.session && `session ${turn.session}`,
    );
    const title = make(
      "div", "title dim", make("span", "", `#${turn.number + 1} ${root.type}`),
      root.name && make("span", "name", root.name), outcomeOf(root), make("span", "note", about),
    );
    const headline = Object.assign(make("div", "one-line", turn.headline), { title: turn.headline });
    return linkTo(
      turn, root,
      make("div", "dim", moment(turn.started)),
      make("div", turn.kind && "linked", headline, title),
      make("b", "figure", duration(root.duration)),
      make("div", "bar", stackedBar(turn.time), length),
      make("div", "usage figure dim", make("div", "", turn.tokens), turn.cost),
    );
  }

  focus(place) {
    if (place >= this.links.length) this.extend(place);
    this.links[clamp(place, 0, this.links.length - 1)]?.focus();
  }

  show(cameFrom) {
    this.focus(this.turns.indexOf(cameFrom));
  }
}
