import { get } from "../api.js";
import { fill, h } from "../dom.js";
import { bytes, count, moment } from "../format.js";
import { empty, heading, live, note, prose, table, tag } from "../parts.js";

const ADVICE = {
  "broken-json": "The message is not JSON. Check what its producer sends.",
  "not-an-object": "Each message must be one JSON object, or an Arrow block.",
  "too-large":
    "The message is past a size limit. Send less in one message, or raise the topic's `max.message.bytes`.",
  "too-deep": "The record is nested too deeply. Flatten it.",
  "too-many-columns": "The record has too many fields. Drop some before sending.",
  "name-too-long": "A field's name is too long.",
  "bad-id": "An id must be short text or a number.",
  "bad-label": "The label is of a kind that the operator cannot learn.",
  "broken-arrow": "The Arrow block cannot be read.",
  "bad-schema": "The message does not fit its schema.",
  "no-record": "The message has no record where `--record` points.",
  "too-many-classes":
    "The label would be one class too many. Check the label field, or use `--task regression`.",
  "out-of-reach":
    "The correction came after the model had let go of the record. Roll the model back instead.",
  "bad-command": "The command is malformed, or this pipeline cannot obey it.",
};

export default function show(root, signal) {
  const body = h(".stack");
  fill(
    root,
    heading("Dead letters", "Messages that the pipeline refused, by cause. It went on without them."),
    body,
  );
  live(body, signal, 3, () => get("dead-letters"), draw);
}

function draw({ causes, topic, are_all }) {
  if (!causes.length)
    return empty(
      "Nothing has been refused",
      "A record or label that cannot be used appears here, with its cause.",
    );
  const row = ({ time, headers, start, bytes: size }) => [
    [
      h("span.cut", moment(time)),
      h("small.cut", { title: headers.topic }, headers.topic ?? ""),
      headers.offset && h("small", `partition ${headers.partition}, offset ${headers.offset}`),
    ],
    headers.detail ?? "",
    [h("pre", start), size > 600 && h("small", `The start of ${bytes(size)}`)],
  ];
  const section = ({ cause, count: n, examples }) =>
    h(
      "section.card.letters",
      h("h2", cause, " ", tag(count(n), "bad")),
      Object.hasOwn(ADVICE, cause) && note(prose(ADVICE[cause])),
      examples.length > 0 && table(["When and where", "What was wrong", "Message"], examples.map(row)),
    );
  return [
    causes.map(section),
    note(
      are_all ? "" : "Only the newest are counted. ",
      "The messages themselves are in the topic ",
      h("code", topic),
      ".",
    ),
  ];
}
