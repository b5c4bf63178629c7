-- One schema for every database; each driver adapts the few words that differ.
-- Instants are milliseconds since the Unix epoch. See model/ids.py for ids.

CREATE TABLE sequence (last_id bigint NOT NULL, flooded bigint NOT NULL, key_cursor bigint NOT NULL);
INSERT INTO sequence VALUES (0, 0, 0);

CREATE TABLE secrets (
    id bigint PRIMARY KEY,
    purpose text NOT NULL,
    secret text NOT NULL
);

CREATE TABLE api_keys (
    id bigint PRIMARY KEY,
    name text NOT NULL,
    scope text NOT NULL,
    hash text NOT NULL UNIQUE,
    hint text NOT NULL,
    created_at bigint NOT NULL,
    revoked_at bigint
);

-- Templates

CREATE TABLE template_versions (
    id bigint PRIMARY KEY,
    name text NOT NULL,
    version integer NOT NULL,
    document json NOT NULL,
    partials json NOT NULL,
    from_file boolean NOT NULL,
    created_at bigint NOT NULL,
    UNIQUE (name, version)
);

CREATE TABLE templates (
    name text PRIMARY KEY,
    current_id bigint NOT NULL
) WITHOUT ROWID;

CREATE TABLE partials (
    name text PRIMARY KEY,
    source text NOT NULL,
    from_file boolean NOT NULL
);

-- Users

CREATE TABLE users (
    id text PRIMARY KEY,
    email_key text,
    phone text,
    profile json NOT NULL,
    preferences json NOT NULL,
    created_at bigint NOT NULL
) WITHOUT ROWID;
CREATE INDEX users_by_email ON users (email_key) WHERE email_key IS NOT NULL;
CREATE INDEX users_by_phone ON users (phone) WHERE phone IS NOT NULL;

CREATE TABLE devices (
    id bigint PRIMARY KEY,
    user_id text NOT NULL,
    platform text NOT NULL,
    token text NOT NULL UNIQUE,
    keys json,
    created_at bigint NOT NULL
);
CREATE INDEX devices_by_user ON devices (user_id);

CREATE TABLE preference_history (
    user_id text NOT NULL,
    set_at bigint NOT NULL,
    kind text NOT NULL,
    channel text NOT NULL,
    enabled boolean NOT NULL,
    source text,
    PRIMARY KEY (user_id, set_at, kind, channel, enabled)
) WITHOUT ROWID;

-- The key is a keyed hash of channel and address, so that it outlives the erasure of its owner.
CREATE TABLE suppressions (
    key bigint PRIMARY KEY,
    channel text NOT NULL,
    address text,
    reason text NOT NULL,
    scope text NOT NULL,
    created_at bigint NOT NULL
);

CREATE TABLE cap_uses (
    user_id text NOT NULL,
    delivery_id bigint NOT NULL,
    cap text NOT NULL,
    channel text NOT NULL,
    at bigint NOT NULL,
    PRIMARY KEY (user_id, delivery_id)
) WITHOUT ROWID;

CREATE TABLE inbox (
    user_id text NOT NULL,
    seq bigint NOT NULL,
    delivery_id bigint NOT NULL,
    content json NOT NULL,
    read boolean NOT NULL,
    created_at bigint NOT NULL,
    PRIMARY KEY (user_id, seq)
) WITHOUT ROWID;

-- Notifications

CREATE TABLE notifications (
    id bigint PRIMARY KEY,
    user_id text,
    template_id bigint,
    kind text NOT NULL,
    priority text NOT NULL,
    data json,
    options json NOT NULL,
    created_at bigint NOT NULL,
    campaign_id bigint,
    shelf integer NOT NULL
);
CREATE INDEX notifications_by_campaign ON notifications (campaign_id, id) WHERE campaign_id IS NOT NULL;

CREATE TABLE attachments (
    notification_id bigint PRIMARY KEY,
    files json NOT NULL
);

-- Both the key and the fingerprint of its request are keyed hashes.
CREATE TABLE idempotency_keys (
    key bigint PRIMARY KEY,
    fingerprint bigint NOT NULL,
    notification_id bigint NOT NULL,
    created_at bigint NOT NULL
);

-- A flood's keys, on their way there. See store/idempotency.py.
CREATE TABLE staged_keys (
    serial bigint PRIMARY KEY,
    key bigint NOT NULL,
    fingerprint bigint NOT NULL,
    notification_id bigint NOT NULL,
    created_at bigint NOT NULL
);

CREATE TABLE unrouted (
    priority text NOT NULL,
    id bigint NOT NULL,
    PRIMARY KEY (priority, id)
) WITHOUT ROWID;

-- Deliveries: in `queue` while they are live, in `history` once they have ended, never in both.

CREATE TABLE queue (
    id bigint PRIMARY KEY,
    user_id text,
    channel text NOT NULL,
    platform text NOT NULL,
    priority text NOT NULL,
    address text,
    due_at bigint NOT NULL,
    status text NOT NULL,
    reason text,
    provider text,
    attempts integer NOT NULL,
    reference text,
    timeline json NOT NULL,
    notes json NOT NULL,
    line bigint,
    position bigint NOT NULL,
    blocked boolean NOT NULL,
    wake_at bigint,
    lease_until bigint,
    merge_key bigint
);
-- Only the head of each line is in this index, so a claim never steps over what is blocked.
CREATE INDEX queue_ready ON queue (channel, platform, priority, due_at, id)
    WHERE NOT blocked AND (status = 'queued' OR status = 'retrying');
CREATE INDEX queue_lines ON queue (line, position, id) WHERE line IS NOT NULL;
CREATE INDEX queue_wakes ON queue (priority, wake_at, id) WHERE wake_at IS NOT NULL;
CREATE INDEX queue_by_status ON queue (status, id) WHERE status = 'scheduled' OR status = 'retrying';
CREATE INDEX queue_quiet ON queue (user_id) WHERE reason = 'quiet_hours';
CREATE INDEX queue_leases ON queue (lease_until) WHERE lease_until IS NOT NULL;
CREATE INDEX queue_merges ON queue (merge_key) WHERE merge_key IS NOT NULL;

CREATE TABLE history (
    id bigint PRIMARY KEY,
    user_id text,
    channel text NOT NULL,
    platform text NOT NULL,
    priority text NOT NULL,
    address text,
    due_at bigint NOT NULL,
    status text NOT NULL,
    reason text,
    provider text,
    attempts integer NOT NULL,
    reference text,
    timeline json NOT NULL,
    notes json NOT NULL,
    shelf integer NOT NULL
);
CREATE INDEX history_by_reference ON history (reference) WHERE reference IS NOT NULL;
CREATE INDEX history_by_status ON history (status, id) WHERE status <> 'sent';

CREATE VIEW deliveries AS
    SELECT id, channel, address, status, provider FROM queue
    UNION ALL
    SELECT id, channel, address, status, provider FROM history;

-- Receipts that match no delivery: early ones, kept until it turns up, and replies, kept to spot a repeat.
CREATE TABLE receipts (
    fingerprint bigint PRIMARY KEY,
    provider text NOT NULL,
    reference text,
    receipt json,
    at bigint NOT NULL
);
CREATE INDEX receipts_by_reference ON receipts (reference) WHERE reference IS NOT NULL;

-- By the same key as suppressions.
CREATE TABLE soft_bounces (
    key bigint PRIMARY KEY,
    in_a_row integer NOT NULL,
    at bigint NOT NULL
);

-- Operating

-- Writers that run side by side each add to a shard of their own; a counter is the sum of its shards.
CREATE TABLE counters (
    name text NOT NULL,
    shard integer NOT NULL,
    value bigint NOT NULL,
    PRIMARY KEY (name, shard)
) WITHOUT ROWID;

CREATE TABLE pauses (name text PRIMARY KEY) WITHOUT ROWID;

CREATE TABLE buckets (
    provider text PRIMARY KEY,
    tokens double precision NOT NULL,
    at bigint NOT NULL
) WITHOUT ROWID;

CREATE TABLE provider_health (
    provider text PRIMARY KEY,
    breaker_open boolean NOT NULL,
    last_error text,
    at bigint NOT NULL
) WITHOUT ROWID;

CREATE TABLE alerts (
    subject text PRIMARY KEY,
    type text NOT NULL,
    detail text NOT NULL,
    raised_at bigint NOT NULL,
    active_until bigint NOT NULL
) WITHOUT ROWID;

CREATE TABLE webhook_events (
    id bigint PRIMARY KEY,
    webhook text NOT NULL,
    user_id text,
    body json NOT NULL,
    tries integer NOT NULL,
    due_at bigint NOT NULL
);
CREATE INDEX webhook_events_due ON webhook_events (webhook, due_at, id);
