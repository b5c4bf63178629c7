"""Each check, on accounts made up to pass it and to break it."""

from datetime import UTC, datetime

import pytest

from tidings.drill.audit import Audit, Crash, largest_burst
from tidings.drill.caller import Event, Message, Record
from tidings.drill.provider import Call

CUT_SHORT = [(0, "queued"), (1, "sending"), (11, "retrying"), (12, "sending"), (12, "sent")]


def message(serial, priority="default"):
    return Message(serial, user=1, channel="email", priority=priority, notification=f"ntf_{serial}")


def call(serial, at=0, *, taken=True, answered=True):
    return Call(at, "main", serial, taken, answered)


def record(serial, status="sent", timeline=()):
    events = [Event(datetime.fromtimestamp(at, UTC), event) for at, event in timeline]
    return {f"ntf_{serial}": Record(f"ntf_{serial}", status, events)}


def broken(findings):
    return [finding.promise for finding in findings if not finding.held]


def test_a_clean_run_breaks_nothing():
    assert broken(Audit([message(0), message(1)], [call(0), call(1)], record(0) | record(1)).always()) == []


def test_an_accepted_notification_with_no_record_is_lost():
    finding = Audit([message(0)], [], {}).durable()
    assert (finding.held, finding.examples) == (False, ["ntf_0"])


def test_a_repeated_request_that_made_a_second_notification_is_found():
    assert not Audit([message(0)], [call(0)], record(0) | record(7)).durable().held


@pytest.mark.parametrize(
    ("priority", "status", "calls", "holds"),
    [
        ("bulk", "uncertain", [call(0, answered=False)], True),
        ("bulk", "uncertain", [call(0)], False),
        ("default", "uncertain", [call(0, answered=False)], False),
        ("default", "sent", [], False),
        ("default", "sent", [call(0, taken=False)], False),
        ("default", "queued", [], False),
        ("default", "dead", [call(0, taken=False)], False),
    ],
)
def test_a_status_must_agree_with_what_the_provider_saw(priority, status, calls, holds):
    assert Audit([message(0, priority)], calls, record(0, status)).accounted_for().held is holds


@pytest.mark.parametrize(
    ("priority", "calls", "holds"),
    [
        ("default", [call(0, taken=False), call(0)], True),
        ("default", [call(0, answered=False), call(0)], True),
        ("default", [call(0), call(0)], False),
        ("default", [call(0, answered=False), call(0), call(0)], False),
        ("bulk", [call(0, answered=False), call(0)], False),
    ],
)
def test_each_duplicate_needs_an_unsure_attempt_and_bulk_has_no_excuse(priority, calls, holds):
    assert Audit([message(0, priority)], calls, record(0)).no_duplicates().held is holds


@pytest.mark.parametrize(("crashed_at", "holds"), [(2, True), (0.5, False)])
def test_a_crash_excuses_only_attempts_that_began_before_it(crashed_at, holds):
    audit = Audit([message(0)], [call(0), call(0)], record(0, timeline=CUT_SHORT), [Crash(crashed_at)])
    assert audit.no_duplicates().held is holds


def test_an_attempt_that_was_cut_short_is_seen_when_two_nodes_times_cross():
    crossed = [(0, "queued"), (1, "sending"), (10.99, "sending"), (11, "retrying"), (12, "sent")]
    assert Audit([message(0)], [call(0), call(0)], record(0, timeline=crossed), [Crash(2)]).no_duplicates().held


@pytest.mark.parametrize(("priority", "holds"), [("default", False), ("bulk", False), ("transactional", True)])
def test_overtaking_is_found_where_order_is_promised(priority, holds):
    audit = Audit([message(0, priority), message(1, priority)], [call(1), call(0)], record(0) | record(1))
    assert audit.in_order().held is holds


def test_work_that_resumes_late_is_found():
    late = [(0, "queued"), (1, "sending"), (11, "retrying"), (18, "sending"), (18, "sent")]
    audit = Audit([message(0)], [call(0)], record(0, timeline=late), [Crash(2)])
    assert broken(audit.after_crashes(concurrency=1)) == ["2 Work resumes"]


@pytest.mark.parametrize(("count", "breaches"), [(2, []), (3, ["3 Few left unsure"])])
def test_a_crash_may_leave_twice_the_concurrency_unsure(count, breaches):
    records = {id: each for serial in range(count) for id, each in record(serial, timeline=CUT_SHORT).items()}
    audit = Audit([message(serial) for serial in range(count)], [], records, [Crash(2)])
    assert broken(audit.after_crashes(concurrency=1)) == breaches


@pytest.mark.parametrize(("calls", "holds"), [([call(0, at=4.9)], True), ([call(0, at=5.1)], False), ([], False)])
def test_a_code_has_five_seconds(calls, holds):
    codes = [message(0, "transactional")]
    assert Audit(codes, calls, record(0)).codes_on_time(codes).held is holds


@pytest.mark.parametrize(("again_at", "holds"), [(2, True), (1.9, False)])
def test_a_throttled_message_must_wait(again_at, holds):
    audit = Audit([message(0)], [call(0, taken=False), call(0, at=again_at)], record(0))
    assert audit.waited_when_throttled().held is holds


def test_a_quiet_spell_does_not_hide_a_later_burst():
    steady = [index / 10 for index in range(100)]
    assert largest_burst(steady, rate=10) == pytest.approx(1)
    assert largest_burst([*steady, *[60.0] * 30], rate=10) == pytest.approx(30)
