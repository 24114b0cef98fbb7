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


def latency(quantile: float) -> str:
    buckets = _sum(f"rate(driftmill_latency_seconds_bucket{{{OPERATOR}}}[{ZOOM}])", "operator, le")
    return f"histogram_quantile({quantile}, {buckets}) >= 0"
