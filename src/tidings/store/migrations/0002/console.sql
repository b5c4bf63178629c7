-- What came of an action, in a few words.
ALTER TABLE actions ADD COLUMN detail text NOT NULL DEFAULT '';
CREATE INDEX actions_by_target ON actions (target, id);

-- What an operator has typed into a long form. See console/forms.py.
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
