"""Cluster profiles in words, for every view."""

from collections.abc import Sequence

from driftmill.events import ClusterProfile, Trait
from driftmill.rows import as_text
from driftmill.text import printable


def trait_text(trait: Trait) -> str:
    value = _value(trait.value)
    if trait.low != trait.high:
        value = f"{_value(trait.low)} to {_value(trait.high)}"
    shares = f"{trait.share:.0%} of its rows, {trait.share_elsewhere:.0%} of others"
    usual = "" if trait.usual == trait.value else f"; usually {_value(trait.usual)}"
    return printable(f"{trait.field} is {value} ({shares}{usual})")


def examples_text(profile: ClusterProfile) -> str:
    return printable(", ".join(map(as_text, profile.examples)))


def profile_lines(profiles: Sequence[ClusterProfile]) -> list[str]:
    lines = []
    for profile in profiles:
        ended = ", ended" if profile.ended else ""
        lines.append(f"cluster {profile.cluster}: {profile.rows:,} rows, {profile.share:.1%}{ended}")
        lines += [f"  {trait_text(trait)}" for trait in profile.traits] or ["  no one field sets it apart"]
        lines += [f"  examples: {examples_text(profile)}"] * bool(profile.examples)
    return lines


def _value(value: float | str | None) -> str:
    if value is None:
        return "missing"
    if isinstance(value, str):
        return value
    return f"{value:.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"
