-- What only SQLite needs.

-- A flood reaches random users, and each entry of a plain index would cost a page of its own to write.
-- Led by the shelf, the entries go to a few pages, and a search looks on every shelf. See `reserve_ids`.
CREATE INDEX notifications_by_user ON notifications (shelf, user_id) WHERE user_id IS NOT NULL;
CREATE INDEX history_by_address ON history (shelf, lower(address)) WHERE address IS NOT NULL;
