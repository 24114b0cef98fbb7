"""Version 1 of the clustering task did not count its predictions by cluster."""

import numpy as np

from driftmill.state.migrations.core import token_bucket
from driftmill.state.parts import Part, migration


@migration("clustering", to=2)
def _clustering(part: Part) -> None:
    notifier = {"notices": token_bucket(10, 10), "announced": np.empty(0, np.int64)}
    part.attributes |= {
        "census": Part("cluster-census", 1, {"tallies": {}, "rows": 0, "next_look": 0}),
        "notifier": Part("cluster-notifier", 2, notifier | {"merges": [], "merge_count": 0}),
    }
