-- A provider's reference for an attempt, where the delivery's row in `history` may not be there to hold it.
CREATE TABLE attempt_references (
    reference text NOT NULL,
    delivery_id bigint NOT NULL,
    PRIMARY KEY (reference, delivery_id)
) WITHOUT ROWID;
INSERT INTO attempt_references (reference, delivery_id) SELECT reference, id FROM queue WHERE reference IS NOT NULL;
