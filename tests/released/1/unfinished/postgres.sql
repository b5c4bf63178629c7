SET check_function_bodies = false;
CREATE FUNCTION public.reserve_ids(lowest bigint, span bigint) RETURNS bigint
    LANGUAGE plpgsql
    AS $$
DECLARE
    reserved bigint;
BEGIN
    BEGIN
        PERFORM pg_advisory_xact_lock(8421, 1);
        SELECT setval('ids', greatest(last_value, last_id, lowest) + span) INTO reserved FROM ids, sequence;
        RAISE SQLSTATE 'TI000';
    EXCEPTION WHEN SQLSTATE 'TI000' THEN
        RETURN reserved;
    END;
END $$;
CREATE TABLE public.actions (
    id bigint NOT NULL,
    key_id bigint NOT NULL,
    via text NOT NULL COLLATE pg_catalog."C",
    action text NOT NULL COLLATE pg_catalog."C",
    target text NOT NULL COLLATE pg_catalog."C",
    at bigint NOT NULL
);
CREATE TABLE public.alerts (
    subject text NOT NULL COLLATE pg_catalog."C",
    type text NOT NULL COLLATE pg_catalog."C",
    detail text NOT NULL COLLATE pg_catalog."C",
    raised_at bigint NOT NULL,
    active_until bigint NOT NULL
);
CREATE TABLE public.api_keys (
    id bigint NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    scope text NOT NULL COLLATE pg_catalog."C",
    hash text NOT NULL COLLATE pg_catalog."C",
    hint text NOT NULL COLLATE pg_catalog."C",
    created_at bigint NOT NULL,
    revoked_at bigint
);
CREATE TABLE public.attachments (
    notification_id bigint NOT NULL,
    files json NOT NULL
);
CREATE TABLE public.audiences (
    id bigint NOT NULL,
    name text COLLATE pg_catalog."C",
    variables json NOT NULL,
    created_at bigint NOT NULL,
    size bigint NOT NULL,
    duplicates bigint NOT NULL,
    invalid bigint NOT NULL,
    problems json NOT NULL,
    discard_at bigint
);
CREATE TABLE public.buckets (
    provider text NOT NULL COLLATE pg_catalog."C",
    tokens double precision NOT NULL,
    at bigint NOT NULL
)
WITH (fillfactor='30', autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='500');
CREATE TABLE public.campaigns (
    id bigint NOT NULL,
    name text COLLATE pg_catalog."C",
    audience_id bigint NOT NULL,
    template_id bigint NOT NULL,
    kind text NOT NULL COLLATE pg_catalog."C",
    channels json NOT NULL,
    data json NOT NULL,
    variables json NOT NULL,
    rate double precision,
    send_at bigint,
    size bigint NOT NULL,
    idempotency_key bigint,
    fingerprint bigint NOT NULL,
    created_at bigint NOT NULL,
    status text NOT NULL COLLATE pg_catalog."C",
    fed_up_to text NOT NULL COLLATE pg_catalog."C",
    next_at double precision NOT NULL,
    forgiven json NOT NULL,
    paused_because text COLLATE pg_catalog."C",
    started_at bigint,
    ended_at bigint,
    pruned boolean DEFAULT false NOT NULL
);
CREATE TABLE public.cap_uses (
    user_id text NOT NULL COLLATE pg_catalog."C",
    delivery_id bigint NOT NULL,
    cap text NOT NULL COLLATE pg_catalog."C",
    channel text NOT NULL COLLATE pg_catalog."C",
    at bigint NOT NULL
);
CREATE TABLE public.console_sessions (
    hash text NOT NULL COLLATE pg_catalog."C",
    key_id bigint NOT NULL,
    expires_at bigint NOT NULL
);
CREATE TABLE public.counters (
    name text NOT NULL COLLATE pg_catalog."C",
    shard integer NOT NULL,
    value bigint NOT NULL
)
WITH (fillfactor='30', autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='500');
CREATE TABLE public.history (
    id bigint NOT NULL,
    user_id text COLLATE pg_catalog."C",
    channel text NOT NULL COLLATE pg_catalog."C",
    platform text NOT NULL COLLATE pg_catalog."C",
    priority text NOT NULL COLLATE pg_catalog."C",
    address text COLLATE pg_catalog."C",
    due_at bigint NOT NULL,
    status text NOT NULL COLLATE pg_catalog."C",
    reason text COLLATE pg_catalog."C",
    provider text COLLATE pg_catalog."C",
    attempts integer NOT NULL,
    reference text COLLATE pg_catalog."C",
    timeline json NOT NULL,
    notes json NOT NULL,
    shelf integer NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0.02');
CREATE TABLE public.queue (
    id bigint NOT NULL,
    user_id text COLLATE pg_catalog."C",
    channel text NOT NULL COLLATE pg_catalog."C",
    platform text NOT NULL COLLATE pg_catalog."C",
    priority text NOT NULL COLLATE pg_catalog."C",
    address text COLLATE pg_catalog."C",
    due_at bigint NOT NULL,
    status text NOT NULL COLLATE pg_catalog."C",
    reason text COLLATE pg_catalog."C",
    provider text COLLATE pg_catalog."C",
    attempts integer NOT NULL,
    reference text COLLATE pg_catalog."C",
    timeline json NOT NULL,
    notes json NOT NULL,
    line bigint,
    "position" bigint NOT NULL,
    blocked boolean NOT NULL,
    wake_at bigint,
    lease_until bigint,
    merge_key bigint
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='5000', autovacuum_vacuum_cost_delay='0', vacuum_truncate='false', fillfactor='80');
CREATE VIEW public.deliveries AS
 SELECT queue.id,
    queue.channel,
    queue.address,
    queue.status,
    queue.provider
   FROM public.queue
UNION ALL
 SELECT history.id,
    history.channel,
    history.address,
    history.status,
    history.provider
   FROM public.history;
CREATE TABLE public.devices (
    id bigint NOT NULL,
    user_id text NOT NULL COLLATE pg_catalog."C",
    platform text NOT NULL COLLATE pg_catalog."C",
    token text NOT NULL COLLATE pg_catalog."C",
    keys json,
    created_at bigint NOT NULL
);
CREATE TABLE public.idempotency_keys (
    key bigint NOT NULL,
    fingerprint bigint NOT NULL,
    notification_id bigint NOT NULL,
    created_at bigint NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0.02');
CREATE SEQUENCE public.ids
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
CREATE TABLE public.inbox (
    user_id text NOT NULL COLLATE pg_catalog."C",
    seq bigint NOT NULL,
    delivery_id bigint NOT NULL,
    content json NOT NULL,
    read boolean NOT NULL,
    created_at bigint NOT NULL
);
CREATE TABLE public.inbox_reads (
    user_id text NOT NULL COLLATE pg_catalog."C",
    seq bigint NOT NULL
);
CREATE UNLOGGED TABLE public.locks (
    slot bigint NOT NULL
);
CREATE TABLE public.members (
    audience_id bigint NOT NULL,
    user_id text NOT NULL COLLATE pg_catalog."C",
    line bigint,
    cells json
);
CREATE TABLE public.migrations (
    version integer NOT NULL,
    applied_at bigint NOT NULL
);
CREATE TABLE public.notifications (
    id bigint NOT NULL,
    user_id text COLLATE pg_catalog."C",
    template_id bigint,
    kind text NOT NULL COLLATE pg_catalog."C",
    priority text NOT NULL COLLATE pg_catalog."C",
    data json,
    options json NOT NULL,
    created_at bigint NOT NULL,
    campaign_id bigint,
    shelf integer NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0.02');
CREATE TABLE public.opt_outs (
    key bigint NOT NULL,
    choices json NOT NULL
);
CREATE TABLE public.partials (
    name text NOT NULL COLLATE pg_catalog."C",
    source text NOT NULL COLLATE pg_catalog."C",
    from_file boolean NOT NULL
);
CREATE TABLE public.pauses (
    name text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.preference_history (
    user_id text NOT NULL COLLATE pg_catalog."C",
    set_at bigint NOT NULL,
    kind text NOT NULL COLLATE pg_catalog."C",
    channel text NOT NULL COLLATE pg_catalog."C",
    enabled boolean NOT NULL,
    source text COLLATE pg_catalog."C"
);
CREATE TABLE public.provider_health (
    provider text NOT NULL COLLATE pg_catalog."C",
    breaker_open boolean NOT NULL,
    last_error text COLLATE pg_catalog."C",
    at bigint NOT NULL
);
CREATE TABLE public.receipts (
    fingerprint bigint NOT NULL,
    provider text NOT NULL COLLATE pg_catalog."C",
    reference text COLLATE pg_catalog."C",
    receipt json,
    at bigint NOT NULL
);
CREATE TABLE public.recipients (
    campaign_id bigint NOT NULL,
    user_id text NOT NULL COLLATE pg_catalog."C",
    notification_id bigint NOT NULL,
    fates json NOT NULL,
    waits_for text COLLATE pg_catalog."C"
);
CREATE TABLE public.reprieves (
    until bigint NOT NULL,
    id bigint NOT NULL
);
CREATE TABLE public.secrets (
    id bigint NOT NULL,
    purpose text NOT NULL COLLATE pg_catalog."C",
    secret text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.sequence (
    last_id bigint NOT NULL,
    flooded bigint NOT NULL,
    key_cursor bigint NOT NULL
);
CREATE TABLE public.soft_bounces (
    key bigint NOT NULL,
    in_a_row integer NOT NULL,
    at bigint NOT NULL
);
CREATE TABLE public.staged_keys (
    serial bigint NOT NULL,
    key bigint NOT NULL,
    fingerprint bigint NOT NULL,
    notification_id bigint NOT NULL,
    created_at bigint NOT NULL
);
CREATE TABLE public.suppressions (
    key bigint NOT NULL,
    channel text NOT NULL COLLATE pg_catalog."C",
    address text COLLATE pg_catalog."C",
    reason text NOT NULL COLLATE pg_catalog."C",
    scope text NOT NULL COLLATE pg_catalog."C",
    created_at bigint NOT NULL
);
CREATE TABLE public.sweeps (
    name text NOT NULL COLLATE pg_catalog."C",
    "position" json NOT NULL,
    due_at bigint NOT NULL
);
CREATE TABLE public.template_versions (
    id bigint NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    version integer NOT NULL,
    document json NOT NULL,
    partials json NOT NULL,
    from_file boolean NOT NULL,
    created_at bigint NOT NULL
);
CREATE TABLE public.templates (
    name text NOT NULL COLLATE pg_catalog."C",
    current_id bigint NOT NULL
);
CREATE TABLE public.unrouted (
    priority text NOT NULL COLLATE pg_catalog."C",
    id bigint NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='5000', autovacuum_vacuum_cost_delay='0', vacuum_truncate='false');
CREATE TABLE public.users (
    id text NOT NULL COLLATE pg_catalog."C",
    email_key text COLLATE pg_catalog."C",
    phone text COLLATE pg_catalog."C",
    profile json NOT NULL,
    preferences json NOT NULL,
    created_at bigint NOT NULL
);
CREATE TABLE public.webhook_events (
    id bigint NOT NULL,
    webhook text NOT NULL COLLATE pg_catalog."C",
    user_id text COLLATE pg_catalog."C",
    body json NOT NULL,
    tries integer NOT NULL,
    due_at bigint NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='5000', autovacuum_vacuum_cost_delay='0', vacuum_truncate='false');
INSERT INTO public.actions (id, key_id, via, action, target, at) VALUES
	(460759449600001792, 460759449600000000, 'api', 'erase_user', '', 1799841600000),
	(460759449600005888, 460759449600000000, 'api', 'put_template', 'moved', 1799841600000),
	(460759449600006144, 460759449600000000, 'api', 'put_template', 'liked', 1799841600000),
	(460759449600007680, 460759449600000000, 'api', 'put_template', 'offer', 1799841600000),
	(460759449600007936, 460759449600000000, 'api', 'pause_lane', 'email/bulk', 1799841600000),
	(460759449600008448, 460759449600000000, 'api', 'create_audience', 'aud_0664f24738502000', 1799841600000),
	(460759449600008960, 460759449600000000, 'api', 'create_campaign', 'cmp_0664f24738502200', 1799841600000),
	(460759449600009216, 460759449600000000, 'api', 'start_campaign', 'cmp_0664f24738502200', 1799841600000),
	(460759449600010240, 460759449600000000, 'api', 'pause_campaign', 'cmp_0664f24738502200', 1799841600000),
	(460759449600010496, 460759449600000000, 'api', 'resume_lane', 'email/bulk', 1799841600000),
	(460759449600011008, 460759449600000000, 'api', 'create_audience', 'aud_0664f24738502a00', 1799841600000),
	(460759449600011520, 460759449600000000, 'api', 'create_campaign', 'cmp_0664f24738502c00', 1799841600000),
	(460759449600011776, 460759449600000000, 'api', 'start_campaign', 'cmp_0664f24738502c00', 1799841600000),
	(460759449600012288, 460759449600000000, 'api', 'pause_lane', 'push/default', 1799841600000),
	(460759449600013568, 460759449600000000, 'api', 'pause_provider', 'twilio', 1799841600000);
INSERT INTO public.alerts (subject, type, detail, raised_at, active_until) VALUES
	('dead/push', 'alert.dead_letters', 'Deliveries by push have run out of retries. See `tidings dead-letters`.', 1799841600000, 1799845200000);
INSERT INTO public.api_keys (id, name, scope, hash, hint, created_at, revoked_at) VALUES
	(460759449600000000, 'admin', 'admin', 'bc7ae7184f24d049971025ca4e79f897447b483edd84abb74ba2567a94fdfd39', 'tid_f9ac2a', 1799841600000, NULL),
	(460759449600014336, 'admin', 'admin', '9b8196cb47788d2fb04079ce169c47be0556846bdffcc5fd68b54962d012d7b2', 'tid_ea6180', 1799841600000, NULL),
	(460759449600015104, 'admin', 'admin', 'eef73de4d863741b5ea03b638367c337c83ae54b9e155a4bd2242f225e0167bb', 'tid_3b6543', 1799841600000, NULL),
	(460759449600015360, 'admin', 'admin', 'bb1c5eda875ef80201265be92b1fe2b2c37ba738fa676155bb75e10d158924fa', 'tid_fbef50', 1799841600000, NULL);
INSERT INTO public.audiences (id, name, variables, created_at, size, duplicates, invalid, problems, discard_at) VALUES
	(460759449600008192, NULL, '["code"]', 1799841600000, 3, 0, 0, '[]', NULL),
	(460759449600010752, NULL, '["code"]', 1799841600000, 3, 0, 0, '[]', NULL);
INSERT INTO public.campaigns (id, name, audience_id, template_id, kind, channels, data, variables, rate, send_at, size, idempotency_key, fingerprint, created_at, status, fed_up_to, next_at, forgiven, paused_because, started_at, ended_at, pruned) VALUES
	(460759449600008704, NULL, 460759449600008192, 4, 'marketing', '["email"]', '{}', '{"code":0}', NULL, NULL, 3, NULL, 6471928440100228437, 1799841600000, 'paused', 'paused-2', 1799841600000, '{"left":0,"bounced":0,"complained":0}', NULL, 1799841600000, NULL, false),
	(460759449600011264, NULL, 460759449600010752, 4, 'marketing', '["email"]', '{}', '{"code":0}', 0.0016666666666666668, NULL, 3, NULL, 5393502659702927235, 1799841600000, 'running', 'running-0', 1799842200000, '{"left":0,"bounced":0,"complained":0}', NULL, 1799841600000, NULL, false);
INSERT INTO public.cap_uses (user_id, delivery_id, cap, channel, at) VALUES
	('capped', 460759449600005377, 'tips', 'email', 1799841600000);
INSERT INTO public.counters (name, shard, value) VALUES
	('depth/email/default', 1, 1),
	('unrouted/default', 1, 0),
	('unrouted/default', 0, 21),
	('minute/029997360/left/default', 0, 8),
	('depth/inbox/default', 0, 0),
	('depth/push/default', 0, 2),
	('unrouted/transactional', 0, 0),
	('minute/029997360/retried', 0, 5),
	('minute/029997360/failed', 0, 2),
	('depth/sms/default', 0, 1),
	('campaign/460759449600008704/pending', 0, 0),
	('campaign/460759449600008704/awaiting_turn', 0, 3),
	('campaign/460759449600008704/in_lanes', 0, 0),
	('campaign/460759449600008704/queued', 0, 0),
	('campaign/460759449600008704/scheduled', 0, 3),
	('depth/email/default', 0, 3),
	('campaign/460759449600011264/pending', 0, 2),
	('depth/email/bulk', 0, 1),
	('unrouted/bulk', 0, 0),
	('campaign/460759449600011264/in_lanes', 0, 0),
	('campaign/460759449600011264/left', 0, 1),
	('campaign/460759449600011264/queued', 0, 0),
	('campaign/460759449600011264/sent', 0, 1),
	('minute/029997360/left/bulk', 0, 1),
	('depth/sms/transactional', 0, 1);
INSERT INTO public.devices (id, user_id, platform, token, keys, created_at) VALUES
	(460759449600002816, 'dead', 'fcm', 'token-of-dead', NULL, 1799841600000),
	(460759449600012544, 'queued', 'fcm', 'token-of-queued', NULL, 1799841600000),
	(460759449600013056, 'expiring', 'fcm', 'token-of-expiring', NULL, 1799841600000);
INSERT INTO public.history (id, user_id, channel, platform, priority, address, due_at, status, reason, provider, attempts, reference, timeline, notes, shelf) VALUES
	(460759449600000257, 'member', 'email', '', 'default', 'member@example.com', 1799841600000, 'sent', NULL, 'main', 1, NULL, '[[1799841600000,"queued",null,null],[1799841600000,"sending","main",null],[1799841600000,"sent","main",null]]', '{}', 0),
	(460759449600000513, NULL, 'email', '', 'default', 'guest@example.com', 1799841600000, 'sent', NULL, 'main', 1, NULL, '[[1799841600000,"queued",null,null],[1799841600000,"sending","main",null],[1799841600000,"sent","main",null]]', '{}', 0),
	(460759449600000769, 'member', 'inbox', '', 'default', 'member', 1799841600000, 'delivered', NULL, 'inbox', 1, NULL, '[[1799841600000,"queued",null,null],[1799841600000,"sending","inbox",null],[1799841600000,"delivered","inbox",null]]', '{}', 0),
	(460759449600002049, 'sent', 'email', '', 'default', 'sent@example.com', 1799841600000, 'sent', NULL, 'main', 1, NULL, '[[1799841600000,"queued",null,null],[1799841600000,"sending","main",null],[1799841600000,"sent","main",null]]', '{}', 0),
	(460759449600002305, 'sent-by-reference', 'sms', '', 'default', '+12025550101', 1799841600000, 'sent', NULL, 'twilio', 1, 'SM-sent-by-reference', '[[1799841600000,"queued",null,null],[1799841600000,"sending","twilio",null],[1799841600000,"sent","twilio",null]]', '{}', 0),
	(460759449600002561, 'failed-over', 'email', '', 'default', 'failed-over@example.com', 1799841600000, 'sent', NULL, 'backup', 2, NULL, '[[1799841600000,"queued",null,null],[1799841600000,"sending","main",null],[1799841600000,"retrying","main","The provider failed: HTTP 503"],[1799841600000,"sending","backup",null],[1799841600000,"sent","backup",null]]', '{"tried":{"main":"temporary"}}', 0),
	(460759449600003073, 'dead', 'push', 'fcm', 'default', 'token-of-dead', 1799841600000, 'dead', NULL, 'main', 1, NULL, '[[1799841600000,"queued",null,null],[1799841600000,"sending","main",null],[1799841600000,"dead","main","The provider failed: HTTP 503"]]', '{}', 0),
	(460759449600004353, 'uncertain', 'email', '', 'bulk', 'uncertain@example.com', 1799841600000, 'uncertain', NULL, 'main', 1, NULL, '[[1799841600000,"queued",null,null],[1799841600000,"sending","main",null],[1799841600000,"uncertain","main","No answer came, so it may have left: No answer: the connection closed"]]', '{}', 0),
	(460759449600004865, 'cancelled', 'email', '', 'default', 'cancelled@example.com', 1799843400000, 'cancelled', NULL, NULL, 0, NULL, '[[1799841600000,"scheduled",null,"Held until 2027-01-13T12:30:00.000Z, as the sender asked."],[1799841600000,"cancelled",null,"Cancelled before it left."]]', '{}', 0),
	(460759449600005377, 'capped', 'email', '', 'default', 'capped@example.com', 1799841600000, 'sent', NULL, 'main', 1, NULL, '[[1799841600000,"queued",null,null],[1799841600000,"sending","main",null],[1799841600000,"sent","main",null]]', '{"counted":true}', 0),
	(460759449600006401, 'member', 'email', '', 'default', 'member@example.com', 1799841900000, 'skipped', 'merged', NULL, 0, NULL, '[[1799841600000,"scheduled",null,"Held until 2027-01-13T12:05:00.000Z for others with its key."],[1799841600000,"skipped",null,"Replaced by a newer one with its collapse key."]]', '{"count":1,"merged_into":460759449600006657}', 0),
	(460759449600006913, 'member', 'email', '', 'default', 'member@example.com', 1799845200000, 'skipped', 'merged', NULL, 0, NULL, '[[1799841600000,"skipped",null,"Gathered into a digest due at 2027-01-13T13:00:00.000Z."]]', '{"merged_into":460759449600007169}', 0),
	(460759449600007425, 'member', 'email', '', 'default', 'member@example.com', 1799845200000, 'skipped', 'merged', NULL, 0, NULL, '[[1799841600000,"skipped",null,"Gathered into a digest due at 2027-01-13T13:00:00.000Z."]]', '{"merged_into":460759449600007169}', 0),
	(460759449600012033, 'running-0', 'email', '', 'bulk', 'running-0@example.com', 1799841600000, 'sent', NULL, 'main', 1, NULL, '[[1799841600000,"queued",null,null],[1799841600000,"sending","main",null],[1799841600000,"sent","main",null]]', '{"campaign_id":460759449600011264}', 0);
INSERT INTO public.idempotency_keys (key, fingerprint, notification_id, created_at) VALUES
	(5744601639356302129, 3668499324756242674, 460759449600015872, 1799841600000),
	(2223132595155984019, 8338932630532414320, 460759449600016128, 1799841600000),
	(4293551198425713073, 8009870848534988969, 460759449600016384, 1799841600000),
	(2648740621339595620, 3402173980193435177, 460759449600016640, 1799841600000),
	(7694657612779982032, 3227168803129675770, 460759449600016896, 1799841600000),
	(6369487489642856641, 1473019205131111027, 460759449600017152, 1799841600000),
	(6533701832265935980, 7397796511099536937, 460759449600017408, 1799841600000),
	(2710037516962488580, 6533899275384665092, 460759449600017664, 1799841600000),
	(564309007292233635, 4820349268691941451, 460759449600017920, 1799841600000),
	(6822585549072733712, 2002961649622312123, 460759449600018176, 1799841600000),
	(278590503748696655, 1672247882171200953, 460759449600018432, 1799841600000),
	(1875197282181162855, 216796213863135969, 460759449600018688, 1799841600000),
	(7333092409909694355, 5974616031254895626, 460759449600018944, 1799841600000),
	(5660657598062795762, 598535235309202809, 460759449600019200, 1799841600000),
	(4782776065252385389, 573725293080330499, 460759449600019456, 1799841600000),
	(3380178942549574777, 2748379688985850381, 460759449600019712, 1799841600000),
	(7342303357336143812, 9024299179098042187, 460759449600019968, 1799841600000),
	(4742699280105271261, 4590950208356169872, 460759449600020224, 1799841600000),
	(792199519696051463, 803178929490306730, 460759449600020480, 1799841600000),
	(7343746283884135718, 1507486807460811379, 460759449600020736, 1799841600000);
INSERT INTO public.inbox (user_id, seq, delivery_id, content, read, created_at) VALUES
	('member', 460759449600001024, 460759449600000769, '{"text":"inbox"}', false, 1799841600000);
INSERT INTO public.locks (slot) VALUES
	(488878783586081),
	(307089231970527),
	(929391570104531),
	(307089231976332),
	(307089231959636),
	(929391570176761),
	(90222627191416),
	(929391570211704),
	(929391570164978),
	(929391570314146),
	(347472288936015),
	(929391570204096),
	(929391570187065),
	(929391570291045),
	(929391570239595),
	(1088426345488161),
	(929391570162004),
	(347472288878149),
	(347472288860926),
	(554462240635512),
	(90222627254313),
	(347472288943313),
	(111350987219260),
	(111350987230002),
	(554462240698409),
	(90222627138217),
	(347472288940972),
	(90222627272100),
	(347472288818028),
	(699807852204705),
	(90222627240236),
	(347472288851341),
	(90222627211556),
	(347472289044941),
	(90222627224533),
	(347472289053013),
	(90222627334429),
	(347472288862183),
	(90222627148270),
	(347472288821669),
	(90222627234839),
	(90222627257287),
	(90222627385257),
	(347472288977822),
	(90222627352773),
	(738622678200517),
	(347472289009473),
	(40996523179377),
	(40996522956637),
	(90222627140061),
	(90222627217511),
	(90222627324235),
	(347472288830798),
	(347472288930252),
	(347472289017501),
	(90222627138535),
	(90222627224157),
	(90222627330929),
	(347472288885446),
	(90222627227473),
	(347472288859079),
	(90222627315053),
	(347472288996555),
	(90222627367555),
	(347472288825291),
	(699807852232133),
	(90222627217444),
	(347472289000403),
	(90222627330637),
	(347472288933381),
	(90222627361266),
	(1078225205217085),
	(1078225205235345),
	(1078225205245197),
	(1078225205266772),
	(1078225205275152),
	(1078225205296380),
	(1078225205296432),
	(1078225205301239),
	(1078225205316636),
	(1078225205325706),
	(1078225205331362),
	(1078225205337147),
	(1078225205351214),
	(1078225205353018),
	(1078225205380047),
	(1078225205386993),
	(1078225205399555),
	(1078225205416527),
	(1078225205441028),
	(1078225205449377),
	(90222627146464),
	(90222627146551),
	(90222627184276),
	(90222627184451),
	(90222627199629),
	(90222627199834),
	(90222627206749),
	(90222627207050),
	(90222627229433),
	(90222627229486),
	(90222627260107),
	(90222627260188),
	(90222627269147),
	(90222627269580),
	(90222627307119),
	(90222627307448),
	(90222627355254),
	(90222627355553),
	(90222627384834),
	(90222627385301);
INSERT INTO public.members (audience_id, user_id, line, cells) VALUES
	(460759449600008192, 'paused-0', 2, '["paused-0"]'),
	(460759449600008192, 'paused-1', 3, '["paused-1"]'),
	(460759449600008192, 'paused-2', 4, '["paused-2"]'),
	(460759449600010752, 'running-0', 2, '["running-0"]'),
	(460759449600010752, 'running-1', 3, '["running-1"]'),
	(460759449600010752, 'running-2', 4, '["running-2"]');
INSERT INTO public.migrations (version, applied_at) VALUES
	(1, 1799841600000);
INSERT INTO public.notifications (id, user_id, template_id, kind, priority, data, options, created_at, campaign_id, shelf) VALUES
	(460759449600000256, 'member', NULL, 'orders', 'default', '{}', '{"content":{"email":{"subject":"Hello","text":"member"}}}', 1799841600000, NULL, 0),
	(460759449600000512, NULL, NULL, 'orders', 'default', '{}', '{"to":{"email":"guest@example.com"},"content":{"email":{"subject":"Hello","text":"guest"}}}', 1799841600000, NULL, 0),
	(460759449600000768, 'member', NULL, 'orders', 'default', '{}', '{"content":{"inbox":{"text":"inbox"}}}', 1799841600000, NULL, 0),
	(460759449600002048, 'sent', NULL, 'orders', 'default', '{}', '{"content":{"email":{"subject":"Hello","text":"sent"}}}', 1799841600000, NULL, 0),
	(460759449600002304, 'sent-by-reference', NULL, 'orders', 'default', '{}', '{"content":{"sms":{"text":"sent-by-reference"}}}', 1799841600000, NULL, 0),
	(460759449600002560, 'failed-over', NULL, 'orders', 'default', '{}', '{"content":{"email":{"subject":"Hello","text":"failed-over"}}}', 1799841600000, NULL, 0),
	(460759449600003072, 'dead', NULL, 'orders', 'default', '{}', '{"content":{"push":{"text":"dead"}}}', 1799841600000, NULL, 0),
	(460759449600003584, 'retrying', NULL, 'orders', 'default', '{}', '{"content":{"email":{"subject":"Hello","text":"retrying"}}}', 1799841600000, NULL, 0),
	(460759449600003840, 'retrying', NULL, 'orders', 'default', '{}', '{"content":{"email":{"subject":"Hello","text":"blocked"}}}', 1799841600000, NULL, 0),
	(460759449600004096, 'unanswered', NULL, 'orders', 'default', '{}', '{"content":{"email":{"subject":"Hello","text":"unanswered"}}}', 1799841600000, NULL, 0),
	(460759449600004352, 'uncertain', NULL, 'marketing', 'bulk', '{}', '{"content":{"email":{"subject":"Hello","text":"uncertain"}}}', 1799841600000, NULL, 0),
	(460759449600004608, 'send_at', NULL, 'orders', 'default', '{}', '{"content":{"email":{"subject":"Hello","text":"send_at"}},"send_at":1799843400000}', 1799841600000, NULL, 0),
	(460759449600004864, 'cancelled', NULL, 'orders', 'default', '{}', '{"content":{"email":{"subject":"Hello","text":"cancelled"}},"send_at":1799843400000,"cancelled":true}', 1799841600000, NULL, 0),
	(460759449600005120, 'quiet_hours', NULL, 'orders', 'default', '{}', '{"content":{"email":{"subject":"Hello","text":"quiet_hours"}}}', 1799841600000, NULL, 0),
	(460759449600005376, 'capped', NULL, 'tips', 'default', '{}', '{"content":{"email":{"subject":"Hello","text":"under-the-cap"}}}', 1799841600000, NULL, 0),
	(460759449600005632, 'capped', NULL, 'tips', 'default', '{}', '{"content":{"email":{"subject":"Hello","text":"capped"}}}', 1799841600000, NULL, 0),
	(460759449600006400, 'member', 2, 'orders', 'default', '{"what":"older"}', '{"collapse_key":"parcel"}', 1799841600000, NULL, 0),
	(460759449600006656, 'member', 2, 'orders', 'default', '{"what":"newer"}', '{"collapse_key":"parcel"}', 1799841600000, NULL, 0),
	(460759449600006912, 'member', 3, 'activity', 'default', '{"what":"one"}', '{}', 1799841600000, NULL, 0),
	(460759449600007168, 'member', 1, 'activity', 'bulk', '{}', '{"channels":["email"],"digest":true}', 1799841600000, NULL, 0),
	(460759449600007424, 'member', 3, 'activity', 'default', '{"what":"two"}', '{}', 1799841600000, NULL, 0),
	(460759449600009472, 'paused-0', 4, 'marketing', 'bulk', '{"code":"paused-0"}', '{"channels":["email"]}', 1799841600000, 460759449600008704, 0),
	(460759449600009728, 'paused-1', 4, 'marketing', 'bulk', '{"code":"paused-1"}', '{"channels":["email"]}', 1799841600000, 460759449600008704, 0),
	(460759449600009984, 'paused-2', 4, 'marketing', 'bulk', '{"code":"paused-2"}', '{"channels":["email"]}', 1799841600000, 460759449600008704, 0),
	(460759449600012032, 'running-0', 4, 'marketing', 'bulk', '{"code":"running-0"}', '{"channels":["email"]}', 1799841600000, 460759449600011264, 0),
	(460759449600012800, 'queued', NULL, 'orders', 'default', '{}', '{"content":{"push":{"text":"queued"}}}', 1799841600000, NULL, 0),
	(460759449600013312, 'expiring', NULL, 'orders', 'default', '{}', '{"content":{"push":{"text":"expiring"}},"expires_at":1799841630000}', 1799841600000, NULL, 0),
	(460759449600013824, NULL, NULL, 'login', 'transactional', '{}', '{"to":{"sms":"+12025550103"},"content":{"sms":{"text":"code-314159"}},"expires_at":1799841900000}', 1799841600000, NULL, 0),
	(460759449600014080, 'reported-early', NULL, 'orders', 'default', '{}', '{"content":{"sms":{"text":"reported-early"}}}', 1799841600000, NULL, 0),
	(460759449600014592, 'sending', NULL, 'orders', 'default', '{}', '{"content":{"email":{"subject":"Hello","text":"sending"}}}', 1799841600000, NULL, 0),
	(460759449600014848, 'sending-bulk', NULL, 'marketing', 'bulk', '{}', '{"content":{"email":{"subject":"Hello","text":"sending-bulk"}}}', 1799841600000, NULL, 0),
	(460759449600015616, 'unrouted', NULL, 'orders', 'default', '{}', '{"content":{"email":{"subject":"Hello","text":"unrouted"}}}', 1799841600000, NULL, 0),
	(460759449600015872, 'flood-00', NULL, 'orders', 'default', '{}', '{"content":{"email":{"subject":"Hello","text":"flood-00"}}}', 1799841600000, NULL, 0),
	(460759449600016128, 'flood-01', NULL, 'orders', 'default', '{}', '{"content":{"email":{"subject":"Hello","text":"flood-01"}}}', 1799841600000, NULL, 0),
	(460759449600016384, 'flood-02', NULL, 'orders', 'default', '{}', '{"content":{"email":{"subject":"Hello","text":"flood-02"}}}', 1799841600000, NULL, 0),
	(460759449600016640, 'flood-03', NULL, 'orders', 'default', '{}', '{"content":{"email":{"subject":"Hello","text":"flood-03"}}}', 1799841600000, NULL, 0),
	(460759449600016896, 'flood-04', NULL, 'orders', 'default', '{}', '{"content":{"email":{"subject":"Hello","text":"flood-04"}}}', 1799841600000, NULL, 0),
	(460759449600017152, 'flood-05', NULL, 'orders', 'default', '{}', '{"content":{"email":{"subject":"Hello","text":"flood-05"}}}', 1799841600000, NULL, 0),
	(460759449600017408, 'flood-06', NULL, 'orders', 'default', '{}', '{"content":{"email":{"subject":"Hello","text":"flood-06"}}}', 1799841600000, NULL, 0),
	(460759449600017664, 'flood-07', NULL, 'orders', 'default', '{}', '{"content":{"email":{"subject":"Hello","text":"flood-07"}}}', 1799841600000, NULL, 0),
	(460759449600017920, 'flood-08', NULL, 'orders', 'default', '{}', '{"content":{"email":{"subject":"Hello","text":"flood-08"}}}', 1799841600000, NULL, 0),
	(460759449600018176, 'flood-09', NULL, 'orders', 'default', '{}', '{"content":{"email":{"subject":"Hello","text":"flood-09"}}}', 1799841600000, NULL, 0),
	(460759449600018432, 'flood-10', NULL, 'orders', 'default', '{}', '{"content":{"email":{"subject":"Hello","text":"flood-10"}}}', 1799841600000, NULL, 0),
	(460759449600018688, 'flood-11', NULL, 'orders', 'default', '{}', '{"content":{"email":{"subject":"Hello","text":"flood-11"}}}', 1799841600000, NULL, 0),
	(460759449600018944, 'flood-12', NULL, 'orders', 'default', '{}', '{"content":{"email":{"subject":"Hello","text":"flood-12"}}}', 1799841600000, NULL, 0),
	(460759449600019200, 'flood-13', NULL, 'orders', 'default', '{}', '{"content":{"email":{"subject":"Hello","text":"flood-13"}}}', 1799841600000, NULL, 0),
	(460759449600019456, 'flood-14', NULL, 'orders', 'default', '{}', '{"content":{"email":{"subject":"Hello","text":"flood-14"}}}', 1799841600000, NULL, 0),
	(460759449600019712, 'flood-15', NULL, 'orders', 'default', '{}', '{"content":{"email":{"subject":"Hello","text":"flood-15"}}}', 1799841600000, NULL, 0),
	(460759449600019968, 'flood-16', NULL, 'orders', 'default', '{}', '{"content":{"email":{"subject":"Hello","text":"flood-16"}}}', 1799841600000, NULL, 0),
	(460759449600020224, 'flood-17', NULL, 'orders', 'default', '{}', '{"content":{"email":{"subject":"Hello","text":"flood-17"}}}', 1799841600000, NULL, 0),
	(460759449600020480, 'flood-18', NULL, 'orders', 'default', '{}', '{"content":{"email":{"subject":"Hello","text":"flood-18"}}}', 1799841600000, NULL, 0),
	(460759449600020736, 'flood-19', NULL, 'orders', 'default', '{}', '{"content":{"email":{"subject":"Hello","text":"flood-19"}}}', 1799841600000, NULL, 0);
INSERT INTO public.opt_outs (key, choices) VALUES
	(3150792579366776177, '[["orders","*"]]'),
	(8678474295201015628, '[["orders","email"]]');
INSERT INTO public.pauses (name) VALUES
	('lane/push/default'),
	('provider/twilio');
INSERT INTO public.preference_history (user_id, set_at, kind, channel, enabled, source) VALUES
	('member', 1799841600000, 'tips', '*', false, 'api');
INSERT INTO public.provider_health (provider, breaker_open, last_error, at) VALUES
	('main', false, NULL, 1799841600000),
	('inbox', false, NULL, 1799841600000),
	('twilio', false, NULL, 1799841600000),
	('backup', false, NULL, 1799841600000);
INSERT INTO public.queue (id, user_id, channel, platform, priority, address, due_at, status, reason, provider, attempts, reference, timeline, notes, line, "position", blocked, wake_at, lease_until, merge_key) VALUES
	(460759449600003585, 'retrying', 'email', '', 'default', 'retrying@example.com', 1799842269288, 'retrying', NULL, 'backup', 2, NULL, '[[1799841600000,"queued",null,null],[1799841600000,"sending","main",null],[1799841600000,"retrying","main","The provider failed: HTTP 503"],[1799841600000,"sending","backup",null],[1799841600000,"retrying","backup","The provider failed: HTTP 503"]]', '{"tries":1}', 7512587307004224581, 460759449600003585, false, NULL, NULL, NULL),
	(460759449600003841, 'retrying', 'email', '', 'default', 'retrying@example.com', 1799841600000, 'queued', NULL, NULL, 0, NULL, '[[1799841600000,"queued",null,null]]', '{}', 7512587307004224581, 460759449600003841, true, NULL, NULL, NULL),
	(460759449600004097, 'unanswered', 'email', '', 'default', 'unanswered@example.com', 1799842305320, 'retrying', NULL, 'backup', 2, NULL, '[[1799841600000,"queued",null,null],[1799841600000,"sending","main",null],[1799841600000,"retrying","main","No answer came, so it may have left: No answer: the connection closed"],[1799841600000,"sending","backup",null],[1799841600000,"retrying","backup","No answer came, so it may have left: No answer: the connection closed"]]', '{"tries":1}', 7238784103291710790, 460759449600004097, false, NULL, NULL, NULL),
	(460759449600004609, 'send_at', 'email', '', 'default', 'send_at@example.com', 1799843400000, 'scheduled', 'send_at', NULL, 0, NULL, '[[1799841600000,"scheduled",null,"Held until 2027-01-13T12:30:00.000Z, as the sender asked."]]', '{}', NULL, 0, false, 1799843400000, NULL, NULL),
	(460759449600005121, 'quiet_hours', 'email', '', 'default', 'quiet_hours@example.com', 1799845200000, 'scheduled', 'quiet_hours', NULL, 0, NULL, '[[1799841600000,"scheduled",null,"Held until quiet hours end, at 13:00 UTC."]]', '{}', 1575132013843846029, 460759449600005121, false, 1799845200000, NULL, NULL),
	(460759449600005633, 'capped', 'email', '', 'default', 'capped@example.com', 1799845200000, 'scheduled', 'capped', NULL, 0, NULL, '[[1799841600000,"scheduled",null,"The user has had 1 such messages on this channel this hour, which is the cap. Held until the next."]]', '{}', NULL, 0, false, 1799845200000, NULL, NULL),
	(460759449600006657, 'member', 'email', '', 'default', 'member@example.com', 1799841900000, 'scheduled', 'merging', NULL, 0, NULL, '[[1799841600000,"scheduled",null,"Held until 2027-01-13T12:05:00.000Z for others with its key."]]', '{"count":2,"sources":[460759449600006401]}', NULL, 0, false, 1799841900000, NULL, 3122743297721569424),
	(460759449600007169, 'member', 'email', '', 'bulk', 'member@example.com', 1799845200000, 'scheduled', 'merging', NULL, 0, NULL, '[[1799841600000,"scheduled",null,"Gathering until 2027-01-13T13:00:00.000Z."]]', '{"count":2,"sources":[460759449600006912,460759449600007424]}', NULL, 0, false, 1799845200000, NULL, 5444740446894788893),
	(460759449600009473, 'paused-0', 'email', '', 'bulk', 'paused-0@example.com', 1799841600000, 'scheduled', 'campaign', NULL, 0, NULL, '[[1799841600000,"queued",null,null],[1799841600000,"scheduled",null,"Held while its campaign is paused."]]', '{"campaign_id":460759449600008704}', NULL, 460759449600009473, false, NULL, NULL, NULL),
	(460759449600009729, 'paused-1', 'email', '', 'bulk', 'paused-1@example.com', 1799841600000, 'scheduled', 'campaign', NULL, 0, NULL, '[[1799841600000,"queued",null,null],[1799841600000,"scheduled",null,"Held while its campaign is paused."]]', '{"campaign_id":460759449600008704}', NULL, 460759449600009729, false, NULL, NULL, NULL),
	(460759449600009985, 'paused-2', 'email', '', 'bulk', 'paused-2@example.com', 1799841600000, 'scheduled', 'campaign', NULL, 0, NULL, '[[1799841600000,"queued",null,null],[1799841600000,"scheduled",null,"Held while its campaign is paused."]]', '{"campaign_id":460759449600008704}', NULL, 460759449600009985, false, NULL, NULL, NULL),
	(460759449600012801, 'queued', 'push', 'fcm', 'default', 'token-of-queued', 1799841600000, 'queued', NULL, NULL, 0, NULL, '[[1799841600000,"queued",null,null]]', '{}', 7992945840562380844, 460759449600012801, false, NULL, NULL, NULL),
	(460759449600013313, 'expiring', 'push', 'fcm', 'default', 'token-of-expiring', 1799841600000, 'queued', NULL, NULL, 0, NULL, '[[1799841600000,"queued",null,null]]', '{"expires_at":1799841630000}', 4025300400315930078, 460759449600013313, false, 1799841630000, NULL, NULL),
	(460759449600013825, NULL, 'sms', '', 'transactional', '+12025550103', 1799841600000, 'queued', NULL, NULL, 0, NULL, '[[1799841600000,"queued",null,null]]', '{"expires_at":1799841900000,"sensitive":true}', NULL, 0, false, 1799841900000, NULL, NULL),
	(460759449600014081, 'reported-early', 'sms', '', 'default', '+12025550104', 1799841600000, 'queued', NULL, NULL, 0, NULL, '[[1799841600000,"queued",null,null]]', '{}', 4666041654410687256, 460759449600014081, false, NULL, NULL, NULL),
	(460759449600014593, 'sending', 'email', '', 'default', 'sending@example.com', 1799841600000, 'sending', NULL, 'main', 1, NULL, '[[1799841600000,"queued",null,null],[1799841600000,"sending","main",null]]', '{}', 4963036299764427471, 460759449600014593, false, NULL, 1799841610000, NULL),
	(460759449600014849, 'sending-bulk', 'email', '', 'bulk', 'sending-bulk@example.com', 1799841600000, 'sending', NULL, 'main', 1, NULL, '[[1799841600000,"queued",null,null],[1799841600000,"sending","main",null]]', '{}', 8453703858323213013, 460759449600014849, false, NULL, 1799841610000, NULL);
INSERT INTO public.receipts (fingerprint, provider, reference, receipt, at) VALUES
	(6644784705716850867, 'twilio', 'SM-reported-early', '{"event":"delivered","reference":"SM-reported-early"}', 1799841600000);
INSERT INTO public.recipients (campaign_id, user_id, notification_id, fates, waits_for) VALUES
	(460759449600008704, 'paused-0', 460759449600009472, '[[1,"email","scheduled","campaign",false]]', 'turn'),
	(460759449600008704, 'paused-1', 460759449600009728, '[[1,"email","scheduled","campaign",false]]', 'turn'),
	(460759449600008704, 'paused-2', 460759449600009984, '[[1,"email","scheduled","campaign",false]]', 'turn'),
	(460759449600011264, 'running-0', 460759449600012032, '[[1,"email","sent",null,false]]', NULL);
INSERT INTO public.secrets (id, purpose, secret) VALUES
	(0, 'hashing', 'fd11ea1a632dd5d7ecde5eb725d337b8084933ed384330c14e666bc83a3fbf76'),
	(1, 'signing', '586aa704d8fbd639fb9fd3dea1cd2b9d0563ff37944f7d48527eed2a9023451f');
INSERT INTO public.sequence (last_id, flooded, key_cursor) VALUES
	(0, 0, 0);
INSERT INTO public.sweeps (name, "position", due_at) VALUES
	('idempotency_keys', '[]', 1799928000000),
	('cap_uses', '[]', 1799906400000),
	('early_receipts', '[]', 1799841900000),
	('receipts', '[]', 1799892000000),
	('soft_bounces', '[]', 1799928000000),
	('inbox', '[]', 1799928000000),
	('inbox_reads', '[]', 1799928000000),
	('alerts', '[]', 1799928000000),
	('stray_events', '[]', 1799928000000);
INSERT INTO public.template_versions (id, name, version, document, partials, from_file, created_at) VALUES
	(1, 'summary', 1, '{"channels":{"email":{"subject":"{{ count }} things happened","text":"{% for item in items %}{{ item.data.what }};{% endfor %}"}}}', '{}', true, 1799841600000),
	(2, 'moved', 1, '{"channels":{"email":{"subject":"Moved","text":"{{ what }} of {{ count }}"}},"kind":"orders"}', '{}', false, 1799841600000),
	(3, 'liked', 1, '{"channels":{"email":{"subject":"Liked","text":"{{ what }}"}},"kind":"activity"}', '{}', false, 1799841600000),
	(4, 'offer', 1, '{"channels":{"email":{"subject":"Offer","text":"{{ code }}"}},"kind":"marketing"}', '{}', false, 1799841600000);
INSERT INTO public.templates (name, current_id) VALUES
	('summary', 1),
	('moved', 2),
	('liked', 3),
	('offer', 4);
INSERT INTO public.unrouted (priority, id) VALUES
	('default', 460759449600015616),
	('default', 460759449600015872),
	('default', 460759449600016128),
	('default', 460759449600016384),
	('default', 460759449600016640),
	('default', 460759449600016896),
	('default', 460759449600017152),
	('default', 460759449600017408),
	('default', 460759449600017664),
	('default', 460759449600017920),
	('default', 460759449600018176),
	('default', 460759449600018432),
	('default', 460759449600018688),
	('default', 460759449600018944),
	('default', 460759449600019200),
	('default', 460759449600019456),
	('default', 460759449600019712),
	('default', 460759449600019968),
	('default', 460759449600020224),
	('default', 460759449600020480),
	('default', 460759449600020736);
INSERT INTO public.users (id, email_key, phone, profile, preferences, created_at) VALUES
	('sent', 'new-sent@example.com', NULL, '{"email":"new-sent@example.com"}', '[]', 1799841600000),
	('sent-by-reference', NULL, '+12025550102', '{"phone":"+12025550102"}', '[]', 1799841600000),
	('dead', NULL, NULL, '{"name":"dead"}', '[]', 1799841600000),
	('retrying', 'retrying@example.com', NULL, '{"email":"retrying@example.com"}', '[]', 1799841600000),
	('failed-over', 'new-failed-over@example.com', NULL, '{"email":"new-failed-over@example.com"}', '[]', 1799841600000),
	('unanswered', 'new-unanswered@example.com', NULL, '{"email":"new-unanswered@example.com"}', '[]', 1799841600000),
	('uncertain', 'new-uncertain@example.com', NULL, '{"email":"new-uncertain@example.com"}', '[]', 1799841600000),
	('send_at', 'send_at@example.com', NULL, '{"email":"send_at@example.com"}', '[]', 1799841600000),
	('cancelled', 'cancelled@example.com', NULL, '{"email":"cancelled@example.com"}', '[]', 1799841600000),
	('quiet_hours', 'quiet_hours@example.com', NULL, '{"email":"quiet_hours@example.com","quiet_hours":{"start":"11:00","end":"13:00"}}', '[]', 1799841600000),
	('capped', 'capped@example.com', NULL, '{"email":"capped@example.com"}', '[]', 1799841600000),
	('paused-0', 'paused-0@example.com', NULL, '{"email":"paused-0@example.com"}', '[]', 1799841600000),
	('paused-1', 'paused-1@example.com', NULL, '{"email":"paused-1@example.com"}', '[]', 1799841600000),
	('paused-2', 'paused-2@example.com', NULL, '{"email":"paused-2@example.com"}', '[]', 1799841600000),
	('running-0', 'running-0@example.com', NULL, '{"email":"running-0@example.com"}', '[]', 1799841600000),
	('running-1', 'running-1@example.com', NULL, '{"email":"running-1@example.com"}', '[]', 1799841600000),
	('running-2', 'running-2@example.com', NULL, '{"email":"running-2@example.com"}', '[]', 1799841600000),
	('queued', NULL, NULL, '{"name":"queued"}', '[]', 1799841600000),
	('expiring', NULL, NULL, '{"name":"expiring"}', '[]', 1799841600000),
	('reported-early', NULL, '+12025550104', '{"phone":"+12025550104"}', '[]', 1799841600000),
	('sending', 'sending@example.com', NULL, '{"email":"sending@example.com"}', '[]', 1799841600000),
	('sending-bulk', 'new-sending-bulk@example.com', NULL, '{"email":"new-sending-bulk@example.com"}', '[]', 1799841600000),
	('unrouted', 'unrouted@example.com', NULL, '{"email":"unrouted@example.com"}', '[]', 1799841600000),
	('flood-00', 'flood-00@example.com', NULL, '{"email":"flood-00@example.com"}', '[]', 1799841600000),
	('flood-01', 'flood-01@example.com', NULL, '{"email":"flood-01@example.com"}', '[]', 1799841600000),
	('flood-02', 'flood-02@example.com', NULL, '{"email":"flood-02@example.com"}', '[]', 1799841600000),
	('flood-03', 'flood-03@example.com', NULL, '{"email":"flood-03@example.com"}', '[]', 1799841600000),
	('flood-04', 'flood-04@example.com', NULL, '{"email":"flood-04@example.com"}', '[]', 1799841600000),
	('flood-05', 'flood-05@example.com', NULL, '{"email":"flood-05@example.com"}', '[]', 1799841600000),
	('flood-06', 'flood-06@example.com', NULL, '{"email":"flood-06@example.com"}', '[]', 1799841600000),
	('flood-07', 'flood-07@example.com', NULL, '{"email":"flood-07@example.com"}', '[]', 1799841600000),
	('flood-08', 'flood-08@example.com', NULL, '{"email":"flood-08@example.com"}', '[]', 1799841600000),
	('flood-09', 'flood-09@example.com', NULL, '{"email":"flood-09@example.com"}', '[]', 1799841600000),
	('flood-10', 'flood-10@example.com', NULL, '{"email":"flood-10@example.com"}', '[]', 1799841600000),
	('flood-11', 'flood-11@example.com', NULL, '{"email":"flood-11@example.com"}', '[]', 1799841600000),
	('flood-12', 'flood-12@example.com', NULL, '{"email":"flood-12@example.com"}', '[]', 1799841600000),
	('flood-13', 'flood-13@example.com', NULL, '{"email":"flood-13@example.com"}', '[]', 1799841600000),
	('flood-14', 'flood-14@example.com', NULL, '{"email":"flood-14@example.com"}', '[]', 1799841600000),
	('flood-15', 'flood-15@example.com', NULL, '{"email":"flood-15@example.com"}', '[]', 1799841600000),
	('flood-16', 'flood-16@example.com', NULL, '{"email":"flood-16@example.com"}', '[]', 1799841600000),
	('flood-17', 'flood-17@example.com', NULL, '{"email":"flood-17@example.com"}', '[]', 1799841600000),
	('flood-18', 'flood-18@example.com', NULL, '{"email":"flood-18@example.com"}', '[]', 1799841600000),
	('flood-19', 'flood-19@example.com', NULL, '{"email":"flood-19@example.com"}', '[]', 1799841600000),
	('member', 'member@example.com', NULL, '{"email":"member@example.com"}', '[["tips","*",false,1799841600000,"api"]]', 1799841600000);
INSERT INTO public.webhook_events (id, webhook, user_id, body, tries, due_at) VALUES
	(460759449600003328, 'backend', 'dead', '{"type":"delivery.dead","timestamp":"2027-01-13T12:00:00.000Z","data":{"id":"dlv_0664f24738500c01","channel":"push","to":"token-of-dead","status":"dead","reason":null,"provider":"main","attempts":1,"due_at":"2027-01-13T12:00:00Z","merged_into":null,"notification":"ntf_0664f24738500c00","user":"dead","detail":"The provider failed: HTTP 503"}}', 1, 1799842210326),
	(460759449600020992, 'backend', 'member', '{"type":"preference.changed","timestamp":"2027-01-13T12:00:00.000Z","data":{"user":"member","kind":"tips","channel":"*","enabled":false,"source":"api","set_at":"2027-01-13T12:00:00.000Z"}}', 1, 1799842269608);
SELECT pg_catalog.setval('public.ids', 460759449600021248, true);
ALTER TABLE ONLY public.actions
    ADD CONSTRAINT actions_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.alerts
    ADD CONSTRAINT alerts_pkey PRIMARY KEY (subject);
ALTER TABLE ONLY public.api_keys
    ADD CONSTRAINT api_keys_hash_key UNIQUE (hash);
ALTER TABLE ONLY public.api_keys
    ADD CONSTRAINT api_keys_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.attachments
    ADD CONSTRAINT attachments_pkey PRIMARY KEY (notification_id);
ALTER TABLE ONLY public.audiences
    ADD CONSTRAINT audiences_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.buckets
    ADD CONSTRAINT buckets_pkey PRIMARY KEY (provider);
ALTER TABLE ONLY public.campaigns
    ADD CONSTRAINT campaigns_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.cap_uses
    ADD CONSTRAINT cap_uses_pkey PRIMARY KEY (user_id, delivery_id);
ALTER TABLE ONLY public.console_sessions
    ADD CONSTRAINT console_sessions_pkey PRIMARY KEY (hash);
ALTER TABLE ONLY public.counters
    ADD CONSTRAINT counters_pkey PRIMARY KEY (name, shard);
ALTER TABLE ONLY public.devices
    ADD CONSTRAINT devices_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.devices
    ADD CONSTRAINT devices_token_key UNIQUE (token);
ALTER TABLE ONLY public.history
    ADD CONSTRAINT history_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.idempotency_keys
    ADD CONSTRAINT idempotency_keys_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.inbox
    ADD CONSTRAINT inbox_pkey PRIMARY KEY (user_id, seq);
ALTER TABLE ONLY public.inbox_reads
    ADD CONSTRAINT inbox_reads_pkey PRIMARY KEY (user_id);
ALTER TABLE ONLY public.locks
    ADD CONSTRAINT locks_pkey PRIMARY KEY (slot);
ALTER TABLE ONLY public.members
    ADD CONSTRAINT members_pkey PRIMARY KEY (audience_id, user_id);
ALTER TABLE ONLY public.migrations
    ADD CONSTRAINT migrations_pkey PRIMARY KEY (version);
ALTER TABLE ONLY public.notifications
    ADD CONSTRAINT notifications_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.opt_outs
    ADD CONSTRAINT opt_outs_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.partials
    ADD CONSTRAINT partials_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.pauses
    ADD CONSTRAINT pauses_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.preference_history
    ADD CONSTRAINT preference_history_pkey PRIMARY KEY (user_id, set_at, kind, channel, enabled);
ALTER TABLE ONLY public.provider_health
    ADD CONSTRAINT provider_health_pkey PRIMARY KEY (provider);
ALTER TABLE ONLY public.queue
    ADD CONSTRAINT queue_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.receipts
    ADD CONSTRAINT receipts_pkey PRIMARY KEY (fingerprint);
ALTER TABLE ONLY public.recipients
    ADD CONSTRAINT recipients_pkey PRIMARY KEY (campaign_id, user_id);
ALTER TABLE ONLY public.reprieves
    ADD CONSTRAINT reprieves_pkey PRIMARY KEY (until, id);
ALTER TABLE ONLY public.secrets
    ADD CONSTRAINT secrets_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.soft_bounces
    ADD CONSTRAINT soft_bounces_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.staged_keys
    ADD CONSTRAINT staged_keys_pkey PRIMARY KEY (serial);
ALTER TABLE ONLY public.suppressions
    ADD CONSTRAINT suppressions_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.sweeps
    ADD CONSTRAINT sweeps_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.template_versions
    ADD CONSTRAINT template_versions_name_version_key UNIQUE (name, version);
ALTER TABLE ONLY public.template_versions
    ADD CONSTRAINT template_versions_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.templates
    ADD CONSTRAINT templates_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.unrouted
    ADD CONSTRAINT unrouted_pkey PRIMARY KEY (priority, id);
ALTER TABLE ONLY public.users
    ADD CONSTRAINT users_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.webhook_events
    ADD CONSTRAINT webhook_events_pkey PRIMARY KEY (id);
CREATE INDEX campaigns_by_audience ON public.campaigns USING btree (audience_id);
CREATE INDEX campaigns_by_key ON public.campaigns USING btree (idempotency_key) WHERE (idempotency_key IS NOT NULL);
CREATE INDEX campaigns_open ON public.campaigns USING btree (id) WHERE (ended_at IS NULL);
CREATE INDEX devices_by_user ON public.devices USING btree (user_id);
CREATE INDEX history_by_address ON public.history USING btree (lower(address), id) WHERE (address IS NOT NULL);
CREATE INDEX history_by_reference ON public.history USING btree (reference) WHERE (reference IS NOT NULL);
CREATE INDEX history_by_status ON public.history USING btree (status, id) WHERE (status <> 'sent'::text);
CREATE INDEX inbox_unread ON public.inbox USING btree (user_id, seq) WHERE (NOT read);
CREATE INDEX notifications_by_campaign ON public.notifications USING btree (campaign_id, id) WHERE (campaign_id IS NOT NULL);
CREATE INDEX notifications_by_user ON public.notifications USING btree (user_id, id) WHERE (user_id IS NOT NULL);
CREATE INDEX queue_by_status ON public.queue USING btree (status, id) WHERE ((status = 'scheduled'::text) OR (status = 'retrying'::text));
CREATE INDEX queue_leases ON public.queue USING btree (lease_until) WHERE (lease_until IS NOT NULL);
CREATE INDEX queue_lines ON public.queue USING btree (line, "position", id) WHERE (line IS NOT NULL);
CREATE INDEX queue_merges ON public.queue USING btree (merge_key) WHERE (merge_key IS NOT NULL);
CREATE INDEX queue_quiet ON public.queue USING btree (user_id) WHERE (reason = 'quiet_hours'::text);
CREATE INDEX queue_ready ON public.queue USING btree (channel, platform, priority, due_at, id) WHERE ((NOT blocked) AND ((status = 'queued'::text) OR (status = 'retrying'::text)));
CREATE INDEX queue_wakes ON public.queue USING btree (priority, wake_at, id) WHERE (wake_at IS NOT NULL);
CREATE INDEX receipts_by_reference ON public.receipts USING btree (reference) WHERE (reference IS NOT NULL);
CREATE INDEX recipients_waiting ON public.recipients USING btree (campaign_id, waits_for, notification_id) WHERE (waits_for IS NOT NULL);
CREATE INDEX users_by_email ON public.users USING btree (email_key) WHERE (email_key IS NOT NULL);
CREATE INDEX users_by_phone ON public.users USING btree (phone) WHERE (phone IS NOT NULL);
CREATE INDEX webhook_events_by_user ON public.webhook_events USING btree (user_id, id);
CREATE INDEX webhook_events_due ON public.webhook_events USING btree (webhook, due_at, id);
