-- Wherever a column is called `tenant`, it is empty for what belongs to none.

-- `pools` are the pairs of channel and platform that its own providers serve.
CREATE TABLE tenants (
    id text PRIMARY KEY,
    name text,
    data json NOT NULL,
    sender text,
    preferences json NOT NULL,
    daily_limit bigint,
    pools json NOT NULL,
    deleting boolean NOT NULL,
    created_at bigint NOT NULL
) WITHOUT ROWID;

-- `common` has the keys that any provider takes. All the others are encrypted, in `sealed`.
CREATE TABLE tenant_providers (
    tenant text NOT NULL,
    name text NOT NULL,
    pools json NOT NULL,
    common json NOT NULL,
    sealed text NOT NULL,
    created_at bigint NOT NULL,
    PRIMARY KEY (tenant, name)
);

-- A user's choices for one tenant, or their mutes of one topic.
CREATE TABLE scoped_choices (
    user_id text NOT NULL,
    tenant text NOT NULL,
    topic text NOT NULL,
    preferences json NOT NULL,
    history json NOT NULL,
    PRIMARY KEY (user_id, tenant, topic)
);
CREATE INDEX scoped_choices_by_tenant ON scoped_choices (tenant, user_id);

ALTER TABLE notifications ADD COLUMN tenant text NOT NULL DEFAULT '';
ALTER TABLE history ADD COLUMN tenant text NOT NULL DEFAULT '';
ALTER TABLE campaigns ADD COLUMN tenant text NOT NULL DEFAULT '';

-- Each tenant has a stretch of its lane's index, so that none has to wait behind another.
ALTER TABLE queue ADD COLUMN tenant text NOT NULL DEFAULT '';
DROP INDEX queue_ready;
CREATE INDEX queue_ready ON queue (channel, platform, priority, tenant, due_at, id)
    WHERE NOT blocked AND (status = 'queued' OR status = 'retrying');
CREATE INDEX queue_ready_of_tenants ON queue (channel, platform, priority, due_at)
    WHERE tenant <> '' AND NOT blocked AND (status = 'queued' OR status = 'retrying');
CREATE INDEX queue_capped ON queue (tenant, wake_at) WHERE tenant <> '' AND reason = 'capped';

ALTER TABLE suppressions ADD COLUMN tenant text NOT NULL DEFAULT '';
CREATE INDEX suppressions_by_tenant ON suppressions (tenant, key) WHERE tenant <> '';
CREATE INDEX suppressions_of_tenants ON suppressions (lower(address)) WHERE tenant <> '';
ALTER TABLE opt_outs ADD COLUMN tenant text NOT NULL DEFAULT '';
CREATE INDEX opt_outs_by_tenant ON opt_outs (tenant, key) WHERE tenant <> '';

-- A user has an inbox for each tenant.
ALTER TABLE inbox ADD COLUMN tenant text NOT NULL DEFAULT '';
CREATE INDEX inbox_by_tenant ON inbox (tenant, user_id, seq);
DROP INDEX inbox_unread;
CREATE INDEX inbox_unread ON inbox (tenant, user_id, seq) WHERE NOT read;
CREATE TABLE inbox_marks (
    user_id text NOT NULL,
    tenant text NOT NULL,
    seq bigint NOT NULL,
    PRIMARY KEY (user_id, tenant)
) WITHOUT ROWID;
INSERT INTO inbox_marks (user_id, tenant, seq) SELECT user_id, '', seq FROM inbox_reads;
DROP TABLE inbox_reads;
