"""Planes wᵀx = offset with ‖w‖ = 1: drawn at random, or fitted by k-plane clustering."""

from typing import NamedTuple

import numpy as np

_NARROWEST = 0.05
"""The least spread about a plane, in the encoding's units, for rows that all lie on it."""
_MAX_DIRECTIONS = 24
_FLAT = 1e-4
"""Directions with less than this share of the largest variance hold no information."""
_TIE_BREAK = 1e-6
_LEAST_RELEVANCE = 0.1
"""A column can matter without moving any class mean, so none is left out."""


class Planes(NamedTuple):
    normals: np.ndarray
    """A column for each plane."""
    offsets: np.ndarray

    def distances(self, x: np.ndarray) -> np.ndarray:
        distances = x @ self.normals
        distances -= self.offsets
        return np.abs(distances, out=distances)

    def in_widths(self, x: np.ndarray, width: float) -> tuple[np.ndarray, np.ndarray]:
        """Normals and offsets over each plane's Gaussian width: `width` times the rows' RMS distance."""
        distances = self.distances(x)
        spreads = np.sqrt(np.einsum("ij,ij->j", distances, distances) / len(x))
        widths = width * np.maximum(spreads, _NARROWEST)
        return self.normals / widths, self.offsets / widths


def relevance(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """How far apart each column sets the class means, about 1 on average. Small classes count extra."""
    classes, sizes = np.unique(y, return_counts=True)
    means = np.array([x[y == index].mean(axis=0) for index in classes])
    shares = np.sqrt(sizes) / np.sqrt(sizes).sum()
    spread = shares @ np.square(means - shares @ means)
    return np.sqrt(spread / (spread.mean() or 1.0) + _LEAST_RELEVANCE)


def random_planes(
    x: np.ndarray, count: int, rng: np.random.Generator, emphasis: np.ndarray | float = 1.0
) -> Planes:
    """Each passes through a random row. `emphasis` scales the normals' components, column by column."""
    normals = (rng.standard_normal((count, x.shape[1])) * emphasis).T
    normals = (normals / np.linalg.norm(normals, axis=0)).astype(x.dtype)
    return Planes(normals, np.einsum("ji,ij->j", x[rng.integers(len(x), size=count)], normals))


def cluster_planes(x: np.ndarray, count: int, starts: int, rounds: int, rng: np.random.Generator) -> Planes:
    """The best of several runs of k-plane clustering, within the rows' main directions.

    A constant column, or the columns of one category field, form a perfect plane that would attract all.
    """
    mean = x.mean(axis=0, dtype=np.float64)
    centred = x - mean
    basis = _main_directions(centred)
    reduced = centred @ basis
    runs = (settle(reduced, random_planes(reduced, count, rng), rounds) for _ in range(starts))
    best = min(runs, key=lambda planes: np.square(planes.distances(reduced).min(axis=1)).sum())
    normals = basis @ best.normals
    return Planes(normals, best.offsets + mean @ normals)


def settle(x: np.ndarray, start: Planes, rounds: int) -> Planes:
    """Gives each row to its nearest plane and refits the planes, until no row moves."""
    planes = Planes(start.normals.copy(), start.offsets.copy())
    owners = np.full(len(x), -1)
    for _ in range(rounds):
        before, owners = owners, planes.distances(x).argmin(axis=1)
        moved = before != owners
        sizes = np.bincount(owners, minlength=len(planes.offsets))
        changed = np.intersect1d(np.concatenate([before[moved], owners[moved]]), np.flatnonzero(sizes >= 2))
        if not len(changed):
            break
        grouped, ends = x[np.argsort(owners, kind="stable")], np.cumsum(sizes)
        _refit(planes, changed, [grouped[ends[plane] - sizes[plane] : ends[plane]] for plane in changed])
    return planes


def _refit(planes: Planes, which: np.ndarray, members: list[np.ndarray]) -> None:
    means = np.array([rows.sum(axis=0) / len(rows) for rows in members])
    centred = [rows - mean for rows, mean in zip(members, means, strict=True)]
    scatters = np.array([rows.T @ rows for rows in centred])
    # Few members lie on many planes. This picks the one nearest to the old, where rounding would otherwise.
    old = planes.normals.T[which]
    scatters -= _TIE_BREAK * old[:, :, None] * old[:, None, :]
    normals = np.linalg.eigh(scatters).eigenvectors[:, :, 0]
    planes.normals[:, which] = normals.T
    planes.offsets[which] = (normals * means).sum(axis=1)


def _main_directions(centred: np.ndarray) -> np.ndarray:
    """Orthonormal columns, at least one."""
    if len(centred) < centred.shape[1]:
        _, singular, rows = np.linalg.svd(centred, full_matrices=False)
        variances, directions = singular**2, rows.T
    else:
        variances, directions = (part[..., ::-1] for part in np.linalg.eigh(centred.T @ centred))
    return directions[:, : np.clip(np.count_nonzero(variances > _FLAT * variances[0]), 1, _MAX_DIRECTIONS)]
