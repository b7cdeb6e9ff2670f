// The first page of a comparison: the metrics, both distributions, the causes, and a typical turn of each side.

import { addressOf, visit } from "./address.js";
import { report } from "./data.js";
import { byId, fill, inside, make, styled } from "./dom.js";
import { barWithLegend, linkTo, table } from "./parts.js";
import { Rows } from "./rows.js";
import { durationTicks } from "./scales.js";
import { Timeline } from "./timeline.js";
import { percentiles } from "./totals.js";
import { Waterfall } from "./waterfall.js";
import { counted, duration, joined } from "./words.js";
/** @import { Diff, Turn } from "./data.js" */

const SIDES = ["before", "after"];
const BINS = 40;
const OUTLIERS = 0.01; // the share of the longest turns that may be gathered in the last bar

/** Two histograms on one axis. @param {Diff} diff */
function distributions({ sides }) {
  const reach = sides.map(({ durations }) => Float64Array.from(durations).sort()[Math.ceil(durations.length * (1 - OUTLIERS)) - 1]);
  const end = Math.max(...reach) * 1.05 || 1;
  const counts = sides.map(({ durations }) => {
    const bins = Array(BINS).fill(0);
    for (const ms of durations) bins[Math.min(Math.floor((ms / end) * BINS), BINS - 1)]++;
    return bins;
  });
  const tallest = Math.max(...counts.map((bins, side) => Math.max(...bins) / sides[side].durations.length));
  const histograms = sides.flatMap(({ durations }, side) => {
    const [median, slow] = percentiles(durations);
    const bars = counts[side].map((count, bin) => {
      const title = `${counted(count, "turn")} from ${duration((bin * end) / BINS)}${bin < BINS - 1 ? ` to ${duration(((bin + 1) * end) / BINS)}` : " up"}`;
      return styled(make("i", { title }), { height: count ? `max(2px, ${(100 * count) / durations.length / tallest}%)` : "0" });
    });
    const caption = joined(`median ${duration(median)}`, `p95 ${duration(slow)}`);
    return [
      make("p", "", sideName(side), make("span", "dim", ` ${caption}`)),
      make("div", { className: `histogram ${SIDES[side]}`, role: "img", ariaLabel: `${SIDES[side]}: ${caption}` }, ...bars,
        styled(make("b", { title: "median" }), { left: `${(100 * median) / end}%` })),
    ];
  });
  const ticks = durationTicks(0, end * 0.9, end / 6).map(({ ms, text }) => styled(make("span", "", text), { left: `${(100 * ms) / end}%` }));
  return [...histograms, make("div", "axis dim", ...ticks)];
}

/** @param {number} side */
function sideName(side) {
  return make("b", "", make("i", `swatch ${SIDES[side]}`), SIDES[side]);
}

/** @param {Diff} diff */
function causeList({ causes }) {
  if (!causes.length) return make("p", "dim", "No cause changed by as much as a millisecond.");
  const largest = Math.max(...causes.map(([, , , ms]) => Math.abs(ms)));
  return make("ol", "causes", ...causes.map(([label, change, why, ms]) => {
    const look = ms > 0 ? "worse" : "better";
    const bar = styled(make("i", look), { width: `${(50 * Math.abs(ms)) / largest}%` });
    return make("li", "", make("b", "", label), make("span", "swing", bar), make("b", `change ${look}`, change), make("span", "why dim", why));
  }));
}

/** @param {Turn} turn @param {number} side @param {number} length The same on both sides, so that the bars compare. */
function typicalTurn(turn, side, length) {
  const area = make("div", "waterfall");
  const waterfall = new Waterfall(area, `${SIDES[side]}-`);
  const [rows, timeline] = [new Rows(turn), new Timeline(turn, length)];
  waterfall.show(rows, timeline);
  area.onclick = (event) => {
    const row = waterfall.rowAt(event);
    if (!row) return;
    if (!inside(event, ".twisty")) return visit(addressOf(turn, row));
    rows.toggle(row);
    rows.select(row);
    waterfall.show(rows, timeline);
  };
  return make("section", "card typical",
    make("h2", "", sideName(side), ` a typical turn, ${duration(turn.root.duration)} `, linkTo(turn, turn.root, "Open")),
    make("p", "", turn.headline),
    barWithLegend(turn.time, [], turn.unreported),
    area);
}

/** @param {Diff} diff */
export function drawDiff(diff) {
  const metrics = diff.metrics.map((cells) => cells.map((cell) => (cell === "worse" || cell === "better" ? make("b", cell, cell) : cell)));
  const length = Math.max(...report.turns.map((turn) => turn.root.duration));
  fill(byId("diff"), [
    make("h1", "", diff.summary),
    make("p", "sides", ...diff.sides.map(({ name, counts }, side) => make("span", "", sideName(side), ` ${name}`, make("span", "dim", ` · ${counts}`)))),
    make("div", "cards",
      make("section", { id: "distributions", className: "card" }, make("h2", "", "How long the turns took"), ...distributions(diff)),
      make("section", { id: "causes", className: "card" }, make("h2", "", "What changed in a mean turn"), causeList(diff)),
      make("section", { id: "metrics", className: "card whole" }, table(diff.headings, metrics), diff.notes && make("p", "dim", diff.notes)),
      ...report.turns.map((turn, side) => typicalTurn(turn, side, length))),
  ]);
}
