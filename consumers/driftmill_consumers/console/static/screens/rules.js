import { get, post } from "../api.js";
import { fill, h } from "../dom.js";
import { count, moment, plural } from "../format.js";
import {
  ask,
  button,
  card,
  field,
  form,
  heading,
  live,
  note,
  notice,
  prose,
  recordTable,
  report,
  table,
  tag,
} from "../parts.js";

const SYNTAX =
  "One a line; all must hold. `port=53`, `proto=tcp,udp`, `bytes=1..999`, `host=web*` or `ip=10.0.0.0/8`";

export default function show(root, signal) {
  const [listed, preview] = [h("div"), h(".stack")];
  const refresh = live(listed, signal, 10, () => get("rules"), draw);
  const where = h("textarea", {
    name: "where",
    rows: 3,
    required: true,
    spellcheck: "false",
    oninput: () => fill(preview),
  });
  const editor = form(
    submit,
    field("Conditions", where, prose(SYNTAX)),
    h(
      ".row",
      field("Label to give", h("input", { name: "label", maxlength: 256, autocomplete: "off" })),
      field(
        "Name of the rule",
        h("input", {
          name: "name",
          maxlength: 64,
          placeholder: "By default, the label",
          autocomplete: "off",
        }),
      ),
    ),
    h("label.check", h("input", { type: "checkbox", name: "future" }), "Also label records to come"),
    h(".row", h("button", "Preview"), h("button.primary", { name: "add", value: "yes" }, "Add the rule")),
  );
  const lead =
    "Label what you already know, many records at a time. A rule's labels are learned, but not scored.";
  fill(
    root,
    heading("Rules", lead),
    h(".stack", card("New rule", editor, preview), card("In force", listed)),
  );

  async function submit({ add, label, name, future }) {
    const conditions = where.value.split("\n").filter((line) => line.trim());
    if (!conditions.length) throw new Error("write at least one condition");
    if (!add) return fill(preview, matches(await post("rules/preview", { where: conditions })));
    if (!label.trim()) throw new Error("say which label the rule gives");
    const fallback =
      label
        .trim()
        .replace(/[^\w.-]+/g, "-")
        .replace(/^[^a-z0-9]+/i, "")
        .slice(0, 64) || "rule";
    report(
      await post("rules", { where: conditions, label, name: name || fallback, future: Boolean(future) }),
    );
    editor.reset();
    fill(preview);
    await refresh();
  }

  function draw({ rules, labels_a_rule }) {
    if (!rules.length) return note("There is no rule yet. Write one above, and preview what it matches.");
    const withdraw =
      ({ name, labels }) =>
      () => {
        const work = async () => (report(await post("rules/withdraw", { name })), refresh());
        ask(
          `Withdraw ${name}?`,
          "Withdraw",
          work,
          h("p", `The rule ends, and the ${plural(labels, "label")} that it gave are taken back.`),
        );
      };
    const row = (rule) => [
      [h("strong", rule.name), " ", rule.future && tag("ongoing", "accent")],
      rule.where.map((condition) => [h("code", condition), " "]),
      rule.label,
      count(rule.labels),
      `${rule.who}, ${moment(rule.when)}`,
      button("Withdraw", withdraw(rule)),
    ];
    const limit = `However many records match, a rule counts for at most ${count(labels_a_rule)} labels.`;
    return [
      table(["Rule", "Conditions", "Label", "Given", "Added by", ""], rules.map(row), [3, 5]),
      note(limit),
    ];
  }
}

function matches({ rows, matched, labelled, examples, absent_fields }) {
  const known = Object.entries(labelled).map(([label, n]) => `${count(n)} ${label}`);
  return [
    h("h3", `${count(matched)} of the latest ${plural(rows, "record")} match`),
    absent_fields.length > 0 &&
      notice("warn", `No recent record has the field ${absent_fields.join(" or ")}. Check its spelling.`),
    known.length > 0 && note(`These have a label already, and keep it: ${known.join(", ")}.`),
    examples.length > 0 && recordTable(examples),
  ];
}
