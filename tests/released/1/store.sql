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
);
INSERT INTO actions VALUES(460759449600000512,460759449600000000,'api','suppress','sup_1adc2d22793d0a08',1799841600000);
INSERT INTO actions VALUES(460759449600000768,460759449600000000,'api','put_template','order',1799841600000);
INSERT INTO actions VALUES(460759449600001024,460759449600000000,'api','put_template','liked',1799841600000);
INSERT INTO actions VALUES(460759449600001280,460759449600000000,'api','put_template','offer',1799841600000);
INSERT INTO actions VALUES(460759449600003328,460759449600000000,'api','pause_lane','sms/default',1799841600000);
INSERT INTO actions VALUES(460759449600005120,460759449600000000,'api','create_audience','aud_0664f24738501300',1799841600000);
INSERT INTO actions VALUES(460759449600005632,460759449600000000,'api','create_campaign','cmp_0664f24738501500',1799841600000);
INSERT INTO actions VALUES(460759449600005888,460759449600000000,'api','start_campaign','cmp_0664f24738501500',1799841600000);

-- Table  alerts
DROP TABLE IF EXISTS alerts;
CREATE TABLE alerts (
    subject text PRIMARY KEY,
    type text NOT NULL,
    detail text NOT NULL,
    raised_at bigint NOT NULL,
    active_until bigint NOT NULL
) WITHOUT ROWID;
INSERT INTO alerts VALUES('dead/sms','alert.dead_letters','Deliveries by sms have run out of retries. See `tidings dead-letters`.',1799841600000,1799845200000);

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
INSERT INTO api_keys VALUES(460759449600000000,'admin','admin','a401962fceedd9fb2fa4a0be580ce49f9e74993943dc7db6be3c1efe42c6630e','tid_f858f5',1799841600000,NULL);

-- Table  attachments
DROP TABLE IF EXISTS attachments;
CREATE TABLE attachments (
    notification_id integer PRIMARY KEY,
    files json NOT NULL
);
INSERT INTO attachments VALUES(460759449600003840,'[{"filename":"note.txt","content_base64":"bm90ZQ==","content_type":"application/octet-stream"}]');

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
);
INSERT INTO audiences VALUES(460759449600004864,NULL,'["code"]',1799841600000,1,0,0,'[]',NULL);

-- Table  buckets
DROP TABLE IF EXISTS buckets;
CREATE TABLE buckets (
    provider text PRIMARY KEY,
    tokens double precision NOT NULL,
    at bigint NOT NULL
) WITHOUT ROWID;
INSERT INTO buckets VALUES('main',995.0,1799841600000);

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
);
INSERT INTO campaigns VALUES(460759449600005376,NULL,460759449600004864,4,'marketing','["email"]','{}','{"code":0}',NULL,1799843400000,1,NULL,5872645246567220866,1799841600000,'scheduled','',0.0,'{"left":0,"bounced":0,"complained":0}',NULL,NULL,NULL,0);
-- Triggers and indices on  campaigns
CREATE INDEX campaigns_by_audience ON campaigns (audience_id);
CREATE INDEX campaigns_by_key ON campaigns (idempotency_key) WHERE idempotency_key IS NOT NULL;
CREATE INDEX campaigns_open ON campaigns (id) WHERE ended_at IS NULL;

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
INSERT INTO counters VALUES('campaign/460759449600005376/pending',0,1);
INSERT INTO counters VALUES('depth/email/default',0,1);
INSERT INTO counters VALUES('depth/inbox/default',0,0);
INSERT INTO counters VALUES('depth/push/default',0,0);
INSERT INTO counters VALUES('depth/sms/default',0,1);
INSERT INTO counters VALUES('depth/sms/transactional',0,0);
INSERT INTO counters VALUES('minute/029997360/failed',0,1);
INSERT INTO counters VALUES('minute/029997360/left/default',0,3);
INSERT INTO counters VALUES('minute/029997360/left/transactional',0,1);
INSERT INTO counters VALUES('minute/029997360/retried',0,1);
INSERT INTO counters VALUES('segments/1799798400000',0,2);

-- Table  devices
DROP TABLE IF EXISTS devices;
CREATE TABLE devices (
    id integer PRIMARY KEY,
    user_id text NOT NULL,
    platform text NOT NULL,
    token text NOT NULL UNIQUE,
    keys json,
    created_at bigint NOT NULL
);
INSERT INTO devices VALUES(460759449600000256,'ada','fcm','token-of-ada',NULL,1799841600000);
-- Triggers and indices on  devices
CREATE INDEX devices_by_user ON devices (user_id);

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
);
INSERT INTO history VALUES(460759449600001537,'ada','email','','default','ada@example.com',1799841600000,'sent',NULL,'main',1,NULL,'[[1799841600000,"queued",null,null],[1799841600000,"sending","main",null],[1799841600000,"sent","main",null]]','{}',0);
INSERT INTO history VALUES(460759449600001538,'ada','push','fcm','default','token-of-ada',1799841600000,'sent',NULL,'main',1,NULL,'[[1799841600000,"queued",null,null],[1799841600000,"sending","main",null],[1799841600000,"sent","main",null]]','{}',0);
INSERT INTO history VALUES(460759449600001539,'ada','inbox','','default','ada',1799841600000,'delivered',NULL,'inbox',1,NULL,'[[1799841600000,"queued",null,null],[1799841600000,"sending","inbox",null],[1799841600000,"delivered","inbox",null]]','{}',0);
INSERT INTO history VALUES(460759449600001793,'bo','email','','default','bo@example.com',1799841600000,'skipped','opted_out',NULL,0,NULL,'[[1799841600000,"skipped",null,"The user has turned off orders on email."]]','{}',0);
INSERT INTO history VALUES(460759449600001794,'bo','push','','default',NULL,1799841600000,'skipped','no_address',NULL,0,NULL,'[[1799841600000,"skipped",null,"The user has no device."]]','{}',0);
INSERT INTO history VALUES(460759449600001795,'bo','inbox','','default','bo',1799841600000,'skipped','opted_out',NULL,0,NULL,'[[1799841600000,"skipped",null,"The user has turned off orders on inbox."]]','{}',0);
INSERT INTO history VALUES(460759449600002305,'ada','sms','','transactional','+12025550142',1799841600000,'sent',NULL,'main',1,NULL,'[[1799841600000,"queued",null,null],[1799841600000,"sending","main",null],[1799841600000,"sent","main",null]]','{"expires_at":1799841900000,"sensitive":true}',0);
INSERT INTO history VALUES(460759449600002561,'ada','sms','','default','+12025550142',1799841600000,'dead',NULL,'main',1,NULL,'[[1799841600000,"queued",null,null],[1799841600000,"sending","main",null],[1799841600000,"dead","main","The provider failed: HTTP 503"]]','{}',0);
INSERT INTO history VALUES(460759449600004097,'ada','email','','default','ada@example.com',1799845200000,'skipped','merged',NULL,0,NULL,'[[1799841600000,"skipped",null,"Gathered into a digest due at 2027-01-13T13:00:00.000Z."]]','{"merged_into":460759449600004353}',0);
INSERT INTO history VALUES(460759449600004609,'ada','email','','default','ada@example.com',1799845200000,'skipped','merged',NULL,0,NULL,'[[1799841600000,"skipped",null,"Gathered into a digest due at 2027-01-13T13:00:00.000Z."]]','{"merged_into":460759449600004353}',0);
-- Triggers and indices on  history
CREATE INDEX history_by_address ON history (shelf, lower(address)) WHERE address IS NOT NULL;
CREATE INDEX history_by_reference ON history (reference) WHERE reference IS NOT NULL;
CREATE INDEX history_by_status ON history (status, id) WHERE status <> 'sent';

-- Table  idempotency_keys
DROP TABLE IF EXISTS idempotency_keys;
CREATE TABLE idempotency_keys (
    key integer PRIMARY KEY,
    fingerprint bigint NOT NULL,
    notification_id bigint NOT NULL,
    created_at bigint NOT NULL
);
INSERT INTO idempotency_keys VALUES(1635180855250850153,4293672653207354399,460759449600001536,1799841600000);

-- Table  inbox
DROP TABLE IF EXISTS inbox;
CREATE TABLE inbox (
    user_id text NOT NULL,
    seq bigint NOT NULL,
    delivery_id bigint NOT NULL,
    content json NOT NULL,
    read boolean NOT NULL,
    created_at bigint NOT NULL,
    PRIMARY KEY (user_id, seq)
) WITHOUT ROWID;
INSERT INTO inbox VALUES('ada',460759449600002048,460759449600001539,'{"text":"Order 1042"}',0,1799841600000);
-- Triggers and indices on  inbox
CREATE INDEX inbox_unread ON inbox (user_id, seq) WHERE NOT read;

-- Table  inbox_reads
DROP TABLE IF EXISTS inbox_reads;
CREATE TABLE inbox_reads (
    user_id text PRIMARY KEY,
    seq bigint NOT NULL
) WITHOUT ROWID;

-- Table  members
DROP TABLE IF EXISTS members;
CREATE TABLE members (
    audience_id bigint NOT NULL,
    user_id text NOT NULL,
    line bigint,
    cells json,
    PRIMARY KEY (audience_id, user_id)
) WITHOUT ROWID;
INSERT INTO members VALUES(460759449600004864,'cy',2,'["SPRING"]');

-- Table  migrations
DROP TABLE IF EXISTS migrations;
CREATE TABLE migrations (version integer PRIMARY KEY, applied_at bigint NOT NULL);
INSERT INTO migrations VALUES(1,1799841600000);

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
);
INSERT INTO notifications VALUES(460759449600001536,'ada',2,'orders','default','{"order":1042}','{}',1799841600000,NULL,0);
INSERT INTO notifications VALUES(460759449600001792,'bo',2,'orders','default','{"order":1043}','{}',1799841600000,NULL,0);
INSERT INTO notifications VALUES(460759449600002304,'ada',NULL,'login','transactional',NULL,'{"expires_at":1799841900000}',1799841600000,NULL,0);
INSERT INTO notifications VALUES(460759449600002560,'ada',NULL,'default','default','{}','{"content":{"sms":{"text":"dead"}}}',1799841600000,NULL,0);
INSERT INTO notifications VALUES(460759449600002816,NULL,NULL,'default','default','{}','{"to":{"email":"guest@example.com"},"content":{"email":{"subject":"Hi","text":"retrying"}}}',1799841600000,NULL,0);
INSERT INTO notifications VALUES(460759449600003584,'ada',NULL,'default','default','{}','{"content":{"sms":{"text":"queued"}}}',1799841600000,NULL,0);
INSERT INTO notifications VALUES(460759449600003840,'ada',NULL,'default','default','{}','{"content":{"email":{"subject":"Hi","text":"scheduled"}},"send_at":1799843400000,"attachments":4}',1799841600000,NULL,0);
INSERT INTO notifications VALUES(460759449600004096,'ada',3,'activity','default','{"what":"one"}','{}',1799841600000,NULL,0);
INSERT INTO notifications VALUES(460759449600004352,'ada',1,'activity','bulk','{}','{"channels":["email"],"digest":true}',1799841600000,NULL,0);
INSERT INTO notifications VALUES(460759449600004608,'ada',3,'activity','default','{"what":"two"}','{}',1799841600000,NULL,0);
-- Triggers and indices on  notifications
CREATE INDEX notifications_by_campaign ON notifications (campaign_id, id) WHERE campaign_id IS NOT NULL;
CREATE INDEX notifications_by_user ON notifications (shelf, user_id) WHERE user_id IS NOT NULL;

-- Table  opt_outs
DROP TABLE IF EXISTS opt_outs;
CREATE TABLE opt_outs (
    key integer PRIMARY KEY,
    choices json NOT NULL
);

-- Table  partials
DROP TABLE IF EXISTS partials;
CREATE TABLE partials (
    name text PRIMARY KEY,
    source text NOT NULL,
    from_file boolean NOT NULL
);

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
    source text,
    PRIMARY KEY (user_id, set_at, kind, channel, enabled)
) WITHOUT ROWID;
INSERT INTO preference_history VALUES('bo',1799841600000,'orders','*',0,'api');

-- Table  provider_health
DROP TABLE IF EXISTS provider_health;
CREATE TABLE provider_health (
    provider text PRIMARY KEY,
    breaker_open boolean NOT NULL,
    last_error text,
    at bigint NOT NULL
) WITHOUT ROWID;
INSERT INTO provider_health VALUES('inbox',0,NULL,1799841600000);
INSERT INTO provider_health VALUES('main',0,NULL,1799841600000);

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
);
INSERT INTO queue VALUES(460759449600002817,NULL,'email','','default','guest@example.com',1799842289507,'retrying',NULL,'main',1,NULL,'[[1799841600000,"queued",null,null],[1799841600000,"sending","main",null],[1799841600000,"retrying","main","The provider failed: HTTP 503"]]','{"tries":1}',2446676654903801900,460759449600002817,0,NULL,NULL,NULL);
INSERT INTO queue VALUES(460759449600003585,'ada','sms','','default','+12025550142',1799841600000,'queued',NULL,NULL,0,NULL,'[[1799841600000,"queued",null,null]]','{}',7154856840164866191,460759449600003585,0,NULL,NULL,NULL);
INSERT INTO queue VALUES(460759449600003841,'ada','email','','default','ada@example.com',1799843400000,'scheduled','send_at',NULL,0,NULL,'[[1799841600000,"scheduled",null,"Held until 2027-01-13T12:30:00.000Z, as the sender asked."]]','{}',NULL,0,0,1799843400000,NULL,NULL);
INSERT INTO queue VALUES(460759449600004353,'ada','email','','bulk','ada@example.com',1799845200000,'scheduled','merging',NULL,0,NULL,'[[1799841600000,"scheduled",null,"Gathering until 2027-01-13T13:00:00.000Z."]]','{"count":2,"sources":[460759449600004096,460759449600004608]}',NULL,0,0,1799845200000,NULL,5237447759250117577);
-- Triggers and indices on  queue
CREATE INDEX queue_by_status ON queue (status, id) WHERE status = 'scheduled' OR status = 'retrying';
CREATE INDEX queue_leases ON queue (lease_until) WHERE lease_until IS NOT NULL;
CREATE INDEX queue_lines ON queue (line, position, id) WHERE line IS NOT NULL;
CREATE INDEX queue_merges ON queue (merge_key) WHERE merge_key IS NOT NULL;
CREATE INDEX queue_quiet ON queue (user_id) WHERE reason = 'quiet_hours';
CREATE INDEX queue_ready ON queue (channel, platform, priority, due_at, id)
    WHERE NOT blocked AND (status = 'queued' OR status = 'retrying');
CREATE INDEX queue_wakes ON queue (priority, wake_at, id) WHERE wake_at IS NOT NULL;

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
    waits_for text,
    PRIMARY KEY (campaign_id, user_id)
) WITHOUT ROWID;
-- Triggers and indices on  recipients
CREATE INDEX recipients_waiting ON recipients (campaign_id, waits_for, notification_id) WHERE waits_for IS NOT NULL;

-- Table  reprieves
DROP TABLE IF EXISTS reprieves;
CREATE TABLE reprieves (
    until bigint NOT NULL,
    id bigint NOT NULL,
    PRIMARY KEY (until, id)
) WITHOUT ROWID;

-- Table  secrets
DROP TABLE IF EXISTS secrets;
CREATE TABLE secrets (
    id integer PRIMARY KEY,
    purpose text NOT NULL,
    secret text NOT NULL
);
INSERT INTO secrets VALUES(0,'hashing','17c9c0d35c7b589736fa76f9b212b82b5a716699165eb0100cb3f18beaf55cdc');
INSERT INTO secrets VALUES(1,'signing','589b2d7d7362fd0fdd2ffdfcd766347ce003b2a76582df7787b8fdcb070034c5');

-- Table  sequence
DROP TABLE IF EXISTS sequence;
CREATE TABLE sequence (last_id bigint NOT NULL, flooded bigint NOT NULL, key_cursor bigint NOT NULL);
INSERT INTO sequence VALUES(460759449600006144,0,0);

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

-- Table  suppressions
DROP TABLE IF EXISTS suppressions;
CREATE TABLE suppressions (
    key integer PRIMARY KEY,
    channel text NOT NULL,
    address text,
    reason text NOT NULL,
    scope text NOT NULL,
    created_at bigint NOT NULL
);
INSERT INTO suppressions VALUES(1935471565948652040,'email','gone@example.com','bounced','all',1799841600000);

-- Table  sweeps
DROP TABLE IF EXISTS sweeps;
CREATE TABLE sweeps (
    name text PRIMARY KEY,
    position json NOT NULL,
    due_at bigint NOT NULL
) WITHOUT ROWID;
INSERT INTO sweeps VALUES('alerts','[]',1799928000000);
INSERT INTO sweeps VALUES('cap_uses','[]',1799906400000);
INSERT INTO sweeps VALUES('early_receipts','[]',1799841900000);
INSERT INTO sweeps VALUES('idempotency_keys','[]',1799928000000);
INSERT INTO sweeps VALUES('inbox','[]',1799928000000);
INSERT INTO sweeps VALUES('inbox_reads','[]',1799928000000);
INSERT INTO sweeps VALUES('receipts','[]',1799892000000);
INSERT INTO sweeps VALUES('soft_bounces','[]',1799928000000);
INSERT INTO sweeps VALUES('stray_events','[]',1799928000000);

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

-- Table  templates
DROP TABLE IF EXISTS templates;
CREATE TABLE templates (
    name text PRIMARY KEY,
    current_id bigint NOT NULL
) WITHOUT ROWID;
INSERT INTO templates VALUES('liked',3);
INSERT INTO templates VALUES('offer',4);
INSERT INTO templates VALUES('order',2);
INSERT INTO templates VALUES('summary',1);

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
) WITHOUT ROWID;
INSERT INTO users VALUES('ada','ada@example.com','+12025550142','{"name":"Ada","email":"ada@example.com","phone":"+12025550142","attributes":{"plan":"gold"}}','[]',1799841600000);
INSERT INTO users VALUES('bo','bo@example.com',NULL,'{"email":"bo@example.com","locale":"pt-BR","timezone":"America/Sao_Paulo"}','[["orders","*",false,1799841600000,"api"]]',1799841600000);
INSERT INTO users VALUES('cy','cy@example.com',NULL,'{"email":"cy@example.com"}','[]',1799841600000);
-- Triggers and indices on  users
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
);
INSERT INTO webhook_events VALUES(460759449600003072,'backend','ada','{"type":"delivery.dead","timestamp":"2027-01-13T12:00:00.000Z","data":{"id":"dlv_0664f24738500a01","channel":"sms","to":"+12025550142","status":"dead","reason":null,"provider":"main","attempts":1,"due_at":"2027-01-13T12:00:00Z","merged_into":null,"notification":"ntf_0664f24738500a00","user":"ada","detail":"The provider failed: HTTP 503"}}',1,1799842278296);
-- Triggers and indices on  webhook_events
CREATE INDEX webhook_events_by_user ON webhook_events (user_id, id);
CREATE INDEX webhook_events_due ON webhook_events (webhook, due_at, id);

-- Views
DROP VIEW IF EXISTS deliveries;
CREATE VIEW deliveries AS
    SELECT id, channel, address, status, provider FROM queue
    UNION ALL
    SELECT id, channel, address, status, provider FROM history;

COMMIT TRANSACTION;
