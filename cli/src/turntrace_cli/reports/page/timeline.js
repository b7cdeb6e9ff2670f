// The stretch of a turn's time that is in view, and the axis and bars drawn to its scale.

import { clamp, fill, make, shape, styled } from "./dom.js";
import { colourOf } from "./parts.js";
import { durationTicks } from "./scales.js";
/** @import { Row, Turn } from "./data.js" */

const NARROWEST = 0.01;
const MIDDLE = 13; // of a bar's picture, which is stretched to the height of its track

export class Timeline {
  from = 0;
  pixels = 1;
  grid = "";

  /** @param {Turn} turn @param {number} length What is in view at first. */
  constructor(turn, length = turn.root.duration) {
    this.turn = turn;
    this.to = this.length = Math.max(length, NARROWEST);
    // Work can begin before a turn or outlast it. Zooming out shows that too.
    this.earliest = turn.rows.reduce((least, row) => Math.min(least, row.start), 0);
    this.latest = turn.rows.reduce((most, row) => Math.max(most, row.start + row.duration), this.length);
  }

  get width() {
    return this.to - this.from;
  }

  get isWhole() {
    return this.from === 0 && this.to === this.length;
  }

  /** @param {number} ms */
  x(ms) {
    return Math.round(clamp(((ms - this.from) / this.width) * this.pixels, -10, this.pixels + 10));
  }

  fit() {
    [this.from, this.to] = [0, this.length];
  }

  /** @param {number} from @param {number} width */
  view(from, width) {
    width = clamp(width, NARROWEST, this.latest - this.earliest);
    this.from = clamp(from, this.earliest, this.latest - width);
    this.to = this.from + width;
  }

  /** @param {number} share */
  pan(share) {
    this.view(this.from + share * this.width, this.width);
  }

  /** The instant `pivot` stays where it is on the screen. @param {number} factor @param {number} pivot */
  zoom(factor, pivot) {
    const width = Math.max(this.width * factor, NARROWEST);
    this.view(pivot - ((pivot - this.from) * width) / this.width, width);
  }

  /** It closes in on the row, if that is in sight. @param {number} factor @param {Row} row */
  zoomAround(factor, { start, duration }) {
    const [from, to] = [Math.max(start, this.from), Math.min(start + duration, this.to)];
    this.zoom(factor, from <= to ? (from + to) / 2 : this.from + this.width / 2);
  }

  /** @param {Row} row */
  zoomTo({ start, duration }) {
    this.view(start - duration / 50, duration * 1.04);
  }

  /** @param {Row} row */
  bringIntoView({ start, duration }) {
    if (start > this.to || start + duration < this.from) this.view(start - this.width / 10, this.width);
  }

  /** @param {HTMLElement} axis */
  drawAxis(axis) {
    this.pixels = Math.max(axis.clientWidth, 1);
    const ticks = durationTicks(this.from, this.to, (this.width * 62) / this.pixels).map(({ ms, text }) => ({ x: this.x(ms), text }));
    this.grid = ticks.map(({ x }) => `M${x} 0h1v99h-1z`).join("");
    fill(axis, ticks.map(({ x, text }) => styled(make("span", "", x + 7 * text.length < this.pixels && text), { left: `${x}px` })));
  }

  /** @param {Row} row */
  bar(row) {
    const paths = new Map([["grid", this.grid]]);
    /** @param {string} look @param {string} outline */
    const add = (look, outline) => paths.set(look, (paths.get(look) ?? "") + outline);
    /** @param {string} look @param {number} left @param {number} right */
    const box = (look, left, right, height = 14) => add(look, `M${left} ${MIDDLE - height / 2}H${right}v${height}H${left}z`);
    const end = row.start + row.duration;
    if (end >= this.from && row.start <= this.to) {
      const left = Math.min(this.x(row.start), this.pixels - 2);
      const right = Math.max(this.x(end), left + 2);
      const isSliver = right - left === 2 && row.decides;
      box(`${row.link !== undefined ? "dashed" : isSliver ? "own" : "pale"} ${colourOf(row.category)}`, left, right);
      if (row.link === undefined) this.drawSlices(row, box);
      if (row.firstToken !== undefined) box("first-token", this.x(row.lastAttempt ?? row.start), this.x(Math.min(row.firstToken, end)), 10);
      if (row.type === "llm_request" && row.outcome === "failed") box("retry", left, right);
      else if (row.lastAttempt !== undefined) box("retry", left, this.x(Math.min(row.lastAttempt, end)));
    }
    if (row.retriedAt !== undefined && row.retriedAt > end) box("retry", this.x(end), this.x(row.retriedAt), 3);
    if (row.start < this.from - this.width / 200) add("beyond", `M0 ${MIDDLE}l5 -4v8z`);
    if (end > this.to + this.width / 200) add("beyond", `M${this.pixels} ${MIDDLE}l-5 -4v8z`);
    const frame = { viewBox: `0 0 ${this.pixels} ${2 * MIDDLE}`, preserveAspectRatio: "none" };
    return shape("svg", frame, ...[...paths].map(([look, outline]) => shape("path", { class: look, d: outline })));
  }

  /**
   * Each pixel takes the colour of the instant at its middle, so a bar has no more parts than pixels.
   * @param {Row} row @param {(look: string, left: number, right: number, height: number) => void} box
   */
  drawSlices(row, box) {
    const { slices, rows } = this.turn;
    const from = Math.max(row.start, this.from);
    const to = Math.min(row.start + row.duration, this.to);
    let at = 0;
    for (let high = slices.length; at < high; ) {
      const middle = (at + high) >> 1;
      if (slices[middle][0] > from) high = middle;
      else at = middle + 1;
    }
    for (let left = this.x(from), reached = from; at < slices.length && reached < to; at++) {
      const [end, owner] = slices[at];
      reached = Math.min(end, to);
      const right = this.x(reached);
      if (right > left && owner >= row.index && owner <= row.last) {
        const isOwn = rows[owner].standsFor === row || owner === row.index;
        box(`${isOwn ? "own" : "beneath"} ${colourOf(rows[owner].category)}`, left, right, isOwn ? 14 : 5);
      }
      left = right;
    }
  }
}
