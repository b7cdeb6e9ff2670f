// Adds up the tallies of some turns, which gives what `stats` and `advise` say about them.

import { report, valuesOf } from "./data.js";
/** @import { Figures, Row, Times, Turn } from "./data.js" */

/** One row of a table. */
export class Group {
  /** @type {number[]} */ durations = [];
  /** @type {number[]} */ firstTokens = [];
  /** @type {Record<string, number>} */ sums = {};
  total = 0;

  /** @param {Figures} figures */
  add({ durations, firstTokens = [], sums }) {
    for (const ms of durations) {
      this.durations.push(ms);
      this.total += ms;
    }
    for (const ms of firstTokens) this.firstTokens.push(ms);
    for (const name in sums) this.sums[name] = (this.sums[name] ?? 0) + sums[name];
  }

  get hasUsage() {
    return Boolean(this.sums.calls || this.sums.uncounted || this.sums.reported);
  }
}

/** The median and the 95th percentile by nearest rank, or nothing. @param {number[]} values */
export function percentiles(values) {
  const ranked = Float64Array.from(values).sort();
  return values.length ? [50, 95].map((rank) => ranked[Math.ceil((ranked.length * rank) / 100) - 1]) : [];
}

/** @template K, V @param {Map<K, V>} map @param {K} key @param {() => V} create */
function entry(map, key, create) {
  const value = map.get(key) ?? create();
  map.set(key, value);
  return value;
}

/** @param {Turn[]} turns */
export function totalOfTurns(turns) {
  const group = new Group();
  for (const turn of turns) group.add(turn.tally.turn);
  return group;
}

/** @param {Times[]} times @returns {Times} */
export function sumTimes(times) {
  const sums = new Map();
  for (const time of times) for (const [name, ms] of time) sums.set(name, (sums.get(name) ?? 0) + ms);
  return [...sums];
}

/** The rows of one table of `stats`, by total time. @param {Turn[]} turns @param {string} wanted */
export function spanGroups(turns, wanted) {
  /** @type {Map<string, Group>} */
  const groups = new Map();
  for (const turn of turns) {
    for (const [table, name, figures] of turn.tally.groups) if (table === wanted) entry(groups, name, () => new Group()).add(figures);
  }
  return [...groups].sort(([, a], [, b]) => b.total - a.total);
}

/** The turns by their value for a key. Those that have none are under null. @param {Turn[]} turns @param {string} key */
export function turnGroups(turns, key) {
  /** @type {Map<string | null, Turn[]>} */
  const groups = new Map();
  for (const turn of turns) {
    const values = valuesOf(turn, key);
    for (const value of values.length ? values : [null]) entry(groups, value, () => []).push(turn);
  }
  return [...groups].map(([value, members]) => ({ value, members, group: totalOfTurns(members) }));
}

/** The commonest first, each with its latest case. @param {Turn[]} turns */
export function failureGroups(turns) {
  /** @type {Map<number, {where: string, count: number, turns: Set<Turn>, turn: Turn, row: Row, error: string}>} */
  const groups = new Map();
  for (const turn of turns) {
    for (const [cause, place, error] of turn.tally.failures) {
      const example = { turn, row: turn.rows[place], error };
      const group = entry(groups, cause, () => ({ where: report.causes[cause], count: 0, turns: new Set(), ...example }));
      group.count++;
      group.turns.add(turn);
      if (turn.started + example.row.start > group.turn.started + group.row.start) Object.assign(group, example);
    }
  }
  return [...groups.values()].sort((a, b) => b.count - a.count);
}

/** Best first, each with the turn that would gain most. @param {Turn[]} turns */
export function findingsOf(turns) {
  /** @type {Map<number, {ms: number, usd: number, turns: number, example: Turn, best: number[]}>} */
  const savings = new Map();
  for (const turn of turns) {
    for (const [finding, [ms, usd]] of Object.entries(turn.tally.savings)) {
      const saving = entry(savings, Number(finding), () => ({ ms: 0, usd: 0, turns: 0, example: turn, best: [ms, usd] }));
      saving.ms += ms;
      saving.usd += usd;
      saving.turns++;
      const lead = ms - saving.best[0] || usd - saving.best[1];
      if (lead ? lead > 0 : turn.trace > saving.example.trace) Object.assign(saving, { example: turn, best: [ms, usd] });
    }
  }
  const { total, sums } = totalOfTurns(turns);
  return [...savings].flatMap(([finding, saving]) => {
    const [timeShare, costShare] = [saving.ms / total || 0, saving.usd / sums.cost_usd || 0];
    const [words, share] = [report.findings[finding], Math.max(timeShare, costShare)];
    if (!words || share < report.minShare) return [];
    return [{ kind: words[0], name: words[1], message: words[2], ...saving, timeShare, costShare, share }];
  }).sort((a, b) => b.share - a.share);
}
