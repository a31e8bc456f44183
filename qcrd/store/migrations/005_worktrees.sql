-- A session's own checkout. The row comes before the session, so that a crash leaves no trace unknown.
CREATE TABLE worktrees (
    session TEXT PRIMARY KEY,
    path TEXT NOT NULL UNIQUE,
    -- The git directory that all checkouts of the repository share.
    repository TEXT NOT NULL,
    -- The checkout that it was made from, and the branch there unless HEAD was detached.
    home TEXT NOT NULL,
    home_branch TEXT,
    branch TEXT NOT NULL,
    -- The commit that it started at.
    base TEXT NOT NULL,
    -- JSON: what is being done to it, or was when qcrd died.
    step TEXT
) STRICT;
