// Which of a turn's rows are listed: what is folded, searched for and selected.

import { clamp } from "./dom.js";
import { Search } from "./search.js";
/** @import { Row, Turn } from "./data.js" */

const OPENS_UNFOLDED = 500;

export class Rows {
  /** @type {Row[]} */ listed = [];
  pathOnly = false;
  /** Which of the selected row's matches is the current one. */
  nth = 0;
  /** The rows that are not as `allFolded` says. @type {Set<Row>} */
  exceptions = new Set();
  /** A search lists its matches and the way to them, and has folds of its own. @type {Set<Row>} */
  wanted = new Set();
  /** @type {Set<Row>} */ foldedInSearch = new Set();

  /** @param {Turn} turn */
  constructor(turn) {
    this.turn = turn;
    this.all = turn.rows;
    this.selected = turn.root;
    this.search = new Search(turn, "");
    this.opensFolded = this.allFolded = this.all.length > OPENS_UNFOLDED;
    this.list();
  }

  /** @param {Row} row */
  *ancestors(row) {
    while ((row = this.all[row.parent])) yield row;
  }

  /** @param {Row} row */
  isFolded(row) {
    if (row.last === row.index) return false;
    if (this.search.pattern) return this.foldedInSearch.has(row);
    return (this.allFolded && row.index > 0) !== this.exceptions.has(row);
  }

  /** @param {Row} row @param {boolean} folded */
  setFolded(row, folded) {
    const toggled = this.search.pattern ? this.foldedInSearch : this.exceptions;
    if (row.last > row.index && this.isFolded(row) !== folded && !toggled.delete(row)) toggled.add(row);
  }

  /** @param {Row} row */
  toggle(row) {
    this.setFolded(row, !this.isFolded(row));
    this.list();
  }

  /** @param {boolean} folded */
  foldAll(folded) {
    this.allFolded = folded;
    this.exceptions.clear();
    this.foldedInSearch = new Set(folded ? this.all.slice(1) : []);
    this.list();
  }

  /** @param {boolean} pathOnly */
  showPathOnly(pathOnly) {
    this.pathOnly = pathOnly;
    this.list();
  }

  /** Selects the first match, unless the selected row is one. @param {string} query */
  find(query) {
    this.search = new Search(this.turn, query);
    this.foldedInSearch.clear();
    this.wanted = new Set(this.search.counts.keys());
    for (const row of this.wanted) if (row.parent >= 0) this.wanted.add(this.all[row.parent]);
    const [first] = this.search.counts.keys();
    this.reveal(first && !this.search.counts.has(this.selected) ? first : this.selected);
  }

  /** @param {1 | -1} step */
  nextMatch(step) {
    const match = this.search.next(this.selected, this.nth, step);
    if (!match) return;
    this.reveal(match.row);
    this.nth = match.nth;
  }

  nextFailure() {
    const failures = this.all.filter((row) => row.isFailure);
    const next = failures.find((row) => row.index > this.selected.index) ?? failures[0];
    if (next) this.jumpTo(next);
  }

  /** @param {Row} row */
  select(row) {
    if (row !== this.selected) this.nth = 0;
    this.selected = row;
  }

  /** Selects a row, and undoes the folds and the path filter if they hide it. @param {Row} row */
  reveal(row) {
    this.selected = row;
    this.nth = 0;
    if (!this.isOnPath(row)) this.pathOnly = false;
    for (const ancestor of this.ancestors(row)) this.setFolded(ancestor, false);
    this.list();
  }

  /** As `reveal`, but it also ends a search that hides the row. @param {Row} row */
  jumpTo(row) {
    if (this.search.pattern && !this.wanted.has(row)) this.find("");
    this.reveal(row);
  }

  /** @param {Row} row */
  isOnPath(row) {
    return row.decides || row.index === 0;
  }

  /** @param {number} step */
  move(step) {
    this.select(this.listed[clamp(this.listed.indexOf(this.selected) + step, 0, this.listed.length - 1)] ?? this.selected);
  }

  foldOrRise() {
    const { selected } = this;
    if (selected.last > selected.index && !this.isFolded(selected)) this.toggle(selected);
    else this.select(this.all[selected.parent] ?? selected);
  }

  unfoldOrDescend() {
    const { selected } = this;
    if (this.isFolded(selected)) this.toggle(selected);
    else if (selected.last > selected.index) this.move(1);
  }

  list() {
    this.listed = [];
    for (let index = 0; index < this.all.length; index++) {
      const row = this.all[index];
      if ((this.search.pattern && !this.wanted.has(row)) || (this.pathOnly && !this.isOnPath(row))) continue;
      this.listed.push(row);
      if (this.isFolded(row)) index = row.last;
    }
    const listed = new Set(this.listed);
    this.select([this.selected, ...this.ancestors(this.selected)].find((row) => listed.has(row)) ?? this.selected);
  }
}
