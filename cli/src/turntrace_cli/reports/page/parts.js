// The small pieces that several views show.

import { addressOf, overviewAddress, settings } from "./address.js";
import { identitiesOf } from "./data.js";
import { make, styled } from "./dom.js";
import { withTerm } from "./filter.js";
import { counted, duration, joined, percent } from "./words.js";
/** @import { Row, Times, Turn } from "./data.js" */
/** @import { Child } from "./dom.js" */

const MODEL_PARTS = new Map([["retry", "retries"], ["first_token", "first token"], ["generating", "generating"], ["unsplit", "not split"]]);
const colours = new Map(["model", "user", "hook", "tool", "other"].map((name) => [name, name]));

/** The class that colours a category. @param {string} category */
export function colourOf(category) {
  if (!colours.has(category)) colours.set(category, `custom-${(colours.size - 5) % 3}`);
  return colours.get(category);
}

/** @param {Turn} turn @param {Row} row @param {Child[]} children */
export function linkTo(turn, row, ...children) {
  return make("a", { href: addressOf(turn, row) }, ...children);
}

/** Leads to the turns that pass the present filter and this term. @param {string} key @param {string} value @param {Child[]} children */
export function termLink(key, value, ...children) {
  const href = overviewAddress({ filter: withTerm(settings().filter ?? "", key, value), tab: "" });
  return make("a", { href, title: `Only the turns with ${key}=${value}` }, ...children);
}

/** A turn's session and labels. @param {Turn} turn */
export function chipsOf(turn) {
  return identitiesOf(turn).map(([key, value]) =>
    Object.assign(termLink(key, value, make("span", "dim", `${key}=`), value), { className: "chip" }));
}

/** @param {Row} row */
export function outcomeOf(row) {
  return row.outcome !== "completed" && make("span", `badge outcome ${row.outcome}`, row.outcome);
}

/** @param {number} count */
export const failureCount = (count) => `✕ ${counted(count, "failure")}`;

/** @param {Times} time */
const totalOf = (time) => time.reduce((sum, [, ms]) => sum + ms, 0);

/** @param {Times} time */
export function stackedBar(time) {
  const total = totalOf(time);
  const parts = time.filter(([, ms]) => ms > 0).map(([category, ms]) =>
    styled(make("i", { className: colourOf(category), title: `${category} ${duration(ms)}` }), { width: `${(100 * ms) / total}%` }));
  return make("div", { className: "stack", role: "img", ariaLabel: parts.map((part) => part.title).join(", ") }, ...parts);
}

/** Where some time went. @param {Times} time @param {Times} modelTime @param {string[]} unreported */
export function barWithLegend(time, modelTime = [], unreported = []) {
  const total = totalOf(time);
  const entries = time.map(([category, ms]) => {
    const isUnreported = unreported.includes(category);
    const amount = ms ? make("b", "", duration(ms)) : make("span", "", isUnreported ? "not reported" : "0 ms");
    const share = ms > 0 && make("span", "dim", ` ${percent(ms / total)}`, isUnreported && ", not always reported");
    return make("li", ms ? "" : "dim", make("span", "", make("i", `swatch ${colourOf(category)}`), `${category} `), make("span", "", amount, share));
  });
  const parts = modelTime.filter(([, ms]) => ms > 0);
  const isSplit = parts.some(([part]) => part !== "unsplit");
  const inside = isSplit && make("p", "model-time dim", "Of the model's time: ", joined(...parts.map(([part, ms]) => `${MODEL_PARTS.get(part)} ${duration(ms)}`)));
  return make("div", "time", stackedBar(time), make("ul", "legend", ...entries), inside);
}

/** On a narrow screen, each row becomes a card in which the cells name their columns. @param {string[]} headings @param {Child[][]} rows */
export function table(headings, rows) {
  const head = make("tr", "", ...headings.map((text) => make("th", { scope: "col" }, text)));
  const body = rows.map((cells) => make("tr", "", ...cells.map((cell, column) => {
    const element = make("td", cell === "0" || cell === "unknown" ? "dim" : "", cell);
    element.dataset.heading = headings[column];
    return element;
  })));
  return make("table", "", make("thead", "", head), make("tbody", "", ...body));
}
