-- A request is now routed as it is accepted. What `unrouted` still holds is routed when a node starts.
DELETE FROM counters WHERE name LIKE 'unrouted/%';
