-- Version 1 stored a provider's words whole, and those may quote a sensitive message or an unsubscribe link.
UPDATE queue SET timeline = (
    SELECT json_group_array(json_array(value ->> 0, value ->> 1, value ->> 2, CASE
        WHEN value ->> 2 IS NULL OR value ->> 3 IS NULL THEN value ->> 3
        WHEN notes ->> 'sensitive' THEN '(The provider''s words are left out, as the kind is sensitive.)'
        WHEN instr(value ->> 3, '/u/') THEN substr(value ->> 3, 1, instr(value ->> 3, '/u/') + 2) || '[hidden]'
        ELSE value ->> 3 END))
    FROM json_each(timeline)
) WHERE notes ->> 'sensitive' OR instr(timeline, '/u/');
UPDATE history SET timeline = (
    SELECT json_group_array(json_array(value ->> 0, value ->> 1, value ->> 2, CASE
        WHEN value ->> 2 IS NULL OR value ->> 3 IS NULL THEN value ->> 3
        WHEN notes ->> 'sensitive' THEN '(The provider''s words are left out, as the kind is sensitive.)'
        WHEN instr(value ->> 3, '/u/') THEN substr(value ->> 3, 1, instr(value ->> 3, '/u/') + 2) || '[hidden]'
        ELSE value ->> 3 END))
    FROM json_each(timeline)
) WHERE notes ->> 'sensitive' OR instr(timeline, '/u/');
