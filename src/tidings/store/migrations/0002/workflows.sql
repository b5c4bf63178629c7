-- Workflows are kept as templates are: versions that never change, and the current one of those saved through the API.
CREATE TABLE workflow_versions (
    id bigint PRIMARY KEY,
    name text NOT NULL,
    version integer NOT NULL,
    document json NOT NULL,
    from_file boolean NOT NULL,
    created_at bigint NOT NULL,
    UNIQUE (name, version)
);

CREATE TABLE workflows (
    name text PRIMARY KEY,
    current_id bigint NOT NULL
) WITHOUT ROWID;

-- `data` comes last, so that reading the other columns does not go through it.
CREATE TABLE runs (
    id bigint PRIMARY KEY,
    workflow_id bigint NOT NULL,
    workflow text NOT NULL,
    user_id text,
    status text NOT NULL,
    priority text NOT NULL,
    wake_at bigint,
    steps json NOT NULL,
    options json NOT NULL,
    size integer NOT NULL,
    created_at bigint NOT NULL,
    ended_at bigint,
    tenant text NOT NULL,
    broadcast_id bigint,
    data json
);
CREATE INDEX runs_due ON runs (priority, wake_at, id) WHERE wake_at IS NOT NULL;
CREATE INDEX runs_by_user ON runs (user_id, id);
CREATE INDEX runs_by_workflow ON runs (workflow, id);
CREATE INDEX runs_by_tenant ON runs (tenant, id) WHERE tenant <> '';
CREATE INDEX runs_by_broadcast ON runs (broadcast_id, id) WHERE broadcast_id IS NOT NULL;
CREATE INDEX runs_by_status ON runs (status, id) WHERE status <> 'finished';

-- The key and the recipient are keyed hashes. The id is a notification's or an origin's.
CREATE TABLE cancel_keys (
    key bigint NOT NULL,
    recipient bigint NOT NULL,
    id bigint NOT NULL,
    PRIMARY KEY (key, recipient, id)
) WITHOUT ROWID;

CREATE TABLE schedules (
    name text PRIMARY KEY,
    cron text NOT NULL,
    timezone text,
    starts_at bigint,
    ends_at bigint,
    user_id text,
    send json NOT NULL,
    created_at bigint NOT NULL,
    since bigint NOT NULL,
    paused boolean NOT NULL,
    next_at bigint,
    last_local text NOT NULL,
    last_at bigint,
    last_id text,
    last_error text,
    tenant text NOT NULL
);
CREATE INDEX schedules_by_tenant ON schedules (tenant, name) WHERE tenant <> '';
CREATE INDEX schedules_due ON schedules (next_at) WHERE next_at IS NOT NULL;
CREATE INDEX schedules_by_user ON schedules (user_id, name);

-- The first time that each notification was read, and was clicked.
CREATE TABLE engagements (
    notification_id bigint NOT NULL,
    action text NOT NULL,
    at bigint NOT NULL,
    PRIMARY KEY (notification_id, action)
) WITHOUT ROWID;

-- An item outlasts its notification, and must still be able to tell its run that it was read.
ALTER TABLE inbox ADD COLUMN origin_id bigint;
ALTER TABLE inbox ADD COLUMN archived boolean NOT NULL DEFAULT false;
CREATE INDEX inbox_archived ON inbox (tenant, user_id, seq) WHERE archived;

ALTER TABLE preference_history ADD COLUMN digest text;
