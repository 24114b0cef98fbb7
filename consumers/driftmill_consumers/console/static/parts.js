// The pieces that screens are made of.

import { repeat } from "./api.js";
import { fill, h } from "./dom.js";
import { count, sentence } from "./format.js";

/** Sets what stands between backticks as code. */
export const prose = (text) => text.split("`").map((part, place) => (place % 2 ? h("code", part) : part));

export const heading = (title, lead, ...tools) =>
  h("header", h("div", h("h1", title), h("p", lead)), h(".row", tools));
export const card = (title, ...parts) => h("section.card", title && h("h2", title), parts);
export const note = (...parts) => h("p.note", parts);
export const tag = (text, tone = "plain") => h(`span.tag.${tone}`, text);
export const empty = (title, advice) => h(".card.empty", h("h2", title), h("p", prose(advice)));
export const loading = () => h("p.loading", "Loading…");
export const notice = (tone, ...parts) => h(`.notice.${tone}`, parts);
export const recordLink = (id) => h("a.id", { href: `#/record?${new URLSearchParams({ id })}` }, id);
export const field = (label, input, hint) =>
  h("label.field", h("span", label), input, hint && h("small", hint));
export const list = (lines) =>
  lines.length > 0 &&
  h(
    "ul.reasons",
    lines.map((line) => h("li", line)),
  );

export function button(label, onclick, kind = "plain", attributes = {}) {
  return h(`button.${kind}`, { type: "button", onclick, ...attributes }, label);
}

export function meter(share) {
  const filled = h("span");
  filled.style.width = `${100 * Math.min(Math.max(share, 0), 1)}%`;
  return h("span.meter", { "aria-hidden": "true" }, filled);
}

/** `figures` are the places of the columns that hold numbers. */
export function table(headings, rows, figures = []) {
  const cell = (kind) => (content, place) => h(figures.includes(place) ? `${kind}.figure` : kind, content);
  const body = rows.map((row) => h("tr", row.map(cell("td"))));
  return h(".scroll", h("table", h("thead", h("tr", headings.map(cell("th")))), h("tbody", body)));
}

export function fieldList(fields) {
  const pair = ([name, value]) => h(value.length > 38 ? ".long" : "div", h("dt", name), h("dd", value));
  return h("dl.fields", Object.entries(fields).map(pair));
}

const MOST_COLUMNS = 40;

export function recordTable(rows) {
  const isId = (name) => rows.every((row) => row.fields[name] === row.id);
  const names = [...new Set(rows.flatMap((row) => Object.keys(row.fields)))].filter((name) => !isId(name));
  const shown = names.slice(0, MOST_COLUMNS);
  const cells = (row) => [recordLink(row.id), ...shown.map((name) => h("span.cut", row.fields[name] ?? ""))];
  const more = names.length - shown.length;
  return [
    h(".records", table(["Record", ...shown], rows.map(cells))),
    more > 0 && note(`Each record has ${count(more)} more fields.`),
  ];
}

/** Why a classifier guesses as it does, from a label request's card. */
export function grounds({ grounds, comparison, neighbours }) {
  const nearest = neighbours.map((label) => [h("small", "Nearest labelled"), label]);
  const rows = comparison.map((each) => [each.field, h("strong", each.value), ...each.others]);
  return [
    list(grounds),
    rows.length > 0 && table(["What weighed most", "This record", ...nearest], rows, [1, 2, 3]),
  ];
}

let toastTimer;

export function toast(text, tone = "good") {
  const place = document.getElementById("toast");
  fill(place, h(`.${tone}`, prose(sentence(text))));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill(place), tone === "good" ? 5000 : 10000);
}

/** Says how a command to the pipeline went. */
export const report = ({ done, outcome }) =>
  toast(done ? `Done: ${outcome}` : outcome, done ? "good" : "warn");

/** A form that runs one `work` at a time, and shows its failure in place. */
export function form(work, ...parts) {
  const fault = h("div", { role: "alert" });
  const element = h("form", { onsubmit }, parts, fault);
  async function onsubmit(event) {
    event.preventDefault();
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    fill(fault);
    try {
      await work(Object.fromEntries(new FormData(element, event.submitter)));
    } catch (error) {
      fill(fault, notice("bad", prose(sentence(error.message))));
    }
    element.ariaBusy = null;
  }
  return element;
}

/** A dialog that closes once `work`, given its fields, has succeeded. */
export function ask(title, action, work, ...parts) {
  const close = () => dialog.close();
  const buttons = h(".row.end", work && button("Cancel", close), h("button.primary", action));
  const submit = async (values) => (await work?.(values), close());
  const dialog = h(
    "dialog",
    { "aria-label": title, onclose: () => dialog.remove() },
    h("h2", title),
    form(submit, parts, buttons),
  );
  document.body.append(dialog);
  dialog.showModal();
}

const HOLD_MS = 8000;
let lastTouch = 0;
for (const kind of ["pointermove", "keydown", "wheel"])
  addEventListener(kind, () => (lastTouch = Date.now()), { passive: true });

/** Keeps `element` showing `draw(await load())`, and returns a function that renews it at once. */
export function live(element, signal, seconds, load, draw) {
  let shown;
  let latest = 0;
  async function refresh() {
    const turn = ++latest;
    try {
      const data = await load();
      const text = JSON.stringify(data);
      if (turn === latest && text !== shown) fill(element, draw(data));
      if (turn === latest) shown = text;
    } catch (error) {
      if (error.status === undefined) throw error;
      if (turn === latest && !shown)
        fill(element, empty("Nothing to show yet", `${sentence(error.message)} This page keeps trying.`));
    }
  }
  // What a person is reading closely or about to press must not move.
  const isPointedAt = () =>
    element.querySelector(":is(button, a, svg, .scroll):hover, svg:focus") || !getSelection().isCollapsed;
  const isInUse = () =>
    document.hidden ||
    document.querySelector("dialog[open]") ||
    (Date.now() - lastTouch < HOLD_MS && isPointedAt());
  fill(element, loading());
  repeat(signal, seconds, () => (shown && isInUse()) || refresh());
  return refresh;
}
