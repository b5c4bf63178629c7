"""Lists come a page at a time. A cursor is the last item's key, in a form that is safe in a URL."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Callable, Sequence
from typing import Annotated, TypeVar

import msgspec

from tidings.model.ids import LAST_ID
from tidings.model.parsing import Input, decode
from tidings.model.problems import Invalid, Problem
from tidings.model.views import Page

T = TypeVar("T")
V = TypeVar("V")

DEFAULT_LIMIT = 50
Limit = Annotated[int, msgspec.Meta(ge=1, le=1000)]
_Number = Annotated[int, msgspec.Meta(ge=0, le=LAST_ID)]


class Paging(Input, kw_only=True):
    limit: Limit = DEFAULT_LIMIT
    cursor: str | None = None

    @property
    def fetch(self) -> int:
        """One more than is shown, to learn whether there is another page."""
        return self.limit + 1

    def last_number(self) -> int | None:
        return self._last(_Number)

    def last_name(self) -> str:
        return self._last(str) or ""

    def page(
        self, found: Sequence[T], key: Callable[[T], int | str], show: Callable[[Sequence[T]], list[V]]
    ) -> Page[V]:
        shown = found[: self.limit]
        cursor = urlsafe_b64encode(msgspec.json.encode(key(shown[-1]))) if len(found) > self.limit else b""
        return Page(show(shown), cursor.rstrip(b"=").decode() or None)

    def page_of(self, everything: Sequence[V]) -> Page[V]:
        """For a list that is short enough to be read whole."""
        rest = list(enumerate(everything, start=1))[self.last_number() or 0 :]
        return self.page(rest, lambda pair: pair[0], lambda pairs: [item for _, item in pairs])

    def _last(self, shape: type[T]) -> T | None:
        try:
            return decode(urlsafe_b64decode(self.cursor + "=="), shape) if self.cursor else None
        except (ValueError, Problem):
            raise Invalid("`cursor` is not one of this list's. Pass the `next` of its previous page.") from None
