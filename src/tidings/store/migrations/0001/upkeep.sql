-- Retention and erasure.

-- How far pruning has come in each table. `position` is the last key looked at, or empty between laps.
CREATE TABLE sweeps (
    name text PRIMARY KEY,
    position json NOT NULL,
    due_at bigint NOT NULL
) WITHOUT ROWID;

-- Old notifications that pruning has passed and had to keep, by when each is worth another look.
CREATE TABLE reprieves (
    until bigint NOT NULL,
    id bigint NOT NULL,
    PRIMARY KEY (until, id)
) WITHOUT ROWID;

-- What erased users had turned off, by a keyed hash of their id and of each of their addresses.
CREATE TABLE opt_outs (
    key bigint PRIMARY KEY,
    choices json NOT NULL
);

CREATE INDEX webhook_events_by_user ON webhook_events (user_id, id);
