-- Like 2030-01-31T10:00, in each recipient's own zone. `send_at` is then set when the campaign is started.
ALTER TABLE campaigns ADD COLUMN send_at_local text;
