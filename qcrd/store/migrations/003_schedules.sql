-- Work that starts by itself.
CREATE TABLE schedules (
    id TEXT PRIMARY KEY,
    -- The session that it runs in; NULL for a fresh one each time.
    session TEXT REFERENCES sessions (id) ON DELETE CASCADE,
    ended_at INTEGER,
    -- JSON. The columns above are derived from it.
    record TEXT NOT NULL
) STRICT;

CREATE INDEX schedules_by_session ON schedules (session);

-- What came of each firing. The run in progress is in its schedule's record.
CREATE TABLE schedule_runs (
    schedule TEXT NOT NULL REFERENCES schedules ON DELETE CASCADE,
    number INTEGER NOT NULL,
    -- JSON.
    record TEXT NOT NULL,
    PRIMARY KEY (schedule, number)
) STRICT;
