import { post, repeat, user } from "../api.js";
import { fill, h, isShortcut } from "../dom.js";
import { count, sentence } from "../format.js";
import {
  ask,
  button,
  card,
  empty,
  field,
  fieldList,
  form,
  grounds,
  heading,
  loading,
  note,
  recordLink,
  toast,
} from "../parts.js";

const LISTED_STEPS = 12;
const tab = crypto.getRandomValues(new Uint32Array(4)).join("-");
const people = new Set();

addEventListener("pagehide", () => {
  for (const who of people) post("label/leave", { tab, who }, { keepalive: true }).catch(() => {});
});

export default function show(root, signal) {
  const [work, side, said] = [h(".stack", loading()), h("div"), h("p.said", { role: "status" })];
  let state, drawn, listed;
  let isActing = false;
  let turns = Promise.resolve();
  people.add(user.name);

  /** Calls go one after another, so that a late reply never brings back an earlier record. */
  function call(body) {
    const turn = turns.then(() => post("label", { tab, ...body })).then(draw);
    turns = turn.catch(() => {});
    return turn;
  }

  /** A key pressed while an answer is on its way would answer a record that nobody has seen. */
  async function send(action, label, id = state?.card?.id) {
    if (isActing) return;
    isActing = true;
    await call({ action, label, id }).finally(() => (isActing = false));
  }
  const act = (...words) => send(...words).catch((error) => toast(error.message, "bad"));

  function askFor(title, value, action, id) {
    const input = h("input", { name: "label", value, required: true, maxlength: 256, autocomplete: "off" });
    ask(title, "Send", ({ label }) => send(action, label, id), field("Label", input));
    input.select();
  }
  const askForClass = () => askFor(`A class for record ${state.card.id}`, "", "answer", state.card.id);

  function draw(next) {
    if (signal.aborted) return;
    state = next;
    if (next.said) said.textContent = next.said;
    const change = (step) => askFor(`Change the label of record ${step.id}`, step.label, "amend", step.id);
    const steps = JSON.stringify([next.history, next.card?.waiting]);
    if (steps !== listed)
      fill(
        side,
        history(next, change, () => act("undo")),
      );
    listed = steps;
    const shown = JSON.stringify(next.card && { ...next.card, waiting: 0 });
    if (shown === drawn) return;
    drawn = shown;
    const advice =
      "New ones appear here as records flow. A pipeline asks within its budget, which `driftmill run --label-budget` sets.";
    // The keyboard leaves the old buttons, so that Enter agrees rather than presses one again.
    work.replaceChildren(
      ...(next.card ? request(next.card, answers(next.card)) : [empty("No request is waiting", advice)]),
    );
    work.querySelector("input")?.focus();
  }

  function answers({ keys, can_agree, takes_number, has_keyless_classes, guess }) {
    const choice = (key, text, run, kind) => button([h("kbd", key), h("span.cut", text)], run, kind);
    const skip = choice("s", "Skip", () => act("skip"), "quiet");
    if (takes_number) {
      const input = h("input", {
        name: "label",
        inputmode: "decimal",
        required: true,
        autocomplete: "off",
        "aria-label": "The true value",
        placeholder: "The true value",
      });
      return form(
        ({ label }) => send("answer", label),
        h(".row", input, h("button.primary", h("kbd", "Enter"), "Send"), skip),
      );
    }
    return [
      h(
        ".row.classes",
        keys.map(([key, name]) => choice(key, name, () => act("answer", name))),
      ),
      h(
        ".row",
        can_agree && choice("Enter", `Agree: ${guess}`, () => act("agree"), "primary"),
        choice("n", has_keyless_classes ? "Other or new class" : "New class", askForClass, "quiet"),
        skip,
      ),
    ];
  }

  function onKey(event) {
    const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
    const isInNumber =
      work.contains(event.target) && /^[su]$/.test(key) && !(event.ctrlKey || event.metaKey || event.repeat);
    if (!state || !(isShortcut(event) || isInNumber) || (event.shiftKey && /[a-z]/.test(key))) return;
    const { card } = state;
    const chosen = card?.keys.find(([each]) => each === key);
    if (key === "u") act("undo");
    else if (key === "h") side.querySelector("li button")?.focus();
    else if (card && key === "s") act("skip");
    else if (card && key === "n" && !card.takes_number) askForClass();
    else if (chosen) act("answer", chosen[1]);
    else if (key === "Enter" && card?.can_agree && !event.target.closest("a, button, summary")) act("agree");
    else return;
    event.preventDefault();
  }

  const lead = "Each answer teaches every operator. Nobody else is shown the record that you see.";
  fill(root, heading("Label", lead, said), h(".with-side", work, side));
  addEventListener("keydown", onKey, { signal });
  repeat(signal, 2, () =>
    call({}).catch(
      (error) =>
        state ||
        fill(work, empty("No request can be shown", `${sentence(error.message)} This page keeps trying.`)),
    ),
  );
}

function request(shown, answers) {
  const { id, operator, reason, guess, certainty, fields, exact_fields } = shown;
  const verdict =
    guess == null
      ? "The model has no guess yet"
      : ["The model guesses ", h("b", guess), certainty && h("span", `, ${certainty}`)];
  const isRounded = Object.keys(fields).some((name) => fields[name] !== exact_fields[name]);
  return [
    h(
      "section.card.request",
      h("h2", "Record ", recordLink(id)),
      note(`${operator} asks: ${reason}.`),
      h("p.guess", verdict),
      grounds(shown),
    ),
    card(
      "The record",
      fieldList(fields),
      isRounded && h("details", h("summary", "Exact values"), fieldList(exact_fields)),
    ),
    h(".card.answers", answers),
  ];
}

function history({ history, done, card: shown }, change, undo) {
  const step = (each) =>
    h(
      "li",
      recordLink(each.id),
      each.label == null
        ? h("small", "skipped")
        : button(h("span.cut", each.label), () => change(each), "chip", { title: "Change this label" }),
    );
  return card(
    "History",
    note(
      `${count(done.answered ?? 0)} answered · ${count(done.skipped ?? 0)} skipped · ${count(shown?.waiting ?? 0)} waiting`,
    ),
    history.length
      ? h("ol.steps", history.slice(0, LISTED_STEPS).map(step))
      : note("Your answers appear here, where you can change them."),
    button([h("kbd", "u"), "Undo"], undo, "plain", { disabled: !history.length }),
  );
}
