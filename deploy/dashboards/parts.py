"""The look that all dashboards share."""

import string
from typing import Any

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, timeseries
from grafana_foundation_sdk.models import common as styles
from grafana_foundation_sdk.models import dashboard as models

from deploy.dashboards.queries import OPERATOR, PIPELINE, increase
from driftmill.events import ALARM_KINDS

DATASOURCE = styles.DataSourceRef(type_val="prometheus", uid="driftmill-prometheus")
_ALARMS = f'{OPERATOR}, kind=~"{"|".join(ALARM_KINDS)}"'
_WINDOWS = ("1m", "5m", "30m", "6h")
_DEFAULT_WINDOW = "5m"


def board(name: str, title: str, panels: list[Any], windowed: bool = False) -> dashboard.Dashboard:
    links = dashboard.DashboardLink("driftmill").type(models.DashboardLinkType.DASHBOARDS).tags(["driftmill"])
    operators = _variable("operator", f"driftmill_predictions_total{{{PIPELINE}}}")
    everything = models.VariableOption(text="All", value="$__all")
    built = (
        dashboard.Dashboard(f"driftmill: {title}")
        .uid(f"driftmill-{name}")
        .tags(["driftmill"])
        .readonly()
        .time("now-30m", "now")
        .refresh("10s")
        .tooltip(models.DashboardCursorSync.CROSSHAIR)
        .link(links.include_vars(True).keep_time(True))
        .with_variable(_variable("pipeline", 'up{job="driftmill"}'))
        .with_variable(operators.multi(True).include_all(True).all_value(".*").current(everything))
        .annotation(_drift_marks())
    )
    if windowed:
        built.with_variable(_window())
    for number, panel in enumerate(panels, 1):
        built.with_panel(panel.id(number))
    return built


def figure(title: str, description: str, unit: str, query: str, bad_from: float | None = None) -> stat.Panel:
    """One number as it stands now, red from `bad_from` up."""
    steps = [models.Threshold(color="text" if bad_from is None else "green")]
    if bad_from is not None:
        steps.append(models.Threshold(value=bad_from, color="red"))
    return (
        _described(stat.Panel(), title, description, unit)
        .span(4)
        .height(4)
        .decimals(1 if unit == "s" else 0)
        .thresholds(dashboard.ThresholdsConfig().mode(models.ThresholdsMode.ABSOLUTE).steps(steps))
        .color_mode(styles.BigValueColorMode.VALUE)
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .with_target(prometheus.Dataquery().ref_id("A").expr(query).instant())
    )


def graph(title: str, description: str, unit: str, lines: dict[str, str], span: int = 12) -> timeseries.Panel:
    """`lines` maps each legend to its query. Lines whose legend ends in "baseline" are dashed."""
    legend = common.VizLegendOptions().show_legend(True).display_mode(styles.LegendDisplayMode.LIST)
    tooltip = common.VizTooltipOptions().mode(styles.TooltipDisplayMode.MULTI)
    panel = (
        _described(timeseries.Panel(), title, description, unit)
        .span(span)
        .height(8)
        .min(0)
        .line_width(2)
        .legend(legend.placement(styles.LegendPlacement.BOTTOM))
        .tooltip(tooltip.sort(styles.SortOrder.DESCENDING))
    )
    for reference, (name, query) in zip(string.ascii_uppercase, lines.items(), strict=False):
        panel.with_target(prometheus.Dataquery().ref_id(reference).expr(query).legend_format(name).range())
        if name.endswith("baseline"):
            dashed = models.DynamicConfigValue("custom.lineStyle", {"fill": "dash", "dash": [6, 6]})
            panel.override_by_query(reference, [dashed])
    return panel


def _described(panel: Any, title: str, description: str, unit: str) -> Any:
    return panel.title(title).description(description).unit(unit).datasource(DATASOURCE)


def _variable(label: str, series: str) -> dashboard.QueryVariable:
    return (
        dashboard.QueryVariable(label)
        .label(label.capitalize())
        .datasource(DATASOURCE)
        .query(f"label_values({series}, {label})")
        .refresh(models.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(models.VariableSort.ALPHABETICAL_ASC)
    )


def _window() -> dashboard.CustomVariable:
    options = {each: models.VariableOption(each == _DEFAULT_WINDOW, each, each) for each in _WINDOWS}
    return (
        dashboard.CustomVariable("window")
        .label("Average over")
        .values(",".join(_WINDOWS))
        .options(list(options.values()))
        .current(options[_DEFAULT_WINDOW])
    )


def _drift_marks() -> dashboard.AnnotationQuery:
    return (
        dashboard.AnnotationQuery()
        .name("Drift")
        .datasource(DATASOURCE)
        .enable(True)
        .icon_color("orange")
        .expr(f"{increase('drift_events', 'operator, kind', _ALARMS)} > 0")
        .step("5s")
        .title_format("Drift: {{kind}}")
        .tag_keys("operator")
    )
