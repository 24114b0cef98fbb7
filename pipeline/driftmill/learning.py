"""Teaches an operator's model its labels, watching for a change of concept and responding to one.

Each function returns the alarms and notices to give, and may put another model in charge.
"""

import numpy as np

from driftmill.chunks import LabelledBatch
from driftmill.corrections.false_alarms import FalseAlarms
from driftmill.corrections.parts import Parts
from driftmill.drift.monitor import Alarm
from driftmill.model.inference import Notice


def learn_chunk(
    parts: Parts,
    labelled: LabelledBatch,
    false_alarms: FalseAlarms,
    is_late: bool,
    is_watched: bool,
    adapts: bool,
) -> list[Alarm | Notice]:
    """Labels that are not watched, or that are out of the stream's order, are no evidence of drift."""
    task, model, order, row = parts.task, parts.model, parts.order, int(parts.counts["predictions"])
    labelled.batch = labelled.batch.identified()
    is_stray, is_block = order.close(labelled, task, is_late)
    is_stray = is_stray if is_watched else np.ones_like(is_stray)
    timely = labelled[~is_stray] if is_stray.any() else labelled
    rise = parts.monitor.watch_errors(timely, task, model, row) if len(timely.targets) else None
    if rise and is_late and order.explains(rise):
        rise = None
    responds = rise is not None and adapts and parts.adaptation.prepare(model, rise, row)

    task.learn(model, labelled.batch.rows, labelled.targets, labelled.inference)
    false_alarms.add(labelled.batch.rows, labelled.targets)
    notices = model.learner.take_notices()
    if is_stray.any():
        order.sort(model)
    if is_block:
        model.learner.note_block()
    if is_block or (timely is not labelled and order.is_misled):
        parts.adaptation.end_test()

    alarm = parts.monitor.explain_rise(rise, task, model, row, is_late) if rise else None
    changes: list[Notice] = []
    if rise and responds:
        false_alarms.note_response(model.buffer, rise)
        parts.model, changes = parts.adaptation.respond(task, model, rise)
    elif adapts:
        parts.model, changes = parts.adaptation.compare(task, model, labelled)
    if parts.model is not model:
        false_alarms.note_swap()
    return [*([alarm] if alarm else []), *changes, *notices]


def relearn_in_order(parts: Parts, false_alarms: FalseAlarms, adapts: bool) -> list[Alarm | Notice]:
    """Rebuilds the model from labels that came in blocks, in the order of their rows."""
    before = parts.model.buffer.copy()
    if not (rise := parts.order.rebuild(parts.model, adapts)):
        return []
    false_alarms.note_response(before, rise)
    false_alarms.note_swap()
    alarm = parts.monitor.explain_rise(rise, parts.task, parts.model, int(parts.counts["predictions"]), True)
    return [*([alarm] if alarm else []), *([Notice("model-forgot", {"labels_tried": 0})] if adapts else [])]
