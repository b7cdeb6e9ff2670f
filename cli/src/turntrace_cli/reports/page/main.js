// The address says what is shown: nothing for the list, or #TRACE/SPAN. So Back works, and a place can be passed on.

const list = new TurnList();
const waterfall = new Waterfall();
let remembering;

// At once: `hashchange` comes later, and the next key would still go to the old view.
function visit(address) {
  history.pushState(null, "", address);
  route();
}

function go(turn, row) {
  if (turn) visit(addressOf(turn, row));
}

// Browsers limit how often the address may change, and a held key would pass that limit.
function rememberPlace(turn, row) {
  const address = location.hash;
  clearTimeout(remembering);
  remembering = setTimeout(() => location.hash === address && history.replaceState(null, "", addressOf(turn, row)), 150);
}

function placeAt(address) {
  const [trace, span] = address.slice(1).split("/");
  const turns = report.turns.filter((turn) => trace && encodeURIComponent(turn.trace) === trace);
  for (const turn of turns) {
    const row = turn.rows.find((each) => each.id && encodeURIComponent(each.id) === span);
    if (row) return [turn, row];
  }
  return [turns[0], turns[0]?.root];
}

function route() {
  const [turn, row] = placeAt(location.hash);
  clearTimeout(remembering);
  byId("list").hidden = Boolean(turn);
  byId("turn").hidden = byId("pager").hidden = !turn;
  document.title = joined(turn?.headline, report.title, "turntrace");
  if (turn) waterfall.show(turn, row);
  else list.show(waterfall.turn);
}

function switchTheme() {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
}

const everywhere = { t: switchTheme, "?": () => byId("keys").showModal() };

document.onkeydown = (event) => {
  const { key, target } = event;
  const isShortcut = (event.ctrlKey || event.metaKey || (event.altKey && key.length > 1)) && !event.getModifierState("AltGraph");
  const isTheirs = target.closest("input, select, dialog")
    || (key === "Enter" && target.closest("a, button, summary"))
    || (key.length > 1 && key !== "Escape" && target.closest("#details"));
  const action = everywhere[key] ?? (byId("turn").hidden ? list : waterfall).keys[key];
  if (isShortcut || isTheirs || !action) return;
  event.preventDefault();
  action();
};

byId("source").textContent = report.title;
byId("theme").onclick = switchTheme;
byId("show-keys").onclick = everywhere["?"];
window.onhashchange = route;
if (report.turns.length === 1 && !location.hash) history.replaceState(null, "", addressOf(report.turns[0]));
route();
