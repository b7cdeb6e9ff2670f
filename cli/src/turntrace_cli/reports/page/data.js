// The data that the page was written with, and its shape. Times are milliseconds.

/**
 * @typedef {[name: string, ms: number][]} Times
 * @typedef {[role: string, parts: [label: string, text: string][]]} Message
 * @typedef {{key: string, messages: number[], cut: boolean}} Content A captured value, as places in `report.messages`.
 * @typedef {{durations: number[], firstTokens?: number[], sums: Record<string, number>}} Figures
 *   A row of `stats`. `sums` has `errors` and the fields of a usage, and leaves out those that are 0.
 */

/**
 * @typedef {object} Row A span, or the way to a linked subagent. Its times count from the turn's start.
 * @property {string} id
 * @property {number} parent A place in the turn's rows, or -1.
 * @property {string} type
 * @property {string} name
 * @property {string} category
 * @property {string} outcome
 * @property {number} start
 * @property {number} duration
 * @property {number} [link] The linked subagent's place in `report.turns`.
 * @property {number} [own]
 * @property {boolean} [decides] Whether it is on the path that decided the turn's length.
 * @property {boolean} [isFailure] Whether a failure began here, and did not just pass through.
 * @property {boolean} [inferred]
 * @property {[count: number, causes: string]} [attempts] Those that failed.
 * @property {number} [lastAttempt]
 * @property {number} [retriedAt] On a failed request, when the next began.
 * @property {number} [firstToken]
 * @property {string} [spanName]
 * @property {string} [note]
 * @property {string} [error]
 * @property {string} [usage]
 * @property {Times} [time]
 * @property {number[]} [attributes] Places in `report.pairs`.
 * @property {Content[]} [content]
 * @property {[name: string, at: number, pairs: number[]][]} [events]
 * @property {number} [resource]
 * @property {number} index This and the rest are added when the page opens.
 * @property {number} last The index of the last row beneath it, or its own.
 * @property {number} depth
 * @property {number} failuresBeneath
 * @property {Row} standsFor The typed span of which it is a part, or itself.
 * @property {number} held Its own time, with that of its parts.
 */

/**
 * @typedef {object} Tally What a turn adds to `stats` and `advise`.
 * @property {Figures} turn It has no duration if nobody waited for the turn.
 * @property {Times} time
 * @property {[table: string, name: string, figures: Figures][]} groups
 * @property {[cause: number, row: number, error: string][]} failures
 * @property {Record<number, [ms: number, usd: number]>} savings
 */

/**
 * @typedef {object} Turn
 * @property {string} trace
 * @property {number} started Unix time.
 * @property {string} headline
 * @property {Times} time
 * @property {Times} modelTime
 * @property {string[]} unreported
 * @property {string} within The request that it ran in, if that took much longer.
 * @property {string} tokens
 * @property {string} cost
 * @property {string} usage
 * @property {number} spans
 * @property {boolean} isStray
 * @property {boolean} hasFailure
 * @property {string} kind Of a linked subagent, such as "fork". It is empty for other turns.
 * @property {string} invokerTrace
 * @property {Row[]} rows Each is followed by those beneath it.
 * @property {[end: number, owner: number][]} slices
 * @property {number[]} values What `--where` would match, as places in `report.pairs`.
 * @property {Tally} tally
 * @property {number} number This and the rest are added when the page opens.
 * @property {Row} root
 * @property {{turn: Turn, row: Row}} [invoker]
 */

/**
 * @typedef {object} Diff Its two typical turns are `report.turns`.
 * @property {string} summary
 * @property {{name: string, counts: string, durations: number[]}[]} sides
 * @property {string[]} headings
 * @property {string[][]} metrics
 * @property {[label: string, change: string, why: string, ms: number][]} causes
 * @property {string} notes
 */

/**
 * @typedef {object} Report
 * @property {string} title
 * @property {string} order
 * @property {string | null} without
 * @property {string} zone That of the keys `day` and `hour`.
 * @property {number} zoneOffset How many ms that zone is ahead of UTC.
 * @property {number} maxTermChars Longer values are not among a turn's `values`.
 * @property {string[]} builtInKeys
 * @property {string[]} labels
 * @property {Turn[]} turns In order of start, and then the strays.
 * @property {[key: string, value: string][]} pairs
 * @property {Message[]} messages
 * @property {number[][]} resources
 * @property {([kind: string, name: string, message: string] | null)[]} findings
 * @property {number} minShare
 * @property {string[]} causes Where each kind of failure happened.
 * @property {Diff} [diff]
 */

export const WITHHELD = "…";

/** @type {Report} */
export const report = JSON.parse(document.getElementById("data")?.textContent ?? "");

report.turns.forEach((turn, number) => {
  turn.number = number;
  turn.root = turn.rows[0];
  turn.rows.forEach((row, index) => {
    const parent = turn.rows[row.parent];
    row.index = row.last = index;
    row.depth = parent ? parent.depth + 1 : 0;
    row.failuresBeneath = 0;
    // A request's time is still its own while its HTTP call runs.
    row.standsFor = parent && row.type === "span" && row.category !== "other" ? parent.standsFor : row;
    row.held = row.own ?? 0;
    if (row.standsFor !== row) row.standsFor.held += row.held;
    if (row.link !== undefined) report.turns[row.link].invoker = { turn, row: parent };
  });
  for (const row of turn.rows.slice(1).reverse()) {
    const parent = turn.rows[row.parent];
    parent.last = Math.max(parent.last, row.last);
    parent.failuresBeneath += row.failuresBeneath + (row.isFailure ? 1 : 0);
  }
});

/** The turn that a row leads to, if it does. @param {Row} row */
export function linkedTurn(row) {
  return row.link === undefined ? undefined : report.turns[row.link];
}

/** @param {Turn} turn @param {string} key */
export function valuesOf(turn, key) {
  return turn.values.filter((pair) => report.pairs[pair][0] === key).map((pair) => report.pairs[pair][1]);
}

/** The keys that say whose a turn is. */
export const identityKeys = new Set(["session", "user", ...report.labels]);

/** @param {Turn} turn */
export function identitiesOf(turn) {
  return turn.values.map((pair) => report.pairs[pair]).filter(([key]) => identityKeys.has(key));
}

/** As the overview counts it, which may be without people's waits. @param {Turn} turn */
export function lengthOf(turn) {
  return turn.tally.turn.durations[0] ?? turn.root.duration;
}
