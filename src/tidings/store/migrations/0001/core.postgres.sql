-- What only PostgreSQL needs.

-- A row for each slot that has ever been locked. Nothing in it needs to outlive a crash.
CREATE UNLOGGED TABLE locks (slot bigint PRIMARY KEY);

CREATE INDEX notifications_by_user ON notifications (user_id, id) WHERE user_id IS NOT NULL;
CREATE INDEX history_by_address ON history (lower(address), id) WHERE address IS NOT NULL;

CREATE SEQUENCE ids;

-- Returns the end of a span of ids. A sequence ignores rollbacks and a lock does not, so undoing the inner
-- block lets the next caller in at once, long before this one commits. `sequence` holds where SQLite had got to.
CREATE FUNCTION reserve_ids(lowest bigint, span bigint) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    reserved bigint;
BEGIN
    BEGIN
        PERFORM pg_advisory_xact_lock(8421, 1);
        SELECT setval('ids', greatest(last_value, last_id, lowest) + span) INTO reserved FROM ids, sequence;
        RAISE SQLSTATE 'TI000';
    EXCEPTION WHEN SQLSTATE 'TI000' THEN
        RETURN reserved;
    END;
END $$;

-- Rows pass through these, so they are vacuumed by the number of dead rows and not by their share. Giving
-- empty pages back would take a lock that stops every claim.
ALTER TABLE queue SET (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000,
    autovacuum_vacuum_cost_delay = 0, vacuum_truncate = false, fillfactor = 80);
ALTER TABLE unrouted SET (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000,
    autovacuum_vacuum_cost_delay = 0, vacuum_truncate = false);
ALTER TABLE webhook_events SET (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000,
    autovacuum_vacuum_cost_delay = 0, vacuum_truncate = false);

-- A few rows, changed all the time. Room on the page keeps each new version out of the index.
ALTER TABLE counters SET (fillfactor = 30, autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 500);
ALTER TABLE buckets SET (fillfactor = 30, autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 500);

-- Large, and pruned from the old end. The usual fifth of the table would be days of dead rows.
ALTER TABLE notifications SET (autovacuum_vacuum_scale_factor = 0.02);
ALTER TABLE history SET (autovacuum_vacuum_scale_factor = 0.02);
ALTER TABLE idempotency_keys SET (autovacuum_vacuum_scale_factor = 0.02);
