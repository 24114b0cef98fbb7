"""What can be known of a flow format. `formats` fills it in for each."""

from dataclasses import dataclass

Names = tuple[str, ...]


@dataclass(frozen=True)
class Format:
    name: str
    signatures: tuple[Names, ...] = ()
    """Records are of this format if they have all the fields of any one signature."""
    id: Names = ()
    labels: Names = ("label",)
    """The first of these that a record has is its label."""
    other_labels: Names = ()
    """Fields that give the label away. One is the label only if the user says so."""
    tags: Names = ()
    """Fields that are called as a label is, but that the exporter fills."""
    no_label: Names = ()
    time: Names = ()
    ignore: Names = ()
    categories: Names = ()
    only: tuple[str, str] | None = None
    """A field and a value: records with another value there are passed over."""
    other_events: Names = ()
    """The other values that are counted under their own name."""
    duration: Names = ()
    """Where there is none, it is the time from `start` to `end`."""
    duration_unit: float = 1.0
    """In seconds."""
    start: Names = ()
    end: Names = ()
    bytes: Names = ()
    """Summed, as are `packets`."""
    packets: Names = ()
    ports: Names = ()
    source: Names = ()
    """The address that began the flow. With `target` it makes the entities. The first found is taken."""
    target: Names = ()
    target_port: Names = ()
    replies: Names = ()
    """The packets that came back. A flow with none has failed."""
    state: Names = ()
    failed_states: Names = ()
    """The values of `state` that also mean failure."""
    summary: str | None = None
    """The line that, with the two after it, ends the tool's output."""
    headerless: tuple[Names, ...] = ()
    """The columns of the files that are published without a header."""
    telling_column: tuple[int, str] = (0, "")
    """A column of such a file and a pattern for its values, by which it is told from others as wide."""
