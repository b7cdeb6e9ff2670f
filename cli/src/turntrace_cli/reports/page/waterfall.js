// One turn. Only the rows in sight exist as elements, so its size hardly matters.

class Waterfall {
  static ROW = 26;

  constructor() {
    this.tree = byId("tree");
    this.states = new Map(); // a turn is found as it was left
    const zoom = (factor) => () => this.timeline.zoom(factor, this.pivot());
    const move = (step) => () => this.rows.move(step);
    const page = (pages) => () => this.rows.move(pages * Math.floor(this.tree.clientHeight / Waterfall.ROW - 1));
    const actions = {
      ArrowDown: move(1), j: move(1), ArrowUp: move(-1), k: move(-1),
      PageDown: page(1), PageUp: page(-1), Home: move(-Infinity), End: move(Infinity),
      ArrowLeft: () => this.foldOrRise(),
      ArrowRight: () => this.unfoldOrDescend(),
      Enter: () => this.activate(),
      c: () => this.rows.foldAll(true),
      e: () => this.rows.foldAll(false),
      p: () => this.rows.showPathOnly(!this.rows.pathOnly),
      n: () => this.rows.nextMatch(1),
      N: () => this.rows.nextMatch(-1),
      "/": () => byId("search").select(),
      "+": zoom(1 / 2), "=": zoom(1 / 2), "-": zoom(2),
      0: () => this.timeline.fit(),
      z: () => this.zoomToSelected(),
      a: () => this.timeline.pan(-1 / 4),
      d: () => this.timeline.pan(1 / 4),
      u: () => this.turn.invoker && go(this.turn.invoker.turn, this.turn.invoker.row),
      "[": () => go(report.turns[this.turn.number - 1]),
      "]": () => go(report.turns[this.turn.number + 1]),
      Escape: () => (this.rows.query ? this.rows.search((byId("search").value = "")) : visit("#")),
    };
    this.keys = Object.fromEntries(Object.entries(actions).map(([key, action]) => [key, () => this.after(action)]));
    const buttons = { "path-only": "p", "fold-all": "c", "unfold-all": "e", "zoom-in": "+", "zoom-out": "-", "zoom-fit": "0", previous: "[", next: "]" };
    for (const [id, key] of Object.entries(buttons)) byId(id).onclick = this.keys[key];
    this.watchSearch(byId("search"));
    this.watchPointer(byId("waterfall"), byId("brush"));
    this.tree.onscroll = () => this.draw();
    new ResizeObserver(() => this.tree.clientWidth && this.draw()).observe(this.tree);
  }

  show(turn, row) {
    if (!this.states.has(turn)) this.states.set(turn, { rows: new Rows(turn), timeline: new Timeline(turn), scrolled: 0 });
    Object.assign(this, { turn, described: null }, this.states.get(turn));
    this.rows.reveal(row);
    if (!this.rows.listed.includes(row)) {
      this.rows.pathOnly = false;
      this.rows.search("");
      this.rows.reveal(row);
    }
    byId("search").value = this.rows.query;
    byId("headline").textContent = turn.headline;
    byId("about").textContent = joined(moment(turn.started), turn.session && `session ${turn.session}`, counted(turn.spans, "span"), turn.usage);
    byId("invoker").replaceChildren(...(turn.kind ? launchedBy(turn) : []));
    byId("time").replaceChildren(barWithLegend(turn.time));
    byId("place").textContent = `#${turn.number + 1} of ${report.turns.length}`;
    byId("previous").disabled = turn.number === 0;
    byId("next").disabled = turn.number === report.turns.length - 1;
    this.after(() => {}, this.scrolled);
    this.tree.focus({ preventScroll: true });
  }

  // Does something, then brings the page up to date, with the selected row in sight.
  after(action, scrolled = this.tree.scrollTop) {
    const address = location.hash;
    action();
    if (location.hash !== address) return;
    const { listed, selected, matches, query, pathOnly, pairMatches } = this.rows;
    byId("rows").style.height = `${listed.length * Waterfall.ROW}px`;
    const top = listed.indexOf(selected) * Waterfall.ROW;
    this.tree.scrollTop = clamp(scrolled, top + Waterfall.ROW - this.tree.clientHeight, top);
    byId("path-only").ariaPressed = pathOnly;
    byId("search-count").textContent = query && counted(matches.size, "match", "matches");
    if (this.described !== `${selected.index} ${query}`) {
      this.described = `${selected.index} ${query}`;
      byId("details").replaceChildren(...describe(this.turn, selected, pairMatches));
      byId("details").scrollTop = 0;
    }
    rememberPlace(this.turn, selected);
    this.draw();
  }

  draw() {
    const { listed, selected } = this.rows;
    this.states.get(this.turn).scrolled = this.tree.scrollTop;
    this.timeline.drawAxis(byId("axis"));
    const first = Math.max(Math.floor(this.tree.scrollTop / Waterfall.ROW) - 8, 0);
    const inSight = listed.slice(first, first + Math.ceil(this.tree.clientHeight / Waterfall.ROW) + 16);
    byId("rows").replaceChildren(...inSight.map((row, offset) => this.line(row, first + offset)));
    this.tree.setAttribute("aria-activedescendant", `row-${selected.index}`);
    byId("zoom-fit").disabled = this.timeline.isWhole;
  }

  line(row, place) {
    const { rows, turn } = this;
    const beneath = row.last - row.index;
    const isFolded = beneath > 0 && rows.folded.has(row);
    const linked = "link" in row && report.turns[row.link];
    const repeatsTool = row.type.startsWith("tool.") && turn.rows[row.parent]?.name === row.name;
    const indent = make("span", "indent");
    indent.style.width = `${row.depth * 14}px`;
    const note = joined(isFolded && `+${counted(beneath, "span")}`, linked ? linked.tokens : row.note, row.error?.slice(0, 200));
    const label = make(
      "span", "label",
      make("span", "mark", row.decides && "◆"), indent, make("span", "twisty"),
      make("span", "type", row.type), row.name && !repeatsTool && make("span", "name", row.name), outcomeOf(row),
      linked && Object.assign(linkTo(linked, linked.root, `${linked.kind} →`), { tabIndex: -1 }),
      make("span", row.error ? "note error" : "note", note),
    );
    label.title = joined(titleOf(row), note);
    const looks = ["row", rows.matches.has(row) && "found", ["span", "log"].includes(row.type) && "foreign"];
    const line = make(
      "div", looks.filter(Boolean).join(" "),
      label, make("span", "length", duration(row.duration)), make("span", "track", this.timeline.bar(row)),
    );
    Object.assign(line, { id: `row-${row.index}`, role: "treeitem", ariaLevel: row.depth + 1, ariaSelected: row === rows.selected });
    line.ariaLabel = [titleOf(row), row.outcome, duration(row.duration), row.decides && "on the deciding path", linked && "linked"].filter(Boolean).join(", ");
    if (beneath) line.ariaExpanded = !isFolded;
    line.style.top = `${place * Waterfall.ROW}px`;
    return line;
  }

  foldOrRise() {
    const { rows, rows: { selected } } = this;
    if (selected.last > selected.index && !rows.folded.has(selected)) rows.fold(selected, true);
    else rows.selected = rows.all[selected.parent] ?? selected;
  }

  unfoldOrDescend() {
    const { rows, rows: { selected } } = this;
    if (selected.last === selected.index) return;
    if (rows.folded.has(selected)) rows.fold(selected, false);
    else rows.move(1);
  }

  activate() {
    const { selected, folded } = this.rows;
    const [linked] = linkedFrom(this.turn, selected);
    if (linked) go(linked);
    else this.rows.fold(selected, !folded.has(selected));
  }

  // Zooming closes in on the selected span, if that is in sight.
  pivot() {
    const { start, duration } = this.rows.selected;
    const [from, to] = [Math.max(start, this.timeline.from), Math.min(start + duration, this.timeline.to)];
    return from <= to ? (from + to) / 2 : this.timeline.from + this.timeline.width / 2;
  }

  zoomToSelected() {
    const { start, duration } = this.rows.selected;
    this.timeline.view(start - duration / 50, duration * 1.04);
  }

  // In a long turn, the rows of that time can be far from those in sight.
  zoomToRange(from, to) {
    this.timeline.view(from, to - from);
    const top = this.rows.listed.findIndex((row) => row.start >= from && row.start <= to) * Waterfall.ROW;
    const { scrollTop, clientHeight } = this.tree;
    if (top >= 0 && (top < scrollTop || top > scrollTop + clientHeight)) this.tree.scrollTop = top - 2 * Waterfall.ROW;
  }

  watchSearch(box) {
    box.oninput = () => this.after(() => this.rows.search(box.value.trim().toLowerCase()));
    box.onkeydown = (event) => {
      if (event.key === "Enter") this.keys[event.shiftKey ? "N" : "n"]();
      else if (event.key === "ArrowDown") this.tree.focus();
      else if (event.key === "Escape") {
        if (this.rows.query) this.keys.Escape();
        this.tree.focus();
      } else return;
      event.preventDefault();
    };
  }

  // Rows are made anew at each change, so these listen on what holds them, and act on the press.
  watchPointer(area, brush) {
    const share = (event) => (event.clientX - byId("axis").getBoundingClientRect().left) / this.timeline.pixels;
    const instant = (event) => this.timeline.from + clamp(share(event), 0, 1) * this.timeline.width;
    area.onmousedown = (press) => {
      const line = press.target.closest(".row");
      if (press.button || press.target.closest("a") || !(line || press.target.closest("#axis"))) return;
      press.preventDefault();
      this.tree.focus({ preventScroll: true });
      const isOnTrack = press.target.closest(".track");
      if (line) {
        const row = this.turn.rows[line.id.slice("row-".length)];
        this.after(() => {
          this.rows.selected = row;
          if (press.target.closest(".twisty")) this.rows.fold(row, !this.rows.folded.has(row));
          else if (press.detail === 2) isOnTrack ? this.zoomToSelected() : this.activate();
        });
      }
      if (!isOnTrack) return;
      const ends = (event) => [instant(press), instant(event)].sort((a, b) => a - b);
      document.onmousemove = (event) => {
        const [left, right] = ends(event).map((ms) => this.timeline.x(ms));
        const offset = byId("axis").getBoundingClientRect().left - area.getBoundingClientRect().left;
        Object.assign(brush.style, { left: `${offset + left}px`, width: `${right - left}px` });
        brush.hidden = right - left < 5;
      };
      document.onmouseup = (event) => {
        document.onmousemove = document.onmouseup = null;
        const [from, to] = ends(event);
        if (!brush.hidden) this.zoomToRange(from, to);
        brush.hidden = true;
        this.draw();
      };
    };
    const onWheel = (event) => {
      const sideways = event.shiftKey ? event.deltaX || event.deltaY : Math.abs(event.deltaX) > Math.abs(event.deltaY) && event.deltaX;
      if (event.ctrlKey || event.metaKey) this.timeline.zoom(2 ** (clamp(event.deltaY, -50, 50) / 100), instant(event));
      else if (sideways) this.timeline.pan(sideways / this.timeline.pixels);
      else return;
      event.preventDefault();
      this.draw();
    };
    area.addEventListener("wheel", onWheel, { passive: false });
  }
}
