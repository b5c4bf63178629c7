"""SMS through Amazon SNS. It has no receipts: what became of a text is only in CloudWatch's logs."""

import re
from xml.etree import ElementTree

from msgspec import field

from tidings.model.messages import Message, Outcome, Verdict
from tidings.providers.aws import COMMON_VERDICTS, AwsSigner, Region
from tidings.providers.base import Context
from tidings.providers.email.sns import amazon_url
from tidings.providers.hosted import Hosted, HostedOptions
from tidings.providers.http.replies import ACCEPTED, Reply
from tidings.providers.sms.texts import encode_form

_FORM = "application/x-www-form-urlencoded; charset=utf-8"
# Any other goes by its status: a 403 is about our settings, and a 400 is about the message.
_VERDICTS: dict[str, Verdict] = {**COMMON_VERDICTS, "Throttled": "throttled", "InvalidClientTokenId": "misconfigured"}
_ABOUT_THE_SENDER = re.compile(r"sender ?id|origination", re.IGNORECASE)


class Options(HostedOptions, kw_only=True):
    region: Region
    access_key_id: str | None = None
    secret_access_key: str | None = None
    session_token: str | None = None
    profile: str | None = None
    sender: str | None = field(default=None, name="from")


class Sns(Hosted[Options]):
    options_type = Options
    channels = frozenset({"sms"})

    def __init__(self, options: Options, context: Context) -> None:
        super().__init__(options, context)
        self.endpoint = self.endpoint or amazon_url("sns", options.region)
        self._signer = AwsSigner("sns", options)

    def credentials(self) -> list[str]:
        return [*super().credentials(), *self._signer.secrets]

    async def send(self, message: Message) -> Outcome:
        if failure := await self._signer.find_credentials(self.context.settings.timeout):
            return failure
        url, body = f"{self.endpoint}/", encode_form(_request(message, message.content.sender or self.options.sender))
        reply = await self.transport.post(url, self._signer.sign(url, body, _FORM), body)
        if isinstance(reply, Outcome):
            return reply
        return ACCEPTED if reply.ok else self._refusal(reply)

    def _refusal(self, reply: Reply) -> Outcome:
        now = self.context.clock.now()
        code, text = _read_error(reply.body)
        if not code:
            return reply.outcome(now)
        verdict = _VERDICTS.get(code.removesuffix("Exception"))
        if verdict is None and reply.status == 400 and _ABOUT_THE_SENDER.search(text):
            verdict = "deferred"  # It may be refused everywhere, or only in this country or in this template.
        return reply.outcome(now, verdict, f"{code}: {text}")


def _request(message: Message, sender: str | None) -> dict[str, str]:
    # AWS's own default is Promotional, which takes cheaper routes and is held back at night in some countries.
    attributes = {"AWS.SNS.SMS.SMSType": "Promotional" if message.priority == "bulk" else "Transactional"}
    if sender:
        is_number = sender.removeprefix("+").isdigit()
        attributes["AWS.MM.SMS.OriginationNumber" if is_number else "AWS.SNS.SMS.SenderID"] = sender
    text = message.content.text or ""
    form = {"Action": "Publish", "Version": "2010-03-31", "PhoneNumber": message.to, "Message": text}
    for number, (name, value) in enumerate(attributes.items(), start=1):
        entry = f"MessageAttributes.entry.{number}"
        form |= {f"{entry}.Name": name, f"{entry}.Value.DataType": "String", f"{entry}.Value.StringValue": value}
    return form


def _read_error(body: bytes) -> tuple[str, str]:
    """Its code and its words, which are empty where the body is anything else, such as a proxy's page."""
    try:
        root = ElementTree.fromstring(body)
    except (ElementTree.ParseError, ValueError, LookupError):
        return "", ""
    return root.findtext(".//{*}Code", ""), root.findtext(".//{*}Message", "")
