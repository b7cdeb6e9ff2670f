// What stands above a turn's waterfall: its headline, where its time went, and what its figures leave out.

import { isWithheld } from "./details.js";
import { make } from "./dom.js";
import { barWithLegend, chipsOf, linkTo } from "./parts.js";
import { counted, duration, joined, moment, titleOf } from "./words.js";
/** @import { Turn } from "./data.js" */

/** @param {Turn} turn */
function launchedBy({ invoker, kind, invokerTrace }) {
  const subject = `This ${kind === "linked" ? "" : `${kind} `}subagent was launched`;
  if (!invoker) return [`${subject} in trace ${invokerTrace}, which is not in this report.`];
  return [`${subject} by `, linkTo(invoker.turn, invoker.row, `${titleOf(invoker.row)} in #${invoker.turn.number + 1}`)];
}

/** Each leads to the first span that it is about. @param {Turn} turn */
function caveatsOf(turn) {
  const { rows } = turn;
  const kinds = Object.entries({
    "with retries": rows.filter((row) => row.attempts || row.retriedAt !== undefined),
    inferred: rows.filter((row) => row.inferred),
    "with values withheld": rows.filter((row) => row.attributes?.some(isWithheld)),
    "with content cut": rows.filter((row) => row.content?.some(({ cut }) => cut)),
  });
  return kinds.map(([what, found]) =>
    found.length > 0 && Object.assign(linkTo(turn, found[0], `${counted(found.length, "span")} ${what}`), { className: "badge quiet caveat" }));
}

/** @param {Turn} turn */
export function summaryOf(turn) {
  const about = joined(moment(turn.started), duration(turn.root.duration), counted(turn.spans, "span"), turn.usage);
  return [
    make("h1", { id: "headline" }, turn.headline),
    make("p", { id: "about", className: "about" }, make("span", "dim", about), ...chipsOf(turn), ...caveatsOf(turn)),
    turn.kind && make("p", { id: "invoker" }, ...launchedBy(turn)),
    turn.within && make("p", "", `It ran within ${turn.within}.`),
    barWithLegend(turn.time, turn.modelTime, turn.unreported),
  ];
}
