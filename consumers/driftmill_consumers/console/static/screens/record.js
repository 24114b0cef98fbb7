import { get } from "../api.js";
import { fill, h } from "../dom.js";
import { amount, fixed, percent, sentence } from "../format.js";
import { card, empty, fieldList, form, grounds, heading, list, loading, note, tag } from "../parts.js";

export default function show(root, signal, query) {
  const id = query.get("id");
  const body = h(".stack");
  const input = h("input", {
    name: "id",
    type: "search",
    value: id,
    required: true,
    maxlength: 256,
    "aria-label": "Record id",
    placeholder: "Record id",
  });
  const search = (values) =>
    values.id === id ? load() : (location.hash = `#/record?${new URLSearchParams(values)}`);
  fill(
    root,
    heading(
      "Look up",
      "A recent record, what each operator said of it, and why.",
      form(search, h(".row", input, h("button.primary", "Look up"))),
    ),
    body,
  );

  async function load() {
    fill(body, loading());
    try {
      fill(body, draw(await get("record", { id })));
    } catch (error) {
      if (error.status === undefined) throw error;
      fill(
        body,
        empty(
          error.status === 404 ? "No such record" : "The record cannot be looked up",
          sentence(error.message),
        ),
      );
    }
  }
  if (id != null) return load();
  fill(
    body,
    empty(
      "Type a record's id",
      "A record that came without one is called `TOPIC:PARTITION:OFFSET`, as in its prediction.",
    ),
  );
  input.focus();
}

function draw({ id, label, fields, predictions }) {
  return [
    card(
      [`Record ${id} `, label == null ? tag("no label") : tag(`labelled ${label}`, "accent")],
      fieldList(fields),
    ),
    predictions.length
      ? h(".grid.wide", predictions.map(prediction))
      : note("No prediction of it was found. A worker may not have reached it yet."),
  ];
}

function said({ shows, sent, text }) {
  if (text == null || sent.score === null) return "It had not learned enough to say.";
  if (shows === "alerts")
    return [h("b", sent.prediction ? "Flagged" : "Not flagged"), h("span", `, score ${fixed(sent.score)}`)];
  if (shows === "clusters")
    return [
      h("b", `Cluster ${text}`),
      !sent.confidence && h("span", " is the nearest, but it resembles none"),
    ];
  if (shows === "classes")
    return [
      h("b", text),
      h("span", `, ${sent.confidence >= 0.995 ? "over 99%" : percent(sent.confidence, 0)} sure`),
    ];
  return [
    h("b", amount(sent.prediction)),
    sent.interval && h("span", `, likely ${sent.interval.map(amount).join(" to ")}`),
  ];
}

function prediction(each) {
  const { today, sent, reasons, shows } = each;
  const hasGrounds = today && (today.comparison.length || today.grounds.length) > 0;
  const now = today && (shows === "numbers" ? amount(Number(today.guess)) : today.guess);
  return card(
    sent.operator,
    h("p.guess", said(each)),
    list(reasons),
    today && note(`Its newest stored model says ${now}${hasGrounds ? ", on these grounds:" : "."}`),
    today && grounds(today),
  );
}
