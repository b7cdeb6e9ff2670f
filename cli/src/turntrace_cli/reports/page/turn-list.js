// The list of turns. It grows as the reader goes down it.

import { addressOf } from "./address.js";
import { lengthOf } from "./data.js";
import { byId, clamp, make, styled } from "./dom.js";
import { chipsOf, failureCount, outcomeOf, stackedBar } from "./parts.js";
import { counted, duration, joined, moment, titleOf, whole } from "./words.js";
/** @import { Turn } from "./data.js" */

const TURNS_AT_ONCE = 40;

/** Leads to a turn's first failure, if it has one. @param {Turn} turn */
function failureLink(turn) {
  const first = turn.rows.find((row) => row.isFailure);
  return first && make("a", { className: "badge failed", href: addressOf(turn, first), title: first.error ?? "" }, failureCount(turn.tally.failures.length));
}

export class TurnList {
  /** @type {Turn[]} */ turns = [];
  /** @type {HTMLElement[]} */ links = [];
  longest = 0;

  constructor() {
    byId("more").onclick = () => this.focus(this.links.length);
  }

  /** @param {Turn[]} turns */
  show(turns) {
    this.turns = turns;
    this.longest = turns.reduce((most, turn) => Math.max(most, lengthOf(turn)), 0);
    this.links = [];
    byId("turns").replaceChildren();
    this.extend(0);
  }

  /** @param {number} through */
  extend(through) {
    const end = Math.min(this.turns.length, through + TURNS_AT_ONCE);
    for (const turn of this.turns.slice(this.links.length, end)) byId("turns").append(this.entry(turn));
    byId("more").hidden = end === this.turns.length;
    byId("more").textContent = `Show more (${whole(this.turns.length - end)} left)`;
  }

  /** @param {Turn} turn */
  entry(turn) {
    const link = make("a", { className: "headline", href: addressOf(turn) }, turn.headline);
    this.links.push(link);
    const origin = turn.kind && (turn.invoker ? `${turn.kind}, from #${turn.invoker.turn.number + 1}` : turn.kind);
    const about = make("span", "dim", `#${turn.number + 1} `, make("span", "name", titleOf(turn.root)), ` · ${joined(origin, counted(turn.spans, "span"))}`);
    const bar = styled(stackedBar(turn.tally.time), { width: `${(100 * lengthOf(turn)) / (this.longest || 1)}%` });
    return make("li", turn.kind ? "linked" : "",
      make("time", "dim", moment(turn.started)),
      make("div", "what", link, make("div", "about", about, outcomeOf(turn.root), failureLink(turn), ...chipsOf(turn))),
      make("b", "length", duration(lengthOf(turn))),
      make("div", "bar", bar),
      make("div", "usage dim", make("div", "", turn.cost), make("div", "", turn.tokens)));
  }

  /** @param {number} step */
  move(step) {
    this.focus(this.links.findIndex((link) => link.closest("li")?.contains(document.activeElement)) + step);
  }

  /** @param {number} place */
  focus(place) {
    if (place >= this.links.length) this.extend(place);
    this.links[clamp(place, 0, this.links.length - 1)]?.focus();
  }
}
