-- One row for each session. All but `env` and `fault` is derived from its events.
CREATE TABLE sessions (
    -- AUTOINCREMENT, so that a deleted session's key is never given to another.
    key INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    project TEXT NOT NULL,
    title TEXT NOT NULL COLLATE NOCASE,
    status TEXT NOT NULL CHECK (status IN ('idle', 'running', 'waiting', 'damaged')),
    updated_at INTEGER NOT NULL,
    -- JSON. While a turn runs it is rewritten only when the title changes.
    summary TEXT NOT NULL,
    -- JSON: the variables that hold no secret.
    env TEXT NOT NULL,
    -- Why the session is damaged.
    fault TEXT
) STRICT;

CREATE INDEX sessions_by_time ON sessions (updated_at);
CREATE INDEX sessions_by_project ON sessions (project, updated_at);
CREATE INDEX sessions_by_status ON sessions (status, updated_at);

-- The log. Rows are only ever added.
CREATE TABLE events (
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    cursor INTEGER NOT NULL,
    at INTEGER NOT NULL,
    -- JSON.
    event TEXT NOT NULL,
    UNIQUE (session, cursor)
) STRICT;

-- The text of replies that are being streamed, in pieces. The event that ends a reply removes them.
CREATE TABLE drafts (
    piece INTEGER PRIMARY KEY,
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    text TEXT NOT NULL
) STRICT;

CREATE INDEX drafts_by_session ON drafts (session);
