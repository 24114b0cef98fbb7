"""How a reproduction reports: figures with their spread, verdicts on claims, and plots."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmarks.report import DOCS, table


def percent(shares: np.ndarray) -> str:
    """Mean ± standard deviation."""
    return f"{100 * np.mean(shares):.1f} ± {100 * np.std(shares):.1f}"


def verdicts(claims: Iterable[tuple[str, str, bool | np.bool_]]) -> str:
    """A table of each claim, what was measured, and whether it holds."""
    rows = [(claim, measured, "holds" if holds else "**does not hold**") for claim, measured, holds in claims]
    return table(["Claim", "Measured", "Verdict"], rows)


@contextmanager
def plot(name: str, panels: int) -> Iterator[list[Axes]]:
    """Panels side by side with the first one's legend, saved as docs/images/NAME.png."""
    figure = Figure(figsize=(4 * panels + 1.5, 3.2), layout="constrained")
    axes = list(figure.subplots(1, panels, squeeze=False)[0])
    yield axes
    for panel in axes:
        panel.grid(alpha=0.3)
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    (DOCS / "images").mkdir(parents=True, exist_ok=True)
    figure.savefig(DOCS / "images" / f"{name}.png", dpi=80)
