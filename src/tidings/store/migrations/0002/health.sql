-- A provider's last failure outlasts its next success. The rest says which work its trouble is holding back.
ALTER TABLE provider_health ADD COLUMN last_failure text;
ALTER TABLE provider_health ADD COLUMN last_failure_at bigint;
ALTER TABLE provider_health ADD COLUMN only_lanes json NOT NULL DEFAULT '[]';
ALTER TABLE provider_health ADD COLUMN resting_until bigint NOT NULL DEFAULT 0;

ALTER TABLE alerts ADD COLUMN recovered_at bigint;

-- When a delivery that is being retried was first due, so that a retry does not make its lane look young again.
ALTER TABLE queue ADD COLUMN retrying_since bigint;
CREATE INDEX queue_retries ON queue (channel, priority, retrying_since) WHERE retrying_since IS NOT NULL;

CREATE INDEX history_dead ON history (channel, due_at) WHERE status = 'dead';

-- Each time that the clock was set back: the time that it was set to, and the greatest id that had been given out.
CREATE TABLE clock_steps (
    last_id bigint PRIMARY KEY,
    at bigint NOT NULL
);
