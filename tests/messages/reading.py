"""Batches as plain values, for comparing."""

import json
import math

from driftmill.config import Fields
from driftmill.records.decoder import RecordDecoder


def decode(messages, decoder=None, **fields):
    messages = [
        json.dumps(message).encode() if isinstance(message, dict) else message for message in messages
    ]
    return (decoder or RecordDecoder(Fields(**fields))).decode(messages, lambda index: f"at:{index}")


def features(batches):
    """Each row's values by name, without the missing ones."""
    rows = []
    for batch in batches:
        block = batch.rows
        for numbers, words in zip(block.numbers.tolist(), block.categories.tolist(), strict=True):
            row = {name: x for name, x in zip(block.number_names, numbers, strict=True) if not math.isnan(x)}
            rows.append(row | {name: x for name, x in zip(block.category_names, words, strict=True) if x})
    return rows


def column(batches, name):
    return [value for batch in batches for value in getattr(batch, name).tolist()]


def causes(decoded):
    return [(reject.index, reject.cause) for reject in decoded.rejects]
