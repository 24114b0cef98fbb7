"""What each cluster is, and the names that people give them."""

from typing import Any

from fastapi import APIRouter, HTTPException, Response

from driftmill.events import ClusterProfile
from driftmill.rows import texts
from driftmill.tasks.cluster_text import trait_text
from driftmill_consumers.console.api.common import Signed, Text
from driftmill_consumers.console.lookup import typical_unlabelled
from driftmill_consumers.console.pipeline import LivePipeline
from driftmill_consumers.console.replies import reply
from driftmill_consumers.console.reviews import Review

LABELS_A_CLUSTER = 20

router = APIRouter(tags=["clusters"])


class Naming(Signed):
    """A name of null takes the last one back."""

    operator: str
    partition: int
    cluster: int
    name: Text | None


@router.get("/clusters")
def list_clusters(pipeline: LivePipeline) -> Response:
    """The largest clusters of each operator and partition. Each partition numbers its own."""
    summaries = pipeline.feed.summaries()

    def describe(operator: str, partition: int, profile: ClusterProfile) -> dict[str, Any]:
        facts = {name: getattr(profile, name) for name in ("cluster", "rows", "share", "ended")}
        return facts | {
            "traits": list(map(trait_text, profile.traits)),
            "examples": texts(profile.examples),
            "review": pipeline.feed.reviews.get(_subject(operator, partition, profile.cluster)),
        }

    groups = [
        {
            "operator": each.operator,
            "partition": partition,
            "partitions": each.partitions,
            "clusters": [describe(each.operator, partition, profile) for profile in profiles],
        }
        for each in summaries
        for partition, profiles in sorted(each.cluster_profiles.items())
    ]
    return reply(
        {
            "has_clusterer": any(each.clusters is not None for each in summaries),
            "taught": [each.operator for each in summaries if each.takes_labels],
            "labels_a_cluster": LABELS_A_CLUSTER,
            "groups": groups,
        }
    )


@router.post("/clusters/name")
def name_cluster(pipeline: LivePipeline, body: Naming) -> Response:
    """Labels a cluster's most typical recent records with its name. They are learned but not scored."""
    profiles = {each.operator: each.cluster_profiles for each in pipeline.feed.summaries()}
    listed = profiles.get(body.operator, {}).get(body.partition, [])
    if (profile := next((each for each in listed if each.cluster == body.cluster), None)) is None:
        raise HTTPException(404, "that operator lists no such cluster on that partition")
    subject, reviews = _subject(body.operator, body.partition, body.cluster), pipeline.feed.reviews
    review = Review(subject=subject, label=body.name, rows=profile.rows, who=body.who)
    if body.name is not None and reviews.get(subject) is None:
        typical = typical_unlabelled(pipeline, body.operator, body.partition, body.cluster, len(profiles))
        review.ids = typical[:LABELS_A_CLUSTER]
        if not review.ids:
            raise HTTPException(
                409, "this cluster has no recent record without a label, so there is none to name"
            )
    return reply({"review": reviews.send(review)})


def _subject(operator: str, partition: int, cluster: int) -> str:
    return f"cluster/{operator}/{partition}/{cluster}"
