import { get } from "../api.js";
import { chart } from "../chart.js";
import { fill, h } from "../dom.js";
import { amount, compact, count, duration, fixed, moment, percent, plural, sentence } from "../format.js";
import { card, empty, heading, live, note, notice, prose, table, tag } from "../parts.js";

const IDLE_SECONDS = 10;
const LISTED_EVENTS = 5;
const ALARMS = { concept: "Errors rose", inputs: "Values moved", fields: "Fields came or went" };

export default function show(root, signal) {
  const body = h(".stack");
  fill(root, heading("Overview", "Whether the pipeline is healthy, and whether it is learning."), body);
  live(body, signal, 2, () => get("overview"), draw);
}

function draw(data) {
  const { operators, events } = data;
  if (!operators.length) {
    const advice =
      "Start a worker with `driftmill run` and send it records, or try `driftmill replay flows`.";
    return empty("No operator has reported in the last day", advice);
  }
  const scored = operators.filter(({ shows }) => shows === "classes" || shows === "numbers");
  const lead = scored.find(({ operator }) => operator === data.champion) ?? scored[0] ?? operators[0];
  const gathered = (key) => [...new Set(operators.flatMap((each) => each[key]))];
  const shortfalls = operators.map((each) => each.positive?.shortfall).filter(Boolean);
  const marks = events.filter((each) => each.is_alarm && each.operator === lead.operator);
  const alarms = marks.map((each) => ({
    record: each.record,
    text: `${what(each)} at ${moment(each.time)}`,
  }));
  return [
    gathered("waiting").map((cause) => notice("warn", h("strong", "Waiting: "), prose(cause))),
    [...gathered("warnings"), ...shortfalls].map((warning) => notice("warn", prose(sentence(warning)))),
    h(".tiles", healthTile(data), recordsTile(operators), scoreTile(lead), labelsTile(operators)),
    scored.length > 0 && scoreChart(lead, scored, alarms, data.note),
    h(
      ".columns",
      card("Operators", operatorTable(data)),
      card("Drift and other events", eventList(merged(events))),
    ),
    labelChart(lead, alarms),
  ];
}

const tile = (title, value, detail, tone = "plain") =>
  h(`.card.tile.${tone}`, h("h2", title), h("b", value), h("p", detail));
const most = (operators, figure) => Math.max(...operators.map((each) => figure(each) ?? 0));

function healthTile({ operators, now }) {
  const lag = most(operators, (each) => each.lag);
  const silence = now - most(operators, (each) => each.time);
  const stalled = operators.filter((each) => each.time && now - each.time > silence + 6 * IDLE_SECONDS);
  if (operators.some((each) => each.waiting.length))
    return tile("Health", "Waiting", "The cause is shown above", "warn");
  if (silence === now) return tile("Health", "Ready", "No record has come yet", "idle");
  if (stalled.length)
    return tile("Health", "Stalled", `${stalled[0].operator} has fallen silent; see its worker's log`, "bad");
  const behind = `Lag of ${plural(lag, "block")}`;
  if (lag && silence > IDLE_SECONDS)
    return tile("Health", "Behind", `${behind}, ${duration(silence)} old`, "warn");
  if (silence > IDLE_SECONDS)
    return tile("Health", "Idle", `No records or no worker for ${duration(silence)}`, "idle");
  return tile("Health", "Running", lag ? behind : "No lag", "good");
}

function recordsTile(operators) {
  const rate = most(operators, (each) => each.rate);
  const detail = rate ? `${rate < 10 ? rate.toFixed(1) : count(rate)} a second` : "None lately";
  return tile("Records", count(most(operators, (each) => each.counts.predictions)), detail);
}

function scoreTile({ shows, recent, flagged, clusters, counts, operator }) {
  if (shows === "alerts")
    return tile("Flagged", count(flagged), `${percent(flagged / (counts.predictions || 1))} of the records`);
  if (shows === "clusters") return tile("Clusters", count(clusters), `Found by ${operator}`);
  const title = `${shows === "numbers" ? "R²" : "Accuracy"} of ${operator} lately`;
  if (!recent.scored) return tile(title, "–", "No label has been scored yet");
  const basis = `on ${plural(recent.scored, "label")}`;
  if (shows === "numbers") return tile(title, fixed(recent.r2), `Mean error ${amount(recent.mae)}, ${basis}`);
  const baseline = Math.max(recent.majority_accuracy, recent.last_label_accuracy);
  return tile(title, percent(recent.accuracy), `Baseline ${percent(baseline)} ${basis}`);
}

function labelsTile(operators) {
  const waiting = operators.reduce((sum, each) => sum + each.pending, 0);
  const detail = waiting
    ? h("a", { href: "#/label" }, `${plural(waiting, "request")} waiting`)
    : "No request is waiting";
  return tile("Labels learned", count(most(operators, (each) => each.counts.labels_learned)), detail);
}

function line({ course }, key, name, style) {
  return course[key]?.some((value) => value != null) && { name, style, ...course, values: course[key] };
}

function scoreChart(lead, scored, marks, basis) {
  const hasNumbers = lead.shows === "numbers";
  const rivals = [lead, ...scored.filter((each) => each !== lead && each.shows === lead.shows)].slice(0, 5);
  const series = [
    ...rivals.map((each, place) =>
      line(each, hasNumbers ? "r2" : "correct", each.operator, `series-${place}`),
    ),
    line(lead, "coverage", "labels within their interval", "baseline"),
    line(lead, "majority_correct", "always the commonest class", "baseline"),
    line(lead, "last_label_correct", "always the last label", "baseline.dotted"),
  ].filter(Boolean);
  const title = hasNumbers ? "Variance explained (R²)" : "Accuracy against the baselines";
  if (!series.length)
    return card(
      title,
      note(
        "Too few labels have been scored for a chart. ",
        h("a", { href: "#/label" }, "Answer some requests."),
      ),
    );
  const tick = (value) => percent(value, 0);
  const window = hasNumbers ? "" : `Each point covers ${count(lead.course.window)} scored labels. `;
  const drawn = chart({
    title,
    series,
    marks,
    height: 270,
    format: percent,
    tick,
    range: [0, 1],
    least: 0.1,
  });
  return card(title, drawn, note(window, hasNumbers ? basis.replace("Accuracy", "The score") : basis));
}

function labelChart(lead, marks) {
  const series = line(lead, "labels", `learned by ${lead.operator}`, "series-0");
  if (!series || !(series.values.at(-1) || marks.length)) return null;
  const options = { series: [series], marks, height: 190, format: count, tick: compact, least: 5 };
  return card("Labels", chart({ title: "Labels learned", ...options }));
}

function operatorTable({ operators, champion }) {
  function scores({ shows, recent, total, flagged, clusters }) {
    if (shows === "classes") return [percent(recent.accuracy), percent(total.accuracy)];
    if (shows === "numbers") return [`R² ${fixed(recent.r2)}`, `R² ${fixed(total.r2)}`];
    return ["", shows === "alerts" ? `${count(flagged)} flagged` : plural(clusters, "cluster")];
  }
  const name = ({ operator }) => [
    h("strong", operator),
    " ",
    operator === champion && tag("champion", "accent"),
  ];
  const rows = operators.map((each) => [
    name(each),
    ...scores(each),
    count(each.counts.drifts ?? 0),
    count(each.lag),
  ]);
  return table(["Operator", "Lately", "Overall", "Alarms", "Lag"], rows, [1, 2, 3, 4]);
}

const what = ({ kind }) => ALARMS[kind] ?? sentence(kind.replaceAll("-", " ")).slice(0, -1);

/** Operators see the same records, so several often report the same thing. */
function merged(events) {
  const groups = Map.groupBy(events, (each) => JSON.stringify([each.kind, each.record, each.features]));
  return [...groups.values()].map((alike) => ({
    ...alike[0],
    operator: [...new Set(alike.map((each) => each.operator))].join(", "),
  }));
}

function eventList(events) {
  if (!events.length) return note("No drift has been seen.");
  const alarms = events.filter((each) => each.is_alarm).slice(0, LISTED_EVENTS - 1);
  const notices = events.filter((each) => !each.is_alarm).slice(0, LISTED_EVENTS - alarms.length);
  const item = (each) =>
    h(
      each.is_alarm ? "li.alarm" : "li",
      h("strong", what(each)),
      each.features.length > 0 && `: ${each.features.slice(0, 3).join(", ")}`,
      h("small", `${each.operator} · record ${count(each.record)} · ${moment(each.time)}`),
    );
  return h("ol.timeline", events.filter((each) => alarms.includes(each) || notices.includes(each)).map(item));
}
