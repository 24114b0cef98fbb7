"""Which request is whose. Every session folds the same claims in the same order, so all agree."""

import math
import zlib
from collections import OrderedDict
from typing import Any, Literal

import msgspec

from driftmill.events import LabelRequest
from driftmill.rows import as_text

REQUESTS_KEPT = 10_000
REQUEST_BYTES_KEPT = 64 * 1024 * 1024
IDS_KEPT = 200_000
CLAIM_SECONDS = 300.0
_CLOCK_SKEW_SECONDS = 2.0


class Claim(msgspec.Struct):
    version: Literal[1]
    id: str
    action: Literal["take", "release", "skip"]
    person: str
    session: str
    time: float


class Queue:
    def __init__(self, person: str, session: str) -> None:
        self.person = person
        self.session = session
        self._requests: OrderedDict[str, tuple[LabelRequest, float]] = OrderedDict()
        self._bytes = 0
        self._answered: OrderedDict[str, float] = OrderedDict()
        self._skipped: OrderedDict[str, None] = OrderedDict()
        self._holders: OrderedDict[str, Claim] = OrderedDict()

    def add_request(self, request: LabelRequest, sent: float) -> None:
        row_id = as_text(request.id)
        self._drop(row_id)
        self._requests[row_id] = request, sent
        self._bytes += len(request.record)
        while len(self._requests) > REQUESTS_KEPT or self._bytes > REQUEST_BYTES_KEPT:
            self._drop(next(iter(self._requests)))

    def add_answer(self, row_id: str, sent: float) -> None:
        _remember(self._answered, row_id, max(sent, self._answered.get(row_id, sent)))

    def remove_answer(self, row_id: str) -> None:
        self._answered.pop(row_id, None)

    def add_claim(self, claim: Claim) -> None:
        if claim.action == "skip" and claim.person == self.person:
            _remember(self._skipped, claim.id, None)
        elif claim.action == "take" and claim.person == self.person:
            self._skipped.pop(claim.id, None)
        if self.holder(claim.id, claim.time) in (None, claim.session):
            if claim.action == "take":
                _remember(self._holders, claim.id, claim)
            else:
                self._holders.pop(claim.id, None)

    def holder(self, row_id: str, now: float) -> str | None:
        """The session that is showing the request. The claim of one that crashed runs out."""
        claim = self._holders.get(row_id)
        return claim.session if claim and now < claim.time + CLAIM_SECONDS else None

    def is_answered(self, row_id: str) -> bool:
        """An answer older than the request was for another record of that id, as in an earlier replay."""
        return self._answered.get(row_id, -math.inf) >= self.asked_at(row_id) - _CLOCK_SKEW_SECONDS

    def asked_at(self, row_id: str) -> float:
        return self._requests[row_id][1] if row_id in self._requests else 0.0

    def available(self, now: float) -> list[LabelRequest]:
        """What this session may take, the newest first: after a drift those teach most."""
        requests = [
            request
            for row_id, (request, _) in self._requests.items()
            if (request.expires is None or request.expires > now)
            and not (self.is_answered(row_id) or row_id in self._skipped)
            and self.holder(row_id, now) in (None, self.session)
        ]
        # A chunk's requests come grouped by reason; mixed, no reason is always last in line.
        return sorted(requests, key=lambda r: (-(r.expires or 0), zlib.crc32(as_text(r.id).encode())))

    def _drop(self, row_id: str) -> None:
        if row_id in self._requests:
            self._bytes -= len(self._requests.pop(row_id)[0].record)


def _remember(table: OrderedDict[str, Any], row_id: str, value: Any) -> None:
    table[row_id] = value
    if len(table) > IDS_KEPT:
        table.popitem(last=False)
