CREATE TABLE console_sessions (
    hash text PRIMARY KEY,
    key_id bigint NOT NULL,
    expires_at bigint NOT NULL
) WITHOUT ROWID;

CREATE TABLE actions (
    id bigint PRIMARY KEY,
    key_id bigint NOT NULL,
    via text NOT NULL,
    action text NOT NULL,
    target text NOT NULL,
    at bigint NOT NULL
);
