import { get, post } from "../api.js";
import { fill, h } from "../dom.js";
import { percent, plural } from "../format.js";
import {
  ask,
  button,
  empty,
  field,
  heading,
  list,
  live,
  meter,
  note,
  notice,
  prose,
  recordLink,
  tag,
  toast,
} from "../parts.js";

function trait(text) {
  const shares = text.search(/ \(\d+% of its rows/);
  return shares < 0 ? text : [text.slice(0, shares), h("small", text.slice(shares + 2, -1))];
}

export default function show(root, signal) {
  const body = h(".stack");
  fill(
    root,
    heading("Clusters", "Groups of similar records. Naming one labels its most typical records."),
    body,
  );
  const refresh = live(body, signal, 3, () => get("clusters"), draw);

  function draw(data) {
    if (!data.has_clusterer)
      return empty(
        "No operator finds clusters",
        "Add one with `driftmill run --learner dvfa`. It needs no labels.",
      );
    if (!data.groups.length)
      return empty("No cluster yet", "They appear after the first few hundred records.");
    return [
      !data.taught.length &&
        notice(
          "warn",
          prose(
            "No operator here learns from labels. Add a classifier with `--learner auto`, or names teach nothing.",
          ),
        ),
      data.groups.some((group) => group.partitions > 1) &&
        note("Each partition numbers its own clusters, so one number can mean different groups."),
      data.groups.map((group) => [
        h(
          "h2.group",
          group.partitions > 1 ? `${group.operator}, partition ${group.partition}` : group.operator,
        ),
        h(
          ".grid",
          group.clusters.map((each) => cluster(group, each, data.labels_a_cluster)),
        ),
      ]),
    ];
  }

  function cluster({ operator, partition }, { cluster, rows, share, ended, traits, examples, review }, most) {
    async function give(name) {
      const { review } = await post("clusters/name", { operator, partition, cluster, name });
      const records = plural(review.ids.length, "record");
      toast(name ? `Sent ${review.label} for ${records}` : `Took back the labels of ${records}`);
      await refresh();
    }
    const input = () =>
      h("input", { name: "name", value: review?.label, required: true, maxlength: 256, autocomplete: "off" });
    const hint = `Up to ${most} of its recent records get this label. They are learned, but not scored.`;
    const name = () =>
      ask(`Name cluster ${cluster}`, "Send", (values) => give(values.name), field("Class", input(), hint));
    const undo = () => give(null).catch((error) => toast(error.message, "bad"));
    return h(
      "article.card.cluster",
      h(
        ".spread",
        h("h2", `Cluster ${cluster} `, review && tag(review.label, "accent"), " ", ended && tag("ended")),
        h("small", `${plural(rows, "row")} · ${percent(share)}`),
      ),
      meter(share),
      list(traits.map(trait)) || note("No one field sets it apart."),
      examples.length > 0 &&
        h(
          "p.note.examples",
          "Examples: ",
          examples.map((id) => [recordLink(id), " "]),
        ),
      h(".row", button(review ? "Rename" : "Name it", name, "chip"), review && button("Undo", undo, "quiet")),
    );
  }
}
