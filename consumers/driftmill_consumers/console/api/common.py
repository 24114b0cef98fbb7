"""What several routes take or give."""

from typing import Annotated, Any

import msgspec
from fastapi import HTTPException, Response
from pydantic import BaseModel, ConfigDict, StringConstraints

from driftmill import limits
from driftmill.commands import Command
from driftmill.config import Config
from driftmill.kafka.control import send_command
from driftmill_consumers.console.replies import reply

_COMMAND_SECONDS = 20.0

Text = Annotated[
    str,
    StringConstraints(
        strip_whitespace=True, min_length=1, max_length=limits.NAME_LENGTH, pattern=r"^[^\x00-\x1f\x7f]*$"
    ),
]


class Signed(BaseModel):
    """`who` is kept for the record, and nothing checks it."""

    model_config = ConfigDict(extra="forbid")
    who: Annotated[str, StringConstraints(strip_whitespace=True, max_length=200)] = "console"


def obey(config: Config, kind: type[Command], fields: dict[str, Any]) -> Response:
    """200 once it is done, 202 while it waits for a worker, and 409 if it is refused."""
    try:
        command = msgspec.convert(fields, kind)
    except msgspec.ValidationError as error:
        raise HTTPException(422, str(error).replace("`$.", "`")) from error
    receipt = send_command(config, command, _COMMAND_SECONDS)
    if receipt.refusals or (receipt.is_complete and not receipt.is_done):
        raise HTTPException(409, receipt.summary)
    return reply({"done": receipt.is_done, "outcome": receipt.summary}, 200 if receipt.is_done else 202)
