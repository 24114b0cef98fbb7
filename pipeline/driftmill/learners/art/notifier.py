"""Turns changes among the clusters into notices, at a bounded rate."""

from typing import Any

import numpy as np

from driftmill.events import LEAST_CLUSTER_ROWS
from driftmill.state import Stateful
from driftmill.token_bucket import TokenBucket

BURST = 10
ROWS_A_NOTICE = 500
MOST_LISTED = 100


class ClusterNotifier(Stateful, stored_as="cluster-notifier", version=2):
    """What has to wait is gathered into the next notice."""

    def __init__(self) -> None:
        self.notices = TokenBucket(BURST)
        self.announced = np.empty(0, np.int64)
        self.merges: list[list[int]] = []
        self.merge_count = 0

    def report(
        self, clusters: np.ndarray, sizes: np.ndarray, merges: np.ndarray, rows: int
    ) -> list[tuple[str, dict[str, Any]]]:
        """Takes the living clusters and the merges that `rows` more rows led to."""
        self.notices.earn(rows / ROWS_A_NOTICE)
        self.merges += merges[: MOST_LISTED - len(self.merges)].tolist()
        self.merge_count += len(merges)
        known = np.isin(clusters, self.announced)
        fresh = np.flatnonzero(~known & (sizes >= LEAST_CLUSTER_ROWS))[:MOST_LISTED]
        notices: list[tuple[str, dict[str, Any]]] = []
        if self.notices.credit >= 1:
            if len(fresh):
                known[fresh] = True
                listed = {"clusters": clusters[fresh].tolist(), "rows": sizes[fresh].tolist()}
                notices.append(("new-cluster", listed))
            if self.merges:
                pairs = [{"from": gone, "into": kept} for gone, kept in self.merges]
                notices.append(("merged-cluster", {"merges": pairs, "count": self.merge_count}))
                self.merges, self.merge_count = [], 0
        self.notices.spend(len(notices))
        self.announced = clusters[known]
        return notices
