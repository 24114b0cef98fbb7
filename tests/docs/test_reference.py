"""The reference pages keep up with the code."""

import re
import tomllib
from pathlib import Path

import pytest

from docs import write_commands
from driftmill import config

ROOT = Path(__file__).parents[2]


def quoted(page):
    return set(re.findall(r"`\[*([^`\]]+)\]*`", (ROOT / "docs" / page).read_text().replace("```", "")))


def test_the_commands_page_is_current():
    assert write_commands.PAGE.read_text() == write_commands.page(), "run python -m docs.write_commands"


@pytest.mark.parametrize(
    "section",
    [config.Config, config.OperatorConfig, config.Fields, config.Topics, config.Metrics, config.Security],
)
def test_every_config_key_is_documented(section):
    assert not set(section.__struct_fields__) - quoted("configuration.md")


def test_the_architecture_names_every_layer():
    contracts = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"]
    layers = {name for each in contracts for name in re.findall(r"\w+", " ".join(each.get("layers", [])))}
    assert not layers - quoted("architecture.md")


def test_the_readme_lists_every_page():
    linked = set(re.findall(r"\(docs/([\w-]+\.md)", (ROOT / "README.md").read_text()))
    assert {page.name for page in (ROOT / "docs").glob("*.md")} == linked
