"""Writes the dashboards to deploy/grafana/dashboards."""

import json
from pathlib import Path

from grafana_foundation_sdk.cog.encoder import JSONEncoder

from deploy.dashboards import boards

DIRECTORY = Path(__file__).parents[1] / "grafana" / "dashboards"


def render() -> dict[Path, str]:
    rendered = {}
    for build in (boards.health, boards.quality, boards.labels):
        board = json.loads(JSONEncoder().encode(build().build()))
        # The SDK always tucks these into a menu, where nobody would find them.
        for control in (*board["links"], *board["annotations"]["list"]):
            del control["placement"]
        rendered[DIRECTORY / f"{build.__name__}.json"] = json.dumps(board, indent=2, sort_keys=True) + "\n"
    return rendered


if __name__ == "__main__":
    for path, text in render().items():
        path.write_text(text, encoding="utf-8")
        print(path)
