// Builds elements. A string only ever becomes a text node, so a record's text stays text.

function build(element, classes, parts) {
  element.classList.add(...classes);
  for (const part of parts.flat(Infinity)) {
    if (part == null || part === false) continue;
    if (typeof part !== "object" || part instanceof Node) {
      element.append(part);
      continue;
    }
    for (const [name, value] of Object.entries(part)) {
      if (typeof value === "function") element.addEventListener(name.slice(2), value);
      else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
    }
  }
  return element;
}

/** h("a.link", {href}, "text"): objects are attributes or listeners, and the rest are children. */
export function h(selector, ...parts) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElement(tag || "div"), classes, parts);
}

export function svg(selector, ...parts) {
  const [tag, ...classes] = selector.split(".");
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, parts);
}

const FOCUSABLE = "a[href], button, input, summary, [tabindex]";

/** Replaces an element's children, and keeps the keyboard where it was. */
export function fill(element, ...parts) {
  const place = [...element.querySelectorAll(FOCUSABLE)].indexOf(document.activeElement);
  element.replaceChildren();
  build(element, [], parts);
  element.querySelectorAll(FOCUSABLE)[place]?.focus({ preventScroll: true });
}

/** Whether a key press is the page's to act on, rather than a field's, a dialog's or the browser's. */
export function isShortcut(event) {
  const isTaken = event.target.closest?.("input, textarea, select") || document.querySelector("dialog[open]");
  return !(isTaken || event.ctrlKey || event.metaKey || event.altKey || event.repeat);
}
