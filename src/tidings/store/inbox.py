"""Each user's inbox. Items are numbered per user in commit order, so a stream can resume without gaps."""

from collections.abc import Sequence

from tidings.model.deliveries import Delivery
from tidings.model.templates import Content
from tidings.store.database import Transaction


def topic(user_id: str) -> str:
    return f"inbox/{user_id}"


def add(tx: Transaction, items: Sequence[tuple[Delivery, Content]]) -> None:
    user_ids = {delivery.user_id or "" for delivery, _ in items}
    tx.lock("inbox", user_ids)
    tx.run(
        """INSERT INTO inbox
           SELECT user_id, coalesce((SELECT max(seq) FROM inbox WHERE user_id = b.user_id), 0)
                      + row_number() OVER (PARTITION BY user_id ORDER BY id), id, content, false, :now
           FROM batch(:rows, user_id text, id bigint, content json) AS b""",
        rows=[(delivery.user_id, delivery.id, content) for delivery, content in items],
        now=tx.now,
    )
    for user_id in user_ids:
        tx.announce(topic(user_id))
