"""Which scope a person gets, from what an OpenID provider says of them.

A person is kept as a key that has no secret. So their sessions, drafts and actions are a key's, and revoking it ends
their sessions.
"""

from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any, get_args

import structlog

from tidings.config import ConfigError, Settings
from tidings.config.settings import SignIn, StaffScope
from tidings.model.keys import ApiKey
from tidings.model.problems import Forbidden
from tidings.runtime.runtime import Runtime
from tidings.store.queries import staff

log = structlog.get_logger()

Claims = Mapping[str, Any]


def check_sign_in(settings: Settings) -> None:
    if settings.sign_in and not (find_spec("authlib") and find_spec("httpx2")):
        raise ConfigError('`[sign_in]` needs an extra: pip install "tidings[oidc]".')


async def admit(runtime: Runtime, settings: SignIn, claims: Claims) -> ApiKey:
    """One who is refused also loses the sessions that they still have."""
    subject, name, groups = f"{claims['iss']} {claims['sub']}", _name(claims), _groups(claims, settings.groups_claim)
    held = {settings.groups[group] for group in groups if group in settings.groups}
    if scope := next((each for each in get_args(StaffScope) if each in held), None):
        return await runtime.db.write(lambda tx: staff.save(tx, subject, name, scope))
    await runtime.db.write(lambda tx: staff.revoke(tx, subject))
    log.warning("sign_in_refused", cause="no group is mapped")
    found = f"has {', '.join(groups)[:300]} in" if groups else "has nothing in"
    raise Forbidden(
        f"{name} may not use this console. The provider {found} `{settings.groups_claim}`. "
        "Ask to join a group that `sign_in.groups` names."
    )


def _groups(claims: Claims, claim: str) -> list[str]:
    if claim == "email" and claims.get("email_verified") is not True:
        return []  # Many providers let people type any address.
    value = claims.get(claim)
    return [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, str)]


def _name(claims: Claims) -> str:
    """With the address, since names are shared, and people can often choose their own."""
    name, login = claims.get("name"), claims.get("email") or claims.get("preferred_username") or claims["sub"]
    text = f"{str(name)[:100]} ({login})" if name and name != login else str(login)
    return "".join(each if each.isprintable() else " " for each in text[:200])
