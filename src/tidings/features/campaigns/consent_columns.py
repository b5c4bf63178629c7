"""The columns of a file that say who wants messages: our own, other systems', and those that only look so."""

import re
from datetime import UTC, datetime
from typing import NamedTuple

from tidings.config import Settings
from tidings.model.campaigns import RowProblem
from tidings.model.cells import TRUTHS, Notation, spelled_moments
from tidings.model.problems import suggest
from tidings.model.time import Instant, to_datetime
from tidings.model.users import EVERY, Choice
from tidings.recipients.consent import CLOCK_SKEW
from tidings.recipients.profiles import known_channels
from tidings.tables import BadFile, Column, fold

UNDATED = to_datetime(0)  # So a choice without a date is older than any that the user has made here.
DATES = {"subscribed_at": True, "unsubscribed_at": False}  # Whether each dates the yes or the no.

# Answers to the question that a heading asks.
_ANSWERS = {
    **TRUTHS,
    **dict.fromkeys(("yes", "y", "t", "1", "1.0", "on", "x", "ja", "oui", "si", "sí", "sì", "sim"), True),
    **dict.fromkeys(("no", "n", "f", "0", "0.0", "off", "nein", "nee", "non", "não"), False),
}


def _spellings(*phrases: str) -> frozenset[str]:
    return frozenset(phrase.replace(" ", gap) for phrase in phrases for gap in (" ", "_", "-", ""))


# Words that mean the same under any heading.
_SAYS_YES = _spellings("subscribed", "opted in", "opt in")
_SAYS_NO = _spellings(
    *("unsubscribed", "unsubscribe", "unsub", "opted out", "opt out", "do not contact", "do not email"),
    *("not subscribed", "non subscribed", "never subscribed", "abgemeldet", "désabonné", "désinscrit"),
    *("blocklisted", "blacklisted", "suppressed", "complained", "cleaned", "bounced"),
)
# These say no only beside the others. Elsewhere they are about an order or an account.
_NOT_YET_OR_NO_MORE = frozenset({"pending", "unconfirmed", "disabled"})
_NOTHING = re.compile(r"|null|none|nil|nan|nat|n/?a|\\n|never|-+|0000-00-00.*", re.IGNORECASE)  # As exports write it.
_ENDED = frozenset({"cancelled", "canceled", "archived"})  # Said of consent, and also of a paid plan.
WATCHED = frozenset(_ANSWERS) | _SAYS_YES | _SAYS_NO | _ENDED

# Other systems' headings, folded, and what they mean.
_FOREIGN = {
    # Shopify.
    "accepts(email)?marketing": "subscribed_email",
    "acceptssmsmarketing": "subscribed_sms",
    "acceptswhatsappmarketing": "subscribed_whatsapp",
    # Mailchimp exports the unsubscribed and the bounced in files of their own, which only these columns tell apart.
    "unsubtime|cleantime": "unsubscribed_email",
    "optin(time|ip)|unsub(campaign(title|id)|reason(other)?)": "attribute",
    # HubSpot, by label and by internal name, and its export of unsubscribes and bounces.
    r"unsubscribedfromallemail|optedoutofemail.*|hsemailoptout\d*": "unsubscribed_email",
    "emailhardbouncereason|invalidemailaddress": "unsubscribed_email",
    "portal(unsubscribe|spamreport|bounce)|globalbounce": "unsubscribed_email",
    "marketingemails(delivered|opened|clicked|bounced|replied)|marketingcontact(status|untilnextupdate)": "attribute",
}
# listmonk's is `status`. SendGrid's lists of contacts have none, since it keeps the unsubscribed in lists apart.
_STATUS = re.compile(r"((e?mail|sms|subscription|subscriber|member|contact|marketing|newsletter|list))*status")

_SURELY_CONSENT = re.compile(
    r"unsub|(^|_|mail|sms|has|is|marketing)opt(ed)?_?(in|out)(_|$)|consent|gdpr|do_?not_?(e_?mail|mail|contact|call|text|sms)"
    r"|(^|_)dn[ce](_|$)|suppress|bl[ao]ck_?list|einwilligung|abgemeldet|abmeld|d[ée]sabonn|d[ée]sinscri"
    r"|(?<!ad)opt(ed)?_?(out|in_?(status|flag))"  # Words may run together, as in Salesforce's `HasOptedOutOfEmail`.
)
_CONSENT_IF_ANSWERED = re.compile(
    r"subscri|newsletter|marketing|mailing|permission|bounce|spam|complain|blocked|contactable|mailable|werbung|abonn"
    r"|^(accepts?|allows?|can|may|no|ok_?to|receives?|send|wants?)_?(e_?mail|mail|sms|text|contact|offer|promo|news|update)"
    r"|(mail|sms|contact)s?_?(ok|allowed|enabled)"
)


class _Question(NamedTuple):
    """What a column such as `subscribed_marketing_email` asks."""

    kind: str
    channel: str
    yes_means: bool
    is_foreign: bool = False  # Then only a no is taken. The other system's yes may be a default that nobody chose.
    is_status: bool = False


class Said(NamedTuple):
    choices: list[Choice]
    bad_cells: list[RowProblem]
    fault: str | None  # An answer cannot be read, so there is no telling whether they want messages.


class ConsentColumns:
    """Settles the meaning of each open column, and refuses the file if one might hold a no that would be lost."""

    def __init__(self, settings: Settings, columns: list[Column], now: Instant) -> None:
        self._settings, self._latest = settings, to_datetime(now + CLOCK_SKEW)
        self._known = _questions(settings)
        self._by_fold = {fold(name): name for name in (*self._known, *DATES)}
        self._asked: list[tuple[Column, _Question]] = []
        self._dates: dict[bool, Column] = {}
        for column in filter(lambda each: each.is_open, columns):
            self._settle(column)
        self.answers = [column.index for column, _ in self._asked]
        self.are_present = bool(self._asked or self._dates)

    def read(self, line: int, cells: list[str]) -> Said:
        choices, bad, fault, answered = [], list[RowProblem](), None, False
        for column, question in self._asked:
            if _NOTHING.fullmatch(cell := cells[column.index]):
                continue
            enabled = _answer(question, cell.lower())
            dated_by = column if enabled is None else self._dates.get(enabled)
            if enabled is None and not question.is_status:
                # A date says that it happened then, and so does another system's note of why they left.
                happened = _moments(column, cell) or (question.is_foreign and not question.yes_means)
                enabled = question.yes_means if happened else None
                dated_by = column if _moments(column, cell) else None
                fault = fault if enabled is not None else f"`{column.label}` must be yes or no, or empty."
            if enabled is None:
                continue
            answered = True
            if not enabled and question.kind != EVERY and not self._settings.kinds[question.kind].optional:
                detail = f'`{column.label}`: {question.kind} cannot be turned off, because its consent is "none".'
                bad.append(RowProblem(line, detail, column.heading))
            elif not (enabled and question.is_foreign):
                set_at = self._date(line, dated_by, cells, enabled, bad)
                choices.append(Choice(question.kind, question.channel, enabled, set_at=set_at))
        if not answered and (left := self._dates.get(False)) and is_filled_in(cells[left.index]):
            left_at = self._date(line, left, cells, False, bad)
            if left_at == UNDATED or left_at >= self._date(line, self._dates.get(True), cells, True, bad):
                choices.append(Choice(EVERY, EVERY, False, set_at=left_at))
        return Said(choices, bad, fault)

    def _date(
        self, line: int, column: Column | None, cells: list[str], enabled: bool, bad: list[RowProblem]
    ) -> datetime:
        """Of two readings, the one that favours the no."""
        if column is None or not is_filled_in(cell := cells[column.index]):
            return UNDATED
        if possible := [each for each in _moments(column, cell) if UNDATED <= each <= self._latest]:
            return min(possible) if enabled else max(possible)
        detail = f"`{column.label}` is no date between 1970 and now, so the choice has none. Write it like 2030-01-31."
        if (problem := RowProblem(line, detail, column.heading)) not in bad:
            bad.append(problem)
        return UNDATED

    def _settle(self, column: Column) -> None:
        if column.meaning is not None:
            column.meaning = self._checked(column, column.meaning)
        meaning = column.meaning or self._by_fold.get(fold(column.name))
        if is_foreign := meaning is None:
            meaning = self._recognise(column)
        column.meaning = meaning
        if meaning in DATES:
            self._dates[DATES[meaning]] = column
        elif meaning == "status":
            channel = "email" if "mail" in column.name else "sms" if "sms" in column.name else EVERY
            self._asked.append((column, _Question(EVERY, channel, True, is_foreign=True, is_status=True)))
        elif meaning != "attribute":
            self._asked.append((column, self._known[meaning or ""]._replace(is_foreign=is_foreign)))

    def _checked(self, column: Column, given: str) -> str:
        if given in ("attribute", "status"):
            return given
        if meaning := self._by_fold.get(fold(given)):
            return meaning
        choices = ("id", "email", "phone", "name", "locale", "timezone", "attribute", "ignore", "status")
        hint = suggest(given, (*choices, *DATES, *self._known))
        raise BadFile(f"`columns`: `{column.label}` cannot mean {given[:100]!r}. {hint}")

    def _recognise(self, column: Column) -> str:
        folded = fold(column.name)
        if meaning := next((each for pattern, each in _FOREIGN.items() if re.fullmatch(pattern, folded)), None):
            own_kind = self._by_fold.get(f"unsubscribed{folded.removeprefix('optedoutofemail')}email")
            return own_kind or (meaning if meaning in self._known else "attribute")
        if _STATUS.fullmatch(folded) and column.words & (_SAYS_NO | _SAYS_YES):
            return "status"
        if _looks_like_consent(column):
            raise self._refusal(column)
        return "attribute"

    def _refusal(self, column: Column) -> BadFile:
        near = suggest(column.name, self._known)
        hint = f" {near}" if near.endswith("?") and "subscribed" in column.name else ""
        return BadFile(
            f"The column `{column.label}` looks as if it says who wants messages, and its meaning is not known. Give"
            " that in `columns`: `subscribed` if a yes in it wants them, `unsubscribed` if a yes refuses them, `status`"
            f" if it holds words like unsubscribed, or else `attribute` or `ignore`.{hint}"
        )


def is_filled_in(cell: str) -> bool:
    """Whether a cell under a heading such as `unsubscribed_at` says that it happened."""
    return _ANSWERS.get(cell.lower(), not _NOTHING.fullmatch(cell))


def _questions(settings: Settings) -> dict[str, _Question]:
    names = {EVERY, *settings.kinds, *(name for kind in settings.kinds.values() for name in kind.formerly)}
    kinds = {name: kind for name in names if (kind := settings.kind_name(name)) in (EVERY, *settings.kinds)}
    return {
        "_".join(part for part in (word, name, channel) if part != EVERY): _Question(kind, channel, yes_means)
        for word, yes_means in (("subscribed", True), ("unsubscribed", False))
        for channel in (*known_channels(settings), EVERY)
        for name, kind in sorted(kinds.items())
    }


def _looks_like_consent(column: Column) -> bool:
    if _SURELY_CONSENT.search(column.name) or column.words & _SAYS_NO:
        return True
    if column.words & _ENDED and column.name != "status" and _STATUS.fullmatch(fold(column.name)):
        return True  # A bare `status` is more often an order's.
    # Among other numbers, 0 and 1 are counts.
    answers = {word for word in column.words if not (column.has_other_words and word[0].isdigit())}
    return bool(answers and _CONSENT_IF_ANSWERED.search(column.name))


def _answer(question: _Question, word: str) -> bool | None:
    """Whether the word says that they want messages."""
    if word in _SAYS_NO or (question.is_status and word in _NOT_YET_OR_NO_MORE):
        return False
    if word in _SAYS_YES:
        return True
    return _ANSWERS[word] == question.yes_means if word in _ANSWERS else None


def _moments(column: Column, cell: str) -> list[datetime]:
    moments = spelled_moments(cell, column.notation or Notation())
    return [each if each.tzinfo else each.replace(tzinfo=UTC) for each in moments]
