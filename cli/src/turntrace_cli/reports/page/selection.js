// The turns that the address chooses, in the order that it asks for.

import { settings } from "./address.js";
import { lengthOf, report } from "./data.js";
import { parseFilter } from "./filter.js";
/** @import { Turn } from "./data.js" */

/** @type {Map<string, (a: Turn, b: Turn) => number>} */
const ORDERS = new Map([
  ["first", (a, b) => a.number - b.number],
  ["last", (a, b) => b.number - a.number],
  ["slowest", (a, b) => lengthOf(b) - lengthOf(a)],
  ["costliest", (a, b) => (b.tally.turn.sums.cost_usd ?? 0) - (a.tally.turn.sums.cost_usd ?? 0)],
]);

/** Calls outside any turn count in the totals, but are listed only when there is nothing else. */
export const listable = report.turns.some((turn) => !turn.isStray) ? report.turns.filter((turn) => !turn.isStray) : report.turns;

/** @typedef {{counted: Turn[], listed: Turn[], order: string, hint: string, isFiltered: boolean}} Selection */

/** @type {{key: string, selection: Selection} | undefined} */
let latest;

/** It is the same object for as long as the address chooses the same. */
export function currentSelection() {
  const { filter = "", since = "", until = "", order: asked } = settings();
  const order = ORDERS.has(asked) ? asked : report.order;
  const key = JSON.stringify([filter, since, until, order]);
  if (latest?.key !== key) {
    const { passes, hint } = parseFilter(filter);
    const [from, to] = [Number(since) || -Infinity, Number(until) || Infinity];
    const counted = report.turns.filter((turn) => turn.started >= from && turn.started < to && passes(turn));
    const listed = counted.filter((turn) => !turn.isStray || listable[0].isStray).sort(ORDERS.get(order));
    latest = { key, selection: { counted, listed, order, hint, isFiltered: Boolean(filter.trim() || since || until) } };
  }
  return latest.selection;
}
