-- Audiences and campaigns.

-- An audience is seen only while `discard_at` is null. An import keeps pushing that moment back until it is
-- done, so what a dead one leaves behind is never seen, and is cleared away by time alone.
CREATE TABLE audiences (
    id bigint PRIMARY KEY,
    name text,
    variables json NOT NULL,
    created_at bigint NOT NULL,
    size bigint NOT NULL,
    duplicates bigint NOT NULL,
    invalid bigint NOT NULL,
    problems json NOT NULL,
    discard_at bigint
);

-- This one key finds duplicates, gives the order of sending, and leads to a user's rows for erasure.
CREATE TABLE members (
    audience_id bigint NOT NULL,
    user_id text NOT NULL,
    line bigint,
    cells json,
    PRIMARY KEY (audience_id, user_id)
) WITHOUT ROWID;

CREATE TABLE campaigns (
    id bigint PRIMARY KEY,
    name text,
    audience_id bigint NOT NULL,
    template_id bigint NOT NULL,
    kind text NOT NULL,
    channels json NOT NULL,
    data json NOT NULL,
    variables json NOT NULL,
    rate double precision,
    send_at bigint,
    size bigint NOT NULL,
    idempotency_key bigint,
    fingerprint bigint NOT NULL,
    created_at bigint NOT NULL,
    status text NOT NULL,
    fed_up_to text NOT NULL,
    next_at double precision NOT NULL,
    forgiven json NOT NULL,
    paused_because text,
    started_at bigint,
    ended_at bigint,
    pruned boolean NOT NULL DEFAULT false
);
CREATE INDEX campaigns_open ON campaigns (id) WHERE ended_at IS NULL;
CREATE INDEX campaigns_by_audience ON campaigns (audience_id);
CREATE INDEX campaigns_by_key ON campaigns (idempotency_key) WHERE idempotency_key IS NOT NULL;

CREATE TABLE recipients (
    campaign_id bigint NOT NULL,
    user_id text NOT NULL,
    notification_id bigint NOT NULL,
    fates json NOT NULL,
    waits_for text,
    PRIMARY KEY (campaign_id, user_id)
) WITHOUT ROWID;
CREATE INDEX recipients_waiting ON recipients (campaign_id, waits_for, notification_id) WHERE waits_for IS NOT NULL;
