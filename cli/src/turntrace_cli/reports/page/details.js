// The pane that describes the selected span.

import { linkedTurn, report, WITHHELD } from "./data.js";
import { make } from "./dom.js";
import { barWithLegend, colourOf, linkTo, outcomeOf } from "./parts.js";
import { counted, duration, precisely, titleOf } from "./words.js";
/** @import { Content, Row, Turn } from "./data.js" */
/** @import { Child } from "./dom.js" */
/** @import { Search } from "./search.js" */

/** @typedef {(text: string) => Node} Marker */

const KNOWN_ROLES = new Set(["system", "user", "assistant", "tool"]);

/** @param {number} pair */
export const isWithheld = (pair) => report.pairs[pair][1] === WITHHELD;

/** The linked subagents that a row is, or that it launched. @param {Turn} turn @param {Row} row */
export function linkedFrom(turn, row) {
  const rows = turn.rows.slice(row.index, row.last + 1).filter((each) => each === row || each.parent === row.index);
  return rows.flatMap((each) => linkedTurn(each) ?? []);
}

/** @param {number[]} pairs @param {Search} search @param {Marker} mark */
function pairList(pairs, search, mark) {
  const sorted = pairs.toSorted((a, b) => (report.pairs[a][0] < report.pairs[b][0] ? -1 : 1));
  return make("dl", "pairs", ...sorted.map((pair) => {
    const [key, value] = report.pairs[pair];
    const shown = isWithheld(pair) ? make("span", "badge quiet", "withheld") : mark(value);
    return make("div", search.isIn(`${key}=${value}`) ? "found" : "", make("dt", "", mark(key)), make("dd", "", shown));
  }));
}

/** @param {Content} content @param {Marker} mark */
function contentSection({ key, messages, cut }, mark) {
  const cards = messages.map((place) => {
    const [role, parts] = report.messages[place];
    const body = parts.flatMap(([label, text]) => [label && make("p", "part", mark(label)), text && make("pre", "", mark(text))]);
    return make("div", KNOWN_ROLES.has(role) ? `message by-${role}` : "message", role && make("h4", "", role), ...body);
  });
  return make("section", "content",
    make("h3", "", key, messages.length > 1 && make("span", "dim", ` ${counted(messages.length, "message")}`)),
    cut && make("p", "notice", "This was cut to fit the size limit when it was recorded. Earlier messages may be missing, and a text that ends in … was longer."),
    ...cards);
}

/** In a long turn, the way to the few spans that matter. @param {Turn} turn @param {Row} row */
function biggestBeneath(turn, row) {
  const owners = turn.rows.slice(row.index + 1, row.last + 1).filter((each) => each.decides && each.held && each.standsFor === each);
  const entries = owners.sort((a, b) => b.held - a.held).slice(0, 5).map((each) =>
    make("li", "", make("i", `swatch ${colourOf(each.category)}`), linkTo(turn, each, titleOf(each)), make("span", "", duration(each.held))));
  return entries.length > 1 && make("section", "biggest", make("h3", "", "Most time beneath it"), make("ol", "", ...entries));
}

/** @param {Row} row */
function factList(row) {
  const linked = linkedTurn(row);
  const { attempts, start, lastAttempt, retriedAt, firstToken } = row;
  const unowned = row.decides ? "none: all beneath it" : "none: not on the deciding path";
  const retried = lastAttempt === undefined ? "" : `, which took ${precisely(lastAttempt - start)}`;
  /** @type {[string, Child][]} */
  const facts = [
    ["Length", `${precisely(row.duration)}, from ${precisely(start)} into the turn`],
    ["Own time", row.held ? precisely(row.held) : unowned],
    ["Retries", attempts && `${counted(attempts[0], "failed attempt")}${retried}: ${attempts[1] || "the cause is not reported"}`],
    ["Retried", retriedAt !== undefined && `after a wait of ${precisely(Math.max(retriedAt - start - row.duration, 0))}, which counts as its time`],
    ["First token", firstToken !== undefined && `after ${precisely(firstToken - (lastAttempt ?? start))}${attempts ? " of the last attempt" : ""}`],
    ["Usage", linked ? linked.usage : row.usage],
  ];
  return definitions(facts);
}

/** @param {[string, Child][]} facts */
function definitions(facts) {
  return make("dl", "facts", ...facts.flatMap(([name, value]) => (value ? [make("dt", "", name), make("dd", "", value)] : [])));
}

/** @param {Turn} turn @param {Row} row @param {Search} search @param {number} nth Which match in its content is current. */
export function describe(turn, row, search, nth) {
  const linked = linkedTurn(row);
  const [mark, markContent] = [search.marker(), search.marker(nth)];
  const time = linked ? linked.time : row.time;
  const attributes = row.attributes ?? [];
  const withheld = attributes.filter(isWithheld).map((pair) => report.pairs[pair][0]);
  if (row.error?.includes(WITHHELD) || row.error?.includes("[message withheld]")) withheld.unshift("some of the error's text");
  const resource = report.resources[row.resource ?? -1] ?? [];
  const events = (row.events ?? []).map(([name, at, pairs]) => make("div", "", mark(name), `, at ${precisely(at)}`, pairList(pairs, search, mark)));
  return [
    make("h2", "", make("span", "type", mark(`${row.type} `)), mark(`${row.name} `), outcomeOf(row)),
    row.error && make("p", "error", mark(row.error)),
    row.inferred && make("p", "notice", "This span is inferred from the model's requests and answers. It was not measured."),
    withheld.length > 0 && make("p", "notice", `Withheld for privacy: ${withheld.join(", ")}.`),
    ...linkedFrom(turn, row).map((each) => make("p", "", linkTo(each, each.root, `Open the ${each.kind} ${titleOf(each.root)}`))),
    factList(row),
    time && barWithLegend(time),
    biggestBeneath(turn, row),
    ...(row.content ?? []).map((content) => contentSection(content, markContent)),
    attributes.length > 0 && make("section", "", make("h3", "", "Attributes"), pairList(attributes, search, mark)),
    events.length > 0 && make("section", "", make("h3", "", "Events"), ...events),
    definitions([
      ["Span name", row.spanName && mark(row.spanName)],
      ["Span id", row.id && make("code", "", mark(row.id))],
      ["Trace id", make("code", "", (linked ?? turn).trace)],
    ]),
    resource.length > 0 && make("details", "", make("summary", "", "Resource"), pairList(resource, search, (text) => new Text(text))),
  ];
}
