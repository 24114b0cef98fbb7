"""The report's table of clusters."""

from driftmill.tasks.cluster_text import examples_text, trait_text
from driftmill_consumers.report.markup import Html, table, tag
from driftmill_consumers.summary import Summary, percent

_NOTE = (
    "The largest clusters, by the predictions that hold their numbers. Each partition numbers its own. "
    "One that has ended was merged or regrouped into others."
)


def cluster_section(summaries: list[Summary]) -> Html:
    rows = [
        [
            summary.operator if summary.partitions == 1 else f"{summary.operator}, partition {partition}",
            f"{profile.cluster} (ended)" if profile.ended else str(profile.cluster),
            f"{profile.rows:,}",
            percent(profile.share),
            tag("div", *(tag("div", trait_text(t)) for t in profile.traits))
            if profile.traits
            else "no one field",
            examples_text(profile),
        ]
        for summary in summaries
        for partition, profiles in sorted(summary.cluster_profiles.items())
        for profile in profiles
    ]
    if not rows:
        return Html()
    headings = ["Operator", "Cluster", "Rows", "Share", "What sets it apart", "Example ids"]
    return tag("section", tag("h2", "Clusters"), tag("p", _NOTE), table(headings, rows, "clusters"))
