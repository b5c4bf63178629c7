-- Every row is deleted within seconds, and the oldest is found by walking past the dead ones.
ALTER TABLE report_changes SET (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000,
    autovacuum_vacuum_cost_delay = 0, vacuum_truncate = false);
