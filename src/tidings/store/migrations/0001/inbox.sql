CREATE INDEX inbox_unread ON inbox (user_id, seq) WHERE NOT read;

-- When each user last marked something read, on the same scale as inbox.seq, so that other nodes can notice.
CREATE TABLE inbox_reads (
    user_id text PRIMARY KEY,
    seq bigint NOT NULL
) WITHOUT ROWID;
