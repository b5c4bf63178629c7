-- When a provider last failed. `last_error` now outlasts the next success, so it needs a time of its own.
ALTER TABLE provider_health ADD COLUMN last_error_at bigint;
UPDATE provider_health SET last_error_at = at WHERE last_error IS NOT NULL;
