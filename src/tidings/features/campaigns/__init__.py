"""Audiences, and the campaigns that are sent to them."""

from tidings.features.campaigns.audiences import Sweeper
from tidings.features.campaigns.feeder import Feeder
from tidings.runtime.loop import Loop
from tidings.runtime.runtime import Runtime


def loops(runtime: Runtime) -> list[Loop]:
    return [Feeder(runtime), Sweeper(runtime)]
