"""The steps of `tidings restore`, and what it says of them."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from tidings.config import Settings
from tidings.config.settings import Queue
from tidings.model.ids import public_id
from tidings.model.problems import Invalid
from tidings.model.time import Clock
from tidings.operations import restoring
from tidings.operations.restoring import TakenOver
from tidings.service import open_runtime
from tidings.store import POSTGRES, sqlite_path
from tidings.store.replaced import Unreadable, open_replaced
from tidings.store.sqlite import files as sqlite_files

SHOWN = 20

_FORGOTTEN = "Opt-outs, suppressions, erasures and revoked keys and tokens since the backup are FORGOTTEN."
_APPLY_AGAIN = "Apply them again before you resume, or run `tidings restore --replaced FILE` with the old store."


async def restore(settings: Settings, clock: Clock, backup: Path | None, replaced: str | None) -> list[str]:
    """Returns the lines to print. A backup takes the store's name only once it is safe to start."""
    store, named = sqlite_path(settings), [] if replaced is None else [_place(replaced)]
    if backup is None:
        if not named or (store and not store.exists()):
            raise Invalid("Name the backup to restore. For a store that is restored already, give --replaced alone.")
        return await _make_safe(settings, clock, named)
    if store is None:
        raise Invalid(
            "The store is on PostgreSQL. Restore it with `pg_restore` into an empty database, point `store.url` "
            "at that, and run `tidings restore --replaced URL` with the old one."
        )
    in_place = [store] if store.exists() else []
    aside = sqlite_files.unused_name(Path(f"{store}.replaced"))
    with sqlite_files.restoring(backup, store, aside) as copy:
        on_copy = replace(settings, store=replace(settings.store, url=f"sqlite:///{copy}"))
        said = await _make_safe(on_copy, clock, in_place + named)
    moved = [f"The old store is now {aside}. It holds addresses and secrets: delete it when all is well."]
    return [f"Restored {store}.", *(moved if in_place else []), "", *said]


def _place(replaced: str) -> Path | str:
    if replaced.startswith(POSTGRES):
        return replaced
    if not (path := Path(replaced.removeprefix("sqlite:///"))).is_file():
        raise Invalid("--replaced must be the old store's file, or a URL like postgresql://user@host/database.")
    return path


async def _make_safe(settings: Settings, clock: Clock, replaced: Sequence[Path | str]) -> list[str]:
    # Nothing is sent, so a provider's missing key file or an absent Kafka must not stand in the way.
    store_alone = replace(settings, channels={}, providers={}, queue=Queue())
    said = [] if replaced else [f"There is no old store to read. {_FORGOTTEN} {_APPLY_AGAIN}", ""]
    async with open_runtime(store_alone, clock) as runtime:
        campaign_ids = await runtime.db.write(lambda tx: restoring.pause(tx, settings.channels))
        for place in replaced:
            name = f"the old store, {place}" if isinstance(place, Path) else "the old database"
            try:
                with open_replaced(place, clock.now()) as old:
                    said += [*_taken(name, await restoring.take_over(runtime, old)), ""]
            except Unreadable as cause:
                said += [f"Nothing could be taken from {name}: {cause}. {_FORGOTTEN} {_APPLY_AGAIN}", ""]
    return [*said, *_how_to_resume(campaign_ids)]


def _taken(name: str, taken: TakenOver) -> Iterator[str]:
    yield f"Taken over from {name}:"
    for subject, count in taken.counts.items():
        cause = taken.unreadable.get(subject)
        yield f"  {subject}: {count:,}" + (f", and the rest could NOT be read ({cause})" if cause else "")
    if taken.unreadable:
        yield "What could not be read is FORGOTTEN. Apply it again before you resume."
    if taken.newer_keys:
        yield f"These API keys are newer than the backup, so create them again: {_some(taken.newer_keys)}."
    if taken.missing_users:
        yield (
            "These users are not in it, and nothing shows that they were erased, so they were kept. "
            f"Erase any that were: {_some(taken.missing_users)}."
        )


def _how_to_resume(campaign_ids: list[int]) -> Iterator[str]:
    yield "Every lane is paused, login codes too, because what was waiting in the backup may have left since."
    yield "Start Tidings, cancel what should not go again, and run `tidings lanes resume CHANNEL` for each channel."
    if campaign_ids:
        ids = _some([public_id("cmp", id) for id in campaign_ids])
        yield f"These campaigns are paused as well, until `tidings campaigns resume ID` or `cancel ID`: {ids}."


def _some(names: list[str]) -> str:
    return ", ".join(names[:SHOWN]) + (f" and {len(names) - SHOWN:,} more" if len(names) > SHOWN else "")
