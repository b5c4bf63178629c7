"""What the email providers that speak HTTP have in common."""

from abc import abstractmethod
from typing import ClassVar, TypeVar

from msgspec import field

from tidings.model.messages import Message, Outcome
from tidings.model.problems import Invalid
from tidings.providers.base import MAIL_FEATURES, Context
from tidings.providers.email.mail import Composer, Mail
from tidings.providers.hosted import Hosted, HostedOptions

DELIVERY_TAG = "tidings_delivery"  # Under this name they echo our id in receipts.


class MailOptions(HostedOptions, kw_only=True):
    sender: str = field(name="from")
    reply_to: str | None = None


MailOptionsT = TypeVar("MailOptionsT", bound=MailOptions)


class HostedMail(Hosted[MailOptionsT]):
    channels = frozenset({"email"})
    mail_features = MAIL_FEATURES
    takes_international: ClassVar[bool] = False

    def __init__(self, options: MailOptionsT, context: Context) -> None:
        super().__init__(options, context)
        self._composer = Composer(options.sender, options.reply_to)

    async def send(self, message: Message) -> Outcome:
        try:
            mail = self._composer.compose(message)
        except Invalid as problem:
            return Outcome("rejected", problem.detail)
        if mail.international and not self.takes_international:
            cause = "takes no address with non-ASCII letters before the @. Use an SMTP server with SMTPUTF8."
            return Outcome("rejected", f"Provider {self.context.name!r} {cause}")
        return await self.send_mail(mail, message)

    @abstractmethod
    async def send_mail(self, mail: Mail, message: Message) -> Outcome: ...
