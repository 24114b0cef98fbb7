from driftmill.state.parts import Part, migration


@migration("rows", to=2)
def _rows(part: Part) -> None:
    part.attributes |= {"text_names": (), "ids": None}
