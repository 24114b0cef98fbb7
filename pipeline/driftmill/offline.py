"""Drives an operator from batches with no broker, playing the part of the labeller."""

from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np

from driftmill.entries import Labelled, Records
from driftmill.operator import Operator, Output
from driftmill.rows import Batch, Id, Label

SECONDS_A_ROW = 0.001


def play(
    operator: Operator, batches: Iterable[Batch], all_labels: bool = True, delay: int = 0
) -> Iterator[tuple[Batch, Output]]:
    """Yields each piece of the stream, with its true labels, and what the operator said about it.

    The operator gets every label or only those it asks for, `delay` rows late. Ids must be unique.
    """
    due: deque[tuple[int, Labelled]] = deque()
    truth: dict[Id, Label | None] = {}
    row = 0
    for batch in batches:
        start = 0
        while start < len(batch):
            # Stop where a chunk closes or a label falls due, so that neither depends on the batch size.
            room = operator.chunk - operator.open_records
            piece = batch[start : start + (min(room, due[0][0] - row) if due else room)]
            start, row = start + len(piece), row + len(piece)
            time = row * SECONDS_A_ROW
            if all_labels and not delay:
                yield piece, operator.step(Records(time, piece))
                continue
            output = operator.step(Records(time, piece.with_labels(None)))
            if all_labels:
                answers, fair = piece, np.ones(len(piece), bool)
            else:
                truth.update(zip(piece.ids.tolist(), piece.labels.tolist(), strict=True))
                truth = _newest(truth, 200_000 + 10 * delay)
                answers, fair = piece[:0], np.ones(0, bool)
                if output.asked:
                    asked = Batch.join([entry.batch for entry in output.asked])
                    answers = asked.with_labels([truth.get(row_id) for row_id in asked.ids.tolist()])
                    fair = np.concatenate([entry.at_random for entry in output.asked])
            if (known := answers.is_labelled()).any():
                late = Labelled(time + delay * SECONDS_A_ROW, answers[known], fair[known], operator.partition)
                due.append((row + delay, late))
            while due and due[0][0] <= row:
                later = operator.step(due.popleft()[1])
                output.drifts += later.drifts
                output.refused += later.refused
            yield piece, output


def _newest(truth: dict[Id, Label | None], count: int) -> dict[Id, Label | None]:
    return truth if len(truth) < 2 * count else dict(list(truth.items())[-count:])
