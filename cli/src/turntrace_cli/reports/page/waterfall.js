// Draws a turn's rows beside their bars. Only the rows in sight exist as elements, so its size hardly matters.

import { linkedTurn } from "./data.js";
import { clamp, fill, inside, make, styled } from "./dom.js";
import { failureCount, linkTo, outcomeOf } from "./parts.js";
import { counted, duration, joined, titleOf } from "./words.js";
/** @import { Row } from "./data.js" */
/** @import { Rows } from "./rows.js" */
/** @import { Timeline } from "./timeline.js" */

const SPARE_ROWS = 8;

export class Waterfall {
  /** @type {{rows: Rows, timeline: Timeline} | undefined} */ shown;

  /** @param {HTMLElement} element @param {string} prefix Of its elements' ids. */
  constructor(element, prefix = "") {
    this.prefix = prefix;
    this.axis = make("span", { id: `${prefix}axis`, className: "track axis" });
    this.lines = make("div", { className: "lines", role: "none" });
    this.tree = make("div", { id: `${prefix}tree`, className: "tree", role: "tree", ariaLabel: "Spans", tabIndex: 0 }, this.lines);
    element.prepend(make("div", { className: "ruler", ariaHidden: "true" }, make("span", "label", "Span"), make("span", "length", "Length"), this.axis), this.tree);
    this.tree.onscroll = () => this.draw();
    new ResizeObserver(() => this.scrollToSelected()).observe(this.tree);
  }

  get rowHeight() {
    return parseFloat(getComputedStyle(this.tree).getPropertyValue("--row"));
  }

  get rowsInSight() {
    return Math.floor(this.tree.clientHeight / this.rowHeight);
  }

  /** The row that an event happened in. @param {Event} event */
  rowAt(event) {
    const line = inside(event, ".row");
    return line ? this.shown?.rows.all[Number(line.id.split("-").at(-1))] : undefined;
  }

  /** @param {Rows} rows @param {Timeline} timeline */
  show(rows, timeline) {
    if (rows.turn !== this.shown?.rows.turn) this.tree.scrollTop = 0;
    this.shown = { rows, timeline };
    this.scrollToSelected();
  }

  scrollToSelected() {
    if (!this.shown) return;
    const { listed, selected } = this.shown.rows;
    const { rowHeight, tree } = this;
    this.lines.style.height = `${listed.length * rowHeight}px`;
    const top = listed.indexOf(selected) * rowHeight;
    const nearest = clamp(tree.scrollTop, top + rowHeight - tree.clientHeight, top);
    const isFar = Math.abs(nearest - tree.scrollTop) > tree.clientHeight;
    tree.scrollTop = isFar ? top - tree.clientHeight / 3 : nearest;
    this.draw();
  }

  draw() {
    if (!this.shown || !this.tree.clientWidth) return;
    const { rows, timeline } = this.shown;
    const { rowHeight } = this;
    timeline.drawAxis(this.axis);
    const first = Math.max(Math.floor(this.tree.scrollTop / rowHeight) - SPARE_ROWS, 0);
    const drawn = rows.listed.slice(first, first + this.rowsInSight + 2 * SPARE_ROWS);
    fill(this.lines, drawn.map((row, offset) => styled(this.line(row, rows, timeline), { top: `${(first + offset) * rowHeight}px` })));
    this.tree.setAttribute("aria-activedescendant", `${this.prefix}row-${rows.selected.index}`);
  }

  /** @param {Row} row @param {Rows} rows @param {Timeline} timeline */
  line(row, rows, timeline) {
    const looks = ["row", rows.search.counts.has(row) && "found", ["span", "log", "duplicate"].includes(row.type) && "foreign"];
    const spoken = [titleOf(row), row.outcome, duration(row.duration), row.decides && "on the deciding path", linkedTurn(row) && "linked"];
    const properties = {
      id: `${this.prefix}row-${row.index}`,
      className: looks.filter(Boolean).join(" "),
      role: "treeitem",
      ariaLevel: String(row.depth + 1),
      ariaSelected: String(row === rows.selected),
      ariaExpanded: row.last > row.index ? String(!rows.isFolded(row)) : null,
      ariaLabel: spoken.filter(Boolean).join(", "),
    };
    return make("div", properties, rowLabel(row, rows), make("span", "length", duration(row.duration)), make("span", "track", timeline.bar(row)));
  }
}

/** @param {Row} row @param {Rows} rows */
function rowLabel(row, rows) {
  const isFolded = rows.isFolded(row);
  const linked = linkedTurn(row);
  const repeatsTool = row.type.startsWith("tool.") && rows.all[row.parent]?.name === row.name;
  const note = joined(isFolded && `+${counted(row.last - row.index, "span")}`, row.error?.slice(0, 200), linked ? linked.tokens : row.note);
  const hiddenFailures = (isFolded || row.type === "tool") && row.outcome !== "failed" ? row.failuresBeneath : 0;
  return make("span", { className: "label", title: joined(titleOf(row), note) },
    make("span", "mark", row.decides && "◆"),
    styled(make("span", "indent"), { width: `calc(${row.depth} * var(--indent))` }),
    make("span", "twisty"),
    make("span", row.name && !repeatsTool ? "type" : "type alone", row.type),
    row.name && !repeatsTool && make("span", "name", row.name),
    outcomeOf(row),
    hiddenFailures > 0 && make("span", "badge failed beneath", failureCount(hiddenFailures)),
    row.attempts && row.outcome !== "failed" && make("span", { className: "badge", title: row.attempts[1] }, counted(row.attempts[0], "retry", "retries")),
    row.inferred && make("span", "badge quiet", "inferred"),
    linked && Object.assign(linkTo(linked, linked.root, `${linked.kind} →`), { tabIndex: -1 }),
    make("span", row.error ? "note error" : "note", note));
}
