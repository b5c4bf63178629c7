-- What the node that last started or reloaded has in force, without secrets. A rehearsal compares a change with it.
CREATE TABLE in_force (
    id integer PRIMARY KEY,
    document json NOT NULL
);
