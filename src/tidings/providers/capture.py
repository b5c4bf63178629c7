"""Keeps messages instead of sending them, for `tidings dev`."""

from collections import deque

from tidings.model.messages import Message, Outcome
from tidings.model.parsing import Input
from tidings.model.time import Instant
from tidings.providers.base import MAIL_FEATURES, Context, Provider

KEPT = 500


class Options(Input):
    pass


class Capture(Provider[Options]):
    options_type = Options
    mail_features = MAIL_FEATURES

    def __init__(self, options: Options, context: Context) -> None:
        super().__init__(options, context)
        self.messages: deque[tuple[Instant, Message]] = deque(maxlen=KEPT)  # Oldest first.

    @property
    def leaves_machine(self) -> bool:
        return False

    async def send(self, message: Message) -> Outcome:
        self.messages.append((self.context.clock.now(), message))
        return Outcome("accepted")
