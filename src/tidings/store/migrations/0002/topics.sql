-- `since` is an id, so that a broadcast can tell who subscribed after it.
CREATE TABLE subscriptions (
    tenant text NOT NULL,
    topic text NOT NULL,
    user_id text NOT NULL,
    since bigint NOT NULL,
    PRIMARY KEY (tenant, topic, user_id)
) WITHOUT ROWID;
CREATE INDEX subscriptions_by_user ON subscriptions (user_id, tenant, topic);

CREATE TABLE topics (
    tenant text NOT NULL,
    name text NOT NULL,
    size bigint NOT NULL,
    PRIMARY KEY (tenant, name)
) WITHOUT ROWID;

-- `plan` is what it sends. It is erased once the last subscriber has been fed.
CREATE TABLE broadcasts (
    id bigint PRIMARY KEY,
    tenant text NOT NULL,
    topics json NOT NULL,
    sends text,
    is_workflow boolean NOT NULL,
    priority text NOT NULL,
    turn bigint NOT NULL,
    created_at bigint NOT NULL,
    cancelled boolean NOT NULL,
    expected bigint NOT NULL,
    fed bigint NOT NULL,
    fed_up_to text NOT NULL,
    fed_at bigint,
    swept_up_to bigint NOT NULL,
    wake_at bigint,
    behind bigint,
    plan json
);
CREATE INDEX broadcasts_due ON broadcasts (priority, wake_at, id) WHERE wake_at IS NOT NULL;
CREATE INDEX broadcasts_behind ON broadcasts (behind) WHERE behind IS NOT NULL;
CREATE INDEX broadcasts_by_tenant ON broadcasts (tenant, id);
CREATE INDEX broadcasts_fed ON broadcasts (fed_at) WHERE fed_at IS NOT NULL;

-- `turn` is its broadcast's, for as long as that has subscribers to feed.
CREATE TABLE broadcast_topics (
    tenant text NOT NULL,
    topic text NOT NULL,
    broadcast_id bigint NOT NULL,
    priority text NOT NULL,
    turn bigint,
    PRIMARY KEY (tenant, topic, broadcast_id)
) WITHOUT ROWID;
CREATE INDEX broadcast_turns ON broadcast_topics (tenant, topic, priority, turn, broadcast_id) WHERE turn IS NOT NULL;
