import { get, post } from "../api.js";
import { fill, h } from "../dom.js";
import { amount, bytes, count, fixed, moment, percent, plural } from "../format.js";
import {
  ask,
  button,
  card,
  empty,
  field,
  heading,
  live,
  meter,
  note,
  prose,
  report,
  table,
  tag,
} from "../parts.js";

export default function show(root, signal) {
  const body = h(".stack");
  let chosen;
  const save = () =>
    command("Save a version", "Save", "save", {}, h("p", "Every operator's model is added to the history."));
  fill(
    root,
    heading(
      "Models",
      "Compare the operators, choose the one that decides, and go back to an earlier version.",
      button("Save a version", save),
    ),
    body,
  );
  const refresh = live(body, signal, 4, () => get("models"), draw);

  function command(title, action, path, fields, ...parts) {
    const why = field("Why (optional)", h("input", { name: "why", maxlength: 1000, autocomplete: "off" }));
    const work = async (values) => {
      const body = typeof fields === "function" ? fields(values) : fields;
      report(await post(`models/${path}`, { ...body, why: values.why }));
      refresh();
    };
    ask(title, action, work, parts, why);
  }

  function draw(data) {
    const { operators, champion, commands } = data;
    if (!operators.length)
      return empty(
        "No operator has reported yet",
        "Start a worker with `driftmill run`, and send it records.",
      );
    const shown = operators.find(({ operator }) => operator === (chosen ?? champion)) ?? operators[0];
    const choose = ({ operator }) =>
      button(operator, () => ((chosen = operator), fill(body, draw(data))), "tab", {
        "aria-pressed": String(operator === shown.operator),
      });
    return [
      card(
        "Side by side",
        comparison(data),
        !champion &&
          note(
            prose(
              "This pipeline has no champion. Run it with `--champion OPERATOR` to get one decision a record, and to promote here.",
            ),
          ),
      ),
      operators.length > 1 && h(".tabs", operators.map(choose)),
      h(
        ".columns",
        card(`Versions of ${shown.operator}`, versions(shown)),
        shown.classes.length > 0 && card(`Classes of ${shown.operator}`, classes(shown)),
      ),
      card(
        "Commands",
        commands.length
          ? table(["When", "Who", "Command", "Outcome"], commands.map(commandRow))
          : note("None has been given yet."),
      ),
    ];
  }

  function comparison({ operators, champion }) {
    // Those who read the decisions expect one kind of answer.
    const kind = champion && (operators.find(({ operator }) => operator === champion) ?? operators[0]).shows;
    const promote = (operator) => () =>
      command(
        `Promote ${operator}?`,
        "Promote",
        "promote",
        { operator },
        h("p", `Decisions will be the predictions of ${operator}, in place of those of ${champion}.`),
      );
    const row = (each) => [
      [
        h("strong", each.operator),
        " ",
        each.operator === champion && tag("champion", "accent"),
        each.learner !== each.operator && h("small", each.learner),
      ],
      ...scores(each),
      each.operator !== champion && against(each),
      each.operator !== champion && each.shows === kind && button("Promote", promote(each.operator)),
    ];
    return table(
      ["Operator", "Lately", "Overall", "Scored", champion && "Against the champion", ""],
      operators.map(row),
      [1, 2, 3, 5],
    );
  }

  function versions({ operator, versions }) {
    if (!versions.length) return note("No version yet. The first is saved as soon as a model has learned.");
    const rollBack = (to) => () =>
      command(
        `Roll ${operator} back to version ${to}?`,
        "Roll back",
        "rollback",
        { operator, to },
        h(
          "p",
          "What it has learned since is dropped. The present model is saved first, so you can return to it.",
        ),
      );
    const row = (each) => [
      h("strong", String(each.version)),
      [
        moment(each.time),
        h(
          "small",
          [
            each.who === "schedule" ? "on schedule" : each.who,
            each.why,
            !each.is_fitted && "it had learned nothing",
          ]
            .filter(Boolean)
            .join(" · "),
        ),
      ],
      bytes(each.bytes),
      button("Roll back", rollBack(each.version)),
    ];
    return table(["Version", "Saved", "Size", ""], versions.map(row), [2, 3]);
  }

  function classes({ classes }) {
    const rename = (old) => () => {
      const input = h("input", { name: "name", required: true, maxlength: 256, autocomplete: "off" });
      const merge = h(
        "label.check",
        h("input", { type: "checkbox", name: "merge" }),
        "That class exists: merge the two",
      );
      command(
        `Rename ${old}`,
        "Rename",
        "rename",
        (values) => ({ old, new: values.name, merge: Boolean(values.merge) }),
        field("New name", input, "It applies to every operator."),
        merge,
      );
    };
    const row = (each) => [
      h("strong.cut", each.name),
      count(each.scored),
      percent(each.recall),
      percent(each.precision),
      button("Rename", rename(each.name), "quiet"),
    ];
    return table(["Class", "Scored", "Recall", "Precision", ""], classes.map(row), [1, 2, 3, 4]);
  }
}

function scores({ shows, recent, total, flagged, clusters, positive }) {
  if (shows === "alerts") return ["", `${count(flagged)} flagged`, ""];
  if (shows === "clusters") return ["", plural(clusters, "cluster"), ""];
  const found =
    positive &&
    h(
      "small",
      `${positive.label}: precision ${percent(positive.precision)}, recall ${percent(positive.recall)}`,
    );
  if (shows === "classes")
    return [
      percent(recent.accuracy),
      [percent(total.accuracy), h("small", `balanced ${percent(total.balanced_accuracy)}`), found],
      count(total.scored),
    ];
  return [
    `R² ${fixed(recent.r2)}`,
    [
      `R² ${fixed(total.r2)}`,
      h("small", `mean error ${amount(total.mae)}, ${percent(total.coverage)} within interval`),
    ],
    count(total.scored),
  ];
}

function against({ against_champion: seen, shows }) {
  if (!seen?.rows) return null;
  const loss = shows === "numbers" ? amount : percent;
  const verdict =
    seen.evidence >= 1
      ? tag("surely better", "good")
      : h(
          "small",
          "Evidence that it is better ",
          meter(seen.evidence),
          ` ${Math.floor(100 * seen.evidence)}%`,
        );
  return [
    h("div", `Error ${loss(seen.loss)} against ${loss(seen.champion_loss)}, on ${plural(seen.rows, "row")}`),
    verdict,
  ];
}

function commandRow(each) {
  const target = each.operator ?? each.rule?.name ?? each.name ?? each.old ?? each.classes?.join(", ");
  const result = each.to ?? each.new ?? each.into;
  const words = [each.command.replace("-", " "), target, result != null && `to ${result}`]
    .filter(Boolean)
    .join(" ");
  return [
    moment(each.when),
    each.who,
    [h("strong", words), each.why && h("small", each.why)],
    [!each.done && tag("not done", "warn"), " ", each.outcome],
  ];
}
