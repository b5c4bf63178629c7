-- Events are posted by priority, and one that runs out of tries stays, with `dead_at` set, until it is replayed.
ALTER TABLE webhook_events ADD COLUMN priority text NOT NULL DEFAULT 'default';
ALTER TABLE webhook_events ADD COLUMN happened_at bigint NOT NULL DEFAULT 0;
ALTER TABLE webhook_events ADD COLUMN queued_at bigint NOT NULL DEFAULT 0;
ALTER TABLE webhook_events ADD COLUMN tried_at bigint NOT NULL DEFAULT 0;
ALTER TABLE webhook_events ADD COLUMN dead_at bigint;
ALTER TABLE webhook_events ADD COLUMN last_error text;

-- An id is its microsecond followed by eight bits.
DROP INDEX webhook_events_due;
UPDATE webhook_events SET happened_at = id / 256000, queued_at = id / 256000,
    due_at = CASE WHEN tries = 0 THEN 0 ELSE due_at END;

CREATE INDEX webhook_events_due ON webhook_events (webhook, priority, due_at, id) WHERE dead_at IS NULL;
CREATE INDEX webhook_events_queued ON webhook_events (webhook, priority, queued_at) WHERE dead_at IS NULL;
CREATE INDEX webhook_events_dead ON webhook_events (webhook, id) WHERE dead_at IS NOT NULL;

CREATE TABLE webhook_health (
    webhook text PRIMARY KEY,
    breaker_open boolean NOT NULL,
    last_error text,
    last_error_at bigint
) WITHOUT ROWID;
