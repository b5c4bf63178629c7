"""Slack, through a bot token or through incoming webhooks."""

import html
import re
from typing import Any
from urllib.parse import urlsplit

import msgspec

from tidings.config.settings import Url
from tidings.model.messages import Message, Outcome, Verdict
from tidings.providers.base import Context
from tidings.providers.hosted import Hosted, HostedOptions, transport_for
from tidings.providers.http.guard import host_of
from tidings.providers.http.replies import ACCEPTED, Reply, about_one_recipient, sort_status

_JSON = {"content-type": "application/json; charset=utf-8"}
_HOOK_HOSTS = ("hooks.slack.com", "hooks.slack-gov.com")
_TIMESTAMP = re.compile(r"[0-9]{10}\.[0-9]{6}")  # Slack's id for a message, and for the thread under it.
_DEAD_HOOK = {"channel_is_archived", "channel_not_found", "no_service", "no_active_hooks"}

_ERRORS: dict[Verdict, str] = {
    "gone": "is_archived",
    # Inviting the bot cures these, and they say nothing against its token.
    "deferred": "channel_not_found not_in_channel no_permission",
    "restricted": """
        restricted_action restricted_action_read_only_channel restricted_action_thread_only_channel
        messages_tab_disabled team_access_not_granted
    """,
    "throttled": "ratelimited rate_limited",
    "temporary": "service_unavailable request_timeout team_added_to_org",
    "unsure": "internal_error fatal_error",  # Slack documents that these may have succeeded in part.
    "misconfigured": """
        invalid_auth not_authed account_inactive token_revoked token_expired missing_scope
        not_allowed_token_type access_denied accesslimited ekm_access_denied
        org_login_required enterprise_is_restricted two_factor_setup_required
        message_limit_exceeded deprecated_endpoint method_deprecated
    """,
}
_VERDICTS = {error: verdict for verdict, errors in _ERRORS.items() for error in errors.split()}
_FIXES = {
    "channel_not_found": "Use the channel's id, and invite the bot if the channel is private.",
    "not_in_channel": "Invite the bot to the channel.",
    "invalid_auth": "Check `token`.",
    "missing_scope": "Give the app the chat:write scope.",
}


class Options(HostedOptions, kw_only=True):
    token: str | None = None
    webhooks: dict[str, Url] = {}  # By the address that stands for each, which keeps the URL out of history.


class _Answer(msgspec.Struct):
    ok: bool
    error: str = ""
    ts: str = ""


class Slack(Hosted[Options]):
    options_type = Options
    default_endpoint = "https://slack.com"
    names_threads = True

    def __init__(self, options: Options, context: Context) -> None:
        super().__init__(options, context)
        self._guarded = transport_for(context, options.ca_file, guarded=True)

    def credentials(self) -> list[str]:
        paths = (urlsplit(url).path.rstrip("/") for url in self.options.webhooks.values())
        return [*super().credentials(), *(path.rpartition("/")[2] for path in paths)]

    async def send(self, message: Message) -> Outcome:
        post = _post(message)
        if url := self.options.webhooks.get(message.to):
            return await self._to_configured_hook(url, post)
        if "://" in message.to:
            return await self._to_given_hook(message.to, post)
        if self.options.token:
            return await self._to_channel(message.to, post)
        return Outcome("rejected", "The address is not a URL or a name in `webhooks`, and there is no `token`.")

    async def close(self) -> None:
        await self._guarded.close()
        await super().close()

    async def _to_configured_hook(self, url: str, post: dict[str, Any]) -> Outcome:
        """A dead hook is ours to replace, so the address that stands for it is never suppressed."""
        reply = await self.transport.post(url, _JSON, msgspec.json.encode(post))
        outcome = reply if isinstance(reply, Outcome) else reply.outcome(self.context.clock.now())
        has_others = self.options.token or len(self.options.webhooks) > 1
        return about_one_recipient(outcome) if has_others and outcome.verdict == "misconfigured" else outcome

    async def _to_given_hook(self, url: str, post: dict[str, Any]) -> Outcome:
        reply = await self._guarded.post(url, _JSON, msgspec.json.encode(post))
        now = self.context.clock.now()
        outcome = reply if isinstance(reply, Outcome) else reply.outcome(now, _hook_verdict(reply))
        return outcome if host_of(url) in _HOOK_HOSTS else about_one_recipient(outcome)

    async def _to_channel(self, channel: str, post: dict[str, Any]) -> Outcome:
        headers = _JSON | {"authorization": f"Bearer {self.options.token}"}
        body = msgspec.json.encode({"channel": channel, **post})
        reply = await self.transport.post(f"{self.endpoint}/api/chat.postMessage", headers, body)
        if isinstance(reply, Outcome):
            return reply
        now = self.context.clock.now()
        if not reply.ok or reply.oversized:  # Only a success is long: it repeats the message.
            return reply.outcome(now)
        if (answer := reply.json(_Answer)) is None:
            return reply.outcome(now, "unsure", "The reply could not be read.")
        if answer.ok:
            thread_id = post.get("thread_ts", answer.ts)
            return Outcome("accepted", thread_id=thread_id) if _TIMESTAMP.fullmatch(thread_id) else ACCEPTED
        verdict = _VERDICTS.get(answer.error, "rejected")
        return reply.outcome(now, verdict, f"{answer.error}. {_FIXES.get(answer.error, '')}")


def _post(message: Message) -> dict[str, Any]:
    content = message.content
    # Slack reads <...> as a mention or a link, and a user's text must not be able to page a channel.
    post: dict[str, Any] = {"text": html.escape(content.text or "", quote=False)}
    if content.blocks:  # These were escaped as they were rendered, when markup could still be told from data.
        post["blocks"] = content.blocks
    named = (content.thread or "").strip()
    if thread_id := named if _TIMESTAMP.fullmatch(named) else message.thread_id:
        post["thread_ts"] = thread_id
    return post


def _hook_verdict(reply: Reply) -> Verdict | None:
    if reply.status in (404, 410) and reply.text.strip() in _DEAD_HOOK:
        return "gone"
    # The URL is the credential and it is the recipient's, so no setting of ours can be at fault.
    return "rejected" if sort_status(reply.status) == "misconfigured" else None
