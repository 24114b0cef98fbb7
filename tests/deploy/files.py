"""The deployment's files, read as their programs read them."""

import functools
import json
import subprocess
from pathlib import Path

import yaml

from tests.programs import program

ROOT = Path(__file__).parents[2]
PROMETHEUS, GRAFANA = ROOT / "deploy" / "prometheus", ROOT / "deploy" / "grafana"


def read_yaml(path):
    return yaml.safe_load(path.read_text())


@functools.cache
def services():
    command = [program("docker-compose"), "--file", "docker-compose.yml", "config", "--format", "json"]
    return json.loads(subprocess.check_output(command, cwd=ROOT))["services"]


def mounted(service, target):
    """The file of the checkout that a container sees at this path."""
    for volume in services()[service]["volumes"]:
        if volume["type"] == "bind" and Path(target).is_relative_to(volume["target"]):
            return Path(volume["source"], Path(target).relative_to(volume["target"]))
    raise AssertionError(f"{service} has nothing mounted at {target}")


def dashboards():
    return [json.loads(path.read_text()) for path in sorted((GRAFANA / "dashboards").glob("*.json"))]


def alerts():
    return [rule for group in read_yaml(PROMETHEUS / "alerts.yml")["groups"] for rule in group["rules"]]
