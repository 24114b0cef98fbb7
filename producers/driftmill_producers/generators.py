"""Synthetic data. No score on it says anything about real traffic."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa


def plane_line(seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Noisy points in three dimensions, shuffled: 100 on a line (class 0) and 100 on a plane (class 1)."""
    rng = np.random.default_rng(seed)
    count = 100

    def noise() -> np.ndarray:
        return rng.uniform(-0.3, 0.3, count)

    t, u, v = rng.uniform(-3, 4, count), rng.uniform(-3, 3, count), rng.uniform(-2, 3, count)
    line = np.column_stack([t, 1.7 * t + noise(), -1.7 * t + noise()])
    plane = np.column_stack([u, v, -1 - u - v + noise()])
    order = rng.permutation(2 * count)
    return np.concatenate([line, plane])[order], np.repeat([0, 1], count)[order]


def plane_line_table(seed: int = 0) -> pa.Table:
    points, classes = plane_line(seed)
    return pa.table(dict(zip("xyz", points.T, strict=True)) | {"label": np.array(["line", "plane"])[classes]})


FLOW_ROWS = 50_000
ABRUPT_ROW = 10_000
"""The first concept gives way to the second."""
GRADUAL_ROWS = range(20_000, 25_000)
"""The third concept's share rises from none to all."""
RECURRING_ROWS = (35_000, 42_500)
"""The first concept returns, and then the second."""

FLOW_CLASSES = ("web", "video", "dns", "mail", "backup", "exfiltration")
_SHARES = (0.42, 0.2, 0.2, 0.095, 0.08, 0.005)
# How a flow behaves: typical seconds, packets, bytes a packet, share of bytes sent up; chance of UDP; port.
_HABITS = np.array(
    [
        (1.5, 20, 700, 0.15, 0.1, 443),
        (60, 3000, 1250, 0.02, 0.5, 443),
        (0.03, 2, 90, 0.4, 0.97, 53),
        (3, 40, 450, 0.7, 0, 587),
        (120, 8000, 1350, 0.97, 0, 22),
        (400, 300, 220, 0.9, 0.5, 53),
        (12, 150, 1000, 0.1, 0.8, 443),
    ]
)
# Each concept's habit for each class. Classes take over each other's habits, so an old model is wrong.
_CONCEPTS = np.array([(0, 1, 2, 3, 4, 5), (6, 0, 2, 4, 3, 5), (3, 6, 0, 1, 4, 5)])
_TABLE_ROWS = 2500
_FIRST_TIME = 1_700_000_000
_FLOWS_A_SECOND = 200


def flow_tables(seed: int = 0) -> Iterator[pa.Table]:
    """Flows that drift abruptly, gradually and recurrently, with one rare class."""
    rng = np.random.default_rng(seed)
    for start in range(0, FLOW_ROWS, _TABLE_ROWS):
        yield _flows(np.arange(start, start + _TABLE_ROWS), rng)


def _concepts(rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    third = rng.random(len(rows)) < (rows - GRADUAL_ROWS.start) / len(GRADUAL_ROWS)
    first_again, second_again = RECURRING_ROWS
    return np.select([rows >= second_again, rows >= first_again, third, rows >= ABRUPT_ROW], [1, 0, 2, 1], 0)


def _flows(rows: np.ndarray, rng: np.random.Generator) -> pa.Table:
    count = len(rows)
    classes = rng.choice(len(FLOW_CLASSES), count, p=_SHARES)
    seconds, packets, packet_bytes, up, udp, port = _HABITS[_CONCEPTS[_concepts(rows, rng), classes]].T
    size = rng.lognormal(0, 0.8, count)
    packets = np.ceil(packets * size * rng.lognormal(0, 0.4, count))
    total = packets * np.clip(packet_bytes * rng.lognormal(0, 0.25, count), 40, 1500)
    sent = np.round(total * rng.beta(12 * up, 12 * (1 - up)))
    # Much traffic of every kind hides behind port 443.
    port = np.where(rng.random(count) < 0.4, 443, port)
    return pa.table(
        {
            "timestamp": (_FIRST_TIME + (rows + rng.random(count)) / _FLOWS_A_SECOND).round(4),
            "proto": np.where(rng.random(count) < udp, "udp", "tcp"),
            "dst_port": port.astype(np.int64),
            "duration": (seconds * size * rng.lognormal(0, 0.7, count)).round(4),
            "packets": packets.astype(np.int64),
            "bytes_up": sent.astype(np.int64),
            "bytes_down": (total.round() - sent).astype(np.int64),
            "label": np.array(FLOW_CLASSES)[classes],
        }
    )
