// What the mouse and fingers do in a waterfall.

import { clamp, followDrag, inside } from "./dom.js";
/** @import { Row } from "./data.js" */
/** @import { Waterfall } from "./waterfall.js" */

/**
 * Rows are made anew at each change, so this listens on what holds them.
 * @param {HTMLElement} area
 * @param {Waterfall} waterfall
 * @param {{choose: (row: Row, event: MouseEvent) => void, zoomed: () => void}} listeners
 */
export function watchGestures(area, waterfall, { choose, zoomed }) {
  /** @param {number} clientX */
  const shareAt = (clientX) => clamp((clientX - waterfall.axis.getBoundingClientRect().left) / waterfall.axis.clientWidth, 0, 1);
  let hasDragged = false;

  area.onpointerdown = (press) => {
    hasDragged = false;
    if (press.button || !waterfall.shown || !inside(press, ".track")) return;
    const { rows, timeline } = waterfall.shown;
    followDrag(press, area, (left, right) => {
      hasDragged = true;
      const [from, to] = [left, right].map((edge) => timeline.from + shareAt(edge) * timeline.width);
      timeline.view(from, to - from);
      // In a long turn, the rows of that time can be far from those in sight.
      const place = rows.listed.findIndex((row) => row.start >= from && row.start <= to);
      const above = place - waterfall.tree.scrollTop / waterfall.rowHeight;
      if (place >= 0 && (above < 0 || above > waterfall.rowsInSight)) waterfall.tree.scrollTop = (place - 2) * waterfall.rowHeight;
      zoomed();
    });
  };

  area.onclick = (event) => {
    const row = waterfall.rowAt(event);
    if (row && !hasDragged && !inside(event, "a")) choose(row, event);
  };

  area.addEventListener("wheel", (event) => {
    const timeline = waterfall.shown?.timeline;
    const sideways = event.shiftKey ? event.deltaX || event.deltaY : Math.abs(event.deltaX) > Math.abs(event.deltaY) && event.deltaX;
    if (!timeline) return;
    if (event.ctrlKey || event.metaKey) {
      timeline.zoom(2 ** (clamp(event.deltaY, -50, 50) / 100), timeline.from + shareAt(event.clientX) * timeline.width);
    } else if (sideways) timeline.pan(sideways / timeline.pixels);
    else return;
    event.preventDefault();
    zoomed();
  }, { passive: false });
}
