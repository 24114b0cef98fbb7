"""A text file as blocks of whole lines."""

import codecs
import io
from typing import BinaryIO

from driftmill import limits
from driftmill.errors import UserError

BLOCK_CHARACTERS = 1024 * 1024
_ENDLESS_LINE = 16 * limits.RECORD_BYTES
"""A line past the record limit is rejected; one past this ends the reading."""


class Lines:
    """Hands out lines without their ends, and takes back those that a reader only looked at."""

    def __init__(self, stream: BinaryIO, encoding: str) -> None:
        try:
            is_utf8 = codecs.lookup(encoding).name == "utf-8"
            self._text = io.TextIOWrapper(stream, "utf-8-sig" if is_utf8 else encoding)
        except LookupError:
            raise UserError(f"there is no text encoding {encoding!r}") from None
        self._encoding = encoding
        self._ahead: list[str] = []
        self.number = 1
        """Of the next line."""

    def peek(self) -> list[str]:
        """The next block, which is empty only at the end."""
        self._ahead = self._ahead or self._read()
        return self._ahead

    def look_further(self) -> bool:
        """Lengthens the list that `peek` gave, unless the file has ended."""
        more = self._read()
        self._ahead += more
        return bool(more)

    def skip(self, count: int) -> None:
        self._ahead = self._ahead[count:]
        self.number += count

    def _read(self) -> list[str]:
        try:
            text = self._text.read(BLOCK_CHARACTERS)
            rest = self._text.readline(_ENDLESS_LINE)
        except UnicodeError:
            raise UserError(
                f"it is not text in the encoding {self._encoding}; save it as UTF-8, "
                "or name its encoding, as in --encoding cp1252 or --encoding utf-16"
            ) from None
        text += rest
        if "\0" in text:
            line = self.number + len(self._ahead) + text.count("\n", 0, text.index("\0"))
            raise UserError(
                f"line {line} holds a NUL byte: the file is damaged, or needs --encoding utf-16-le"
            )
        if len(rest) == _ENDLESS_LINE:
            line = self.number + len(self._ahead) + text[:-1].count("\n")
            raise UserError(f"line {line} is far longer than a record's {limits.RECORD_BYTES} bytes")
        # Files joined end to end have a byte-order mark at each seam; DOS ended them with Ctrl-Z.
        text = text.replace("\n\ufeff", "\n").removeprefix("\ufeff").removesuffix("\x1a")
        return text.removesuffix("\n").split("\n") if text else []
