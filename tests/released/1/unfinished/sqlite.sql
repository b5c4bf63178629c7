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
INSERT INTO actions VALUES(460759449600001792,460759449600000000,'api','erase_user','',1799841600000);
INSERT INTO actions VALUES(460759449600005888,460759449600000000,'api','put_template','moved',1799841600000);
INSERT INTO actions VALUES(460759449600006144,460759449600000000,'api','put_template','liked',1799841600000);
INSERT INTO actions VALUES(460759449600007680,460759449600000000,'api','put_template','offer',1799841600000);
INSERT INTO actions VALUES(460759449600007936,460759449600000000,'api','pause_lane','email/bulk',1799841600000);
INSERT INTO actions VALUES(460759449600008448,460759449600000000,'api','create_audience','aud_0664f24738502000',1799841600000);
INSERT INTO actions VALUES(460759449600008960,460759449600000000,'api','create_campaign','cmp_0664f24738502200',1799841600000);
INSERT INTO actions VALUES(460759449600009216,460759449600000000,'api','start_campaign','cmp_0664f24738502200',1799841600000);
INSERT INTO actions VALUES(460759449600010240,460759449600000000,'api','pause_campaign','cmp_0664f24738502200',1799841600000);
INSERT INTO actions VALUES(460759449600010496,460759449600000000,'api','resume_lane','email/bulk',1799841600000);
INSERT INTO actions VALUES(460759449600011008,460759449600000000,'api','create_audience','aud_0664f24738502a00',1799841600000);
INSERT INTO actions VALUES(460759449600011520,460759449600000000,'api','create_campaign','cmp_0664f24738502c00',1799841600000);
INSERT INTO actions VALUES(460759449600011776,460759449600000000,'api','start_campaign','cmp_0664f24738502c00',1799841600000);
INSERT INTO actions VALUES(460759449600012288,460759449600000000,'api','pause_lane','push/default',1799841600000);
INSERT INTO actions VALUES(460759449600013568,460759449600000000,'api','pause_provider','twilio',1799841600000);

-- Table  alerts
DROP TABLE IF EXISTS alerts;
CREATE TABLE alerts (
    subject text PRIMARY KEY,
    type text NOT NULL,
    detail text NOT NULL,
    raised_at bigint NOT NULL,
    active_until bigint NOT NULL
) WITHOUT ROWID;
INSERT INTO alerts VALUES('dead/push','alert.dead_letters','Deliveries by push have run out of retries. See `tidings dead-letters`.',1799841600000,1799845200000);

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
INSERT INTO api_keys VALUES(460759449600000000,'admin','admin','8617f1ac2494fe597bf7bef0cfa510e8193a1a015fa20517e5cbcacc375aa02b','tid_961844',1799841600000,NULL);
INSERT INTO api_keys VALUES(460759449600014336,'admin','admin','0ea17f80e6d97a8eb7831d2338c76380723f583fec3007c2f228c06dbda13f48','tid_82425c',1799841600000,NULL);
INSERT INTO api_keys VALUES(460759449600015104,'admin','admin','5424d0fd7cc25681e38fc06aa953b2b962b496fecba2ca85035c508dea724961','tid_bb40c5',1799841600000,NULL);
INSERT INTO api_keys VALUES(460759449600015360,'admin','admin','9d30af8509c9ca7b96a28c4ce2ce74d55a5b7c3363531f4c46c6a4e16c4430ff','tid_8f8585',1799841600000,NULL);

-- Table  attachments
DROP TABLE IF EXISTS attachments;
CREATE TABLE attachments (
    notification_id integer PRIMARY KEY,
    files json NOT NULL
);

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
INSERT INTO audiences VALUES(460759449600008192,NULL,'["code"]',1799841600000,3,0,0,'[]',NULL);
INSERT INTO audiences VALUES(460759449600010752,NULL,'["code"]',1799841600000,3,0,0,'[]',NULL);

-- Table  buckets
DROP TABLE IF EXISTS buckets;
CREATE TABLE buckets (
    provider text PRIMARY KEY,
    tokens double precision NOT NULL,
    at bigint NOT NULL
) WITHOUT ROWID;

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
INSERT INTO campaigns VALUES(460759449600008704,NULL,460759449600008192,4,'marketing','["email"]','{}','{"code":0}',NULL,NULL,3,NULL,5182959542772074512,1799841600000,'paused','paused-2',1799841600000.0,'{"left":0,"bounced":0,"complained":0}',NULL,1799841600000,NULL,0);
INSERT INTO campaigns VALUES(460759449600011264,NULL,460759449600010752,4,'marketing','["email"]','{}','{"code":0}',0.0016666666666666668,NULL,3,NULL,1101414663784556142,1799841600000,'running','running-0',1799842200000.0,'{"left":0,"bounced":0,"complained":0}',NULL,1799841600000,NULL,0);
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
INSERT INTO cap_uses VALUES('capped',460759449600005377,'tips','email',1799841600000);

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
INSERT INTO counters VALUES('campaign/460759449600008704/awaiting_turn',0,3);
INSERT INTO counters VALUES('campaign/460759449600008704/in_lanes',0,0);
INSERT INTO counters VALUES('campaign/460759449600008704/pending',0,0);
INSERT INTO counters VALUES('campaign/460759449600008704/queued',0,0);
INSERT INTO counters VALUES('campaign/460759449600008704/scheduled',0,3);
INSERT INTO counters VALUES('campaign/460759449600011264/in_lanes',0,0);
INSERT INTO counters VALUES('campaign/460759449600011264/left',0,1);
INSERT INTO counters VALUES('campaign/460759449600011264/pending',0,2);
INSERT INTO counters VALUES('campaign/460759449600011264/queued',0,0);
INSERT INTO counters VALUES('campaign/460759449600011264/sent',0,1);
INSERT INTO counters VALUES('depth/email/bulk',0,1);
INSERT INTO counters VALUES('depth/email/default',0,4);
INSERT INTO counters VALUES('depth/inbox/default',0,0);
INSERT INTO counters VALUES('depth/push/default',0,2);
INSERT INTO counters VALUES('depth/sms/default',0,1);
INSERT INTO counters VALUES('depth/sms/transactional',0,1);
INSERT INTO counters VALUES('minute/029997360/failed',0,2);
INSERT INTO counters VALUES('minute/029997360/left/bulk',0,1);
INSERT INTO counters VALUES('minute/029997360/left/default',0,8);
INSERT INTO counters VALUES('minute/029997360/retried',0,5);
INSERT INTO counters VALUES('unrouted/default',0,21);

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
INSERT INTO devices VALUES(460759449600002816,'dead','fcm','token-of-dead',NULL,1799841600000);
INSERT INTO devices VALUES(460759449600012544,'queued','fcm','token-of-queued',NULL,1799841600000);
INSERT INTO devices VALUES(460759449600013056,'expiring','fcm','token-of-expiring',NULL,1799841600000);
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
INSERT INTO history VALUES(460759449600000257,'member','email','','default','member@example.com',1799841600000,'sent',NULL,'main',1,NULL,'[[1799841600000,"queued",null,null],[1799841600000,"sending","main",null],[1799841600000,"sent","main",null]]','{}',0);
INSERT INTO history VALUES(460759449600000513,NULL,'email','','default','guest@example.com',1799841600000,'sent',NULL,'main',1,NULL,'[[1799841600000,"queued",null,null],[1799841600000,"sending","main",null],[1799841600000,"sent","main",null]]','{}',0);
INSERT INTO history VALUES(460759449600000769,'member','inbox','','default','member',1799841600000,'delivered',NULL,'inbox',1,NULL,'[[1799841600000,"queued",null,null],[1799841600000,"sending","inbox",null],[1799841600000,"delivered","inbox",null]]','{}',0);
INSERT INTO history VALUES(460759449600002049,'sent','email','','default','sent@example.com',1799841600000,'sent',NULL,'main',1,NULL,'[[1799841600000,"queued",null,null],[1799841600000,"sending","main",null],[1799841600000,"sent","main",null]]','{}',0);
INSERT INTO history VALUES(460759449600002305,'sent-by-reference','sms','','default','+12025550101',1799841600000,'sent',NULL,'twilio',1,'SM-sent-by-reference','[[1799841600000,"queued",null,null],[1799841600000,"sending","twilio",null],[1799841600000,"sent","twilio",null]]','{}',0);
INSERT INTO history VALUES(460759449600002561,'failed-over','email','','default','failed-over@example.com',1799841600000,'sent',NULL,'backup',2,NULL,'[[1799841600000,"queued",null,null],[1799841600000,"sending","main",null],[1799841600000,"retrying","main","The provider failed: HTTP 503"],[1799841600000,"sending","backup",null],[1799841600000,"sent","backup",null]]','{"tried":{"main":"temporary"}}',0);
INSERT INTO history VALUES(460759449600003073,'dead','push','fcm','default','token-of-dead',1799841600000,'dead',NULL,'main',1,NULL,'[[1799841600000,"queued",null,null],[1799841600000,"sending","main",null],[1799841600000,"dead","main","The provider failed: HTTP 503"]]','{}',0);
INSERT INTO history VALUES(460759449600004353,'uncertain','email','','bulk','uncertain@example.com',1799841600000,'uncertain',NULL,'main',1,NULL,'[[1799841600000,"queued",null,null],[1799841600000,"sending","main",null],[1799841600000,"uncertain","main","No answer came, so it may have left: No answer: the connection closed"]]','{}',0);
INSERT INTO history VALUES(460759449600004865,'cancelled','email','','default','cancelled@example.com',1799843400000,'cancelled',NULL,NULL,0,NULL,'[[1799841600000,"scheduled",null,"Held until 2027-01-13T12:30:00.000Z, as the sender asked."],[1799841600000,"cancelled",null,"Cancelled before it left."]]','{}',0);
INSERT INTO history VALUES(460759449600005377,'capped','email','','default','capped@example.com',1799841600000,'sent',NULL,'main',1,NULL,'[[1799841600000,"queued",null,null],[1799841600000,"sending","main",null],[1799841600000,"sent","main",null]]','{"counted":true}',0);
INSERT INTO history VALUES(460759449600006401,'member','email','','default','member@example.com',1799841900000,'skipped','merged',NULL,0,NULL,'[[1799841600000,"scheduled",null,"Held until 2027-01-13T12:05:00.000Z for others with its key."],[1799841600000,"skipped",null,"Replaced by a newer one with its collapse key."]]','{"count":1,"merged_into":460759449600006657}',0);
INSERT INTO history VALUES(460759449600006913,'member','email','','default','member@example.com',1799845200000,'skipped','merged',NULL,0,NULL,'[[1799841600000,"skipped",null,"Gathered into a digest due at 2027-01-13T13:00:00.000Z."]]','{"merged_into":460759449600007169}',0);
INSERT INTO history VALUES(460759449600007425,'member','email','','default','member@example.com',1799845200000,'skipped','merged',NULL,0,NULL,'[[1799841600000,"skipped",null,"Gathered into a digest due at 2027-01-13T13:00:00.000Z."]]','{"merged_into":460759449600007169}',0);
INSERT INTO history VALUES(460759449600012033,'running-0','email','','bulk','running-0@example.com',1799841600000,'sent',NULL,'main',1,NULL,'[[1799841600000,"queued",null,null],[1799841600000,"sending","main",null],[1799841600000,"sent","main",null]]','{"campaign_id":460759449600011264}',0);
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
INSERT INTO inbox VALUES('member',460759449600001024,460759449600000769,'{"text":"inbox"}',0,1799841600000);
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
INSERT INTO members VALUES(460759449600008192,'paused-0',2,'["paused-0"]');
INSERT INTO members VALUES(460759449600008192,'paused-1',3,'["paused-1"]');
INSERT INTO members VALUES(460759449600008192,'paused-2',4,'["paused-2"]');
INSERT INTO members VALUES(460759449600010752,'running-0',2,'["running-0"]');
INSERT INTO members VALUES(460759449600010752,'running-1',3,'["running-1"]');
INSERT INTO members VALUES(460759449600010752,'running-2',4,'["running-2"]');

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
INSERT INTO notifications VALUES(460759449600000256,'member',NULL,'orders','default','{}','{"content":{"email":{"subject":"Hello","text":"member"}}}',1799841600000,NULL,0);
INSERT INTO notifications VALUES(460759449600000512,NULL,NULL,'orders','default','{}','{"to":{"email":"guest@example.com"},"content":{"email":{"subject":"Hello","text":"guest"}}}',1799841600000,NULL,0);
INSERT INTO notifications VALUES(460759449600000768,'member',NULL,'orders','default','{}','{"content":{"inbox":{"text":"inbox"}}}',1799841600000,NULL,0);
INSERT INTO notifications VALUES(460759449600002048,'sent',NULL,'orders','default','{}','{"content":{"email":{"subject":"Hello","text":"sent"}}}',1799841600000,NULL,0);
INSERT INTO notifications VALUES(460759449600002304,'sent-by-reference',NULL,'orders','default','{}','{"content":{"sms":{"text":"sent-by-reference"}}}',1799841600000,NULL,0);
INSERT INTO notifications VALUES(460759449600002560,'failed-over',NULL,'orders','default','{}','{"content":{"email":{"subject":"Hello","text":"failed-over"}}}',1799841600000,NULL,0);
INSERT INTO notifications VALUES(460759449600003072,'dead',NULL,'orders','default','{}','{"content":{"push":{"text":"dead"}}}',1799841600000,NULL,0);
INSERT INTO notifications VALUES(460759449600003584,'retrying',NULL,'orders','default','{}','{"content":{"email":{"subject":"Hello","text":"retrying"}}}',1799841600000,NULL,0);
INSERT INTO notifications VALUES(460759449600003840,'retrying',NULL,'orders','default','{}','{"content":{"email":{"subject":"Hello","text":"blocked"}}}',1799841600000,NULL,0);
INSERT INTO notifications VALUES(460759449600004096,'unanswered',NULL,'orders','default','{}','{"content":{"email":{"subject":"Hello","text":"unanswered"}}}',1799841600000,NULL,0);
INSERT INTO notifications VALUES(460759449600004352,'uncertain',NULL,'marketing','bulk','{}','{"content":{"email":{"subject":"Hello","text":"uncertain"}}}',1799841600000,NULL,0);
INSERT INTO notifications VALUES(460759449600004608,'send_at',NULL,'orders','default','{}','{"content":{"email":{"subject":"Hello","text":"send_at"}},"send_at":1799843400000}',1799841600000,NULL,0);
INSERT INTO notifications VALUES(460759449600004864,'cancelled',NULL,'orders','default','{}','{"content":{"email":{"subject":"Hello","text":"cancelled"}},"send_at":1799843400000,"cancelled":true}',1799841600000,NULL,0);
INSERT INTO notifications VALUES(460759449600005120,'quiet_hours',NULL,'orders','default','{}','{"content":{"email":{"subject":"Hello","text":"quiet_hours"}}}',1799841600000,NULL,0);
INSERT INTO notifications VALUES(460759449600005376,'capped',NULL,'tips','default','{}','{"content":{"email":{"subject":"Hello","text":"under-the-cap"}}}',1799841600000,NULL,0);
INSERT INTO notifications VALUES(460759449600005632,'capped',NULL,'tips','default','{}','{"content":{"email":{"subject":"Hello","text":"capped"}}}',1799841600000,NULL,0);
INSERT INTO notifications VALUES(460759449600006400,'member',2,'orders','default','{"what":"older"}','{"collapse_key":"parcel"}',1799841600000,NULL,0);
INSERT INTO notifications VALUES(460759449600006656,'member',2,'orders','default','{"what":"newer"}','{"collapse_key":"parcel"}',1799841600000,NULL,0);
INSERT INTO notifications VALUES(460759449600006912,'member',3,'activity','default','{"what":"one"}','{}',1799841600000,NULL,0);
INSERT INTO notifications VALUES(460759449600007168,'member',1,'activity','bulk','{}','{"channels":["email"],"digest":true}',1799841600000,NULL,0);
INSERT INTO notifications VALUES(460759449600007424,'member',3,'activity','default','{"what":"two"}','{}',1799841600000,NULL,0);
INSERT INTO notifications VALUES(460759449600009472,'paused-0',4,'marketing','bulk','{"code":"paused-0"}','{"channels":["email"]}',1799841600000,460759449600008704,0);
INSERT INTO notifications VALUES(460759449600009728,'paused-1',4,'marketing','bulk','{"code":"paused-1"}','{"channels":["email"]}',1799841600000,460759449600008704,0);
INSERT INTO notifications VALUES(460759449600009984,'paused-2',4,'marketing','bulk','{"code":"paused-2"}','{"channels":["email"]}',1799841600000,460759449600008704,0);
INSERT INTO notifications VALUES(460759449600012032,'running-0',4,'marketing','bulk','{"code":"running-0"}','{"channels":["email"]}',1799841600000,460759449600011264,0);
INSERT INTO notifications VALUES(460759449600012800,'queued',NULL,'orders','default','{}','{"content":{"push":{"text":"queued"}}}',1799841600000,NULL,0);
INSERT INTO notifications VALUES(460759449600013312,'expiring',NULL,'orders','default','{}','{"content":{"push":{"text":"expiring"}},"expires_at":1799841630000}',1799841600000,NULL,0);
INSERT INTO notifications VALUES(460759449600013824,NULL,NULL,'login','transactional','{}','{"to":{"sms":"+12025550103"},"content":{"sms":{"text":"code-314159"}},"expires_at":1799841900000}',1799841600000,NULL,0);
INSERT INTO notifications VALUES(460759449600014080,'reported-early',NULL,'orders','default','{}','{"content":{"sms":{"text":"reported-early"}}}',1799841600000,NULL,0);
INSERT INTO notifications VALUES(460759449600014592,'sending',NULL,'orders','default','{}','{"content":{"email":{"subject":"Hello","text":"sending"}}}',1799841600000,NULL,0);
INSERT INTO notifications VALUES(460759449600014848,'sending-bulk',NULL,'marketing','bulk','{}','{"content":{"email":{"subject":"Hello","text":"sending-bulk"}}}',1799841600000,NULL,0);
INSERT INTO notifications VALUES(460759449600015616,'unrouted',NULL,'orders','default','{}','{"content":{"email":{"subject":"Hello","text":"unrouted"}}}',1799841600000,NULL,0);
INSERT INTO notifications VALUES(460759449600015872,'flood-00',NULL,'orders','default','{}','{"content":{"email":{"subject":"Hello","text":"flood-00"}}}',1799841600000,NULL,0);
INSERT INTO notifications VALUES(460759449600016128,'flood-01',NULL,'orders','default','{}','{"content":{"email":{"subject":"Hello","text":"flood-01"}}}',1799841600000,NULL,0);
INSERT INTO notifications VALUES(460759449600016384,'flood-02',NULL,'orders','default','{}','{"content":{"email":{"subject":"Hello","text":"flood-02"}}}',1799841600000,NULL,0);
INSERT INTO notifications VALUES(460759449600016640,'flood-03',NULL,'orders','default','{}','{"content":{"email":{"subject":"Hello","text":"flood-03"}}}',1799841600000,NULL,0);
INSERT INTO notifications VALUES(460759449600016896,'flood-04',NULL,'orders','default','{}','{"content":{"email":{"subject":"Hello","text":"flood-04"}}}',1799841600000,NULL,0);
INSERT INTO notifications VALUES(460759449600017152,'flood-05',NULL,'orders','default','{}','{"content":{"email":{"subject":"Hello","text":"flood-05"}}}',1799841600000,NULL,0);
INSERT INTO notifications VALUES(460759449600017408,'flood-06',NULL,'orders','default','{}','{"content":{"email":{"subject":"Hello","text":"flood-06"}}}',1799841600000,NULL,0);
INSERT INTO notifications VALUES(460759449600017664,'flood-07',NULL,'orders','default','{}','{"content":{"email":{"subject":"Hello","text":"flood-07"}}}',1799841600000,NULL,0);
INSERT INTO notifications VALUES(460759449600017920,'flood-08',NULL,'orders','default','{}','{"content":{"email":{"subject":"Hello","text":"flood-08"}}}',1799841600000,NULL,0);
INSERT INTO notifications VALUES(460759449600018176,'flood-09',NULL,'orders','default','{}','{"content":{"email":{"subject":"Hello","text":"flood-09"}}}',1799841600000,NULL,0);
INSERT INTO notifications VALUES(460759449600018432,'flood-10',NULL,'orders','default','{}','{"content":{"email":{"subject":"Hello","text":"flood-10"}}}',1799841600000,NULL,0);
INSERT INTO notifications VALUES(460759449600018688,'flood-11',NULL,'orders','default','{}','{"content":{"email":{"subject":"Hello","text":"flood-11"}}}',1799841600000,NULL,0);
INSERT INTO notifications VALUES(460759449600018944,'flood-12',NULL,'orders','default','{}','{"content":{"email":{"subject":"Hello","text":"flood-12"}}}',1799841600000,NULL,0);
INSERT INTO notifications VALUES(460759449600019200,'flood-13',NULL,'orders','default','{}','{"content":{"email":{"subject":"Hello","text":"flood-13"}}}',1799841600000,NULL,0);
INSERT INTO notifications VALUES(460759449600019456,'flood-14',NULL,'orders','default','{}','{"content":{"email":{"subject":"Hello","text":"flood-14"}}}',1799841600000,NULL,0);
INSERT INTO notifications VALUES(460759449600019712,'flood-15',NULL,'orders','default','{}','{"content":{"email":{"subject":"Hello","text":"flood-15"}}}',1799841600000,NULL,0);
INSERT INTO notifications VALUES(460759449600019968,'flood-16',NULL,'orders','default','{}','{"content":{"email":{"subject":"Hello","text":"flood-16"}}}',1799841600000,NULL,0);
INSERT INTO notifications VALUES(460759449600020224,'flood-17',NULL,'orders','default','{}','{"content":{"email":{"subject":"Hello","text":"flood-17"}}}',1799841600000,NULL,0);
INSERT INTO notifications VALUES(460759449600020480,'flood-18',NULL,'orders','default','{}','{"content":{"email":{"subject":"Hello","text":"flood-18"}}}',1799841600000,NULL,0);
INSERT INTO notifications VALUES(460759449600020736,'flood-19',NULL,'orders','default','{}','{"content":{"email":{"subject":"Hello","text":"flood-19"}}}',1799841600000,NULL,0);
-- Triggers and indices on  notifications
CREATE INDEX notifications_by_campaign ON notifications (campaign_id, id) WHERE campaign_id IS NOT NULL;
CREATE INDEX notifications_by_user ON notifications (shelf, user_id) WHERE user_id IS NOT NULL;

-- Table  opt_outs
DROP TABLE IF EXISTS opt_outs;
CREATE TABLE opt_outs (
    key integer PRIMARY KEY,
    choices json NOT NULL
);
INSERT INTO opt_outs VALUES(2385832806389516323,'[["orders","*"]]');
INSERT INTO opt_outs VALUES(6061533309208782186,'[["orders","email"]]');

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
INSERT INTO pauses VALUES('lane/push/default');
INSERT INTO pauses VALUES('provider/twilio');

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
INSERT INTO preference_history VALUES('member',1799841600000,'tips','*',0,'api');

-- Table  provider_health
DROP TABLE IF EXISTS provider_health;
CREATE TABLE provider_health (
    provider text PRIMARY KEY,
    breaker_open boolean NOT NULL,
    last_error text,
    at bigint NOT NULL
) WITHOUT ROWID;
INSERT INTO provider_health VALUES('backup',0,NULL,1799841600000);
INSERT INTO provider_health VALUES('inbox',0,NULL,1799841600000);
INSERT INTO provider_health VALUES('main',0,NULL,1799841600000);
INSERT INTO provider_health VALUES('twilio',0,NULL,1799841600000);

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
INSERT INTO queue VALUES(460759449600003585,'retrying','email','','default','retrying@example.com',1799842254401,'retrying',NULL,'backup',2,NULL,'[[1799841600000,"queued",null,null],[1799841600000,"sending","main",null],[1799841600000,"retrying","main","The provider failed: HTTP 503"],[1799841600000,"sending","backup",null],[1799841600000,"retrying","backup","The provider failed: HTTP 503"]]','{"tries":1}',7512587307004224581,460759449600003585,0,NULL,NULL,NULL);
INSERT INTO queue VALUES(460759449600003841,'retrying','email','','default','retrying@example.com',1799841600000,'queued',NULL,NULL,0,NULL,'[[1799841600000,"queued",null,null]]','{}',7512587307004224581,460759449600003841,1,NULL,NULL,NULL);
INSERT INTO queue VALUES(460759449600004097,'unanswered','email','','default','unanswered@example.com',1799842313893,'retrying',NULL,'backup',2,NULL,'[[1799841600000,"queued",null,null],[1799841600000,"sending","main",null],[1799841600000,"retrying","main","No answer came, so it may have left: No answer: the connection closed"],[1799841600000,"sending","backup",null],[1799841600000,"retrying","backup","No answer came, so it may have left: No answer: the connection closed"]]','{"tries":1}',7238784103291710790,460759449600004097,0,NULL,NULL,NULL);
INSERT INTO queue VALUES(460759449600004609,'send_at','email','','default','send_at@example.com',1799843400000,'scheduled','send_at',NULL,0,NULL,'[[1799841600000,"scheduled",null,"Held until 2027-01-13T12:30:00.000Z, as the sender asked."]]','{}',NULL,0,0,1799843400000,NULL,NULL);
INSERT INTO queue VALUES(460759449600005121,'quiet_hours','email','','default','quiet_hours@example.com',1799845200000,'scheduled','quiet_hours',NULL,0,NULL,'[[1799841600000,"scheduled",null,"Held until quiet hours end, at 13:00 UTC."]]','{}',1575132013843846029,460759449600005121,0,1799845200000,NULL,NULL);
INSERT INTO queue VALUES(460759449600005633,'capped','email','','default','capped@example.com',1799845200000,'scheduled','capped',NULL,0,NULL,'[[1799841600000,"scheduled",null,"The user has had 1 such messages on this channel this hour, which is the cap. Held until the next."]]','{}',NULL,0,0,1799845200000,NULL,NULL);
INSERT INTO queue VALUES(460759449600006657,'member','email','','default','member@example.com',1799841900000,'scheduled','merging',NULL,0,NULL,'[[1799841600000,"scheduled",null,"Held until 2027-01-13T12:05:00.000Z for others with its key."]]','{"count":2,"sources":[460759449600006401]}',NULL,0,0,1799841900000,NULL,3122743297721569424);
INSERT INTO queue VALUES(460759449600007169,'member','email','','bulk','member@example.com',1799845200000,'scheduled','merging',NULL,0,NULL,'[[1799841600000,"scheduled",null,"Gathering until 2027-01-13T13:00:00.000Z."]]','{"count":2,"sources":[460759449600006912,460759449600007424]}',NULL,0,0,1799845200000,NULL,5444740446894788893);
INSERT INTO queue VALUES(460759449600009473,'paused-0','email','','bulk','paused-0@example.com',1799841600000,'scheduled','campaign',NULL,0,NULL,'[[1799841600000,"queued",null,null],[1799841600000,"scheduled",null,"Held while its campaign is paused."]]','{"campaign_id":460759449600008704}',NULL,460759449600009473,0,NULL,NULL,NULL);
INSERT INTO queue VALUES(460759449600009729,'paused-1','email','','bulk','paused-1@example.com',1799841600000,'scheduled','campaign',NULL,0,NULL,'[[1799841600000,"queued",null,null],[1799841600000,"scheduled",null,"Held while its campaign is paused."]]','{"campaign_id":460759449600008704}',NULL,460759449600009729,0,NULL,NULL,NULL);
INSERT INTO queue VALUES(460759449600009985,'paused-2','email','','bulk','paused-2@example.com',1799841600000,'scheduled','campaign',NULL,0,NULL,'[[1799841600000,"queued",null,null],[1799841600000,"scheduled",null,"Held while its campaign is paused."]]','{"campaign_id":460759449600008704}',NULL,460759449600009985,0,NULL,NULL,NULL);
INSERT INTO queue VALUES(460759449600012801,'queued','push','fcm','default','token-of-queued',1799841600000,'queued',NULL,NULL,0,NULL,'[[1799841600000,"queued",null,null]]','{}',7992945840562380844,460759449600012801,0,NULL,NULL,NULL);
INSERT INTO queue VALUES(460759449600013313,'expiring','push','fcm','default','token-of-expiring',1799841600000,'queued',NULL,NULL,0,NULL,'[[1799841600000,"queued",null,null]]','{"expires_at":1799841630000}',4025300400315930078,460759449600013313,0,1799841630000,NULL,NULL);
INSERT INTO queue VALUES(460759449600013825,NULL,'sms','','transactional','+12025550103',1799841600000,'queued',NULL,NULL,0,NULL,'[[1799841600000,"queued",null,null]]','{"expires_at":1799841900000,"sensitive":true}',NULL,0,0,1799841900000,NULL,NULL);
INSERT INTO queue VALUES(460759449600014081,'reported-early','sms','','default','+12025550104',1799841600000,'queued',NULL,NULL,0,NULL,'[[1799841600000,"queued",null,null]]','{}',4666041654410687256,460759449600014081,0,NULL,NULL,NULL);
INSERT INTO queue VALUES(460759449600014593,'sending','email','','default','sending@example.com',1799841600000,'sending',NULL,'main',1,NULL,'[[1799841600000,"queued",null,null],[1799841600000,"sending","main",null]]','{}',4963036299764427471,460759449600014593,0,NULL,1799841610000,NULL);
INSERT INTO queue VALUES(460759449600014849,'sending-bulk','email','','bulk','sending-bulk@example.com',1799841600000,'sending',NULL,'main',1,NULL,'[[1799841600000,"queued",null,null],[1799841600000,"sending","main",null]]','{}',8453703858323213013,460759449600014849,0,NULL,1799841610000,NULL);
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
INSERT INTO receipts VALUES(8827653250836852540,'twilio','SM-reported-early','{"event":"delivered","reference":"SM-reported-early"}',1799841600000);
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
INSERT INTO recipients VALUES(460759449600008704,'paused-0',460759449600009472,'[[1,"email","scheduled","campaign",false]]','turn');
INSERT INTO recipients VALUES(460759449600008704,'paused-1',460759449600009728,'[[1,"email","scheduled","campaign",false]]','turn');
INSERT INTO recipients VALUES(460759449600008704,'paused-2',460759449600009984,'[[1,"email","scheduled","campaign",false]]','turn');
INSERT INTO recipients VALUES(460759449600011264,'running-0',460759449600012032,'[[1,"email","sent",null,false]]',NULL);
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
INSERT INTO secrets VALUES(0,'hashing','0b17d079e3473377a07c47371ea108e06f65b97ca00cc2eb2ccf377bd91755b7');
INSERT INTO secrets VALUES(1,'signing','e7c61cb99949c68bf97d0f118e3f080cef949c1ddb08a0d5141a0ba38135917b');

-- Table  sequence
DROP TABLE IF EXISTS sequence;
CREATE TABLE sequence (last_id bigint NOT NULL, flooded bigint NOT NULL, key_cursor bigint NOT NULL);
INSERT INTO sequence VALUES(460759449600021248,20,20);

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
INSERT INTO staged_keys VALUES(1,7707031391708121335,3939392446827132971,460759449600015872,1799841600000);
INSERT INTO staged_keys VALUES(2,9013409403999070702,934359622073039365,460759449600016128,1799841600000);
INSERT INTO staged_keys VALUES(3,1656370829799384325,4028863173804840401,460759449600016384,1799841600000);
INSERT INTO staged_keys VALUES(4,752020003750394782,6480473930354870424,460759449600016640,1799841600000);
INSERT INTO staged_keys VALUES(5,6557310533294206637,4331579507631462040,460759449600016896,1799841600000);
INSERT INTO staged_keys VALUES(6,6467943318518190216,9137281928909224040,460759449600017152,1799841600000);
INSERT INTO staged_keys VALUES(7,4715555643676186632,2184414369651429913,460759449600017408,1799841600000);
INSERT INTO staged_keys VALUES(8,8418596086571875080,4904408007183651247,460759449600017664,1799841600000);
INSERT INTO staged_keys VALUES(9,5596853929244700880,1488221000079772961,460759449600017920,1799841600000);
INSERT INTO staged_keys VALUES(10,6480850174582540725,1286477690771280321,460759449600018176,1799841600000);
INSERT INTO staged_keys VALUES(11,1544376251065734677,2609258646587115068,460759449600018432,1799841600000);
INSERT INTO staged_keys VALUES(12,6359986129185748991,5868545944096371505,460759449600018688,1799841600000);
INSERT INTO staged_keys VALUES(13,4395789951604483797,7683784829034147192,460759449600018944,1799841600000);
INSERT INTO staged_keys VALUES(14,2848558035151002923,4890277370873001347,460759449600019200,1799841600000);
INSERT INTO staged_keys VALUES(15,3859175780224948343,3908161410655902197,460759449600019456,1799841600000);
INSERT INTO staged_keys VALUES(16,3532596959992202037,162665520430981974,460759449600019712,1799841600000);
INSERT INTO staged_keys VALUES(17,6350590321097332878,2427898305026627696,460759449600019968,1799841600000);
INSERT INTO staged_keys VALUES(18,5215386590265612658,7275770866876958844,460759449600020224,1799841600000);
INSERT INTO staged_keys VALUES(19,949911198365246120,883895823965703192,460759449600020480,1799841600000);
INSERT INTO staged_keys VALUES(20,2894265329775691097,7459680285374266835,460759449600020736,1799841600000);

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
INSERT INTO template_versions VALUES(2,'moved',1,'{"channels":{"email":{"subject":"Moved","text":"{{ what }} of {{ count }}"}},"kind":"orders"}','{}',0,1799841600000);
INSERT INTO template_versions VALUES(3,'liked',1,'{"channels":{"email":{"subject":"Liked","text":"{{ what }}"}},"kind":"activity"}','{}',0,1799841600000);
INSERT INTO template_versions VALUES(4,'offer',1,'{"channels":{"email":{"subject":"Offer","text":"{{ code }}"}},"kind":"marketing"}','{}',0,1799841600000);

-- Table  templates
DROP TABLE IF EXISTS templates;
CREATE TABLE templates (
    name text PRIMARY KEY,
    current_id bigint NOT NULL
) WITHOUT ROWID;
INSERT INTO templates VALUES('liked',3);
INSERT INTO templates VALUES('moved',2);
INSERT INTO templates VALUES('offer',4);
INSERT INTO templates VALUES('summary',1);

-- Table  unrouted
DROP TABLE IF EXISTS unrouted;
CREATE TABLE unrouted (
    priority text NOT NULL,
    id bigint NOT NULL,
    PRIMARY KEY (priority, id)
) WITHOUT ROWID;
INSERT INTO unrouted VALUES('default',460759449600015616);
INSERT INTO unrouted VALUES('default',460759449600015872);
INSERT INTO unrouted VALUES('default',460759449600016128);
INSERT INTO unrouted VALUES('default',460759449600016384);
INSERT INTO unrouted VALUES('default',460759449600016640);
INSERT INTO unrouted VALUES('default',460759449600016896);
INSERT INTO unrouted VALUES('default',460759449600017152);
INSERT INTO unrouted VALUES('default',460759449600017408);
INSERT INTO unrouted VALUES('default',460759449600017664);
INSERT INTO unrouted VALUES('default',460759449600017920);
INSERT INTO unrouted VALUES('default',460759449600018176);
INSERT INTO unrouted VALUES('default',460759449600018432);
INSERT INTO unrouted VALUES('default',460759449600018688);
INSERT INTO unrouted VALUES('default',460759449600018944);
INSERT INTO unrouted VALUES('default',460759449600019200);
INSERT INTO unrouted VALUES('default',460759449600019456);
INSERT INTO unrouted VALUES('default',460759449600019712);
INSERT INTO unrouted VALUES('default',460759449600019968);
INSERT INTO unrouted VALUES('default',460759449600020224);
INSERT INTO unrouted VALUES('default',460759449600020480);
INSERT INTO unrouted VALUES('default',460759449600020736);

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
INSERT INTO users VALUES('cancelled','cancelled@example.com',NULL,'{"email":"cancelled@example.com"}','[]',1799841600000);
INSERT INTO users VALUES('capped','capped@example.com',NULL,'{"email":"capped@example.com"}','[]',1799841600000);
INSERT INTO users VALUES('dead',NULL,NULL,'{"name":"dead"}','[]',1799841600000);
INSERT INTO users VALUES('expiring',NULL,NULL,'{"name":"expiring"}','[]',1799841600000);
INSERT INTO users VALUES('failed-over','new-failed-over@example.com',NULL,'{"email":"new-failed-over@example.com"}','[]',1799841600000);
INSERT INTO users VALUES('flood-00','flood-00@example.com',NULL,'{"email":"flood-00@example.com"}','[]',1799841600000);
INSERT INTO users VALUES('flood-01','flood-01@example.com',NULL,'{"email":"flood-01@example.com"}','[]',1799841600000);
INSERT INTO users VALUES('flood-02','flood-02@example.com',NULL,'{"email":"flood-02@example.com"}','[]',1799841600000);
INSERT INTO users VALUES('flood-03','flood-03@example.com',NULL,'{"email":"flood-03@example.com"}','[]',1799841600000);
INSERT INTO users VALUES('flood-04','flood-04@example.com',NULL,'{"email":"flood-04@example.com"}','[]',1799841600000);
INSERT INTO users VALUES('flood-05','flood-05@example.com',NULL,'{"email":"flood-05@example.com"}','[]',1799841600000);
INSERT INTO users VALUES('flood-06','flood-06@example.com',NULL,'{"email":"flood-06@example.com"}','[]',1799841600000);
INSERT INTO users VALUES('flood-07','flood-07@example.com',NULL,'{"email":"flood-07@example.com"}','[]',1799841600000);
INSERT INTO users VALUES('flood-08','flood-08@example.com',NULL,'{"email":"flood-08@example.com"}','[]',1799841600000);
INSERT INTO users VALUES('flood-09','flood-09@example.com',NULL,'{"email":"flood-09@example.com"}','[]',1799841600000);
INSERT INTO users VALUES('flood-10','flood-10@example.com',NULL,'{"email":"flood-10@example.com"}','[]',1799841600000);
INSERT INTO users VALUES('flood-11','flood-11@example.com',NULL,'{"email":"flood-11@example.com"}','[]',1799841600000);
INSERT INTO users VALUES('flood-12','flood-12@example.com',NULL,'{"email":"flood-12@example.com"}','[]',1799841600000);
INSERT INTO users VALUES('flood-13','flood-13@example.com',NULL,'{"email":"flood-13@example.com"}','[]',1799841600000);
INSERT INTO users VALUES('flood-14','flood-14@example.com',NULL,'{"email":"flood-14@example.com"}','[]',1799841600000);
INSERT INTO users VALUES('flood-15','flood-15@example.com',NULL,'{"email":"flood-15@example.com"}','[]',1799841600000);
INSERT INTO users VALUES('flood-16','flood-16@example.com',NULL,'{"email":"flood-16@example.com"}','[]',1799841600000);
INSERT INTO users VALUES('flood-17','flood-17@example.com',NULL,'{"email":"flood-17@example.com"}','[]',1799841600000);
INSERT INTO users VALUES('flood-18','flood-18@example.com',NULL,'{"email":"flood-18@example.com"}','[]',1799841600000);
INSERT INTO users VALUES('flood-19','flood-19@example.com',NULL,'{"email":"flood-19@example.com"}','[]',1799841600000);
INSERT INTO users VALUES('member','member@example.com',NULL,'{"email":"member@example.com"}','[["tips","*",false,1799841600000,"api"]]',1799841600000);
INSERT INTO users VALUES('paused-0','paused-0@example.com',NULL,'{"email":"paused-0@example.com"}','[]',1799841600000);
INSERT INTO users VALUES('paused-1','paused-1@example.com',NULL,'{"email":"paused-1@example.com"}','[]',1799841600000);
INSERT INTO users VALUES('paused-2','paused-2@example.com',NULL,'{"email":"paused-2@example.com"}','[]',1799841600000);
INSERT INTO users VALUES('queued',NULL,NULL,'{"name":"queued"}','[]',1799841600000);
INSERT INTO users VALUES('quiet_hours','quiet_hours@example.com',NULL,'{"email":"quiet_hours@example.com","quiet_hours":{"start":"11:00","end":"13:00"}}','[]',1799841600000);
INSERT INTO users VALUES('reported-early',NULL,'+12025550104','{"phone":"+12025550104"}','[]',1799841600000);
INSERT INTO users VALUES('retrying','retrying@example.com',NULL,'{"email":"retrying@example.com"}','[]',1799841600000);
INSERT INTO users VALUES('running-0','running-0@example.com',NULL,'{"email":"running-0@example.com"}','[]',1799841600000);
INSERT INTO users VALUES('running-1','running-1@example.com',NULL,'{"email":"running-1@example.com"}','[]',1799841600000);
INSERT INTO users VALUES('running-2','running-2@example.com',NULL,'{"email":"running-2@example.com"}','[]',1799841600000);
INSERT INTO users VALUES('send_at','send_at@example.com',NULL,'{"email":"send_at@example.com"}','[]',1799841600000);
INSERT INTO users VALUES('sending','sending@example.com',NULL,'{"email":"sending@example.com"}','[]',1799841600000);
INSERT INTO users VALUES('sending-bulk','new-sending-bulk@example.com',NULL,'{"email":"new-sending-bulk@example.com"}','[]',1799841600000);
INSERT INTO users VALUES('sent','new-sent@example.com',NULL,'{"email":"new-sent@example.com"}','[]',1799841600000);
INSERT INTO users VALUES('sent-by-reference',NULL,'+12025550102','{"phone":"+12025550102"}','[]',1799841600000);
INSERT INTO users VALUES('unanswered','new-unanswered@example.com',NULL,'{"email":"new-unanswered@example.com"}','[]',1799841600000);
INSERT INTO users VALUES('uncertain','new-uncertain@example.com',NULL,'{"email":"new-uncertain@example.com"}','[]',1799841600000);
INSERT INTO users VALUES('unrouted','unrouted@example.com',NULL,'{"email":"unrouted@example.com"}','[]',1799841600000);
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
INSERT INTO webhook_events VALUES(460759449600003328,'backend','dead','{"type":"delivery.dead","timestamp":"2027-01-13T12:00:00.000Z","data":{"id":"dlv_0664f24738500c01","channel":"push","to":"token-of-dead","status":"dead","reason":null,"provider":"main","attempts":1,"due_at":"2027-01-13T12:00:00Z","merged_into":null,"notification":"ntf_0664f24738500c00","user":"dead","detail":"The provider failed: HTTP 503"}}',1,1799842260474);
INSERT INTO webhook_events VALUES(460759449600020992,'backend','member','{"type":"preference.changed","timestamp":"2027-01-13T12:00:00.000Z","data":{"user":"member","kind":"tips","channel":"*","enabled":false,"source":"api","set_at":"2027-01-13T12:00:00.000Z"}}',0,1799841600000);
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
