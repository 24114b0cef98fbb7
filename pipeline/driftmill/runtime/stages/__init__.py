"""The folds that run on every partition, each with what it reads and where its output goes."""

from driftmill.runtime.context import WorkerContext
from driftmill.runtime.stages.alerts import AlertsStage, raises_alerts
from driftmill.runtime.stages.champion import ChampionStage
from driftmill.runtime.stages.joiner import JoinerStage
from driftmill.runtime.stages.operator import OperatorStage
from driftmill.runtime.stages.rules import RulesStage
from driftmill.runtime.stages.stage import Stage


def make_stages(context: WorkerContext, partition: int) -> list[Stage]:
    """In the order in which they see an entry."""
    operators = [OperatorStage(context, each, partition) for each in context.config.resolved_operators()]
    alerts = [AlertsStage(each) for each in operators if raises_alerts(each.operator)]
    champion = [ChampionStage(context, operators, partition)] if context.config.champion else []
    return [JoinerStage(context, partition), RulesStage(context, partition), *operators, *champion, *alerts]
