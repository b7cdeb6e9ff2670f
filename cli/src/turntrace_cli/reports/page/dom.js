// Making elements. Users' text reaches the page only as text nodes.

/** @typedef {Node | string | false | 0 | null | undefined} Child Those that are falsy are left out. */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Partial<HTMLElementTagNameMap[Tag]>} properties Or just its classes.
 * @param {Child[]} children
 */
export function make(tag, properties, ...children) {
  const element = document.createElement(tag);
  if (typeof properties !== "string") Object.assign(element, properties);
  else if (properties) element.className = properties;
  fill(element, children);
  return element;
}

/** @param {string} tag @param {Record<string, string | number>} attributes @param {Child[]} children */
export function shape(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  fill(element, children);
  return element;
}

/** Replaces what an element holds. @param {Element} element @param {Child[]} children */
export function fill(element, children) {
  element.replaceChildren();
  for (const child of children) if (child) element.append(child);
}

/** @template {HTMLElement} T @param {T} element @param {Partial<CSSStyleDeclaration>} style */
export function styled(element, style) {
  Object.assign(element.style, style);
  return element;
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** An input, a select or a button. @param {string} id */
export function control(id) {
  return /** @type {HTMLInputElement} */ (byId(id));
}

/** What an event happened in, if that matches. @param {Event} event @param {string} selector */
export function inside(event, selector) {
  return event.target instanceof Element ? event.target.closest(selector) : null;
}

/** @param {number} value @param {number} low @param {number} high */
export function clamp(value, low, high) {
  return Math.min(Math.max(value, low), high);
}

/**
 * Follows a sideways drag, by mouse or by finger, with a band that marks it. A mere click ends nothing.
 * @param {PointerEvent} press
 * @param {HTMLElement} area What holds the band.
 * @param {(left: number, right: number) => void} onEnd Given the band's edges in the window.
 */
export function followDrag(press, area, onEnd) {
  const band = make("div", "brush");
  const listening = new AbortController();
  const { signal } = listening;
  /** @param {PointerEvent} event */
  const edges = (event) => [press.clientX, event.clientX].sort((a, b) => a - b);
  signal.onabort = () => band.remove();
  addEventListener("pointermove", (event) => {
    const [left, right] = edges(event);
    if (right - left < 6) return band.remove();
    area.append(styled(band, { left: `${left - area.getBoundingClientRect().left}px`, width: `${right - left}px` }));
  }, { signal });
  addEventListener("pointercancel", () => listening.abort(), { signal });
  addEventListener("pointerup", (event) => {
    const [left, right] = edges(event);
    if (band.isConnected) onEnd(left, right);
    listening.abort();
  }, { signal });
}
