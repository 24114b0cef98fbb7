"""Which request is whose. Every session folds the same claims in the same order, so all agree."""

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
        self._requests: OrderedDict[str, LabelRequest] = OrderedDict()
        self._bytes = 0
        self._answered: OrderedDict[str, None] = OrderedDict()
        self._skipped: OrderedDict[str, None] = OrderedDict()
        self._holders: OrderedDict[str, Claim] = OrderedDict()

    def add_request(self, request: LabelRequest) -> None:
        row_id = as_text(request.id)
        self._drop(row_id)
        if row_id not in self._answered:
            self._requests[row_id] = request
            self._bytes += len(request.record)
        while len(self._requests) > REQUESTS_KEPT or self._bytes > REQUEST_BYTES_KEPT:
            self._drop(next(iter(self._requests)))

    def add_answer(self, row_id: str) -> None:
        self._drop(row_id)
        _remember(self._answered, row_id, None)

    def add_claim(self, claim: Claim) -> None:
        if claim.action == "skip" and claim.person == self.person:
            _remember(self._skipped, claim.id, None)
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
        return row_id in self._answered

    def available(self, now: float) -> list[LabelRequest]:
        """What this session may take, the newest first: after a drift those teach most."""
        requests = [
            request
            for row_id, request in self._requests.items()
            if (request.expires is None or request.expires > now)
            and row_id not in self._skipped
            and self.holder(row_id, now) in (None, self.session)
        ]
        # A chunk's requests come grouped by reason; mixed, no reason is always last in line.
        return sorted(requests, key=lambda r: (-(r.expires or 0), zlib.crc32(as_text(r.id).encode())))

    def _drop(self, row_id: str) -> None:
        if request := self._requests.pop(row_id, None):
            self._bytes -= len(request.record)


def _remember(table: OrderedDict[str, Any], row_id: str, value: Any) -> None:
    table[row_id] = value
    if len(table) > IDS_KEPT:
        table.popitem(last=False)
