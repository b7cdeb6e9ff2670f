// The pane that describes the selected span.

function precisely(ms) {
  const exact = `${ms.toLocaleString("en", { maximumFractionDigits: Math.abs(ms) < 1 ? 3 : Math.abs(ms) < 1000 ? 1 : 0 })} ms`;
  return ms < 60000 ? exact : `${duration(ms)} (${exact})`;
}

function indented(value) {
  if (value.length < 80 || !/^[[{]/.test(value) || /\d{16}/.test(value)) return value; // long numbers would be rounded
  try {
    return JSON.stringify(JSON.parse(value), null, 2);
  } catch {
    return value;
  }
}

function pairList(pairs, isFound) {
  const list = make("dl", "pairs");
  for (const pair of pairs.toSorted((a, b) => (report.pairs[a][0] < report.pairs[b][0] ? -1 : 1))) {
    const [key, value] = report.pairs[pair];
    list.append(make("div", isFound?.(pair) && "found", make("dt", "", key), make("dd", "", indented(value))));
  }
  return list;
}

function launchedBy(turn) {
  const { invoker } = turn;
  const kind = turn.kind === "linked" ? "subagent" : `${turn.kind} subagent`;
  if (!invoker) return [`This ${kind} was launched in trace ${turn.invokerTrace}, which is not in this report.`];
  return [`This ${kind} was launched by `, linkTo(invoker.turn, invoker.row, `${titleOf(invoker.row)} in #${invoker.turn.number + 1}`)];
}

function linkedFrom(turn, row) {
  const links = "link" in row ? [row] : turn.rows.slice(row.index, row.last + 1).filter((each) => "link" in each && each.parent === row.index);
  return links.map((link) => report.turns[link.link]);
}

// In a long turn, the way to the few spans that matter.
function biggestBeneath(turn, row) {
  const owners = turn.rows.slice(row.index + 1, row.last + 1).filter((each) => each.decides && each.held && each.standsFor === each);
  const entries = owners.sort((a, b) => b.held - a.held).slice(0, 5).map((each) => {
    const link = Object.assign(linkTo(turn, each, titleOf(each)), { className: "one-line" });
    return make("li", "", make("i", `swatch ${colourOf(each.category)}`), link, make("span", "", duration(each.held)));
  });
  return entries.length > 1 && make("section", "biggest", make("h3", "", "Most time beneath it"), make("ol", "", ...entries));
}

function describe(turn, row, isFound) {
  const linked = "link" in row && report.turns[row.link];
  const unowned = row.decides ? "none: all beneath it" : "none: not on the deciding path";
  const facts = [
    ["Length", precisely(row.duration)],
    ["Starts at", precisely(row.start)],
    ["Own time", row.held ? `${precisely(row.held)} of the turn` : unowned],
    ["Usage", linked ? linked.usage : row.usage],
    ["Span name", row.spanName],
    ["Span id", row.id && make("code", "", row.id)],
    ["Trace id", make("code", "", (linked || turn).trace)],
  ].filter(([, value]) => value);
  const time = linked ? linked.time : row.time;
  const resource = report.resources[row.resource];
  const events = (row.events ?? []).map(([name, at, pairs]) => make("div", "", `${name}, at ${precisely(at)}`, pairList(pairs)));
  return [
    make("h2", "", make("span", "type", `${row.type} `), `${row.name} `, outcomeOf(row)),
    row.error && make("p", "error", row.error),
    ...linkedFrom(turn, row).map((each) => make("p", "", linkTo(each, each.root, `Open the ${each.kind} ${titleOf(each.root)}`))),
    make("dl", "facts", ...facts.flatMap(([name, value]) => [make("dt", "", name), make("dd", "", value)])),
    time && barWithLegend(time),
    biggestBeneath(turn, row),
    row.attributes?.length && make("section", "", make("h3", "", "Attributes"), pairList(row.attributes, isFound)),
    events.length && make("section", "", make("h3", "", "Events"), ...events),
    resource?.length && make("details", "", make("summary", "", "Resource"), pairList(resource)),
  ].filter(Boolean);
}
