"""New deliveries, passed from intake to a worker's turn that shares its commit on SQLite.

Those that the worker claims are then written once, as `sending`, and never stand in a lane. If it is not the worker
that comes next, they are saved before any other statement and before the commit, so nothing can miss them.
"""

from collections.abc import Callable

from tidings.model.deliveries import Delivery


class Handoff:
    def __init__(self) -> None:
        self._left: tuple[list[Delivery], Callable[[list[Delivery]], None]] | None = None

    def leave(self, deliveries: list[Delivery], save: Callable[[list[Delivery]], None]) -> None:
        self.save_untaken()
        self._left = deliveries, save

    def take(self) -> list[Delivery]:
        """The taker must save them."""
        left, self._left = self._left, None
        return left[0] if left else []

    def save_untaken(self) -> None:
        if self._left:
            save = self._left[1]
            save(self.take())
