// Numbers and times as people read them, spelled as the command spells them.

/** @import { Row } from "./data.js" */

const thousands = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });

/** @param {number} number */
export const whole = (number) => thousands.format(number);

/** @param {number} number @param {string} noun */
export const counted = (number, noun, nouns = `${noun}s`) => `${whole(number)} ${number === 1 ? noun : nouns}`;

/** @param {unknown[]} parts */
export const joined = (...parts) => parts.filter(Boolean).join(" · ");

/** @param {Row} row */
export const titleOf = (row) => `${row.type} ${row.name}`.trim();

/** @param {number} share */
export const percent = (share) => (share > 0 && share < 0.005 ? "<1%" : `${Math.round(100 * share)}%`);

/** @param {number} number */
const twoDigits = (number) => String(number).padStart(2, "0");

/** @param {number} ms */
export function duration(ms) {
  if (ms < 1) return ms ? "<1 ms" : "0 ms";
  if (ms < 999.5) return `${Math.round(ms)} ms`;
  if (ms < 59950) return `${(ms / 1000).toFixed(1)} s`;
  const [seconds, minutes] = [Math.round(ms / 1000), Math.round(ms / 60000)];
  if (ms < 3599500) return `${Math.floor(seconds / 60)}m ${twoDigits(seconds % 60)}s`;
  return minutes < 99 * 60 ? `${Math.floor(minutes / 60)}h ${twoDigits(minutes % 60)}m` : `${Math.round(minutes / 1440)} d`;
}

/** @param {number} ms */
export function precisely(ms) {
  const digits = Math.abs(ms) < 1 ? 3 : Math.abs(ms) < 1000 ? 1 : 0;
  const exact = `${ms.toLocaleString("en", { maximumFractionDigits: digits })} ms`;
  return ms < 60000 ? exact : `${duration(ms)} (${exact})`;
}

/** @param {number} amount */
export function dollars(amount) {
  if (amount > 0 && amount < 0.00005) return "<$0.0001";
  if (amount > 0 && amount < 0.1) return `$${amount.toFixed(4)}`;
  return `$${amount.toLocaleString("en", { minimumFractionDigits: 2, maximumFractionDigits: 2 })}`;
}

/** A plus sign marks a sum that leaves out some calls. @param {Record<string, number>} sums */
export function costOf(sums) {
  return sums.priced ? dollars(sums.cost_usd ?? 0) + (sums.unpriced ? "+" : "") : "unknown";
}

/** @param {Record<string, number>} sums @param {"input_tokens" | "output_tokens"} side */
export function tokensOf(sums, side) {
  return sums.reported ? whole(sums[side] ?? 0) + (sums.unreported ? "+" : "") : "unknown";
}

/** The reader's own date and time, such as "2026-03-01 14:05:09". @param {number} ms */
export function localTime(ms) {
  return new Date(ms - new Date(ms).getTimezoneOffset() * 60000).toISOString().slice(0, 19).replace("T", " ");
}

/** The reader's zone at that time, such as "UTC+05:30". @param {number} ms */
export function zoneAt(ms) {
  const east = -Math.round(new Date(ms).getTimezoneOffset());
  const size = Math.abs(east);
  return east ? `UTC${east > 0 ? "+" : "-"}${twoDigits(Math.floor(size / 60))}:${twoDigits(size % 60)}` : "UTC";
}

/** @param {number} ms */
export function moment(ms) {
  return Number.isNaN(new Date(ms).getTime()) ? "at an impossible time" : `${localTime(ms)} ${zoneAt(ms)}`;
}
