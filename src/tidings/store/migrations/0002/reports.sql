-- What has happened and is not in `reports` yet. Appending here costs a send less than finding its rows there.
-- `hour` counts from 1970.
CREATE TABLE report_changes (
    at bigint NOT NULL,
    hour bigint NOT NULL,
    template_id bigint,
    kind text NOT NULL,
    channel text NOT NULL,
    provider text NOT NULL,
    tenant text NOT NULL,
    origin_id bigint,
    what text NOT NULL,
    change bigint NOT NULL
);
CREATE INDEX report_changes_by_time ON report_changes (at);

-- The same counts are kept several times over: for each `span`, which begins at `hour`, and with fewer keys or more.
CREATE TABLE reports (
    span text NOT NULL,
    hour bigint NOT NULL,
    tenant text NOT NULL,
    template text NOT NULL,
    kind text NOT NULL,
    channel text NOT NULL,
    provider text NOT NULL,
    campaign bigint NOT NULL,
    sent bigint NOT NULL,
    delivered bigint NOT NULL,
    failed bigint NOT NULL,
    skipped bigint NOT NULL,
    read bigint NOT NULL,
    clicked bigint NOT NULL,
    unsubscribed bigint NOT NULL,
    complained bigint NOT NULL,
    PRIMARY KEY (span, hour, tenant, template, kind, channel, provider, campaign)
) WITHOUT ROWID;

-- The history that is there already is counted once, here.
INSERT INTO report_changes (at, hour, template_id, kind, channel, provider, tenant, origin_id, what, change)
SELECT d.due_at / 3600000, d.due_at / 3600000, n.template_id, n.kind, d.channel, coalesce(d.provider, ''), '',
    n.campaign_id, d.status, count(*)
FROM (
    SELECT id, due_at, channel, provider, status FROM history
    WHERE status IN ('sent', 'delivered', 'failed', 'dead', 'skipped')
    UNION ALL SELECT id, due_at, channel, provider, 'complained' FROM history WHERE notes ->> 'complained' IS NOT NULL
) AS d JOIN notifications AS n ON n.id = d.id - d.id % 256
GROUP BY d.due_at / 3600000, n.template_id, n.kind, d.channel, d.provider, n.campaign_id, d.status;

-- What a campaign's recipient has done: any of read, clicked and unsubscribed, and the links that they followed.
ALTER TABLE recipients ADD COLUMN actions json NOT NULL DEFAULT '[]';
ALTER TABLE recipients ADD COLUMN links json NOT NULL DEFAULT '[]';
