-- Every kind that a node has started with, so that another node can send its messages by its rules.
-- `latest` marks those of the last start.
CREATE TABLE kinds (
    name text PRIMARY KEY,
    rules json NOT NULL,
    latest boolean NOT NULL
) WITHOUT ROWID;

-- Few users have made a choice, so asking who has made one for an address touches few pages.
CREATE INDEX choosers_by_email ON users (email_key) WHERE CAST(preferences AS varchar) <> '[]';
CREATE INDEX choosers_by_phone ON users (phone) WHERE CAST(preferences AS varchar) <> '[]';
CREATE INDEX choosers_elsewhere ON users (id)
    WHERE CAST(preferences AS varchar) <> '[]' AND profile ->> 'addresses' IS NOT NULL;

-- The one way in which the address was unsubscribed, while there has been only one.
ALTER TABLE suppressions ADD COLUMN source text;

ALTER TABLE users ADD COLUMN erasing boolean NOT NULL DEFAULT false;

-- By the keyed hash of the user's id. `addresses` are pairs of a channel and the keyed hash of an address.
CREATE TABLE erasures (
    key bigint PRIMARY KEY,
    addresses json NOT NULL,
    at bigint NOT NULL
);

-- When a user's tokens were last revoked, by the keyed hash of their id.
CREATE TABLE revocations (
    key bigint PRIMARY KEY,
    at bigint NOT NULL
);
