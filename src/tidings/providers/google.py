"""Google's service accounts, and how one asks for an access token."""

import jwt
import msgspec
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey

from tidings.config.settings import Url
from tidings.model.problems import Invalid
from tidings.model.time import HOUR, SECOND, Instant
from tidings.providers.keys import load_pem
from tidings.providers.oauth import Grant

_GRANT_TYPE = "urn:ietf:params:oauth:grant-type:jwt-bearer"


class ServiceAccount(msgspec.Struct):
    project_id: str
    client_email: str
    private_key: str
    private_key_id: str | None = None
    token_uri: Url = "https://oauth2.googleapis.com/token"


def parse_service_account(text: str) -> ServiceAccount:
    try:
        return msgspec.json.decode(text, type=ServiceAccount)
    except msgspec.DecodeError as error:
        raise Invalid(
            f"This is not a service account's key ({error}). Use the JSON key from Service accounts, in Google Cloud "
            "or in Firebase's Project settings; not an app's google-services.json."
        ) from None


def service_account_grant(account: ServiceAccount, scope: str, acting_as: str | None = None) -> Grant:
    """`acting_as` is a user of a Workspace that has delegated to the account."""
    key = load_pem(account.private_key)
    if not isinstance(key, RSAPrivateKey):
        raise Invalid("The service account's `private_key` is damaged. Download a new key.")
    claims = {"iss": account.client_email, "aud": account.token_uri, "scope": scope}
    claims |= {"sub": acting_as} if acting_as else {}
    headers = {"kid": account.private_key_id} if account.private_key_id else None

    def form(now: Instant) -> dict[str, str]:
        assertion = jwt.encode({**claims, "iat": now // SECOND, "exp": (now + HOUR) // SECOND}, key, "RS256", headers)
        return {"grant_type": _GRANT_TYPE, "assertion": assertion}

    return Grant("Google", account.token_uri, form, "the service account. Check its key, and this machine's clock.")
