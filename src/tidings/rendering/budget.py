"""Bounds the work and memory of one message. Nothing large is made or walked before it is paid for."""

import threading

FUEL = 8_000_000  # A character costs 1.
STEP = 20  # A node of the template, or an item of a list.


class OverBudgetError(Exception):
    pass


_thread = threading.local()


def refuel(fuel: int = FUEL) -> None:
    _thread.fuel = fuel


def spend(cost: int) -> None:
    _thread.fuel = left = _thread.fuel - cost
    if left < 0:
        raise OverBudgetError
