-- Version 1 stored a provider's words whole, and those may quote a sensitive message or an unsubscribe link.
CREATE FUNCTION without_quotes(timeline json, notes json) RETURNS json
LANGUAGE sql AS $$
    SELECT coalesce(json_agg(json_build_array(entry -> 0, entry -> 1, entry -> 2, CASE
        WHEN entry ->> 2 IS NULL OR entry ->> 3 IS NULL THEN entry ->> 3
        WHEN notes ->> 'sensitive' IS NOT NULL THEN '(The provider''s words are left out, as the kind is sensitive.)'
        ELSE regexp_replace(entry ->> 3, '/u/.*', '/u/[hidden]') END) ORDER BY place), '[]')
    FROM json_array_elements(timeline) WITH ORDINALITY AS entries(entry, place)
$$;
UPDATE queue SET timeline = without_quotes(timeline, notes)
WHERE notes ->> 'sensitive' IS NOT NULL OR strpos(timeline::text, '/u/') > 0;
UPDATE history SET timeline = without_quotes(timeline, notes)
WHERE notes ->> 'sensitive' IS NOT NULL OR strpos(timeline::text, '/u/') > 0;
DROP FUNCTION without_quotes;
