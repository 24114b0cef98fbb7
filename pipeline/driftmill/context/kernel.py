"""Folds rows of an actor and a target into the table, and lists the columns that come of it."""

import math

import numpy as np
from numba import njit

from driftmill.cache import drop_stale_kernels
from driftmill.context import numbers as usual_numbers
from driftmill.context.bursts import DISTINCT, SCALES, count_at, count_event, temper
from driftmill.context.rhythm import EVIDENCE, REGULAR, beacon_surprise, note_gap, note_size
from driftmill.context.table import AGE, FREE, NO_KEY, SEEN, Table, advance, combine, find

SIGNALS = (
    "{actor}: rows a minute",
    "{actor}: new {targets} a minute",
    "{actor}: {targets} new to everyone, a minute",
    "{actor}: failures a minute",
    "{target}: rows a minute",
    "{target}: new {actors} a minute",
    "{actor} to {target}: rows a minute",
    "{actor} to {target}: new ports a minute",
    "{actor} to {target}: failures a minute",
    "{actor} to {target}: jitter of the gaps, in %",
)
"""Each comes with its usual value and its surprise."""
_ACTOR, _NEW_TARGETS, _UNKNOWN_TARGETS, _FAILURES, _TARGET, _NEW_ACTORS = range(6)
_PAIR, _NEW_PORTS, _PAIR_FAILURES, _BEACON = range(6, 10)
_VOLUMES = (_ACTOR, _TARGET, _NEW_ACTORS, _PAIR)
"""Sheer volume is often harmless, so it is surprising only as long as it is rare."""
_RARE_EVENTS = (_UNKNOWN_TARGETS, _FAILURES, _NEW_PORTS, _PAIR_FAILURES)

_HISTORY = (
    "rows in 10 s",
    "rows in 1 min",
    "rows in 10 min",
    "rows in 1 h",
    "seconds since the last row",
    "seconds since first seen, up to 1 h",
)
MEASURES = (
    *(f"{{actor}}: {name}" for name in (*_HISTORY, "distinct {targets} in 10 min")),
    *(f"{{target}}: {name}" for name in (*_HISTORY, "distinct {actors} in 10 min")),
    *(f"{{actor}} to {{target}}: {name}" for name in (*_HISTORY, "distinct ports in 10 min")),
    "{actor}: failures among recent rows, in %",
    "{actor} to {target}: variation of gaps, in %",
    "{actor} to {target}: variation of bytes, in %",
)
_OF_ACTOR, _OF_TARGET, _OF_PAIR = 0, 7, 14
_SINCE_LAST, _SINCE_FIRST, _DISTINCT = 4, 5, 6
_FAILURE_SHARE, _GAP_VARIATION, _SIZE_VARIATION = 21, 22, 23

_WATCHED, _TICK, _USUAL_JITTER, _REGULAR_SHARE, _RECORDS = range(5)
STREAM_VALUES = _RECORDS + 2 * len(SIGNALS)
"""From `_RECORDS` on, each signal has two values for how common it is."""
_DISTINCT_SECONDS = 600.0
_NEW_AFTER_SECONDS = 86_400.0
_LONGEST_STEP = 600.0
_LEAST_ROWS = 100
_ACTOR_MEMORY, _RHYTHM_MEMORY, _STREAM_MEMORY = 50, 200, 5000
"""In rows."""
_SERVICE, _OUTCOMES, _STREAM = 50, 51, 52


@njit(cache=True, nogil=True, error_model="numpy")
def _watch(table: Table, stream: np.ndarray, time: float) -> float:
    """Follows the stream's clock. Returns the seconds of it that have been learned from."""
    passed = advance(table, find(table, combine(0, _STREAM)), time)
    if 0 < passed < np.inf:
        stream[_WATCHED] += min(passed, _LONGEST_STEP)
        stream[_TICK] = min(stream[_TICK], passed) if stream[_TICK] else passed
    return stream[_WATCHED] if table[3][0] > _LEAST_ROWS else 0.0


@njit(cache=True, nogil=True, error_model="numpy")
def _describe(values: np.ndarray, slot: int, passed: float, member_passed: float, out: np.ndarray) -> None:
    """`member_passed` is the time since this row's peer or port last came; it renews what has decayed."""
    for scale in range(len(SCALES)):
        out[scale] = count_at(values, slot, scale)
    out[_SINCE_LAST] = max(passed, 0) if passed < np.inf else np.nan
    # Without a limit it would be a clock.
    out[_SINCE_FIRST] = min(values[slot, AGE], SCALES[-1])
    values[slot, DISTINCT] *= math.exp(-max(passed, 0) / _DISTINCT_SECONDS)
    if not math.isnan(member_passed):
        values[slot, DISTINCT] -= math.expm1(-max(member_passed, 0) / _DISTINCT_SECONDS)
        out[_DISTINCT] = values[slot, DISTINCT]


@njit(cache=True, nogil=True, error_model="numpy")
def _follow_service(
    table: Table,
    stream: np.ndarray,
    pair: int,
    target: int,
    time: float,
    flow: np.ndarray,
    beacon: np.ndarray,
    measures: np.ndarray,
) -> float:
    """Follows the pair's rhythm on this port. Returns the seconds since it last used the port."""
    has_port = abs(flow[0]) < 2**31
    service = combine(combine(pair, _SERVICE), int(flow[0]) if has_port else -1)
    slot = find(table, service)
    passed, own = advance(table, slot, time), table[2][slot]
    jitter = measures[_GAP_VARIATION] = 100 * note_gap(own, passed, stream[_TICK])
    measures[_SIZE_VARIATION] = 100 * note_size(own, flow[1])
    evidence = float(own[EVIDENCE])
    stream[_REGULAR_SHARE] += ((evidence > REGULAR) - stream[_REGULAR_SHARE]) / _RHYTHM_MEMORY
    if evidence > REGULAR:
        # Where most rows keep time, as a sensor's do, keeping time says nothing.
        rarity = min(max(3 - 4 * stream[_REGULAR_SHARE], 0), 1)
        beacon[0], beacon[1] = jitter, stream[_USUAL_JITTER] or np.nan
        beacon[2] = rarity * beacon_surprise(table, service, target, time, evidence)
    elif jitter > 0:
        stream[_USUAL_JITTER] += (jitter - stream[_USUAL_JITTER]) / (
            _RHYTHM_MEMORY if stream[_USUAL_JITTER] else 1
        )
    return passed if has_port else np.nan


@njit(cache=True, nogil=True, error_model="numpy")
def fold_rows(
    table: Table,
    stream: np.ndarray,
    population: np.ndarray,
    number_population: np.ndarray,
    times: np.ndarray,
    actors: np.ndarray,
    targets: np.ndarray,
    flows: np.ndarray,
    numbers: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's signals, measures and compared numbers. NaN is what does not apply or is not known."""
    all_signals = np.full((len(times), len(SIGNALS), 3), np.nan)
    all_measures = np.full((len(times), len(MEASURES)), np.nan)
    compared = np.full((len(times), usual_numbers.OUTPUTS * numbers.shape[1]), np.nan)
    values = table[2]
    for row in range(len(times)):
        time, actor, target = times[row], actors[row], targets[row]
        if actor == NO_KEY:
            continue
        table[3][0] += 1
        usual_numbers.compare(table, number_population, actor, numbers[row], compared[row])
        if math.isnan(time):
            continue
        signals, measures, watched = all_signals[row], all_measures[row], _watch(table, stream, time)
        pair, failed = combine(actor, target), flows[row, 2]
        pair_passed = target_passed = port_passed = np.nan
        if target != NO_KEY:
            port_passed = _follow_service(
                table, stream, pair, target, time, flows[row], signals[_BEACON], measures
            )
            slot, pair_passed = count_event(
                table, population[_PAIR], combine(pair, _PAIR), time, watched, signals[_PAIR]
            )
            _describe(values, slot, pair_passed, port_passed, measures[_OF_PAIR:])
            slot, target_passed = count_event(
                table, population[_TARGET], combine(target, _TARGET), time, watched, signals[_TARGET]
            )
            _describe(values, slot, target_passed, pair_passed, measures[_OF_TARGET:])
        slot, passed = count_event(
            table, population[_ACTOR], combine(actor, _ACTOR), time, watched, signals[_ACTOR]
        )
        _describe(values, slot, passed, pair_passed, measures[_OF_ACTOR:])
        if not math.isnan(failed):
            measures[_FAILURE_SHARE] = 100 * _failure_share(table, actor, failed)
        is_new_pair = pair_passed > _NEW_AFTER_SECONDS
        for kind, key, happened in (
            (_NEW_TARGETS, actor, is_new_pair),
            (_UNKNOWN_TARGETS, actor, target_passed > _NEW_AFTER_SECONDS),
            (_FAILURES, actor, failed > 0),
            (_NEW_ACTORS, target, is_new_pair),
            (_NEW_PORTS, pair, port_passed > _NEW_AFTER_SECONDS and not is_new_pair),
            (_PAIR_FAILURES, pair, failed > 0 and target != NO_KEY),
        ):
            if happened:
                count_event(table, population[kind], combine(key, kind), time, watched, signals[kind])
        _weigh(stream, signals, table[3][0])
    return all_signals.reshape(len(times), 3 * len(SIGNALS)), all_measures, compared


@njit(cache=True, nogil=True, error_model="numpy")
def _weigh(stream: np.ndarray, signals: np.ndarray, rows: int) -> None:
    """Corrects a row's surprises by how common their kinds are in the whole stream."""
    for kind in _VOLUMES:
        if signals[kind, 2] >= 0:
            signals[kind, 2] = temper(signals[kind, 2], stream[_RECORDS + 2 * kind :])
    # A run of such events is rarer still where few rows are one at all. A lone event gains nothing.
    for kind in _RARE_EVENTS:
        happened, place = signals[kind, 2] >= 0, _RECORDS + 2 * kind
        stream[place] += (happened - stream[place]) / min(rows, _STREAM_MEMORY)
        if happened:
            signals[kind, 2] += min(signals[kind, 2], -math.log(stream[place]))


@njit(cache=True, nogil=True, error_model="numpy")
def _failure_share(table: Table, actor: int, failed: float) -> float:
    own = table[2][find(table, combine(actor, _OUTCOMES))]
    own[FREE] += (failed - own[FREE]) / min(own[SEEN], _ACTOR_MEMORY)
    return own[FREE]


drop_stale_kernels(__name__)
