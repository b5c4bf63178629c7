"""What the providers that speak HTTP have in common."""

from typing import ClassVar, TypeVar

from tidings.config.settings import Url
from tidings.model.parsing import Input
from tidings.providers.base import Context, Provider
from tidings.providers.http.guard import is_local
from tidings.providers.http.transport import Transport


class HostedOptions(Input, kw_only=True):
    endpoint: Url | None = None  # In place of the provider's base URL.
    ca_file: str | None = None


HostedOptionsT = TypeVar("HostedOptionsT", bound=HostedOptions)


class Hosted(Provider[HostedOptionsT]):
    """A service at one base URL, `self.endpoint`, called through `self.transport`."""

    default_endpoint: ClassVar[str] = ""

    def __init__(self, options: HostedOptionsT, context: Context) -> None:
        super().__init__(options, context)
        self.endpoint = (options.endpoint or self.default_endpoint).rstrip("/")
        self.transport = self.make_transport()

    def make_transport(self) -> Transport:
        return transport_for(self.context, self.options.ca_file)

    @property
    def leaves_machine(self) -> bool:
        return not is_local(self.endpoint)

    async def close(self) -> None:
        await self.transport.close()


def transport_for(context: Context, ca_file: str | None = None, *, guarded: bool = False) -> Transport:
    """`guarded` is for URLs that come from outside the configuration."""
    if context.guarded:  # Where the URL is one of its settings, no message is to blame for it.
        return context.guarded.lent(context.settings.timeout, "rejected" if guarded else "misconfigured")
    return Transport(
        context.settings.timeout,
        ca_file=context.path(ca_file) if ca_file else None,
        allow_private=context.allow_private if guarded else None,
        connections=context.settings.concurrency,
    )
