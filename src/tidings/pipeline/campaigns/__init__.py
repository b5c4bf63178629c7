"""Audiences, and the campaigns that are sent to them."""

from tidings.pipeline.campaigns.audiences import Sweeper
from tidings.pipeline.campaigns.feeder import Feeder
from tidings.pipeline.core import Core
from tidings.pipeline.loop import Loop


def loops(core: Core) -> list[Loop]:
    return [Feeder(core), Sweeper(core)]
