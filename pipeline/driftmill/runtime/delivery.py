"""A log message on its way from the consumer to its partition's processor."""

from dataclasses import dataclass

from driftmill.entries import Entry
from driftmill.errors import UserError
from driftmill.wire.log import decode_entry

SINCE = "since"
"""The header of a log message that holds when its oldest record was produced, in Unix milliseconds."""


@dataclass(eq=False)
class Delivery:
    partition: int
    offset: int
    after: int
    """Where the consumer stood before it. The offsets between hold only markers and aborted entries."""
    seek: int
    """Which seek it follows."""
    end: int
    """The end of the partition when it was fetched."""
    since: float | None
    data: bytes

    def decode(self) -> Entry:
        try:
            return decode_entry(self.data)
        except UserError as error:
            raise UserError(
                f"cannot read offset {self.offset} of log partition {self.partition}: {error}"
            ) from error
