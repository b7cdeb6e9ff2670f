// The matches of a search in one turn. Each place in captured content is a match; any other span that matches is one.

import { report } from "./data.js";
import { make } from "./dom.js";
import { patternOf } from "./filter.js";
import { titleOf } from "./words.js";
/** @import { Row, Turn } from "./data.js" */

const MARKS_AT_ONCE = 200; // on either side of the current one: a single letter can match a hundred thousand times

export class Search {
  /** How many matches each row has, in the order of the rows. @type {Map<Row, number>} */
  counts = new Map();
  total = 0;
  /** @type {RegExp | undefined} */ pattern;

  /** @param {Turn} turn @param {string} query */
  constructor(turn, query) {
    this.query = query;
    const text = query.trim();
    this.pattern = text ? new RegExp(patternOf(text), "gi") : undefined;
    if (!text) return;
    /** @type {number[]} */ const inMessage = [];
    /** @type {boolean[]} */ const inPair = [];
    /** @param {number} pair */
    const pairMatches = (pair) => (inPair[pair] ??= this.isIn(report.pairs[pair].join("=")));
    for (const row of turn.rows) {
      let count = 0;
      for (const { messages } of row.content ?? []) {
        for (const message of messages) count += inMessage[message] ??= this.countIn(report.messages[message][1].flat());
      }
      const isMatch = () =>
        row.id === text.toLowerCase()
        || this.isIn([titleOf(row), row.outcome, row.error, row.spanName, row.attempts?.[1], row.inferred ? "inferred" : ""].join("\0"))
        || row.attributes?.some(pairMatches)
        || row.content?.some(({ key }) => this.isIn(key))
        || row.events?.some(([name, , pairs]) => this.isIn(name) || pairs.some(pairMatches));
      if (count || isMatch()) this.counts.set(row, count || 1);
      this.total += this.counts.get(row) ?? 0;
    }
  }

  /** @param {string} text */
  isIn(text) {
    return this.pattern !== undefined && text.search(this.pattern) >= 0;
  }

  /** @param {string[]} texts */
  countIn(texts) {
    return texts.reduce((sum, text) => sum + ((this.pattern && text.match(this.pattern)?.length) ?? 0), 0);
  }

  /** The match after or before the `nth` of a row, going round at the ends. @param {Row} row @param {number} nth @param {1 | -1} step */
  next(row, nth, step) {
    if (nth + step >= 0 && nth + step < (this.counts.get(row) ?? 0)) return { row, nth: nth + step };
    const rows = step > 0 ? [...this.counts.keys()] : [...this.counts.keys()].reverse();
    const found = rows.find((each) => (each.index - row.index) * step > 0) ?? rows[0];
    return found && { row: found, nth: step > 0 ? 0 : (this.counts.get(found) ?? 1) - 1 };
  }

  /** Counting from 1. @param {Row} row @param {number} nth */
  numberOf(row, nth) {
    let before = 0;
    for (const [each, count] of this.counts) if (each.index < row.index) before += count;
    return before + nth + 1;
  }

  /** Gives a function that marks the matches in one text after another, and the `current` of them all above the rest. @param {number} current */
  marker(current = -1) {
    let seen = 0;
    return (/** @type {string} */ text) => {
      const marked = document.createDocumentFragment();
      let done = 0;
      for (const { 0: words, index } of this.pattern ? text.matchAll(this.pattern) : []) {
        const number = seen++;
        if (Math.abs(number - current) > MARKS_AT_ONCE) continue;
        marked.append(text.slice(done, index), make("mark", number === current ? "current" : "", words));
        done = index + words.length;
      }
      marked.append(text.slice(done));
      return marked;
    };
  }
}
