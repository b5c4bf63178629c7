"""Staged keys are found wherever they are on their way to being filed."""

import random
from contextlib import suppress
from functools import partial

import pytest

from tests.support.clock import ManualClock
from tidings.store.sqlite import staged_keys
from tidings.store.sqlite.staged_key_index import BUCKETS
from tidings.store.verbs import KeyUse

pytestmark = pytest.mark.store("sqlite")


class Undone(Exception):
    pass


@pytest.fixture(autouse=True)
def short_lap(monkeypatch):
    monkeypatch.setattr(staged_keys, "STRIDE", 1)
    monkeypatch.setattr(staged_keys, "LAP", BUCKETS)


def count(db, table):
    return db.read(lambda tx: tx.value(f"SELECT count(*) FROM {table}"))


@pytest.mark.parametrize("seed", range(3))
async def test_no_key_is_lost_or_made_up_through_rollbacks_restarts_and_other_processes(connect, seed):
    chance, clock = random.Random(seed), ManualClock()
    processes = [await connect(clock), await connect(clock)]
    kept, undone = {}, []

    def add(tx, new, *, fails):
        tx.verbs.add_key_uses(new)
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
        found = await chance.choice([db.write, db.write, db.read])(lambda tx, keys=asked: tx.verbs.key_uses(keys))
        assert found == {key: kept[key] for key in asked if key in kept}

    assert len(kept) > 2 * BUCKETS
    assert 0 < await count(db, "staged_keys") <= BUCKETS
    assert not await db.write(lambda tx: tx.verbs.tidy())
    clock.advance(staged_keys.QUIET)
    while await db.write(lambda tx: tx.verbs.tidy()):
        pass
    assert (await count(db, "staged_keys"), await count(db, "idempotency_keys")) == (0, len(kept))


async def test_failing_commits_after_a_restart_do_not_pile_up_hints(connect):
    clock, keys = ManualClock(), [2**63 - n for n in range(1, 21)]
    await (await connect(clock)).write(lambda tx: tx.verbs.add_key_uses([KeyUse(key, 1, 1, tx.now) for key in keys]))
    db, hints = await connect(clock), []

    def look_and_fail(tx):
        tx.verbs.key_uses(keys)
        hints.append(len(db._keys.serials(keys)))
        raise Undone

    for _ in range(3):
        with suppress(Undone):
            await db.write(look_and_fail)
    assert hints == [20, 20, 20]


async def test_a_staged_key_does_not_overwrite_a_later_use(connect):
    clock = ManualClock()
    db, first = await connect(clock), clock.now()
    await db.write(lambda tx: tx.verbs.add_key_uses([KeyUse(2**63 - n, 1, 1, first) for n in range(1, 21)]))
    clock.advance("25h")
    later = KeyUse(2**63 - 1, 2, 2, clock.now())
    await db.write(lambda tx: tx.verbs.add_key_uses([later]))

    while await db.write(lambda tx: tx.verbs.tidy()):
        pass
    assert await db.write(lambda tx: tx.verbs.key_uses([later.key])) == {later.key: later}
