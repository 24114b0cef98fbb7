from driftmill.state.parts import Part, migration


@migration("budget", to=2)
def _add_event_lead(part: Part) -> None:
    part.attributes["event_lead"] = None
