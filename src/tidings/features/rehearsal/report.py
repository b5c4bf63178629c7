"""Compares the two sides' outcomes, and keeps a count and a few examples of each difference."""

from collections import Counter
from collections.abc import Iterator
from difflib import unified_diff
from itertools import islice
from typing import Literal, get_args

from msgspec import Struct

from tidings.features.rehearsal.playing import Ending, Outcome, Way
from tidings.features.rehearsal.requests import Batch, Request
from tidings.model.time import Instant, Timestamp, to_datetime, to_text

Change = Literal["refused", "fails", "no_longer_reached", "newly_reached", "timing", "language", "segments", "wording"]
CHANGES: tuple[Change, ...] = get_args(Change)
BREAKING: tuple[Change, ...] = ("refused", "fails")

EXAMPLES = 3
MAX_DIFFERENCES = 100  # Of each change. Any further ones are counted together.
DIFF_LINES, LINE_LENGTH = 12, 300
_NO_WAY = Way("", "", 0)


class Example(Struct):
    request: str  # The id of the notification or run that it made.
    user: str | None
    diff: list[str]


class Difference(Struct):
    change: Change
    subject: str  # The template or workflow.
    step: str | None
    channel: str | None
    cause: str | None
    count: int = 0  # Of requests where they would be refused, and otherwise of deliveries.
    examples: list[Example] = []


class Rehearsal(Struct):
    since: Timestamp
    requests: int  # Those that were compared.
    sensitive: dict[str, int]  # Those left out, by subject.
    refused_already: int  # Left out, since both sides refuse them: their user or template may be gone.
    segments_before: int
    segments_after: int
    breaks: bool
    differences: list[Difference]  # The gravest first.


class Tally:
    def __init__(self, since: Instant) -> None:
        self._report = Rehearsal(to_datetime(since), 0, {}, 0, 0, 0, False, [])
        self._sensitive: Counter[str] = Counter()
        self._found: dict[Change, dict[tuple[str | None, ...], Difference]] = {change: {} for change in CHANGES}

    def add(self, batch: Batch, before: list[Outcome], after: list[Outcome]) -> None:
        report = self._report
        self._sensitive.update(batch.sensitive)
        for request, old, new in zip(batch.requests, before, after, strict=True):
            if old.refusal and new.refusal:
                report.refused_already += 1
                continue
            report.requests += 1
            if new.refusal:
                self._note("refused", request, _NO_WAY, new.refusal, Ending(), Ending())
                continue
            for way in old.endings | new.endings:
                was, would_be = old.ending(way), new.ending(way)
                report.segments_before += was.segments * (was.held != "merged")
                report.segments_after += would_be.segments * (would_be.held != "merged")
                for change, cause in _changes(was, would_be):
                    self._note(change, request, way, cause, was, would_be)

    def report(self) -> Rehearsal:
        report = self._report
        report.sensitive = dict(self._sensitive.most_common())
        report.breaks = any(self._found[change] for change in BREAKING)
        by_change = (sorted(found.values(), key=lambda each: -each.count) for found in self._found.values())
        report.differences = [each for found in by_change for each in found]
        return report

    def _note(self, change: Change, request: Request, way: Way, cause: str | None, old: Ending, new: Ending) -> None:
        found, key = self._found[change], (request.subject, way.step or None, way.channel or None, cause)
        if key not in found and len(found) >= MAX_DIFFERENCES:
            key = ("others", None, None, None)
        if (difference := found.get(key)) is None:
            difference = found[key] = Difference(change, *key)
        difference.count += 1
        if len(difference.examples) < EXAMPLES:
            user = request.send.user
            difference.examples.append(
                Example(request.id, None if user is None else str(user), _diff(change, old, new))
            )


def _changes(old: Ending, new: Ending) -> Iterator[tuple[Change, str | None]]:
    if new.error and not old.error:
        yield "fails", new.error
    elif new.not_reached and not old.not_reached:
        yield "no_longer_reached", new.not_reached
    elif old.not_reached and not new.not_reached:
        yield "newly_reached", old.not_reached
    elif not new.not_reached:
        if old.leaves_at != new.leaves_at:
            yield (
                "timing",
                f"{old.held or 'not held'} -> {new.held or 'not held'}" if old.held != new.held else new.held,
            )
        if old.content != new.content:
            yield from _changes_of_words(old, new)


def _changes_of_words(old: Ending, new: Ending) -> Iterator[tuple[Change, str | None]]:
    if old.locale != new.locale:
        yield "language", f"{old.locale} -> {new.locale}"
    if old.segments != new.segments:
        yield "segments", f"{old.segments} -> {new.segments}"
    if (old.locale, old.segments) == (new.locale, new.segments) and old.words != new.words:
        yield "wording", None


def _diff(change: Change, old: Ending, new: Ending) -> list[str]:
    if change == "timing":
        return [f"{sign}{_leaving(each)}" for sign, each in (("-", old), ("+", new))]
    lines = list(islice(unified_diff(old.words, new.words, n=0), 2, None))
    lines = [line for line in lines if not line.startswith("@@")]
    start = _first_difference(lines)
    return [_excerpt(line, start) for line in lines[:DIFF_LINES]] + ["..."] * (len(lines) > DIFF_LINES)


def _leaving(ending: Ending) -> str:
    return "leaves as part of another" if ending.leaves_at is None else f"leaves at {to_text(ending.leaves_at)}"


def _first_difference(lines: list[str]) -> int:
    """A mail's HTML may be one long line, so the part to show is where its two forms part."""
    old, new = (next((line[1:] for line in lines if line[0] == sign), "") for sign in "-+")
    return next((at for at, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), min(len(old), len(new)))


def _excerpt(line: str, around: int) -> str:
    if len(line) <= LINE_LENGTH:
        return line
    start = max(1, min(around - LINE_LENGTH // 3, len(line) - LINE_LENGTH))
    return line[0] + "..." * (start > 1) + line[start : start + LINE_LENGTH] + "..." * (start + LINE_LENGTH < len(line))
