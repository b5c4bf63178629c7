"""Signs requests to AWS, with botocore's credentials and none of its blocking calls on the event loop."""

import asyncio
from typing import Any

from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials, RefreshableCredentials
from botocore.exceptions import NoCredentialsError
from botocore.session import Session


class AwsSigner:
    """Without `keys`, it looks where AWS's tools do: the environment, profiles, then the machine's role."""

    def __init__(
        self, service: str, region: str, keys: tuple[str, str, str | None] | None, profile: str | None
    ) -> None:
        self._service, self._region, self._profile = service, region, profile
        self._source: Any = Credentials(*keys) if keys else None
        self._current: Any = self._source and self._source.get_frozen_credentials()
        self._loading: asyncio.Future[None] | None = None

    @property
    def secrets(self) -> list[str]:
        return [self._current.secret_key, self._current.token or ""] if self._current else []

    async def refresh(self) -> None:
        """Have credentials that are good now, loaded once for all callers. Raises what botocore raises."""
        expiring = isinstance(self._source, RefreshableCredentials) and self._source.refresh_needed()
        if self._current is None or expiring:
            if self._loading is None or self._loading.done():
                self._loading = asyncio.ensure_future(asyncio.to_thread(self._load))
            await asyncio.shield(self._loading)

    def sign(self, url: str, body: bytes) -> dict[str, str]:
        """The headers for a POST of JSON."""
        request = AWSRequest("POST", url, {"Content-Type": "application/json"}, body)
        SigV4Auth(self._current, self._service, self._region).add_auth(request)
        return dict(request.headers.items())

    def _load(self) -> None:
        self._source = self._source or Session(profile=self._profile).get_credentials()
        if self._source is None:
            raise NoCredentialsError
        self._current = self._source.get_frozen_credentials()
