-- How an audience's file was read.
ALTER TABLE audiences ADD COLUMN encoding text;
ALTER TABLE audiences ADD COLUMN non_ascii json NOT NULL DEFAULT '[]';
ALTER TABLE audiences ADD COLUMN columns json NOT NULL DEFAULT '{}';
ALTER TABLE audiences ADD COLUMN bad_cells bigint NOT NULL DEFAULT 0;
ALTER TABLE audiences ADD COLUMN differing bigint NOT NULL DEFAULT 0;
ALTER TABLE audiences ADD COLUMN warnings json NOT NULL DEFAULT '[]';

-- For each variable, how its column writes numbers and dates. Null where the file was not surveyed.
ALTER TABLE audiences ADD COLUMN notations json;
