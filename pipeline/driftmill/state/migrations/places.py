"""Version 1 did not know where in the stream a late label's row had stood."""

from driftmill.state.parts import Part, migration


@migration("labelled", to=2)
def _labelled(part: Part) -> None:
    part.attributes |= {"places": None, "is_scored": True}


@migration("row-segment", to=2)
def _row_segment(part: Part) -> None:
    part.attributes |= {"first": 0, "times": [0.0], "time_starts": [0]}
