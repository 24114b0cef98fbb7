"""The server's hold on one pipeline, which every route is given."""

from typing import Annotated

from fastapi import Depends, Request

from driftmill.config import Config
from driftmill_consumers.console.feed import Feed
from driftmill_consumers.console.served_models import ServedModels
from driftmill_consumers.console.tabs import Tabs


class Pipeline:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.feed = Feed(config)
        self.models = ServedModels(config)
        self.tabs = Tabs(config)

    def close(self) -> None:
        self.tabs.close()
        self.feed.close()
        self.models.close()


async def _pipeline(request: Request) -> Pipeline:
    return request.app.state.pipeline


def _reachable(request: Request) -> Pipeline:
    request.app.state.pipeline.feed.require_kafka()
    return request.app.state.pipeline


AnyPipeline = Annotated[Pipeline, Depends(_pipeline)]
LivePipeline = Annotated[Pipeline, Depends(_reachable)]
"""Refuses at once while Kafka is away, where a route would wait for it in vain."""
