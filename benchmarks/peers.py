"""Accuracy and speed of our classifiers beside their peers, on the same rows in one run."""

import sys
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from benchmarks import tables
from benchmarks.contenders import CONTENDERS, OURS, Stream, race
from benchmarks.report import DOCS, publish, table

PLOT = "images/peers.png"
WARM_UP_ROWS = 1000
BASELINES = ("river-forest", "capymoa-forest")
Results = dict[str, np.ndarray]
"""By contender, a figure for each stream."""


def geometric_mean(values: np.ndarray) -> float:
    return float(np.exp(np.log(values).mean()))


def measure(streams: dict[str, Stream], names: Sequence[str], repeats: int) -> tuple[Results, Results]:
    """Median accuracy and rate. Contenders take turns, so that a busy spell slows them alike."""
    warm_up = Stream(next(iter(streams.values())).batch[:WARM_UP_ROWS])
    for name in names:
        race(name, warm_up)
    figures = np.empty((2, len(names), len(streams)))
    for column, (title, stream) in enumerate(streams.items()):
        runs = [[race(name, stream) for name in names] for _ in range(repeats)]
        figures[:, :, column] = np.median(runs, axis=0).T
        for name, accuracy, rate in zip(names, *figures[:, :, column], strict=True):
            print(f"{title} {name}: {accuracy:.2%}, {rate:,.0f} rows a CPU-second", file=sys.stderr)
    return dict(zip(names, figures[0], strict=True)), dict(zip(names, figures[1], strict=True))


def summary(accuracy: Results, rate: Results) -> str:
    baselines = [name for name in BASELINES if name in rate]
    lines = [
        [
            f"**{name}**" if name in OURS else name,
            f"{accuracy[name].mean():.1%}",
            f"{geometric_mean(rate[name]):,.0f}",
            *(f"{geometric_mean(rate[name] / rate[baseline]):.1f}" for baseline in baselines),
        ]
        for name in sorted(accuracy, key=lambda name: -accuracy[name].mean())
    ]
    return table(["Learner", "Mean accuracy", "Rows a CPU-second", *(f"Times {b}" for b in baselines)], lines)


def by_stream(titles: Sequence[str], accuracy: Results, rate: Results) -> str:
    """`auto` against the most accurate and the fastest peer of each stream."""
    peers, lines = [name for name in accuracy if name not in OURS], []
    for column, title in enumerate(titles):
        best = peers[np.argmax([accuracy[name][column] for name in peers])]
        fastest = peers[np.argmax([rate[name][column] for name in peers])]
        lines.append(
            [
                title,
                f"{accuracy['auto'][column]:.1%}",
                f"{accuracy[best][column]:.1%} ({best})",
                f"{100 * (accuracy['auto'][column] - accuracy[best][column]):+.1f}",
                f"{rate['auto'][column]:,.0f}",
                f"{rate[fastest][column]:,.0f} ({fastest}, {accuracy[fastest][column]:.1%})",
            ]
        )
    return table(["Stream", "auto", "Most accurate peer", "Points", "auto's rate", "Fastest peer"], lines)


def plot(accuracy: Results, rate: Results) -> None:
    figure = Figure(figsize=(8, 4.8), layout="constrained")
    axes = figure.add_subplot(xscale="log", xlabel="Rows a CPU-second", ylabel="Mean accuracy, %")
    points = {name: (geometric_mean(rate[name]), 100 * accuracy[name].mean()) for name in accuracy}
    for name, point in points.items():
        colour, marker = ("#0b63b6", "o") if name in OURS else ("#666666", "s")
        axes.plot(*point, marker, color=colour)
        # A name goes above where another point stands in its way on the right.
        is_crowded = any(1 < x / point[0] < 2.7 and abs(y - point[1]) < 0.6 for x, y in points.values())
        offset, side = ((0, 6), "center") if is_crowded else ((6, -3), "left")
        axes.annotate(name, point, offset, textcoords="offset points", ha=side, color=colour, fontsize=9)
    axes.set_title("driftmill (blue circles) and its peers (grey squares)")
    axes.margins(x=0.2, y=0.08)
    axes.grid(alpha=0.25)
    (DOCS / PLOT).parent.mkdir(exist_ok=True)
    figure.savefig(DOCS / PLOT, dpi=110)


def main() -> None:
    parser = tables.parser(__doc__)
    parser.add_argument("--streams", nargs="+", default=tables.TWELVE, metavar="NAME")
    parser.add_argument("--peers", nargs="+", default=list(CONTENDERS), choices=CONTENDERS)
    parser.add_argument("--rows", type=int, default=tables.ROWS, help="at most so many of each stream")
    parser.add_argument("--repeats", type=int, default=2)
    options = parser.parse_args()
    streams = {name: Stream(tables.load(name, options.rows, options.data)) for name in options.streams}
    accuracy, rate = measure(streams, list(dict.fromkeys(["auto", *options.peers])), options.repeats)
    parts = [f"Medians of {options.repeats} runs.", summary(accuracy, rate)]
    if accuracy.keys() - set(OURS):
        parts.append(by_stream(list(streams), accuracy, rate))
    if len(accuracy) < len(CONTENDERS) or set(streams) != set(tables.TWELVE):
        # The page compares everyone on everything, so a part of that is only printed.
        print(*parts, sep="\n\n")
        return
    plot(accuracy, rate)
    publish("benchmarks", "peers", "\n\n".join([*parts, f"![Accuracy against speed]({PLOT})"]))


if __name__ == "__main__":
    main()
