"""The `oauth` table of an SMTP provider: where the token for AUTH XOAUTH2 comes from."""

from urllib.parse import urlsplit

from tidings.config.settings import Url
from tidings.model.parsing import Input
from tidings.providers.base import Context
from tidings.providers.google import parse_service_account, service_account_grant
from tidings.providers.keys import text_or_file
from tidings.providers.oauth import Grant

GMAIL = "https://mail.google.com/"
MICROSOFT_365 = "https://outlook.office365.com/.default"


class OAuth(Input, kw_only=True):
    token_url: Url | None = None
    client_id: str | None = None
    client_secret: str | None = None
    refresh_token: str | None = None
    service_account: str | None = None
    service_account_file: str | None = None
    scope: str | None = None
    ca_file: str | None = None

    def __post_init__(self) -> None:
        is_client = self.token_url and self.client_id and (self.client_secret or self.refresh_token)
        if bool(is_client) == bool(self.service_account or self.service_account_file):
            client = "`token_url`, `client_id`, and `client_secret` or `refresh_token`"
            raise ValueError(f"Give either {client}; or else `service_account_file`")


def grant_for(oauth: OAuth, username: str, context: Context) -> Grant:
    if not (oauth.token_url and oauth.client_id):
        text = text_or_file(context, "oauth.service_account", oauth.service_account, oauth.service_account_file)
        return service_account_grant(parse_service_account(text), oauth.scope or GMAIL, acting_as=username)
    fields = {
        "grant_type": "refresh_token" if oauth.refresh_token else "client_credentials",
        "client_id": oauth.client_id,
        "client_secret": oauth.client_secret,
        "refresh_token": oauth.refresh_token,
        "scope": oauth.scope or (None if oauth.refresh_token else MICROSOFT_365),  # A refresh token has its own.
    }
    form = {name: value for name, value in fields.items() if value}
    fix = "the `oauth` table. Its secret or token may have expired."
    return Grant(urlsplit(oauth.token_url).hostname or "", oauth.token_url, lambda _: form, fix)
