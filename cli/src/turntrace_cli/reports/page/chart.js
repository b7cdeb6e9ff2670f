// Turns over time: a dot for each turn's length, and beneath them bars of cost. Drag to choose a stretch.

import { addressOf, overviewAddress, visit } from "./address.js";
import { lengthOf } from "./data.js";
import { clamp, fill, followDrag, make, shape, styled } from "./dom.js";
import { clockTicks, DAY, durationTicks } from "./scales.js";
import { dollars, duration, joined, localTime, moment, zoneAt } from "./words.js";
/** @import { Turn } from "./data.js" */

const PLOT = { left: 54, right: 8, top: 10, bottom: 124, costTop: 142, costBottom: 176, bar: 8 };

export class Chart {
  /** @type {Turn[]} */ turns = [];
  /** @type {{turn: Turn, x: number, y: number}[]} */ dots = [];
  from = 0;
  to = 1;
  tip = make("div", { className: "tip", hidden: true });

  /** @param {HTMLElement} element */
  constructor(element) {
    this.element = element;
    let hasDragged = false;
    element.onpointerdown = (press) => {
      hasDragged = false;
      if (press.button) return;
      followDrag(press, element, (left, right) => {
        hasDragged = true;
        visit(overviewAddress({ since: String(Math.floor(this.instantAt(left))), until: String(Math.ceil(this.instantAt(right))) }));
      });
    };
    element.onclick = (event) => {
      const dot = !hasDragged && this.dotNear(event);
      if (dot) visit(addressOf(dot.turn));
    };
    element.onpointermove = (event) => this.describe(event.buttons ? undefined : this.dotNear(event));
    element.onpointerleave = () => this.describe(undefined);
    new ResizeObserver(() => this.draw(this.turns)).observe(element);
  }

  get width() {
    return this.element.clientWidth - PLOT.left - PLOT.right;
  }

  /** @param {number} clientX */
  instantAt(clientX) {
    const share = (clientX - this.element.getBoundingClientRect().left - PLOT.left) / this.width;
    return this.from + clamp(share, 0, 1) * (this.to - this.from);
  }

  /** @param {MouseEvent} event */
  dotNear(event) {
    const { left, top } = this.element.getBoundingClientRect();
    let nearest;
    let least = 14;
    for (const dot of this.dots) {
      const distance = Math.hypot(left + dot.x - event.clientX, top + dot.y - event.clientY);
      if (distance < least) [nearest, least] = [dot, distance];
    }
    return nearest;
  }

  /** @param {{turn: Turn, x: number, y: number} | undefined} dot */
  describe(dot) {
    this.tip.hidden = !dot;
    if (!dot) return;
    const { turn } = dot;
    fill(this.tip, [make("b", "", joined(`#${turn.number + 1}`, duration(lengthOf(turn)), turn.cost)), make("p", "", turn.headline), make("p", "dim", moment(turn.started))]);
    styled(this.tip, { left: `${clamp(dot.x - 130, 0, this.element.clientWidth - 260)}px`, top: `${dot.y + 14}px` });
  }

  /** @param {Turn[]} turns */
  draw(turns) {
    this.turns = turns;
    this.dots = [];
    const { width } = this;
    if (width <= 0 || !turns.length) return fill(this.element, []);
    const first = turns.reduce((least, turn) => Math.min(least, turn.started), Infinity);
    const last = turns.reduce((most, turn) => Math.max(most, turn.started), -Infinity);
    const margin = (last - first) / 40 || 1000;
    [this.from, this.to] = [first - margin, last + margin];
    /** @param {number} ms */
    const x = (ms) => PLOT.left + ((ms - this.from) / (this.to - this.from)) * width;

    const { instants, shown } = clockTicks(this.from, this.to, ((this.to - this.from) * (this.to - this.from > DAY ? 90 : 64)) / width);
    const times = instants.filter((ms) => x(ms) < width + PLOT.left - 28)
      .map((ms) => shape("text", { x: x(ms), y: PLOT.costBottom + 16, "text-anchor": "middle" }, localTime(ms).slice(...shown)));
    const days = [...new Set([first, last].map((ms) => localTime(ms).slice(0, 10)))].join(" to ");
    const picture = shape("svg", { role: "img", "aria-label": "The length and the cost of the turns over time" }, ...this.lengths(x), ...this.costs(x), ...times);
    this.tip.hidden = true;
    fill(this.element, [picture, make("p", "dim", `${days}, ${zoneAt(first)}`), this.tip]);
  }

  /** @param {number} y @param {string} text */
  gridLine(y, text) {
    return [
      shape("path", { class: "grid", d: `M${PLOT.left} ${Math.round(y) + 0.5}h${this.width}` }),
      shape("text", { x: PLOT.left - 6, y: y + 4, "text-anchor": "end" }, text),
    ];
  }

  /** @param {(ms: number) => number} x */
  lengths(x) {
    const longest = this.turns.reduce((most, turn) => Math.max(most, lengthOf(turn)), 1);
    /** @param {number} ms */
    const y = (ms) => PLOT.bottom - (ms / longest) * (PLOT.bottom - PLOT.top);
    this.dots = this.turns.map((turn) => ({ turn, x: Math.round(x(turn.started)), y: Math.round(y(lengthOf(turn))) }));
    const [fine, failed] = [new Set(), new Set()];
    for (const dot of this.dots) {
      if (dot.turn.hasFailure) failed.add(`M${dot.x - 3} ${dot.y - 3}l6 6m0 -6l-6 6`);
      else fine.add(`M${dot.x} ${dot.y}h.01`);
    }
    return [
      ...durationTicks(0, longest, longest / 5).flatMap(({ ms, text }) => this.gridLine(y(ms), text)),
      shape("path", { class: this.dots.length > 300 ? "dots many" : "dots", d: [...fine].join("") }),
      shape("path", { class: "crosses", d: [...failed].join("") }),
    ];
  }

  /** Each bar is the cost of the turns that started above it. @param {(ms: number) => number} x */
  costs(x) {
    /** @type {Map<number, number>} */
    const bars = new Map();
    for (const turn of this.turns) {
      const left = Math.floor(x(turn.started) / PLOT.bar) * PLOT.bar;
      bars.set(left, (bars.get(left) ?? 0) + (turn.tally.turn.sums.cost_usd ?? 0));
    }
    const most = Math.max(...bars.values());
    const base = this.gridLine(PLOT.costBottom, "cost");
    if (!most) return [...base, shape("text", { x: PLOT.left + 4, y: PLOT.costBottom - 8 }, "No cost is known.")];
    const outline = [...bars].map(([left, usd]) => `M${left} ${PLOT.costBottom}v${(usd / most) * (PLOT.costTop - PLOT.costBottom)}h${PLOT.bar - 2}V${PLOT.costBottom}z`);
    return [...base, ...this.gridLine(PLOT.costTop, dollars(most)), shape("path", { class: "costs", d: outline.join("") })];
  }
}
