-- What the last review of each subject left for the next one. seq orders the
-- rows as it does in entries, and entry_id names the entry that shows the review.
CREATE TABLE reviews (
    owner    TEXT NOT NULL,
    subject  TEXT NOT NULL,
    seq      INTEGER NOT NULL,
    entry_id TEXT NOT NULL,
    state    TEXT NOT NULL,
    PRIMARY KEY (owner, subject)
) STRICT;

-- The review states that entries hold, in the columns of reviews. This is how
-- version 1 stored them, and how they arrive in an export. A consultation in a
-- user's own mode named "review" has no such result.
CREATE VIEW reviews_in_entries AS
SELECT owner, substr(query, length('Review ') + 1), max(seq), id, result -> '$.review'
FROM entries
WHERE mode = 'review' AND json_type(nullif(result, ''), '$.review') = 'object'
GROUP BY owner, query;

INSERT INTO reviews SELECT * FROM reviews_in_entries;

-- Only the store that all projects share has rows here. day is a local date.
CREATE TABLE usage (
    day            TEXT NOT NULL,
    model          TEXT NOT NULL,
    source         TEXT NOT NULL,
    api_calls      INTEGER NOT NULL,
    input_tokens   INTEGER NOT NULL,
    output_tokens  INTEGER NOT NULL,
    cached_tokens  INTEGER NOT NULL,
    thought_tokens INTEGER NOT NULL,
    PRIMARY KEY (day, model, source)
) STRICT, WITHOUT ROWID;

-- Temporary conversations now stay in memory. Erase those that a killed process left.
DELETE FROM entries
WHERE unlogged AND 'temporary:' || json_array(owner, kind, name) IN (SELECT name FROM marks);
DELETE FROM marks WHERE name GLOB 'temporary:*';

-- The oldest stores did not mark the command line's last answer. Only the
-- command line consults outside any conversation.
INSERT OR IGNORE INTO marks
SELECT 'last_terminal', seq FROM entries
WHERE owner = '' AND kind = '' AND mode != 'review' AND NOT failed
ORDER BY seq DESC LIMIT 1;

-- The totals of automatic consultations are now sums over the moments. What the
-- oldest stores counted only as a total goes to doubt, which was their only moment.
INSERT INTO marks
SELECT 'moment:doubt:' || what, missing FROM (
    SELECT substr(total.name, length('auto_') + 1) AS what, total.value - (
        SELECT coalesce(sum(value), 0) FROM marks
        WHERE name GLOB 'moment:*:' || substr(total.name, length('auto_') + 1)) AS missing
    FROM marks AS total WHERE total.name IN ('auto_fired', 'auto_disagreed'))
WHERE missing > 0
ON CONFLICT DO UPDATE SET value = value + excluded.value;
DELETE FROM marks WHERE name IN ('auto_fired', 'auto_disagreed');

DROP TABLE search;
DROP TABLE pauses;
