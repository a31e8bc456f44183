-- One row for each model request that this daemon paid for. It refers to no session's row, so it
-- outlives a deletion, and copying a log adds nothing to it. An index would slow every step.
CREATE TABLE spending (
    request INTEGER PRIMARY KEY,
    at INTEGER NOT NULL,
    session_id TEXT NOT NULL,
    -- The input that began the turn.
    turn_id TEXT NOT NULL,
    project TEXT NOT NULL,
    provider TEXT NOT NULL,
    model TEXT NOT NULL,
    is_compaction INTEGER NOT NULL,
    input INTEGER NOT NULL,
    output INTEGER NOT NULL,
    cache_read INTEGER NOT NULL,
    cache_write INTEGER NOT NULL,
    reasoning INTEGER NOT NULL,
    cost REAL NOT NULL,
    unpriced INTEGER NOT NULL
) STRICT;

-- The words of events. A row's id is its session's key in the high 32 bits, and its cursor.
CREATE VIRTUAL TABLE search USING fts5 (
    text,
    -- The words of `text` that are in camel case, taken apart.
    humps,
    content = '',
    contentless_delete = 1,
    tokenize = 'unicode61 remove_diacritics 2'
);

-- How far each session is in `search`. A row without its session marks text that is still to be wiped.
CREATE TABLE search_progress (
    session INTEGER PRIMARY KEY,
    cursor INTEGER NOT NULL
) STRICT;

-- The id that the memorix service gave the session, if it is in use.
ALTER TABLE sessions ADD COLUMN memorix_id TEXT;
