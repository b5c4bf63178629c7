"""What we refuse, and why. The API shows these as RFC 9457 problems; the command line prints the detail."""

from collections.abc import Iterable
from difflib import get_close_matches
from http import HTTPStatus

from msgspec import Struct


class ProblemDocument(Struct):
    type: str
    title: str
    status: int
    code: str
    detail: str


class Problem(Exception):
    """`code` is stable, for programs. `detail` names the field and the fix, for people."""

    status = 500
    code = "internal_error"
    retry_after: int | None = None

    def __init__(self, detail: str, *, code: str | None = None) -> None:
        super().__init__(detail)
        self.detail = detail
        self.code = code or self.code

    def document(self) -> ProblemDocument:
        title = HTTPStatus(self.status).phrase
        return ProblemDocument("about:blank", title, self.status, self.code, self.detail)


class Malformed(Problem):
    status, code = 400, "malformed"


class Unauthorized(Problem):
    status, code = 401, "unauthorized"


class Forbidden(Problem):
    status, code = 403, "forbidden"


class NotFound(Problem):
    status, code = 404, "not_found"


class TooSlow(Problem):
    status, code = 408, "too_slow"


class Conflict(Problem):
    status, code = 409, "conflict"


class TooLarge(Problem):
    status, code = 413, "too_large"


class Invalid(Problem):
    status, code = 422, "invalid"


class Overloaded(Problem):
    status, code, retry_after = 429, "overloaded", 30


class Unavailable(Problem):
    status, code, retry_after = 503, "unavailable", 5


def suggest(wrong: str, choices: Iterable[str]) -> str:
    """A sentence that points from a wrong name to the right one."""
    known = sorted(choices)
    if nearest := get_close_matches(wrong[:100].lower(), known, n=1):
        return f"Did you mean `{nearest[0]}`?"
    return f"Choose from: {', '.join(known[:30])}." if known else "There are none yet."
