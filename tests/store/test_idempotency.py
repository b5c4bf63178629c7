"""Staged keys are found wherever they are on their way to being filed."""

import random
from contextlib import suppress
from functools import partial

import pytest

from tests.support.clock import ManualClock
from tidings.store import idempotency
from tidings.store.idempotency import KeyUse
from tidings.store.unfiled import BUCKETS

pytestmark = pytest.mark.store("sqlite")


class Undone(Exception):
    pass


@pytest.fixture(autouse=True)
def short_lap(monkeypatch):
    monkeypatch.setattr(idempotency, "STRIDE", 1)
    monkeypatch.setattr(idempotency, "LAP", BUCKETS)


def count(db, table):
    return db.read(lambda tx: tx.value(f"SELECT count(*) FROM {table}"))


@pytest.mark.parametrize("seed", range(3))
async def test_no_key_is_lost_or_made_up_through_rollbacks_restarts_and_other_processes(connect, seed):
    chance, clock = random.Random(seed), ManualClock()
    processes = [await connect(clock), await connect(clock)]
    kept, undone = {}, []

    def add(tx, new, *, fails):
        idempotency.add(tx, new)
        if fails:
            raise Undone

    for step in range(120):
        if chance.random() < 0.05:
            processes[0] = await connect(clock)
        fails, size = chance.random() < 0.2, chance.choice([3, 40, 3200])
        new = [KeyUse(chance.getrandbits(63), step, step, clock.now()) for _ in range(size)]
        with suppress(Undone):
            await chance.choices(processes, [5, 1])[0].write(partial(add, new=new, fails=fails))
        if fails:
            undone += [use.key for use in new]
        else:
            kept |= {use.key: use for use in new}

        asked = [*chance.sample(list(kept), min(len(kept), 300)), *undone[-50:]]
        db = chance.choice(processes)
        found = await chance.choice([db.write, db.write, db.read])(partial(idempotency.uses, keys=asked, since=0))
        assert found == {key: kept[key] for key in asked if key in kept}

    assert len(kept) > 2 * BUCKETS
    assert 0 < await count(db, "staged_keys") <= BUCKETS
    assert not await db.write(idempotency.file_leftovers)
    clock.advance(idempotency.QUIET)
    while await db.write(idempotency.file_leftovers):
        pass
    assert (await count(db, "staged_keys"), await count(db, "idempotency_keys")) == (0, len(kept))


async def test_failing_commits_after_a_restart_do_not_pile_up_hints(connect):
    clock, keys = ManualClock(), [2**63 - n for n in range(1, 21)]
    await (await connect(clock)).write(lambda tx: idempotency.add(tx, [KeyUse(key, 1, 1, tx.now) for key in keys]))
    db, hints = await connect(clock), []

    def look_and_fail(tx):
        idempotency.uses(tx, keys, since=0)
        hints.append(len(tx.unfiled.serials(keys)))
        raise Undone

    for _ in range(3):
        with suppress(Undone):
            await db.write(look_and_fail)
    assert hints == [20, 20, 20]


async def test_a_staged_key_does_not_overwrite_a_later_use(connect):
    clock = ManualClock()
    db, first = await connect(clock), clock.now()
    await db.write(lambda tx: idempotency.add(tx, [KeyUse(2**63 - n, 1, 1, first) for n in range(1, 21)]))
    clock.advance("25h")
    later = KeyUse(2**63 - 1, 2, 2, clock.now())
    await db.write(lambda tx: idempotency.add(tx, [later]))

    while await db.write(idempotency.file_leftovers):
        pass
    assert await db.write(lambda tx: idempotency.uses(tx, [later.key], first)) == {later.key: later}
