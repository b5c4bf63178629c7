"""Variables as a template sees them: data with no Python behind it, in which null counts as missing.

The engine lets a template use any attribute of an object whose name does not start with `_`, so a bare dict
would offer `clear()`. These views have none to offer. A failed look-up is what the engine calls undefined.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any


class NullError(Exception):
    """A missing or null value reached a filter, or was printed inside a list."""

    def __init__(self, filter_name: str | None = None) -> None:
        self.filter_name = filter_name


class _View:
    __slots__ = ("_missed", "_value")

    def __init__(self, value: Any) -> None:
        self._value = value
        self._missed = False

    def __len__(self) -> int:
        return len(self._value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _View) and self._value == other._value

    def __repr__(self) -> str:
        return repr(self._value)


class _Record(_View):
    __slots__ = ()

    def __getitem__(self, key: str) -> Any:
        if (item := self._value.get(key)) is None:
            self._missed = key == "items"
            raise KeyError(key)
        return seal(item)

    def __iter__(self) -> Iterator[str]:
        return iter(self._value)

    @property
    def items(self) -> Callable[[], Any]:
        """The engine knows a mapping by this attribute.

        It also tries the attribute straight after a missing key, and a missing `order.items` must stay so.
        """
        if self._missed:
            self._missed = False
            raise AttributeError("items")
        return lambda: _Series(list(self._value.items()))


class _Series(_View):
    __slots__ = ()

    def __getitem__(self, index: int) -> Any:
        if (item := self._value[index]) is None:
            raise LookupError(index)
        return seal(item)


Sequence.register(_Series)


def seal(value: Any) -> Any:
    if isinstance(value, dict):
        return _Record(value)
    return _Series(value) if isinstance(value, list | tuple) else value


def unseal(value: Any) -> Any:
    return value._value if isinstance(value, _View) else value


def holds_null(value: object) -> bool:
    value = unseal(value)
    if isinstance(value, dict):
        return any(map(holds_null, value.values()))
    if isinstance(value, list | tuple):
        return any(map(holds_null, value))
    return value is None
