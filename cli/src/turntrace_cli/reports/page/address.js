// The address holds the whole view, so that Back works and a view can be passed on.
// It is #?SETTINGS for the first page, and #TRACE/SPAN?SETTINGS for a turn.

import { linkedTurn, report } from "./data.js";
/** @import { Row, Turn } from "./data.js" */

/** @typedef {Record<string, string>} Settings Empty ones are left out of an address. */

/** These choose and order the turns, so they stay while a turn is open. */
const OVERVIEW_SETTINGS = ["filter", "since", "until", "order", "tab", "by"];

let address = location.hash;
let onArrival = () => {};

/** @returns {Settings} */
export function settings() {
  const at = address.indexOf("?");
  return at < 0 ? {} : Object.fromEntries(new URLSearchParams(address.slice(at)));
}

function overviewSettings() {
  return Object.fromEntries(Object.entries(settings()).filter(([name]) => OVERVIEW_SETTINGS.includes(name)));
}

/** @param {Settings} all */
function queryOf(all) {
  const query = new URLSearchParams(Object.entries(all).filter(([, value]) => value)).toString();
  return query && `?${query}`;
}

/** @param {Settings} changes */
export function overviewAddress(changes = {}) {
  return `#${queryOf({ ...overviewSettings(), ...changes })}`;
}

/** @type {Map<string, Turn[]>} */
const turnsByTrace = Map.groupBy(report.turns, (turn) => turn.trace);

/** @param {Turn} turn @param {Row} row @param {Settings} view */
export function addressOf(turn, row = turn.root, view = {}) {
  const linked = linkedTurn(row);
  const span = linked ? turn.rows[row.parent] : row;
  // The two sides of a comparison can have the same ids.
  const twin = twinsOf(turn.trace, span.id).indexOf(turn);
  const place = { linked: linked?.root.id ?? "", twin: twin > 0 ? String(twin) : "" };
  return `#${encodeURIComponent(turn.trace)}/${encodeURIComponent(span.id)}${queryOf({ ...overviewSettings(), ...place, ...view })}`;
}

/** @param {string} trace @param {string} span */
function twinsOf(trace, span) {
  const turns = turnsByTrace.get(trace) ?? [];
  return report.diff ? turns.filter((turn) => turn.rows.some((row) => row.id === span)) : [];
}

/** @param {string} text */
function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

/** Where the address leads, and what it names that is not here. @returns {{turn?: Turn, row?: Row, problem?: string}} */
export function place() {
  const [trace, span] = address.slice(1).split("?")[0].split("/").map(decoded);
  if (!trace) return {};
  const { linked, twin } = settings();
  const turns = turnsByTrace.get(trace);
  if (!turns) return { problem: `The address names the trace ${trace}, which is not in this report.` };
  if (!span) return { turn: turns[0] };
  for (const turn of turns.slice(Number(twin) || 0)) {
    const row = turn.rows.find((each) => each.id === span);
    if (!row) continue;
    const link = linked ? turn.rows.find((each) => each.parent === row.index && linkedTurn(each)?.root.id === linked) : row;
    return link ? { turn, row: link } : { turn, row, problem: `The linked subagent ${linked} is not in this report.` };
  }
  return { turn: turns[0], problem: `The address names the span ${span}, which is not in this turn.` };
}

/** Goes somewhere, at once: `hashchange` comes later, and the next key would still go to the old view. @param {string} to */
export function visit(to) {
  writeAddress();
  history.pushState(null, "", (address = to));
  onArrival();
}

// Browsers ignore a page that changes its address too often, as a held key would.
const WRITES_AT_ONCE = 40;
let recentWrites = 0;
let postponed = 0;

/** Notes a change within the view, without a new step for Back. @param {string} to */
export function amend(to) {
  address = to;
  if (recentWrites < WRITES_AT_ONCE) writeAddress();
  else postponed ||= setTimeout(writeAddress, 300);
}

function writeAddress() {
  clearTimeout(postponed);
  postponed = 0;
  if (address === (location.hash || "#") || !address) return;
  history.replaceState(null, "", address);
  recentWrites++;
  setTimeout(() => recentWrites--, 10000);
}

/** Calls `show` now, and whenever the reader goes somewhere else. @param {() => void} show */
export function followAddress(show) {
  onArrival = show;
  addEventListener("popstate", () => {
    clearTimeout(postponed);
    postponed = 0;
    address = location.hash;
    show();
  });
  show();
}
