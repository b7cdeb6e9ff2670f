// The data, and the small pieces that every view uses. Names reach the page only as text nodes.

const byId = (id) => document.getElementById(id);
const report = JSON.parse(byId("data").textContent);

report.turns.forEach((turn, number) => Object.assign(turn, { number, root: turn.rows[0] }));
for (const turn of report.turns) {
  for (const row of turn.rows) {
    if ("link" in row) report.turns[row.link].invoker = { turn, row: turn.rows[row.parent] };
  }
}

function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children.filter(Boolean));
  return element;
}

function addressOf(turn, row = turn.root) {
  return `#${encodeURIComponent(turn.trace)}/${encodeURIComponent(row.id || turn.rows[row.parent].id)}`;
}

function linkTo(turn, row, ...children) {
  return Object.assign(make("a", "", ...children), { href: addressOf(turn, row) });
}

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const counted = (number, noun, nouns = `${noun}s`) => `${number} ${number === 1 ? noun : nouns}`;
const titleOf = (row) => `${row.type} ${row.name}`.trim();
const joined = (...parts) => parts.filter(Boolean).join(" · ");

function duration(ms) {
  const twoUnits = (total, large, small) => `${Math.floor(total / 60)}${large} ${String(total % 60).padStart(2, "0")}${small}`;
  if (ms < 1) return ms ? "<1 ms" : "0 ms";
  if (ms < 999.5) return `${Math.round(ms)} ms`;
  if (ms < 59950) return `${(ms / 1000).toFixed(1)} s`;
  return ms < 3599500 ? twoUnits(Math.round(ms / 1000), "m", "s") : twoUnits(Math.round(ms / 60000), "h", "m");
}

function moment(ms) {
  const date = new Date(ms);
  if (Number.isNaN(date.getTime())) return "at an impossible time";
  return new Date(ms - date.getTimezoneOffset() * 60000).toISOString().slice(0, 19).replace("T", " ");
}

const colours = new Map(["model", "user", "hook", "tool", "other"].map((name) => [name, name]));

function colourOf(category) {
  if (!colours.has(category)) colours.set(category, `custom-${(colours.size - 5) % 3}`);
  return colours.get(category);
}

function outcomeOf(row) {
  return row.outcome !== "completed" && make("span", `outcome ${row.outcome}`, row.outcome);
}

function stackedBar(time) {
  const spent = time.filter(([, ms]) => ms > 0);
  const total = spent.reduce((sum, [, ms]) => sum + ms, 0);
  const bar = make("div", "stack");
  for (const [category, ms] of spent) {
    const part = bar.appendChild(make("i", colourOf(category)));
    part.style.width = `${(100 * ms) / total}%`;
    part.title = `${category} ${duration(ms)}`;
  }
  bar.role = "img";
  bar.ariaLabel = [...bar.children].map((part) => part.title).join(", ");
  return bar;
}

function barWithLegend(time) {
  const total = time.reduce((sum, [, ms]) => sum + ms, 0);
  const entries = time.map(([category, ms]) => {
    const share = ms > 0 && make("span", "dim", ms < total / 200 ? " (<1%)" : ` (${Math.round((100 * ms) / total)}%)`);
    const swatch = make("i", `swatch ${colourOf(category)}`);
    return make("span", ms ? "" : "dim", swatch, `${category} `, make(ms ? "b" : "span", "", duration(ms)), share);
  });
  return make("div", "", stackedBar(time), make("div", "legend", ...entries));
}
