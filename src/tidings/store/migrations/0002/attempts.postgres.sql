-- Version 1 kept attempts only in the timeline, and only the last address. A claim that was released is no attempt.
CREATE FUNCTION with_attempts(notes json, timeline json, address varchar, reference varchar) RETURNS json
LANGUAGE sql AS $$
    SELECT (notes::jsonb || jsonb_build_object('attempts', coalesce(jsonb_agg(
        jsonb_build_array(entry ->> 2, coalesce(address, ''), entry -> 0, reference) ORDER BY place), '[]')))::json
    FROM json_array_elements(timeline) WITH ORDINALITY AS entries(entry, place)
    WHERE entry ->> 1 = 'sending' AND timeline -> place::integer ->> 1 IS DISTINCT FROM 'queued'
$$;
UPDATE queue SET notes = with_attempts(notes, timeline, address, reference) WHERE attempts > 1;
UPDATE history SET notes = with_attempts(notes, timeline, address, reference) WHERE attempts > 1;
DROP FUNCTION with_attempts;
