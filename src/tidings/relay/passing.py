"""Passes committed rows on to Tidings, each once and each recipient's in order.

A relay takes no lock and keeps no position. It reads the oldest rows, offers them, and deletes those that are accepted.
Each row has its own idempotency key, so one that is offered twice, after a crash or by another relay, is sent once. A
relay offers a row only after it has seen the recipient's earlier rows accepted or refused for good. That keeps the
order however many relays run, and one that hangs holds up no other.
"""

import logging
import time
from collections import Counter
from collections.abc import Callable, Sequence
from threading import Event
from typing import cast

import msgspec

from tidings.client import Accepted, Client, Overloaded, Problem, Refusal, Send, TooLarge, Unavailable
from tidings.model.notifications import MAX_BATCH
from tidings.model.problems import Malformed
from tidings.model.sizes import first_part
from tidings.relay.outbox import Outbox, Waiting

log = logging.getLogger("tidings.relay")

POLL_SECONDS = 0.2
LONGEST_PAUSE = 5  # Seconds, while Tidings or the database is away.
PUT_OFF_SECONDS = 5
_PASSING = (Overloaded.status, Unavailable.status)


class Relay:
    def __init__(self, outbox: Outbox, client: Client, clock: Callable[[], float] = time.time) -> None:
        self._outbox, self._client, self._clock = outbox, client, clock

    def run(self, stop: Event) -> None:
        """Until `stop` is set. It outlasts any outage of Tidings or of the database."""
        pause, last_failure = POLL_SECONDS, None
        while not stop.is_set():
            try:
                self.drain(stop)
            except Problem as problem:
                if problem.detail != last_failure:
                    log.error("Rows are kept until this passes: %s", problem.detail)
                pause, last_failure = min(2 * pause, LONGEST_PAUSE), problem.detail
            else:
                if last_failure:
                    log.warning("The relay is working again.")
                pause, last_failure = POLL_SECONDS, None
            stop.wait(pause)

    def drain(self, stop: Event) -> None:
        """Passes on all that can go now. Raises a Problem if Tidings or the database cannot be used."""
        # The time is read once. Otherwise many rows that keep being put off could keep later ones from their turn.
        now, is_more = int(self._clock()), True
        while is_more and not stop.is_set():
            rows = self._outbox.waiting(now, MAX_BATCH)
            part, held = first_part(rows, lambda row: row.size), set[str]()
            is_more = len(rows) == MAX_BATCH or len(part) < len(rows)
            for turn in _turns(part):
                if going := [row for row in turn if row.recipient not in held and not stop.is_set()]:
                    held |= self._pass_on(going)

    def _pass_on(self, rows: Sequence[Waiting]) -> set[str]:
        """Returns the recipients whose row was put off."""
        results = self._offer(self._outbox.bodies([row.id for row in rows]))
        self._outbox.delete([id for id, result in results.items() if isinstance(result, Accepted)])
        errors = {id: result.error for id, result in results.items() if isinstance(result, Refusal)}
        later = {id for id, error in errors.items() if error.status in _PASSING}
        self._outbox.put_off(later, int(self._clock()) + PUT_OFF_SECONDS)
        if later:
            log.warning("Tidings cannot take %d of the rows yet: %s", len(later), errors[min(later)].detail)
        for id in sorted(errors.keys() - later):
            self._outbox.refuse(id, f"{errors[id].code}: {errors[id].detail}")
            # Without the detail, which may quote the row.
            log.error("Row %d was refused (%s), and is kept. --refused says why.", id, errors[id].code)
        return {row.recipient for row in rows if row.id in later}

    def _offer(self, bodies: dict[int, str]) -> dict[int, Accepted | Refusal]:
        sends = {id: send for id, body in bodies.items() if (send := _send_in(body))}
        damaged = Malformed("Its body is not a send with an `idempotency_key`. Write rows with `send`.")
        return dict.fromkeys(bodies, Refusal(damaged.document())) | self._post(list(sends.items()))

    def _post(self, sends: list[tuple[int, Send]]) -> dict[int, Accepted | Refusal]:
        try:
            results = self._client.send_batch(send for _, send in sends)
        except Problem as problem:
            if problem.status != TooLarge.status:
                raise
            # A proxy in front of Tidings may take less than it does.
            if half := len(sends) // 2:
                return self._post(sends[:half]) | self._post(sends[half:])
            results = [Refusal(TooLarge(f"It is too large for one request. {problem.detail}").document())]
        return {id: result for (id, _), result in zip(sends, results, strict=True)}


def _turns(rows: Sequence[Waiting]) -> list[list[Waiting]]:
    """Each recipient's first row, then each one's second, and so on.

    Two rows of one recipient never share a request, where the first could be put off and the second accepted.
    """
    turns: dict[int, list[Waiting]] = {}
    counts = Counter[str]()
    for row in rows:
        turns.setdefault(counts[row.recipient], []).append(row)
        counts[row.recipient] += 1
    return list(turns.values())


def _send_in(body: str) -> Send | None:
    """None for a row that someone has damaged by hand."""
    try:
        send = msgspec.json.decode(body, type=dict)
    except msgspec.DecodeError:
        return None
    return cast(Send, send) if send.get("idempotency_key") else None
