// Shows the page that the address names, and hands each key to it.

import { addressOf, amend, followAddress, overviewAddress, place, visit } from "./address.js";
import { report } from "./data.js";
import { drawDiff } from "./diff-page.js";
import { byId, inside } from "./dom.js";
import { Overview } from "./overview.js";
import { listable } from "./selection.js";
import { TurnPage } from "./turn-page.js";
import { joined } from "./words.js";

const overview = report.diff ? undefined : new Overview();
const turnPage = new TurnPage();

function showPlace() {
  const { turn, row, problem } = place();
  const cameFrom = turnPage.view?.rows.turn;
  byId("problem").hidden = !problem;
  byId("problem").textContent = problem ?? "";
  byId(report.diff ? "diff" : "list").hidden = Boolean(turn);
  byId("turn").hidden = byId("pager").hidden = !turn;
  byId("up").setAttribute("href", overviewAddress());
  document.title = joined(turn?.headline, report.title, "turntrace");
  if (turn) return turnPage.show(turn, row ?? turn.root);
  turnPage.hide();
  overview?.show(cameFrom);
}

function switchTheme() {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
}

/** @type {Record<string, () => void>} */
const commonKeys = { t: switchTheme, "?": () => /** @type {HTMLDialogElement} */ (byId("keys")).showModal() };

document.onkeydown = (event) => {
  const { key } = event;
  const isShortcut = (event.ctrlKey || event.metaKey || (event.altKey && key.length > 1)) && !event.getModifierState("AltGraph");
  const isTheirs = inside(event, "input, select, dialog")
    || (key === "Enter" && inside(event, "a, button, summary"))
    || (key.length > 1 && key !== "Escape" && inside(event, "#details"));
  const action = commonKeys[key] ?? (turnPage.view ? turnPage : overview)?.keys[key];
  if (isShortcut || isTheirs || !action) return;
  event.preventDefault();
  action();
};

document.onclick = (event) => {
  const to = inside(event, "a")?.getAttribute("href");
  if (!to || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  visit(to);
};

byId("source").textContent = report.title;
byId("theme").onclick = switchTheme;
byId("show-keys").onclick = commonKeys["?"];
if (report.diff) {
  byId("up").textContent = "Comparison";
  drawDiff(report.diff);
}
if (listable.length === 1 && !location.hash) amend(addressOf(listable[0]));
followAddress(showPlace);
