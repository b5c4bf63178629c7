-- Version 1 kept attempts only in the timeline, and only the last address. A claim that was released is no attempt.
UPDATE queue SET notes = json_set(notes, '$.attempts', json((
    SELECT json_group_array(json_array(value ->> 2, coalesce(queue.address, ''), value ->> 0, queue.reference))
    FROM json_each(timeline) WHERE value ->> 1 = 'sending' AND timeline -> (key + 1) ->> 1 IS NOT 'queued'
))) WHERE attempts > 1;
UPDATE history SET notes = json_set(notes, '$.attempts', json((
    SELECT json_group_array(json_array(value ->> 2, coalesce(history.address, ''), value ->> 0, history.reference))
    FROM json_each(timeline) WHERE value ->> 1 = 'sending' AND timeline -> (key + 1) ->> 1 IS NOT 'queued'
))) WHERE attempts > 1;
