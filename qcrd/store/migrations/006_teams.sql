-- One row for each session that leads a team.
CREATE TABLE teams (
    lead TEXT PRIMARY KEY REFERENCES sessions (id) ON DELETE CASCADE,
    -- JSON: the members and the tasks.
    board TEXT NOT NULL
) STRICT;

-- What a change to a board has for the members' sessions, in the order in which they get it.
CREATE TABLE team_parcels (
    -- AUTOINCREMENT, because the number names an input in the reader's log.
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    lead TEXT NOT NULL REFERENCES teams ON DELETE CASCADE,
    delivered INTEGER NOT NULL DEFAULT 0,
    -- JSON.
    parcel TEXT NOT NULL
) STRICT;

CREATE INDEX team_parcels_by_lead ON team_parcels (lead, delivered, number);

-- What each call that changed a board answered, for when it runs again after a crash.
CREATE TABLE team_receipts (
    lead TEXT NOT NULL REFERENCES teams ON DELETE CASCADE,
    call TEXT NOT NULL,
    answer TEXT NOT NULL,
    PRIMARY KEY (lead, call)
) STRICT, WITHOUT ROWID;
