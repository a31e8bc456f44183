-- What parts of the daemon had to tell the user. A row outlives its dismissal, so that it is told once.
CREATE TABLE notices (
    key TEXT PRIMARY KEY,
    id TEXT NOT NULL,
    at INTEGER NOT NULL,
    session_id TEXT,
    text TEXT NOT NULL
) STRICT;
