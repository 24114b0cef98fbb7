"""Commands, settings, and which model versions are kept."""

import pytest

from driftmill.commands import MOST_COMMAND_BYTES, Rollback, decode_command
from driftmill.config import parse_config
from driftmill.errors import UserError
from driftmill.wire.history import is_kept, seconds_to_next, slot_of


def test_a_command_needs_only_its_kind_and_its_own_fields():
    assert decode_command(b'{"command": "rollback", "operator": "a", "to": 3}') == Rollback(
        operator="a", to=3
    )


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"promote a", "malformed"),
        (b'{"command": "explode"}', "explode"),
        (b'{"command": "promote"}', "operator"),
        (b'{"command": "promote", "operator": "_joiner"}', "operator"),
        (b'{"command": "save", "version": 2}', "version"),
        (b'{"command": "save", "woh": "me"}', "woh"),
        (b'{"command": "save", "who": "\xff"}', "not a command"),
        (b'{"command": "rollback", "operator": "a", "to": 0}', "to"),
        pytest.param(b" " * (MOST_COMMAND_BYTES + 1), "at most", id="large"),
    ],
)
def test_a_bad_command_is_refused_with_its_cause(data, cause):
    with pytest.raises(UserError, match=cause):
        decode_command(data)


@pytest.mark.parametrize(
    ("settings", "cause"), [({"champion": "x"}, "operators are auto"), ({"auto_promote": True}, "needs")]
)
def test_a_champion_must_be_an_operator(settings, cause):
    with pytest.raises(UserError, match=cause):
        parse_config(settings)


def test_a_config_may_already_use_a_new_topics_name():
    assert not parse_config({"name": "x", "topics": {"predictions": "x.decisions"}}).topic_names().decisions


def test_the_history_is_bounded_and_holds_the_newest_and_some_old_versions():
    slots = {}
    for last in range(1, 200):
        slots[slot_of(last)] = last
        kept = sorted(slots.values())
        assert kept == [version for version in range(1, last + 2) if is_kept(version, last)]
        assert len(kept) <= 12
        assert kept[-8:] == list(range(max(last - 7, 1), last + 1))
        assert last < 128 or last - kept[0] >= 64


def test_a_young_pipeline_saves_often():
    gaps = [seconds_to_next(version, 3600) for version in range(1, 30)]
    assert sum(gaps[:4]) < 30
    assert gaps[-1] == seconds_to_next(10**9, 3600) == 3600
