import { get, post } from "../api.js";
import { fill, h } from "../dom.js";
import { count, fixed, moment, plural, sentence } from "../format.js";
import {
  ask,
  button,
  empty,
  field,
  heading,
  list,
  live,
  loading,
  note,
  notice,
  recordTable,
  tag,
  toast,
} from "../parts.js";

export default function show(root, signal, query) {
  const answered = query.has("answered");
  const body = h(".stack");
  const opened = new Map();
  fill(
    root,
    heading(
      "Alerts",
      "Each is one incident. Your verdict labels its oddest records, which teaches the model.",
    ),
    body,
  );
  const refresh = live(body, signal, 3, () => get("alerts", { answered }), draw);

  function draw(data) {
    if (!data.has_detector && !data.open && !data.answered) {
      return empty(
        "No operator raises alerts",
        "Add one with `driftmill run --learner anomaly`. It needs no labels.",
      );
    }
    const view = (title, href, isShown) => h("a", { href, "aria-current": isShown && "page" }, title);
    const total = answered ? data.answered : data.open;
    return [
      h(
        ".tabs",
        view(`Open (${count(data.open)})`, "#/alerts", !answered),
        view(`Answered (${count(data.answered)})`, "#/alerts?answered", answered),
      ),
      data.alerts.map((alert) => incident(alert, data.also_taught)),
      !total &&
        (answered
          ? empty("None is answered yet", "Confirm or dismiss an open alert.")
          : empty("No alert is open", "New ones appear here as odd records arrive.")),
      total > data.alerts.length &&
        note(`These are the first ${count(data.alerts.length)} of ${count(total)}.`),
    ];
  }

  async function judge(alert, verdict, label) {
    const { review, older } = await post("alerts/verdict", { alert: alert.alert, verdict, label });
    const rows = plural(review.ids.length, "record");
    const doubt = older ? ` ${count(older)} of its records may be too old to be learned.` : "";
    toast(
      verdict
        ? `${sentence(verdict)} Sent ${review.label} for ${rows}.${doubt}`
        : `Took back the labels of ${rows}`,
      older ? "warn" : "good",
    );
    await refresh();
  }

  function incident(alert, alsoTaught) {
    const { review } = alert;
    const caution = () =>
      alsoTaught.length > 0 && note(`The label also becomes a class of ${alsoTaught.join(", ")}.`);
    const run = (verdict) => () => judge(alert, verdict).catch((error) => toast(error.message, "bad"));
    const confirm = () => {
      const input = h("input", { name: "label", value: "anomaly", required: true, maxlength: 256 });
      ask(
        "Confirm this alert",
        "Confirm",
        ({ label }) => judge(alert, "confirmed", label),
        field("What it was", input, "Records like these will be flagged more readily."),
        caution(),
      );
      input.select();
    };
    const dismiss = () =>
      ask(
        "Dismiss this alert",
        "Dismiss",
        () => judge(alert, "dismissed"),
        h("p", "Its records are labelled as normal, and others like them will be flagged less."),
        caution(),
      );
    const actions = review
      ? button("Undo", run(null))
      : [button("Confirm", confirm, "primary"), button("Dismiss", dismiss)];
    const grown = review && alert.count > review.rows && `, when it had ${plural(review.rows, "row")}`;
    return h(
      `article.card${alert.urgent && !review ? ".urgent" : ""}`,
      h(
        ".spread",
        h(
          "div",
          h(
            "h2",
            alert.headline,
            " ",
            alert.urgent && tag("urgent", "bad"),
            " ",
            review && tag(review.verdict, "accent"),
          ),
          note(`${alert.span} · score ${fixed(alert.score)} · ${alert.operator}`),
        ),
        h(".row", actions),
      ),
      list(alert.reasons),
      review && note(`Labelled ${review.label} by ${review.who} at ${moment(review.time)}`, grown, "."),
      rowsOf(alert),
    );
  }

  /** The element is kept while it is open, so that it stays so as the list changes. */
  function rowsOf({ alert, ids }) {
    if (opened.has(alert)) return opened.get(alert);
    const rows = h("div");
    async function ontoggle() {
      if (!details.open) return opened.delete(alert);
      opened.set(alert, details);
      fill(rows, loading());
      try {
        const { rows: found, older } = await get("alerts/rows", { alert });
        fill(
          rows,
          found.length > 0 && recordTable(found),
          older > 0 && note(`${count(older)} are too old to be looked up. All ids: ${ids.join(", ")}`),
        );
      } catch (error) {
        fill(rows, notice("bad", sentence(error.message)));
      }
    }
    const details = h(
      "details",
      { ontoggle },
      h("summary", ids.length === 1 ? "Its record" : `Its ${ids.length} oddest records`),
      rows,
    );
    return details;
  }
}
