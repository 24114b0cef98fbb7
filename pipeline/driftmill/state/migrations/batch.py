from driftmill.state.parts import Part, migration


@migration("batch", to=2)
def _add_what_travels_beside(part: Part) -> None:
    part.attributes |= dict.fromkeys(("times", "entities", "flows", "carried", "context"))
    part.attributes["entity_names"] = ()
