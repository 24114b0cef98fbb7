"""The PromQL that panels share. Ratios are taken of sums, so they hold for any number of workers."""

PIPELINE = 'job="driftmill", pipeline="$pipeline"'
OPERATOR = f'{PIPELINE}, operator=~"$operator"'
ZOOM = "$__rate_interval"
WINDOW = "$window"
"""Labels are few, so scores need a longer window than the zoom level gives."""


def _sum(expression: str, by: str) -> str:
    return f"sum by ({by}) ({expression})" if by else f"sum({expression})"


def total(gauge: str, by: str = "operator", where: str = OPERATOR) -> str:
    return _sum(f"driftmill_{gauge}{{{where}}}", by)


def rate(counter: str, by: str = "operator", where: str = OPERATOR, over: str = ZOOM) -> str:
    return _sum(f"rate(driftmill_{counter}_total{{{where}}}[{over}])", by)


def increase(counter: str, by: str = "operator", where: str = OPERATOR, over: str = ZOOM) -> str:
    return _sum(f"increase(driftmill_{counter}_total{{{where}}}[{over}])", by)


def ratio(part: str, whole: str, by: str = "operator", over: str = WINDOW) -> str:
    """Absent, rather than NaN, while the whole is zero."""
    return f"{rate(part, by, over=over)} / ({rate(whole, by, over=over)} > 0)"


def accuracy(hits: str, by: str = "operator") -> str:
    """Without the operators that predict numbers, which are never exactly right."""
    scored = f"{rate('scored', over=WINDOW)} unless on (operator) driftmill_recent_mae{{{OPERATOR}}}"
    return f"{rate(hits, by, over=WINDOW)} / ({_sum(scored, by)} > 0)"


def recent(score: str) -> str:
    """A regression's score, as the mean over its partitions."""
    return f"avg by (operator) (driftmill_recent_{score}{{{OPERATOR}}})"


def latency(quantile: float) -> str:
    buckets = _sum(f"rate(driftmill_latency_seconds_bucket{{{OPERATOR}}}[{ZOOM}])", "operator, le")
    return f"histogram_quantile({quantile}, {buckets}) >= 0"
