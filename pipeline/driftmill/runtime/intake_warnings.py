"""Says when most of what comes on a topic is of no use."""

from collections import Counter, deque

from driftmill.records.formats import ALL_ZEEK_LOGS, ZEEK_KINDS
from driftmill.runtime.blocks import Step
from driftmill.runtime.data_warnings import DataWarnings

_LEAST, _WINDOW = 10, 1000
_RAISED, _CLEARED = 0.5, 0.4
"""Apart, so that a share near a half does not fill the log."""
_TEXTS = {
    "refused": "most recent messages on {topic} are dead letters, mostly `{word}`; "
    "the `detail` header on the dead-letters topic says why",
    "passed": "most recent messages on {topic} are passed over, mostly `{word}`; if you want those, {way}",
    "empty": "most recent records on {topic} have no usable field, so their predictions mean nothing; "
    "`driftmill inspect --topic {topic}` shows how they are read",
}


class IntakeWarnings:
    def __init__(self, topic: str, warnings: DataWarnings) -> None:
        self._topic, self._warnings = topic, warnings
        self._steps: deque[Counter[tuple[str, str]]] = deque()
        self._sum: Counter[tuple[str, str]] = Counter()
        """Of the last steps, by fate and then by cause or kind."""
        self._raised: set[str] = set()

    def observe(self, steps: list[Step]) -> None:
        for step in steps:
            tally: Counter[tuple[str, str]] = Counter(("refused", reject.cause) for reject in step.rejects)
            tally.update({("passed", kind): count for kind, count in step.passed_kinds.items()})
            tally.update({("empty", ""): step.empty, ("used", ""): step.accepted - step.empty})
            if tally.total():
                self._steps.append(tally)
                self._sum += tally
        while self._steps and self._sum.total() - self._steps[0].total() >= _WINDOW:
            self._sum -= self._steps.popleft()
        if self._sum.total() >= _LEAST:
            for fate in _TEXTS:
                self._judge(fate)

    def _judge(self, fate: str) -> None:
        words = Counter({word: count for (each, word), count in self._sum.items() if each == fate})
        share, key = words.total() / self._sum.total(), f"{fate}/{self._topic}"
        if share > _RAISED and fate not in self._raised:
            self._raised.add(fate)
            word = words.most_common(1)[0][0]
            way = (
                f'set `fields.format` to "{word}", or to "{ALL_ZEEK_LOGS}" for every log'
                if word in ZEEK_KINDS
                else "see `fields.format` and `fields.record`"
            )
            self._warnings.hold(key, _TEXTS[fate].format(topic=self._topic, word=word, way=way))
        elif share < _CLEARED and fate in self._raised:
            self._raised.remove(fate)
            self._warnings.drop(key)
