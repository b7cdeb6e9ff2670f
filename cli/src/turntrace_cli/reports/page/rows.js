// Which of a turn's rows are listed: what is folded, searched for and selected. Rows stand in tree order.

class Rows {
  static OPENS_UNFOLDED = 500;

  constructor(turn) {
    this.all = turn.rows;
    this.all.forEach((row, index) => {
      const parent = this.all[row.parent];
      Object.assign(row, { index, last: index, depth: parent ? parent.depth + 1 : 0 });
      // A request's time is still its own while its HTTP call runs.
      row.standsFor = parent && row.type === "span" && row.category !== "other" ? parent.standsFor : row;
      row.held = row.own ?? 0;
      if (row.standsFor !== row) row.standsFor.held += row.held;
    });
    for (const row of this.all.toReversed()) {
      if (row.parent >= 0) this.all[row.parent].last = Math.max(this.all[row.parent].last, row.last);
    }
    this.selected = turn.root;
    this.pathOnly = false;
    this.query = "";
    this.matches = new Set();
    this.foldAll(this.all.length > Rows.OPENS_UNFOLDED);
  }

  *ancestors(row) {
    while ((row = this.all[row.parent])) yield row;
  }

  foldAll(folded) {
    this.folded = new Set(folded ? this.all.slice(1) : []);
    this.list();
  }

  fold(row, folded) {
    this.folded[folded ? "add" : "delete"](row);
    this.list();
  }

  showPathOnly(pathOnly) {
    this.pathOnly = pathOnly;
    this.search(this.query);
  }

  // A search unfolds everything while it lasts, and leaves the selected row in sight when it ends.
  search(query) {
    if (query && !this.query) this.foldedBefore = this.folded;
    if (query) this.folded = new Set();
    else if (this.query) this.folded = this.foldedBefore;
    this.query = query;
    const has = (text) => text?.toLowerCase().includes(query);
    const verdicts = new Map();
    this.pairMatches = (pair) => {
      if (!verdicts.has(pair)) verdicts.set(pair, Boolean(query) && has(report.pairs[pair].join("=")));
      return verdicts.get(pair);
    };
    const isMatch = (row) =>
      [titleOf(row), row.outcome, row.error, row.spanName].some(has) || row.id === query || row.attributes?.some(this.pairMatches);
    this.matches = new Set(query ? this.all.filter((row) => (!this.pathOnly || row.decides) && isMatch(row)) : []);
    this.wanted = new Set(this.matches);
    for (const row of this.wanted) if (row.parent >= 0) this.wanted.add(this.all[row.parent]);
    const [first] = this.matches;
    this.reveal(first && !this.matches.has(this.selected) ? first : this.selected);
  }

  nextMatch(step) {
    const matches = step > 0 ? [...this.matches] : [...this.matches].reverse();
    const next = matches.find((row) => (row.index - this.selected.index) * step > 0) ?? matches[0];
    if (next) this.reveal(next);
  }

  reveal(row) {
    this.selected = row;
    for (const ancestor of this.ancestors(row)) this.folded.delete(ancestor);
    this.list();
  }

  move(step) {
    this.selected = this.listed[clamp(this.listed.indexOf(this.selected) + step, 0, this.listed.length - 1)] ?? this.selected;
  }

  list() {
    this.listed = [];
    for (let index = 0; index < this.all.length; index++) {
      const row = this.all[index];
      const isWanted = (!this.query || this.wanted.has(row)) && (!this.pathOnly || row.decides);
      if (isWanted) this.listed.push(row);
      if (isWanted ? this.folded.has(row) : !this.pathOnly) index = row.last;
    }
    const listed = new Set(this.listed);
    this.selected = [this.selected, ...this.ancestors(this.selected)].find((row) => listed.has(row)) ?? this.selected;
  }
}
