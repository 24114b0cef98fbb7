from driftmill.state.parts import Part, migration


@migration("rows", to=2)
def _add_text_names(part: Part) -> None:
    part.attributes["text_names"] = ()
