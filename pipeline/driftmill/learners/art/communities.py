"""Groups rows that no clear gap parts, by the communities of their nearest-neighbour graph.

Distances and reaches are those of `vigilance`. Only the search for neighbours is Euclidean, for speed.
"""

import numpy as np
from numba import njit
from scipy import sparse

MOST_ROWS = 1600
_NEIGHBOURS = 14
_COMPONENTS = 24
FEW_COLUMNS = 3
"""In more, a sample is too sparse to show where its density dips."""
_DIP = 0.4
"""Of the peaks on either side, the density below which two groups are apart."""
_TOUCHING = 0.02


def find_groups(unit: np.ndarray, core_reach: float, reach: float) -> tuple[np.ndarray, np.ndarray]:
    """Each row's group, numbered from 0, and its prototype. Rows beyond `reach` are not neighbours.

    A prototype is the mean of a row and its neighbours in its group, which has less noise than the row.
    """
    # Repeats would be each other's only neighbours.
    as_bytes = np.ascontiguousarray(unit).view(f"V{unit[0].nbytes}").ravel()
    _, first, original = np.unique(as_bytes, return_index=True, return_inverse=True)
    unit = unit[first]
    if len(unit) < 3:
        return original, unit[original]
    points = _principal_components(unit)
    neighbours, radii = _nearest(points)
    is_near = np.column_stack([np.abs(unit - unit[each]).mean(axis=1) <= reach for each in neighbours.T])
    starts = np.arange(len(unit) + 1) * neighbours.shape[1]
    graph = sparse.csr_array((is_near.ravel() * 1.0, neighbours.ravel(), starts), (len(unit), len(unit)))
    # Squared, so that a mutual pair counts four times as much as a one-sided one.
    graph = (graph + graph.T).power(2)
    communities = _Communities(graph, _move_rows(graph.indptr, graph.indices, graph.data))
    communities.join_by_modularity()
    if unit.shape[1] <= FEW_COLUMNS:
        communities.join_without_dip(points)
    groups = _join_cores(communities.of_row, unit, radii, core_reach)
    is_peer = is_near & (groups[neighbours] == groups[:, None])
    peers = sparse.csr_array((is_peer.ravel().astype(unit.dtype), neighbours.ravel(), starts), graph.shape)
    prototypes = (unit + peers @ unit) / (1 + is_peer.sum(axis=1, keepdims=True))
    return groups[original], prototypes[original]


def _principal_components(unit: np.ndarray) -> np.ndarray:
    centred = unit - unit.mean(axis=0)
    if min(centred.shape) <= _COMPONENTS:
        return centred
    basis = np.random.default_rng(0).standard_normal((unit.shape[1], _COMPONENTS)).astype(unit.dtype)
    for _ in range(4):
        basis = np.linalg.qr(centred.T @ (centred @ basis))[0]
    return centred @ basis


def _nearest(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each point's neighbours, and the distance to the furthest of them."""
    count = min(_NEIGHBOURS, max(4, int(len(points) ** 0.5 / 2)), len(points) - 1)
    ranks = points @ (-2 * points.T)
    ranks += (points**2).sum(axis=1)
    np.fill_diagonal(ranks, np.inf)
    neighbours = np.argpartition(ranks, count - 1, axis=1)[:, :count]
    return neighbours, np.linalg.norm(points[neighbours] - points[:, None], axis=2).max(axis=1)


@njit(cache=True, nogil=True)
def _move_rows(starts: np.ndarray, others: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The first phase of the Louvain method: each row moves to the community that adds most modularity."""
    count = len(starts) - 1
    community, degree, link = np.arange(count), np.zeros(count), np.zeros(count)
    for row in range(count):
        for edge in range(starts[row], starts[row + 1]):
            degree[row] += weights[edge]
    volume, total = degree.copy(), degree.sum() + 1e-9
    for _ in range(20):
        for row in range(count):
            best, share = community[row], degree[row] / total
            volume[best] -= degree[row]
            for edge in range(starts[row], starts[row + 1]):
                link[community[others[edge]]] += weights[edge]
            highest = link[best] - share * volume[best]
            for edge in range(starts[row], starts[row + 1]):
                other = community[others[edge]]
                if link[other] > 0 and link[other] - share * volume[other] > highest:
                    best, highest = other, link[other] - share * volume[other]
                link[other] = 0
            community[row] = best
            volume[best] += degree[row]
    return community


class _Communities:
    """Communities that can be joined, and the weight of the edges between each two."""

    def __init__(self, graph: sparse.csr_array, of_row: np.ndarray) -> None:
        self.of_row = np.unique(of_row, return_inverse=True)[1]
        members = sparse.csr_array((np.ones(len(of_row)), self.of_row, np.arange(len(of_row) + 1)))
        self.links = (members.T @ graph @ members).toarray()
        self.volumes = self.links.sum(axis=1) + 1e-9
        np.fill_diagonal(self.links, 0)

    def join_by_modularity(self) -> None:
        """Joins those that share more edges than chance would give them."""
        total = self.volumes.sum()
        while pair := _highest(self.links * total / np.outer(self.volumes, self.volumes), 1):
            self._join(*pair)

    def join_without_dip(self, points: np.ndarray) -> None:
        """Joins those that touch with no dip in density between them, as modularity cuts up long shapes."""
        is_open = np.ones(self.links.shape, bool)
        while pair := _highest(is_open * self.links / np.outer(self.volumes, self.volumes) ** 0.5, _TOUCHING):
            one, other = pair
            if _density_between(points[self.of_row == one], points[self.of_row == other]) > _DIP:
                self._join(one, other)
                is_open[one] = is_open[:, one] = True
            else:
                is_open[one, other] = is_open[other, one] = False

    def _join(self, kept: int, gone: int) -> None:
        self.of_row[self.of_row == gone] = kept
        self.volumes[kept] += self.volumes[gone]
        self.links[kept] += self.links[gone]
        self.links[:, kept] += self.links[:, gone]
        self.links[gone] = self.links[:, gone] = self.links[kept, kept] = 0


def _highest(scores: np.ndarray, least: float) -> tuple[int, int] | None:
    pair = divmod(int(scores.argmax()), len(scores))
    return pair if scores[pair] > least else None


def _density_between(one: np.ndarray, other: np.ndarray) -> float:
    """The lowest density on the line between two groups, as a share of the lesser peak on either side."""
    along = np.concatenate([one, other]) @ (other.mean(axis=0) - one.mean(axis=0))
    start, end = np.median(along[: len(one)]), np.median(along[len(one) :])
    if end <= start:
        return 1.0
    offsets = (along[:, None] - start) / (end - start) - np.linspace(0, 1, 11)
    density = np.exp(-0.5 * (offsets / 0.12) ** 2).sum(axis=0) + 1e-9
    peaks = np.minimum(np.maximum.accumulate(density), np.maximum.accumulate(density[::-1])[::-1])
    return float((density / peaks).min())


def _join_cores(groups: np.ndarray, unit: np.ndarray, radii: np.ndarray, reach: float) -> np.ndarray:
    """A group whose densest row has a denser one within reach is the flank of that row's group."""
    order = np.argsort(radii, kind="stable")
    groups, ranked = groups.copy(), unit[order]
    for core in np.sort(np.unique(groups[order], return_index=True)[1])[1:]:
        distances = np.abs(ranked[:core] - ranked[core]).mean(axis=1)
        if distances.min() < reach:
            groups[groups == groups[order[core]]] = groups[order[distances.argmin()]]
    return np.unique(groups, return_inverse=True)[1]
