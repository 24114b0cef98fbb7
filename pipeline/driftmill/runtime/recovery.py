"""Brings back the folds of one partition from what Kafka holds."""

import dataclasses
import logging
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any

from driftmill.config import OperatorConfig
from driftmill.errors import UserError
from driftmill.join.joiner import Joiner
from driftmill.kafka.store import JOINER, FencedWriter, log_bounds, read_snapshots
from driftmill.learners.base import Learner
from driftmill.learners.registry import learner_class
from driftmill.models import first_learner, load_state
from driftmill.operator import Operator
from driftmill.runtime.host import Host, Start, WorkerContext
from driftmill.runtime.hosts import JoinerHost, OperatorHost
from driftmill.wire.saved import Saved
from driftmill.wire.snapshots import assemble

log = logging.getLogger(__name__)


def gap_error(partition: int, wanted: int, reader: str = "the worker") -> UserError:
    return UserError(
        f"log partition {partition} no longer holds offset {wanted}, so records were lost before {reader} "
        "read them; raise the log topic's retention, and run once with --accept-gap to go on without them"
    )


def recover(site: WorkerContext, partition: int) -> dict[str, Host]:
    """Fences the partition's last holder and loads every fold. Blocks."""
    operators = {operator.name: operator for operator in site.config.resolved_operators()}
    names = [JOINER, *operators]
    with ExitStack() as on_failure:
        with ThreadPoolExecutor(len(names)) as pool:
            taking = [pool.submit(FencedWriter, site.config, name, partition) for name in names]
        for taken in taking:
            if not taken.exception():
                on_failure.callback(taken.result().close)
        leases = [taken.result() for taken in taking]
        messages = read_snapshots(site.config, partition, names)
        bounds = log_bounds(site.config, leases[0].group, partition)
        # A new operator joins where the others are; reading the whole log would hold them up.
        joins_at = max(
            min((each.emitted for each in leases if each.emitted is not None), default=0), bounds[0]
        )
        hosts: dict[str, Host] = {}
        for lease in leases:
            saved, operator = _newest_snapshot(site, lease, messages), operators.get(lease.name)
            start = Start(joins_at, joins_at, 0, True)
            if saved:
                start = _resume(site, lease, saved, operator, bounds)
                site.telemetry.count_restore(lease.name)
                site.telemetry.observe_snapshot(
                    lease.name, partition, len(saved.compressed), saved.description.time
                )
            # `model reset` leaves None in place of the fold, and `model import` a bare learner.
            stored = load_state(saved) if saved else None
            if saved and operator and stored is not None:
                _check_fit(saved, stored.learner if isinstance(stored, Operator) else stored, operator)
            if not isinstance(stored, Operator | Joiner):
                start = dataclasses.replace(start, unsaved=True)
            if operator is None:
                joiner = Joiner(partition, site.config.pending_rows) if stored is None else stored
                hosts[JOINER] = JoinerHost(site, lease, start, joiner)
                continue
            if not isinstance(stored, Operator):
                learner = first_learner(operator) if stored is None else stored
                stored = Operator(operator, partition, site.partitions, learner)
            hosts[lease.name] = OperatorHost(site, lease, start, stored, operator)
        on_failure.pop_all()
    return hosts


def _newest_snapshot(site: WorkerContext, lease: FencedWriter, messages: Mapping[str, bytes]) -> Saved | None:
    saved, faults = assemble(lease.name, messages)
    subject = f"{lease.name} on partition {lease.partition}"
    if saved is None and (faults or lease.emitted is not None):
        raise UserError(
            f"{subject} has no usable snapshot ({'; '.join(faults) or 'none is stored'}); "
            f"`driftmill model reset {lease.name}` starts it afresh, and `driftmill model import` from a file"
        )
    if saved and saved.description.partitions != site.partitions:
        raise UserError(
            f"the log has {site.partitions} partitions but {subject} was saved with "
            f"{saved.description.partitions}; export the models and start a new pipeline from them"
        )
    for fault in faults:
        log.warning("A snapshot of %s is damaged (%s); using the other.", subject, fault)
    return saved


def _resume(
    site: WorkerContext,
    lease: FencedWriter,
    saved: Saved,
    operator: OperatorConfig | None,
    bounds: tuple[int, int],
) -> Start:
    offset, (first, end) = saved.description.offset, bounds
    emitted = max(offset, lease.emitted or 0)
    # A log that expired whole ends in a commit marker, whose loss is no gap.
    if first == end == offset + 1 and site.config.exactly_once:
        offset = emitted = first
    if offset < first or emitted > end:
        if not site.accept_gap:
            raise gap_error(lease.partition, offset, lease.name)
        log.warning(
            "%s skips from offset %d to %d of partition %d.", lease.name, offset, first, lease.partition
        )
        offset, emitted = first, max(first, emitted) if emitted <= end else first
    changed = offset != saved.description.offset or operator != saved.description.operator
    return Start(offset, emitted, saved.description.sequence + 1, changed)


def _check_fit(saved: Saved, learner: Learner, operator: OperatorConfig) -> None:
    stored = saved.description.operator
    assert stored is not None
    way_out = (
        f"restore it, give the changed operator another name, or drop the model with "
        f"`driftmill model reset {operator.name}`"
    )
    if stored.learner != operator.learner:
        raise UserError(
            f"{operator.name} has a stored {stored.learner} model, not {operator.learner}; {way_out}"
        )
    defaults: dict[str, Any] = learner_class(operator.learner)().get_params()
    # A setting that neither side spells out is the model's own: it may be imported, or an older default.
    for key in sorted(stored.settings.keys() | operator.settings.keys()):
        had, wanted = getattr(learner, key, None), operator.settings.get(key, defaults.get(key))
        if had != wanted:
            raise UserError(f"{operator.name} was trained with {key} = {had!r}, not {wanted!r}; {way_out}")
