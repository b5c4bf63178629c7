ALTER TABLE devices ADD COLUMN app text;

-- Messages whose provider must be asked for their receipts, by its own id for each.
CREATE TABLE receipt_polls (
    reference text NOT NULL,
    provider text NOT NULL,
    delivery_id bigint NOT NULL,
    sent_at bigint NOT NULL,
    due_at bigint NOT NULL,
    PRIMARY KEY (reference, provider)
) WITHOUT ROWID;
CREATE INDEX receipt_polls_due ON receipt_polls (provider, due_at);

-- A provider's id for each thread in a chat. `key` is a keyed hash of the provider, the address and `thread`.
CREATE TABLE threads (
    key bigint PRIMARY KEY,
    thread_id text NOT NULL,
    used_at bigint NOT NULL
);
