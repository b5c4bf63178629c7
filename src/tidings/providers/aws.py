"""Signs requests to AWS, with botocore's credentials and none of its blocking calls on the event loop."""

import asyncio
from typing import Annotated, Any, Protocol

from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials, RefreshableCredentials
from botocore.exceptions import NoCredentialsError
from botocore.session import Session
from msgspec import Meta

from tidings.model.messages import Outcome, Verdict
from tidings.model.problems import Invalid
from tidings.model.time import Duration

Region = Annotated[str, Meta(pattern=r"^[a-z]+(-[a-z]+)+-[0-9]+$")]

# What any of AWS's services may say, by the error's name without "Exception". Some come with a 400.
COMMON_VERDICTS: dict[str, Verdict] = {
    **dict.fromkeys(("TooManyRequests", "Throttling", "LimitExceeded"), "throttled"),
    **dict.fromkeys(("AccessDenied", "ExpiredToken", "IncompleteSignature", "InvalidSignature"), "misconfigured"),
    **dict.fromkeys(("NotAuthorized", "RequestExpired", "UnrecognizedClient"), "misconfigured"),
    "RequestTimeout": "temporary",
}


class Account(Protocol):
    region: str
    access_key_id: str | None
    secret_access_key: str | None
    session_token: str | None
    profile: str | None


class AwsSigner:
    """Without keys, it looks where AWS's tools do: the environment, profiles, then the machine's role."""

    def __init__(self, service: str, account: Account) -> None:
        key, secret = account.access_key_id, account.secret_access_key
        if bool(key) != bool(secret):
            raise Invalid("Give both `access_key_id` and `secret_access_key`, or neither.")
        self._service, self._region, self._profile = service, account.region, account.profile
        self._source: Any = Credentials(key, secret, account.session_token) if key and secret else None
        self._current: Any = self._source and self._source.get_frozen_credentials()
        self._loading: asyncio.Future[None] | None = None

    @property
    def secrets(self) -> list[str]:
        return [self._current.secret_key, self._current.token or ""] if self._current else []

    async def find_credentials(self, timeout: Duration) -> Outcome | None:
        """Why nothing can be signed, if that is so. It leaves half of a call's `timeout` for the call."""
        try:
            async with asyncio.timeout(timeout.seconds / 2):
                await self._refresh()
        except TimeoutError:
            return Outcome("unreachable", "AWS credentials did not arrive in time.")
        except Exception as error:  # Each of botocore's sources fails in a way of its own.
            fix = "Set `access_key_id` and `secret_access_key`, or `profile`."
            return Outcome("misconfigured", f"There are no AWS credentials. {fix} ({error})")
        return None

    async def _refresh(self) -> None:
        """Have credentials that are good now, loaded once for all callers. Raises what botocore raises."""
        expiring = isinstance(self._source, RefreshableCredentials) and self._source.refresh_needed()
        if self._current is None or expiring:
            if self._loading is None or self._loading.done():
                self._loading = asyncio.ensure_future(asyncio.to_thread(self._load))
            await asyncio.shield(self._loading)

    def sign(self, url: str, body: bytes, content_type: str = "application/json") -> dict[str, str]:
        """The headers for a POST."""
        request = AWSRequest("POST", url, {"Content-Type": content_type}, body)
        SigV4Auth(self._current, self._service, self._region).add_auth(request)
        return dict(request.headers.items())

    def _load(self) -> None:
        self._source = self._source or Session(profile=self._profile).get_credentials()
        if self._source is None:
            raise NoCredentialsError
        self._current = self._source.get_frozen_credentials()
