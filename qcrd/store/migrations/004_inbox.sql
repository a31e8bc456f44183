-- Turns that ended and that nobody has seen. Each is added with the event that ends it.
CREATE TABLE unseen_turns (
    -- Turns with one topic are one item of the inbox, and share its id.
    topic TEXT NOT NULL,
    id TEXT NOT NULL,
    session_id TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
    -- Where the turn began.
    cursor INTEGER NOT NULL,
    at INTEGER NOT NULL,
    schedule TEXT,
    failed INTEGER NOT NULL,
    text TEXT NOT NULL,
    input INTEGER NOT NULL,
    output INTEGER NOT NULL,
    cost REAL NOT NULL,
    unpriced INTEGER NOT NULL,
    -- A teammate's turn, which only adds its cost to the item of its lead, `session_id`.
    is_share INTEGER NOT NULL
) STRICT;

CREATE INDEX unseen_turns_by_topic ON unseen_turns (topic);
CREATE INDEX unseen_turns_by_session ON unseen_turns (session_id);

-- What parts of the daemon had to tell the user. A row outlives its dismissal, so that it is told once.
CREATE TABLE notices (
    key TEXT PRIMARY KEY,
    -- NULL once it is dismissed.
    id TEXT,
    at INTEGER NOT NULL,
    session_id TEXT,
    text TEXT NOT NULL
) STRICT;

-- When the user was last notified of each topic.
CREATE TABLE notified (
    topic TEXT PRIMARY KEY,
    at INTEGER NOT NULL
) STRICT;
