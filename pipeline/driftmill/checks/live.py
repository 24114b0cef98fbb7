"""Runs the checks on a worker's entries, at a cost that stays small however fast they come."""

from driftmill.checks.finding import Finding
from driftmill.checks.profile import Profile
from driftmill.config import Fields
from driftmill.entries import Entry, Labelled, Records, Tick
from driftmill.rows import Batch
from driftmill.token_bucket import TokenBucket

_FIRST_ROWS = 5000
_LATER_SHARE = 0.005
"""After the first rows, only this share is looked at."""
_BLOCK_ROWS = 200
_GROWTH = 1.1
_SETTLED = 100
"""Fewer labels than this may be of one class, or in runs, by chance."""
_RENEWAL_SECONDS = 3600.0
_RENEWAL_LABELS = 1000


class _Thinner:
    """Passes on a share of the rows, in blocks."""

    def __init__(self) -> None:
        self._allowance = TokenBucket(_FIRST_ROWS)
        self._held: list[Batch] = []
        self._held_rows = 0

    def offer(self, batch: Batch) -> bool:
        """Says whether a block is ready."""
        self._allowance.earn(_LATER_SHARE * len(batch))
        if self._allowance.credit > 0:
            self._held.append(batch[:_FIRST_ROWS])
            self._held_rows += len(self._held[-1])
            self._allowance.spend(len(self._held[-1]))
        return self._held_rows >= _BLOCK_ROWS

    def take(self) -> list[Batch]:
        held, self._held, self._held_rows = self._held, [], 0
        return [Batch.join(held)] if held else []


class LiveChecks:
    """It is not stored: a restarted worker, whose settings may have changed, looks afresh."""

    def __init__(self, fields: Fields, has_classes: bool = True) -> None:
        self.findings: list[Finding] = []
        self._fields, self._has_classes = fields, has_classes
        self._began: float | None = None
        self._renew()

    def step(self, entry: Entry) -> list[Finding]:
        """Returns the findings that are new. They are looked for at ticks."""
        if self._began is None:
            self._began = entry.time
        if isinstance(entry, Records | Labelled):
            if (self._records if isinstance(entry, Records) else self._labelled).offer(entry.batch):
                self._add_held()
        elif isinstance(entry, Tick):
            self._add_held()
            return self._review(entry.time - self._began >= _RENEWAL_SECONDS, entry.time)
        return []

    def _renew(self, awaited: tuple[int, int] = (0, 0)) -> None:
        self._profile = Profile(self._has_classes)
        self._records, self._labelled = _Thinner(), _Thinner()
        self._awaited, self._reviewed = awaited, (0, 0)

    def _add_held(self) -> None:
        for batch in self._records.take():
            self._profile.add(batch)
        for batch in self._labelled.take():
            self._profile.add_labelled(batch)

    def _review(self, is_old: bool, time: float) -> list[Finding]:
        rows, labels = size = self._profile.rows, self._profile.labelled
        known = {(finding.kind, finding.columns) for finding in self.findings}
        has_grown = rows > _GROWTH * self._reviewed[0] or labels > _GROWTH * self._reviewed[1]
        # The findings of the hour before stand until there is as much to go by.
        if has_grown and (is_old or (rows >= self._awaited[0] and labels >= self._awaited[1])):
            self._reviewed = size
            findings = self._profile.findings(self._fields, is_live=True)
            self.findings = [
                each for each in findings if labels >= _SETTLED or each.kind not in ("one-class", "sorted")
            ]
        # Starting again lets it see a fault that began late, or that was mended upstream.
        if is_old and rows >= _FIRST_ROWS and not 0 < labels < _RENEWAL_LABELS:
            self._began = time
            self._renew((_FIRST_ROWS, min(labels, _RENEWAL_LABELS)))
        return [finding for finding in self.findings if (finding.kind, finding.columns) not in known]
