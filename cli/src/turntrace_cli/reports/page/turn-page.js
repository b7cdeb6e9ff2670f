// The page of one turn: its keys and controls, and keeping its parts and the address up to date.

import { addressOf, amend, overviewAddress, settings, visit } from "./address.js";
import { describe, linkedFrom } from "./details.js";
import { byId, control, fill, inside } from "./dom.js";
import { watchGestures } from "./gestures.js";
import { failureCount } from "./parts.js";
import { currentSelection } from "./selection.js";
import { summaryOf } from "./turn-summary.js";
import { settingsOf, viewOf } from "./view-settings.js";
import { Waterfall } from "./waterfall.js";
import { counted, whole } from "./words.js";
/** @import { Row, Turn } from "./data.js" */
/** @import { View } from "./view-settings.js" */

const KEY_OF_BUTTON = {
  "path-only": "p", "fold-all": "c", "unfold-all": "e", "zoom-in": "+", "zoom-out": "-", "zoom-fit": "0",
  previous: "[", next: "]", "previous-match": "N", "next-match": "n", "next-failure": "f", widen: "w",
};

/** The turn so many steps on among those that pass the filter. @param {Turn} turn @param {number} step */
function neighbourOf(turn, step) {
  const { listed } = currentSelection();
  const place = listed.indexOf(turn);
  return place < 0 ? (step > 0 ? listed[0] : undefined) : listed[place + step];
}

/** @param {Turn | undefined} turn @param {Row} [row] */
function goTo(turn, row) {
  if (turn) visit(addressOf(turn, row));
}

export class TurnPage {
  waterfall = new Waterfall(byId("waterfall"));
  /** @type {View | undefined} */ view;
  /** What the details were last drawn for. */
  described = "";

  constructor() {
    /** @type {(step: number) => (view: View) => void} */
    const move = (step) => ({ rows }) => rows.move(step);
    /** @type {Record<string, (view: View) => void>} */
    const actions = {
      ArrowDown: move(1), j: move(1), ArrowUp: move(-1), k: move(-1), Home: move(-Infinity), End: move(Infinity),
      PageDown: ({ rows }) => rows.move(this.waterfall.rowsInSight - 1),
      PageUp: ({ rows }) => rows.move(1 - this.waterfall.rowsInSight),
      ArrowLeft: ({ rows }) => rows.foldOrRise(),
      ArrowRight: ({ rows }) => rows.unfoldOrDescend(),
      Enter: (view) => this.activate(view),
      c: ({ rows }) => rows.foldAll(true),
      e: ({ rows }) => rows.foldAll(false),
      p: ({ rows }) => rows.showPathOnly(!rows.pathOnly),
      n: (view) => this.jump(view, () => view.rows.nextMatch(1)),
      N: (view) => this.jump(view, () => view.rows.nextMatch(-1)),
      f: (view) => this.jump(view, () => view.rows.nextFailure()),
      w: (view) => (view.pane = view.pane === "wide" ? "open" : "wide"),
      "/": () => control("search").select(),
      "+": ({ rows, timeline }) => timeline.zoomAround(1 / 2, rows.selected),
      "=": ({ rows, timeline }) => timeline.zoomAround(1 / 2, rows.selected),
      "-": ({ rows, timeline }) => timeline.zoomAround(2, rows.selected),
      0: ({ timeline }) => timeline.fit(),
      z: ({ rows, timeline }) => timeline.zoomTo(rows.selected),
      a: ({ timeline }) => timeline.pan(-1 / 4),
      d: ({ timeline }) => timeline.pan(1 / 4),
      u: ({ rows: { turn } }) => goTo(turn.invoker?.turn, turn.invoker?.row),
      "[": ({ rows }) => goTo(neighbourOf(rows.turn, -1)),
      "]": ({ rows }) => goTo(neighbourOf(rows.turn, 1)),
      Escape: ({ rows }) => (rows.search.query ? rows.find("") : visit(overviewAddress())),
    };
    this.keys = Object.fromEntries(Object.entries(actions).map(([key, action]) => [key, () => this.act(action)]));
    for (const [id, key] of Object.entries(KEY_OF_BUTTON)) byId(id).onclick = this.keys[key];
    byId("close-details").onclick = () => this.act((view) => (view.pane = ""));
    this.watchSearch(control("search"));
    watchGestures(byId("waterfall"), this.waterfall, {
      choose: (row, event) => this.act((view) => this.choose(view, row, event)),
      zoomed: () => {
        this.waterfall.draw();
        if (this.view) this.drawControls(this.view);
      },
    });
  }

  /** @param {Turn} turn @param {Row} row */
  show(turn, row) {
    const { listed, isFiltered } = currentSelection();
    const place = listed.indexOf(turn) + 1;
    const among = `${whole(place)} of ${whole(listed.length)}${isFiltered ? " chosen" : ""}`;
    byId("place").textContent = place ? among : isFiltered ? "outside the filter" : "";
    control("previous").disabled = !neighbourOf(turn, -1);
    control("next").disabled = !neighbourOf(turn, 1);
    byId("next-failure").hidden = !turn.tally.failures.length;
    byId("next-failure").textContent = failureCount(turn.tally.failures.length);
    fill(byId("turn-summary"), summaryOf(turn));
    this.described = "";
    this.view = viewOf(turn, row, settings());
    this.draw(this.view);
    this.waterfall.tree.focus({ preventScroll: true });
  }

  hide() {
    this.view = undefined;
  }

  /** Does something, and then brings the page up to date, unless that led to another. @param {(view: View) => unknown} action */
  act(action) {
    const { view } = this;
    if (!view) return;
    action(view);
    if (this.view === view) this.draw(view);
  }

  /** Lets `find` select a row, and brings that into view. @param {View} view @param {() => void} find */
  jump(view, find) {
    find();
    view.timeline.bringIntoView(view.rows.selected);
    view.pane ||= "open";
  }

  /** @param {View} view */
  activate({ rows }) {
    const [linked] = linkedFrom(rows.turn, rows.selected);
    if (linked) goTo(linked);
    else rows.toggle(rows.selected);
  }

  /** @param {View} view @param {Row} row @param {MouseEvent} event */
  choose(view, row, event) {
    const { rows, timeline } = view;
    rows.select(row);
    if (inside(event, ".twisty") && row.last > row.index) rows.toggle(row);
    else if (inside(event, ".badge.beneath")) this.jump(view, () => rows.nextFailure());
    else if (event.detail !== 2) view.pane ||= "open";
    else if (inside(event, ".track")) timeline.zoomTo(row);
    else this.activate(view);
  }

  /** @param {HTMLInputElement} box */
  watchSearch(box) {
    box.oninput = () => this.act((view) => this.jump(view, () => view.rows.find(box.value)));
    box.onkeydown = (event) => {
      if (event.key === "Enter") this.keys[event.shiftKey ? "N" : "n"]();
      else if (event.key === "ArrowDown") this.waterfall.tree.focus();
      else if (event.key === "Escape") {
        if (box.value) this.keys.Escape();
        this.waterfall.tree.focus();
      } else return;
      event.preventDefault();
    };
  }

  /** @param {View} view */
  draw(view) {
    byId("turn").dataset.pane = view.pane;
    this.drawControls(view);
    this.waterfall.show(view.rows, view.timeline);
    this.drawDetails(view);
  }

  /** @param {View} view */
  drawControls(view) {
    const { search, selected, nth, pathOnly, turn } = view.rows;
    if (control("search").value !== search.query) control("search").value = search.query;
    const place = search.counts.has(selected) && `${whole(search.numberOf(selected, nth))} of ${whole(search.total)}`;
    byId("search-count").textContent = search.pattern ? place || counted(search.total, "match", "matches") : "";
    byId("matches").hidden = !search.total;
    byId("path-only").ariaPressed = String(pathOnly);
    byId("widen").ariaPressed = String(view.pane === "wide");
    control("zoom-fit").disabled = view.timeline.isWhole;
    amend(addressOf(turn, selected, settingsOf(view)));
  }

  /** @param {View} view */
  drawDetails({ rows: { turn, selected, search, nth }, pane }) {
    const subject = JSON.stringify([selected.index, search.query, nth, pane]);
    if (this.described === subject) return;
    this.described = subject;
    const details = byId("details");
    fill(details, describe(turn, selected, search, nth));
    details.scrollTop = 0;
    const match = details.querySelector("mark.current") ?? details.querySelector("mark, .found");
    const below = (match?.getBoundingClientRect().top ?? 0) - details.getBoundingClientRect().top;
    if (below > details.clientHeight * 0.8) details.scrollTop = below - details.clientHeight / 3;
  }
}
