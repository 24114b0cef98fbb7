"""The context fold: batches go in, and come out with columns from the earlier rows of their entities."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from driftmill.context import bursts, numbers
from driftmill.context.kernel import MEASURES, SIGNALS, STREAM_VALUES, fold_rows
from driftmill.context.table import NO_KEY, SLOTS, hash_names, new_table
from driftmill.rows import SURPRISE, USUAL, Batch, Rows
from driftmill.state import Stateful

MOST_NUMBERS = 16
_FLOW_ENDS = ("source", "destination")


@dataclass(eq=False)
class Events(Stateful, stored_as="context-events"):
    """All that the fold reads of some rows. There is no label in it, and no address."""

    times: np.ndarray
    keys: np.ndarray
    """A row for each entity, and at least two."""
    flows: np.ndarray
    number_names: tuple[str, ...]
    numbers: np.ndarray


class Relation(Stateful, stored_as="context-relation"):
    """The past of the actor with one other entity, or with none."""

    def __init__(self, slots: int) -> None:
        self.table = new_table(slots)
        self.stream = np.zeros(STREAM_VALUES)
        self.population = bursts.new_population(len(SIGNALS))
        self.number_population = numbers.new_population(MOST_NUMBERS)

    def fold(self, *columns: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return fold_rows(self.table, self.stream, self.population, self.number_population, *columns)


class Context(Stateful, stored_as="context"):
    """`entities` are the fields that the user named; with none, they are a flow's two addresses."""

    def __init__(self, entities: tuple[str, ...] = (), slots: int = SLOTS) -> None:
        self.entities = entities
        self.relations = [Relation(slots) for _ in entities[1:] or [None]]
        self.number_names: tuple[str, ...] = ()
        """The first numbers to appear, which are compared with the actor's usual."""

    def add_to(self, batch: Batch) -> Batch:
        return batch if batch.entities is None else replace(batch, context=self.step(self.events(batch)))

    def events(self, batch: Batch) -> Events:
        """Changes nothing."""
        count = len(batch)
        keys = np.full((len(self.relations) + 1, count), NO_KEY, np.int64)
        for place, names in enumerate(() if batch.entities is None else batch.entities.T):
            keys[place] = hash_names(names)
        times = np.full(count, np.nan) if batch.times is None else np.array(batch.times)
        flows = np.full((count, 3), np.nan) if batch.flows is None else np.array(batch.flows)
        # One host's flows differ too much in size for a usual size to mean anything.
        compared = np.isnan(flows).all(axis=1) & (keys[0] != NO_KEY) & bool(self.entities)
        return Events(times, keys, flows, *self._numbers(batch.rows, compared))

    def _numbers(self, rows: Rows, compared: np.ndarray) -> tuple[tuple[str, ...], np.ndarray]:
        given = dict(zip(rows.number_names, rows.numbers.T, strict=True)) if compared.any() else {}
        names = self.number_names
        if len(names) < MOST_NUMBERS:
            present = {name: compared & ~np.isnan(given[name]) for name in given.keys() - names}
            arrivals = sorted((where.argmax(), name) for name, where in present.items() if where.any())
            names = (*names, *(name for _, name in arrivals))[:MOST_NUMBERS]
        matrix = np.full((len(rows), len(names)), np.nan)
        for place, name in enumerate(names):
            if name in given:
                matrix[compared, place] = given[name][compared]
        return names, matrix

    def step(self, events: Events) -> Rows:
        self.number_names, count = events.number_names, len(events.times)
        blocks, flows, values = [], events.flows, events.numbers
        for relation, targets in zip(self.relations, events.keys[1:], strict=True):
            blocks.append(relation.fold(events.times, events.keys[0], targets, flows, values))
            # Ports, failures and numbers are counted once.
            flows, values = np.full((count, 3), np.nan), np.empty((count, 0))
        names, places = _columns(self.entities, self.number_names)
        for signals, _, _ in blocks:
            _round_readings(signals)
        parts = [block for signals, measures, _ in blocks for block in (signals, measures)]
        matrix = np.hstack([*parts, blocks[0][2]]).take(places, axis=1)
        return Rows(names, matrix, (), np.empty((count, 0), object))


def is_about_actor(column: str, entities: tuple[str, ...]) -> bool:
    return column.startswith(f"{(entities or _FLOW_ENDS)[0]}: ")


@lru_cache(maxsize=64)
def _columns(entities: tuple[str, ...], number_names: tuple[str, ...]) -> tuple[tuple[str, ...], list[int]]:
    """The columns' names, and their places in what the relations return."""
    actor, *targets = entities or _FLOW_ENDS
    plural = "{} values" if entities else "{}s"
    templates = [*(name + end for name in SIGNALS for end in ("", USUAL, SURPRISE)), *MEASURES]
    endings = ("", USUAL, SURPRISE, ", in deviations from its usual")
    names: list[str | None] = []
    for target in targets or [""]:
        words = {"actors": plural.format(actor), "targets": plural.format(target)}
        names += (
            template.format(actor=actor, target=target, **words)
            if target or "{target" not in template
            else None
            for template in templates
        )
    names += (f"{actor}: {name}{end}" for name in number_names for end in endings)
    # Every relation names what concerns the actor alone; the first stands.
    places = {name: names.index(name) for name in names if name}
    return tuple(places), list(places.values())


def _round_readings(signals: np.ndarray) -> None:
    """A person reads each value and its usual in an alert."""
    for readings in signals[:, 0::3], signals[:, 1::3]:
        readings.round(2, out=readings)
