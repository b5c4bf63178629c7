-- Each node serves its own files, so `templates` and `partials` hold only what was saved through the API.
-- The versions that were made from files stay, and a node that starts with the same file finds its version again.
DELETE FROM templates WHERE current_id IN (SELECT id FROM template_versions WHERE from_file);
DELETE FROM partials WHERE from_file;
ALTER TABLE partials DROP COLUMN from_file;

-- The node that feeds a campaign may lack the file of its kind's digest, so the draft keeps that version too.
ALTER TABLE campaigns ADD COLUMN digest_template_id bigint;
