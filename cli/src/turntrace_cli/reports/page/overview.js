// The first page of a report: the filter, and all that follows it.

import { amend, overviewAddress, settings, visit } from "./address.js";
import { failureList, findingList, groupTable, headlineFigures, spanTables, timeSpent } from "./answers.js";
import { Chart } from "./chart.js";
import { report } from "./data.js";
import { byId, control, fill, make } from "./dom.js";
import { knownValues } from "./filter.js";
import { currentSelection, listable } from "./selection.js";
import { findingsOf } from "./totals.js";
import { TurnList } from "./turn-list.js";
import { counted, moment, whole } from "./words.js";
/** @import { Turn } from "./data.js" */
/** @import { Selection } from "./selection.js" */

const TABS = new Map([["", "Turns"], ["advice", "What to fix"], ["failures", "Failures"], ["spans", "Tables"], ["groups", "Groups"]]);

export class Overview {
  chart = new Chart(byId("chart"));
  list = new TurnList();

  /** @type {Record<string, () => void>} */
  keys = {
    ArrowDown: () => this.list.move(1),
    j: () => this.list.move(1),
    ArrowUp: () => this.list.move(-1),
    k: () => this.list.move(-1),
    PageDown: () => this.list.move(10),
    PageUp: () => this.list.move(-10),
    Home: () => this.list.focus(0),
    End: () => this.list.focus(this.list.links.length - 1),
    "/": () => control("filter").select(),
  };

  constructor() {
    const keys = [...new Set([...report.labels, ...knownValues.keys()])].filter((key) => knownValues.get(key)?.size);
    fill(byId("by"), keys.map((key) => make("option", { value: key }, key)));
    this.defaultKey = keys[0];
    for (const name of ["filter", "order", "by"]) {
      byId(name).oninput = () => {
        amend(overviewAddress({ [name]: control(name).value }));
        this.draw();
      };
    }
    byId("filter").onkeydown = (event) => {
      if (event.key !== "Enter" && event.key !== "ArrowDown") return;
      event.preventDefault();
      this.list.focus(0);
    };
    byId("period").onclick = () => visit(overviewAddress({ since: "", until: "" }));
  }

  /** @param {Turn | undefined} cameFrom */
  show(cameFrom) {
    const wasOnTabs = byId("tabs").contains(document.activeElement);
    control("filter").value = settings().filter ?? "";
    this.draw();
    const place = cameFrom ? this.list.turns.indexOf(cameFrom) : -1;
    if (place >= 0) this.list.focus(place);
    else if (wasOnTabs) byId("tabs").querySelector(/** @type {"a"} */ ("a[aria-current]"))?.focus();
    else this.list.links[0]?.focus({ preventScroll: true });
    // On a small screen, a link to a tab would otherwise seem to do nothing.
    if (settings().tab && byId("tabs").getBoundingClientRect().bottom > innerHeight) byId("tabs").scrollIntoView();
  }

  draw() {
    const selection = currentSelection();
    const { counted: turns, listed, hint, isFiltered, order } = selection;
    const linked = listed.filter((turn) => turn.kind).length;
    byId("list-title").textContent = counted(listed.length - linked, "turn") + (linked ? ` and ${counted(linked, "linked subagent")}` : "");
    byId("filter-count").textContent = isFiltered ? `of ${whole(listable.length)}` : "";
    byId("hint").textContent = hint || (turns.length ? "" : "No turn passes the filter.");
    control("order").value = order;
    this.drawPeriod();
    byId("answers").hidden = !turns.length;
    fill(byId("figures"), headlineFigures(turns));
    fill(byId("list-time"), [timeSpent(turns)]);
    this.chart.draw(listed);
    this.drawTab(selection);
  }

  drawPeriod() {
    const [since, until] = [settings().since, settings().until].map(Number);
    byId("period").hidden = !since && !until;
    const isSameDay = since && until && moment(since).slice(0, 10) === moment(until).slice(0, 10);
    const start = since ? moment(since) : "the first turn";
    const end = until ? moment(until) : "the last turn";
    byId("period").textContent = isSameDay ? `${start.slice(0, 19)} to ${end.slice(11)} ✕` : `${start} to ${end} ✕`;
  }

  /** @param {Selection} selection */
  drawTab({ counted: turns, listed, isFiltered }) {
    const tab = TABS.has(settings().tab) ? settings().tab : "";
    const by = knownValues.has(settings().by) ? settings().by : this.defaultKey;
    const counts = new Map([["advice", findingsOf(turns).length], ["failures", turns.reduce((sum, turn) => sum + turn.tally.failures.length, 0)]]);
    fill(byId("tabs"), [...TABS].map(([name, title]) => {
      const count = counts.get(name);
      return make("a", { href: overviewAddress({ tab: name }), ariaCurrent: name === tab ? "page" : null }, title, count && make("span", "count", whole(count)));
    }));
    control("by").value = by;
    byId("order-label").hidden = tab !== "";
    byId("by-label").hidden = tab !== "groups";
    this.list.show(tab ? [] : listed);
    const panels = new Map([
      ["advice", () => findingList(turns, isFiltered)],
      ["failures", () => failureList(turns)],
      ["spans", () => spanTables(turns)],
      ["groups", () => groupTable(turns, by)],
    ]);
    fill(byId("panel"), panels.get(tab)?.() ?? []);
  }
}
