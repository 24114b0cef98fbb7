from driftmill.state.parts import Part, migration


@migration("encoder", to=2)
def _add_sparse_model(part: Part) -> None:
    part.attributes |= {"sparse": None, "texts": ()}


@migration("landmarks", to=2)
def _landmarks(part: Part) -> None:
    part.attributes["sketched"] = None
