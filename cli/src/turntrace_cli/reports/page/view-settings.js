// How a turn is being looked at, as the settings of an address, and back.

import { clamp } from "./dom.js";
import { Rows } from "./rows.js";
import { Timeline } from "./timeline.js";
/** @import { Settings } from "./address.js" */
/** @import { Row, Turn } from "./data.js" */

/** `pane` is "wide" if the details take most of the room, and "open" if a narrow screen shows them. */
/** @typedef {{rows: Rows, timeline: Timeline, pane: string}} View */

/** @param {View} view @returns {Settings} */
export function settingsOf({ rows, timeline, pane }) {
  return {
    zoom: timeline.isWhole ? "" : [timeline.from, timeline.to].map((ms) => Number(ms.toFixed(4))).join("_"),
    find: rows.search.query,
    match: rows.nth ? String(rows.nth + 1) : "",
    path: rows.pathOnly ? "only" : "",
    fold: rows.allFolded === rows.opensFolded ? "" : rows.allFolded ? "all" : "none",
    except: [...rows.exceptions].map((row) => row.index).join("_"),
    pane: pane === "wide" ? pane : "",
  };
}

/** Settings that make no sense are passed over. @param {Turn} turn @param {Row} row @param {Settings} settings @returns {View} */
export function viewOf(turn, row, { zoom = "", find = "", match, path, fold, except = "", pane }) {
  const [rows, timeline] = [new Rows(turn), new Timeline(turn)];
  if (fold) rows.allFolded = fold === "all";
  if (except) rows.exceptions = new Set(except.split("_").flatMap((index) => turn.rows[Number(index)] ?? []));
  rows.pathOnly = path === "only";
  rows.selected = row;
  rows.find(find);
  if (rows.search.total) rows.jumpTo(row);
  rows.nth = clamp(Math.floor(Number(match)) || 1, 1, rows.search.counts.get(row) ?? 1) - 1;
  const [from, to] = zoom.split("_").map(Number);
  if (Number.isFinite(to - from) && to > from) timeline.view(from, to - from);
  return { rows, timeline, pane: pane === "wide" ? pane : row !== turn.root || find ? "open" : "" };
}
