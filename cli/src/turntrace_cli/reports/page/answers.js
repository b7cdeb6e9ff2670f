// What the overview says about the chosen turns: the headline figures, the findings and the tables.

import { addressOf, overviewAddress, settings } from "./address.js";
import { report } from "./data.js";
import { make } from "./dom.js";
import { withToken } from "./filter.js";
import { barWithLegend, linkTo, stackedBar, table, termLink } from "./parts.js";
import { failureGroups, findingsOf, percentiles, spanGroups, sumTimes, totalOfTurns, turnGroups } from "./totals.js";
import { costOf, counted, dollars, duration, joined, percent, tokensOf, whole } from "./words.js";
/** @import { Turn } from "./data.js" */
/** @import { Child } from "./dom.js" */
/** @import { Group } from "./totals.js" */

const MAX_TABLE_ROWS = 200;
const SPAN_TABLES = [["models", "model"], ["tools", "tool"], ["hooks", "hook"], ["subagents", "subagent"], ["custom_types", "type"]];
/** The tables whose names are the values of a key. */
const KEY_OF_TABLE = new Map([["models", "model"], ["tools", "tool"], ["subagents", "agent"]]);

/** @param {number[]} values */
const spread = (values) => (values.length ? percentiles(values).map(duration) : ["unknown", "unknown"]);

/** @param {Record<string, number>} sums */
const cacheHits = (sums) => (sums.input_with_cache_count ? percent((sums.cache_read_tokens ?? 0) / sums.input_with_cache_count) : "unknown");

/** @param {string} text */
const nothing = (text) => make("p", "empty dim", text);

/** @param {number} rows */
const leftOut = (rows) => rows > MAX_TABLE_ROWS && nothing(`${whole(rows - MAX_TABLE_ROWS)} more are left out. Narrow the filter to see them.`);

/** @param {Turn[]} turns */
export function headlineFigures(turns) {
  const { durations, sums, hasUsage } = totalOfTurns(turns);
  const [median, slow] = spread(durations);
  const failing = turns.filter((turn) => turn.hasFailure).length;
  const failures = turns.reduce((sum, turn) => sum + turn.tally.failures.length, 0);
  const outside = totalOfTurns(turns.filter((turn) => turn.isStray));
  const calls = sums.uncounted ? `${whole(sums.calls ?? 0)}+ model calls` : counted(sums.calls ?? 0, "model call");
  const onlyFailed = overviewAddress({ filter: withToken(settings().filter ?? "", "failed"), tab: "" });
  /** @type {[id: string, name: string, figure: Child, note: Child][]} */
  const figures = [
    ["median", "Median turn", median, joined(`p95 ${slow}`, report.without && "without people's waits")],
    ["cost", "Cost", hasUsage ? costOf(sums) : "none", joined(calls, outside.hasUsage && `${costOf(outside.sums)} outside any turn`)],
    ["tokens", "Tokens in", hasUsage ? tokensOf(sums, "input_tokens") : "none",
      joined(sums.reported && `${tokensOf(sums, "output_tokens")} out`, sums.input_with_cache_count && `${cacheHits(sums)} cached`)],
    ["failures", "Failures", failures ? make("a", { className: "error", href: overviewAddress({ tab: "failures" }) }, whole(failures)) : "0",
      failing > 0 && make("a", { href: onlyFailed }, `in ${counted(failing, "turn")}`)],
  ];
  return figures.map(([id, name, figure, note]) =>
    make("div", { id: `figure-${id}` }, make("dt", "dim", name), make("dd", "figure", figure), make("dd", "dim", note)));
}

/** @param {Turn[]} turns */
export function timeSpent(turns) {
  const unreported = [...new Set(turns.flatMap((turn) => turn.unreported))];
  return barWithLegend(sumTimes(turns.map((turn) => turn.tally.time)), sumTimes(turns.map((turn) => turn.modelTime)), unreported);
}

/** @param {Turn[]} turns @param {boolean} isFiltered */
export function findingList(turns, isFiltered) {
  const entries = findingsOf(turns).map((finding) => {
    const saves = [
      finding.timeShare >= 0.005 && `${duration(finding.ms)} (${percent(finding.timeShare)} of the time)`,
      finding.costShare >= 0.005 && `${dollars(finding.usd)} (${percent(finding.costShare)} of the cost)`,
    ];
    const { example } = finding;
    return make("li", "",
      make("b", "amount", percent(finding.share)),
      make("div", "",
        make("h3", "", make("span", "kind", finding.kind.replaceAll("_", " ")), make("span", "dim", ` ${finding.name}`)),
        make("p", "", finding.message),
        make("p", "dim", `Saves ${saves.filter(Boolean).join(" and ")} in ${counted(finding.turns, "turn")}. `,
          linkTo(example, example.root, `See turn #${example.number + 1}`))));
  });
  if (!entries.length) return [nothing(`Nothing found would save ${percent(report.minShare)} of the time or of the cost.`)];
  const scope = isFiltered && nothing("The savings are those of the chosen turns. Each description is about the whole report.");
  return [make("ol", "cases", ...entries), scope];
}

/** @param {Turn[]} turns */
export function failureList(turns) {
  const groups = failureGroups(turns);
  const entries = groups.slice(0, MAX_TABLE_ROWS).map((group) =>
    make("li", "",
      make("b", "amount error", `${whole(group.count)}×`),
      make("div", "",
        make("h3", "", group.where),
        make("p", "", group.error.slice(0, 500) || "No cause was recorded."),
        make("p", "dim", `In ${counted(group.turns.size, "turn")}. `, make("a", { href: addressOf(group.turn, group.row) }, "See the latest")))));
  return groups.length ? [make("ol", "cases", ...entries), leftOut(groups.length)] : [nothing("Nothing failed.")];
}

const COLUMNS = ["p50", "p95", "errors"];
const USAGE_COLUMNS = ["tokens in", "tokens out", "cost"];

/** @param {Group} group */
function cellsOf({ durations, sums }) {
  return [durations.length ? whole(durations.length) : "unknown", ...spread(durations), sums.errors ? make("span", "error", whole(sums.errors)) : "0"];
}

/** @param {Group} group */
function usageCellsOf({ hasUsage, sums }) {
  return hasUsage ? [tokensOf(sums, "input_tokens"), tokensOf(sums, "output_tokens"), costOf(sums)] : ["", "", ""];
}

/** @param {Turn[]} turns */
export function spanTables(turns) {
  const tables = SPAN_TABLES.flatMap(([name, title]) => {
    const all = spanGroups(turns, name);
    if (!all.length) return [];
    const groups = all.slice(0, MAX_TABLE_ROWS);
    const key = KEY_OF_TABLE.get(name);
    /** @param {string} value */
    const named = (value) => (key && value ? termLink(key, value, value) : value || "(unnamed)");
    const rows = groups.map(([value, group]) => [named(value), ...cellsOf(group), ...usageCellsOf(group)]);
    const usageColumns = groups.some(([, group]) => group.hasUsage) ? USAGE_COLUMNS : ["", "", ""];
    const speeds = name === "models" && table(
      ["model", "first token p50", "first token p95", "tokens a second", "cache hits", "", "", ""],
      groups.map(([value, { firstTokens, sums }]) => {
        const speed = sums.generating_ms ? whole((1000 * sums.generated) / sums.generating_ms) : "unknown";
        return [named(value), ...spread(firstTokens), speed, cacheHits(sums), "", "", ""];
      }));
    return [table([title, "count", ...COLUMNS, ...usageColumns], rows), speeds, leftOut(all.length)];
  });
  return tables.length ? tables : [nothing("These turns have no model calls, tools, hooks or subagents.")];
}

/** Days and hours are in order, the latest first. Others are by cost, and then by time. @param {Turn[]} turns @param {string} key */
export function groupTable(turns, key) {
  const isPeriod = key === "day" || key === "hour";
  const groups = turnGroups(turns, key).sort((a, b) => {
    if (isPeriod) return (b.value ?? "").localeCompare(a.value ?? "");
    return (b.group.sums.cost_usd ?? 0) - (a.group.sums.cost_usd ?? 0) || b.group.total - a.group.total;
  });
  const rows = groups.slice(0, MAX_TABLE_ROWS).map(({ value, members, group }) => [
    value === null ? "(none)" : termLink(key, value, value || "(empty)"),
    ...cellsOf(group), ...usageCellsOf(group),
    stackedBar(sumTimes(members.map((turn) => turn.tally.time))),
  ]);
  const overlaps = groups.reduce((sum, { members }) => sum + members.length, 0) > turns.length;
  return [
    table([key, "turns", ...COLUMNS, ...USAGE_COLUMNS, "time"], rows),
    leftOut(groups.length),
    overlaps && nothing(`A whole turn counts under each ${key} that it has.`),
    isPeriod && nothing(`Days and hours are in ${report.zone}, the zone in which the report was written.`),
  ];
}
