// Round steps for the axes.

import { clamp } from "./dom.js";

/** The least of 1, 2, 5, 10, 20… that is at least this. @param {number} least */
export function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * ([1, 2, 5].find((times) => power * times >= least) ?? 10);
}

/** Round durations from one to another, at least `least` apart. @param {number} from @param {number} to @param {number} least */
export function durationTicks(from, to, least) {
  const unit = [3600000, 60000, 1000].find((size) => least > size / 2) ?? 1;
  const step = unit * roundStep(least / unit);
  const size = unit > 1000 ? unit : Math.max(to, -from) >= 1000 ? 1000 : 1;
  const name = { 1: "ms", 1000: "s", 60000: "min", 3600000: "h" }[size];
  const digits = clamp(Math.ceil(-Math.log10(step / size) - 1e-9), 0, 9);
  const first = Math.ceil(from / step);
  return Array.from({ length: Math.floor(to / step) - first + 1 }, (_, number) => {
    const ms = (first + number) * step;
    return { ms, text: `${(ms / size).toFixed(digits)} ${name}` };
  });
}

export const DAY = 86400000;
const CLOCK_STEPS = [1, 2, 5, 15, 30, 60, 120, 300, 900, 1800, 3600, 7200, 10800, 21600, 43200].map((seconds) => seconds * 1000);

/** Round times on the reader's clock, with what to keep of each `localTime`. @param {number} from @param {number} to @param {number} least */
export function clockTicks(from, to, least) {
  const step = CLOCK_STEPS.find((each) => each >= least) ?? DAY * Math.ceil(roundStep(least / DAY));
  const offset = new Date(from).getTimezoneOffset() * 60000;
  const instants = [];
  for (let ms = Math.ceil((from - offset) / step) * step + offset; ms <= to; ms += step) instants.push(ms);
  const shown = step >= DAY ? [0, 10] : to - from > DAY ? [5, 16] : [11, step < 60000 ? 19 : 16];
  return { instants, shown };
}
