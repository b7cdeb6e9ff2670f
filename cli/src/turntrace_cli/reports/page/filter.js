// Which turns pass a filter: KEY=VALUE and KEY!=VALUE terms, as the command has them, beside free text.

import { identitiesOf, identityKeys, report } from "./data.js";
/** @import { Turn } from "./data.js" */

/** @typedef {(turn: Turn) => boolean} Test */

const TOKEN = /(?:"(?:\\.|[^"\\])*"?|[^\s"])+/g;
const TERM = /^("(?:\\.|[^"\\])*"|[^="]+?)(!?)=(.*)$/;

/** @param {string} text */
const unquoted = (text) => text.replace(/"((?:\\.|[^"\\])*)"?/g, (_, inner) => inner.replace(/\\(["\\])/g, "$1"));

/** @param {string} text */
const quoted = (text) => (/[\s"=]|^$|!$/.test(text) ? `"${text.replace(/["\\]/g, "\\$&")}"` : text);

/** @param {string} filter @param {string} token */
export function withToken(filter, token) {
  return filter.match(TOKEN)?.includes(token) ? filter : `${filter} ${token}`.trim();
}

/** @param {string} filter @param {string} key @param {string} value */
export function withTerm(filter, key, value) {
  return withToken(filter, `${quoted(key)}=${quoted(value)}`);
}

/** Finds a text whatever its case, and however its spaces and line breaks fall. @param {string} text */
export function patternOf(text) {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replace(/\s+/g, "\\s+");
}

/** For each key, its values with their places in `report.pairs`. @type {Map<string, Map<string, number>>} */
export const knownValues = new Map(report.builtInKeys.map((key) => [key, new Map()]));
for (const pair of new Set(report.turns.flatMap((turn) => turn.values))) {
  const [key, value] = report.pairs[pair];
  knownValues.set(key, (knownValues.get(key) ?? new Map()).set(value, pair));
}

const identities = new Set([...identityKeys].flatMap((key) => [...(knownValues.get(key)?.keys() ?? [])].map((value) => value.toLowerCase())));

/** @type {Map<Turn, {names: string, messages: number[]}>} */
const searchable = new Map();

/** @param {Turn} turn */
function searchableOf(turn) {
  let found = searchable.get(turn);
  if (!found) {
    const names = new Set([turn.kind, ...identitiesOf(turn).map(([, value]) => value)]);
    /** @type {Set<number>} */
    const messages = new Set();
    for (const row of turn.rows) {
      names.add(`${row.type} ${row.name}`).add(row.outcome).add(row.error ?? "").add(row.attempts?.[1] ?? "");
      for (const content of row.content ?? []) for (const message of content.messages) messages.add(message);
    }
    searchable.set(turn, (found = { names: [...names].join("\0"), messages: [...messages] }));
  }
  return found;
}

/** @param {string} text @returns {Test} */
function textTest(text) {
  const word = text.toLowerCase();
  if (word === "failed") return (turn) => turn.hasFailure;
  if (identities.has(word)) {
    // The session s1 is not s17, and neither is a turn whose prompt has "s1" in it.
    const wholeWord = new RegExp(`(?<![\\w-])${patternOf(text)}(?![\\w-])`, "i");
    return (turn) => wholeWord.test(searchableOf(turn).names);
  }
  const pattern = new RegExp(patternOf(text), "i");
  const inMessage = report.messages.map(([, parts]) => parts.some(([, said]) => pattern.test(said)));
  const mayBeId = word.length >= 4; // a shorter word, such as "add", would begin some id by chance
  return (turn) => {
    const { names, messages } = searchableOf(turn);
    if (pattern.test(names) || messages.some((message) => inMessage[message])) return true;
    return mayBeId && (turn.trace.startsWith(word) || turn.rows.some((row) => row.id.startsWith(word)));
  };
}

/** The date of "today" or "yesterday" in the report's zone, or else the text itself. @param {string} text */
function dayMeant(text) {
  const daysAgo = ["today", "yesterday"].indexOf(text);
  return daysAgo < 0 ? text : new Date(Date.now() + report.zoneOffset - daysAgo * 86_400_000).toISOString().slice(0, 10);
}

/** A filter's test, and a hint if it has a term that cannot match. @param {string} filter @returns {{passes: Test, hint: string}} */
export function parseFilter(filter) {
  let hint = "";
  const tests = (filter.match(TOKEN) ?? []).map((token) => {
    const term = TERM.exec(token);
    if (!term) return textTest(unquoted(token));
    const [key, written, isNegated] = [unquoted(term[1]), unquoted(term[3]), term[2] === "!"];
    const value = key === "day" ? dayMeant(written) : written;
    if ([...value].length > report.maxTermChars) {
      hint ||= `The page cannot compare a value of over ${report.maxTermChars} characters. Use --where for ${key}.`;
      return () => false;
    }
    const values = knownValues.get(key);
    const pair = values?.get(value) ?? -1;
    if (!values) hint ||= `No turn has the key ${key}. The keys include ${[...knownValues.keys()].slice(0, 12).join(", ")}. To look for text with = in it, quote it.`;
    else if (pair < 0 && !isNegated && values.size) hint ||= `No turn has ${key}=${value}. Its values include ${[...values.keys()].slice(0, 8).join(", ")}.`;
    return /** @type {Test} */ ((turn) => turn.values.includes(pair) !== isNegated);
  });
  return { passes: (turn) => tests.every((test) => test(turn)), hint };
}
