-- Times and durations are nanoseconds; times count from the Unix epoch.

-- seq orders the entries. It is the entry's time in microseconds, raised where
-- needed to follow the entry before it: a clock set back cannot reorder a
-- conversation, and imported entries still fall into place by age.
-- The long columns come last, so that reading the short ones skips them.
CREATE TABLE entries (
    seq         INTEGER PRIMARY KEY,
    owner       TEXT NOT NULL,
    id          TEXT NOT NULL,
    kind        TEXT NOT NULL,
    name        TEXT NOT NULL,
    branch_from TEXT NOT NULL,
    time        INTEGER NOT NULL,
    failed      INTEGER NOT NULL,
    unlogged    INTEGER NOT NULL, -- kept only to be recalled
    mode        TEXT NOT NULL,
    model       TEXT NOT NULL,
    files       TEXT NOT NULL,
    result      TEXT NOT NULL,
    query       TEXT NOT NULL,
    context     TEXT NOT NULL,
    position    TEXT NOT NULL,
    response    TEXT NOT NULL
) STRICT;
CREATE UNIQUE INDEX entries_by_id ON entries (owner, id);
CREATE INDEX entries_by_conversation ON entries (owner, kind, name, seq);
CREATE INDEX entries_in_log ON entries (seq) WHERE kind != 'named';

-- Derived from entries when someone searches; may be emptied at any time.
CREATE VIRTUAL TABLE search USING fts5 (
    text, content = '', contentless_delete = 1, tokenize = 'unicode61 remove_diacritics 2'
);

-- One row per kind of error; '' counts the completed consultations.
CREATE TABLE outcomes (
    error_kind    TEXT PRIMARY KEY,
    count         INTEGER NOT NULL,
    duration      INTEGER NOT NULL,
    input_tokens  INTEGER NOT NULL,
    output_tokens INTEGER NOT NULL,
    cached_tokens INTEGER NOT NULL,
    last          INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE marks (name TEXT PRIMARY KEY, value INTEGER NOT NULL) STRICT, WITHOUT ROWID;
CREATE TABLE pauses (model TEXT PRIMARY KEY, until INTEGER NOT NULL) STRICT, WITHOUT ROWID;
CREATE TABLE told (key TEXT PRIMARY KEY, until INTEGER) STRICT, WITHOUT ROWID;
CREATE TABLE auto_claims (time INTEGER NOT NULL) STRICT;
