from msgspec.structs import replace

from driftmill.events import Comparison
from tests.consumers.samples import history
from tests.consumers.test_watch import drawn


def test_watch_names_todays_champion_and_shows_its_challengers():
    def told(name, time, **fields):
        return [replace(history()[-1], operator=name, time=time, **fields)]

    seen = Comparison(rows=1200, loss=0.1, champion_loss=0.125, wins=80, defeats=50, evidence=0.426)
    screen = drawn(
        [
            told("gone", 1.0, champion="second", against_champion=seen),
            told("first", 2.0, champion="first"),
            told("second", 2.0, champion="first", against_champion=seen),
        ]
    )
    assert "Champion: first\n  second: error 0.1 against 0.125 on 1,200 rows; evidence 42%\n" in screen
    assert "gone: error" not in screen
    assert "Champion" not in drawn([history()])
