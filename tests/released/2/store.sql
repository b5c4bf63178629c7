BEGIN TRANSACTION;

-- Table  actions
DROP TABLE IF EXISTS actions;
CREATE TABLE actions (
    id integer PRIMARY KEY,
    key_id bigint NOT NULL,
    via text NOT NULL,
    action text NOT NULL,
    target text NOT NULL,
    at bigint NOT NULL
, detail text NOT NULL DEFAULT '');
INSERT INTO actions VALUES(460759449600000512,460759449600000000,'api','suppress','sup_1fea307d8e3a5456',1799841600000,'');
INSERT INTO actions VALUES(460759449600000768,460759449600000000,'api','put_template','order',1799841600000,'Version 1.');
INSERT INTO actions VALUES(460759449600001024,460759449600000000,'api','put_template','liked',1799841600000,'Version 1.');
INSERT INTO actions VALUES(460759449600001280,460759449600000000,'api','put_template','offer',1799841600000,'Version 1.');
INSERT INTO actions VALUES(460759449600002560,460759449600000000,'api','put_tenant_provider','acme/own',1799841600000,'');
INSERT INTO actions VALUES(460759449600003072,460759449600000000,'api','put_template','comment',1799841600000,'Version 1.');
INSERT INTO actions VALUES(460759449600003328,460759449600000000,'api','put_template','bell',1799841600000,'Version 1.');
INSERT INTO actions VALUES(460759449600003584,460759449600000000,'api','put_template','step',1799841600000,'Version 1.');
INSERT INTO actions VALUES(460759449600003840,460759449600000000,'api','put_workflow','unread',1799841600000,'Version 1.');
INSERT INTO actions VALUES(460759449600006656,460759449600000000,'api','pause_lane','sms/default',1799841600000,'');
INSERT INTO actions VALUES(460759449600008448,460759449600000000,'api','create_audience','aud_0664f24738502000',1799841600000,'');
INSERT INTO actions VALUES(460759449600008960,460759449600000000,'api','create_campaign','cmp_0664f24738502200',1799841600000,'');
INSERT INTO actions VALUES(460759449600009216,460759449600000000,'api','start_campaign','cmp_0664f24738502200',1799841600000,'');
-- Triggers and indices on  actions
CREATE INDEX actions_by_target ON actions (target, id);

-- Table  alerts
DROP TABLE IF EXISTS alerts;
CREATE TABLE alerts (
    subject text PRIMARY KEY,
    type text NOT NULL,
    detail text NOT NULL,
    raised_at bigint NOT NULL,
    active_until bigint NOT NULL
, recovered_at bigint) WITHOUT ROWID;
INSERT INTO alerts VALUES('dead/sms','alert.dead_letters','Deliveries by sms have run out of retries. See `tidings dead-letters`.',1799841600000,1799845200000,NULL);

-- Table  api_keys
DROP TABLE IF EXISTS api_keys;
CREATE TABLE api_keys (
    id integer PRIMARY KEY,
    name text NOT NULL,
    scope text NOT NULL,
    hash text NOT NULL UNIQUE,
    hint text NOT NULL,
    created_at bigint NOT NULL,
    revoked_at bigint
);
INSERT INTO api_keys VALUES(460759449600000000,'admin','admin','f72fe94513a829f6f185bfa91045d4b27a6e50c88a7f22061c7b49312e6fc144','tid_cc9ee8',1799841600000,NULL);

-- Table  attachments
DROP TABLE IF EXISTS attachments;
CREATE TABLE attachments (
    notification_id integer PRIMARY KEY,
    files json NOT NULL
);
INSERT INTO attachments VALUES(460759449600007168,'[{"filename":"note.txt","content_base64":"bm90ZQ==","content_type":"application/octet-stream"}]');

-- Table  attempt_references
DROP TABLE IF EXISTS attempt_references;
CREATE TABLE attempt_references (
    reference text NOT NULL,
    delivery_id bigint NOT NULL,
    PRIMARY KEY (reference, delivery_id)
) WITHOUT ROWID;

-- Table  audiences
DROP TABLE IF EXISTS audiences;
CREATE TABLE audiences (
    id integer PRIMARY KEY,
    name text,
    variables json NOT NULL,
    created_at bigint NOT NULL,
    size bigint NOT NULL,
    duplicates bigint NOT NULL,
    invalid bigint NOT NULL,
    problems json NOT NULL,
    discard_at bigint
, encoding text, non_ascii json NOT NULL DEFAULT '[]', columns json NOT NULL DEFAULT '{}', bad_cells bigint NOT NULL DEFAULT 0, differing bigint NOT NULL DEFAULT 0, warnings json NOT NULL DEFAULT '[]', notations json);
INSERT INTO audiences VALUES(460759449600008192,NULL,'["code"]',1799841600000,1,0,0,'[]',NULL,'utf-8','[]','{"id":"id","email":"email","code":"attribute"}',0,0,'[]','[null]');

-- Table  broadcast_topics
DROP TABLE IF EXISTS broadcast_topics;
CREATE TABLE broadcast_topics (
    tenant text NOT NULL,
    topic text NOT NULL,
    broadcast_id bigint NOT NULL,
    priority text NOT NULL,
    turn bigint,
    PRIMARY KEY (tenant, topic, broadcast_id)
) WITHOUT ROWID;
INSERT INTO broadcast_topics VALUES('acme','project',460759449600004098,'default',NULL);
INSERT INTO broadcast_topics VALUES('acme','project',460759449600005122,'default',460760140800000000);
-- Triggers and indices on  broadcast_topics
CREATE INDEX broadcast_turns ON broadcast_topics (tenant, topic, priority, turn, broadcast_id) WHERE turn IS NOT NULL;

-- Table  broadcasts
DROP TABLE IF EXISTS broadcasts;
CREATE TABLE broadcasts (
    id integer PRIMARY KEY,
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
INSERT INTO broadcasts VALUES(460759449600004098,'acme','["project"]','comment',0,'default',460759449600004098,1799841600000,0,2,2,'',1799841600000,0,NULL,NULL,NULL);
INSERT INTO broadcasts VALUES(460759449600005122,'acme','["project"]',NULL,0,'default',460760140800000000,1799841600000,0,2,0,'',NULL,0,1799844300000,NULL,'{"notification":[0,null,null,"default","default",{},{"content":{"email":{"subject":"Hi","text":"broadcast"}},"send_at":1799844300000,"about":["project"]},1799841600000,null,"acme"],"run":null,"channels":["email"],"excluded":[]}');
-- Triggers and indices on  broadcasts
CREATE INDEX broadcasts_behind ON broadcasts (behind) WHERE behind IS NOT NULL;
CREATE INDEX broadcasts_by_tenant ON broadcasts (tenant, id);
CREATE INDEX broadcasts_due ON broadcasts (priority, wake_at, id) WHERE wake_at IS NOT NULL;
CREATE INDEX broadcasts_fed ON broadcasts (fed_at) WHERE fed_at IS NOT NULL;

-- Table  buckets
DROP TABLE IF EXISTS buckets;
CREATE TABLE buckets (
    provider text PRIMARY KEY,
    tokens double precision NOT NULL,
    at bigint NOT NULL
) WITHOUT ROWID;
INSERT INTO buckets VALUES('main',994.0,1799841600000);

-- Table  campaigns
DROP TABLE IF EXISTS campaigns;
CREATE TABLE campaigns (
    id integer PRIMARY KEY,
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
, send_at_local text, digest_template_id bigint, tenant text NOT NULL DEFAULT '');
INSERT INTO campaigns VALUES(460759449600008704,NULL,460759449600008192,4,'marketing','["email"]','{}','{"code":0}',NULL,1799843400000,1,NULL,4405488392536545200,1799841600000,'scheduled','',0.0,'{"left":0,"bounced":0,"complained":0}',NULL,NULL,NULL,0,NULL,NULL,'');
-- Triggers and indices on  campaigns
CREATE INDEX campaigns_by_audience ON campaigns (audience_id);
CREATE INDEX campaigns_by_key ON campaigns (idempotency_key) WHERE idempotency_key IS NOT NULL;
CREATE INDEX campaigns_open ON campaigns (id) WHERE ended_at IS NULL;

-- Table  cancel_keys
DROP TABLE IF EXISTS cancel_keys;
CREATE TABLE cancel_keys (
    key bigint NOT NULL,
    recipient bigint NOT NULL,
    id bigint NOT NULL,
    PRIMARY KEY (key, recipient, id)
) WITHOUT ROWID;
INSERT INTO cancel_keys VALUES(4215891184204616361,2687233509221049038,460759449600005376);

-- Table  cap_uses
DROP TABLE IF EXISTS cap_uses;
CREATE TABLE cap_uses (
    user_id text NOT NULL,
    delivery_id bigint NOT NULL,
    cap text NOT NULL,
    channel text NOT NULL,
    at bigint NOT NULL,
    PRIMARY KEY (user_id, delivery_id)
) WITHOUT ROWID;

-- Table  clock_steps
DROP TABLE IF EXISTS clock_steps;
CREATE TABLE clock_steps (
    last_id integer PRIMARY KEY,
    at bigint NOT NULL
);

-- Table  console_forms
DROP TABLE IF EXISTS console_forms;
CREATE TABLE console_forms (
    key_id bigint NOT NULL,
    id text NOT NULL,
    template text,
    unsaved boolean NOT NULL,
    submitted_from text NOT NULL,
    at bigint NOT NULL,
    fields json NOT NULL,
    PRIMARY KEY (key_id, id)
);

-- Table  console_sessions
DROP TABLE IF EXISTS console_sessions;
CREATE TABLE console_sessions (
    hash text PRIMARY KEY,
    key_id bigint NOT NULL,
    expires_at bigint NOT NULL
) WITHOUT ROWID;

-- Table  counters
DROP TABLE IF EXISTS counters;
CREATE TABLE counters (
    name text NOT NULL,
    shard integer NOT NULL,
    value bigint NOT NULL,
    PRIMARY KEY (name, shard)
) WITHOUT ROWID;
INSERT INTO counters VALUES('broadcast/460759449600004098/queued',0,0);
INSERT INTO counters VALUES('broadcast/460759449600004098/sent',0,1);
INSERT INTO counters VALUES('broadcast/460759449600004098/skipped',0,1);
INSERT INTO counters VALUES('campaign/460759449600008704/pending',0,1);
INSERT INTO counters VALUES('depth/email/default',0,1);
INSERT INTO counters VALUES('depth/inbox/default',0,0);
INSERT INTO counters VALUES('depth/push/default',0,0);
INSERT INTO counters VALUES('depth/sms/default',0,1);
INSERT INTO counters VALUES('depth/sms/transactional',0,0);
INSERT INTO counters VALUES('minute/029997360/calls/inbox/accepted',0,2);
INSERT INTO counters VALUES('minute/029997360/calls/main/accepted',0,4);
INSERT INTO counters VALUES('minute/029997360/calls/main/temporary',0,2);
INSERT INTO counters VALUES('minute/029997360/failed',0,1);
INSERT INTO counters VALUES('minute/029997360/left/default',0,5);
INSERT INTO counters VALUES('minute/029997360/left/transactional',0,1);
INSERT INTO counters VALUES('minute/029997360/retried',0,1);
INSERT INTO counters VALUES('segments/1799798400000',0,2);
INSERT INTO counters VALUES('steps/1/0/delivered',0,1);
INSERT INTO counters VALUES('steps/1/0/sent',0,1);
INSERT INTO counters VALUES('steps/1/0/taken',0,1);
INSERT INTO counters VALUES('steps/1/1/waiting',0,1);
INSERT INTO counters VALUES('tenant_days/001799798400000/acme',0,2);

-- Table  devices
DROP TABLE IF EXISTS devices;
CREATE TABLE devices (
    id integer PRIMARY KEY,
    user_id text NOT NULL,
    platform text NOT NULL,
    token text NOT NULL UNIQUE,
    keys json,
    created_at bigint NOT NULL
, app text);
INSERT INTO devices VALUES(460759449600000256,'ada','fcm','token-of-ada',NULL,1799841600000,NULL);
-- Triggers and indices on  devices
CREATE INDEX devices_by_user ON devices (user_id);

-- Table  engagements
DROP TABLE IF EXISTS engagements;
CREATE TABLE engagements (
    notification_id bigint NOT NULL,
    action text NOT NULL,
    at bigint NOT NULL,
    PRIMARY KEY (notification_id, action)
) WITHOUT ROWID;

-- Table  erasures
DROP TABLE IF EXISTS erasures;
CREATE TABLE erasures (
    key integer PRIMARY KEY,
    addresses json NOT NULL,
    at bigint NOT NULL
);

-- Table  history
DROP TABLE IF EXISTS history;
CREATE TABLE history (
    id integer PRIMARY KEY,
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
, tenant text NOT NULL DEFAULT '');
INSERT INTO history VALUES(460759449600001537,'ada','email','','default','ada@example.com',1799841600000,'sent',NULL,'main',1,NULL,'[[1799841600000,"queued",null,null],[1799841600000,"sending","main",null],[1799841600000,"sent","main",null]]','{}',0,'');
INSERT INTO history VALUES(460759449600001538,'ada','push','fcm','default','token-of-ada',1799841600000,'sent',NULL,'main',1,NULL,'[[1799841600000,"queued",null,null],[1799841600000,"sending","main",null],[1799841600000,"sent","main",null]]','{}',0,'');
INSERT INTO history VALUES(460759449600001539,'ada','inbox','','default','ada',1799841600000,'delivered',NULL,'inbox',1,NULL,'[[1799841600000,"queued",null,null],[1799841600000,"sending","inbox",null],[1799841600000,"delivered","inbox",null]]','{}',0,'');
INSERT INTO history VALUES(460759449600001793,'bo','email','','default','bo@example.com',1799841600000,'skipped','opted_out',NULL,0,NULL,'[[1799841600000,"skipped",null,"The user has turned off orders on email."]]','{}',0,'');
INSERT INTO history VALUES(460759449600001794,'bo','push','','default',NULL,1799841600000,'skipped','no_address',NULL,0,NULL,'[[1799841600000,"skipped",null,"The user has no device."]]','{}',0,'');
INSERT INTO history VALUES(460759449600001795,'bo','inbox','','default','bo',1799841600000,'skipped','opted_out',NULL,0,NULL,'[[1799841600000,"skipped",null,"The user has turned off orders on inbox."]]','{}',0,'');
INSERT INTO history VALUES(460759449600002049,'ada','sms','','transactional','+12025550142',1799841600000,'sent',NULL,'main',1,NULL,'[[1799841600000,"queued",null,null],[1799841600000,"sending","main",null],[1799841600000,"sent","main",null]]','{"segments_counted":true,"expires_at":1799841900000,"sensitive":true}',0,'');
INSERT INTO history VALUES(460759449600004353,'ada','email','','default','ada@example.com',1799841600000,'sent',NULL,'main',1,NULL,'[[1799841600000,"queued",null,null],[1799841600000,"sending","main",null],[1799841600000,"sent","main",null]]','{"tenant_counted":true,"campaign_id":460759449600004098}',0,'acme');
INSERT INTO history VALUES(460759449600004609,'bo','email','','default','bo@example.com',1799841600000,'skipped','muted',NULL,0,NULL,'[[1799841600000,"skipped",null,"The user has muted a topic that this is about, on email."]]','{"campaign_id":460759449600004098}',0,'acme');
INSERT INTO history VALUES(460759449600004865,'ada','inbox','','default','ada',1799841600000,'delivered',NULL,'inbox',1,NULL,'[[1799841600000,"queued",null,null],[1799841600000,"sending","inbox",null],[1799841600000,"delivered","inbox",null]]','{"tenant_counted":true,"campaign_id":460759449600004865}',0,'acme');
INSERT INTO history VALUES(460759449600005889,'ada','sms','','default','+12025550142',1799841600000,'dead',NULL,'main',1,NULL,'[[1799841600000,"queued",null,null],[1799841600000,"sending","main",null],[1799841600000,"dead","main","The provider failed: HTTP 503"]]','{"segments_counted":true}',0,'');
INSERT INTO history VALUES(460759449600007425,'ada','email','','default','ada@example.com',1799845200000,'skipped','merged',NULL,0,NULL,'[[1799841600000,"skipped",null,"Gathered into a digest due at 2027-01-13T13:00:00.000Z."]]','{"merged_into":460759449600007681}',0,'');
INSERT INTO history VALUES(460759449600007937,'ada','email','','default','ada@example.com',1799845200000,'skipped','merged',NULL,0,NULL,'[[1799841600000,"skipped",null,"Gathered into a digest due at 2027-01-13T13:00:00.000Z."]]','{"merged_into":460759449600007681}',0,'');
-- Triggers and indices on  history
CREATE INDEX history_by_address ON history (shelf, lower(address)) WHERE address IS NOT NULL;
CREATE INDEX history_by_reference ON history (reference) WHERE reference IS NOT NULL;
CREATE INDEX history_by_status ON history (status, id) WHERE status <> 'sent';
CREATE INDEX history_dead ON history (channel, due_at) WHERE status = 'dead';

-- Table  idempotency_keys
DROP TABLE IF EXISTS idempotency_keys;
CREATE TABLE idempotency_keys (
    key integer PRIMARY KEY,
    fingerprint bigint NOT NULL,
    notification_id bigint NOT NULL,
    created_at bigint NOT NULL
);
INSERT INTO idempotency_keys VALUES(3365014127551757282,3177113474661061781,460759449600001536,1799841600000);

-- Table  in_force
DROP TABLE IF EXISTS in_force;
CREATE TABLE in_force (
    id integer PRIMARY KEY,
    document json NOT NULL
);
INSERT INTO in_force VALUES(1,'{"public_url":"https://notify.example.com","defaults":{"locale":"en","timezone":"UTC","phone_region":"US","quiet_hours":{"start":"23:00","end":"06:00"}},"recipients":{"allow":["*"]},"channels":{"email":{"providers":["main"],"retry":["600.0s"],"spread":false,"daily_limit":null,"countries":null},"sms":{"providers":["main"],"retry":[],"spread":true,"daily_limit":50000,"countries":["US","CA"]},"push":{"providers":["main"],"retry":null,"spread":false,"daily_limit":null,"countries":null},"inbox":{"providers":[],"retry":null,"spread":false,"daily_limit":null,"countries":null}},"routes":[[["email",""],["main"]],[["sms",""],["main"]],[["push",""],["main"]],[["inbox",""],["inbox"]],[["push","fcm"],["main"]],[["push","apns"],["main"]],[["push","web"],["main"]],[["push","expo"],["main"]]],"kinds":{"default":{"title":null,"channels":null,"priority":"default","consent":null,"expires_in":null,"ordered":null,"sensitive":false,"if_unsure":null,"cap":null,"collapse_window":"60.0s","digest":null,"digest_choices":{},"track_clicks":false,"formerly":[]},"login":{"title":null,"channels":null,"priority":"transactional","consent":"none","expires_in":"300.0s","ordered":false,"sensitive":true,"if_unsure":null,"cap":null,"collapse_window":"60.0s","digest":null,"digest_choices":{},"track_clicks":false,"formerly":[]},"orders":{"title":null,"channels":null,"priority":"default","consent":null,"expires_in":null,"ordered":null,"sensitive":false,"if_unsure":null,"cap":null,"collapse_window":"60.0s","digest":null,"digest_choices":{},"track_clicks":false,"formerly":[]},"marketing":{"title":"Offers and news","channels":null,"priority":"bulk","consent":"opt_out","expires_in":null,"ordered":null,"sensitive":false,"if_unsure":"skip","cap":{"limit":3,"per":"day","over":"drop","group":"offers"},"collapse_window":"60.0s","digest":null,"digest_choices":{},"track_clicks":false,"formerly":[]},"activity":{"title":null,"channels":null,"priority":"default","consent":null,"expires_in":null,"ordered":null,"sensitive":false,"if_unsure":null,"cap":null,"collapse_window":"60.0s","digest":{"window":"3600.0s","at":null,"template":"summary","by":null,"priority":"bulk"},"digest_choices":{},"track_clicks":false,"formerly":[]},"comments":{"title":null,"channels":null,"priority":"default","consent":null,"expires_in":null,"ordered":null,"sensitive":false,"if_unsure":null,"cap":null,"collapse_window":"60.0s","digest":null,"digest_choices":{},"track_clicks":true,"formerly":[]}},"retired_kinds":[],"template_ids":{"summary":1},"partials":{},"workflow_ids":{}}');

-- Table  inbox
DROP TABLE IF EXISTS inbox;
CREATE TABLE inbox (
    user_id text NOT NULL,
    seq bigint NOT NULL,
    delivery_id bigint NOT NULL,
    content json NOT NULL,
    read boolean NOT NULL,
    created_at bigint NOT NULL, tenant text NOT NULL DEFAULT '', origin_id bigint, archived boolean NOT NULL DEFAULT false,
    PRIMARY KEY (user_id, seq)
) WITHOUT ROWID;
INSERT INTO inbox VALUES('ada',460759449600002304,460759449600001539,'{"text":"Order 1042"}',0,1799841600000,'',NULL,0);
INSERT INTO inbox VALUES('ada',460759449600005632,460759449600004865,'{"title":"Acme"}',0,1799841600000,'acme',460759449600004865,0);
-- Triggers and indices on  inbox
CREATE INDEX inbox_archived ON inbox (tenant, user_id, seq) WHERE archived;
CREATE INDEX inbox_by_tenant ON inbox (tenant, user_id, seq);
CREATE INDEX inbox_unread ON inbox (tenant, user_id, seq) WHERE NOT read;

-- Table  inbox_marks
DROP TABLE IF EXISTS inbox_marks;
CREATE TABLE inbox_marks (
    user_id text NOT NULL,
    tenant text NOT NULL,
    seq bigint NOT NULL,
    PRIMARY KEY (user_id, tenant)
) WITHOUT ROWID;

-- Table  kinds
DROP TABLE IF EXISTS kinds;
CREATE TABLE kinds (
    name text PRIMARY KEY,
    rules json NOT NULL,
    latest boolean NOT NULL
) WITHOUT ROWID;
INSERT INTO kinds VALUES('activity','{"title":null,"channels":null,"priority":"default","consent":null,"expires_in":null,"ordered":null,"sensitive":false,"if_unsure":null,"cap":null,"collapse_window":"60.0s","digest":{"window":"3600.0s","at":null,"template":"summary","by":null,"priority":"bulk"},"digest_choices":{},"track_clicks":false,"formerly":[]}',1);
INSERT INTO kinds VALUES('comments','{"title":null,"channels":null,"priority":"default","consent":null,"expires_in":null,"ordered":null,"sensitive":false,"if_unsure":null,"cap":null,"collapse_window":"60.0s","digest":null,"digest_choices":{},"track_clicks":true,"formerly":[]}',1);
INSERT INTO kinds VALUES('default','{"title":null,"channels":null,"priority":"default","consent":null,"expires_in":null,"ordered":null,"sensitive":false,"if_unsure":null,"cap":null,"collapse_window":"60.0s","digest":null,"digest_choices":{},"track_clicks":false,"formerly":[]}',1);
INSERT INTO kinds VALUES('login','{"title":null,"channels":null,"priority":"transactional","consent":"none","expires_in":"300.0s","ordered":false,"sensitive":true,"if_unsure":null,"cap":null,"collapse_window":"60.0s","digest":null,"digest_choices":{},"track_clicks":false,"formerly":[]}',1);
INSERT INTO kinds VALUES('marketing','{"title":"Offers and news","channels":null,"priority":"bulk","consent":"opt_out","expires_in":null,"ordered":null,"sensitive":false,"if_unsure":"skip","cap":{"limit":3,"per":"day","over":"drop","group":"offers"},"collapse_window":"60.0s","digest":null,"digest_choices":{},"track_clicks":false,"formerly":[]}',1);
INSERT INTO kinds VALUES('orders','{"title":null,"channels":null,"priority":"default","consent":null,"expires_in":null,"ordered":null,"sensitive":false,"if_unsure":null,"cap":null,"collapse_window":"60.0s","digest":null,"digest_choices":{},"track_clicks":false,"formerly":[]}',1);

-- Table  members
DROP TABLE IF EXISTS members;
CREATE TABLE members (
    audience_id bigint NOT NULL,
    user_id text NOT NULL,
    line bigint,
    cells json,
    PRIMARY KEY (audience_id, user_id)
) WITHOUT ROWID;
INSERT INTO members VALUES(460759449600008192,'cy',2,'["SPRING"]');

-- Table  migrations
DROP TABLE IF EXISTS migrations;
CREATE TABLE migrations (version integer PRIMARY KEY, applied_at bigint NOT NULL);
INSERT INTO migrations VALUES(1,1799841600000);
INSERT INTO migrations VALUES(2,1799841600000);

-- Table  notifications
DROP TABLE IF EXISTS notifications;
CREATE TABLE notifications (
    id integer PRIMARY KEY,
    user_id text,
    template_id bigint,
    kind text NOT NULL,
    priority text NOT NULL,
    data json,
    options json NOT NULL,
    created_at bigint NOT NULL,
    campaign_id bigint,
    shelf integer NOT NULL
, tenant text NOT NULL DEFAULT '');
INSERT INTO notifications VALUES(460759449600001536,'ada',2,'orders','default','{"order":1042}','{}',1799841600000,NULL,0,'');
INSERT INTO notifications VALUES(460759449600001792,'bo',2,'orders','default','{"order":1043}','{}',1799841600000,NULL,0,'');
INSERT INTO notifications VALUES(460759449600002048,'ada',NULL,'login','transactional',NULL,'{"expires_at":1799841900000}',1799841600000,NULL,0,'');
INSERT INTO notifications VALUES(460759449600004352,'ada',5,'comments','default','{}','{"about":["project"],"topic":"project"}',1799841600000,460759449600004098,0,'acme');
INSERT INTO notifications VALUES(460759449600004608,'bo',5,'comments','default','{}','{"about":["project"],"topic":"project"}',1799841600000,460759449600004098,0,'acme');
INSERT INTO notifications VALUES(460759449600004864,'ada',6,'comments','default','{}','{"channels":["inbox"]}',1799841600000,460759449600004865,0,'acme');
INSERT INTO notifications VALUES(460759449600005376,'ada',NULL,'default','default','{}','{"content":{"email":{"subject":"Hi","text":"keyed"}},"send_at":1801440000000}',1799841600000,NULL,0,'');
INSERT INTO notifications VALUES(460759449600005888,'ada',NULL,'default','default','{}','{"content":{"sms":{"text":"dead"}}}',1799841600000,NULL,0,'');
INSERT INTO notifications VALUES(460759449600006144,NULL,NULL,'default','default','{}','{"to":{"email":"guest@example.com"},"content":{"email":{"subject":"Hi","text":"retrying"}}}',1799841600000,NULL,0,'');
INSERT INTO notifications VALUES(460759449600006912,'ada',NULL,'default','default','{}','{"content":{"sms":{"text":"queued"}}}',1799841600000,NULL,0,'');
INSERT INTO notifications VALUES(460759449600007168,'ada',NULL,'default','default','{}','{"content":{"email":{"subject":"Hi","text":"scheduled"}},"send_at":1799843400000,"attachments":4}',1799841600000,NULL,0,'');
INSERT INTO notifications VALUES(460759449600007424,'ada',3,'activity','default','{"what":"one"}','{"digest_template_id":1}',1799841600000,NULL,0,'');
INSERT INTO notifications VALUES(460759449600007680,'ada',1,'activity','bulk','{}','{"channels":["email"],"digest":true}',1799841600000,NULL,0,'');
INSERT INTO notifications VALUES(460759449600007936,'ada',3,'activity','default','{"what":"two"}','{"digest_template_id":1}',1799841600000,NULL,0,'');
-- Triggers and indices on  notifications
CREATE INDEX notifications_by_campaign ON notifications (campaign_id, id) WHERE campaign_id IS NOT NULL;
CREATE INDEX notifications_by_tenant ON notifications (shelf, tenant) WHERE tenant <> '';
CREATE INDEX notifications_by_user ON notifications (shelf, user_id) WHERE user_id IS NOT NULL;

-- Table  opt_outs
DROP TABLE IF EXISTS opt_outs;
CREATE TABLE opt_outs (
    key integer PRIMARY KEY,
    choices json NOT NULL
, tenant text NOT NULL DEFAULT '');
-- Triggers and indices on  opt_outs
CREATE INDEX opt_outs_by_tenant ON opt_outs (tenant, key) WHERE tenant <> '';

-- Table  partials
DROP TABLE IF EXISTS partials;
CREATE TABLE partials (
    name text PRIMARY KEY,
    source text NOT NULL);

-- Table  pauses
DROP TABLE IF EXISTS pauses;
CREATE TABLE pauses (name text PRIMARY KEY) WITHOUT ROWID;
INSERT INTO pauses VALUES('lane/sms/default');

-- Table  preference_history
DROP TABLE IF EXISTS preference_history;
CREATE TABLE preference_history (
    user_id text NOT NULL,
    set_at bigint NOT NULL,
    kind text NOT NULL,
    channel text NOT NULL,
    enabled boolean NOT NULL,
    source text, digest text,
    PRIMARY KEY (user_id, set_at, kind, channel, enabled)
) WITHOUT ROWID;
INSERT INTO preference_history VALUES('bo',1799841600000,'orders','*',0,'api',NULL);

-- Table  provider_health
DROP TABLE IF EXISTS provider_health;
CREATE TABLE provider_health (
    provider text PRIMARY KEY,
    breaker_open boolean NOT NULL,
    last_error text,
    at bigint NOT NULL
, last_failure text, last_failure_at bigint, only_lanes json NOT NULL DEFAULT '[]', resting_until bigint NOT NULL DEFAULT 0) WITHOUT ROWID;
INSERT INTO provider_health VALUES('inbox',0,NULL,1799841600000,NULL,NULL,'[]',0);
INSERT INTO provider_health VALUES('main',0,'The provider failed: HTTP 503',1799841600000,'The provider failed: HTTP 503',1799841600000,'[]',0);

-- Table  queue
DROP TABLE IF EXISTS queue;
CREATE TABLE queue (
    id integer PRIMARY KEY,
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
, retrying_since bigint, tenant text NOT NULL DEFAULT '');
INSERT INTO queue VALUES(460759449600005377,'ada','email','','default','ada@example.com',1801440000000,'scheduled','send_at',NULL,0,NULL,'[[1799841600000,"scheduled",null,"Held until 2027-02-01T00:00:00.000Z, as the sender asked."]]','{}',NULL,0,0,1801440000000,NULL,NULL,NULL,'');
INSERT INTO queue VALUES(460759449600006145,NULL,'email','','default','guest@example.com',1799842274050,'retrying',NULL,'main',1,NULL,'[[1799841600000,"queued",null,null],[1799841600000,"sending","main",null],[1799841600000,"retrying","main","The provider failed: HTTP 503"]]','{"tries":1}',2446676654903801900,460759449600006145,0,NULL,NULL,NULL,1799841600000,'');
INSERT INTO queue VALUES(460759449600006913,'ada','sms','','default','+12025550142',1799841600000,'queued',NULL,NULL,0,NULL,'[[1799841600000,"queued",null,null]]','{}',7154856840164866191,460759449600006913,0,NULL,NULL,NULL,NULL,'');
INSERT INTO queue VALUES(460759449600007169,'ada','email','','default','ada@example.com',1799843400000,'scheduled','send_at',NULL,0,NULL,'[[1799841600000,"scheduled",null,"Held until 2027-01-13T12:30:00.000Z, as the sender asked."]]','{}',NULL,0,0,1799843400000,NULL,NULL,NULL,'');
INSERT INTO queue VALUES(460759449600007681,'ada','email','','bulk','ada@example.com',1799845200000,'scheduled','merging',NULL,0,NULL,'[[1799841600000,"scheduled",null,"Gathering until 2027-01-13T13:00:00.000Z."]]','{"count":2,"sources":[460759449600007424,460759449600007936]}',NULL,0,0,1799845200000,NULL,5237447759250117577,NULL,'');
-- Triggers and indices on  queue
CREATE INDEX queue_by_status ON queue (status, id) WHERE status = 'scheduled' OR status = 'retrying';
CREATE INDEX queue_capped ON queue (tenant, wake_at) WHERE tenant <> '' AND reason = 'capped';
CREATE INDEX queue_leases ON queue (lease_until) WHERE lease_until IS NOT NULL;
CREATE INDEX queue_lines ON queue (line, position, id) WHERE line IS NOT NULL;
CREATE INDEX queue_merges ON queue (merge_key) WHERE merge_key IS NOT NULL;
CREATE INDEX queue_quiet ON queue (user_id) WHERE reason = 'quiet_hours';
CREATE INDEX queue_ready ON queue (channel, platform, priority, tenant, due_at, id)
    WHERE NOT blocked AND (status = 'queued' OR status = 'retrying');
CREATE INDEX queue_ready_of_tenants ON queue (channel, platform, priority, due_at)
    WHERE tenant <> '' AND NOT blocked AND (status = 'queued' OR status = 'retrying');
CREATE INDEX queue_retries ON queue (channel, priority, retrying_since) WHERE retrying_since IS NOT NULL;
CREATE INDEX queue_wakes ON queue (priority, wake_at, id) WHERE wake_at IS NOT NULL;

-- Table  receipt_polls
DROP TABLE IF EXISTS receipt_polls;
CREATE TABLE receipt_polls (
    reference text NOT NULL,
    provider text NOT NULL,
    delivery_id bigint NOT NULL,
    sent_at bigint NOT NULL,
    due_at bigint NOT NULL,
    PRIMARY KEY (reference, provider)
) WITHOUT ROWID;
-- Triggers and indices on  receipt_polls
CREATE INDEX receipt_polls_due ON receipt_polls (provider, due_at);

-- Table  receipts
DROP TABLE IF EXISTS receipts;
CREATE TABLE receipts (
    fingerprint integer PRIMARY KEY,
    provider text NOT NULL,
    reference text,
    receipt json,
    at bigint NOT NULL
);
-- Triggers and indices on  receipts
CREATE INDEX receipts_by_reference ON receipts (reference) WHERE reference IS NOT NULL;

-- Table  recipients
DROP TABLE IF EXISTS recipients;
CREATE TABLE recipients (
    campaign_id bigint NOT NULL,
    user_id text NOT NULL,
    notification_id bigint NOT NULL,
    fates json NOT NULL,
    waits_for text, actions json NOT NULL DEFAULT '[]', links json NOT NULL DEFAULT '[]',
    PRIMARY KEY (campaign_id, user_id)
) WITHOUT ROWID;
-- Triggers and indices on  recipients
CREATE INDEX recipients_waiting ON recipients (campaign_id, waits_for, notification_id) WHERE waits_for IS NOT NULL;

-- Table  report_changes
DROP TABLE IF EXISTS report_changes;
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
INSERT INTO report_changes VALUES(1799841600000,499956,2,'orders','email','','',NULL,'skipped',1);
INSERT INTO report_changes VALUES(1799841600000,499956,2,'orders','push','','',NULL,'skipped',1);
INSERT INTO report_changes VALUES(1799841600000,499956,2,'orders','inbox','','',NULL,'skipped',1);
INSERT INTO report_changes VALUES(1799841600000,499956,2,'orders','email','main','',NULL,'sent',1);
INSERT INTO report_changes VALUES(1799841600000,499956,2,'orders','inbox','inbox','',NULL,'delivered',1);
INSERT INTO report_changes VALUES(1799841600000,499956,NULL,'login','sms','main','',NULL,'sent',1);
INSERT INTO report_changes VALUES(1799841600000,499956,2,'orders','push','main','',NULL,'sent',1);
INSERT INTO report_changes VALUES(1799841600000,499956,5,'comments','email','','acme',460759449600004098,'skipped',1);
INSERT INTO report_changes VALUES(1799841600000,499956,5,'comments','email','main','acme',460759449600004098,'sent',1);
INSERT INTO report_changes VALUES(1799841600000,499956,6,'comments','inbox','inbox','acme',460759449600004865,'delivered',1);
INSERT INTO report_changes VALUES(1799841600000,499956,NULL,'default','sms','main','',NULL,'dead',1);
INSERT INTO report_changes VALUES(1799841600000,499957,3,'activity','email','','',NULL,'skipped',1);
INSERT INTO report_changes VALUES(1799841600000,499957,3,'activity','email','','',NULL,'skipped',1);
-- Triggers and indices on  report_changes
CREATE INDEX report_changes_by_time ON report_changes (at);

-- Table  reports
DROP TABLE IF EXISTS reports;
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

-- Table  reprieves
DROP TABLE IF EXISTS reprieves;
CREATE TABLE reprieves (
    until bigint NOT NULL,
    id bigint NOT NULL,
    PRIMARY KEY (until, id)
) WITHOUT ROWID;

-- Table  revocations
DROP TABLE IF EXISTS revocations;
CREATE TABLE revocations (
    key integer PRIMARY KEY,
    at bigint NOT NULL
);

-- Table  runs
DROP TABLE IF EXISTS runs;
CREATE TABLE runs (
    id integer PRIMARY KEY,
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
INSERT INTO runs VALUES(460759449600004865,1,'unread','ada','running','default',1799844000000,'[[6,"comments","default",["inbox"],null,null,false,"taken",1799841600000,460759449600004864,{"1":"delivered"},null,null,false,false],[7,"comments","default",["email"],null,null,false,"waiting",1799844000000,null,{},null,null,false,false]]','{}',0,1799841600000,NULL,'acme',NULL,'{}');
-- Triggers and indices on  runs
CREATE INDEX runs_by_broadcast ON runs (broadcast_id, id) WHERE broadcast_id IS NOT NULL;
CREATE INDEX runs_by_status ON runs (status, id) WHERE status <> 'finished';
CREATE INDEX runs_by_tenant ON runs (tenant, id) WHERE tenant <> '';
CREATE INDEX runs_by_user ON runs (user_id, id);
CREATE INDEX runs_by_workflow ON runs (workflow, id);
CREATE INDEX runs_due ON runs (priority, wake_at, id) WHERE wake_at IS NOT NULL;

-- Table  schedules
DROP TABLE IF EXISTS schedules;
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
INSERT INTO schedules VALUES('daily','0 13 * * *',NULL,NULL,NULL,'ada','{"user":"ada","content":{"email":{"subject":"Hi","text":"recurring"}}}',1799841600000,1799841600000,0,1799845200000,'',NULL,NULL,NULL,'');
-- Triggers and indices on  schedules
CREATE INDEX schedules_by_tenant ON schedules (tenant, name) WHERE tenant <> '';
CREATE INDEX schedules_by_user ON schedules (user_id, name);
CREATE INDEX schedules_due ON schedules (next_at) WHERE next_at IS NOT NULL;

-- Table  scoped_choices
DROP TABLE IF EXISTS scoped_choices;
CREATE TABLE scoped_choices (
    user_id text NOT NULL,
    tenant text NOT NULL,
    topic text NOT NULL,
    preferences json NOT NULL,
    history json NOT NULL,
    PRIMARY KEY (user_id, tenant, topic)
);
INSERT INTO scoped_choices VALUES('bo','acme','project','[["*","*",false,1799841600001,"api",null]]','[["*","*",false,1799841600001,"api",null]]');
-- Triggers and indices on  scoped_choices
CREATE INDEX scoped_choices_by_tenant ON scoped_choices (tenant, user_id);

-- Table  secrets
DROP TABLE IF EXISTS secrets;
CREATE TABLE secrets (
    id integer PRIMARY KEY,
    purpose text NOT NULL,
    secret text NOT NULL
);
INSERT INTO secrets VALUES(0,'hashing','a46d687776faa3a499bdd676b19bf7e8509187f60b39653ff91bd4cdfd77d57c');
INSERT INTO secrets VALUES(1,'signing','155033ffbce372a2c8a1292157b717c0769f32ba598e263d03550ae43158ab91');

-- Table  sequence
DROP TABLE IF EXISTS sequence;
CREATE TABLE sequence (last_id bigint NOT NULL, flooded bigint NOT NULL, key_cursor bigint NOT NULL);
INSERT INTO sequence VALUES(460759449600009472,0,0);

-- Table  soft_bounces
DROP TABLE IF EXISTS soft_bounces;
CREATE TABLE soft_bounces (
    key integer PRIMARY KEY,
    in_a_row integer NOT NULL,
    at bigint NOT NULL
);

-- Table  staged_keys
DROP TABLE IF EXISTS staged_keys;
CREATE TABLE staged_keys (
    serial integer PRIMARY KEY,
    key bigint NOT NULL,
    fingerprint bigint NOT NULL,
    notification_id bigint NOT NULL,
    created_at bigint NOT NULL
);

-- Table  subscriptions
DROP TABLE IF EXISTS subscriptions;
CREATE TABLE subscriptions (
    tenant text NOT NULL,
    topic text NOT NULL,
    user_id text NOT NULL,
    since bigint NOT NULL,
    PRIMARY KEY (tenant, topic, user_id)
) WITHOUT ROWID;
INSERT INTO subscriptions VALUES('acme','project','ada',460759449600002816);
INSERT INTO subscriptions VALUES('acme','project','bo',460759449600002816);
-- Triggers and indices on  subscriptions
CREATE INDEX subscriptions_by_user ON subscriptions (user_id, tenant, topic);

-- Table  suppressions
DROP TABLE IF EXISTS suppressions;
CREATE TABLE suppressions (
    key integer PRIMARY KEY,
    channel text NOT NULL,
    address text,
    reason text NOT NULL,
    scope text NOT NULL,
    created_at bigint NOT NULL
, source text, tenant text NOT NULL DEFAULT '');
INSERT INTO suppressions VALUES(2299703875541292118,'email','gone@example.com','bounced','all',1799841600000,NULL,'');
-- Triggers and indices on  suppressions
CREATE INDEX suppressions_by_tenant ON suppressions (tenant, key) WHERE tenant <> '';
CREATE INDEX suppressions_of_tenants ON suppressions (lower(address)) WHERE tenant <> '';

-- Table  sweeps
DROP TABLE IF EXISTS sweeps;
CREATE TABLE sweeps (
    name text PRIMARY KEY,
    position json NOT NULL,
    due_at bigint NOT NULL
) WITHOUT ROWID;
INSERT INTO sweeps VALUES('alerts','[]',1799928000000);
INSERT INTO sweeps VALUES('attempt_references','[]',1799928000000);
INSERT INTO sweeps VALUES('cancel_keys','[]',1799928000000);
INSERT INTO sweeps VALUES('cap_uses','[]',1799906400000);
INSERT INTO sweeps VALUES('early_receipts','[]',1799841900000);
INSERT INTO sweeps VALUES('engagements','[]',1799928000000);
INSERT INTO sweeps VALUES('idempotency_keys','[]',1799928000000);
INSERT INTO sweeps VALUES('inbox','[]',1799928000000);
INSERT INTO sweeps VALUES('inbox_marks','[]',1799928000000);
INSERT INTO sweeps VALUES('receipt_polls','[]',1799848800000);
INSERT INTO sweeps VALUES('receipts','[]',1799892000000);
INSERT INTO sweeps VALUES('revocations','[]',1799856000000);
INSERT INTO sweeps VALUES('runs','[]',1799928000000);
INSERT INTO sweeps VALUES('soft_bounces','[]',1799928000000);
INSERT INTO sweeps VALUES('stray_events','[]',1799928000000);
INSERT INTO sweeps VALUES('threads','[]',1799928000000);

-- Table  template_versions
DROP TABLE IF EXISTS template_versions;
CREATE TABLE template_versions (
    id integer PRIMARY KEY,
    name text NOT NULL,
    version integer NOT NULL,
    document json NOT NULL,
    partials json NOT NULL,
    from_file boolean NOT NULL,
    created_at bigint NOT NULL,
    UNIQUE (name, version)
);
INSERT INTO template_versions VALUES(1,'summary',1,'{"channels":{"email":{"subject":"{{ count }} things happened","text":"{% for item in items %}{{ item.data.what }};{% endfor %}"}}}','{}',1,1799841600000);
INSERT INTO template_versions VALUES(2,'order',1,'{"channels":{"email":{"subject":"Shipped","text":"Order {{ order }}"},"push":{"text":"Order {{ order }}"},"inbox":{"text":"Order {{ order }}"}},"kind":"orders"}','{}',0,1799841600000);
INSERT INTO template_versions VALUES(3,'liked',1,'{"channels":{"email":{"subject":"Liked","text":"{{ what }}"}},"kind":"activity"}','{}',0,1799841600000);
INSERT INTO template_versions VALUES(4,'offer',1,'{"channels":{"email":{"subject":"Offer","text":"Use {{ code }}"}},"kind":"marketing"}','{}',0,1799841600000);
INSERT INTO template_versions VALUES(5,'comment',1,'{"channels":{"email":{"subject":"Comment","html":"<a href=\"https://app.example.com/comments\">Read it</a>"}},"kind":"comments"}','{}',0,1799841600000);
INSERT INTO template_versions VALUES(6,'bell',1,'{"channels":{"inbox":{"title":"{{ tenant.name }}"}},"kind":"comments"}','{}',0,1799841600000);
INSERT INTO template_versions VALUES(7,'step',1,'{"channels":{"email":{"subject":"Unread","text":"step"}},"kind":"comments"}','{}',0,1799841600000);

-- Table  templates
DROP TABLE IF EXISTS templates;
CREATE TABLE templates (
    name text PRIMARY KEY,
    current_id bigint NOT NULL
) WITHOUT ROWID;
INSERT INTO templates VALUES('bell',6);
INSERT INTO templates VALUES('comment',5);
INSERT INTO templates VALUES('liked',3);
INSERT INTO templates VALUES('offer',4);
INSERT INTO templates VALUES('order',2);
INSERT INTO templates VALUES('step',7);

-- Table  tenant_providers
DROP TABLE IF EXISTS tenant_providers;
CREATE TABLE tenant_providers (
    tenant text NOT NULL,
    name text NOT NULL,
    pools json NOT NULL,
    common json NOT NULL,
    sealed text NOT NULL,
    created_at bigint NOT NULL,
    PRIMARY KEY (tenant, name)
);
INSERT INTO tenant_providers VALUES('acme','own','[["push","fcm"],["push","apns"],["push","web"],["push","expo"]]','{"concurrency":16,"type":"http"}','gAAAAABrNbY_e1HD9splgFjB8NIFK3QeICXIEQMJNWPiGejaDBKqO-x4wvmVj-iZ0mpwSx516OoBu7BvnAt8S2SWpsvTOrsAxQJf01twE4p6Fb0KwdkUYi4XdYqRWp2f3aYgF25jmwPsKcMsKqYxrQPdHTY2M2rra64irjU3kFtHMnW2B4EgMpJXDoKS7lklNLJ2qPLYl4o0',1799841600000);

-- Table  tenants
DROP TABLE IF EXISTS tenants;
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
INSERT INTO tenants VALUES('acme','Acme','{"logo":"acme.png"}',NULL,'[]',100,'[["push","apns"],["push","expo"],["push","fcm"],["push","web"]]',0,1799841600000);

-- Table  threads
DROP TABLE IF EXISTS threads;
CREATE TABLE threads (
    key integer PRIMARY KEY,
    thread_id text NOT NULL,
    used_at bigint NOT NULL
);

-- Table  topics
DROP TABLE IF EXISTS topics;
CREATE TABLE topics (
    tenant text NOT NULL,
    name text NOT NULL,
    size bigint NOT NULL,
    PRIMARY KEY (tenant, name)
) WITHOUT ROWID;
INSERT INTO topics VALUES('acme','project',2);

-- Table  unrouted
DROP TABLE IF EXISTS unrouted;
CREATE TABLE unrouted (
    priority text NOT NULL,
    id bigint NOT NULL,
    PRIMARY KEY (priority, id)
) WITHOUT ROWID;

-- Table  users
DROP TABLE IF EXISTS users;
CREATE TABLE users (
    id text PRIMARY KEY,
    email_key text,
    phone text,
    profile json NOT NULL,
    preferences json NOT NULL,
    created_at bigint NOT NULL
, erasing boolean NOT NULL DEFAULT false) WITHOUT ROWID;
INSERT INTO users VALUES('ada','ada@example.com','+12025550142','{"name":"Ada","email":"ada@example.com","phone":"+12025550142","attributes":{"plan":"gold"}}','[]',1799841600000,0);
INSERT INTO users VALUES('bo','bo@example.com',NULL,'{"email":"bo@example.com","locale":"pt-BR","timezone":"America/Sao_Paulo"}','[["orders","*",false,1799841600000,"api",null]]',1799841600000,0);
INSERT INTO users VALUES('cy','cy@example.com',NULL,'{"email":"cy@example.com","uploaded":["email"]}','[]',1799841600000,0);
-- Triggers and indices on  users
CREATE INDEX choosers_by_email ON users (email_key) WHERE CAST(preferences AS varchar) <> '[]';
CREATE INDEX choosers_by_phone ON users (phone) WHERE CAST(preferences AS varchar) <> '[]';
CREATE INDEX choosers_elsewhere ON users (id)
    WHERE CAST(preferences AS varchar) <> '[]' AND profile ->> 'addresses' IS NOT NULL;
CREATE INDEX users_by_email ON users (email_key) WHERE email_key IS NOT NULL;
CREATE INDEX users_by_phone ON users (phone) WHERE phone IS NOT NULL;

-- Table  webhook_events
DROP TABLE IF EXISTS webhook_events;
CREATE TABLE webhook_events (
    id integer PRIMARY KEY,
    webhook text NOT NULL,
    user_id text,
    body json NOT NULL,
    tries integer NOT NULL,
    due_at bigint NOT NULL
, priority text NOT NULL DEFAULT 'default', happened_at bigint NOT NULL DEFAULT 0, queued_at bigint NOT NULL DEFAULT 0, tried_at bigint NOT NULL DEFAULT 0, dead_at bigint, last_error text);
INSERT INTO webhook_events VALUES(460759449600006400,'backend','ada','{"type":"delivery.dead","timestamp":"2027-01-13T12:00:00.000Z","data":{"id":"dlv_0664f24738501701","channel":"sms","to":"+12025550142","status":"dead","reason":null,"provider":"main","attempts":1,"attempted":[{"provider":"main","to":"+12025550142","reference":null}],"due_at":"2027-01-13T12:00:00Z","merged_into":null,"waiting_for":null,"waiting_detail":null,"notification":"ntf_0664f24738501700","user":"ada","detail":"The provider failed: HTTP 503","tenant":null}}',1,1799842288476,'default',1799841600000,1799841600000,1799841600000,NULL,'HTTP 503');
-- Triggers and indices on  webhook_events
CREATE INDEX webhook_events_by_user ON webhook_events (user_id, id);
CREATE INDEX webhook_events_dead ON webhook_events (webhook, id) WHERE dead_at IS NOT NULL;
CREATE INDEX webhook_events_due ON webhook_events (webhook, priority, due_at, id) WHERE dead_at IS NULL;
CREATE INDEX webhook_events_queued ON webhook_events (webhook, priority, queued_at) WHERE dead_at IS NULL;

-- Table  webhook_health
DROP TABLE IF EXISTS webhook_health;
CREATE TABLE webhook_health (
    webhook text PRIMARY KEY,
    breaker_open boolean NOT NULL,
    last_error text,
    last_error_at bigint
) WITHOUT ROWID;
INSERT INTO webhook_health VALUES('backend',0,'HTTP 503',1799841600000);

-- Table  workflow_versions
DROP TABLE IF EXISTS workflow_versions;
CREATE TABLE workflow_versions (
    id integer PRIMARY KEY,
    name text NOT NULL,
    version integer NOT NULL,
    document json NOT NULL,
    from_file boolean NOT NULL,
    created_at bigint NOT NULL,
    UNIQUE (name, version)
);
INSERT INTO workflow_versions VALUES(1,'unread',1,'{"steps":[{"name":"bell","template":"bell"},{"name":"mail","template":"step","after":"40m"}]}',0,1799841600000);

-- Table  workflows
DROP TABLE IF EXISTS workflows;
CREATE TABLE workflows (
    name text PRIMARY KEY,
    current_id bigint NOT NULL
) WITHOUT ROWID;
INSERT INTO workflows VALUES('unread',1);

-- Views
DROP VIEW IF EXISTS deliveries;
CREATE VIEW deliveries AS
    SELECT id, channel, address, status, provider FROM queue
    UNION ALL
    SELECT id, channel, address, status, provider FROM history;

COMMIT TRANSACTION;
