"""Which channels a notification asks for."""

from tidings.config import Kind
from tidings.config.settings import INBOX
from tidings.model.notifications import Options
from tidings.model.templates import Template
from tidings.rendering import channels_of


def asked_channels(options: Options, template: Template | None, kind: Kind) -> list[str]:
    """The channels that it has something to say on, narrowed as its request asked."""
    return [
        channel
        for channel in written_for(options, template)
        if (options.channels is None or channel in options.channels)
        and (options.to is None or channel in options.to)
        and not (kind.sensitive and channel == INBOX)
    ]


def written_for(options: Options, template: Template | None) -> list[str]:
    return channels_of(template.document) if template else list(options.content or ())
